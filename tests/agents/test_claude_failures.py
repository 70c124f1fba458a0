"""Whatever the API or the model does, the run goes on, ends in time and stays under its cap."""

import threading

import polars as pl
import pytest
import simulated
from projects import wait_for
from scripted_api import Refusal, Reply, call, say
from scripts import Diligent, idea, serving

import runner

CUT = call("propose", sql="SELECT _row, x AS half_written FROM base")
NO_COUNTS = {"cache_read_input_tokens": None, "cache_creation_input_tokens": None, "server_tool_use": None}

# After each of these the same Developer is asked again, and answers well.
PASSING = [
    Refusal(529, "overloaded_error"),
    say("Thinking it over.", "stop_sequence"),
    Refusal(500),
    Reply(CUT.content, "max_tokens"),
    Refusal(429, "rate_limit_error", headers={"retry-after": "0.2"}),
    Reply(CUT.content, "schema_enforcement_failed"),
    Reply(CUT.content, then="overload"),
    Reply([{"type": "tool_use", "name": "propose", "input": '{"sql": nonsense}'}], "tool_use"),
    Reply(CUT.content, None),
    Reply([{"type": "tool_use", "name": "propose", "input": '{"params": {"eta": NaN}}'}], "tool_use"),
    Refusal(0),
    Reply([], "end_turn", NO_COUNTS),
    call("promote", score=1),
    say("?", "a_reason_of_next_year"),
]
# Each of these ends its conversation.
FATAL = {
    "declined": Reply(stop="refusal"),
    "outgrew": Reply(CUT.content, "model_context_window_exceeded"),
    "prompt is too long": Refusal(400, "invalid_request_error", "prompt is too long"),
    "413": Refusal(413, "request_too_large"),
}


@pytest.fixture
def small(project):
    simulated.flat(project, rows=400)
    return project.amend(evaluation={"folds": 2})


def rounds_by(project, author):
    return [round_ for round_ in project.rounds() if round_["author"] == author]


def warnings_about_the_agent(project):
    return [warning["reason"] for warning in project.events("warning") if warning["rule"] == "agent"]


class Troubled(Diligent):
    """A Claude whose every plan has an idea that meets two passing failures, and one that meets a fatal one."""

    def __init__(self, project):
        super().__init__()
        self.project = project
        self.passing = list(PASSING)
        self.fatal = list(FATAL.values())
        self.plans = 0
        self.calls = 0

    def planner(self, asked):
        wait_for(lambda: len(rounds_by(self.project, "claude")) == self.plans)
        if not self.passing:
            self.project.drop("stop")
            return Reply(then="pings")
        self.plans += 1
        self.calls = 0
        family = super().planner(asked).content[1]["input"]["hypotheses"][0]["family"]
        hypotheses = [idea(f"idea_{self.plans}", family)]
        if self.fatal:
            hypotheses.append(idea("doomed", family))
        return call("plan", hypotheses=hypotheses)

    def developer(self, asked):
        if asked.idea == "doomed":
            return self.fatal.pop(0)
        self.calls += 1
        return self.passing.pop(0) if self.calls <= 2 else super().developer(asked)


@pytest.mark.slow
def test_every_stop_reason_and_error(small):
    small.amend(resources={"max_cost_usd": 5})
    with serving(small, Troubled(small)) as server:
        status = small.start(100).status()
    assert [round_["proposal"]["name"] for round_ in rounds_by(small, "claude")] == [
        f"idea_{number}" for number in range(1, 8)
    ]
    assert {round_["verdict"] for round_ in rounds_by(small, "claude")} <= {"rejected", "promoted"}
    assert "half_written" not in small.journal.read_text()
    notes = " ".join(note["text"] for note in small.events("note"))
    assert [words for words in FATAL if words not in notes] == []
    assert server.billed * 0.9 <= status["cost_usd"] <= 5
    assert len(small.events("call")) + 1 == len(small.events("usage")) == len(server.asked)
    plans = [asked.brief for asked in server.asked if asked.role == "planner"]
    assert len(plans[-1]) < len(plans[0]) + 2500, "a context that overflowed should shrink the brief"


