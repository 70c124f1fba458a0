"""A fault of the account is named as one, and costs neither an idea nor the web search."""

import pytest
import simulated
from loopback import client_of, greet_at, keys_for, provider_serving
from projects import wait_for
from scripted_api import KEY, Refusal, Reply, call, say
from scripts import Diligent, idea

from runner.agents.claude.client import CallChain, WorkCost
from runner.agents.claude.messages import ApiUnavailable, RequestRejected
from runner.errors import ContractError, RunnerError
from runner.records.clock import awake_time
from runner.records.workspace import Workspace
from runner.supervisor.observing import Observer
from runner.supervisor.starting import finish_suspended

QUESTION = {"system": "You are the Reader.", "messages": [{"role": "user", "content": "Read."}]}


def invalid(message, code=None):
    return Refusal(400, "invalid_request_error", message, code=code)


SPEND_LIMIT = invalid("You have reached your specified API usage limits. You will regain access on 2027-02-01.")
RETENTION = invalid("In order to access this model, your organization or workspace must have data retention enabled.")
NO_FUNDS = ("kind", "spend limit or is out of credit", "1h")
FAULTS_OF_AN_ACCOUNT = {
    "spend limit": (SPEND_LIMIT, *NO_FUNDS),
    "workspace's limit": (invalid("You have reached your specified workspace API usage limits."), *NO_FUNDS),
    "credit": (invalid("Your credit balance is too low to access the API."), *NO_FUNDS),
    "billing": (Refusal(402, "billing_error"), *NO_FUNDS),
    "monthly cap": (Refusal(429, "rate_limit_error", code="enforced_spend_limit_reached"), *NO_FUNDS),
    "retention": (RETENTION, "model", "the model needs data retention", "5m"),
    "unforeseen": (invalid("The organization is on hold.", "organization_on_hold"), "kind", "on hold", "5m"),
}


@pytest.mark.parametrize("fault", FAULTS_OF_AN_ACCOUNT)
def test_it_is_named_at_the_start_and_waited_out_in_the_night(monkeypatch, fault):
    refusal, key, words, wait = FAULTS_OF_AN_ACCOUNT[fault]
    monkeypatch.setattr("runner.agents.claude.client._ATTEMPTS", 1)
    with provider_serving("anthropic") as server, client_of(server) as (client, ledger):
        server.account_fault = refusal
        with pytest.raises(ContractError, match=words) as raised:
            greet_at(server)
        with pytest.raises(ApiUnavailable):
            client.call(QUESTION, CallChain("reader", WorkCost()))
    assert raised.value.key == ("agent", key)
    assert "does not serve the model" not in str(raised.value)
    (warning,) = ledger.of_kind("warning")
    assert words in warning.reason and f"again in {wait}" in warning.reason
    assert {usage.cost_usd for usage in ledger.of_kind("usage")} == {0}


@pytest.mark.parametrize("message", ["tools.0: not valid", "This tool needs data retention."])
def test_a_request_that_alone_is_refused_is_no_outage(message):
    with (
        provider_serving("anthropic", lambda asked: invalid(message)) as server,
        client_of(server) as (client, _),
        pytest.raises(RequestRejected),
    ):
        client.call(QUESTION, CallChain("reader", WorkCost()))
    assert [asked.role for asked in server.asked] == ["reader", "greeting"]
    assert not client.availability.is_in_outage()


def test_a_limit_that_is_met_during_an_outage_is_reported_too(monkeypatch):
    monkeypatch.setattr("runner.agents.claude.availability._FIRST_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr("runner.agents.claude.failures._LONGEST_WAIT", 0.001)
    answers = iter([Refusal(529), Refusal(529), SPEND_LIMIT, SPEND_LIMIT, say("Back.")])
    with provider_serving("anthropic", lambda asked: next(answers)) as server, client_of(server) as (client, ledger):
        assert client.call(QUESTION, CallChain("reader", WorkCost())).blocks("text")[0]["text"] == "Back."
    overload, limit = ledger.of_kind("warning")
    assert "529" in overload.reason and "spend limit" in limit.reason


def search(query, result):
    return [
        {"type": "server_tool_use", "id": query, "name": "web_search", "input": {"query": query}},
        {"type": "web_search_tool_result", "tool_use_id": query, "content": result},
    ]


def test_a_run_on_vertex_keeps_searching_through_a_spend_limit_and_a_search_that_fails(project, monkeypatch):
    error = {"type": "web_search_tool_result_error", "error_code": "too_many_requests"}
    limits = [SPEND_LIMIT]

    def refused_edits():
        return [warning["reason"] for warning in project.events("warning") if warning["rule"] == "amendment"]

    class Searcher(Diligent):
        def planner(self, asked):
            if "web search" not in asked.task:
                return call("plan", hypotheses=[idea(f"idea_{next(self.numbers)}")])
            if limits:
                project.amend(agent={"provider": "foundry"})
                wait_for(refused_edits)
                return limits.pop()
            searches = [search("first", error), search("second", error) + search("third", [])][asked.turn]
            plan = call("plan", hypotheses=[idea(["unsearched", "searched"][asked.turn], "trends")])
            return Reply([*searches, *plan.content], "tool_use")

    monkeypatch.setattr("runner.agents.claude.failures._LONGEST_WAIT", 0.01)
    simulated.flat(project, rows=400)
    project.amend(evaluation={"folds": 2}, stopping={"patience": 2}, promotion={"min_gain": 1})
    with provider_serving("vertex", Searcher()) as server:
        project.amend(agent=keys_for(server) | {"kind": "auto", "web_search": True}).start(2)
    assert project.events()[0]["model"] == f"claude-opus-5-6 at 127.0.0.1:{server.server_port}"
    assert [round_["proposal"]["name"] for round_ in project.rounds()[1:]] == ["idea_1", "searched"]
    assert [event["queries"] for event in project.events("search")] == [["third"]]
    assert [note["text"] for note in project.events("note")] == [
        f'The web search for "{query}" failed: too_many_requests.' for query in ("first", "second")
    ]
    assert "Foundry needs a key" in refused_edits()[0]
    assert not [path for path in project.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_suspended_run_is_finished_without_credentials(project, monkeypatch):
    def fail(*_):
        raise RunnerError("scripted fault")

    monkeypatch.setattr("runner.agent_host.drivers.claude.ClaudeDriver.next_entry", fail)
    simulated.flat(project, rows=400)
    with provider_serving("foundry", Diligent()) as server, pytest.raises(RunnerError, match="scripted fault"):
        project.amend(agent=keys_for(server), evaluation={"folds": 2}).start(1)
    finish_suspended(Workspace(project.root).find("test"), Observer(), awake_time())
    assert len(project.events("stopped")) == 1
    assert (project.folder / "report.md").exists()
