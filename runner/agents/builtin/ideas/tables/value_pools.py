"""Pools of candidates about a table's amounts: under conditions, in pairs, by their spread, and by group."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from runner.agents.builtin.ideas.idea import name_from
from runner.agents.builtin.ideas.tables.outline import TableOutline
from runner.agents.builtin.ideas.tables.signals import EVERY_ROW, SQL_AGGREGATES, CandidatePool, TableSignals
from runner.agents.builtin.ideas.tables.windows import window_suffix, within
from runner.contract.data_section import RelatedTable
from runner.records.candidates import NEEDS, Output
from runner.records.text import sql_name

_MOST_CONDITIONS = 12
_AMOUNTS_UNDER_CONDITIONS = 4
_AMOUNTS_IN_PAIRS = 9
_MOST_LOG_RATIO_OF_LIKE_SCALES = 1
_SIGNALS_WITH_SPREADS = 10
_SIGNALS_BY_GROUP = 16
_TOO_FEW_ENTITIES_TO_GROUP_BY = 50
_TOO_FEW_EVENTS_TO_GROUP_BY_DAY = 20


class _Grouping(NamedTuple):
    """What lies between a table's rows and a row of `base`, such as an account, an invoice or a day."""

    noun: str
    sql: str
    """The items of its GROUP BY."""


def pools(signals: TableSignals, declared: RelatedTable) -> Iterator[CandidatePool]:
    """Yield the pools that suit any table of many rows. `declared` is the table's section of the contract."""
    table = signals.table
    yield CandidatePool(
        suffix="conditional",
        hypothesis=f"the amounts in {table.name} matter for some kinds of row only.",
        family="aggregates",
        kind="categories",
        candidates=_under_conditions(signals),
        source=table.source,
    )
    yield CandidatePool(
        suffix="pairs",
        hypothesis=f"the columns of a {table.name} row mean more when set against each other.",
        family="ratios",
        kind="ratios",
        candidates=_pairs(signals),
        source=table.source,
    )
    yield CandidatePool(
        suffix="spread",
        hypothesis=f"erratic {table.name} values differ from steady ones with the same mean.",
        family="aggregates",
        kind="spread",
        candidates=_spreads(signals),
        source=table.source,
    )
    for noun, group_by in _groupings(table, declared):
        groups = f"SELECT _row, min(_age_days) AS age{NEEDS} FROM {sql_name(table.name)} GROUP BY _row, {group_by}"
        yield CandidatePool(
            suffix=name_from("by", noun),
            hypothesis=f"{table.name} summed up for each {noun} first shows the worst and the latest {noun}.",
            family="aggregates",
            kind="aggregates",
            candidates=_by_group(signals, noun),
            source=f"FROM ({groups}) GROUP BY _row",
        )


def _under_conditions(signals: TableSignals) -> Iterator[Output]:
    """Yield statistics of each leading amount over the rows that have a flag of some other column."""
    flags = [signal for signal in signals.of_all_kinds if signal.is_flag][:_MOST_CONDITIONS]
    amounts = [signal for signal in signals.of_all_kinds if not signal.is_flag][:_AMOUNTS_UNDER_CONDITIONS]
    for amount, flag, days in itertools.product(amounts, flags, signals.table.main_windows):
        if set(amount.columns) & set(flag.columns):
            continue
        condition = f"{flag.sql} = 1"
        if days:
            condition += f" AND _age_days <= {days}"
        for statistic in ("mean", "sum", "max"):
            suffix = name_from(amount.name, "if", flag.name, statistic, window_suffix(days))
            sql = f"{SQL_AGGREGATES[statistic]}({amount.sql}) FILTER ({condition})"
            yield signals.output_of_columns(amount.columns + flag.columns, suffix, sql)


