"""Chooses the rows of the training file that are modelled, and puts them in the run's order."""

from dataclasses import dataclass
from datetime import datetime, time

import numpy as np
import polars as pl

from runner.contract.data_section import BASE, Data
from runner.contract.schema import Contract, Evaluation
from runner.data.column_types import as_text
from runner.data.column_warnings import repeated_entities
from runner.data.columns import SHOWN_CHARACTERS, ColumnTyper
from runner.data.dates import later_by
from runner.data.files import RawTable
from runner.data.frames import POSITION, apply_where, check_cohorts, check_decision_times, first_place, typed_frame
from runner.data.labels import EncodedTarget, Floats, Rows, Target, encode_labels, join_targets
from runner.data.layout import Layout, match_column
from runner.data.missing import is_missing
from runner.data.precision import latest_days
from runner.errors import ContractError, RunnerError, counted
from runner.records.events import Warned

_POSITION_DIGITS = 12
"""A position is padded to this length, so that positions sort as text in the order of the file."""


@dataclass(frozen=True)
class Population:
    """The rows that are modelled, in the run's order, with what only the supervisor may know of them."""

    rows: pl.DataFrame
    target: Target
    labels: Floats
    weights: Floats
    identities: list[str]
    """Each row's id, or its position where there is none."""
    folds: pl.Series | None


def labelled_rows(raw: RawTable, layout: Layout, contract: Contract, notes: list[Warned]) -> Population:
    """Return the training file's rows that pass `where` and have a label. Warnings are added to `notes`."""
    data = layout.data
    rows = typed_frame(raw, layout, BASE, layout.types[BASE], data.children_of(BASE))
    rows = apply_where(rows, data.where, BASE, layout)
    check_decision_times(rows, raw, data.time)
    check_cohorts(rows, data)
    rows = _without_immature(rows, layout, contract.evaluation, notes)
    rows = _without_unlabelled(rows, raw, data, contract.evaluation, notes)
    if data.fold:
        _check_folds(rows, raw, data.fold)
    if data.weight:
        _check_weights(rows, raw, data.weight)
        rows = _leave_out(rows, rows[data.weight] == 0, "weight", "weigh nothing", notes)

    identities = read_ids(raw, data.id, rows[POSITION])
    if identities is None:
        identities = rows[POSITION].cast(pl.String).str.zfill(_POSITION_DIGITS)
    order = _seeded_order(identities, contract.evaluation.seed)
    rows = rows[order]
    target, labels = _encode_targets(raw, rows[POSITION], data, contract)
    if contract.cv not in ("time", "column") and not data.group:
        notes.extend(repeated_entities(rows, layout))
    return Population(
        rows=rows,
        target=target,
        labels=labels,
        weights=rows[data.weight].cast(pl.Float64).to_numpy() if data.weight else np.ones(rows.height),
        identities=identities.gather(order).to_list(),
        folds=rows[data.fold] if data.fold else None,
    )


def read_ids(raw: RawTable, name: str | None, positions: pl.Series) -> pl.Series | None:
    """Return the ids of the rows at these positions exactly as written, and refuse blank or repeated ones."""
    if name is None:
        return None
    name_in_file = match_column(name, raw.frame.columns)
    if name_in_file is None:
        raise RunnerError(f'{raw.label}: it lacks the id "{name}". Add the column.')
    ids = as_text(raw.frame[name_in_file].gather(positions))
    if ids.has_nulls():
        raise RunnerError(f'{raw.place(positions.filter(ids.is_null())[0])}: the id "{name}" is blank. Fill it in.')
    is_repeat = ~ids.is_first_distinct()
    if is_repeat.any():
        repeats = ids.filter(is_repeat)
        raise RunnerError(
            f'{raw.place(positions.filter(is_repeat)[0])}: the id "{name}" repeats {repeats[0][:SHOWN_CHARACTERS]!r} '
            f"({counted(len(repeats), 'repeat')} in all). Remove the copies or, if it names a customer with "
            "several rows, make it `data.group` instead."
        )
    return ids


