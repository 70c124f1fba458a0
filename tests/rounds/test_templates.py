"""A template stands for many features, and its round measures the best of them. All data is simulated."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest
import simulated
from projects import Project

from runner.agent_host import lookup
from runner.agents.builtin.grammar.vocabulary import FeatureVocabulary
from runner.agents.builtin.parent_round import ParentRound
from runner.commands.outside_toolbox import open_toolbox
from runner.contract.loading import load_contract
from runner.errors import RoundEnded
from runner.inbox.entry import Entry
from runner.journal.replay import load_state
from runner.records.events import Amended, PairedTest
from runner.records.workspace import Workspace
from runner.referee.decision import decide
from runner.rounds.templates.expansion import adding, expand

FORTY = list(range(40))


def proposal(**fields):
    return Entry({"name": "idea", "action": "add_features"} | fields, "inbox").proposal()


def test_an_output_takes_only_the_choices_that_it_uses_and_braces_of_sql_stay():
    template = proposal(
        sql="-- Late.\nWITH e AS (SELECT * FROM events) SELECT e._row, count(*) FILTER (x {sign} 1) AS over_{sign}_one,"
        " max({'a': x}.a) IS DISTINCT FROM 2 AS \"odd one\", FROM e WHERE {kind} GROUP BY ALL; -- Done.",
        choices={"sign": [">", "<="], "kind": {"all": True, "small": "x < 3"}},
    )
    candidates = expand(template)
    with duckdb.connect() as database:
        database.sql(
            "CREATE TABLE base AS SELECT 0 AS _row; CREATE TABLE events AS SELECT 0 AS _row, unnest([1, 2, 3]) x"
        )
        result = database.sql(adding(candidates, template)["sql"])
        assert dict(zip(result.columns, result.fetchall()[0], strict=True)) == {
            "_row": 0,
            "over_gt_one_all": 2,
            "over_gt_one_small": 1,
            "over_le_one_all": 1,
            "over_le_one_small": 1,
            "odd one_all": True,
            "odd one_small": False,
        }


def test_values_that_read_alike_get_different_names():
    template = proposal(sql="SELECT _row, kind = '{kind}' AS is FROM base", choices={"kind": ["a b", "A_B", "?", "!"]})
    assert [candidate.name for candidate in expand(template)] == ["is_a_b", "is_A_B_2", "is_3", "is_4"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sql": "SELECT _row, x + {k} AS y FROM base", "choices": {"n": [1]}}, 'The choice "n" is never used'),
        ({"sql": "SELECT _row, x + {k} FROM base", "choices": {"k": [1]}}, 'The output "x + {k}" has no name'),
        ({"sql": "SELECT x + {k} AS y FROM base", "choices": {"k": [1]}}, "Write a template as `SELECT _row,"),
        ({"sql": "SELECT _row, '{k} AS y FROM base", "choices": {"k": [1]}}, "never closed"),
        ({"sql": "SELECT _row, {k} AS y FROM base", "choices": {"k": 1}}, "list its values"),
        ({"sql": "SELECT _row, {k} AS y FROM base", "choices": {"k": [1, None]}}, "one of its values is blank"),
        ({"sql": "SELECT _row, {a}{b} AS y FROM base", "choices": {"a": FORTY, "b": FORTY}}, "1,600 candid"),
        ({"sql": "SELECT _row, x AS n, n + {k} AS y FROM base", "choices": {"k": [1]}}, 'seems to use the output "n"'),
        ({"sql": "SELECT _row, {k} AS y FROM base", "choices": {"k": [1]}, "monotone": {"z": "increasing"}}, '"z"'),
        ({"python": "K = {k}", "choices": {"k": [1]}}, "in an experiment"),
        ({"seeds": {"y": "x"}, "sql": "SELECT 1"}, "exactly one of"),
    ],
)
def test_a_faulty_template_is_explained(fields, message):
    with pytest.raises(RoundEnded) as ended:
        expand(proposal(**fields))
    assert message in ended.value.reason


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("templates"))
    simulated.flat(project, rows=2500)
    project.amend(scope={"forbidden_columns": ["w"]})
    project.named = project.judge(
        columns={
            "sql": 'SELECT _row, {stat}("{column}") AS of FROM extra GROUP BY _row',
            "choices": {"stat": ["max", "no_such_function"], "column": ["noise", "signal"]},
            "monotone": {"of": "increasing"},
        },
        barren={"sql": "SELECT _row, {value} AS constant FROM base", "choices": {"value": [1, 2]}},
        forbidden={"sql": "SELECT _row, {column} + 1 AS more FROM base", "choices": {"column": ["u", "w"]}},
        keys={
            "tool": "statistics",
            "args": {"statistics": [{"name": "seen", "measure": "count", "by": "{key}"}]},
            "choices": {"key": ["kind", ["kind", "u"], "missing"]},
        },
        seeded={"seeds": {"spread": "u - v -- Of the two."}},
        across_rows={"seeds": {"rank": "rank() OVER (ORDER BY u)"}},
        twin="SELECT _row, exp(x) AS grown, (u > 9)::INT + (v > 3)::INT AS rare FROM base",
        swap={
            "sql": "SELECT _row, round({column}) AS coarse FROM extra",
            "choices": {"column": ["noise", "signal"]},
            "replaces": ["of_max_signal"],
        },
    )
    return project


def test_the_winners_get_the_round_and_what_fails_is_passed_over(project):
    round_ = project.named["columns"]
    assert (round_["verdict"], round_["added"]) == ("promoted", ["of_max_signal"])
    assert round_["proposal"]["monotone"] == {"of_max_signal": "increasing"}
    assert "choices" not in round_["proposal"] and round_["template"]["choices"]["column"] == ["noise", "signal"]
    assert "Passed over 2 candidates that failed, such as of_no_such_function_noise" in round_["reason"]
    assert "The best 1 of its 2 candidates on discovery rows." in round_["reason"]


def test_a_template_without_winners_is_rejected_and_one_that_reads_a_hidden_column_refused(project):
    barren, forbidden = project.named["barren"], project.named["forbidden"]
    assert (barren["verdict"], barren["recipe"]) == ("rejected", None)
    assert "None of its 2 candidates gained" in barren["reason"]
    assert (forbidden["verdict"], forbidden["rule"]) == ("refused", "scope.forbidden_columns")


def test_candidates_are_screened_without_what_they_replace(project):
    round_ = project.named["swap"]
    assert (round_["added"], round_["dropped"]) == (["coarse_signal"], ["of_max_signal"])


def test_statistics_take_keys_as_choices(project):
    reason = project.named["keys"]["reason"]
    assert "Passed over 1 candidate that failed, such as seen_missing" in reason
    assert "its 2 candidates" in reason


def test_only_seeds_that_are_row_features_become_terms_of_the_grammar(project):
    assert project.named["across_rows"]["verdict"] == "refused"
    assert [seed["sources"] for seed in project.named["seeded"]["seeds"]] == [["u", "v"]]
    with open_toolbox(Workspace(project.root).find(None)) as toolbox:
        vocabulary = FeatureVocabulary(ParentRound.best(toolbox.current_view().brief))
        terms = {term.name: term for term in vocabulary.amounts}
        assert "rank" not in terms
        assert toolbox.dry_run(
            {"name": "n", "action": "add_features", "sql": f"SELECT _row, {terms['spread'].sql} AS s FROM base"}
        ).ok


def test_a_round_is_diagnosed(project):
    gained, twin = (project.named[name]["diagnosis"] for name in ("columns", "twin"))
    assert gained["shares"]["of_max_signal"] > 0.2
    assert gained["helped"] and all(segment["loss"] < 1 for segment in gained["helped"])
    assert twin["repeats"] == [{"feature": "grown", "of": "x", "correlation": 1.0}]
    assert twin["shares"]["rare"] == 0
    brief = (project.folder / "brief.md").read_text()
    assert "Hardly used: rare." in brief and "grown repeats x (+1.00)" in brief


def test_the_report_says_what_the_inbox_gained(project):
    gain = sum(round_["gain"] for round_ in project.named.values() if round_["verdict"] == "promoted")
    candidates = sum(round_["candidates"] for round_ in project.named.values())
    (row,) = [line for line in (project.folder / "report.md").read_text().splitlines() if "The inbox |" in line]
    assert row.startswith(f"| The inbox | 8 | {candidates} | 1 |") and f"{gain:.4f}" in row


def test_a_diagnosis_no_longer_describes_values_after_an_amendment(project):
    state = load_state(Workspace(project.root).find(None))
    assert "It helped where" in lookup.rounds(state, [1], "")
    state.apply(Amended(diff={}, contract=state.contract.as_json()))
    assert "It helped where" not in lookup.rounds(state, [1], "")


def test_on_small_data_the_best_of_many_variants_needs_more_evidence(tmp_path):
    project = Project(tmp_path)
    random = np.random.RandomState(1)
    project.write(train=pl.DataFrame({"x": random.normal(size=400), "bad": random.randint(2, size=400)})).start()
    noise = "SELECT _row, hash(x, {salt}) % 1000 AS noise FROM base"
    with open_toolbox(Workspace(project.root).find(None)) as toolbox:
        template = {"name": "salt", "action": "add_features", "sql": noise, "choices": {"salt": list(range(12))}}
        answer = toolbox.experiment([template]).text
    assert "each variant raises their bar" in answer
    best = re.findall(r"- salt_(\d+):", answer)[0]
    test = PairedTest.model_validate(project.judge(best=noise.format(salt=best))["best"]["comparison"])
    assert test.looks == 12
    lucky = test.model_copy(update={"gain": 2 * test.stderr})
    contract = load_contract(project.rules).contract
    assert decide(lucky.model_copy(update={"looks": 1}), None, contract).promoted
    ruling = decide(lucky, None, contract)
    assert not ruling.promoted and "in the best of 12 variants" in ruling.reason
