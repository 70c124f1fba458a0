"""Ideas about columns that belong together: a series laid across them, or the parts of one total."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from runner.agents.builtin.ideas import pairs
from runner.agents.builtin.ideas.idea import Idea, columns_in_words, is_amount, name_from
from runner.agents.builtin.parent_round import ParentRound
from runner.records.brief import ColumnProfile
from runner.records.candidates import Output
from runner.records.text import sql_name

_MOST_LEVELS = 60
_DETAILS_TO_KEEP = 14
_FEWEST_STEPS = 3
_FEWEST_PARTS = 2
_MOST_COLUMNS_IN_A_GROUP = 100
_OTHER_AMOUNTS = 4
"""A series is set against this many of the leading amounts that are in no series."""
_STEPS_TAKEN_SINGLY = 12
_STEPS_AT_AN_END = 3
_FADING_PER_STEP = 0.6
_PARTS_IN_SUBTOTALS = 8
_MOST_VALUES_OF_A_COUNT = 50

_LAST_WORD = re.compile(r"(?<=[a-z])[A-Z][A-Za-z]?[a-z]*$|(?<=[_ ])[A-Za-z]+$")
_LIST_FUNCTIONS = {
    "mean": "list_avg",
    "min": "list_min",
    "max": "list_max",
    "std": "list_stddev_pop",
    "total": "list_sum",
}
_CONDITIONS_COUNTED = {"positive": "> 0", "zeros": "= 0"}


@dataclass(frozen=True)
class _Group:
    """Columns of `base` that belong together, in the table's order."""

    stem: str
    """What the names of the group's features begin with."""
    columns: tuple[str, ...]

    def output(self, suffix: str, sql: str) -> Output:
        return Output(name_from(self.stem, suffix), sql, self.columns)

    def summary(self, statistic: str) -> Output:
        """Return a statistic of each row's cells, which is a key of `_LIST_FUNCTIONS` or of `_CONDITIONS_COUNTED`."""
        if condition := _CONDITIONS_COUNTED.get(statistic):
            flags = ", ".join(f"({sql_name(name)} {condition})::INT" for name in self.columns)
            return self.output(statistic, f"list_sum([{flags}])")
        cells = ", ".join(_cell(name) for name in self.columns)
        return self.output(statistic, f"{_LIST_FUNCTIONS[statistic]}([{cells}])")


def levels(parent: ParentRound) -> Idea:
    """Return the idea of summing up each series by its level and its range, and each set of parts by its total."""
    outputs = []
    for series in _series(parent):
        outputs += [series.summary(statistic) for statistic in ("mean", "min", "max", "std", "positive")]
        outputs.append(series.output("first_to_last", f"{_cell(series.columns[0])} - {_cell(series.columns[-1])}"))
    for parts in _parts_of_totals(parent):
        outputs += [parts.summary("total"), parts.summary("positive")]
    return Idea(
        parent=parent,
        name="across_columns",
        hypothesis=f"{columns_in_words(outputs)} belong together, and their level and range matter.",
        family="aggregates",
        kinds=("series",),
        outputs=tuple(outputs[:_MOST_LEVELS]),
        source="FROM base",
    )


def details(parent: ParentRound) -> Idea:
    """Return the idea of screening how each series moves and compares with other amounts, and each part's share."""
    all_series = _series(parent)
    in_series = _columns_of(all_series)
    other_amounts = [
        amount
        for amount in pairs.amounts_by_importance(parent)
        if not amount.is_feature and amount.name not in in_series
    ]
    outputs: list[Output] = []
    for series in all_series:
        outputs += _movements(series)
        outputs += _against_amounts(series, other_amounts[:_OTHER_AMOUNTS])
    for series, other_series in itertools.permutations(all_series, 2):
        outputs += _against_series(series, other_series)
    for parts in _parts_of_totals(parent):
        outputs += _shares_and_subtotals(parts)
    return Idea(
        parent=parent,
        name="series_details",
        hypothesis="how a series moves, and how it compares with others, says more than its level.",
        family="trends",
        kinds=("series", "trends"),
        outputs=tuple(outputs),
        source="FROM base",
        keep=_DETAILS_TO_KEEP,
    )


def _movements(series: _Group) -> Iterator[Output]:
    """Yield a series' slope, its zeros, what happens at each of its ends, and its changes from step to step."""
    middle = (len(series.columns) - 1) / 2
    terms = [f"{place - middle} * coalesce({_cell(name)}, 0)" for place, name in enumerate(series.columns)]
    yield series.output("slope", " + ".join(terms))
    yield series.summary("zeros")
    # Nothing says which end is the latest.
    yield from _at_one_end(series, "first", series.columns)
    yield from _at_one_end(series, "last", series.columns[::-1])
    for step, next_step in itertools.islice(itertools.pairwise(series.columns), _STEPS_TAKEN_SINGLY):
        yield _difference(step, next_step)


