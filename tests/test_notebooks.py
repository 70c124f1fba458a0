"""Runs that start from frames, as in a notebook."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from nbclient import NotebookClient
from projects import REPOSITORY, Project
from simulated import SIGNAL, flat

import runner
from runner import RunnerError
from runner.commands.verify import verify
from runner.records.workspace import Workspace
from runner.serving.frame_cells import GivenFrame

ODD_NAME = "<script>alert(1)</script>"
RULES = {
    "name": "test",
    "data": {"id": "id", "target": "bad", "tables": {"extra": {"key": "id"}}},
    "evaluation": {"metric": "auc", "folds": np.int64(2)},
    "resources": {"workers": 1},
    "agent": {"kind": "files"},
    "stopping": {"max_time": "2m", "max_rounds": 1},
}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("files"))
    train = flat(project, rows=600).rename({"x": ODD_NAME})
    test = train.head(20).drop("bad").with_columns(pl.col("id") + 600)
    return {"train": train.to_pandas().set_index("id"), "test": test, "extra": pl.read_csv(project.data / "extra.csv")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, frames):
    """It is started off the main thread, and under a running event loop."""
    project = Project(tmp_path_factory.mktemp("run")).drop("signal.yaml", {"name": "signal", "sql": SIGNAL})

    async def start():
        return runner.start(RULES, data=frames, workspace=project.root)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, start()).result()
    return project


@pytest.fixture
def moved(finished, tmp_path):
    shutil.copytree(finished.root, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


def test_the_tables_and_the_view_of_a_run(finished, frames):
    run = runner.load_run(workspace=finished.root)
    board = run.leaderboard()
    assert board[["round", "name", "champion"]].values.tolist() == [[1, "signal", True], [0, "baseline", False]]
    assert board["score"][0] == run.status()["champion"]["score"]
    features = run.features().set_index("name")
    assert features["share"].is_monotonic_decreasing and ODD_NAME in features.index
    assert features.loc["signal", ["round", "sources"]].tolist() == [1, ("extra.signal",)]
    html = run._repr_html_()
    assert "&lt;script&gt;" in html and "<script" not in html and "Champion" in html
    submitted = pl.read_csv(finished.folder / "submission.csv")["bad"]
    np.testing.assert_allclose(run.predict(frames["test"])["bad"], submitted)


def test_it_goes_on_with_the_same_frames_or_with_none(moved, frames, capsys):
    runner.start(RULES, data=frames, workspace=moved.root)
    assert capsys.readouterr().out == ""
    moved.drop("noise.sql", "SELECT _row, noise FROM extra")
    assert runner.start(RULES, workspace=moved.root, max_rounds=2, progress=True).status()["rounds"] == 2
    assert "Round 2" in capsys.readouterr().out
    verify(Workspace(moved.root).find(None), say=print)


def test_it_goes_on_from_the_command_line(moved):
    done = moved.cli("start", "--rules", "test.contract.yaml")
    assert done.returncode == 0 and "has already finished" in done.stdout, done.stderr


def test_other_frames_and_frozen_rules_are_refused_and_change_nothing(moved, frames):
    files = [moved.journal, moved.root / "test.contract.yaml", *(moved.folder / "snapshots").iterdir()]
    before = [file.read_bytes() for file in files]
    with pytest.raises(RunnerError, match=r'data\["train"\] is not what run "test" started with'):
        runner.start(RULES, data=frames | {"train": frames["train"].iloc[1:]}, workspace=moved.root)
    with pytest.raises(RunnerError, match=r"^rules: evaluation\.metric.* changed"):
        runner.start(RULES | {"evaluation": {"metric": "gini"}}, workspace=moved.root)
    assert [file.read_bytes() for file in files] == before


def test_the_same_frames_mend_a_lost_snapshot(moved, frames):
    shutil.rmtree(moved.folder / "snapshots")
    with pytest.raises(RunnerError, match=r"is missing\. .* the same frames again"):
        runner.start(RULES, workspace=moved.root)
    assert runner.start(RULES, data=frames, workspace=moved.root).status()["state"] == "finished"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"extar": pl.DataFrame({"id": [1]})}, 'there is a frame "extar", and no such table.* Did you mean "extra"'),
        ({"train": "train.csv"}, r'data\["train"\] must be a pandas or Polars DataFrame, and is a str'),
        ({"extra": pd.DataFrame({"id": []})}, r'data\["extra"\] has no rows'),
        ({"extra": pd.DataFrame([[1, 2]], columns=["id", "ID"])}, 'columns 1, 2 are all named "id"'),
        ({"train": pl.DataFrame({"id": [1, 1], "bad": [0, 1]})}, r'data\["train"\], row 2: the id "id" repeats'),
    ],
)
def test_frames_that_are_refused_leave_no_copy(tmp_path, frames, change, words):
    with pytest.raises(RunnerError, match=words):
        runner.start(RULES, data=frames | change, workspace=tmp_path)
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_dict_overwrites_no_file_of_the_users(tmp_path, frames):
    (tmp_path / "test.contract.yaml").write_text("mine")
    with pytest.raises(RunnerError, match="would overwrite"):
        runner.start(RULES, data=frames, workspace=tmp_path)
    assert (tmp_path / "test.contract.yaml").read_text() == "mine"


def test_the_columns_of_a_frame():
    frame = pd.DataFrame(
        {
            "count": pd.array([2**62 + 1, None], dtype="Int64"),
            "flag": pd.array([None, True], dtype="boolean"),
            "grade": pd.Categorical(["A", None]),
            "account": [Decimal(2**62 + 1), None],
            "mixed": [1, "a"],
            0: [np.nan, 0.5],
        },
        index=pd.MultiIndex.from_arrays([[7, 8], [5, 3]], names=["id", None]),
    )
    assert GivenFrame(frame, "frame").whole().to_dict(as_series=False) == {
        "count": [2**62 + 1, None],
        "flag": [None, True],
        "grade": ["A", None],
        "account": [2**62 + 1, None],
        "mixed": ["1", "a"],
        "0": [None, 0.5],
        "id": [7, 8],
    }


@pytest.mark.slow
def test_the_example_notebook(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    notebook = nbformat.read(REPOSITORY / "examples/dataframes.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=280, resources={"metadata": {"path": tmp_path}}).execute()
    _, started, view, board, features, scores = (cell.outputs for cell in cells)
    assert "Round 2" in "".join(output.text for output in started)
    shown = [outputs[-1].data["text/html"] for outputs in (view, board, features, scores)]
    assert all(word in html for word, html in zip(("finished", "baseline", "income", "reason_1"), shown, strict=True))
