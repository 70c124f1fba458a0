"""A client of the MCP SDK drives a live run through `runner mcp`, and reads no file."""

import json
import os
import re
import sys

import anyio
import pytest
import simulated
from projects import wait_for

from runner.cli import agent_commands
from runner.errors import RunnerError
from runner.records.pulse import read_pulse
from runner.records.workspace import Workspace

mcp = pytest.importorskip("mcp", reason="the `mcp` extra is not installed")

TOOLS = {"guide", "brief", "description", "rounds", "library", "profile", "query", "diagnose", "dry_run", "experiment"}
TEMPLATE = {"sql": "SELECT _row, {column} AS of FROM extra", "choices": {"column": ["signal", "noise"]}}


@pytest.mark.slow
def test_a_client_reads_experiments_and_proposes_beside_the_search(project):
    simulated.flat(project)
    scope = {"models": ["lightgbm"], "actions": ["add_features", "ensemble"], "languages": ["sql"]}
    project.amend(agent={"kind": "outside"}, stopping={"max_time": "3m"}, scope=scope)
    anyio.run(drive, project)

    rounds = project.rounds()
    own, _again = [round_ for round_ in rounds if round_["author"] == "inbox"]
    assert own["proposal"]["hypothesis"] == "Both count 📈."
    assert any(round_["author"] == "builtin" and round_["stand_in"] for round_ in rounds)
    assert [(event["variants"], event["is_charged"]) for event in project.events("experiment")] == [(2, False)]
    report = (project.folder / "report.md").read_text()
    assert "| The built-in search |" in report and "| The inbox | 2 | 2 |" in report


async def drive(project):
    arguments = ["-m", "runner", "mcp", "--workspace", str(project.root)]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with mcp.Client(server) as client:
        told = []

        async def call(tool, *, fails=False, **given):
            result = await client.call_tool(tool, given)
            told.append(result.content[0].text)
            assert result.is_error == fails, told[-1]
            return told[-1]

        assert {tool.name for tool in (await client.list_tools()).tools} == TOOLS | {"propose", "wait"}
        assert "A **template**" in await call("guide")
        assert "there is no run here" in await call("brief", fails=True)
        with project.live() as process:
            wait_for(lambda: len(project.rounds()) > 1)
            brief = await call("brief")
            assert "The run is running" in brief and "There is none, so go by the goal" in brief
            assert "positive" in await call("query", table="extra", by=["signal > 0"])
            assert "Not used yet" in await call("diagnose", topics=["unused"])
            assert "The input is not valid" in await call("experiment", variants=[], fails=True)
            assert "which is the target" in await call("dry_run", sql="SELECT _row, bad AS y FROM base", fails=True)
            variants = {"name": "scaled", "sql": "SELECT _row, u * {k} + v AS uv FROM base", "choices": {"k": [2, 3]}}
            assert "- scaled_2: " in await call("experiment", variants=[variants])
            sql = "SELECT _row, x + 1.1 * signal + 0.4 * faint AS truth FROM base JOIN extra USING (_row)"
            sent = await call("propose", name="truth", hypothesis="Both count 📈.", sql=sql, wait=False)
            verdict = sent
            while ", truth" not in verdict:
                verdict = await call("wait", after=int(re.search(r"latest round is (\d+)", verdict)[1]))
            assert "Used, by share of the model's gain: truth" in verdict and " It took " in verdict
            pulse = read_pulse(Workspace(project.root).find(None).pulse)
            assert pulse.ensemble_seconds > 0
            # The search may have found a better round since, on which the same feature would be a new experiment.
            (measured,) = [round_["round"] for round_ in project.rounds() if round_["author"] == "inbox"]
            assert "Duplicate" in await call("propose", name="again", hypothesis="", sql=sql, parent=measured)
            project.drop("stop")
            assert process.wait(60) == 0
        assert (await call("brief")).endswith("The run has finished.")
        assert "is not live" in await call("propose", name="late", hypothesis="", fails=True, **TEMPLATE)
    (holdout,) = project.events("holdout")
    assert f"{holdout['score']:.4f}" not in json.dumps(told)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(RunnerError, match=r"pip install 'governed-runner\[mcp\]'"):
        agent_commands.mcp_command()
