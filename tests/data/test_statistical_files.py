"""Files of SAS, Stata and SPSS give the table that a CSV would, with their dates, labels and missing values."""

import gzip
import sys
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from runner import RunnerError
from runner.contract.data_section import Data
from runner.contract.spelling import Spelling
from runner.data.columns import ColumnTyper
from runner.data.files import from_frame, read_table
from runner.data.frames import typed_frame
from runner.data.layout import Layout
from runner.data.table_types import infer_layout

WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path, **options: pyreadstat.write_sav(frame, path, compress=True, **options),
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
}


@pytest.fixture
def saved(tmp_path):
    """Return a function that saves columns in the format of a suffix, and reads them back."""

    def save_and_read(suffix, columns, name="t", **options):
        WRITERS[suffix](pd.DataFrame(columns), tmp_path / f"{name}.{suffix}", **options)
        return read_table(f"{name}.{suffix}", tmp_path, Spelling())

    return save_and_read


def typed(raw, later=None, **keys):
    """Return a table, or a later one, typed as a run would type it, and the run's warnings."""
    notes = []
    layout = infer_layout(Data(train="t", target="bad", **keys), 2, {"base": raw}, 1, notes)
    layout = Layout.model_validate_json(layout.model_dump_json())
    return typed_frame(later or raw, layout, "base", layout.types["base"], []), [note.reason for note in notes]


@pytest.mark.parametrize("suffix", WRITERS)
def test_whole_doubles_are_integers_and_blanks_are_missing(saved, suffix):
    columns = {"id": [1e15, 2.0, 3.0], "rate": [0.1, None, 2.0], "code": ["007", "", " é "], "none": [np.nan] * 3}
    raw = saved(suffix, columns, column_labels={"rate": "Interest\nrate", "id": "ID"})
    assert raw.frame.rows() == [(10**15, 0.1, "007", None), (2, None, None, None), (3, 2.0, "é", None)]
    assert raw.frame["id"].dtype == pl.Int64
    assert {name: meaning.words for name, meaning in raw.meanings.items()} == {"rate": "Interest rate"}


def test_single_precision_reads_as_it_was_typed(tmp_path):
    pd.DataFrame({"x": np.array([0.1, 123456792], np.float32)}).to_stata(tmp_path / "t.dta", write_index=False)
    assert read_table("t.dta", tmp_path, Spelling()).frame["x"].to_list() == [0.1, 123456792]


@pytest.mark.parametrize(
    ("suffix", "display_format", "stored", "expected"),
    [
        ("dta", "%td", -1, date(1959, 12, 31)),
        ("dta", "%tdDD/NN/CCYY", 21915, date(2020, 1, 1)),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 86_400_000 + 1500, datetime(1960, 1, 2, 0, 0, 1, 500_000)),
        ("dta", "%tcHH:MM", 60_000, 60),
        ("dta", "%tm", -1, "1959-12"),
        ("dta", "%tq", 242, "2020Q3"),
        ("dta", "%th", 121, "2020H2"),
        ("dta", "%tw", 3124, "2020 week 05"),
        ("dta", "%ty", 2020, 2020),
        ("sas7bdat", "MONYY7.", 21915, date(2020, 1, 1)),
        ("sas7bdat", "DTDATE9.", 86_400 + 60, datetime(1960, 1, 2, 0, 1)),
        ("sas7bdat", "DATE9.", 1_900_000_000, 1_900_000_000),
        ("sas7bdat", "DOLLAR12.2", 21915, 21915),
        ("xpt", "YYMMDD10.", 21915, date(2020, 1, 1)),
        ("xpt", "DATETIME20.", 90, datetime(1960, 1, 1, 0, 1, 30)),
        ("sav", "EDATE10", 13_797_216_000, date(2020, 1, 1)),
        ("sav", "DATETIME20", 13_797_216_060, datetime(2020, 1, 1, 0, 1)),
    ],
)
def test_a_format_says_what_time_a_number_is(saved, suffix, display_format, stored, expected):
    raw = saved(suffix, {"at": [float(stored), None], "n": [1, 2]}, variable_format={"at": display_format})
    assert raw.frame["at"].to_list() == [expected, None]


def test_months_of_stata_keep_their_precision(saved):
    typer = ColumnTyper(saved("dta", {"at": [720.0, 721.0]}, variable_format={"at": "%tm"}), Spelling(), None)
    assert typer.precision_of("at", typer.infer("at", is_time=True), holds_decisions=False).certain == ("month",)


@pytest.mark.parametrize(("suffix", "letters"), [("dta", ["a", "z"]), ("sas7bdat", ["A", "_"])])
def test_lettered_values_are_missing_unless_the_contract_keeps_them_apart(saved, suffix, letters):
    columns = {
        "x": [1.234, *letters, 2.5],
        "at": [21915, letters[0], 21916, None],
        "y": [1.234, letters[0], 2.345, 3.0],
    }
    formats = {"at": "%td" if suffix == "dta" else "DATE9."}
    raw = saved(suffix, columns, missing_user_values=dict.fromkeys(columns, letters), variable_format=formats)
    frame, notes = typed(raw, decimal=",", special_values={"x": [".a"]})
    assert frame["x"].to_list() == [1.234, None, None, 2.5]
    assert frame["x__code"].to_list() == [None, ".a", None, None]
    assert frame["y"].to_list() == [1.234, None, 2.345, 3]
    assert frame["at"].to_list() == [date(2020, 1, 1), None, date(2020, 1, 2), None]
    assert f"hold .{letters[1]}, as SAS and Stata write" in notes[0]


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_keeps_its_letters(saved, tmp_path, version):
    saved("xpt", {"name": ["Ann", "B", "Cy"], "x": [1.5, None, None]}, file_format_version=version)
    path = tmp_path / "t.xpt"
    path.write_bytes(path.read_bytes().replace(b"." + b"\0" * 7 + b"Cy", b"R" + b"\0" * 7 + b"Cy"))
    assert read_table("t.xpt", tmp_path, Spelling()).frame["x"].to_list() == ["1.5", ".R", None]


