"""The commands that follow a search: `compare`, `choose` and `refit`."""

from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import RunOption, WorkspaceOption
from runner.records.clock import awake_time
from runner.records.text import printable
from runner.records.workspace import Workspace

app = typer.Typer()


@app.command("compare")
def compare_command(run: RunOption = None, root: WorkspaceOption = Path()) -> None:
    """Measure a scorecard, a glass box, a monotone booster and fairer models beside the champion."""
    paths = Workspace(root).find(run)
    from runner.commands.alternatives import compare
    from runner.commands.progress import showing_steps
    from runner.reports import alternatives
    from runner.reports.evidence import evidence_so_far
    from runner.reports.markdown_rendering import as_markdown

    with showing_steps() as show:
        state = compare(paths, show)
    if evidence := evidence_so_far(paths, state):
        print(printable(as_markdown([*alternatives.simplicity(evidence), *alternatives.fairness(evidence)])), end="")


@app.command("choose")
def choose_command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An alternative on the model card, or a round's number.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the journal and the model card.")] = "",
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Journal your choice of a model, and then open the holdout for it and make it the final model."""
    began = awake_time()
    paths = Workspace(root).find(run)
    from runner.commands.alternatives import choose
    from runner.commands.progress import showing_progress

    with showing_progress() as progress:
        choose(paths, name, printable(reason), progress, began)


@app.command("refit")
def refit_command(
    rules: Annotated[Path, typer.Option(metavar="FILE", help="The contract of the new extract, with a new name.")],
    origin: Annotated[str, typer.Option("--from", metavar="RUN", help="The run whose final model is fitted again.")],
    root: WorkspaceOption = Path(),
) -> None:
    """Fit a run's recipe on a new extract, with no search, and compare the two models."""
    began = awake_time()
    from runner.commands.progress import showing_progress
    from runner.commands.refit import refit
    from runner.journal.replay import load_state
    from runner.reports.audit_sections import against_predecessor
    from runner.reports.evidence import evidence_so_far

    with showing_progress() as progress:
        paths = refit(rules, origin, Workspace(root), progress, began)
    evidence = evidence_so_far(paths, load_state(paths))
    if evidence and (comparison := against_predecessor(evidence)):
        print(printable(comparison))
