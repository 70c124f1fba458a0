"""Reads everything that a contract names, and refuses what would not hold up later in the night."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from runner.contract.data_section import BASE, HISTORY, ROW, Data
from runner.contract.schema import Contract, Evaluation
from runner.data import history, related_tables, sources, submission, submission_ids, table_checks
from runner.data.column_names import resolve_names
from runner.data.column_types import kind_of
from runner.data.column_warnings import unusable_columns
from runner.data.dictionary import Dictionary, read_dictionary, refuse_rows_of_data
from runner.data.files import RawTable
from runner.data.frames import POSITION, check_cohorts, rows_to_score
from runner.data.key_columns import unlisted_keys
from runner.data.labels import Floats, Rows, Target
from runner.data.large.sampling import SampledTable
from runner.data.large.store import TableStore, passing_store
from runner.data.layout import Layout, match_column
from runner.data.population import Population, labelled_rows, read_ids
from runner.data.special_values import blanked_codes
from runner.data.submission import Form
from runner.data.table_types import infer_layout
from runner.data.time_warnings import time_warnings
from runner.data.whole_tables import WholeTables
from runner.records.events import Warned
from runner.threads import map_in_threads


class FileHeights(NamedTuple):
    """The number of rows in the training file and in the test file, before any is left out."""

    train: int
    test: int


@dataclass(frozen=True)
class Dataset:
    """A run's data, read and checked: the rows to predict, their labels, and the tables that relate to them."""

    layout: Layout
    target: Target
    rows: pl.DataFrame
    """The labelled rows in a seeded order of their own, then the test rows. It holds no target and no weight."""
    labels_with_holdout: Floats
    """Every label, the sealed ones too. Rounds and searches use `Splits.labels`, which lacks those."""
    weights: Floats
    identities: list[str]
    """Each labelled row's id, or its position in the file where there is none."""
    folds: pl.Series | None
    """Each labelled row's fold, if the contract names a column of them."""
    related: WholeTables
    form: Form
    test_ids: pl.Series | None
    test_order: list[int] | None
    """The test rows in the order that the sample submission lists them."""
    test_cells: list[pl.Series]
    """The test file's columns that a submission repeats."""
    description: str
    dictionary: Dictionary
    headers: dict[str, list[str]]
    """Every column of each table's file, whether it is used or not."""
    heights: FileHeights
    fingerprints: dict[str, str]
    test_fingerprint: str
    blanked_codes: dict[str, dict[str, pl.Series]]
    """Which of its `missing_values` each cell held, by table and column and in the order of the file."""
    unlisted_keys: list[pl.Series]
    """The columns that `data.columns` leaves out and that are named as keys, as text and in the order of `rows`."""
    notes: list[Warned]
    threads: int
    """How many tables may be worked on at once."""
    unsealed: "Dataset | None" = None
    """The same data with the holdout's outcomes in `history`, for the end of the run."""

    @property
    def labelled(self) -> int:
        """The number of labelled rows, which come first in `rows`."""
        return len(self.labels_with_holdout)

    def sealing(self, rows: Rows) -> "Dataset":
        """Return the data with no outcome in `history` from the time of the earliest of these rows on."""
        if not self.layout.shows_outcomes or not len(rows):
            return self
        time = str(self.layout.data.time)
        whole = self.related.frames[HISTORY]
        is_open = whole[time] < self.rows[time].gather(rows).min()
        sealed = whole.with_columns(pl.when(is_open).then(pl.col(name)) for name in self.target.names)
        if self.layout.horizon:
            sealed = sealed.filter(is_open)
        return replace(self, related=self.related.changed({HISTORY: sealed}), unsealed=self)

    def within(self, rows: Rows) -> "Dataset":
        """Return the data for these labelled rows alone. It shares nothing that two threads could not use at once."""
        return replace(
            self,
            rows=_numbered(self.rows[rows]),
            labels_with_holdout=self.labels_with_holdout[rows],
            weights=self.weights[rows],
            identities=[self.identities[row] for row in rows],
            unlisted_keys=[key.gather(rows) for key in self.unlisted_keys],
            related=self.related.changed({name: frame.clone() for name, frame in self.related.frames.items()}),
        )


class _Base(NamedTuple):
    """The table `base`, with the layout that describes it."""

    rows: pl.DataFrame
    layout: Layout
    test_ids: pl.Series | None = None


class _SubmissionPlan(NamedTuple):
    form: Form
    ids: pl.Series | None
    order: list[int] | None


