"""The brief has a fixed size, and what drops out of it can be looked up."""

import dataclasses

import pytest
import simulated
from scripts import Diligent, serving

from runner.agent_host import lookup
from runner.agent_host.brief_text import MOST_CHARACTERS, render_brief
from runner.commands.outside_toolbox import open_toolbox
from runner.records import events as ev
from runner.records.workspace import RunPaths, Workspace


@pytest.mark.slow
def test_round_1000_of_a_wide_and_wordy_run(baseline_copy):
    project = baseline_copy
    with open_toolbox(RunPaths(Workspace(project.root), "test")) as toolbox:
        view = toolbox.current_view()
        brief = view.brief
    words = "[a_long*sentence] " * 600
    first = brief.champion
    columns = tuple(dataclasses.replace(brief.base.columns[0], name=f"column_{n}_{'x' * 30}") for n in range(3000))
    rounds = [
        first.model_copy(
            update={
                "round": n,
                "proposal": {"name": f"idea_{n}", "hypothesis": words, "sql": f"SELECT {n}"},
                "reason": words,
            }
        )
        for n in range(1001)
    ]
    large = dataclasses.replace(
        brief,
        description=words * 10,
        tables=tuple(dataclasses.replace(brief.tables[0], name=f"table_{n}", columns=columns) for n in range(40)),
        champion=first.model_copy(update={"importances": {column.name: 0.1 for column in columns}}),
        rounds=tuple(rounds),
        nudges=tuple(ev.Nudge(nudge=n, text=words, file="", matched=(), reply="") for n in range(1, 200)),
        warnings=(ev.Warned(rule="integrity", reason=words),) * 100,
        lessons=ev.Lessons(through=990, lessons=(words,) * 12),
        reading=ev.Reading(notes=words),
    )
    page = render_brief(large)
    assert len(page) < MOST_CHARACTERS
    for expected in ("Round 1000,", "table_39", "- 199. (open)", "1000 of 0 rounds"):
        assert expected in page
    assert "idea_17:" not in page
    assert "idea_17" in lookup.rounds(large, [17], "")
    assert "Round 17," in lookup.rounds(large, [], "SELECT 17'")


@pytest.mark.slow
def test_lessons_are_journaled_and_reach_later_plans_and_the_next_run(project):
    simulated.flat(project, rows=300)
    project.amend(evaluation={"folds": 2})
    project.judge(**{f"bad_{n}": f"SELECT {n}" for n in range(10)})
    with serving(project, Diligent()) as server:
        project.start(14)
    (lessons,) = project.events("lessons")
    assert (lessons["through"], lessons["lessons"]) == (10, ["Noise does not help."])
    assert "- Noise does not help." in project.markdown
    assert "Noise does not help." in [asked for asked in server.asked if asked.role == "developer"][-1].brief
    project.amend(name="next", agent={"kind": "files"}).start(0, from_run="test")
    assert "Noise does not help." in (project.folder / "brief.md").read_text()
