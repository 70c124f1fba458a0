"""The tables and charts of one input of a scorecard."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from runner.errors import listed
from runner.records.stored_scorecard import StoredBin, StoredBinFigures, StoredCardInput, StoredScorecard
from runner.records.text import amount
from runner.reports.blocks import Block, Table
from runner.reports.charts import Chart, PlotSeries

_MOST_VALUES_OF_A_GROUP = 12
"""The table of points has them all."""


class _Column(NamedTuple):
    """A figure that each bin has, with its title and its spelling."""

    title: str
    text: Callable[[StoredBinFigures], str]


_ROWS = _Column("Rows", lambda figures: f"{figures['rows']:,}")
_SHARE = _Column("Share", lambda figures: f"{figures['share']:.1%}")
_MEAN = _Column("Mean", lambda figures: "" if figures["outcome"] is None else amount(figures["outcome"], 6))
_WOE = _Column("WoE", lambda figures: _text(figures["woe"], "+.3f"))
_IV = _Column("IV", lambda figures: _text(figures["iv"], ".4f"))


def input_blocks(one: StoredCardInput, card: StoredScorecard, rate: str) -> Iterator[Block]:
    """Yield an input's figures on the training rows, and then by period. `rate` names the rate of two classes."""
    outcomes = _outcome_columns(card, rate)
    yield _training_table(one, card, outcomes)
    filled = {str(number): bin_ for number, bin_ in enumerate(one["bins"], start=1) if _has_rows(bin_)}
    yield from _training_charts(one["name"], filled, card, rate)
    if card["periods"]:
        yield from _period_tables(one, filled, card, outcomes)
        yield from _period_charts(one, filled, card, outcomes)


def points_text(points: float) -> str:
    """Return whole points as they are, and any others to six digits."""
    return str(points) if isinstance(points, int) else amount(points, 6)


def _has_rows(bin_: StoredBin) -> bool:
    return any(figures and figures["rows"] for figures in (bin_["training"], *bin_["periods"]))


def _outcome_columns(card: StoredScorecard, rate: str) -> list[_Column]:
    if card["problem"] == "binary":
        return [_Column(rate.capitalize(), lambda figures: _text(figures["outcome"], ".2%")), _WOE]
    return [_MEAN] if card["problem"] == "regression" and card["scale_of_amounts"] != "other" else []


def _training_table(one: StoredCardInput, card: StoredScorecard, outcomes: list[_Column]) -> Table:
    columns = [_ROWS, _SHARE, *outcomes, *([_IV] if card["problem"] == "binary" else [])]
    has_notes = any(bin_["note"] for bin_ in one["bins"])
    rows = []
    for number, bin_ in enumerate(one["bins"], start=1):
        cells = [str(number), _name(bin_), *([bin_["note"]] if has_notes else [])]
        figures = [column.text(bin_["training"]) if bin_["training"] else "" for column in columns]
        rows.append([*cells, *figures, *map(points_text, bin_["points"])])
    texts = ["Bin", "Values", *(["Note"] if has_notes else [])]
    return Table([*texts, *(column.title for column in columns), *_points_titles(card)], rows, len(texts))


def _training_charts(name: str, bins: dict[str, StoredBin], card: StoredScorecard, rate: str) -> Iterator[Chart]:
    places = range(len(bins))
    labels = list(bins)
    figures = [bin_["training"] for bin_ in bins.values() if bin_["training"]]
    rows = [PlotSeries("share of rows", places, [one["share"] for one in figures], "bars")]
    if card["problem"] == "binary":
        rows.append(PlotSeries(rate, places, [one["outcome"] for one in figures]))
    title = " and ".join(series.name for series in rows)
    yield Chart(f"{name}: {title}", "bin", title, rows, labels, "y")
    points = [
        PlotSeries(
            heading, places, [bin_["points"][output] for bin_ in bins.values()], "points" if card["classes"] else "bars"
        )
        for output, heading in enumerate(_points_titles(card))
    ]
    yield Chart(f"{name}: points", "bin", "points", points, labels)


def _period_tables(
    one: StoredCardInput, bins: dict[str, StoredBin], card: StoredScorecard, outcomes: list[_Column]
) -> Iterator[Table]:
    """Yield each figure of each bin with the periods one below the other, and then the input's own by period."""
    names = [period["name"] for period in card["periods"]]
    rows = []
    for column in [_ROWS, *outcomes]:
        for place, name in enumerate(names):
            cells = [column.text(bin_["periods"][place]) for bin_ in bins.values()]
            rows.append([column.title if place == 0 else "", name, *cells])
    yield Table(["By period", "", *(f"Bin {number}" for number in bins)], rows, text_columns=2, is_grid=True)

    periods = one["periods"]
    rows = [["IV", *(_text(period["iv"], ".3f") for period in periods)]] if card["problem"] == "binary" else []
    for output, title in enumerate(_points_titles(card)):
        rows.append([f"{title}, on average", *(f"{period['mean_points'][output]:,.2f}" for period in periods)])
    rows.append(["PSI", *(f"{period['psi']:.3f}" for period in periods)])
    yield Table(["All bins", *names], rows, is_grid=True)


def _period_charts(
    one: StoredCardInput, bins: dict[str, StoredBin], card: StoredScorecard, outcomes: list[_Column]
) -> Iterator[Chart]:
    """Yield a line over the bins for each period: of their shares, and of their WoE or their mean outcome."""
    places = range(len(bins))
    labels = list(bins)

    def chart(title: str, value: Callable[[StoredBinFigures], float | None], shares: Literal["", "y"] = "") -> Chart:
        series = [
            PlotSeries(period["name"], places, [value(bin_["periods"][number]) for bin_ in bins.values()])
            for number, period in enumerate(card["periods"])
        ]
        return Chart(f"{one['name']}: {title} by period", "bin", title, series, labels, shares)

    yield chart("share of rows", lambda figures: figures["share"], shares="y")
    if card["problem"] == "binary":
        yield chart("WoE", lambda figures: figures["woe"])
    elif outcomes:
        yield chart("mean", lambda figures: figures["outcome"])


def _points_titles(card: StoredScorecard) -> list[str]:
    return [f"Points for {name}" for name in card["classes"]] or ["Points"]


def _name(bin_: StoredBin) -> str:
    """Return a bin's name. That of a group says "is" once, before all its values."""
    first, *others = sorted(bin_["names"])
    return listed([first, *(name.removeprefix("is ") for name in others)], _MOST_VALUES_OF_A_GROUP)


def _text(value: float | None, spelling: str) -> str:
    return "" if value is None else format(value, spelling)
