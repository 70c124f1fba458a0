"""Takes apart a path as a contract writes it, such as `2024-*.csv` or `book.xlsx:2024`, and finds its files."""

import glob
import re
from pathlib import Path
from typing import NamedTuple

_FILE_AND_PART = re.compile(r"(.*\.(?:duckdb|(?:xlsx|xlsm|xls)(?:\.(?:gz|bz2|xz|zip))?)):(.+)", re.IGNORECASE)


class FileAddress(NamedTuple):
    """The two halves of a path such as `book.xlsx:2024`."""

    files: str
    """The name of a file or a folder, or a glob."""
    part: str
    """The table of a database or the sheet of a workbook, which is empty if none is named."""


def address_of(pattern: str) -> FileAddress:
    """Return the files that a path names, apart from the table or the sheet in them."""
    if match := _FILE_AND_PART.fullmatch(pattern):
        return FileAddress(*match.groups())
    return FileAddress(pattern, "")


def matching_files(pattern: str, folder: Path) -> list[Path]:
    """Return the file of that very name, or else those that match it as a glob. There must be at least one."""
    files = address_of(pattern).files
    if (folder / files).exists():
        return [folder / files]
    names = sorted(glob.glob(files, root_dir=folder, recursive=True))
    if not names:
        raise FileNotFoundError(folder / files)
    return [folder / name for name in names]
