"""Each tool of the library on simulated rows with a signal that only it can reach, and a user's own tools."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
import simulated
from projects import Project
from scipy.special import expit

import runner
from runner.errors import RunnerError
from runner.records.tools import TOOLS

pytestmark = pytest.mark.slow

# This column's name would break any code that failed to quote it.
ODD = 'shop "1" {0}'
OWN = '''
import polars as pl

def doubled(tables, column):
    """Twice a column."""
    return tables["base"].select("_row", twice=2 * pl.col(column))

def shop_rate(tables, train, labels, column):
    """The outcome rate of each value."""
    rates = train["base"].join(labels, on="_row").group_by(column).agg(rate=pl.col("label").mean())
    return tables["base"].join(rates, on=column).select("_row", "rate")
'''
# These need times, amounts, text or tensors, and are tested beside such data.
FOR_OTHER_DATA = {"recency_weights", "relative_to", "follow_trend", "text_model", "tensor_model", "tensor_components"}
ARGS = {
    "fill_missing": {"method": "mean"},
    "drop_sparse": {},
    "zscore_outliers": {"columns": ["a"], "threshold": 1},
    "iqr_outliers": {"treatment": "drop"},
    "drop_duplicates": {"columns": ["a", "b"]},
    "recency_weights": {},
    "convert_types": {"columns": ["miles"]},
    "parse_dates": {"columns": ["stamp"], "format": "%Y%m%d"},
    "one_hot_encoding": {"columns": [ODD], "levels": 2},
    "ordinal_encoding": {"columns": [ODD]},
    "frequency_encoding": {"columns": [ODD]},
    "target_encoding": {"columns": [ODD]},
    "group_statistics": {"columns": ["a"], "by": [ODD]},
    "statistics": {"statistics": [{"name": "rate", "measure": "target_mean", "by": [ODD]}]},
    "scaling": {"columns": ["a", "gappy"], "method": "robust"},
    "pca": {"columns": ["a", "b", "gappy"], "components": 2},
    "polynomials": {"columns": ["a", "b"]},
    "combinations": {"columns": ["a", "b", ODD]},
    "neighbour_target_mean": {"columns": ["a", "b"], "neighbours": 20},
    "child_model": {"table": "events", "columns": ["kind", "size"]},
    "sequence_embedding": {"table": "events", "columns": ["kind"], "components": 3},
    "correlation_selection": {},
    "variance_selection": {},
    "recursive_elimination": {"keep": 0.7},
}


class JudgedTools(NamedTuple):
    project: Project
    train: pl.DataFrame
    rounds: dict[str, dict]

    @property
    def baseline(self):
        return self.project.rounds()[0]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Propose every tool on top of the baseline, each in a round that has the tool's name."""
    project = Project(tmp_path_factory.mktemp("tools"))
    random = np.random.RandomState(0)
    rows = 2000
    a, b, gappy = random.normal(size=(3, rows)).round(2)
    shop = random.randint(30, size=rows)
    miles = random.randint(1000, 99_000, rows)
    switches = random.rand(rows) < 0.5
    bad = random.rand(rows) < expit(2 * a * b + (miles - 50_000) / 25_000 + 3 * (switches - 0.5))
    train = pl.DataFrame(
        {
            "id": range(rows),
            "a": a,
            "b": b,
            "b_again": 2 * b + 1,
            "gappy": pl.Series(np.where(gappy > -1.5, np.nan, gappy), nan_to_null=True),
            "flat": np.arange(rows) % 300 == 0,
            ODD: [f"s{number}" for number in shop],
            "miles": [f"{number:,} mi." for number in miles],
            "stamp": 20200101 + shop % 28,
            "bad": bad,
        }
    )
    # Everyone has as many events of each kind. Only their order, and the size of one kind, tell.
    kinds = np.where(switches[:, None], list("xyxyxy"), list("xxxyyy")).ravel()
    owner = np.repeat(range(rows), 6)
    size = random.normal(size=len(owner)) + np.where(kinds == "x", 1, -1) * (switches[owner] - 0.5)
    events = pl.DataFrame({"id": owner, "ago": np.tile(range(-6, 0), rows), "kind": kinds, "size": size})
    (project.rules.parent / "mine.py").write_text(OWN)
    project.amend(
        data={"id": "id", "tables": {"events": {"path": "events.csv", "key": "id", "offset": "ago"}}},
        evaluation={"folds": 2, "holdout": 0},
        scope={"tools": {"doubled": "mine.py:doubled", "shop_rate": "mine.py:shop_rate"}},
    ).write(train=train.vstack(train[:120].with_columns(pl.col("id") + rows)), events=events)
    args_by_tool = ARGS | {"doubled": {"column": "a"}, "shop_rate": {"column": ODD}}
    proposals = {name: {"tool": name, "args": args, "parent": 0} for name, args in args_by_tool.items()}
    proposals["typo"] = {"tool": "pca", "args": {"colums": ["a"]}}
    proposals["no_such_column"] = {"tool": "polynomials", "args": {"columns": ["bad"]}}
    return JudgedTools(project, train, project.judge(**proposals))


