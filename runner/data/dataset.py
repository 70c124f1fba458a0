"""Reads everything that a contract names, and refuses what would not hold up later in the night."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from runner.contract.data_section import BASE, ROW, Data
from runner.contract.schema import Contract
from runner.data import table_checks
from runner.data.columns import TEMPORAL, ColumnType, Typer, kind_of
from runner.data.files import RawTable, read_table
from runner.data.frames import POSITION, check_cohorts, mentioned, related_frame, rows_to_score
from runner.data.labels import Floats, Rows, Target
from runner.data.layout import Layout, match_column, resolve_names
from runner.data.loan_book import fill_folder
from runner.data.point_in_time import Related
from runner.data.population import check_ids, labelled_rows, unusable_columns
from runner.data.submission import Form, read_form, sample_order
from runner.errors import ContractError, suggestion
from runner.records.events import Warned
from runner.records.recipe import qualified


@dataclass(frozen=True)
class Dataset:
    layout: Layout
    target: Target
    rows: pl.DataFrame
    """The labelled rows in a seeded order of their own, then the test rows. It holds no target and no weight."""
    labels: Floats
    weights: Floats
    identities: list[str]
    related: Related
    form: Form
    test_ids: pl.Series | None
    test_order: list[int] | None
    description: str
    headers: dict[str, list[str]]
    fingerprints: dict[str, str]
    test_fingerprint: str
    notes: list[Warned]

    @property
    def labelled(self) -> int:
        return len(self.labels)

    def within(self, rows: Rows) -> "Dataset":
        """These labelled rows alone. It shares nothing that two threads could not use at once."""
        return replace(
            self,
            rows=self.rows[rows].with_columns(pl.int_range(len(rows), dtype=pl.Int64).alias(ROW)),
            labels=self.labels[rows],
            weights=self.weights[rows],
            identities=[self.identities[row] for row in rows],
            related=Related(self.layout, {name: frame.clone() for name, frame in self.related.frames.items()}),
        )


def load_dataset(contract: Contract, folder: Path) -> Dataset:
    data = contract.data
    if data.source and not (folder.exists() and any(folder.iterdir())):
        fill_folder(data.source, folder)
    raws = {BASE: _read(data, folder, data.train, "train")}
    raws |= {name: read_related(data, folder, name) for name in data.tables}
    headers = {name: raw.frame.columns for name, raw in raws.items()}
    data = resolve_names(data, headers, {name: raw.label for name, raw in raws.items()})
    notes: list[Warned] = []
    layout = Layout(data=data, types={name: _infer_types(data, name, raws, notes) for name in raws})
    _check_times(layout)
    population = labelled_rows(raws[BASE], layout, contract, notes)

    # From here on nothing knows that the target and the weight exist.
    outcomes = {data.target, data.weight}
    types = {name: found for name, found in layout.types[BASE].items() if name not in outcomes}
    layout = Layout(data=data, types=layout.types | {BASE: types})
    rows = population.rows.drop(name for name in outcomes if name)

    test = _read(data, folder, data.test, "test") if data.test else None
    notes += unusable_columns(rows, layout, test)
    test_ids = None
    if test is not None:
        present = [name for name in layout.offered(BASE) if match_column(name, test.frame.columns)]
        test_rows = rows_to_score(test, layout, present, data.children_of(BASE))
        test_ids = check_ids(test, data.id, test_rows[POSITION])
        rows = pl.concat([rows, test_rows], how="diagonal_relaxed")
        check_cohorts(rows, data)
        # The test file may hold a fraction, or a time of day, where the training file had none.
        types = {name: found.model_copy(update={"kind": kind_of(rows[name].dtype)}) for name, found in types.items()}
        layout = Layout(data=data, types=layout.types | {BASE: types})
    rows = rows.with_columns(pl.int_range(rows.height, dtype=pl.Int64).alias(ROW))

    frames = {n: related_frame(raws[n], layout, n, layout.offered(n), data.children_of(n)) for n in data.tables}
    for name in sorted(frames, key=lambda name: len(data.lineage(name))):
        table_checks.check_join(layout, name, rows, frames)
        notes += table_checks.undated_events(layout, name, frames[name], raws[name])
    sample = _read(data, folder, data.sample_submission, "sample_submission") if data.sample_submission else None
    form = read_form(sample, data.id, population.target, contract.evaluation.metric)
    return Dataset(
        layout=layout,
        target=population.target,
        rows=rows,
        labels=population.labels,
        weights=population.weights,
        identities=population.identities,
        related=Related(layout, frames),
        form=form,
        test_ids=test_ids,
        test_order=sample_order(sample, form, test_ids),
        description=_description(data, folder),
        headers=headers,
        fingerprints={name: raw.fingerprint for name, raw in raws.items()},
        test_fingerprint=test.fingerprint if test else "",
        # The journal may travel, so it names files as the contract does.
        notes=[note.model_copy(update={"reason": note.reason.replace(f"{folder}{os.sep}", "")}) for note in notes],
    )


def read_related(data: Data, folder: Path, name: str) -> RawTable:
    return _read(data, folder, data.tables[name].path, "tables", name, "path")


def _read(data: Data, folder: Path, pattern: str, *key: str) -> RawTable:
    try:
        return read_table(pattern, folder, data.spelling_of(key[1] if key[0] == "tables" else BASE))
    except FileNotFoundError as error:
        there = [path.name for path in folder.iterdir()] if folder.is_dir() else []
        fix = suggestion(pattern, sorted(there)) if there else "Check `data.dir`, which is relative to the contract."
        raise ContractError(("data", *key), f"there is no file {error}. {fix}") from None


def _infer_types(data: Data, table: str, raws: dict[str, RawTable], notes: list[Warned]) -> dict[str, ColumnType]:
    raw, spec = raws[table], data.tables.get(table)
    source, clocks = spec or data, {data.time}
    if spec:
        clocks = {spec.time, *(() if spec.offset else spec.known_at.values())}
    names = raw.frame.columns
    if spec and raw.fingerprint == raws[BASE].fingerprint:
        # The training file as a related table would show each row the labels of others, the holdout's too.
        names = [name for name in names if name not in (data.target, data.weight)]
    if source.columns is not None:
        roles = {data.id, data.target, data.weight, data.group, data.cohort} if not spec else {*spec.key, spec.offset}
        links = {name for child in data.children_of(table) for name in data.tables[child].linked_by}
        known_at = spec.known_at.values() if spec else ()
        needed = {*source.columns, *roles, *links, *clocks, *known_at, *mentioned(source.where, names)}
        names = [name for name in names if name in needed]
    typer = Typer(raw, data.spelling_of(table), data.timezone)
    types = {name: typer.infer(name, source.missing_values.get(name, ()), name in clocks) for name in names}
    notes += [Warned(rule="data", reason=text, columns=(qualified(table, name),)) for name, text in typer.notes]
    return types


def _check_times(layout: Layout) -> None:
    data = layout.data
    if data.time and layout.types[BASE][data.time].kind not in TEMPORAL:
        message = (
            f'"{data.time}" holds numbers, not dates. If they spell dates, set `data.date_format`, such as "%Y%m%d".'
        )
        raise ContractError(("data", "time"), message)
    for name, table in data.tables.items():
        if secret := {data.target, data.weight} & set(table.linked_by if data.parent_of(name) == BASE else ()):
            raise ContractError(("data", "tables", name), f'a join on "{secret.pop()}" would show it to the model.')
        table_checks.check_timing(layout, name)
    table_checks.check_zones(layout)


def _description(data: Data, folder: Path) -> str:
    try:
        # It is only shown, so a stray byte is no reason to refuse a run.
        return (folder / data.description).read_text("utf-8-sig", errors="replace") if data.description else ""
    except OSError as error:
        raise ContractError(("data", "description"), f"{error.filename} cannot be read ({error.strerror}).") from None
