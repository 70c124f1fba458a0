"""The commands with which an outside agent, or a person, reads about a run and proposes.

They are `instructions`, `brief`, `description`, `propose`, `wait`, `rounds`, `tools` and `mcp`.
"""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.laboratory_commands import print_answer
from runner.cli.options import JsonOption, ProposalArgument, RunOption, WorkspaceOption
from runner.errors import RunnerError
from runner.records.text import printable
from runner.records.workspace import Workspace

_VERDICT_FIELDS = {"round", "verdict", "rule", "reason", "score", "gain", "stderr", "champion", "added"}
"""The fields of a round's event that `propose --json` prints."""

app = typer.Typer()


@app.command("instructions")
def instructions_command(root: WorkspaceOption = Path()) -> None:
    """Print the instructions for a coding agent that drives a run."""
    # The instructions are the same in any workspace. The option is accepted because every command takes it.
    from runner.agents.guide import FOR_ANY_OUTSIDE_AGENT, read_guides

    print(read_guides("guides/commands.md", *FOR_ANY_OUTSIDE_AGENT), end="")


@app.command("brief")
def brief_command(run: RunOption = None, root: WorkspaceOption = Path()) -> None:
    """Print all that an agent is told of the run, and the time that it has left."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_agents import read_brief

    print(printable(read_brief(paths)))


@app.command("description")
def description_command(
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only the passages that mention it.")] = "",
    page: Annotated[int, typer.Option(metavar="N", help="Which page of a long text.")] = 1,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Print the data's whole description and its dictionary."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_agents import read_about_data

    print_answer(read_about_data(paths, search, page))


@app.command("propose")
def propose_command(
    file: ProposalArgument,
    wait: Annotated[bool, typer.Option(help="Wait for the verdict.")] = True,
    as_json: JsonOption = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Send a proposal to the live run, and print its verdict."""
    paths = Workspace(root).find(run)

    from runner.agent_host.diagnosis_text import diagnosis_lines
    from runner.commands.outside_agents import await_round, read_entry, send_proposal, verdict_in_words

    file_name = send_proposal(paths, read_entry(file))
    if not wait:
        print(json.dumps({"file": file_name}) if as_json else f"It is in the inbox as {file_name}.")
        return
    round_, state = await_round(paths, file_name)
    if as_json:
        verdict = round_.model_dump(mode="json", include=_VERDICT_FIELDS)
        print(json.dumps(verdict | {"diagnosis": diagnosis_lines(round_, state)}, indent=1))
    else:
        print(printable(verdict_in_words(round_, state)))


@app.command("wait")
def wait_command(
    after: Annotated[int | None, typer.Option(metavar="N", min=0, help="The latest round that you know of.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", min=0, help="The longest that it waits.")] = None,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Wait for a verdict on a proposal from outside, or for a promotion, and print it."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_agents import SECONDS_TO_WAIT, await_news

    print(printable(await_news(paths, after, SECONDS_TO_WAIT if seconds is None else seconds)))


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

    print(printable(lookup.rounds(load_state(paths), numbers or [], search)))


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
    from runner.journal.replay import load_state

    paths = workspace.find(run)
    print(printable(catalogue(own_tools_of(paths, load_state(paths)))))


@app.command("mcp")
def mcp_command(run: RunOption = None, root: WorkspaceOption = Path()) -> None:
    """Serve the brief and every tool to a coding agent, by the Model Context Protocol on stdio."""
    if find_spec("mcp") is None:
        raise RunnerError("`runner mcp` needs the MCP SDK. Run: pip install 'governed-runner[mcp]'.")

    from runner.commands.mcp_server import serve

    serve(Workspace(root), run)