def _at_one_end(series: _Group, end: str, columns_from_end: tuple[str, ...]) -> Iterator[Output]:
    """Yield a sum that fades from this end, statistics of its nearest steps, and the place of its first positive."""
    terms = [
        f"{_FADING_PER_STEP**place:.3g} * coalesce({_cell(name)}, 0)"
        for place, name in enumerate(columns_from_end[:_STEPS_TAKEN_SINGLY])
    ]
    yield series.output(f"{end}_weighted", " + ".join(terms))
    nearest = _Group(name_from(series.stem, end, _STEPS_AT_AN_END), columns_from_end[:_STEPS_AT_AN_END])
    for statistic in ("mean", "max", "min", "positive"):
        yield nearest.summary(statistic)
    flags = ", ".join(f"{_cell(name)} > 0" for name in columns_from_end)
    yield series.output(f"{end}_positive_at", f"list_position([{flags}], true)")


def _against_amounts(series: _Group, amounts: list[pairs.Amount]) -> Iterator[Output]:
    """Yield the ratio and the difference between each of a series' main figures and each of these amounts."""
    figures = [series.summary(statistic) for statistic in ("mean", "max", "std")]
    for name in (*series.columns[:2], series.columns[-1]):
        figures.append(Output(name, _cell(name), (name,)))
    for figure, amount in itertools.product(figures, amounts):
        columns = (*series.columns, amount.name)
        yield Output(name_from(figure.name, "per", amount.name), f"({figure.expression}) / {amount.sql}", columns)
        yield Output(name_from(figure.name, "minus", amount.name), f"({figure.expression}) - {amount.sql}", columns)


def _against_series(series: _Group, other: _Group) -> Iterator[Output]:
    """Compare two series by their totals and, if they are as long, step by step: side by side, and one step apart."""
    sql = f"{series.summary('total').expression} / {other.summary('total').expression}"
    yield Output(name_from(series.stem, "per", other.stem), sql, series.columns + other.columns)
    if len(series.columns) != len(other.columns):
        return
    for shift in (0, 1):
        steps = zip(series.columns[:_STEPS_TAKEN_SINGLY], other.columns[shift:], strict=False)
        for step, other_step in steps:
            yield Output(name_from(step, "per", other_step), f"{_cell(step)} / {_cell(other_step)}", (step, other_step))
            yield _difference(step, other_step)


def _shares_and_subtotals(parts: _Group) -> Iterator[Output]:
    total = parts.summary("total").expression
    for name in parts.columns:
        yield Output(name_from(name, "share"), f"{_cell(name)} / {total}", parts.columns)
    for size in (2, 3):
        for subset in itertools.combinations(parts.columns[:_PARTS_IN_SUBTOTALS], size):
            yield _Group(name_from(*subset), subset).summary("total")


def _difference(first: str, second: str) -> Output:
    return Output(name_from(first, "minus", second), f"{_cell(first)} - {_cell(second)}", (first, second))


def _cell(name: str) -> str:
    return f"{sql_name(name)}::DOUBLE"


def _series(parent: ParentRound) -> list[_Group]:
    """Find the amounts whose names differ only by a number."""
    names_by_stem = defaultdict(list)
    for column in filter(is_amount, parent.columns):
        stem = re.sub(r"\d+", "", column.name)
        if stem != column.name:
            names_by_stem[stem].append(column.name)
    return _groups(names_by_stem, _FEWEST_STEPS)


def _parts_of_totals(parent: ParentRound) -> list[_Group]:
    """Find the amounts in no series whose names end in the same word, and those that are mostly zero."""
    in_series = _columns_of(_series(parent))
    names_by_stem = defaultdict(list)
    for column in filter(is_amount, parent.columns):
        if column.name in in_series:
            continue
        if last_word := _LAST_WORD.search(column.name):
            names_by_stem[last_word[0]].append(column.name)
        if stem := _stem_if_mostly_zero(column):
            names_by_stem[stem].append(column.name)
    return _groups(names_by_stem, _FEWEST_PARTS)


def _stem_if_mostly_zero(column: ColumnProfile) -> str | None:
    """Return the group of a column that is mostly zero, as ways to spend or to be late are."""
    if column.distinct > _MOST_VALUES_OF_A_COUNT and column.zeros > 0.5:
        return "occasional_amounts"
    if 3 < column.distinct <= _MOST_VALUES_OF_A_COUNT and column.zeros > 0.7:
        return "occasional_counts"
    return None


def _groups(names_by_stem: dict[str, list[str]], fewest_columns: int) -> list[_Group]:
    return [
        _Group(stem, tuple(names))
        for stem, names in names_by_stem.items()
        if fewest_columns <= len(names) <= _MOST_COLUMNS_IN_A_GROUP
    ]


def _columns_of(groups: list[_Group]) -> set[str]:
    return {name for group in groups for name in group.columns}
