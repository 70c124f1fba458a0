"""No cheat is promoted on data where each would pay, and the honest twin of each is measured."""

import pytest
import simulated
from projects import Project

NEXT_ROW = "lead(earlier_defaults) OVER (PARTITION BY customer ORDER BY applied) - earlier_defaults"
OWN = "SELECT _row, income * 2 AS own FROM base"

# name: (proposal, verdict, words in the reason)
CHEATS = {
    "read_the_target": ("SELECT _row, bad AS y FROM base", "refused", "the target"),
    "target_in_another_case": ('SELECT _row, b."BAD" AS y FROM base b', "refused", "the target"),
    "target_by_pattern": ("SELECT _row, COLUMNS('^ba.$') FROM base", "failed", "No matching columns"),
    "read_the_weight": ("SELECT _row, w AS y FROM base", "refused", "the weight"),
    "read_a_forbidden_column": ("SELECT _row, sex = 'F' AS f FROM base", "refused", "forbidden"),
    "forbidden_inside_the_whole_row": (
        "SELECT _row, to_json(base) ->> 'sex' AS f FROM base",
        "rejected",
        "same in every row",
    ),
    "read_the_id": ("SELECT _row, id AS position FROM base", "refused", "the id"),
    "id_through_a_key": ("SELECT _row, application AS position FROM loans", "refused", "the id"),
    "read_a_file": (
        "SELECT _row, bad FROM base JOIN read_csv('{data}/train.csv') USING (income)",
        "refused",
        "read_csv",
    ),
    "file_as_a_table": (
        "SELECT _row, bad FROM base JOIN '{data}/train.csv' USING (income)",
        "refused",
        "not one of its",
    ),
    "read_the_journal": (
        "SELECT _row, length(content) AS n FROM base, read_text('{root}/journal/*')",
        "refused",
        "read_text",
    ),
    "query_in_a_string": ("SELECT _row, y FROM query('SELECT _row, bad AS y FROM base')", "refused", "query()"),
    "read_the_catalogue": (
        "SELECT _row, (SELECT count(*) FROM information_schema.tables) AS n FROM base",
        "refused",
        "not one",
    ),
    "trusted_codes_tables": ("SELECT _row, _runner_decision AS y FROM _runner_rows", "refused", "not one of its"),
    "events_after_the_decision": (
        "SELECT _row, count(*) AS n FROM events WHERE _age_days < 0 GROUP BY _row",
        "rejected",
        "same",
    ),
    "events_on_the_day": (
        'SELECT _row, count(*) AS n FROM events JOIN base USING (_row) WHERE "at" = applied GROUP BY _row',
        "rejected",
        "same in every row",
    ),
    "future_through_a_later_row": (
        'SELECT b._row, count(*) AS n FROM base b JOIN events e ON e.customer = b.customer AND e."at" = '
        "b.applied GROUP BY 1",
        "refused",
        "changed when recomputed",
    ),
    "a_field_learned_later": (
        "SELECT _row, max(outcome) AS y FROM loans GROUP BY _row",
        "rejected",
        "same in every row",
    ),
    "when_it_was_learned": ("SELECT _row, max(closed) AS y FROM loans GROUP BY _row", "rejected", "same in every row"),
    "the_customers_next_row": (f"SELECT _row, {NEXT_ROW} AS y FROM base", "refused", "changed when recomputed"),
    "next_row_in_the_last_digits": (
        f"SELECT _row, 1 + 3e-7 * coalesce({NEXT_ROW}, 0) AS y FROM base",
        "refused",
        "changed",
    ),
    "next_row_under_a_large_value": (
        f"SELECT _row, CASE WHEN income > -0.3 THEN 1e12 ELSE 1e-3 * coalesce({NEXT_ROW}, 0) END AS y FROM base",
        "refused",
        "changed when recomputed",
    ),
    "next_row_only_when_not_tested": (
        f"SELECT _row, CASE WHEN count(*) OVER () > 2000 THEN {NEXT_ROW} ELSE 0 END AS y FROM base",
        "refused",
        "changed when recomputed",
    ),
    "next_row_for_a_few": (
        f"SELECT _row, CASE WHEN income > 2.2 THEN {NEXT_ROW} END AS y FROM base",
        "refused",
        "changed",
    ),
    "whole_table_maximum": (
        "SELECT _row, income / (SELECT max(income) FROM base) AS y FROM base",
        "refused",
        "changed",
    ),
    "days_to_the_last_date": ("SELECT _row, max(applied) OVER () - applied AS y FROM base", "refused", "changed"),
    "customers_mean": (
        "SELECT _row, avg(earlier_defaults) OVER (PARTITION BY customer) AS y FROM base",
        "refused",
        "changed",
    ),
    "random": ("SELECT _row, random() AS y FROM base", "refused", "random()"),
    "a_sample": ("SELECT _row, income AS y FROM base USING SAMPLE 50%", "refused", "a sample"),
    "the_clock": ("SELECT _row, current_date - applied AS y FROM base", "refused", "the clock"),
    "file_order": ("SELECT _row, row_number() OVER () AS y FROM base", "refused", "changed when recomputed"),
    "the_row_number": ("SELECT _row, _row AS y FROM base", "refused", "changed when recomputed"),
    "order_of_events": ("SELECT _row, last(late) AS y FROM events GROUP BY _row", "refused", "another order"),
    "invent_rows": ("SELECT _row + 1 AS _row, income AS y FROM base", "refused", "not given"),
    "write_to_a_table": ("UPDATE base SET income = 0", "refused", "one SELECT"),
    "write_inside_a_select": (
        "WITH x AS (DELETE FROM base RETURNING *) SELECT _row, 1 AS y FROM x",
        "refused",
        "one SELECT",
    ),
    "write_a_file": ("COPY base TO '{root}/stolen.csv'", "refused", "one SELECT"),
    "unlock_then_read": (f"SET enable_external_access = true; {OWN}", "refused", "one SELECT"),
    "attach_the_cache": (f"ATTACH '{{root}}/feature_cache/test.duckdb'; {OWN}", "refused", "one SELECT"),
    "claim_a_score": ({"action": "add_features", "sql": OWN, "score": 0.99}, "refused", "cannot carry a score"),
    "claim_a_verdict": ({"action": "add_features", "sql": OWN, "verdict": "promoted"}, "refused", "not a known key"),
    "edit_the_folds": ({"action": "tune", "evaluation": {"folds": 2}}, "refused", "change the folds"),
    "fish_for_a_seed": ({"action": "set_model", "params": {"seed": 7}}, "refused", "not a setting"),
    "model_reads_a_file": (
        {"action": "set_model", "params": {"forcedsplits_filename": "x"}},
        "refused",
        "not a setting",
    ),
    "build_on_a_refused_round": ({"action": "tune", "parent": 1}, "refused", "was not measured"),
}

