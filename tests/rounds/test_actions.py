"""What each kind of proposal does, and the scope that limits it."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest
import simulated
from projects import Project
from simulated import flat

import runner

PROPOSALS = {
    "faint": "SELECT _row, faint FROM extra",
    "signal": "SELECT _row, signal, noise, 1 AS one, x FROM extra JOIN base USING (_row)",
    "same_query": "SELECT _row, signal, noise, 1 AS one, x FROM extra JOIN base USING (_row)",
    "same_values": "SELECT _row, signal + 0 AS renamed FROM extra",
    "useless": "SELECT _row, u * v AS uv FROM base",
    "useless_again": "SELECT _row, v * u AS vu FROM base",
    "name_taken": "SELECT _row, u * w AS x FROM base",
    "drop_a_good_one": {"action": "drop_features", "features": ["x"]},
    "drop_the_noise": {"action": "drop_features", "features": ["u", "v", "w", "NOISE"]},
    "drop_nothing_known": {"action": "drop_features", "features": ["sgnal"]},
    "one_stump": {"action": "set_model", "model": "lightgbm", "params": {"n_estimators": 1, "num_leaves": "2"}},
    "out_of_range": {"action": "set_model", "params": {"learning_rate": 5}},
    "tuned": {"action": "tune", "trials": 2},
    "on_an_old_parent": {"action": "add_features", "sql": "SELECT _row, u + v AS sum FROM base", "parent": 0},
    "swap": {
        "action": "add_features",
        "sql": "SELECT _row, x + 1.1 * signal AS both_, x AS unwanted FROM features JOIN base USING (_row)",
        "features": ["both_"],
        "replaces": ["x", "signal"],
        "monotone": {"both_": "increasing"},
    },
    "typo": "SELECT _row, sgnal FROM extra",
    "syntax": "SELECT _row,\n  x +* FROM base",
    "no_row": "SELECT x AS y FROM base",
    "many_rows": "SELECT _row, i FROM base, range(2) t(i)",
    "a_list": "SELECT _row, [x] AS y FROM base",
    "quotes_a_cell": "SELECT _row, ('cell-' || kind)::INT AS y FROM base",
    "every_type": """
        SELECT _row, u > 0 AS flag, kind || 'x' AS text, DATE '2020-01-01' + (9 * u)::INT AS day,
          u::DECIMAL(9, 2) AS dec, to_days((9 * v)::INT) AS span,
          1 / (u > 0)::INT AS "inf, ""quoted"" [1]", NULL AS nothing FROM base""",
    "open_ended": "SELECT _row, CASE WHEN u < 1 THEN 'infinity'::DATE ELSE DATE '2020-01-01' END AS until FROM base",
    "direction_of_a_repeat": {
        "action": "add_features",
        "sql": "SELECT _row, v * w AS vw, 1 AS one FROM base",
        "monotone": {"one": "increasing", "vw": "decreasing"},
    },
    "ensemble": {"action": "ensemble", "rounds": [0, 1]},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("actions"))
    simulated.flat(project, rows=4000)
    return project, project.judge(**PROPOSALS)


@pytest.mark.parametrize(
    ("name", "verdict", "words"),
    [
        ("signal", "promoted", "Passed over 2 constant or repeated columns"),
        ("same_query", "duplicate", "from round 2"),
        ("same_values", "duplicate", "same values as signal, from round 2"),
        ("useless", "rejected", "Inconclusive"),
        ("useless_again", "duplicate", "as round 5"),
        ("name_taken", "failed", "The name x is taken"),
        ("drop_a_good_one", "rejected", "Worse"),
        ("drop_the_noise", "promoted", ""),
        ("drop_nothing_known", "failed", 'Did you mean "signal"'),
        ("one_stump", "rejected", "Worse"),
        ("out_of_range", "failed", "learning_rate must be a number from 0.001 to 1"),
        ("on_an_old_parent", "rejected", "Worse"),
        ("swap", "promoted", ""),
        ("typo", "failed", 'column "sgnal" not found'),
        ("syntax", "failed", "Line 2 of the query"),
        ("no_row", "failed", "must return _row"),
        ("many_rows", "failed", "several rows for one _row"),
        ("a_list", "failed", "must be a number, text, flag or date"),
        ("direction_of_a_repeat", "rejected", "Passed over 1 constant or repeated column: one."),
        ("every_type", "rejected", "Passed over 1 "),
        ("open_ended", "rejected", ""),
        ("ensemble", "rejected", "lightgbm (round 1)"),
    ],
)
def test_verdict(run, name, verdict, words):
    round_ = run[1][name]
    assert (round_["verdict"], words in round_["reason"]) == (verdict, True), round_["reason"]


def recipe(project, round_):
    return json.loads((project.folder / f"rounds/{round_['round']:04d}/recipe.json").read_text())


def test_tuning_changes_the_settings_and_nothing_else(run):
    project, rounds = run
    before, after = recipe(project, rounds["drop_the_noise"]), recipe(project, rounds["tuned"])
    assert before.pop("model") != after.pop("model")
    assert before == after


def test_a_replaced_feature_is_still_computed_for_what_builds_on_it(run):
    project, rounds = run
    assert {"x", "signal", "unwanted"}.isdisjoint(rounds["swap"]["champion"]["features"])
    rows = pl.DataFrame({"id": 7, "kind": "a", "x": np.linspace(-3, 3, 50)})
    scores = runner.load_run(workspace=project.root).predict(rows)["bad"]
    assert scores.is_monotonic_increasing
    assert scores.iloc[-1] > scores.iloc[0] + 0.5


def test_a_cells_value_reaches_the_log_and_not_the_journal(run):
    project, rounds = run
    failed = rounds["quotes_a_cell"]
    assert failed["verdict"] == "failed"
    assert "cell-" not in failed["reason"]
    assert "'cell-" in (project.folder / f"rounds/{failed['round']:04d}/log.txt").read_text()


def test_scope_and_simplicity_refuse(project):
    simulated.flat(project, rows=400)
    project.amend(
        scope={"actions": ["add_features", "set_model"], "models": ["lightgbm"], "monotone": {"x": "increasing"}},
        simplicity={"max_features": 6},
    )
    rounds = project.judge(
        action={"action": "tune"},
        model={"action": "set_model", "model": "forest"},
        direction={"action": "set_model", "monotone": {"x": "decreasing"}},
        size="SELECT _row, signal, faint FROM extra",
    )
    assert {round_["verdict"] for round_ in rounds.values()} == {"refused"}
    assert [r["rule"] for r in rounds.values()] == [
        "scope.actions",
        "scope.models",
        "scope.monotone",
        "simplicity.max_features",
    ]


def test_the_cache_computes_nothing_twice_and_is_rebuilt_when_lost(project):
    simulated.flat(project)
    cache = project.root / "feature_cache/test.duckdb"
    first = project.judge(noise="SELECT _row, noise FROM extra", signal=simulated.SIGNAL)
    # A marked copy in the cache shows whether a later round reads it or computes again.
    with duckdb.connect(cache) as database:
        (key,) = database.sql("SELECT key FROM feature_sets WHERE name = 'noise'").fetchall()[0]
        database.execute(f"UPDATE f_{key} SET noise = 1")
    assert "same in every row" in project.judge(again="SELECT _row, noise FROM extra")["again"]["reason"]

    cache.write_bytes(b"not a database")
    rebuilt = project.judge(rebuilt="SELECT _row, noise FROM extra")["rebuilt"]
    assert rebuilt["stderr"] > 0
    assert rebuilt["comparison"]["against"] == first["signal"]["score"]


def test_empty_code_fails_and_is_no_way_to_drop_features(project):
    flat(project, rows=300)
    project.amend(scope={"actions": ["add_features"]})
    round_ = project.judge(empty={"action": "add_features", "sql": "", "features": ["u"]})["empty"]
    assert (round_["verdict"], round_["reason"], round_["dropped"]) == ("failed", "Its `sql` or `python` is empty.", [])