@pytest.mark.slow
def test_through_an_outage_the_built_in_agent_carries_on_and_claude_comes_back(small):
    diligent = Diligent()

    def script(asked):
        return diligent(asked) if len(rounds_by(small, "builtin")) >= 3 else Refusal(503)

    small.amend(stopping={"patience": 3}, promotion={"min_gain": 1}, simplicity={"tolerance": 0})
    with serving(small, script):
        small.start(5)
    assert [round_["author"] for round_ in small.rounds()[1:]] == ["builtin"] * 3 + ["claude"] * 2
    (outage,) = warnings_about_the_agent(small)
    assert "503" in outage
    assert "built-in agent carries on" in outage
    assert "Claude answers again" in small.markdown


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (Refusal(429, "rate_limit_error", headers={"retry-after": str(49 * 86400)}), "again in 1h"),
        (Reply(then="pings"), "no whole answer in 0.5s"),
        (say("I have done all that can be done."), "without calling a tool"),
    ],
)
@pytest.mark.slow
def test_a_long_refusal_or_a_claim_to_be_done_neither_ends_nor_drains_the_run(small, failure, words):
    with serving(small, lambda asked: failure, timeout="0.5s" if "0.5s" in words else "10m") as server:
        assert small.start(2).status()["stopped"]["rule"] == "stopping.max_rounds"
    assert len(rounds_by(small, "builtin")) == 2
    assert words in warnings_about_the_agent(small)[0]
    assert len(server.asked) <= 7


@pytest.mark.slow
def test_the_workers_do_not_idle_while_a_slow_model_thinks(small, monkeypatch):
    monkeypatch.setattr("runner.agent_host.drivers.claude._LONGEST_WAIT", 0.5)
    with serving(small, lambda asked: Reply(then="pings")):
        small.start(2)
    assert len(rounds_by(small, "builtin")) == 2
    assert "Claude was slow to bring a proposal" in small.markdown


def test_an_outage_at_the_start_does_not_skip_the_reader(small, monkeypatch):
    monkeypatch.setattr("runner.agents.claude.client._ATTEMPTS", 2)
    diligent = Diligent()
    refusals = iter([Refusal(529)] * 2)
    monkeypatch.setattr("runner.agents.builtin.agent.BuiltinAgent.propose", lambda *_: None)
    with serving(small, lambda asked: next(refusals, None) or diligent(asked)):
        small.start(1)
    assert len(small.events("reading")) == 1


@pytest.mark.slow
def test_a_name_that_was_taken_while_a_draft_waited_does_not_cost_it_its_round(project):
    class Parallel(Diligent):
        def developer(self, asked):
            sign = "+" if asked.idea == "idea_1" else "-"
            return call("propose", sql=f"SELECT _row, signal {sign} faint AS y FROM extra")

        def reviewer(self, asked):
            both.wait(60)
            return super().reviewer(asked)

    both = threading.Barrier(2)
    simulated.flat(project, rows=3000)
    with serving(project, Parallel()):
        run = project.start(2)
    assert [round_["verdict"] for round_ in project.rounds()] == ["promoted"] * 3
    assert project.rounds()[-1]["champion"]["features"][-2:] == ["y", "y_r2"]
    expected = pl.read_csv(project.folder / "submission.csv")["bad"].to_list()
    assert list(run.predict(pl.read_csv(project.data / "test.csv"))["bad"]) == pytest.approx(expected)


def test_a_plateau_closes_neither_the_last_family_nor_a_server_without_search(small):
    class Tuner(Diligent):
        def planner(self, asked):
            return call("plan", hypotheses=[idea(f"idea_{next(self.numbers)}", "model")])

        def developer(self, asked):
            return call("propose", action="set_model", params={"num_leaves": 2 + int(asked.idea[5:])})

    small.amend(scope={"actions": ["set_model"]}, stopping={"patience": 4}, promotion={"min_gain": 1})
    with serving(small, Tuner(), web_search=True):
        small.start(4)
    assert len(rounds_by(small, "claude")) == 4
    assert "without web searches: it did not search" in small.markdown


