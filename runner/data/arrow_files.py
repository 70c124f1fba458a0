"""Reads Arrow's file and stream formats, and Feather."""

import polars as pl
import pyarrow as pa
import pyarrow.feather

ARROW_SUFFIXES = (".arrow", ".arrows", ".feather", ".ipc")

_FIRST_BYTES_OF_A_FILE = b"ARROW1"
_FIRST_BYTES_OF_OLD_FEATHER = b"FEA1"
_END_OF_A_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def parse_arrow(content: bytes) -> tuple[list[str], pl.DataFrame]:
    """Return a table's header and its cells. The suffixes are used for either format, so the first bytes decide."""
    if content.startswith(_FIRST_BYTES_OF_A_FILE):
        table = pa.ipc.open_file(content).read_all()
    elif content.startswith(_FIRST_BYTES_OF_OLD_FEATHER):
        table = pyarrow.feather.read_table(pa.BufferReader(content))
    else:
        table = _read_stream(content)
    # Arrow's readers trust the offsets in a file, and a damaged one would crash whatever follows them.
    table.validate(full=True)
    # Arrow allows a name twice, and Polars does not.
    positions = [str(position) for position in range(table.num_columns)]
    return table.column_names, pl.DataFrame(table.rename_columns(positions))


def _read_stream(content: bytes) -> pa.Table:
    source = pa.BufferReader(content)
    table = pa.ipc.open_stream(source).read_all()
    if source.tell() < len(content):
        raise ValueError("more follows the end of its Arrow stream")
    if not content.endswith(_END_OF_A_STREAM):
        raise ValueError("its Arrow stream has no end, so rows may be missing")
    return table
