"""The commands with which an outside agent, or a person, does what Claude's tools do.

They are `instructions`, `profile`, `dry-run`, `propose`, `rounds` and `tools`.
"""

import json
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import JsonOption, RunOption, WorkspaceOption
from runner.errors import RunnerError
from runner.records.text import printable
from runner.records.workspace import Workspace

_GUIDES = ("outside.md", "features.md")
_VERDICT_FIELDS = {"round", "verdict", "rule", "reason", "score", "gain", "stderr", "champion", "added"}
"""The fields of a round's event that `propose --json` prints."""
_LONGEST_REASON = 2000

app = typer.Typer()

_ProposalArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A .sql, .py or .yaml proposal.")]


@app.command("instructions")
def instructions_command(root: WorkspaceOption = Path()) -> None:
    """Print the instructions for a coding agent that drives a run."""
    # The instructions are the same in any workspace. The option is accepted because every command takes it.
    folder = files("runner") / "agents" / "guides"
    guides = [(folder / name).read_text(encoding="utf-8") for name in _GUIDES]
    print("".join(guides), end="")


@app.command("profile")
def profile_command(
    expression: Annotated[str, typer.Argument(metavar="[EXPRESSION]", help="A column, or SQL of one row.")] = "",
    table: Annotated[str, typer.Option(metavar="NAME", help="base, features or a related table.")] = "base",
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Describe a column or an expression, on discovery rows."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_agents import open_discovery_tools

    with open_discovery_tools(paths) as (tools, view):
        answer = tools.profile(view, table, expression)
    if not answer.ok:
        raise RunnerError(answer.text)
    print(printable(answer.text))


@app.command("dry-run")
def dry_run_command(
    file: _ProposalArgument,
    screen: Annotated[bool, typer.Option("--screen", help="Also estimate its gain, on discovery rows.")] = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Try a proposal on a small sample. It uses no round."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_agents import open_discovery_tools, read_entry

    entry = read_entry(file)
    with open_discovery_tools(paths) as (tools, view):
        answer = tools.dry_run(view, entry)
        if not answer.ok:
            raise RunnerError(f"{file}: {answer.text}")
        print(printable(answer.text))
        if screen:
            estimate = tools.screen(view, entry)
            if not estimate.ok:
                raise RunnerError(estimate.text)
            print(printable(estimate.text))


@app.command("propose")
def propose_command(
    file: _ProposalArgument,
    wait: Annotated[bool, typer.Option(help="Wait for the verdict.")] = True,
    as_json: JsonOption = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Send a proposal to the live run, and print its verdict."""
    paths = Workspace(root).find(run)

    from runner.agent_host.brief_text import round_line
    from runner.commands.outside_agents import await_round, read_entry, send_proposal

    file_name = send_proposal(paths, read_entry(file))
    if not wait:
        print(json.dumps({"file": file_name}) if as_json else f"It is in the inbox as {file_name}.")
        return
    round_ = await_round(paths, file_name)
    if as_json:
        print(round_.model_dump_json(include=_VERDICT_FIELDS, indent=1))
    else:
        print(round_line(round_, _LONGEST_REASON).removeprefix("- "))


@app.command("rounds")
def rounds_command(
    numbers: Annotated[list[int] | None, typer.Argument(metavar="[N]...", help="Rounds to show whole.")] = None,
    search: Annotated[str, typer.Option(metavar="TEXT", help="List only the rounds that mention it.")] = "",
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Look up rounds as an agent may see them."""
    paths = Workspace(root).find(run)

    from runner.agent_host import lookup
    from runner.journal.replay import load_state

    print(printable(lookup.rounds(load_state(paths).rounds, numbers or [], search)))


@app.command("tools")
def tools_command(run: RunOption = None, root: WorkspaceOption = Path()) -> None:
    """List the tools that a proposal can name."""
    from runner.records.tools import catalogue

    workspace = Workspace(root)
    if run is None and len(workspace.run_names()) != 1:
        # With no one run to go by, there is no contract that could name tools of the user's own.
        print(catalogue({}))
        return

    from runner.commands.outside_agents import own_tools_of

    print(printable(catalogue(own_tools_of(workspace.find(run)))))
