"""Arrow is read in each of its forms, and a format that is not read is not taken for text."""

import gzip
import pickle
from datetime import date

import polars as pl
import pyarrow.feather
import pytest

from runner import RunnerError
from runner.contract.spelling import Spelling
from runner.data.files import read_table

TABLE = pl.DataFrame({"id": [1, 2], "code": ["007", None], "at": [date(2024, 1, 31), None], "x": [0.5, None]})


def write_old_feather(path):
    pyarrow.feather.write_feather(TABLE.to_arrow(compat_level=pl.CompatLevel.oldest()), path, version=1)


@pytest.mark.filterwarnings("ignore:.*[Ff]eather")
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.arrow", TABLE.write_ipc),
        ("t.arrow", TABLE.write_ipc_stream),
        ("t.arrows", lambda path: TABLE.write_ipc_stream(path, compression="zstd")),
        ("t.feather", lambda path: TABLE.cast({"code": pl.Categorical}).write_ipc(path, compression="lz4")),
        ("t.feather", write_old_feather),
        ("t.ipc.gz", lambda path: path.write_bytes(gzip.compress(TABLE.write_ipc(None).getvalue()))),
    ],
)
def test_each_form_gives_the_table(tmp_path, name, write):
    write(tmp_path / name)
    assert read_table(name, tmp_path, Spelling()).frame.equals(TABLE)


STREAM = TABLE.write_ipc_stream(None).getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.arrows", STREAM[:-8], "rows may be missing"),
        ("t.arrows", STREAM * 2, "more follows"),
        ("t.arrow", TABLE.write_ipc(None).getvalue()[:-20], "cannot be read"),
        ("t.arrow", b"id,x\n1,2\n", "cannot be read"),
        ("t.csv", STREAM, "It is an Arrow stream"),
        ("t.csv.zst", b"\x28\xb5\x2f\xfd\x04\x58\xe9", "compressed with Zstandard, and that format is not read"),
        ("t.json", pickle.dumps({"id": [1]}), "a Python pickle"),
        ("t.csv", b"id,town\n1,Ly\0on\n", "line 2 holds a NUL character"),
        ("t.dat", b"\xe9\x01" + bytes(40), "the file is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RunnerError, match=message):
        read_table(name, tmp_path, Spelling())
