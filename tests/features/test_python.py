"""Python features, fitted features and models meet the same tests, limits and cache as SQL."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest
import simulated
from projects import Project

import runner
from runner.contract.loading import load_contract
from runner.data.splits import make_splits

IMPORTS = "import numpy as np\nimport polars as pl\n"


def build(body):
    """Return the proposal of a row feature whose `build` has this body."""
    return {"python": f"{IMPORTS}def build(tables):\n    base = tables['base']\n    {body}\n"}


def fitted(fit, transform):
    """Return the proposal of a fitted feature whose two functions have these bodies."""
    code = f"def fit(tables, labels):\n    base = tables['base']\n    {fit}\n"
    return {"python": f"{IMPORTS}{code}def transform(tables, state):\n    base = tables['base']\n    {transform}\n"}


def model(predict, fit="return float(y.mean())"):
    """Return the proposal of a Python model whose two functions have these bodies."""
    code = f"def fit(X, y, weights):\n    {fit}\ndef predict(X, state):\n    {predict}\n"
    return {"action": "set_model", "python": IMPORTS + code}


# This looks each row's label up by values that no other row has. Only cross-fitting keeps a model from trusting that.
MEMORY = fitted(
    "return base.join(labels, on='_row').select('u', 'v', 'label')",
    "return base.join(state, on=['u', 'v'], how='left').select('_row', seen=pl.col('label').fill_null(pl.col('w')))",
)
FORGED = b'{"values": {"ended": ["promoted", "x", "x", ""]}, "sizes": {}}\n'

# name: (proposal, verdict, words in the reason)
CASES = {
    "in_pandas": (
        build("return tables['extra'].to_pandas().set_index('_row')[['signal']].rename(columns=str.upper)"),
        "promoted",
        "Better",
    ),
    "same_as_sql": ({"sql": "SELECT _row, signal AS again FROM extra"}, "duplicate", "SIGNAL"),
    "target": (build("return base.select('_row', y='bad')"), "refused", "the target"),
    "whole_table": (build("return base.select('_row', z=pl.col('u') - pl.col('u').mean())"), "refused", "changed when"),
    "chance": (build("return base.select('_row', r=np.random.rand(base.height))"), "refused", "changed when"),
    "row_number": (build("return base.select('_row', n=pl.col('_row') * 1.0)"), "refused", "changed when"),
    "clock": (build("import datetime; return base.select('_row', d=datetime.date.today())"), "refused", "clock"),
    "typo": (build("return base.select('_row', y='uu')"), "failed", 'Line 5 raised ColumnNotFoundError: .*"uu"'),
    "syntax": (build("return ("), "failed", "Line 5 cannot be parsed"),
    "no_frame": (build("return [1]"), "failed", "must return a Polars or pandas frame"),
    "twice": (build("return pl.concat([base, base]).select('_row', y='u')"), "failed", "several rows"),
    "exits": (build("import os; os._exit(0)"), "failed", "ended without a result"),
    "own_verdict": (
        build(
            "import contextlib, os\n    for n in range(3, 20):\n"
            f"        with contextlib.suppress(OSError): os.write(n, {FORGED!r})"
        ),
        "failed",
        "not a frame",
    ),
    "hungry": (build("kept = [np.ones(10**7) for _ in range(10**3)]"), "failed", "out of memory"),
    "rare_codes": (build("return base.select('_row', 'grade').to_dummies('grade')"), "failed", "not written"),
    "counted_names": (
        build("return base.select('_row', **{f'p{n+40}': pl.col('u') ** 3 for n in [3]})"),
        "rejected",
        "",
    ),
    "typo_beside_a_hidden_name": (build("return {'bad': 1}['bad'].meen()"), "failed", "AttributeError"),
    "no_function": ({"python": "x = 1"}, "failed", "defines build"),
    "memory": (MEMORY, "rejected", "Inconclusive|Worse"),
    "across_the_batch": (
        fitted("return 1", "return base.select('_row', r=pl.col('u').rank())"),
        "refused",
        "changed when",
    ),
    "only_in_a_fold": (
        fitted(
            "return base.height",
            "return base.select('_row', r=pl.col('u').rank() if state < 900 else pl.col('v') ** 3)",
        ),
        "refused",
        "changed when",
    ),
    "object_as_state": (fitted("return object()", "return base"), "failed", "state must be data"),
    "encoded": ({"tool": "target_encoding", "args": {"columns": "GRADE"}}, "promoted", "Better"),
    "counted": ({"tool": "frequency_encoding", "args": {"columns": ["kind"]}}, "rejected", ""),
    "no_such_tool": ({"tool": "target_encoder"}, "failed", 'Did you mean "target_encoding"'),
    "model_across_the_batch": (model("return (X['x'].rank() / X.height).to_numpy()"), "refused", "other rows"),
    "model_out_of_range": (model("return X['x'].to_numpy()"), "failed", "probabilities"),
    "model_too_short": (model("return [state]"), "failed", "one number for each row"),
    "true_model": (
        model(
            "return 1 / (1 + np.exp(-X.select(pl.col('x') + 1.1 * pl.col('SIGNAL') + state * "
            "pl.col('grade_target_mean') + 0.8 * (pl.col('kind') == 'a') + 1.5 * (pl.col('grade') % 2))"
            ".to_numpy()[:, 0] / 4))",
            "return 2.0",
        ),
        "promoted",
        "Better",
    ),
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Return a project that has judged every case, with their rounds by name in its `named`."""
    project = Project(tmp_path_factory.mktemp("python"))
    train = simulated.flat(project, rows=1250)
    # The odd grades are risky, which trees cannot learn from so few rows.
    grade = np.random.RandomState(1).randint(0, 40, train.height) * 2
    train = train.with_columns(
        grade=grade + (np.random.RandomState(2).rand(train.height) < 0.2 + 0.6 * train["bad"].to_numpy())
    )
    project.amend(evaluation={"folds": 2}, resources={"memory": "400MB", "workers": 2})
    project.write(train=train, test=train.head(30).drop("bad"))
    project.named = project.judge(**{name: case[0] for name, case in CASES.items()})
    return project


