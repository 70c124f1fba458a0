"""Experiments and questions, which use discovery rows and no round. All data is simulated."""

import json
import threading
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from projects import Project
from scipy.special import expit
from simulated import NEVER_ENDS, days

import runner
from runner.agents.service import GroupedQuery, ServiceClosed
from runner.commands.outside_toolbox import experiment_with_files, open_toolbox
from runner.errors import RunnerError
from runner.inbox.entry import Entry
from runner.records.recipe import Model
from runner.records.workspace import Workspace

ROWS = 6000


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """`a` and `b` interact, `level` drifts, and kind "wild" is a coin toss. Table `extra` has the unused `signal`."""
    project = Project(tmp_path_factory.mktemp("laboratory"))
    random = np.random.RandomState(0)
    a, b, c, signal, noise = random.normal(size=(5, ROWS)).round(3)
    kind = random.choice(["calm", "wild"], ROWS, p=[0.8, 0.2])
    bad = random.rand(ROWS) < np.where(kind == "wild", 0.5, expit(-2 + 2.5 * a * b + c + 1.5 * signal))
    day = np.arange(ROWS) // 10
    train = {"id": range(ROWS), "at": days(day), "a": a, "b": b, "c": c, "kind": kind, "bad": bad.astype(int)}
    train["level"] = (day / 100 + random.normal(size=ROWS)).round(3)
    train["secret"] = [f"cell-{row}" for row in range(ROWS)]
    tables = {"extra": {"path": "extra.csv", "key": "id", "timeless": True}}
    project.amend(
        data={"id": "id", "time": "at", "tables": tables, "description": "about.md", "dictionary": "words.csv"}
    )
    (project.data / "about.md").write_text("Filler.\n\n" * 2000 + "The signal is a bureau's score.\n")
    (project.data / "words.csv").write_text("Table,Row,Meaning\ntrain.csv,a,Debt to income\nextra.csv,b,Not this one\n")
    extra = pl.DataFrame({"id": range(ROWS), "signal": signal, "noise": noise})
    project.amend(scope={"forbidden_columns": ["secret"]}).write(train=pl.DataFrame(train), extra=extra).start()
    project.paths = Workspace(project.root).find(None)
    return project


@pytest.fixture(scope="module")
def toolbox(project):
    with open_toolbox(project.paths) as toolbox:
        yield toolbox


def entry(name, **fields):
    return Entry({"name": name, "action": "add_features"} | fields, "inbox")


def test_each_variant_has_its_gain_or_its_error_and_each_output_what_it_adds(toolbox):
    entries = [
        entry("both", sql="SELECT _row, signal, noise, 2 * c AS twice FROM extra JOIN base USING (_row)"),
        entry("one", sql="SELECT _row, {column} AS of FROM extra", choices={"column": ["signal", "nothing"]}),
        entry("leaves", action="set_model", params={"num_leaves": "{count}"}, choices={"count": [2]}),
        entry("cheat", sql="SELECT _row, secret AS told FROM base"),
    ]
    both, signal, nothing, leaves, cheat = (one.as_json() for one in toolbox.run_experiment(entries).results)
    outputs = {output["name"]: output for output in both["outputs"]}
    assert both["gain"] > 3 * both["stderr"] and outputs["signal"]["gain"] > 3 * outputs["signal"]["stderr"]
    assert abs(outputs["noise"]["gain"]) < outputs["signal"]["gain"] / 3
    assert (outputs["twice"]["repeats"], outputs["signal"]["repeats"]) == ("c", None)
    assert (signal["name"], signal["outputs"][0]["gain"]) == ("one_signal", signal["gain"])
    assert nothing["gain"] is None and '"nothing" not found' in nothing["error"]
    assert leaves["name"] == "leaves_2" and leaves["gain"] < -3 * leaves["stderr"]
    assert cheat["error"] == 'Refused (scope.forbidden_columns): It reads "secret", which is forbidden.'


def test_a_model_that_reports_no_gains_has_the_shares_of_the_stand_in(toolbox):
    view = toolbox.current_view()
    linear = view.brief.recipe.with_model(Model(family="linear"))
    over_linear = replace(view, brief=replace(view.brief, recipes={0: linear}))
    variant = entry("signal", sql="SELECT _row, signal FROM extra")
    (result,) = toolbox.discovery.experiment(over_linear, [variant]).results
    assert result.outputs[0].share > 0.1


def test_the_diagnosis_finds_what_was_planted(toolbox):
    errors, interactions, unused, drift = toolbox.diagnose([]).text.split("\n\n")[1:]
    assert errors.splitlines()[1].startswith('- kind "wild"')
    assert interactions.splitlines()[1].startswith(("- a with b", "- b with a"))
    assert "- The whole table extra: signal, noise" in unused and "secret" not in unused
    assert [line.partition(":")[0] for line in drift.splitlines()[1:]] == ["- level"]


def test_a_dry_run_of_a_model_says_what_it_is_given_and_withholds_what_it_prints(toolbox):
    code = "def fit(X, y, weights):\n    print(X['a'][0])\n    return y.mean()\n"
    code += "def predict(X, mean):\n    return [mean] * len(X)"
    answer = toolbox.dry_run({"name": "mean", "action": "set_model", "python": code})
    assert answer.ok, answer.text
    passes, fit, columns, log = answer.text.splitlines()
    assert passes.startswith("It passes") and fit.startswith("One fit on ")
    assert columns.startswith("X has these floats: ") and columns.endswith("texts: kind.") and "secret" not in columns
    assert log == "What it printed is shown only under `agent.privacy: rows`."