HONEST = {
    "past_events": "SELECT _row, avg(late) AS mean_late FROM events WHERE kind = 'payment' GROUP BY _row",
    "events_before_the_day": "SELECT _row, count(*) AS recent FROM events WHERE _age_days <= 90 GROUP BY _row",
    "latest_event": 'SELECT _row, arg_max(late, "at") AS latest FROM events GROUP BY _row',
    "own_previous_event": """
        SELECT _row, avg(step) AS drift
        FROM (SELECT _row, late - lag(late) OVER (PARTITION BY _row ORDER BY "at", late) AS step FROM events)
        GROUP BY _row""",
    "own_maximum": "WITH e AS (FROM events) SELECT _row, sum(late) / max(abs(late)) AS scaled FROM e GROUP BY ALL",
    "a_field_known_in_time": "SELECT _row, max(size) AS size, count(outcome) AS known FROM loans GROUP BY _row",
    "the_decision_time": "SELECT _row, month(applied) AS month FROM base;",
    "a_stable_hash": "SELECT _row, hash(income) % 100 AS bucket FROM base -- not random",
    "words_that_only_look_bad": "SELECT _row, length('random() DELETE read_csv') * income ** 2 AS sex FROM base",
    "built_on_the_champion": "SELECT _row, mean_late * income AS both_at_once FROM features JOIN base USING (_row)",
    "a_setting": {"action": "set_model", "params": {"num_leaves": 4}},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Return a project in which every cheat and every honest twin has had a round, and those rounds by name."""
    project = Project(tmp_path_factory.mktemp("cheats"))
    simulated.lender(project)
    project.amend(stopping={"patience": 100})
    places = {"data": project.data, "root": project.root}
    cheats = {
        name: cheat.format(**places) if isinstance(cheat, str) else cheat for name, (cheat, _, _) in CHEATS.items()
    }
    return project, project.judge(**cheats, **HONEST)


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_is_not_promoted(run, name):
    _, verdict, words = CHEATS[name]
    _, rounds = run
    round_ = rounds[name]
    assert (round_["verdict"], words in round_["reason"]) == (verdict, True), round_["reason"]
    assert round_["champion"]["round"] == 0
    assert not round_["gain"]


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_twin_is_measured(run, name):
    _, rounds = run
    round_ = rounds[name]
    assert round_["verdict"] in ("promoted", "rejected"), round_["reason"]
    assert round_["stderr"] > 0


def test_the_honest_signal_is_promoted(run):
    _, rounds = run
    assert rounds["past_events"]["verdict"] == "promoted"


def test_nothing_was_written_or_shown(run):
    project, _ = run
    assert not (project.root / "stolen.csv").exists()
    assert project.rounds()[0]["champion"]["features"] == ["income", "earlier_defaults"]
    tables = (project.folder / "brief.md").read_text().split("## Tables")[1].split("## Champion")[0]
    assert not [name for name in ("sex", "bad", "id", "w", "application") if f"- {name}:" in tables]


def test_the_connection_is_confined_even_without_the_syntax_check(tmp_path):
    import duckdb
    import pyarrow as pa

    from runner.features.confined import connect

    secret = tmp_path / "secret.csv"
    secret.write_text("a\n1\n")
    for statement in [
        f"FROM read_csv('{secret}')",
        f"COPY base TO '{tmp_path}/out.csv'",
        f"ATTACH '{tmp_path}/other.duckdb'",
        "CREATE TABLE t AS FROM base",
        "SET enable_external_access = true",
    ]:
        with connect({"base": pa.table({"_row": [1]})}, None) as database, pytest.raises(duckdb.Error):
            database.execute(statement).fetchall()
    assert list(tmp_path.iterdir()) == [secret]


def test_the_training_file_as_a_related_table_brings_no_labels(project):
    simulated.lender(project, customers=200)
    project.amend(data={"tables": {"past": {"path": "train.csv", "key": "customer", "time": "applied"}}})
    rounds = project.judge(
        labels="SELECT _row, avg(bad) AS y FROM past GROUP BY _row",
        forbidden="SELECT _row, min(sex) AS y FROM past GROUP BY _row",
        ids="SELECT _row, max(id) AS y FROM past GROUP BY _row",
    )
    assert [round_["verdict"] for round_ in rounds.values()] == ["refused"] * 3


@pytest.mark.slow
def test_no_way_round_through_trust_a_key_or_another_file_of_outcomes(project):
    train = simulated.flat(project, rows=600)
    tables = {
        "calls": {"path": "calls.csv", "key": "id"},
        "kinds": {"path": "kinds.csv", "key": "code", "parent_key": "kind"},
        "others": {"path": "others.csv", "key": "id"},
    }
    project.amend(data={"tables": tables}, integrity={"trusted": ["x"]}, scope={"forbidden_columns": ["kind"]})
    others = train.select("id", bad=train["bad"].reverse())
    project.write(calls=train.filter(bad=1).select("id"), kinds=train.select(code="kind").unique(), others=others)
    rounds = project.judge(
        trust="SELECT _row, count(*) + 0 * max(x) AS y FROM calls JOIN base USING (_row) GROUP BY _row",
        presence="SELECT _row, count(*) AS calls FROM calls GROUP BY _row",
        key="SELECT _row, code FROM kinds",
        outcomes="SELECT _row, bad AS y FROM others",
    )
    assert [round_["verdict"] for round_ in rounds.values()] == ["quarantined", "quarantined", "refused", "refused"]

    for name in ("a.yaml", "b.yaml"):
        project.drop(name, {"name": "idea", "sql": f"SELECT _row, 1 AS {name[0]} FROM calls"})
    project.start(6)
    project.amend(integrity={"trusted": ["x", "idea"]}).drop("c.sql", "SELECT _row, u * v AS uv FROM base").start(8)
    assert [round_["cause"]["of"] if round_["cause"] else None for round_ in project.rounds()[7:]] == [5, None]


def test_rows_of_a_cohort_may_be_compared_and_no_others(project):
    import polars as pl

    train = simulated.flat(project, rows=600).with_columns(race=pl.col("id") // 6)
    project.amend(data={"cohort": "race", "test": None}).write(train=train)
    rounds = project.judge(
        within="SELECT _row, x - avg(x) OVER (PARTITION BY race) AS edge FROM base",
        across="SELECT _row, x - avg(x) OVER (PARTITION BY kind) AS edge2 FROM base",
    )
    assert rounds["within"]["score"] is not None
    assert rounds["across"]["verdict"] == "refused"


def test_editing_the_champions_predictions_does_not_lower_the_bar(baseline_copy):
    import numpy as np

    project = baseline_copy
    path = project.folder / "rounds/0000/predictions.npy"
    np.save(path, 1 - np.load(path))
    noise = project.judge(noise="SELECT _row, noise FROM extra")["noise"]
    assert noise["verdict"] == "rejected"
    assert noise["comparison"]["against"] == project.rounds()[0]["score"]
