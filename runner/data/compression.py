"""Opens a file that may be compressed, as its suffix says."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_compressed(path: Path) -> bool:
    """Return whether a file's suffix says that it is compressed."""
    return path.suffix.lower() in (*_OPENERS, ".zip")


def inner_name(path: Path) -> str:
    """Return the name of what a file holds, which is empty for an archive of several files."""
    if path.suffix.lower() != ".zip":
        return path.stem if is_compressed(path) else path.name
    with zipfile.ZipFile(path) as archive:
        names = _files_in(archive)
    return names[0] if len(names) == 1 else ""


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file's content as a stream, decompressed if it is compressed."""
    with ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            names = _files_in(archive)
            if len(names) != 1:
                raise ValueError(f"it holds {len(names)} files, not one, so unpack it")
            yield stack.enter_context(archive.open(names[0]))
        elif is_compressed(path):
            yield stack.enter_context(_OPENERS[path.suffix.lower()](path))
        else:
            yield stack.enter_context(path.open("rb"))


def _files_in(archive: zipfile.ZipFile) -> list[str]:
    """Return the names in an archive, without its folders and without what macOS adds."""
    return [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
