"""An export's errors give advice that its user can follow."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from runner import RunnerError
from runner.contract.data_section import Data
from runner.data.column_types import ColumnType
from runner.data.frames import rows_to_score
from runner.data.layout import Layout
from runner.export.folder import export
from runner.export.messages import for_the_script
from runner.features.large_input import open_given_file
from runner.records.workspace import Workspace


@pytest.mark.parametrize(
    ("content", "cause", "advice"),
    [
        (b"at,x\nsoon,1\n", "'soon', which is not a date", "Write dates as in 2024-01-31."),
        (b"at,x\n01/02/2024,1\n", "day first or month first", "Write dates as in 2024-01-31."),
        (b"at,x\n2024-01-31,caf\xe9\n", "not utf-8 text", "Save the file as UTF-8"),
        (b"at,x\n2024-01-31,lots\n", "'lots', which is not a number", "Correct the cell"),
    ],
)
def test_no_error_names_a_key_of_the_contract(tmp_path, content, cause, advice):
    data = Data(train="train.csv", target="bad", time="at")
    layout = Layout(data=data, types={"base": {"at": ColumnType(kind="date"), "x": ColumnType(kind="number")}})
    (tmp_path / "new.csv").write_bytes(content)
    with pytest.raises(RunnerError) as raised:
        rows_to_score(open_given_file(str(tmp_path / "new.csv"), data, "base"), layout, ["x"], [])
    message = for_the_script(raised.value)
    assert cause in message and advice in message and "`" not in message


@pytest.mark.slow
def test_a_tensor_whose_test_file_has_gone_is_asked_for(project):
    random = np.random.RandomState(0)
    tensor = random.normal(size=(400, 3))
    rows = pl.DataFrame({"id": range(400), "age": random.rand(400), "bad": tensor[:, 0] + random.normal(size=400) > 0})
    np.save(project.data / "train.npy", tensor[:380])
    np.save(project.data / "test.npy", tensor[380:])
    tensors = {"X": {"train": "train.npy", "test": "test.npy"}}
    project.amend(data={"id": "id", "test": "test.csv", "tensors": tensors})
    project.write(train=rows[:380], test=rows[380:].drop("bad"))
    assert project.judge(first="SELECT _row, X[1].value AS first FROM base")["first"]["verdict"] == "promoted"
    export(Workspace(project.root).find(None), project.root / "export")
    assert "--table X=FILE" in (project.root / "export/README.md").read_text()
    for name in ("test.csv", "test.npy"):
        (project.data / name).rename(project.root / name)

    command = [sys.executable, "export/score.py", "--input", "test.csv", "--out", "scores.csv"]
    refused = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert refused.returncode == 2 and "--table X=FILE" in refused.stderr
    subprocess.run([*command, "--table", "X=test.npy"], cwd=project.root, check=True)
    submission = pl.read_csv(project.folder / "submission.csv")
    np.testing.assert_allclose(pl.read_csv(project.root / "scores.csv")["bad"], submission["bad"], atol=1e-9)
