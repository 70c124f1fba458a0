"""The commands that lead from a folder of data to a graded submission."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from runner.cli.options import Folder, RunName
from runner.errors import RunnerError
from runner.records.text import figure, one_line, printable
from runner.records.workspace import Workspace, write_json

app = typer.Typer()
_COLUMNS = {
    "competition_id": "competition",
    "runs": "runs",
    "valid_rate": "valid",
    "mean_score": "mean score",
    "gold_medal": "gold",
    "silver_medal": "silver",
    "bronze_medal": "bronze",
    "above_median": "above median",
    "comprehensive_score": "comprehensive",
}


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@app.command()
def init(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="The data.")] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of DIR: credit, house-prices or home-credit.")
    ] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="COL", help="What to predict. It may repeat.")] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="A built-in metric, or file.py:function.")] = None,
    out: Annotated[Path | None, _file("By default, rules/NAME.yaml.")] = None,
    source: Annotated[str | None, typer.Option(metavar="kaggle:NAME", help="Fills DIR first, if it is empty.")] = None,
    workspace: Folder = Path(),
) -> None:
    """Draft a commented contract from a folder of data."""
    from runner.competitions import drafting

    if example and not (folder or target or metric or source):
        path, guesses = drafting.copy_example(example, workspace / "rules", out), list[str]()
    elif folder and not example:
        path, guesses = drafting.draft(folder, workspace / "rules", out, target or [], metric, source)
    else:
        raise RunnerError("Name a folder of data, or else pass --example credit alone for a simulated lender.")
    lines = [f"Wrote {path}." + " It holds these guesses:" * bool(guesses), *(f"  {guess}" for guess in guesses)]
    print(printable("\n".join([*lines, f"Next: runner check --rules {shlex.quote(str(path))}"])))


@app.command()
def grade(
    submission: Annotated[Path | None, _file("In place of the run's.")] = None,
    rules: Annotated[Path | None, _file("A contract, in place of the run's.")] = None,
    answers: Annotated[Path | None, _file("In place of those in eval/ or private/.")] = None,
    leaderboard: Annotated[Path | None, _file("A CSV with a column `score`.")] = None,
    thresholds: Annotated[str | None, typer.Option(metavar="GOLD,SILVER,BRONZE[,MEDIAN]")] = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Score a submission against the answers, and print the report as JSON."""
    from runner.competitions import grading
    from runner.contract.loading import load_contract
    from runner.evaluation.own_metric_traits import settled
    from runner.journal.replay import load_state, recorded_contract

    file, here = settled(load_contract(rules)) if rules else None, Workspace(workspace)
    paths = None if file and submission else here.find(file.contract.name if file else run)
    if paths:
        file = file or recorded_contract(paths, load_state(paths))
    assert file is not None
    graded = submission or (paths.submission if paths else Path())
    report = grading.grade(file, graded, grading.Marking(answers, leaderboard, thresholds))
    if paths and not submission:
        write_json(paths.grade, report)
    for warning in report["warnings"]:
        print(f"Warning: {printable(warning)}", file=sys.stderr)
    print(json.dumps(report, indent=1))


@app.command()
def summary(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Workspaces, or their folder.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    workspace: Folder = Path(),
) -> None:
    """Table many runs: valid submissions, scores and medals."""
    from runner.competitions.tally import summarise

    found = summarise(folders or [workspace])
    if as_json:
        print(json.dumps(found, indent=1))
        return
    rows = [*found["competitions"], found["overall"] | {"competition_id": "overall"}]
    table = [list(_COLUMNS.values()), *([_cell(key, row[key]) for key in _COLUMNS] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for first, *rest in table:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
    for own in (own for own in found["runs"] if own["faults"]):
        print(one_line(f"Not valid: {own['run']}: {own['faults'][0]}"))


@app.command()
def submit(
    competition: Annotated[str | None, typer.Option(metavar="NAME", help="By default, that of data.source.")] = None,
    message: Annotated[str | None, typer.Option(metavar="TEXT", help="Shown beside it on Kaggle.")] = None,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Send the run's submission to Kaggle."""
    paths = Workspace(workspace).find(run)
    from runner.competitions.answers import Examiner
    from runner.data import kaggle_client
    from runner.journal.replay import load_state, recorded_contract

    file = recorded_contract(paths, state := load_state(paths))
    if not (name := competition or (file.contract.data.source or "").partition("kaggle:")[2]):
        raise RunnerError(f'Run "{paths.name}" has no `data.source: kaggle:NAME`. Pass --competition NAME.')
    if faults := Examiner(file).read(paths.submission)[1]:
        raise RunnerError(f"{paths.submission}: it is not valid, and was not sent. {' '.join(faults)}")
    if not state.finished:
        print("Warning: the run has not finished, so this is not its final model's submission.", file=sys.stderr)
    reply = kaggle_client.submit(name, paths.submission, message or f"runner: {paths.name}")
    print(one_line(f"Sent {paths.submission} to {name}. {reply}"))


def _cell(key: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0%}" if key == "valid_rate" else figure(value)
    return "" if value is None else one_line(str(value))
