"""The commands that work on a run's discovery rows: `profile`, `query`, `diagnose`, `dry-run` and `experiment`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from runner.cli.options import JsonOption, ProposalArgument, RunOption, WorkspaceOption
from runner.errors import RunnerError, suggestion
from runner.records.text import printable
from runner.records.workspace import Workspace

if TYPE_CHECKING:
    from runner.agents.service import ToolAnswer

app = typer.Typer()

_TableOption = Annotated[str, typer.Option(metavar="NAME", help="base, features or a related table.")]


def print_answer(answer: "ToolAnswer", place: str = "") -> None:
    """Print a tool's answer, or raise it as an error, which begins with the `place` that it is about."""
    if not answer.ok:
        raise RunnerError(f"{place}: {answer.text}" if place else answer.text)
    print(printable(answer.text))


@app.command("profile")
def profile_command(
    expression: Annotated[str, typer.Argument(metavar="[EXPRESSION]", help="A column, or SQL of one row.")] = "",
    table: _TableOption = "base",
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Describe a column or an expression, on discovery rows."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_toolbox import open_toolbox

    with open_toolbox(paths) as toolbox:
        print_answer(toolbox.profile(table, expression))


@app.command("query")
def query_command(
    by: Annotated[list[str], typer.Option(metavar="EXPRESSION", help="What to group by. Give it up to three times.")],
    mean: Annotated[str, typer.Option(metavar="EXPRESSION", help="An amount to average in each group.")] = "",
    where: Annotated[str, typer.Option(metavar="CONDITION", help="Only the rows that meet it.")] = "",
    table: _TableOption = "base",
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Give the size and the outcome of each group of a table's rows, on discovery rows."""
    paths = Workspace(root).find(run)

    from runner.agents.service import GroupedQuery
    from runner.commands.outside_toolbox import open_toolbox

    with open_toolbox(paths) as toolbox:
        print_answer(toolbox.query(GroupedQuery(table, tuple(by), mean, where)))


@app.command("diagnose")
def diagnose_command(
    topics: Annotated[
        list[str] | None, typer.Argument(metavar="[TOPIC]...", help="errors, interactions, unused or drift.")
    ] = None,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Say where the champion errs, what interacts in it, what it leaves unused and what drifts."""
    paths = Workspace(root).find(run)

    from runner.agents.service import Topic
    from runner.commands.outside_toolbox import open_toolbox

    known: dict[str, Topic] = {topic: topic for topic in get_args(Topic)}
    for topic in topics or ():
        if topic not in known:
            raise RunnerError(f'"{topic}" is not a topic. {suggestion(topic, known)}')
    with open_toolbox(paths) as toolbox:
        print_answer(toolbox.diagnose([known[topic] for topic in topics or ()]))


@app.command("dry-run")
def dry_run_command(
    file: ProposalArgument,
    screen: Annotated[bool, typer.Option("--screen", help="Also estimate its gain, on discovery rows.")] = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Try a proposal on a small sample. It uses no round."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_agents import read_entry
    from runner.commands.outside_toolbox import open_toolbox

    entry = read_entry(file)
    with open_toolbox(paths) as toolbox:
        print_answer(toolbox.discovery.dry_run(toolbox.current_view(), entry), str(file))
        if screen:
            print_answer(toolbox.screen(entry.written))


@app.command("experiment")
def experiment_command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Proposals or templates: .sql, .py or .yaml.")],
    as_json: JsonOption = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Cross-validate many variants at once, on discovery rows. It uses no round, and its time counts as the run's."""
    paths = Workspace(root).find(run)

    from runner.commands.outside_toolbox import experiment_with_files

    report, answer = experiment_with_files(paths, files)
    if as_json:
        print(json.dumps([result.as_json() for result in report.results], indent=1))
    else:
        print_answer(answer)