def test_what_spss_declares_missing_is_never_a_number_in_any_file(saved):
    columns = {"x": [5, -9, 950, 7], "region": ["north", "DK", "south", "north"]}
    raw = saved("sav", columns, missing_ranges={"x": [{"lo": 900, "hi": float("inf")}, -9], "region": ["DK"]})
    frame, notes = typed(raw)
    assert frame["x"].to_list() == [5, None, None, 7] and frame["region"][1] is None
    assert '2 cells of "x" hold -9, 950, which the file declares missing' in notes[0] and "row 2" in notes[0]

    as_csv = from_frame(pl.DataFrame({"x": ["-9.0", "999", "8", "950"], "region": ["DK", "a", "b", "c"]}), "later")
    assert typed(raw, as_csv)[0].select("x", "region").rows() == [(None, None), (None, "a"), (8, "b"), (None, "c")]
    for later in (raw, as_csv):
        frame, notes = typed(raw, later, special_values={"x": [-9, 950]}, missing_values={"region": ["DK"]})
        assert sorted(frame["x__code"].drop_nulls()) == ["-9", "950"] and notes == []


def test_files_under_a_glob_keep_what_each_declares(saved, tmp_path):
    saved("sav", {"x": [1, 2]}, name="a")
    saved("sav", {"x": [-9, 3]}, name="b", missing_ranges={"x": [-9]}, column_labels=["Score"])
    raw = read_table("*.sav", tmp_path, Spelling())
    assert typed(raw, special_values={"x": [-9]})[0]["x__code"].to_list() == [None, None, "-9", None]
    assert raw.meanings["x"].words == "Score"


def test_encoding_applies_unless_the_file_is_in_utf_8(saved, tmp_path):
    saved("dta", {"town": ["Přerov"]}, name="new")
    saved("sav", {"town": ["Přerov"]}, name="new")
    saved("dta", {"town": ["PXerov"]}, name="old", version=12)
    saved("xpt", {"town": ["PXerov"]}, name="old")
    saved("sav", {"town": ["PXerov"]}, name="old")
    for path in tmp_path.glob("old.*"):
        path.write_bytes(path.read_bytes().replace(b"PXerov", "Přerov".encode("cp1250")))
    for path in tmp_path.iterdir():
        assert read_table(path.name, tmp_path, Spelling(encoding="cp1250")).frame.item() == "Přerov", path.name
    with pytest.raises(RunnerError, match=r"old\.xpt: this is not utf-8 text\. Set `data\.encoding`"):
        read_table("old.xpt", tmp_path, Spelling())


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_compressed_copy_is_the_same_and_a_cut_one_is_refused(saved, tmp_path, suffix):
    raw = saved(suffix, {"x": np.random.RandomState(0).rand(3000), "y": 1.5, "z": "abc"})
    content = (tmp_path / f"t.{suffix}").read_bytes()
    (tmp_path / f"t.{suffix}.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr(f"T.{suffix.upper()}", content)
    for name in (f"t.{suffix}.gz", "t.zip"):
        copy = read_table(name, tmp_path, Spelling())
        assert copy.frame.equals(raw.frame) and copy.fingerprint == raw.fingerprint
    for length in (0, 100, len(content) // 160 * 80, len(content) * 3 // 4 + 1):
        (tmp_path / f"cut.{suffix}").write_bytes(content[:length])
        with pytest.raises(RunnerError, match="cannot be read"):
            read_table(f"cut.{suffix}", tmp_path, Spelling())


def test_a_transport_file_of_two_data_sets_is_refused(saved, tmp_path):
    saved("xpt", {"x": [1.5, 2.5]})
    content = (tmp_path / "t.xpt").read_bytes()
    (tmp_path / "t.xpt").write_bytes(content + content[240:])
    with pytest.raises(RunnerError, match="several data sets"):
        read_table("t.xpt", tmp_path, Spelling())


def test_a_missing_extra_is_named(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(RunnerError, match=r"t\.dta: .*pip install 'governed-runner\[statistics\]'"):
        saved("dta", {"x": [1]})


def test_keys_join_across_formats(project):
    rows = pl.DataFrame({"id": range(100, 160), "bad": [0, 1] * 30})
    pyreadstat.write_dta(rows.cast(pl.Float64), project.data / "train.dta")
    pyreadstat.write_sav(rows.select(pl.col("id").cast(pl.Float64), v=1.5), project.data / "b.sav")
    tables = {name: {"path": path, "key": "id"} for name, path in {"a": "a.csv", "b": "b.sav"}.items()}
    dataset = (
        project.amend(data={"train": "train.dta", "id": "id", "tables": tables}).write(a=rows.select("id", v=2)).load()
    )
    assert sorted(dataset.identities) == rows["id"].cast(pl.String).to_list()
    assert list(dataset.target.classes) == ["0", "1"]
    for name in tables:
        assert dataset.related.cut(dataset.rows.head(60), name, ["v"]).num_rows == 60
