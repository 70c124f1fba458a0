"""Lists the parts of a table that Spark or Hive wrote as a folder of Parquet files. It reads no row."""

import glob
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from runner.data.file_patterns import address_of, matching_files
from runner.errors import RunnerError

PARQUET_SUFFIXES = (".parquet", ".pq")

_FIRST_BYTES = b"PAR1"
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NAME_OF_A_PART = re.compile(r"part[-._]?[0-9]|[0-9]{6}_[0-9]+$")
_FINISHED = "_SUCCESS"
_UNFINISHED = "_temporary"
_LOGS = {"_delta_log": "a Delta table", "metadata/*.metadata.json": "an Iceberg table", ".hoodie": "a Hudi table"}
"""What marks each kind of table whose log, and not whose folder, says which rows it holds."""
_WHY_A_LOG_MATTERS = "Its files may hold rows that were since changed or deleted"
_EXPORT_IT = "Export the table as plain Parquet."


class ParquetPart(NamedTuple):
    """One file of a table, and the columns that the names of its folders give each of its rows."""

    path: Path
    partition: dict[str, str | None]
    """The values are text, as a CSV's cells are, and None is a blank. A column that the file holds itself wins."""


def parquet_parts(pattern: str, folder: Path) -> list[ParquetPart]:
    """Return, in order, the parts of the folder that a path names or that a glob reaches into.

    There are none if the path names ordinary files, be they Parquet or not.
    """
    named = address_of(pattern).files
    shown = matching_files(pattern, folder)
    fixed = folder.joinpath(*itertools.takewhile(lambda name: not glob.has_magic(name), Path(named).parts))
    if shown != [folder / named]:  # Only what a wildcard found is passed over, and no name that was written out.
        shown = [path for path in shown if not any(map(_is_hidden, path.relative_to(fixed).parts))]
    if not any(path.is_dir() or _lies_among_parts(path, folder) for path in shown):
        return []
    files = dict.fromkeys(file for path in shown for file in (_files_in(path) if path.is_dir() else [path]))
    # Hive leaves a file of no bytes where a task had no rows.
    parts = [ParquetPart(file, _partition_of(file, folder)) for file in files if file.stat().st_size]
    if not parts:
        raise RunnerError(f"{folder / pattern}: this folder holds no Parquet part. Name a file, or export it again.")
    if other := next((part.path for part in parts if not _is_parquet(part.path)), None):
        raise RunnerError(
            f"{other}: this is not Parquet, and a folder is read only as Parquet parts. Remove it, or name the files "
            f"with a glob, such as `{fixed.name}/**/*{parts[-1].path.suffix}`."
        )
    return parts


def doubts_about_parts(parts: Sequence[ParquetPart]) -> list[str]:
    """Return a warning for each sign that these parts are not just the rows of their table."""
    doubts = []
    for root in dict.fromkeys(_root_of(part.path.parent) for part in parts):
        if kind := _logged_table(root):
            doubts.append(f"{root} belongs to {kind}, whose log is not read. {_WHY_A_LOG_MATTERS}. {_EXPORT_IT}")
        if (root / _UNFINISHED).is_dir() and not (root / _FINISHED).exists():
            doubts.append(
                f"{root} has {_UNFINISHED} and no {_FINISHED}, so the job that wrote it may not have ended, and rows "
                "may be missing. Export it again."
            )
    return doubts


def is_folder_of_parts(path: Path) -> bool:
    """Return whether a folder looks like one table in parts, and not like a place where several tables are kept."""
    if not path.is_dir():
        return False
    if path.suffix.lower() in PARQUET_SUFFIXES or _logged_table(path):
        return True
    entries = [entry for entry in path.iterdir() if not _is_hidden(entry.name)]
    if partitions := [entry for entry in entries if entry.is_dir() and _PARTITION.fullmatch(entry.name)]:
        entries = [entry for entry in partitions[0].rglob("*") if entry.is_file()]
    elif not (path / _FINISHED).exists() and not all(_NAME_OF_A_PART.match(entry.name) for entry in entries):
        return False
    return any(entry.is_file() and _is_parquet(entry) for entry in entries)


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield the files of a folder and of its partitions, but for those that writers keep for themselves."""
    if kind := _logged_table(_root_of(folder)):
        raise RunnerError(f"{folder}: this is {kind}, and that format is not read. {_WHY_A_LOG_MATTERS}. {_EXPORT_IT}")
    for path in sorted(folder.iterdir()):
        if _is_hidden(path.name):
            continue
        if not path.is_dir():
            yield path
        elif _PARTITION.fullmatch(path.name):
            yield from _files_in(path)
        else:
            raise RunnerError(
                f"{path}: this folder is not named as a partition is, `column=value`, so it may hold another table. "
                f"Move it or, if it holds parts too, name them with a glob, such as `{folder.name}/**/*.parquet`."
            )


def _is_hidden(name: str) -> bool:
    """Return whether Spark would pass over a file or a folder. A partition's column may begin with an underscore."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_parquet(file: Path) -> bool:
    """Return whether a file is Parquet. Hive gives its parts no suffix."""
    if file.suffix.lower() in PARQUET_SUFFIXES:
        return True
    with file.open("rb") as content:
        return content.read(len(_FIRST_BYTES)) == _FIRST_BYTES


def _lies_among_parts(file: Path, folder: Path) -> bool:
    """Return whether a file is Parquet, and is in a partition or beside what a writer of parts leaves."""
    is_marked = any((file.parent / mark).exists() for mark in (_FINISHED, _UNFINISHED))
    if not (is_marked or _partition_of(file, folder) or _logged_table(_root_of(file.parent))):
        return False
    return file.is_file() and _is_parquet(file)


def _partition_of(file: Path, folder: Path) -> dict[str, str | None]:
    """Return the values in the names of a file's folders. The data folder's own name says nothing of the rows."""
    written = file.relative_to(folder) if file.is_relative_to(folder) else file
    partition: dict[str, str | None] = {}
    for name in written.parent.parts:
        if match := _PARTITION.fullmatch(name):
            partition[unquote(match[1])] = None if match[2] == _BLANK_PARTITION else unquote(match[2])
    return partition


def _root_of(folder: Path) -> Path:
    """Return the folder of the whole table, given that or one of its partitions."""
    while _PARTITION.fullmatch(folder.name):
        folder = folder.parent
    return folder


def _logged_table(root: Path) -> str | None:
    """Return the kind of table with a log that has its parts in this folder, if any. Iceberg keeps them in `data`."""
    tops = [root, root.parent] if root.name == "data" else [root]
    return next((kind for top in tops for mark, kind in _LOGS.items() if any(top.glob(mark))), None)
