"""A scripted Claude works on berka through the real SDK."""

import json

import pytest
from projects import Project, needs_public_data, wait_for
from scripted_api import KEY, Reply, call
from scripts import Diligent, idea, serving

pytestmark = [needs_public_data, pytest.mark.slow]

BALANCE = (
    "SELECT _row, {}({}) AS low_balance, avg(balance) AS mean_balance FROM trans WHERE _age_days <= 180 GROUP BY _row"
)
SOURCE = {
    "type": "web_search_result",
    "url": "https://example.org/berka",
    "title": "[Berka](x)",
    "encrypted_content": "x",
}
SEARCH = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "loan default features"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [SOURCE]}


class OnBerka(Diligent):
    """A Claude that errs once in each way that the tests look for, and mends the error when it is told."""

    def __init__(self, project):
        super().__init__()
        self.project = project

    def reader(self, asked):
        concerns = [{"column": "District.A11", "kind": "protected", "why": "Salary by district stands for class."}]
        concerns += [{"column": "invented", "kind": "leak", "why": "No such column."}]
        return call("report", notes="A loan is granted on an account.", concerns=concerns)

    def planner(self, asked):
        if "Open nudges: 1" in asked.task:
            if asked.turn == 0:
                return call("profile", table="trans", expression="type")
            # The first plan ignores the nudge.
            return call("plan", hypotheses=[idea("ran_dry", "aggregates", answers=[1] if asked.turn == 2 else [])])
        if "web search" in asked.task:
            return [
                call("plan", hypotheses=[idea("unsearched", "neighbours")]),
                Reply([SEARCH], "pause_turn"),
                Reply(
                    [FOUND, *call("plan", hypotheses=[idea("more_noise", "ratios")]).content],
                    "tool_use",
                    {"server_tool_use": {"web_search_requests": 1}},
                ),
                call(
                    "plan",
                    hypotheses=[idea("like_loans", "neighbours"), idea("lean", "simplification", hand_over="pruning")],
                ),
            ][asked.turn]
        wait_for(lambda: len(self.project.rounds()) > 1)
        return super().planner(asked)

    def developer(self, asked):
        if asked.idea == "ran_dry":
            return [
                call("propose", sql=BALANCE.format("max", "balanse")),
                call("screen", sql=BALANCE.format("max", "balance")),
                call("propose", sql=BALANCE.format("max", "balance")),
                call("propose", sql=BALANCE.format("min", "balance")),
            ][asked.turn]
        if asked.idea == "like_loans":
            proposal = call("propose", tool="neighbour_target_mean", args={"columns": ["amount", "payments"]})
            return [call("library"), proposal][asked.turn]
        return call("propose", sql=f"SELECT _row, hash(amount, '{asked.idea}') % 1000 AS {asked.idea} FROM base")

    def reviewer(self, asked):
        return call("review", approve="max(balance)" not in asked.task, reason="Running dry is the minimum.")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("berka")).use_public("berka")
    project.amend(stopping={"patience": 4}, evaluation={"folds": 2}).drop("hint.md", "Look at accounts that ran dry.")
    with serving(project, OnBerka(project), web_search=True) as project.server:
        project.run = project.start(6)
    project.named = {round_["proposal"]["name"]: round_ for round_ in project.rounds()}
    return project


def told(run, role):
    """Return what this role was told in answer to its tool calls."""
    return [asked.last for asked in run.server.asked if asked.role == role and asked.turn]


def test_an_error_is_repaired_a_review_is_met_a_nudge_is_answered_and_the_result_is_promoted(run):
    round_ = run.named["ran_dry"]
    assert (round_["verdict"], round_["author"], round_["answers"]) == ("promoted", "claude", [1])
    assert "min(balance)" in round_["proposal"]["sql"]
    assert round_["notes"] == ["The Developer made 1 repair.", "The Reviewer sent it back 1 time."]
    answers = "\n".join(told(run, "developer"))
    assert '"balanse" not found' in answers
    assert "Gain over the champion" in answers
    assert "Running dry is the minimum." in answers
    assert any("Nothing answers nudge 1" in text for text in told(run, "planner"))
    assert any("'withdrawal'" in text and "positive" in text for text in told(run, "planner"))
    assert 'Answers the nudge "Look at accounts that ran dry."' in run.markdown


def test_a_plateau_demands_a_search_and_another_family(run):
    assert run.events("plateau")[0]["avoid"] == ["ratios"]
    (search,) = run.events("search")
    assert search["queries"] == ["loan default features"]
    assert search["sources"] == [{"title": "[Berka](x)", "url": "https://example.org/berka"}]
    assert r"- \[Berka\](x): https://example.org/berka" in run.markdown
    assert not {"unsearched", "more_noise"} & run.named.keys()
    assert run.named["like_loans"]["score"] is not None
    searching = [asked for asked in run.server.asked if "web_search_2026" in json.dumps(asked.body.get("tools"))]
    assert {asked.role for asked in searching} == {"planner"}


def test_mechanical_work_is_handed_to_the_built_in_agent(run):
    handed = run.named["prune_1"]
    assert (handed["author"], handed["notes"]) == ("builtin", ['Claude handed over "pruning".'])


def test_the_reader_runs_once_and_only_warns(run):
    assert [asked.role for asked in run.server.asked].count("reader") == 1
    (warning,) = [warning for warning in run.events("warning") if warning["rule"] == "agent.reader"]
    assert (warning["columns"], warning["effect"]) == (["district.A11"], None)
    assert "A loan is granted on an account." in run.server.asked[-1].brief


def test_the_journal_agrees_with_the_bill_and_the_cache_is_used(run):
    status = run.run.status()
    assert status["cost_usd"] == pytest.approx(run.server.billed, abs=1e-5)
    assert sum(round_["cost_usd"] for round_ in run.rounds()) == pytest.approx(run.server.billed, abs=1e-3)
    assert status["tokens"]["cache_read"] > status["tokens"]["input"] + status["tokens"]["cache_write"]
    assert f"${run.named['ran_dry']['cost_usd']:.2f} · " in run.markdown
    assert " tokens in (" in run.markdown


def test_all_that_was_sent_is_logged_and_the_key_is_not(run):
    whole = {}
    for line in map(json.loads, (run.folder / "sent.jsonl").read_text().splitlines()):
        before = whole.get(line.get("continues"), {"messages": []})
        whole[line["call"]] = before | line | {"messages": before["messages"] + line["messages"]}

    def essence(request):
        return json.dumps([request.get(key) for key in ("model", "system", "tools", "messages")], sort_keys=True)

    assert sorted(map(essence, whole.values())) == sorted(essence(asked.body) for asked in run.server.asked)
    assert not [path for path in run.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