def _leave_out(rows: pl.DataFrame, is_unwanted: pl.Series, key: str, why: str, notes: list[Warned]) -> pl.DataFrame:
    """Drop the marked rows and add a note of it. `key` is the key under `data` that asks for this."""
    if is_unwanted.all():
        raise ContractError(("data", key), f"no rows are left: all {rows.height:,} {why}.")
    if is_unwanted.any():
        reason = f"Left out {counted(int(is_unwanted.sum()), 'row')} that {why}."
        notes.append(Warned(rule=f"data.{key}", reason=reason))
    return rows.filter(~is_unwanted)


def _without_immature(rows: pl.DataFrame, layout: Layout, evaluation: Evaluation, notes: list[Warned]) -> pl.DataFrame:
    """Drop the rows whose outcome was not yet due on the day when the data was extracted."""
    data = layout.data
    if not (data.as_of and data.time and evaluation.label_delay):
        return rows
    decided_by = latest_days(rows[data.time], layout.decision_precision.certain)
    is_immature = later_by(decided_by, evaluation.label_delay) > datetime.combine(data.as_of, time.max)
    return _leave_out(rows, is_immature, "as_of", f"have no outcome due by {data.as_of}", notes)


def _without_unlabelled(
    rows: pl.DataFrame, raw: RawTable, data: Data, evaluation: Evaluation, notes: list[Warned]
) -> pl.DataFrame:
    """Drop the rows that lack a label for any target, or refuse them, as `data.unlabelled` says."""
    for name in data.targets:
        is_unlabelled = _is_unlabelled(rows[name], evaluation)
        if is_unlabelled.any() and data.unlabelled == "refuse":
            raise RunnerError(
                f'{first_place(raw, rows, is_unlabelled)}: "{name}" is blank or infinite, in '
                f"{is_unlabelled.sum():,} of {rows.height:,} rows. Correct them, or set `data.unlabelled: drop`."
            )
        rows = _leave_out(rows, is_unlabelled, "unlabelled", "have no label", notes)
    return rows


def _is_unlabelled(labels: pl.Series, evaluation: Evaluation) -> pl.Series:
    if labels.dtype.is_float():
        return ~labels.is_finite().fill_null(False)
    # A word such as "none" is a missing amount, but may well be the name of a class.
    return is_missing(labels) if evaluation.is_regression else labels.is_null()


def _check_folds(rows: pl.DataFrame, raw: RawTable, name: str) -> None:
    is_blank = rows[name].is_null()
    if is_blank.any():
        raise RunnerError(f'{first_place(raw, rows, is_blank)}: the fold "{name}" is blank. Fill it in.')


def _check_weights(rows: pl.DataFrame, raw: RawTable, name: str) -> None:
    weights = rows[name].cast(pl.Float64, strict=False)
    is_invalid = ~(weights.is_finite() & (weights >= 0)).fill_null(False)
    if is_invalid.any():
        raise RunnerError(
            f'{first_place(raw, rows, is_invalid)}: the weight "{name}" is blank, negative or not a number, '
            f"in {counted(int(is_invalid.sum()), 'row')}. Correct them."
        )


def _seeded_order(identities: pl.Series, seed: int) -> Rows:
    """Return an order of the rows that comes from their ids and the seed alone: not from labels, nor from the file."""
    # NumPy has frozen RandomState's stream, so no upgrade changes the order.
    shuffled = np.random.RandomState(seed).permutation(len(identities))
    return identities.arg_sort().to_numpy()[shuffled]


def _encode_targets(raw: RawTable, positions: pl.Series, data: Data, contract: Contract) -> EncodedTarget:
    """Return the target and the labels of the rows at these positions in the file."""
    # The cells are typed again, since a stray label may have been among the rows that were left out.
    cells = raw.frame[list(data.targets)][positions]
    kept = RawTable(cells, raw.label, lambda row: raw.place(positions[row]), separator=raw.separator)
    typer = ColumnTyper(kept, data.spelling_of(BASE), data.timezone, contract.edition)
    types = {name: typer.infer(name, is_label=True) for name in data.targets}
    columns = []
    for name, column_type in types.items():
        columns.append(encode_labels(cells[name], typer.convert(name, column_type), column_type.kind, contract))
    return join_targets(columns)
