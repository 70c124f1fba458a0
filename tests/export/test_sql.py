"""`runner export --format sql` on real runs: the query gives the columns of `predict`, or the export is refused."""

import shutil
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from projects import REPOSITORY, Project
from simulated import days
from sql_engines import DuckdbEngine
from typer.testing import CliRunner

import runner
from runner.cli.export_commands import app
from runner.commands.run_models import stored_model
from runner.data.files import RawTable
from runner.errors import RunnerError
from runner.export.sql import trial
from runner.export.sql.dialects import DUCKDB
from runner.export.sql.file import tried_query
from runner.export.sql.members import FAMILIES_IN_SQL
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.run_data import run_data
from runner.export.sql.scoring_query import WantedColumns, scoring_query
from runner.export.sql.training_keys import TrainingKeys
from runner.journal.replay import load_state
from runner.records.recipe import Member, Model
from runner.records.statistics import _WORDS_BY_MEASURE
from runner.records.workspace import Workspace
from runner.serving.extras import Extras

HOSTILE = 'Net "pay" %s :x\'); DROP TABLE base; --'
LONG = "é" * 31 + " and then some"
KINDS = ["it's", "*/ \\", "two\nlines; --", "100% :a", "NA"]


def export(project, *options):
    """Run the command in this process, and return what it printed."""
    arguments = ["--workspace", str(project.root), *map(str, options)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


@cache
def query_of(project, dialect, *options):
    export(project, "--format", "sql", "--dialect", dialect.key, *options)
    return (project.folder / "model.sql").read_text()


def statistics(among, **fields):
    """Return every measure, by a text with blanks, by a number and a feature, and by a flag."""
    keys = [["kind"], ["customer", "events"], ["owner"]]
    listed = []
    for place, measure in enumerate(_WORDS_BY_MEASURE[among]):
        column = {} if measure in ("count", "target_mean", "since_last", "since_first") else {"column": "Income"}
        listed.append(
            {"name": f"{among}_{measure}", "measure": measure, "by": keys[place % 3], "among": among} | column
        )
    return listed + [listed[place] | {"name": f"again_{place}"} | fields for place in (0, 2) if fields]


def write_lender(project, rows=700):
    random = np.random.RandomState(0)
    customer = random.randint(0, 150, rows)
    habit, income = random.normal(size=150), random.normal(size=rows).round(1)
    kind, score = random.randint(0, 6, rows), random.choice([-9, -8, 500, 600, 700], rows)
    risk = 2 * habit[customer] - income + kind % 2 + (score == -9) + random.logistic(size=rows)
    table = pl.DataFrame(
        {
            "Id": [f"{row:05d}" for row in range(rows)],
            "customer": customer,
            "applied": days(np.sort(random.randint(100, 500, rows))),
            "born": days(random.randint(-9000, -7000, rows)),
            "Income": np.where(random.rand(rows) < 0.1, -99, income),
            "kind": [[*KINDS, None][place] for place in kind],
            "score": score,
            "called": np.array(["09:30", "17:00"])[(risk + 4 * random.normal(size=rows) > 0).astype(int)],
            "owner": random.choice(["yes", "no"], rows),
            HOSTILE: (risk + 3 * random.normal(size=rows)).round(2),
            LONG: random.rand(rows) < 0.5,
            "bad": (risk > 1).astype(int),
        }
    )
    payer = random.randint(0, 140, 2000)
    events = {
        "customer": payer,
        "at": days(random.randint(0, 500, 2000)),
        "late": (habit[payer] + random.normal(size=2000) / 3).round(2),
    }
    data = {
        "id": "Id",
        "time": "applied",
        "test": "test.csv",
        "tables": {"events": {"path": "events.csv", "key": "customer", "time": "at", "lag": "3d"}},
    }
    data |= {"missing_values": {"Income": [-99]}, "special_values": {"score": [-9, -8]}}
    project.amend(data=data, evaluation={"label_delay": "5d", "folds": 2}, promotion={"min_gain": 0, "confidence": 0.5})
    project.write(train=table.head(600), test=table.tail(100).drop("bad"), events=pl.DataFrame(events))


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """A LightGBM with features of a related table, and with every kind of statistic."""
    project = Project(tmp_path_factory.mktemp("lender"))
    write_lender(project)
    sql = 'SELECT _row, avg(late) AS late, least(count(*), 3) AS events, max("at") AS latest FROM events GROUP BY _row'
    args = {"statistics": statistics("training") + statistics("earlier", days=30)}
    rounds = project.judge(late={"sql": sql, "tool": "statistics", "args": args})
    assert rounds["late"]["verdict"] == "promoted"
    return project


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """A flat scorecard, in a run without an id."""
    project = Project(tmp_path_factory.mktemp("card"))
    write_lender(project)
    for key in ("id", "time", "tables"):
        del project.contract["data"][key]
    del project.contract["evaluation"]["label_delay"]
    project.amend(scope={"models": ["scorecard"], "forbidden_columns": ["Id"]}).start()
    return project


def load(engine, project, rows="test.csv", as_text=False):
    engine.load("base", project.data / rows, as_text)
    for name, table in project.contract["data"].get("tables", {}).items():
        engine.load(name, project.data / table["path"], as_text)


def model_of(project):
    paths = Workspace(project.root).find(None)
    state = load_state(paths)
    return paths, state, stored_model(paths, state)


@pytest.mark.parametrize("as_text", [False, True], ids=["typed", "text"])
def test_a_lightgbm_with_a_related_table_and_statistics_scores_as_predict_does(engine, lender, as_text):
    load(engine, lender, as_text=as_text)
    engine.run(f"CREATE VIEW scores AS {query_of(lender, engine.dialect)}")
    found = engine.query("SELECT * FROM scores")
    expected = pd.read_csv(lender.folder / "submission.csv")
    assert list(found) == ["Id", "bad"] and list(found["Id"].astype(int)) == list(expected["Id"])
    np.testing.assert_allclose(found["bad"], expected["bad"], rtol=0, atol=1e-12)


@pytest.mark.parametrize("has_id", [True, False])
def test_every_statistic_has_its_value_and_a_training_row_counts_once(engine, lender, tmp_path, has_id):
    """The trees may not split on every statistic, so a linear model that gives each a weight stands in for them."""
    paths, state, model = model_of(lender)
    names = model.recipe.features
    plan = {"blank": True, "knots": [-1e3, 1e3], "heights": [-1.0, 1.0], "edges": []}
    coefficients = np.random.RandomState(0).rand(2 * len(names) + 1, 1) - 0.5
    learned = {"problem": "binary", "plans": [plan] * len(names), "coefficients": coefficients.tolist()}
    member = model.state["members"][0] | {
        "family": "linear",
        "encoding": [{"fill": None}] * len(names),
        "learned": learned,
    }
    layout = (
        model.layout
        if has_id
        else model.layout.model_copy(update={"data": model.layout.data.model_copy(update={"id": None})})
    )
    recipe = model.recipe.model_copy(update={"columns": (), "model": Model(family="linear")})
    model = model.model_copy(update={"recipe": recipe, "layout": layout, "state": model.state | {"members": [member]}})
    assert len(names) > 24
    with run_data(paths, state, model) as data:
        data.sample["base"] = RawTable(
            pl.concat([data.training_file.frame.tail(60), data.sample["base"].frame], how="diagonal"), "rows", str
        )
        expected = data.predictions(Extras())
        query = scoring_query(model, engine.dialect, WantedColumns("Id"), {}, TrainingKeys(layout, data.training_cells))
        data.sample["base"].frame.write_csv(tmp_path / "rows.csv")
    load(engine, lender, tmp_path / "rows.csv", as_text=True)
    np.testing.assert_allclose(engine.query(query.sql)["bad"], expected["bad"], rtol=0, atol=1e-9)


def test_a_flat_scorecard_without_an_id_numbers_its_rows_and_adds_what_is_asked_for(engine, card):
    load(engine, card)
    found = engine.query(query_of(card, engine.dialect, "--grades", "--keep", "customer"))
    rows = pd.read_csv(card.data / "test.csv", keep_default_na=False, na_values=[""])
    expected = runner.load_run(workspace=card.root).predict(rows, grades=True)
    assert list(found) == ["row_number", "customer", "bad", "grade"]
    assert list(found["row_number"]) == list(range(1, 101))
    assert list(found["customer"]) == list(rows["customer"])
    assert list(found["grade"]) == list(expected["grade"]) and found["grade"].nunique() > 3
    np.testing.assert_allclose(found["bad"], expected["bad"], rtol=0, atol=1e-12)


def test_without_an_id_a_row_is_found_by_the_columns_that_the_model_reads(card):
    with closing(DuckdbEngine()) as engine:
        load(engine, card)
        found = engine.query(query_of(card, DUCKDB))
        given = engine.query("FROM base")
    inputs = list(model_of(card)[2].recipe.columns)
    assert sorted(found) == sorted(["row_number", *inputs, "bad"])
    pd.testing.assert_frame_equal(found[inputs], given[inputs])


VARIANTS = {
    "calibrated stack": {"intercept": (0.2,), "state": {"calibration": {"slope": 0.8, "intercept": -0.3}}},
    "blend, both classes": {"form": {"outputs": ("good", "bad"), "order": ("bad", "good")}},
    "threshold": {"form": {"as_labels": True}, "state": {"shift": [0.7]}, "target": {"classes": ("it's", "not")}},
    "stack of classes": {
        "intercept": (0.1, 0, -0.1),
        "form": {"as_labels": True},
        "state": {"shift": [0.0, 0.9, 0.4]},
        "target": {"task": "multiclass", "classes": ("1", "2", "3")},
    },
    "blend of logarithms": {"metric": "rmsle", "target": {"task": "regression"}},
    "grades of amounts": {
        "form": {"as_labels": True},
        "state": {"shift": [0.0, 2.0, -2.0, 1.0]},
        "target": {"task": "regression"},
    },
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_ensembles_thresholds_and_labels_follow_the_scorer(engine, card, variant):
    paths, state, model = model_of(card)
    target = model.manifest.target.model_copy(update=variant.get("target", {}))
    random = np.random.RandomState(0)
    members = []
    for _ in range(2):
        member = model.state["members"][0]
        cards = [
            one | {"worth": random.normal(0, 0.4, (len(one["worth"]), target.outputs)).tolist()}
            for one in member["learned"]["cards"]
        ]
        members.append(
            member | {"learned": {"problem": target.task, "cards": cards, "intercept": [0.0] * target.outputs}}
        )
    weighted = tuple(Member(model=model.recipe.model, inputs=model.recipe.inputs, weight=share) for share in (0.7, 0.3))
    manifest = {
        "target": target,
        "metric": variant.get("metric", "auc"),
        "form": model.manifest.form.model_copy(update=variant.get("form", {})),
    }
    model = model.model_copy(
        update={
            "recipe": model.recipe.model_copy(update={"members": weighted, "intercept": variant.get("intercept", ())}),
            "state": model.state | {"members": members, "calibration": None} | variant.get("state", {}),
            "manifest": model.manifest.model_copy(update=manifest),
        }
    )
    with run_data(paths, state, model) as data:
        expected = data.predictions(Extras())
        query = scoring_query(
            model, engine.dialect, WantedColumns(None), {}, TrainingKeys(model.layout, data.training_cells)
        )
    load(engine, card, as_text=True)
    found = engine.query(query.sql)
    assert list(found)[1:] == expected.columns
    for column in expected:
        assert column.n_unique() > 1
        if column.dtype.is_float():
            np.testing.assert_allclose(found[column.name], column, rtol=0, atol=1e-12)
        else:
            assert list(found[column.name].astype(str)) == column.cast(pl.String).to_list()


@pytest.fixture(scope="module")
def of_format_1(tmp_path_factory):
    """A stored ensemble of every family, and of features in Python."""
    project = Project(tmp_path_factory.mktemp("stored"))
    project.unpack(REPOSITORY / "tests/stored/1/finished.tar.xz")
    project.contract = yaml.safe_load(project.rules.read_text())
    return project


def test_families_and_python_are_refused_by_name(of_format_1):
    finished = of_format_1.cli("export", "--format", "sql")
    assert finished.returncode == 2 and not (of_format_1.folder / "model.sql").exists()
    message = " ".join(finished.stderr.split())
    for words in ('family "neural"', 'set "row" (round 5) computes "squared" in Python', "`runner choose`", "`scope"):
        assert words in message


def test_the_other_parts_of_a_model_of_format_1_are_written(engine, of_format_1):
    paths, state, model = model_of(of_format_1)
    recipe = model.recipe
    kept = [n for n, one in enumerate(recipe.models) if one.family in FAMILIES_IN_SQL and not one.python]
    sets = []
    for one in recipe.sets:
        outputs = ", ".join(f"income * income AS {feature.output}" for feature in one.features)
        in_sql = {
            "python": "",
            "learns": None,
            "reads": {"base": ("income",)},
            "sql": f"SELECT _row, {outputs} FROM base",
        }
        sets.append(one.model_copy(update=in_sql) if one.python else one)
    recipe = recipe.model_copy(update={"sets": tuple(sets), "members": tuple(recipe.members[n] for n in kept)})
    members = [model.state["members"][n] for n in kept]
    model = model.model_copy(update={"recipe": recipe, "state": model.state | {"members": members}})
    assert model.manifest.format == 1 and {"linear", "scorecard"} <= set(recipe.families)
    with run_data(paths, state, model) as data:
        query, tried, _ = tried_query(data, engine.dialect, Extras(), ())
        expected = data.predictions(Extras())
    load(engine, of_format_1)
    assert tried.rows == len(expected)
    np.testing.assert_allclose(engine.query(query.sql)["bad"], expected["bad"], rtol=0, atol=1e-12)


def test_the_header_lists_the_tables_and_says_what_the_query_holds(lender):
    comments = [line[3:] for line in query_of(lender, DUCKDB).partition("\nWITH ")[0].splitlines()]
    header = " ".join(comments)
    assert '  "applied": date' in comments and '  "late": number' in comments
    assert 'joined by "customer" to "customer" of "base"' in header
    assert "holds the training data's values of kind" in header and "every training row's time" in header
    assert "Words such as NA are values in 1 column (kind)" in header


def test_without_the_runs_data_statistics_are_refused_and_other_models_are_written_untried(lender, card, tmp_path):
    copies = []
    for number, original in enumerate((lender, card)):
        copies.append(Project(shutil.copytree(original.root, tmp_path / str(number))))
    train = pl.read_csv(lender.data / "train.csv", infer_schema=False)
    train.filter(pl.col("kind").ne_missing("it's")).write_csv(copies[0].data / "train.csv")
    with pytest.raises(RunnerError, match=r'the feature "\w+_count" .* no longer holds all of them.*runner choose'):
        export(copies[0], "--format", "sql", "--out", tmp_path / "model.sql")
    assert not (tmp_path / "model.sql").exists()
    shutil.rmtree(copies[1].data)
    assert "The query was not tried" in export(copies[1], "--format", "sql", "--out", tmp_path / "model.sql")


def test_a_query_that_disagrees_with_predict_is_refused(card):
    paths, state, model = model_of(card)
    with run_data(paths, state, model) as data:
        expected = data.predictions(Extras())
        assert trial.try_query(query_of(card, DUCKDB), data.sample, expected).rows == 100
        with pytest.raises(Inexpressible, match='differ in "bad" for 100 of a sample of 100'):
            trial.try_query(query_of(card, DUCKDB), data.sample, expected + 2e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--format sql --out {root}/data/test.csv", "overwrite"),
        ("--format sql --out {root}/journal/new.sql", "records of a run"),
        ("--format sql --out {root}/data", "it is a folder"),
        ("--format sql --dialect oracle", "Choose duckdb or postgres"),
        ("--format sql --keep nothing", 'no column "nothing"'),
        ("--format sql --points", "--points: this model has none"),
        ("--format sql --matrix", "Give one of them"),
        ("--format mlflow --grades", "--grades is for --format sql"),
        ("--dialect postgres", "--dialect is for --format sql"),
        ("--out model.sql", "only --format sql"),
    ],
)
def test_options_that_make_no_sense_are_refused(lender, options, message):
    with pytest.raises(RunnerError, match=message):
        export(lender, *options.format(root=lender.root).split())


def test_an_export_is_replaced_only_if_it_was_not_edited(card, tmp_path):
    out = tmp_path / "model.sql"
    out.write_text(query_of(card, DUCKDB))
    assert "PostgreSQL" in export(card, "--format", "sql", "--dialect", "postgresql", "--out", out)
    edited = out.read_text() + "LIMIT 5\n"
    out.write_text(edited)
    with pytest.raises(RunnerError, match="edited since"):
        export(card, "--format", "sql", "--out", out)
    assert out.read_text() == edited
