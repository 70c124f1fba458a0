"""The commands with which an outside agent, or a person, does what Claude's tools do."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import Folder, RunName
from runner.errors import RunnerError
from runner.records.text import printable
from runner.records.workspace import Workspace

app = typer.Typer()

ProposalFile = Annotated[Path, typer.Argument(metavar="FILE", help="A .sql, .py or .yaml proposal.")]
_VERDICT = {"round", "verdict", "rule", "reason", "score", "gain", "stderr", "champion", "added"}


@app.command()
def instructions(workspace: Folder = Path()) -> None:
    """Print the instructions for a coding agent that drives a run."""
    guides = files("runner") / "agents" / "guides"
    print("".join((guides / name).read_text(encoding="utf-8") for name in ("outside.md", "features.md")), end="")


@app.command()
def profile(
    expression: Annotated[str, typer.Argument(metavar="[EXPRESSION]", help="A column, or SQL of one row.")] = "",
    table: Annotated[str, typer.Option(metavar="NAME", help="base, features or a related table.")] = "base",
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Describe a column or an expression, on discovery rows."""
    paths = Workspace(workspace).find(run)
    from runner.commands.outside_agents import open_discovery_tools

    with open_discovery_tools(paths) as (tools, view):
        answer = tools.profile(view, table, expression)
    _say(answer.text, answer.ok)


@app.command()
def dry_run(
    file: ProposalFile,
    screen: Annotated[bool, typer.Option("--screen", help="Also estimate its gain, on discovery rows.")] = False,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Try a proposal on a small sample. It uses no round."""
    paths = Workspace(workspace).find(run)
    from runner.commands.outside_agents import open_discovery_tools, read_entry

    entry = read_entry(file)
    with open_discovery_tools(paths) as (tools, view):
        answer = tools.dry_run(view, entry)
        _say(answer.text if answer.ok else f"{file}: {answer.text}", answer.ok)
        if screen:
            answer = tools.screen(view, entry)
            _say(answer.text, answer.ok)


@app.command()
def propose(
    file: ProposalFile,
    wait: Annotated[bool, typer.Option(help="Wait for the verdict.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Send a proposal to the live run, and print its verdict."""
    paths = Workspace(workspace).find(run)
    from runner.agent_host.brief_page import round_line
    from runner.commands import outside_agents

    name = outside_agents.send(paths, outside_agents.read_entry(file))
    if not wait:
        print(json.dumps({"file": name}) if as_json else f"It is in the inbox as {name}.")
        return
    round_ = outside_agents.await_round(paths, name)
    print(round_.model_dump_json(include=_VERDICT, indent=1) if as_json else round_line(round_, 2000)[2:])


@app.command()
def rounds(
    numbers: Annotated[list[int] | None, typer.Argument(metavar="[N]...", help="Rounds to show whole.")] = None,
    search: Annotated[str, typer.Option(metavar="TEXT", help="List only the rounds that mention it.")] = "",
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Look up rounds as an agent may see them."""
    paths = Workspace(workspace).find(run)
    from runner.agent_host import lookup
    from runner.journal.replay import load_state

    print(printable(lookup.rounds(load_state(paths).rounds, numbers or [], search)))


@app.command()
def tools(run: RunName = None, workspace: Folder = Path()) -> None:
    """List the tools that a proposal can name."""
    from runner.records.tools import catalogue

    here = Workspace(workspace)
    if run is None and len(here.run_names()) != 1:
        print(catalogue({}))
        return
    from runner.commands.outside_agents import tools_of

    print(printable(catalogue(tools_of(here.find(run)))))


def _say(text: str, ok: bool) -> None:
    if not ok:
        raise RunnerError(text)
    print(printable(text))
