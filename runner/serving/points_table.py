"""The table of a scorecard's points, with a line for every value that an input can take."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from runner.data.labels import Target
from runner.data.layout import Layout
from runner.families import scorecard
from runner.families.bins import bin_names, bins_of, blank_bin
from runner.families.scorecards.cards import InputCard, groups_of_bins
from runner.families.scorecards.evidence import ROWS_TO_BE_BELIEVED
from runner.families.training import State
from runner.fitting.inputs import input_table
from runner.models.fitted import Fitted
from runner.records.recipe import Recipe
from runner.records.text import sheet_text
from runner.serving.points import learned_scorecard

_NO_ROW = "No training row."


class PointsLine(NamedTuple):
    """A range of a number, a value of a category, a blank or a special value."""

    name: str
    bin: int
    """The bin whose points it gets."""
    is_own_bin: bool
    """Whether that bin is the line's own, and not one that it is scored as."""
    note: str


def table_of_points(recipe: Recipe, state: Mapping[str, Any], layout: Layout, target: Target) -> pl.DataFrame | None:
    """Return the points of each input's bins, or None unless the model is one scorecard that learned any."""
    learned = learned_scorecard(state)
    if learned is None:
        return None
    has_rows = scorecard.keeps_its_rows(learned)
    all_rows = sum(learned["cards"][0].get("rows", ()))
    cells: list[tuple[Any, ...]] = [("(base)", "every row", *base_points(learned), all_rows, None)]
    lines_by_input = lines_of_inputs(recipe, state, layout)
    for (name, lines), card in zip(lines_by_input.items(), learned["cards"], strict=True):
        points = points_of_bins(learned, card)
        if "left" in card or not (any(map(any, points)) or name in layout.data.codes_among(recipe.columns)):
            continue
        for line in lines:
            rows = card["rows"][line.bin] if has_rows and line.is_own_bin else None
            cells.append((sheet_text(name), line.name, *points[line.bin], rows, line.note or None))
    headings = [f"points for {name}" for name in target.classes] if target.outputs > 1 else ["points"]
    table = pl.DataFrame(cells, ["feature", "bin", *headings, "rows", "note"], orient="row", infer_schema_length=None)
    return table if has_rows else table.drop("rows", "note")


def base_points(learned: State) -> list[float]:
    """Return the points that every row gets, for each output."""
    if "base_points" in learned:
        return [learned["base_points"]]
    scale = scorecard.scale_of(learned)
    return [scale["offset"] + scale["factor"] * margin for margin in learned["intercept"]]


def points_of_bins(learned: State, card: InputCard) -> list[list[float]]:
    """Return an input's points, as bins × outputs."""
    if "points" in card:
        return [[points] for points in card["points"]]
    factor = scorecard.scale_of(learned)["factor"]
    # Adding zero makes -0.0 into 0.0.
    return [[factor * margin + 0 for margin in margins] for margins in card["worth"]]


def lines_of_inputs(recipe: Recipe, state: Mapping[str, Any], layout: Layout) -> dict[str, list[PointsLine]]:
    """Return the lines of every input of a final model that is one scorecard, by name."""
    member = state["members"][0]
    fitted = Fitted.from_json(member)
    encodings = fitted.encoding.columns
    blanks = input_table(pl.Series([None], dtype=pl.Float64 if "fill" in one else pl.String) for one in encodings)
    encoded_blanks = fitted.encoding.matrix(fitted.cleaned(blanks), 1)
    codes = layout.data.codes_among(recipe.columns)
    lines = {}
    for position, (name, card) in enumerate(zip(recipe.inputs, member["learned"]["cards"], strict=True)):
        bin_of_a_blank = int(bins_of(card, encoded_blanks, position)[0])
        lines[name] = list(_lines(card, encodings[position], bin_of_a_blank, codes.get(name, ())))
    return lines


def _note_on(card: InputCard, bin_: int, rows: int) -> str:
    """Say what a reader should know of a bin whose group holds this many training rows, which is mostly nothing."""
    if rows:
        is_thin = "points" in card and rows < ROWS_TO_BE_BELIEVED
        return f"Fewer than {ROWS_TO_BE_BELIEVED} rows, so drawn toward neutral." if is_thin else ""
    if any(card["worth"][bin_]):
        return f"{_NO_ROW} Its points keep the order of its neighbours."
    return f"{_NO_ROW} Neutral points."


def _lines(
    card: InputCard, encoding: Mapping[str, Any], bin_of_a_blank: int, codes: Sequence[str]
) -> Iterator[PointsLine]:
    """Yield an input's lines. A blank may be filled before it reaches the model, and is then in another's bin."""
    blank = blank_bin(card)
    names = bin_names(card, encoding)
    for bin_, name in enumerate(names[:blank]):
        yield _own_line(card, name, bin_)
    if bin_of_a_blank == blank:
        if "levels" in card:
            yield PointsLine("other", blank, False, "Any value that is not listed is counted and scored as a blank.")
        yield _own_line(card, "blank", blank)
    else:
        if "levels" in card:
            yield _own_line(card, "other", blank)
        filling = names[bin_of_a_blank]
        yield PointsLine("blank", bin_of_a_blank, False, f"A blank is filled, and so counted and scored as: {filling}.")
    bin_of_code = {number: bin_ for bin_, number in enumerate(encoding.get("codes", ()), start=blank + 1)}
    for number, code in enumerate(codes):
        if number in bin_of_code:
            yield _own_line(card, f"code {code}", bin_of_code[number])
        else:
            # No step fills a code, so one that training never saw stays in the bin of blanks.
            stand_in = "other" if "levels" in card else "a blank" if bin_of_a_blank == blank else "neutral"
            yield PointsLine(f"code {code}", blank, False, f"{_NO_ROW} Scored as {stand_in}.")


def _own_line(card: InputCard, name: str, bin_: int) -> PointsLine:
    if "rows" not in card:
        return PointsLine(name, bin_, True, "")
    groups = groups_of_bins(card)
    rows_of_group = sum(rows for rows, group in zip(card["rows"], groups, strict=True) if group == groups[bin_])
    if rows_of_group and not card["rows"][bin_]:
        return PointsLine(name, bin_, True, f"{_NO_ROW} Scored as its group.")
    return PointsLine(name, bin_, True, _note_on(card, bin_, rows_of_group))
