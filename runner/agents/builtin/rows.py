"""Ideas about a row's own columns: ratios, date parts, series laid across columns, and numbers inside text."""

import itertools
import re
from collections.abc import Iterator, Sequence

from runner.agents.builtin.ideas import Idea, Output, is_amount, is_date, label
from runner.errors import listed
from runner.records.brief import Brief, ColumnProfile
from runner.records.text import sql_name

_PAIRS_AT_ONCE = 8
_LEADING_INPUTS = 14
_OPERATIONS = {
    "ratios": ("per", "{0} / nullif({1}, 0)", "{a} relative to {b} says more than either alone"),
    "differences": ("minus", "{0}::DOUBLE - {1}", "the gap between {a} and {b} says more than either alone"),
    "products": ("times", "{0}::DOUBLE * {1}", "{a} matters more where {b} is large"),
}


def pair_idea(brief: Brief, kind: str, focus: str | None = None) -> Idea:
    """The next untried pairs among the champion's leading amounts, or between `focus` and those."""
    word, template, claim = _OPERATIONS[kind]
    computed, suspects = brief.recipe.row_features(), suspected_columns(brief)
    amounts: dict[str, tuple[str, tuple[str, ...]]]
    amounts = {c.name: ("base", (c.name,)) for c in brief.base.columns if is_amount(c) and c.distinct > 5}
    amounts |= {n: ("features", f.sources) for n, f in computed.items() if f.kind in ("integer", "number")}
    # Pairs of pairs cannot be explained to anyone.
    plain = [n for n in amounts if not re.search("_(per|minus|times)_", n) or amounts[n][0] == "base"]
    ranked = sorted(
        (n for n in plain if not suspects & set(amounts[n][1])), key=lambda n: -brief.champion.importances.get(n, 0)
    )
    # Two views of one column are enough: its other windows would crowd out everything else.
    sources = [amounts[name][1] for name in ranked]
    leading = [name for i, name in enumerate(ranked) if sources[:i].count(sources[i]) < 2][:_LEADING_INPUTS]
    if focus:
        pairs = [(focus, other) for other in leading if other != focus and focus in amounts]
    else:
        pairs = sorted(itertools.combinations(leading, 2), key=lambda pair: leading.index(pair[1]))
    tried = {name for round_ in brief.rounds for name in (*round_.added, *round_.held)}
    fresh = [(a, b) for a, b in pairs if not {label(a, word, b), label(b, word, a)} & tried][:_PAIRS_AT_ONCE]
    outputs = tuple(
        Output(
            label(a, word, b),
            template.format(*(f"{amounts[n][0]}.{sql_name(n)}" for n in (a, b))),
            amounts[a][1] + amounts[b][1],
        )
        for a, b in fresh
    )
    built_on = any(amounts[name][0] == "features" for pair in fresh for name in pair)
    others = f", and so for {len(fresh) - 1} more pairs of leading features" if len(fresh) > 2 else ""
    hypothesis = claim.format(a=fresh[0][0], b=fresh[0][1]) + others + "." if fresh else ""
    name = label(focus or "", kind, 1 + sum(r.name.startswith(label(focus or "", kind)) for r in brief.rounds))
    return Idea(
        name, hypothesis, (kind,), None, outputs, "FROM base JOIN features USING (_row)" if built_on else "FROM base"
    )


def suspected_columns(brief: Brief) -> set[str]:
    """Sources of a quarantined feature, and groups of columns that may leak. Building on them would only leak more."""
    trusted = {name.lower() for name in brief.contract.integrity.trusted}
    warned = [w for w in brief.warnings if w.effect == "suspected" and len(w.columns) > 1]
    return {name for warning in warned for name in warning.columns if name.lower() not in trusted}


