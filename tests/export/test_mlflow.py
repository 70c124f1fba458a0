"""An MLflow model scores as `predict` does, in a process that cannot import `runner`. The data is simulated."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import yaml
from projects import Project
from scipy.special import expit
from simulated import flat as flat_rows

import runner
from runner import RunnerError
from runner.export.mlflow_model import NO_TELEMETRY, export_mlflow
from runner.records.workspace import Workspace
from runner.workers.sandbox.environment import SETTINGS_THAT_MOVE_VALUES

pytestmark = pytest.mark.slow

# It answers each request as MLflow's server does, by the server's own function, and holds every model at once.
SERVER = """
import json, sys
sys.modules["runner"] = None
import mlflow.pyfunc, pandas
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

def refuse(constant):
    raise ValueError(f"{constant} is not JSON")

models, answers = {}, {}
for name, (folder, config, request) in json.load(sys.stdin).items():
    try:
        key = json.dumps([folder, config])
        model = models[key] = models.get(key) or mlflow.pyfunc.load_model(folder, model_config=config)
        if isinstance(request, str):
            answers[name] = model.predict(pandas.read_csv(request)).to_dict("records")
        else:
            reply = invocations(json.dumps(request), "application/json", model, model.metadata.get_input_schema())
            answers[name] = json.loads(reply.response, parse_constant=refuse)["predictions"]
    except MlflowException as error:
        answers[name] = f"{error.get_http_status_code()} {error.message}"