def test_repeats_use_no_round_and_repairs_are_bounded(small):
    class Stuck(Diligent):
        def developer(self, asked):
            if asked.idea == "idea_1":
                return call("propose", sql=f"SELECT _row, nothing_{asked.turn} AS y FROM base")
            return call("propose", sql="SELECT _row, u + v AS uv FROM base")

    with serving(small, Stuck()) as server:
        small.start(4)
    verdicts = sorted(round_["verdict"] for round_ in rounds_by(small, "claude"))
    assert verdicts == ["failed", "rejected"]
    assert sum(asked.role == "developer" and asked.idea == "idea_1" for asked in server.asked) == 4
    assert len(rounds_by(small, "builtin")) == 2
    assert len(server.asked) < 45


def test_the_cap_is_checked_before_every_call_and_survives_a_resume(small):
    class Wordy(Diligent):
        def __call__(self, asked):
            reply = super().__call__(asked)
            return Reply(reply.content, reply.stop, {"output_tokens": min(asked.body["max_tokens"], 4000)})

    small.amend(resources={"max_cost_usd": 0.7})
    with serving(small, Wordy()) as server:
        first = small.start(50).status()
        assert first["stopped"]["rule"] == "resources.max_cost_usd"
        assert 0.5 < first["cost_usd"] == pytest.approx(server.billed, abs=1e-5)
        assert server.billed <= 0.7

        calls = len(server.asked)
        small.start(60)
        assert len(server.asked) <= calls + 1
        small.amend(resources={"max_cost_usd": 1.4}).start(60)
    assert 1.2 < server.billed <= 1.4
    assert rounds_by(small, "claude")


@pytest.mark.slow
def test_a_crash_keeps_what_was_reserved_and_what_was_drafted_and_a_hang_keeps_to_the_time(small):
    hanging = threading.Event()

    def is_kept_busy():
        return "forever" in small.activity() or small.drop("slow.yaml", slow) is None

    class Hangs(Diligent):
        def developer(self, asked):
            if asked.idea == "idea_1":
                wait_for(is_kept_busy)
                return super().developer(asked)
            hanging.set()
            return Reply(then="pings")

    slow = {"name": "forever", "sql": simulated.NEVER_ENDS}
    with serving(small, Hangs()):
        with small.live():
            wait_for(lambda: hanging.is_set() and small.events("drafted"))
        for path in [*small.inbox.iterdir(), *(small.folder / "inbox").iterdir()]:
            path.unlink()
        crashed = runner.load_run(workspace=small.root).status()
        assert crashed["cost_usd"] > sum(usage["cost_usd"] for usage in small.events("usage")) + 0.3
        status = small.start(500, max_time=crashed["elapsed"] + 12).status()
    assert rounds_by(small, "claude")[0]["proposal"]["name"] == "idea_1"
    assert status["stopped"]["rule"] == "stopping.max_time"
    assert status["cost_usd"] >= crashed["cost_usd"]


@pytest.mark.slow
def test_a_bad_key_or_model_exits_2_before_anything_is_journaled(small, monkeypatch):
    with serving(small, Diligent(), model="claude-opus-9"):
        with pytest.raises(runner.RunnerError, match=r'line \d+: .* does not serve the model "claude-opus-9"'):
            small.start(1)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "a-wrong-dummy-key")
        result = small.cli("start", "--rules", "rules/test.yaml")
        monkeypatch.undo()
    assert result.returncode == 2
    assert "does not accept the key" in result.stderr
    assert "a-wrong-dummy-key" not in result.stderr
    monkeypatch.setenv("HOME", str(small.root))
    with pytest.raises(runner.RunnerError, match="needs a key"):
        small.amend(agent={"base_url": None}).start(1)
    assert not small.journal.exists()