def column_ideas(columns: Sequence[ColumnProfile]) -> Iterator[Idea]:
    def idea(name: str, hypothesis: str, kind: str, outputs: list[Output]) -> Idea:
        return Idea(name, hypothesis, (kind,), None, tuple(outputs[:60]), "FROM base")

    texts = [column for column in columns if column.kind == "text" and not column.is_key and column.distinct > 1]
    numbers = [_number_in(column) for column in texts if column.has_digits]
    yield idea(
        "numbers_in_text", f"the numbers inside {_named(numbers)} have an order that text loses.", "text", numbers
    )
    series = list(_series([column for column in columns if is_amount(column)]))
    yield idea(
        "across_columns", f"{_named(series)} belong together, and their level and range matter.", "series", series
    )
    dated = [output for column in columns if is_date(column) for output in _date_parts(column)]
    yield idea("date_parts", f"the outcome follows the season and the weekday of {_named(dated)}.", "dates", dated)
    parts = [output for column in texts if column.distinct > 50 for output in _text_parts(column)]
    yield idea(
        "parts_of_text",
        f"how {_named(parts)} begins and ends groups rows that its whole value does not.",
        "text",
        parts,
    )
    gappy = [column.name for column in columns if 0.005 < column.missing < 0.995]
    blanks = [
        Output("blank_cells", " + ".join(f"({sql_name(name)} IS NULL)::INT" for name in gappy[:200]), tuple(gappy))
    ]
    yield idea(
        "blank_cells", "rows with many blanks differ from complete ones.", "blanks", blanks if len(gappy) > 2 else []
    )


def _named(outputs: list[Output]) -> str:
    return listed(dict.fromkeys(name for output in outputs for name in output.columns), 3)


def _number_in(column: ColumnProfile) -> Output:
    digits = rf"regexp_extract({sql_name(column.name)}, '[0-9]+(,[0-9]{{3}})*(\.[0-9]+)?')"
    return Output(label(column.name, "number"), f"TRY_CAST(replace({digits}, ',', '') AS DOUBLE)", (column.name,))


def _text_parts(column: ColumnProfile) -> list[Output]:
    parts = {
        "first_word": r"regexp_extract({}, '\pL+')",
        "last_word": r"regexp_extract({}, '(\pL+)\PL*$', 1)",
        "length": "length({})",
    }
    return [
        Output(label(column.name, part), sql.format(sql_name(column.name)), (column.name,))
        for part, sql in parts.items()
    ]


def _date_parts(column: ColumnProfile) -> list[Output]:
    parts = ["month", "dayofweek", "day", *(["hour"] if column.kind == "datetime" else [])]
    return [Output(label(column.name, part), f"{part}({sql_name(column.name)})", (column.name,)) for part in parts]


def _series(amounts: list[ColumnProfile]) -> Iterator[Output]:
    """Columns that differ only by a number, or that end in the same word."""
    numbered: dict[str, list[str]] = {}
    endings: dict[str, list[str]] = {}
    for column in amounts:
        if (stem := re.sub(r"\d+", "", column.name)) != column.name:
            numbered.setdefault(stem, []).append(column.name)
        if word := re.search(r"(?<=[a-z])[A-Z][A-Za-z]?[a-z]*$|(?<=[_ ])[A-Za-z]+$", column.name):
            endings.setdefault(word[0], []).append(column.name)
    for stem, names in numbered.items():
        if 3 <= len(names) <= 100:
            cells = [f"{sql_name(name)}::DOUBLE" for name in names]
            for statistic in ("avg", "min", "max", "stddev_pop"):
                yield Output(
                    label(stem, statistic.split("_")[0]), f"list_{statistic}([{', '.join(cells)}])", tuple(names)
                )
            yield Output(label(stem, "first_to_last"), f"{cells[0]} - {cells[-1]}", tuple(names))
    for ending, names in endings.items():
        if 2 <= len(names) <= 100:
            yield Output(
                label("total", ending),
                f"list_sum([{', '.join(f'{sql_name(n)}::DOUBLE' for n in names)}])",
                tuple(names),
            )