print(json.dumps(answers))
"""


def served(folder, **requests):
    """Return the answer to each request, which is a model's folder, its config, and a body or a CSV file."""
    done = subprocess.run(
        [sys.executable, "-c", SERVER],
        input=json.dumps(requests, default=str),
        cwd=folder,
        capture_output=True,
        text=True,
        env=os.environ | NO_TELEMETRY,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def body(rows, **params):
    return {"dataframe_records": rows.to_dicts(), "params": params}


def assert_agree(answer, expected):
    assert isinstance(answer, list), answer
    assert list(answer[0]) == list(expected.columns)
    for name in expected:
        cells = [row[name] for row in answer]
        if expected[name].dtype == float:
            np.testing.assert_allclose(np.array(cells, float), expected[name], atol=1e-9, rtol=0)
        else:
            assert cells == expected[name].astype(object).where(expected[name].notna(), None).tolist()


def awkward_rows(count=600):
    """Whole numbers with blanks, text with leading zeros, dates, and a special value that is no number."""
    random = np.random.RandomState(0)
    visits, branch, day = random.randint(0, [9, 3, 400], size=(count, 3)).T
    score = random.normal(size=count).round(3)
    is_coded, is_blank = random.rand(2, count) < 0.15
    margin = np.where(is_coded, 2, score) + np.where(is_blank, 1, -0.3 * visits) + (branch == 1) + day / 200 - 1
    return pl.DataFrame(
        {
            "id": range(count),
            "visits": pl.Series(visits).set(pl.Series(is_blank), None),
            "branch": np.array(["007", "012", "300"])[branch],
            "opened": (np.datetime64("2020-01-01") + day).astype(str),
            "score": np.where(is_coded, "XX", score.astype(str)),
            "bad": (random.rand(count) < expit(margin)).astype(int),
        }
    )


@pytest.fixture(scope="module")
def case(finished_lender, tmp_path_factory):
    """Export a flat additive model and a LightGBM with a related table, move them, and ask both many things."""
    root = tmp_path_factory.mktemp("mlflow")
    flat = Project(root / "flat")
    flat.amend(data={"id": "id", "special_values": {"score": ["XX"]}}, scope={"models": ["additive"]})
    flat.write(train=awkward_rows()).start()
    notes = {}
    for name, project in (("plain", flat), ("related", finished_lender)):
        _, notes[name] = export_mlflow(Workspace(project.root).find(None), root / "written")
        (root / "written").rename(root / name)

    rows = awkward_rows().drop("bad").head(80)
    loans = pl.read_csv(finished_lender.data / "train.csv").drop("bad").sample(60, seed=0)
    newer = pl.read_csv(finished_lender.data / "events.csv").with_columns(pl.col("late") + 1)
    newer.write_csv(root / "newer.csv")
    rows.write_csv(root / "rows.csv")
    by_folder = {"data": finished_lender.data}
    naming_files = {"tables": {"events": "newer.csv"}, "data": "."}
    answers = served(
        root,
        plain=["plain", None, body(rows.select(reversed(rows.columns)).with_columns(extra=1))],
        related=["related", by_folder, body(loans)],
        from_pandas=["plain", None, "rows.csv"],
        one_blank_row=["plain", None, body(rows.filter(pl.col("visits").is_null()).head(1))],
        extras=["plain", None, body(rows, reasons=4, grades=True)],
        newer=["related", {"tables": {"events": "newer.csv"}}, body(loans)],
        naming_files=["related", by_folder, body(loans, **naming_files)],
        no_table=["related", None, body(loans)],
        no_file=["related", {"tables": {"events": "gone.csv"}}, body(loans)],
        misspelt=["related", {"tables": {"event": "newer.csv"}}, body(loans)],
        no_column=["plain", None, body(rows.drop("visits"))],
        no_number=["plain", None, body(rows.with_columns(visits=pl.lit("many")))],
        strict=["plain", None, body(rows.with_columns(pl.col("visits") * 1000), strict=True)],
    )
    runs = {"plain": runner.load_run(workspace=flat.root), "related": runner.load_run(workspace=finished_lender.root)}
    return {"root": root, "notes": notes, "rows": rows, "loans": loans, "newer": newer, "answers": answers} | runs


def test_json_with_blanks_dates_codes_and_other_columns_is_scored_as_predict_scores_it(case):
    expected = case["plain"].predict(case["rows"], reasons=4, grades=True)
    scores = expected[["id", "bad"]]
    assert scores["bad"].std() > 0.1
    assert_agree(case["answers"]["plain"], scores)
    assert_agree(case["answers"]["from_pandas"], scores)
    assert_agree(case["answers"]["one_blank_row"], scores[case["rows"]["visits"].is_null().to_numpy()].head(1))
    assert expected["reason_4"].isna().any()
    assert_agree(case["answers"]["extras"], expected)


def test_only_whoever_loads_the_model_says_where_its_related_tables_are(case):
    answers = case["answers"]
    assert_agree(answers["related"], case["related"].predict(case["loans"]))
    assert_agree(answers["newer"], case["related"].predict(case["loans"], {"events": case["newer"]}))
    assert answers["newer"] != answers["related"] == answers["naming_files"]
    assert "holds no copy of its related tables (events)" in case["notes"]["related"][0]


@pytest.mark.parametrize(
    ("request_name", "words"),
    [
        ("no_table", 'needs the related table "events", and holds no copy of it'),
        ("no_file", "gone.csv. Check the model config."),
        ("misspelt", 'Did you mean "events"?'),
        ("no_column", "missing inputs ['visits']"),
        ("no_number", "the input, row 1"),
        ("strict", "`strict`"),
    ],
)
def test_a_fault_is_named_with_status_400(case, request_name, words):
    answer = case["answers"][request_name]
    assert answer.startswith("400 ") and words in answer


def test_it_is_code_with_pinned_requirements_and_nothing_of_this_machine(case, finished_lender):
    folder = case["root"] / "related"
    description = yaml.safe_load((folder / "MLmodel").read_text())
    assert description["flavors"]["python_function"]["model_code_path"] == "mlflow_entry.py"
    inputs = {column["name"]: column["required"] for column in json.loads(description["signature"]["inputs"])}
    assert inputs == {"id": False, "customer": True, "applied": True, "income": True, "earlier_defaults": True}
    requirements = (folder / "requirements.txt").read_text().split()
    assert all("==" in line for line in requirements)
    assert {"mlflow-skinny", "lightgbm", "pandas"} <= {line.partition("==")[0] for line in requirements}
    assert "lightgbm" not in (case["root"] / "plain/requirements.txt").read_text()
    for path in folder.rglob("*.*"):
        if "__pycache__" not in path.parts:
            assert path.suffix in (".py", ".json", ".yaml", ".txt", ".md", ".sql")
            assert str(case["root"].parent) not in path.read_text()
    assert {path.name for path in case["root"].iterdir()} == {"flat", "plain", "related", "newer.csv", "rows.csv"}


def test_it_replaces_only_its_own_files_and_names_a_missing_extra(case, lender_paths, tmp_path, monkeypatch):
    out = tmp_path / "model"
    export_mlflow(lender_paths, out)
    export_mlflow(lender_paths, out)
    (out / "model/checksums.json").write_text("mine")
    with pytest.raises(RunnerError, match="files that no export wrote"):
        export_mlflow(lender_paths, out)
    assert (out / "model/checksums.json").read_text() == "mine"
    with pytest.raises(RunnerError, match="cannot be written here"):
        export_mlflow(lender_paths, out / "MLmodel/inside")
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(RunnerError, match=r"pip install 'governed-runner\[mlflow\]'"):
        export_mlflow(lender_paths, tmp_path / "other")
    assert not (tmp_path / "other").exists() and not list(tmp_path.glob(".export-*"))


def test_python_has_the_hashes_and_the_zone_that_it_had_in_training(project, monkeypatch):
    rows = flat_rows(project, rows=600).drop("bad").head(30)
    python = """import datetime, polars as pl
def build(tables):
    shift = hash("text") % 7 + datetime.datetime(2020, 1, 1).timestamp() % 86400
    return tables["extra"].select("_row", shifted=pl.col("signal") + shift)
"""
    assert project.judge(shifted={"python": python})["shifted"]["verdict"] == "promoted"
    _, notes = export_mlflow(Workspace(project.root).find(None), project.root / "model")
    assert any("PYTHONHASHSEED=0" in note for note in notes)
    expected = runner.load_run(workspace=project.root).predict(rows, reasons=1)
    for settings in ({"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "5"}, SETTINGS_THAT_MOVE_VALUES):
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        answers = served(
            project.root,
            good=["model", {"data": "data"}, body(rows, reasons=1)],
            bad=["model", {"data": "data"}, body(rows.with_columns(x=pl.lit("many")))],
        )
        assert_agree(answers["good"], expected)
        assert "the input, row 1" in answers["bad"]
