"""Claude and the built-in search in one run. The data is simulated, and Claude is scripted."""

from dataclasses import replace

import pytest
import simulated
from described_signal import attentive_claude, write_task
from projects import wait_for
from scripts import serving

from runner.agents.builtin import model_arm
from runner.commands.outside_toolbox import open_toolbox
from runner.contract.loading import load_contract
from runner.records.events import Lift
from runner.records.workspace import Workspace


@pytest.mark.slow
def test_the_search_works_while_claude_reads_a_description_whose_template_finds_the_signal(project):
    write_task(project.data, rows=3000, seed=0)
    scope = {"models": ["lightgbm"], "actions": ["add_features"], "languages": ["sql"]}
    project.amend(data={"description": "about.md"}, scope=scope)

    def slow_claude(asked):
        wait_for(lambda: len(project.rounds()) > 1)
        return attentive_claude(asked)

    def rounds_of_claude():
        return [round_ for round_ in project.rounds() if round_["author"] == "claude"]

    with serving(project, slow_claude) as server, project.stopping_once(rounds_of_claude):
        project.start(None)
    assert "office" not in server.asked[1].brief
    first = project.rounds()[1]
    assert (first["author"], first["stand_in"], first["notes"][1:]) == ("builtin", True, [])
    (found,) = rounds_of_claude()
    assert found["verdict"] == "promoted" and found["gain"] > 0.1
    assert len(found["template"]["choices"]["prime"]) == 10
    (row,) = [line for line in (project.folder / "report.md").read_text().splitlines() if line.startswith("| Claude |")]
    assert row.endswith(f"${server.billed:.2f} |")


@pytest.mark.parametrize(
    ("changes", "is_shared"),
    [
        ({"agent": {"kind": "claude"}}, True),
        ({"agent": {"kind": "claude"}, "stopping": {"max_rounds": 20}}, False),
        ({"agent": {"kind": "claude", "with_builtin": True}, "stopping": {"max_rounds": 20}}, True),
        ({"agent": {"kind": "claude", "with_builtin": False}}, False),
        ({"agent": {"kind": "files"}}, False),
        ({"agent": {"kind": "outside"}}, True),
    ],
)
def test_when_the_search_joins_in(project, changes, is_shared):
    assert load_contract(project.amend(**changes).rules).contract.searches_meanwhile == is_shared


def test_a_model_that_pays_may_spend_sooner_than_one_that_does_not(project):
    simulated.flat(project, rows=300)
    project.start()
    with open_toolbox(Workspace(project.root).find(None)) as toolbox:
        brief = toolbox.current_view().brief

    def due_after(stderrs, share_of_time):
        lift = Lift(merit=0, gain=stderrs, stderr=1)
        own = {"author": "claude", "draft": 1, "verdict": "rejected", "lift": lift}
        rounds = [brief.champion.model_copy(update=own | {"round": number}) for number in range(1, 6)]
        dollars = model_arm.dollars_due(replace(brief, rounds=(*brief.rounds, *rounds)), share_of_time)
        return dollars / brief.contract.resources.max_cost_usd

    assert 0 < due_after(0, 0.2) < due_after(0, 0.9) < 0.3
    assert due_after(3, 0.2) > 1
