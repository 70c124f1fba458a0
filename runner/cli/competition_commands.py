"""The commands that lead from a folder of data to a graded submission: `init`, `grade`, `summary` and `submit`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from runner.cli.options import JsonOption, RunOption, WorkspaceOption
from runner.cli.printing import print_warnings
from runner.cli.summary_text import summary_text
from runner.errors import RunnerError
from runner.records.storage import write_json
from runner.records.text import one_line, printable
from runner.records.workspace import Workspace

app = typer.Typer()


def _file_option(help_text: str) -> Any:
    return typer.Option(metavar="FILE", help=help_text)


@app.command("init")
def init_command(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="The data.")] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of DIR: credit, house-prices or home-credit.")
    ] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="COL", help="What to predict. It may repeat.")] = None,
    train: Annotated[str | None, _file_option("The file in DIR that holds the target, if several do.")] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="A built-in metric, or file.py:function.")] = None,
    out: Annotated[Path | None, _file_option("By default, rules/NAME.yaml.")] = None,
    source: Annotated[str | None, typer.Option(metavar="kaggle:NAME", help="Fills DIR first, if it is empty.")] = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Draft a commented contract from a folder of data."""
    from runner.competitions import drafting

    guesses: list[str] = []
    if example and not (folder or target or train or metric or source):
        path = drafting.copy_example(example, root / "rules", out)
    elif folder and not example:
        path, guesses = drafting.draft(folder, root / "rules", out, target or [], metric, source, train)
    else:
        raise RunnerError("Name a folder of data, or else pass --example credit alone for a simulated lender.")

    if guesses:
        lines = [f"Wrote {path}. It holds these guesses:", *(f"  {guess}" for guess in guesses)]
    else:
        lines = [f"Wrote {path}."]
    lines.append(f"Next: runner check --rules {shlex.quote(str(path))}")
    print(printable("\n".join(lines)))


@app.command("grade")
def grade_command(
    submission: Annotated[Path | None, _file_option("In place of the run's.")] = None,
    rules: Annotated[Path | None, _file_option("A contract, in place of the run's.")] = None,
    answers: Annotated[Path | None, _file_option("In place of those in eval/ or private/.")] = None,
    leaderboard: Annotated[Path | None, _file_option("A CSV with a column `score`.")] = None,
    thresholds: Annotated[str | None, typer.Option(metavar="GOLD,SILVER,BRONZE[,MEDIAN]")] = None,
    # The report is always JSON. The flag is accepted, and changes nothing.
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Score a submission against the answers, and print the report as JSON."""
    from runner.competitions import grading
    from runner.data.snapshots import reading_snapshots
    from runner.evaluation.own_metric_traits import with_metric_traits
    from runner.journal.replay import load_contract_in, load_state, recorded_contract

    workspace = Workspace(root)
    if rules:
        file = load_contract_in(workspace, rules, {})
        run = file.contract.name
    else:
        paths = workspace.find(run)
        file = recorded_contract(paths, load_state(paths))

    marking = grading.GradingOptions(answers, leaderboard, thresholds)
    with reading_snapshots(file, workspace) as file:
        report = grading.grade(with_metric_traits(file), submission or workspace.find(run).submission, marking)
    if not submission:
        # Only the grade of the run's own submission is kept with the run.
        write_json(workspace.find(run).grade, report)
    print_warnings(report["warnings"])
    print(json.dumps(report, indent=1))


@app.command("summary")
def summary_command(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Workspaces, or their folder.")
    ] = None,
    as_json: JsonOption = False,
    root: WorkspaceOption = Path(),
) -> None:
    """Table many runs: valid submissions, scores and medals."""
    from runner.competitions.summary import summarise

    summary = summarise(folders or [root])
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        print(summary_text(summary))


@app.command("submit")
def submit_command(
    competition: Annotated[str | None, typer.Option(metavar="NAME", help="By default, that of data.source.")] = None,
    message: Annotated[str | None, typer.Option(metavar="TEXT", help="Shown beside it on Kaggle.")] = None,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Send the run's submission to Kaggle."""
    paths = Workspace(root).find(run)

    from runner.competitions.submission_checker import SubmissionChecker
    from runner.data import kaggle_client
    from runner.journal.replay import load_state, recorded_contract

    state = load_state(paths)
    file = recorded_contract(paths, state)
    if not competition:
        source = file.contract.data.source or ""
        if not source.startswith("kaggle:"):
            raise RunnerError(f'Run "{paths.name}" has no `data.source: kaggle:NAME`. Pass --competition NAME.')
        competition = source.removeprefix("kaggle:")
    _, faults = SubmissionChecker(file).read(paths.submission)
    if faults:
        raise RunnerError(f"{paths.submission}: it is not valid, and was not sent. {' '.join(faults)}")
    if not state.finished:
        print_warnings(["the run has not finished, so this is not its final model's submission."])
    reply = kaggle_client.submit(competition, paths.submission, message or f"runner: {paths.name}")
    print(one_line(f"Sent {paths.submission} to {competition}. {reply}"))