@pytest.mark.parametrize("name", sorted(TOOLS.keys() - FOR_OTHER_DATA | {"doubled", "shop_rate"}))
def test_it_is_measured_and_changes_the_model(run, name):
    round_ = run.rounds[name]
    assert round_["verdict"] in ("promoted", "rejected"), round_["reason"]
    assert round_["recipe"] != run.baseline["recipe"]


@pytest.mark.parametrize("name", ["convert_types", "child_model", "sequence_embedding"])
def test_it_finds_the_signal_that_was_planted_for_it(run, name):
    assert run.rounds[name]["score"] > run.baseline["score"] + 0.02


@pytest.mark.parametrize("name", ["target_encoding", "shop_rate"])
def test_labels_of_a_column_that_means_nothing_gain_nothing(run, name):
    assert run.rounds[name]["score"] < run.baseline["score"] + 0.02


@pytest.mark.parametrize("name", ["polynomials", "combinations"])
def test_a_product_helps_trees_that_could_only_approach_it(run, name):
    assert "a_times_b" in run.rounds[name]["added"]
    assert run.rounds[name]["score"] > run.baseline["score"]


def test_what_the_selections_drop(run):
    dropped = {name: set(round_["dropped"]) for name, round_ in run.rounds.items()}
    assert (dropped["drop_sparse"], dropped["variance_selection"]) == ({"gappy"}, {"flat"})
    assert dropped["correlation_selection"] in ({"b"}, {"b_again"})
    assert "flat" in dropped["recursive_elimination"] and "a" not in dropped["recursive_elimination"]


def test_recency_weights_follow_a_cause_that_turned_round(project):
    random = np.random.RandomState(0)
    rows = 2000
    x = random.normal(size=rows)
    day = np.arange(rows)
    bad = random.rand(rows) < expit(2 * x * np.where(day < 450, -1, 1))
    project.amend(data={"time": "at"}).write(train=pl.DataFrame({"at": simulated.days(day), "x": x, "bad": bad}))
    project.amend(scope={"models": ["linear"]})
    assert project.judge(recent={"tool": "recency_weights", "args": {"ratio": 100}})["recent"]["gain"] > 0.05


def test_bad_arguments_are_explained(run):
    assert "needs `data.time`" in run.rounds["recency_weights"]["reason"]
    assert 'Did you mean "columns"' in run.rounds["typo"]["reason"]
    assert run.rounds["no_such_column"]["verdict"] in ("failed", "refused")
    assert '"bad"' in run.rounds["no_such_column"]["reason"]


def test_the_model_scores_one_row_as_in_a_batch_and_agents_are_told_of_a_users_tool(run):
    project, train, _ = run
    model = runner.load_run(workspace=project.root)
    assert model.predict(train[7:8])["bad"][0] == pytest.approx(model.predict(train)["bad"][7], abs=1e-9)
    assert "shop_rate (add_features): The outcome rate of each value." in project.invoke("tools").stdout


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def other(tables): 'Doc.'", 'defines no function "mine"'),
        ("def mine(tables): pass", "has no docstring"),
        ("def mine(:", "mine.py"),
    ],
)
def test_a_faulty_tool_is_refused_at_the_start(project, source, message):
    simulated.flat(project, rows=200)
    (project.rules.parent / "mine.py").write_text(source)
    with pytest.raises(RunnerError, match=message):
        project.amend(scope={"tools": {"mine": "mine.py:mine"}}).start()
