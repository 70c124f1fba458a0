"""Finds the files that a contract names, and keeps a run away from a competition's answers."""

import hashlib
import itertools
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import polars as pl

from runner.contract.addresses import Snapshot, is_frame, label_of, needs_snapshot
from runner.contract.data_section import BASE, Data
from runner.data.files import RawTable, matching_files, read_table
from runner.data.large.batches import BatchedTable, large_table_at
from runner.data.loan_book import fill_folder
from runner.errors import ContractError, Key, suggestion
from runner.records.storage import digest

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_ANSWER_FOLDERS = ("eval", "private")


def fetch(source: str | None, folder: Path) -> None:
    """Fill the data folder from the contract's `source`, if it is missing or empty."""
    if not source or (folder.exists() and any(folder.iterdir())):
        return
    if source.startswith("kaggle:"):
        from runner.data import kaggle_client

        kaggle_client.download(source.removeprefix("kaggle:"), folder)
    else:
        fill_folder(source, folder)


def is_answers(path: Path, folder: Path) -> bool:
    """Return whether a path lies among a competition's answers, in a folder named `eval` or `private`.

    Such a name is taken as chance if the data `folder` is itself inside it or it is at the root of the file system,
    unless it has a public twin: `public` beside `private`, or `titanic` beside the `eval` of `eval/titanic`.
    """
    path = path.resolve()
    folder = folder.resolve()
    for inner, outer in itertools.pairwise([path, *path.parents]):
        if outer.name.lower() not in _ANSWER_FOLDERS:
            continue
        public_twin = outer.with_name("public" if outer.name.lower() == "private" else inner.name)
        may_be_chance = folder.is_relative_to(outer) or outer.parent == Path(outer.anchor)
        if public_twin.is_dir() or not may_be_chance:
            return True
    return False


def outside_answers(path: Path, folder: Path, key: Key) -> Path:
    """Return a path that the contract names at `key`, or refuse it if it lies among the answers."""
    if is_answers(path, folder):
        raise ContractError(key, f"{path} lies among the answers, in eval/ or private/, which no run reads. Move it.")
    return path


def read_related(data: Data, folder: Path, name: str) -> RawTable:
    """Read the file of a related table."""
    return read_named(data, folder, data.tables[name].path, "tables", name, "path")


def large_related(data: Data, folder: Path, name: str) -> BatchedTable | None:
    """Return a related table, unread, if it is large. One that is missing is left for `read_related` to report."""
    address = data.tables[name].path
    try:
        large = large_table_at(*locate(data, folder, address, "tables", name, "path"), data.spelling_of(name))
    except FileNotFoundError:
        return None
    return replace(large, label=label_of(address)) if large and needs_snapshot(address) else large


def locate(data: Data, folder: Path, address: str, *key: str) -> tuple[str, Path]:
    """Return the pattern and the folder of the files that hold the table at `key`, under `data`.

    For a database or a frame that is its snapshot, whose hash is checked. For files it is what was given.
    """
    if not needs_snapshot(address):
        _refuse_answers(address, folder, ("data", *key))
        return address, folder
    if address not in data.snapshots:
        raise ContractError(("data", *key), f"there is no snapshot of {label_of(address)}. Name a file.")
    snapshot = data.snapshots[address]
    if not is_intact(snapshot):
        fate = "has changed" if snapshot.path.exists() else "is missing"
        give_again = "give `runner.start` the same frames again, " if is_frame(address) else ""
        raise ContractError(
            ("data", *key),
            f"{snapshot.path}, the run's snapshot of {label_of(address)}, {fate}. Restore it from a copy, "
            f"{give_again}or pick a new `name` and carry the features over with --from.",
        )
    return snapshot.path.name, snapshot.path.parent


def hash_of_file(path: Path) -> str:
    """Return the SHA-256 of a file. It is read a piece at a time, and again only if it has been written to since."""
    status = path.stat()
    return _hash_of_version(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache
def _hash_of_version(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(snapshot: Snapshot) -> bool:
    """Return whether a snapshot's file is there, and is as it was written."""
    return snapshot.path.is_file() and hash_of_file(snapshot.path) == snapshot.sha256


def named_as(raw: RawTable, address: str) -> RawTable:
    """Return a snapshot's cells under the name that their user knows: that of the database's table, or the frame."""
    label = label_of(address)
    # A database's rows may have been sorted since they were read.
    of_what = "" if is_frame(address) else " of its snapshot"
    return replace(raw, label=label, place=lambda row: f"{label}, row {row + 1}{of_what}")


def read_named(data: Data, folder: Path, address: str, *key: str) -> RawTable:
    """Read the files, database table, frame or folder of images that the contract names at `key`, under `data`."""
    role = key[0]
    try:
        pattern, folder = locate(data, folder, address, *key)
        if role in ("train", "test") and data.images and (folder / pattern).is_dir():
            return image_table(folder / pattern, data, labelled=role == "train")
        table = key[1] if role == "tables" else BASE
        lists_its_columns = role == "tables" and data.tables[table].columns is not None
        raw = read_table(pattern, folder, data.spelling_of(table), shared_only=lists_its_columns)
    except FileNotFoundError as error:
        raise ContractError(("data", *key), f"there is no file {error}. {_advice_on_path(address, folder)}") from None
    return named_as(raw, address) if needs_snapshot(address) else raw


def _refuse_answers(pattern: str, folder: Path, key: Key) -> None:
    for path in matching_files(pattern, folder):
        # A folder is judged as a file inside it would be.
        outside_answers(path / "any" if path.is_dir() else path, folder, key)


def _advice_on_path(pattern: str, folder: Path) -> str:
    names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    if not names:
        return "Check `data.dir`, which is relative to the contract."
    return suggestion(pattern, names)


def images_in(folder: Path) -> list[str]:
    """Return the relative paths of the images at any depth of a folder, sorted, and without hidden ones."""
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES]
    return sorted(path.as_posix() for path in paths if not _is_hidden(path))


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "__")) for part in path.parts)


def image_table(folder: Path, data: Data, labelled: bool) -> RawTable:
    """Return a table with a row for each image: its path and, if `labelled`, the folder that it is in as its label."""
    paths = images_in(folder)
    if not paths:
        key = ("data", "train" if labelled else "test")
        raise ContractError(key, f"there is no image in {folder}. Check the path.")
    first_images = next(iter(data.images.values()))
    frame = pl.DataFrame({data.column_of(first_images): paths})
    if labelled:
        labels = [path.rpartition("/")[0] or None for path in paths]
        frame = frame.with_columns(pl.Series(data.targets[0], labels))
    return RawTable(frame, str(folder), lambda row: str(folder / paths[row]), digest(paths))


def read_description(data: Data, folder: Path) -> str:
    """Return the text of the file that `data.description` names, which is empty if it names none."""
    return read_prose(data, data.description, folder, ("data", "description")) if data.description else ""


def read_prose(data: Data, path: str, folder: Path, key: Key) -> str:
    """Return the text of a file that the contract names at `key`, for agents to read."""
    if (folder / path).resolve() in [(folder / address).resolve() for address in data.addresses.values()]:
        raise ContractError(key, f"{path} is one of the tables, whose cells no agent may read. Name a text.")
    try:
        # It is only shown, so a stray byte is no reason to refuse a run.
        return outside_answers(folder / path, folder, key).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ContractError(key, f"{error.filename} cannot be read ({error.strerror}).") from None
