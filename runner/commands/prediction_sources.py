"""Reads what `predict` is given by its address, and the present rows of the related tables that are in databases."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from runner.contract.addresses import Snapshot, check_address, database_at, label_of, needs_snapshot
from runner.contract.data_section import BASE, Data
from runner.data.databases.row_order import order_for
from runner.data.files import RawTable
from runner.data.snapshots import TableCopy, copy_tables, sealed
from runner.data.sources import named_as
from runner.errors import RunnerError
from runner.features.large_input import GivenCells, open_given_file


def checked_address(address: str, option: str) -> str:
    """Return an address that was given with this option, or raise an error that does not quote it."""
    try:
        return str(check_address(address))
    except ValueError as error:
        raise RunnerError(f"{option}: {error}") from None


def read_given_tables(addresses: Mapping[str, str], data: Data, scratch: Path) -> dict[str, GivenCells]:
    """Open `base` and related tables from files and databases. A database's rows pass through a file in `scratch`."""
    copies = {}
    for name, address in addresses.items():
        if needs_snapshot(address) and (database := database_at(address)):
            copies[name] = TableCopy(
                database, scratch / f"given.{name}.parquet", "as read" if name == BASE else "by id"
            )
    copy_tables(list(copies.values()), Path(), data.id)
    tables: dict[str, GivenCells] = {}
    for name, address in addresses.items():
        if name in copies:
            cells = open_given_file(str(copies[name].path), data, name)
            tables[name] = (
                named_as(cells, address) if isinstance(cells, RawTable) else replace(cells, label=label_of(address))
            )
        else:
            tables[name] = open_given_file(address, data, name)
    return tables


def present_snapshots(tables: Collection[str], data: Data, folder: Path, scratch: Path) -> dict[str, Snapshot]:
    """Copy into `scratch` what the databases of these related tables hold now, and return the copies by address."""
    copies = {}
    for name in tables:
        address = data.tables[name].path
        if needs_snapshot(address) and (database := database_at(address)):
            order = order_for(data, data.snapshot_keys[address])
            copies[address] = TableCopy(database, scratch / f"present.{name}.parquet", order)
    copy_tables(list(copies.values()), folder, data.id)
    return {address: sealed(copy.path) for address, copy in copies.items()}
