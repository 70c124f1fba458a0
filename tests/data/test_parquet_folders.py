"""A folder of Parquet parts is one table with all its columns, and nothing else passes for one."""

import hashlib
from datetime import UTC, date, datetime

import polars as pl
import pytest

from runner import RunnerError
from runner.contract.spelling import Spelling
from runner.data.columns import ColumnTyper
from runner.data.files import read_table, refuse_overwriting_inputs
from runner.data.parquet_folders import ParquetPart, parquet_parts
from runner.records.storage import digest


@pytest.fixture
def folder(tmp_path):
    """Return a function that fills the folder `t` with frames and bytes, and reads it."""

    def fill_and_read(files, pattern="t"):
        for name, content in files.items():
            path = tmp_path / "t" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            else:
                pl.DataFrame(content).write_parquet(path)
        return read_table(pattern, tmp_path, Spelling())

    return fill_and_read


AS_SPARK_WRITES = {
    "_SUCCESS": b"",
    "._SUCCESS.crc": b"crc",
    "_temporary/0/branch=1/part-9.parquet": {"id": [99]},
    "branch=007/at=2024-01-31 10%3A00%3A00/.part-0.parquet.crc": b"crc",
    "branch=007/at=2024-01-31 10%3A00%3A00/part-0.parquet": {"id": [1, 2]},
    "branch=007/at=2024-01-31 10%3A00%3A00/part-1.parquet": pl.DataFrame(schema={"id": pl.String}),
    "branch=007/at=2024-01-31 10%3A00%3A00/part-2.parquet": b"",
    "branch=12/at=__HIVE_DEFAULT_PARTITION__/part-0.parquet": {"id": [3]},
}


@pytest.mark.parametrize("pattern", ["t", "t/", "t/*", "t/**", "t/branch=*", "t/*/*/*", "t/**/*.parquet"])
def test_partitions_are_columns(folder, pattern):
    raw = folder(AS_SPARK_WRITES, pattern)
    typer = ColumnTyper(raw, Spelling(), None)
    assert {name: typer.convert(name, typer.infer(name)).to_list() for name in raw.frame.columns} == {
        "id": [1, 2, 3],
        "branch": ["007", "007", "12"],
        "at": [datetime(2024, 1, 31, 10), datetime(2024, 1, 31, 10), None],
    }
    assert raw.notes == () and raw.place(2).endswith("PARTITION__/part-0.parquet, row 1")


def test_parts_are_listed_with_their_values(folder, tmp_path):
    folder({"a%3Db=x%2Fy+z/000000_0": {"id": [1]}})
    assert parquet_parts("t", tmp_path) == [ParquetPart(tmp_path / "t/a%3Db=x%2Fy+z/000000_0", {"a=b": "x/y+z"})]
    pl.DataFrame({"id": [1]}).write_parquet(tmp_path / "t/a%3Db=x%2Fy+z/plain.parquet")
    assert parquet_parts("*.parquet", tmp_path / "t/a%3Db=x%2Fy+z") == []


def test_a_column_in_the_file_outranks_its_folder(folder):
    assert folder({"Year=2024/p.parquet": {"year": [2024], "x": [1]}}).frame.rows() == [(2024, 1)]


def test_a_folder_hashes_its_partitions_and_a_glob_of_files_only_their_bytes(folder, tmp_path):
    before = folder({"y=1/p.parquet": {"x": [1]}, "y=2/p.parquet": {"x": [2]}}).fingerprint
    (tmp_path / "t/y=2").rename(tmp_path / "t/y=3")
    assert folder({}).fingerprint != before
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(tmp_path.rglob("*.parquet"))]
    assert folder({}, "t/*/*.parquet").fingerprint == digest(hashes)


def test_schemas_that_differ_are_merged_with_a_warning(folder):
    first = {"id": [1], "Amount": [5], "at": [None], "day": [date(2024, 1, 1)]}
    second = {"amount": [0.5], "id": [2], "at": [date(2024, 1, 2)], "day": [datetime(2024, 1, 2, 3)], "new": ["x"]}
    raw = folder({"0.parquet": first, "1.parquet": second})
    assert raw.frame.rows() == [
        (1, 5.0, None, datetime(2024, 1, 1), None),
        (2, 0.5, date(2024, 1, 2), datetime(2024, 1, 2, 3), "x"),
    ]
    assert "Some parts lack new" in raw.notes[0] and "0.parquet" in raw.notes[0]


ROW = {"x": [1]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"0.parquet": ROW, "1.parquet": {"x": [date(2024, 1, 1)]}}, r'1\.parquet: "x" holds dates'),
        ({"0.pq": {"x": [datetime(2024, 1, 1)]}, "1.pq": {"x": [datetime(2024, 1, 1, tzinfo=UTC)]}}, "with a zone"),
        ({"loans.parquet": {"id": [1], "a": [1]}, "bureau.parquet": {"id": [1], "b": [1]}}, "cannot be parts of one"),
        ({"0.parquet": ROW, "backup/0.parquet": ROW}, "backup: this folder is not named as a partition"),
        ({"0.parquet": ROW, "1.parquet": b"PAR1 cut"}, r"1\.parquet: the file cannot be read"),
        ({"part-0.csv": b"x\n1\n"}, r"not Parquet.*`t/\*\*/\*\.csv`"),
        ({"_SUCCESS": b""}, "holds no Parquet part"),
        ({"0.parquet": {"x": []}}, "none of its parts has a row"),
        ({"0.parquet": ROW, "_delta_log/0.json": b"{}"}, "this is a Delta table"),
        ({"data/0.parquet": ROW, "metadata/v1.metadata.json": b"{}"}, "this is an Iceberg table"),
        ({"0.parquet": ROW, ".hoodie/hoodie.properties": b"#"}, "this is a Hudi table"),
    ],
)
def test_what_is_not_one_table_is_refused(folder, files, message):
    with pytest.raises(RunnerError, match=message):
        folder(files)


@pytest.mark.parametrize(
    ("log", "part", "kind"),
    [("_delta_log/0.json", "y=1/0.parquet", "a Delta"), ("metadata/1.metadata.json", "data/0.parquet", "an Iceberg")],
)
def test_no_way_into_a_table_with_a_log_is_silent(folder, log, part, kind):
    assert f"belongs to {kind} table" in folder({log: b"{}", part: ROW}, "t/*/*.parquet").notes[0]
    with pytest.raises(RunnerError, match=f"this is {kind} table"):
        folder({}, f"t/{part.partition('/')[0]}")


def test_an_unfinished_write_is_a_warning(folder):
    assert "may not have ended" in folder({"0.parquet": ROW, "_temporary/1.parquet": ROW}).notes[0]


def test_scores_are_not_written_among_the_parts(folder, tmp_path):
    folder({"part-0.parquet": ROW})
    with pytest.raises(RunnerError, match="among the parts"):
        refuse_overwriting_inputs(tmp_path / "t/scores.parquet", ["t"], tmp_path)