def _pairs(signals: TableSignals) -> Iterator[Output]:
    """Yield the ratio and the product of each pair of leading amounts and, if they are of like size, their gap."""
    scales = {column.name: column.scale for column in signals.table.amounts}
    amounts = [signal for signal in signals.without_flags if len(signal.columns) == 1][:_AMOUNTS_IN_PAIRS]
    for first, second in itertools.combinations(amounts, 2):
        for days in signals.table.main_windows:
            expressions = {
                "ratio": f"sum({first.sql}){within(days)} / sum({second.sql}){within(days)}",
                "product": f"sum({first.sql} * {second.sql}){within(days)}",
            }
            if _are_like_scales(scales[first.name], scales[second.name]):
                expressions["gap"] = f"avg({first.sql} - {second.sql}){within(days)}"
                expressions["share_above"] = f"avg(({first.sql} > {second.sql})::INT){within(days)}"
            for statistic, sql in expressions.items():
                suffix = name_from(first.name, second.name, statistic, window_suffix(days))
                yield signals.output_of_columns(first.columns + second.columns, suffix, sql)


def _are_like_scales(first: float, second: float) -> bool:
    return min(first, second) > 0 and abs(math.log(first / second)) < _MOST_LOG_RATIO_OF_LIKE_SCALES


def _spreads(signals: TableSignals) -> Iterator[Output]:
    for signal in signals.without_flags[:_SIGNALS_WITH_SPREADS]:
        for days in signals.table.main_windows:
            deviation = f"stddev_pop({signal.sql}){within(days)}"
            expressions = {
                "std": deviation,
                "low": f"quantile_disc({signal.sql}, 0.1){within(days)}",
                "median": f"quantile_disc({signal.sql}, 0.5){within(days)}",
                "high": f"quantile_disc({signal.sql}, 0.9){within(days)}",
                "unevenness": f"{deviation} / abs(avg({signal.sql}){within(days)})",
                "share_negative": f"avg(({signal.sql} < 0)::INT){within(days)}",
            }
            for statistic, sql in expressions.items():
                yield signals.output(signal, name_from(statistic, window_suffix(days)), sql)


def _groupings(table: TableOutline, declared: RelatedTable) -> Iterator[_Grouping]:
    """Yield a table's parent, or else an entity such as an invoice, and then the day if there are many events."""
    visible = {column.name.lower(): column.name for column in table.profile.columns}
    entities = [column for column in table.entities if column.distinct > _TOO_FEW_ENTITIES_TO_GROUP_BY]
    if table.profile.depth > 1 and all(key.lower() in visible for key in declared.key):
        yield _Grouping(str(declared.parent), ", ".join(sql_name(visible[key.lower()]) for key in declared.key))
    elif entities:
        yield _Grouping(entities[0].name, sql_name(entities[0].name))
    if table.windows and table.profile.mean_rows > _TOO_FEW_EVENTS_TO_GROUP_BY_DAY:
        yield _Grouping("day", "floor(_age_days)")


def _by_group(signals: TableSignals, noun: str) -> Iterator[Output]:
    """Yield aggregates in two steps: each signal within each group, and then the groups of each row of `base`."""
    for number, signal in enumerate([EVERY_ROW, *signals.of_all_kinds[:_SIGNALS_BY_GROUP]]):
        inner_aggregates = {"count": "sum"} if signal is EVERY_ROW else {"mean": "avg", "sum": "sum"}
        for inner_statistic, aggregate in inner_aggregates.items():
            alias = f"{aggregate}{number}"
            # It is rounded to a FLOAT, or the last bits of a sum would decide ties and signs one step further out.
            needs = (f"{aggregate}({signal.sql})::FLOAT AS {alias}",)
            for outer_statistic, sql in _over_groups(alias, signals.table).items():
                yield signals.output(signal, name_from(inner_statistic, "by", noun, outer_statistic), sql, needs)


def _over_groups(alias: str, table: TableOutline) -> dict[str, str]:
    """Return SQL for each statistic of a value that every group has, by the statistic's name."""
    expressions = {statistic: f"{SQL_AGGREGATES[statistic]}({alias})" for statistic in ("mean", "max", "min", "std")}
    if table.windows:
        expressions["latest"] = f"arg_min({alias}, (age, {alias}))"
    return expressions