def load_dataset(contract: Contract, folder: Path, store: TableStore | None = None) -> Dataset:
    """Read, type, check and link the files in a data folder. Each step adds its warnings to the dataset's `notes`.

    A large related table is converted into the `store`. With none, it is kept only until this process ends.
    """
    threads = contract.resources.worker_count
    store = store or passing_store()
    notes: list[Warned] = []
    sources.fetch(contract.data.source, folder)
    train = sources.read_named(contract.data, folder, contract.data.train, "train")
    large = related_tables.sample_large_tables(contract.data, contract.edition, folder, store)
    raws = {BASE: train} | _read_related(contract.data, folder, train, large, threads)
    data = resolve_names(contract.data, raws)
    whole_layout = infer_layout(data, contract.edition, raws, threads, notes)
    notes = related_tables.as_of_a_sample(notes, large)
    table_checks.check_layout(whole_layout)
    population = labelled_rows(raws[BASE], whole_layout, contract, notes)

    # From here on `base` and its layout do not know that the target and the weight exist.
    base = _without_unseen(population, whole_layout, contract.evaluation)
    test = sources.read_named(data, folder, data.test, "test") if data.test else None
    notes += _notes_on_files(*raws.values(), test)
    notes += unusable_columns(base.rows, base.layout, test)
    if test is not None:
        base = _with_test_rows(base, test)

    frames, parts = related_tables.typed_tables(raws, large, base.layout, population.target, store)
    layout = related_tables.with_kinds_on_disk(base.layout, parts)
    if data.history and test is not None:
        frames[HISTORY] = history.with_later_rows(frames[HISTORY], test, layout)
    rows, horizon_warnings = history.with_origins(_numbered(base.rows), layout, frames.get(HISTORY))
    notes += [Warned(rule="evaluation.horizon", reason=reason) for reason in horizon_warnings]
    on_disk = {name: (large[name], parts[name]) for name in large}
    notes += related_tables.check_related(layout, rows, population.rows.height, frames, raws, on_disk)
    related = WholeTables(layout, frames, parts)
    for table in frames:
        notes += time_warnings(related, rows.head(population.rows.height), table)

    dictionary = read_dictionary(data, folder)
    refuse_rows_of_data(dictionary, [name for raw in raws.values() for name in raw.frame.columns])
    plan = _plan_submission(base, test, population.target, contract.evaluation, folder, notes)
    return Dataset(
        layout=layout,
        target=population.target,
        rows=rows,
        labels_with_holdout=population.labels,
        weights=population.weights,
        identities=population.identities,
        folds=population.folds,
        related=related,
        form=plan.form,
        test_ids=plan.ids,
        test_order=plan.order,
        test_cells=submission.repeated_cells(plan.form, test),
        description=sources.read_description(data, folder),
        dictionary=dictionary,
        headers={name: raw.frame.columns for name, raw in raws.items()},
        heights=FileHeights(train=raws[BASE].frame.height, test=test.frame.height if test else 0),
        fingerprints={name: raw.fingerprint for name, raw in raws.items()},
        test_fingerprint=test.fingerprint if test else "",
        blanked_codes=blanked_codes({name: raw for name, raw in raws.items() if name not in large}, data),
        unlisted_keys=unlisted_keys(rows, population.rows.height, layout, raws[BASE], test),
        notes=[_with_relative_paths(note, folder) for note in notes],
        threads=threads,
    )


def _read_related(
    data: Data, folder: Path, train: RawTable, large: Mapping[str, SampledTable], threads: int
) -> dict[str, RawTable]:
    """Read and fingerprint every related table. A sample stands for one that is large."""

    def read(table: str) -> RawTable:
        if table == HISTORY:
            return train
        return large[table].sample if table in large else sources.read_related(data, folder, table)

    return map_in_threads(read, data.tables, threads)


def _notes_on_files(*files: RawTable | None) -> list[Warned]:
    reasons = [reason for file in files if file for reason in file.notes]
    return [Warned(rule="data", reason=reason, needs_person=True) for reason in dict.fromkeys(reasons)]


def _without_unseen(population: Population, whole_layout: Layout, evaluation: Evaluation) -> _Base:
    """Return the labelled rows and their layout without the columns that only the supervisor reads."""
    data = whole_layout.data
    rows = population.rows.drop(data.unseen)
    types = {name: column_type for name, column_type in whole_layout.types[BASE].items() if name not in data.unseen}
    last_label = rows[str(data.time)].cast(pl.Datetime("us")).sort()[-1] if evaluation.horizon else None
    narrowed = {BASE: types}
    if data.history and not (evaluation.label_delay or evaluation.horizon):
        narrowed[HISTORY] = types
    layout = Layout(
        data=data,
        types=whole_layout.types | narrowed,
        edition=whole_layout.edition,
        is_binary=population.target.task == "binary",
        label_delay=evaluation.label_delay,
        horizon=evaluation.horizon,
        last_label=last_label,
    )
    return _Base(rows, layout)


def _with_test_rows(base: _Base, test: RawTable) -> _Base:
    """Append the test rows to the labelled ones."""
    layout = base.layout
    data = layout.data
    shared_columns = [name for name in layout.offered(BASE) if match_column(name, test.frame.columns)]
    test_rows = rows_to_score(test, layout, shared_columns, data.children_of(BASE))
    test_ids = read_ids(test, data.id, test_rows[POSITION])
    rows = pl.concat([base.rows, test_rows], how="diagonal_relaxed")
    check_cohorts(rows, data)
    # The test file may hold a fraction, or a time of day, where the training file had none.
    types = {}
    for name, column_type in layout.types[BASE].items():
        types[name] = column_type.model_copy(update={"kind": kind_of(rows[name].dtype)})
    return _Base(rows, layout.model_copy(update={"types": layout.types | {BASE: types}}), test_ids)


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.int_range(rows.height, dtype=pl.Int64).alias(ROW))


def _plan_submission(
    base: _Base, test: RawTable | None, target: Target, evaluation: Evaluation, folder: Path, notes: list[Warned]
) -> _SubmissionPlan:
    """Return a submission's columns, ids and order of rows, which are the sample's if the contract names one."""
    data = base.layout.data
    if not data.sample_submission:
        return _SubmissionPlan(submission.default_form(data.id, target, evaluation), base.test_ids, None)
    sample = sources.read_named(data, folder, data.sample_submission, "sample_submission")
    form = submission.form_of_sample(sample, test, data.id, target, evaluation)
    notes.extend(submission.warn_of_unfit_sample(sample, form, target, evaluation.metric))
    if test is None:
        return _SubmissionPlan(form, None, None)
    ids = submission_ids.submitted_ids(sample, form, test, base.test_ids, notes)
    return _SubmissionPlan(form, ids, submission_ids.sample_order(sample, form, ids))


def _with_relative_paths(note: Warned, folder: Path) -> Warned:
    """Name files as the contract does, since the journal may travel to another machine."""
    return note.model_copy(update={"reason": note.reason.replace(f"{folder}{os.sep}", "")})