def test_outcomes_are_on_the_scale_of_the_metric(tmp_path):
    size = np.arange(600) % 2
    rows = pl.DataFrame({"size": size, "bad": np.expm1(2.5 + size + 2 * np.sin(np.arange(600)))})
    project = Project(tmp_path).amend(evaluation={"metric": "rmsle", "folds": 2}).write(train=rows)
    project.start()
    with open_toolbox(Workspace(project.root).find(None)) as toolbox:
        for answer in (toolbox.query(GroupedQuery("base", ("size",))), toolbox.profile("base", "size")):
            assert "mean outcome 3." in answer.text and "log(1 + amount)" in answer.text


def test_a_grouped_query_gives_large_groups_alone(toolbox):
    lines = toolbox.query(GroupedQuery("base", ("kind", "a * b > 0"), mean="a * b", where="c > -1")).text.splitlines()
    by_group = {line.partition(":")[0]: line for line in lines[1:]}
    assert len(by_group) == 4
    assert "mean -0." in by_group["- kind 'calm', a * b > 0 False"]
    assert toolbox.query(GroupedQuery("base", ("kind",), where="c > 3")).text == "Fewer than 20 rows are left."
    single = toolbox.query(GroupedQuery("base", ("kind",), mean="CASE WHEN c > 2.7 THEN a END")).text
    assert single.count("too few amounts for a mean") == 2
    undefined = toolbox.query(GroupedQuery("base", ("kind",), mean="CASE WHEN c > 0 THEN 2 ELSE 'nan'::DOUBLE END"))
    assert undefined.text.count("mean 2") == 2
    for query in (GroupedQuery("base", ("secret",)), GroupedQuery("base", ("kind",), mean="max(a) OVER ()")):
        assert not toolbox.query(query).ok


def test_the_whole_description_and_the_dictionary_are_in_reach(project, toolbox):
    brief = (project.folder / "brief.md").read_text()
    assert "bureau's score" not in brief and "The tool `description` has them all" in brief
    assert 'of a size around 0.7; "Debt to income"' in brief and "Not this one" not in brief
    assert toolbox.description("SIGNAL", 1).text == "# Description\n\nThe signal is a bureau's score."
    assert "train.csv | a | Debt to income" in toolbox.description("", 2).text
    assert toolbox.description("", 3).text == "There is no page 3: it has 2 pages."


def test_a_missing_file_is_an_error_before_any_work(project):
    with pytest.raises(RunnerError, match=r"gone\.sql: there is no such file"):
        experiment_with_files(project.paths, [project.root / "gone.sql"])


def test_the_command_works_on_a_run_that_is_not_live_and_is_charged_to_it(project):
    (project.root / "signal.sql").write_bytes(b"\xef\xbb\xbfSELECT _row,\r\n signal FROM extra")
    (project.root / "broken.yaml").write_text("sql: [")
    before = runner.load_run(workspace=project.root).status()["elapsed"]
    signal, broken = json.loads(project.invoke("experiment", "signal.sql", "broken.yaml", "--json").stdout)
    assert signal["name"] == "signal" and signal["gain"] > signal["stderr"] > 0
    assert broken["name"] == "broken" and "not valid YAML" in broken["error"]
    logged = [json.loads(line) for line in project.paths.experiment_log.read_text().splitlines()]
    assert runner.load_run(workspace=project.root).status()["elapsed"] == pytest.approx(
        before + logged[-1]["seconds"], abs=0.01
    )

    with project.paths.experiment_log.open("a") as log:
        log.write(json.dumps(logged[-1] | {"key": "long", "seconds": 1000}) + '\n{"torn')
    project.amend(agent={"privacy": "schema"}).start(5)
    assert len(project.events("experiment")) == len(logged) + 1
    assert (len(project.rounds()), project.events("stopped")[-1]["rule"]) == (1, "stopping.max_time")


def test_under_schema_nothing_is_said_of_values(project, toolbox):
    assert toolbox.current_view().brief.contract.agent.privacy == "schema"
    for answer in (
        toolbox.query(GroupedQuery("base", ("kind",))),
        toolbox.diagnose(["errors"]),
        toolbox.diagnose(["drift"]),
    ):
        assert answer.text.startswith("Refused (agent.privacy)")
    assert "wild" not in toolbox.diagnose([]).text
    (twice,) = toolbox.run_experiment([entry("twice", sql="SELECT _row, 2 * c AS twice FROM base")]).results
    assert twice.outputs[0].repeats is None


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"dictionary": "labels.csv"}, "its columns include x, bad, so it looks like data"),
        ({"description": "./train.csv"}, "is one of the tables"),
        ({"dictionary": "gone.xlsx"}, "there is no file"),
    ],
)
def test_data_is_not_taken_for_words_about_it(tmp_path, data, message):
    rows = pl.DataFrame({"x": range(100), "bad": [0, 1] * 50})
    with pytest.raises(RunnerError, match=message):
        Project(tmp_path).amend(data=data).write(train=rows, labels=rows).load()


def test_a_request_that_is_given_up_ends_and_the_next_is_answered(toolbox):
    toolbox.discovery.given_up = given_up = threading.Event()
    threading.Timer(0.3, given_up.set).start()
    with pytest.raises(ServiceClosed):
        toolbox.run_experiment([entry("slow", sql=NEVER_ENDS.replace("+ x", "+ a"))])
    toolbox.discovery.given_up = threading.Event()
    assert toolbox.dry_run(entry("quick", sql="SELECT _row, a + b AS total FROM base").written).ok
