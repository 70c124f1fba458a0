"""Copies databases and frames into Parquet files, which are then read like any other.

A run keeps its copies, so that it can be resumed and verified when the database has moved on and the frames are gone.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl
import pyarrow.parquet as pq

from runner.contract.addresses import DatabaseAddress, Snapshot, database_at, label_of
from runner.contract.loading import ContractFile
from runner.data import sources
from runner.data.databases import check_extra
from runner.data.databases.row_order import RowOrder, order_for, orders_its_rows
from runner.data.large.store import say_nothing
from runner.errors import ContractError, DiskFull, Key, RunnerError
from runner.journal.replay import recorded_snapshots, stored_state
from runner.records.workspace import RunPaths, Workspace, snapshot_name


class TableCopy(NamedTuple):
    """A table or a query to copy, and the file to copy it to."""

    address: DatabaseAddress
    path: Path
    order: RowOrder
    """The order of the rows in the file, unless a query orders them itself."""
    key: Key = ()
    """The key of the contract that is blamed if it cannot be read."""


def take_snapshots(
    file: ContractFile, folder: Path, frames: Mapping[str, pl.DataFrame], report: Callable[[str], None] = say_nothing
) -> ContractFile:
    """Copy a contract's databases and `frames` into a folder, and return the contract that reads the copies."""
    data = file.contract.data
    folder.mkdir(parents=True, exist_ok=True)
    paths = {address: folder / snapshot_name(key) for address, key in data.snapshot_keys.items()}
    copies = []
    with file.locating():
        sources.fetch(data.source, file.data_dir)
        for address, key in data.snapshot_keys.items():
            if database := database_at(address):
                if database.kind == "sqlite":
                    sources.outside_answers(file.data_dir / database.location, file.data_dir, ("data", *key))
                copies.append(TableCopy(database, paths[address], order_for(data, key), ("data", *key)))
            elif address in frames:
                _write_frame(frames[address], paths[address])
            else:
                raise ContractError(("data", *key), f"{label_of(address)} was not given. Pass it to `runner.start`.")
        copy_tables(copies, file.data_dir, data.id, report)
    return file.with_snapshots({address: sealed(path) for address, path in paths.items()})


@contextmanager
def reading_snapshots(file: ContractFile, workspace: Workspace) -> Iterator[ContractFile]:
    """Yield the contract with its run's snapshots or, before it has a run, with new ones that last for the block."""
    data = file.contract.data
    if not data.snapshot_keys:
        yield file
    elif state := stored_state(workspace, file.contract.name):
        yield file.with_snapshots(recorded_snapshots(RunPaths(workspace, file.contract.name), state, data))
    else:
        with scratch_folder() as scratch:
            yield take_snapshots(file, Path(scratch), {})


def scratch_folder(inside: Path | None = None) -> AbstractContextManager[str]:
    """Return a temporary folder for copies of the data, which only this user may read."""
    return tempfile.TemporaryDirectory(prefix=".snapshots-", dir=inside)


def copy_tables(
    copies: list[TableCopy], folder: Path, id_column: str | None, report: Callable[[str], None] = say_nothing
) -> None:
    """Copy tables and queries to their files, a batch at a time. SQLite files are relative to `folder`."""
    if not copies:
        return
    check_extra(copies[0].address)
    from runner.data.databases.reading import DatabaseReader

    with scratch_folder(inside=copies[0].path.parent) as scratch:
        spools = []
        # All are read before any is sorted, so that no transaction stands idle.
        with DatabaseReader(folder, report) as reader:
            for number, copy in enumerate(copies):
                try:
                    spools.append(reader.read(copy.address, Path(scratch, str(number))))
                except RunnerError as error:
                    raise ContractError(copy.key, str(error)) from None
        for copy, spool in zip(copies, spools, strict=True):
            report(f"writing the snapshot of {copy.address.label}")
            try:
                spool.write(copy.path, "as read" if orders_its_rows(copy.address) else copy.order, id_column)
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                cause = str(error).partition("\n")[0]
                raise DiskFull(
                    f"{copy.path.parent}: the rows of {copy.address.label} could not be sorted here ({cause}). "
                    "Free some space, or give a query with an ORDER BY."
                ) from None


def sealed(path: Path) -> Snapshot:
    """Return the snapshot that has just been written to a file, once the disk has all of it."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return Snapshot(path, sources.hash_of_file(path))


def check_same_frames(file: ContractFile, frames: Mapping[str, pl.DataFrame]) -> None:
    """Refuse frames that are not those which the run started with. One that is mends a snapshot that was damaged."""
    name = file.contract.name
    for address, frame in frames.items():
        snapshot = file.contract.data.snapshots.get(address)
        if snapshot is None or not _matches_or_mends(snapshot, frame):
            raise RunnerError(
                f'{label_of(address)} is not what run "{name}" started with, so its scores would no longer compare. '
                f'Leave `data` out to go on with the rows that it has, or pick a new `name` and pass from_run="{name}".'
            )


def _matches_or_mends(snapshot: Snapshot, frame: pl.DataFrame) -> bool:
    if sources.is_intact(snapshot):
        # The cells are compared, since another version of Polars would write other bytes.
        return pl.read_parquet(snapshot.path, glob=False).equals(frame)
    snapshot.path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(inside=snapshot.path.parent) as scratch:
        again = Path(scratch, snapshot.path.name)
        _write_frame(frame, again)
        is_same = sealed(again).sha256 == snapshot.sha256
        if is_same:
            again.replace(snapshot.path)
    return is_same


def _write_frame(frame: pl.DataFrame, path: Path) -> None:
    # Arrow's writer gives the same bytes on any number of cores, and says so in an `OSError` if the disk is full.
    pq.write_table(frame.rechunk().to_arrow(), path, compression="zstd")