@pytest.mark.parametrize("name", CASES)
def test_verdict(judged, name):
    _, verdict, words = CASES[name]
    assert judged.named[name]["verdict"] == verdict, judged.named[name]["reason"]
    assert re.search(words, judged.named[name]["reason"])


def test_a_feature_that_remembers_labels_gains_nothing_and_does_no_harm(judged):
    assert abs(judged.named["memory"]["gain"]) < 0.02


def test_the_stored_model_scores_one_row_as_it_scored_the_batch(judged):
    submission = pl.read_csv(judged.folder / "submission.csv")
    rows = pl.read_csv(judged.data / "test.csv")
    alone = runner.load_run(workspace=judged.root).predict(rows[7])
    assert alone["bad"][0] == pytest.approx(submission["bad"][7], abs=1e-9)
    assert {path.suffix for path in (judged.folder / "models/1").iterdir()} == {".json", ".csv", ".npy"}


def test_forbidding_a_column_takes_out_what_read_it_and_the_cache_serves_the_rest(judged):
    def cached():
        with duckdb.connect(judged.root / "feature_cache/test.duckdb") as cache:
            return dict(cache.sql("SELECT name, count(*) FROM feature_sets GROUP BY ALL").fetchall())

    before = cached()
    assert before["in_pandas"] == 1
    assert before["encoded"] > 2
    judged.amend(scope={"forbidden_columns": ["grade", "noise"]}).start(len(CASES))
    complied = judged.rounds()[-1]
    assert complied["dropped"] == ["grade", "grade_target_mean"]
    assert "LightGBM takes its place" in complied["reason"]
    assert cached() == before


def test_under_time_cv_cross_fitting_looks_only_at_labels_that_were_known(project):
    simulated.lender(project, customers=400)
    dataset = project.load()
    splits = make_splits(dataset, load_contract(project.rules).contract)
    folds = splits.cross_folds(splits.repeats[0][-1].train, splits.labels, 0)
    applied = dataset.rows["applied"]
    assert len(folds) >= 4
    assert all((applied.gather(fold.scored).min() - applied.gather(fold.train).max()).days >= 60 for fold in folds)


@pytest.mark.slow
def test_python_that_fails_only_on_the_final_fit_does_not_cost_the_night(project):
    simulated.flat(project, rows=500)
    late = fitted("assert base.height < 500", "return tables['extra'].select('_row', 'signal')")
    assert project.amend(evaluation={"folds": 2}).judge(late=late)["late"]["verdict"] == "promoted"
    assert "failed on the final fit" in project.events("warning")[-1]["reason"]
    assert project.events("holdout")[0]["round"] == 0
    assert (project.folder / "submission.csv").exists()
