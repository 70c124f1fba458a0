"""The commands that drive a run: `start`, `check`, `status`, `nudge` and `stop`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import JsonOption, RunOption, WorkspaceOption
from runner.records.clock import awake_time
from runner.records.text import printable
from runner.records.workspace import Workspace

_BEGAN = awake_time()
"""When the command began. It is taken before the slow imports, so that they count toward `max_time`."""

app = typer.Typer()

_RulesOption = Annotated[Path, typer.Option(metavar="FILE", help="The contract.")]


@app.command("start")
def start_command(
    rules: _RulesOption,
    agent: Annotated[str | None, typer.Option(metavar="KIND", help="builtin, claude, outside, files or auto.")] = None,
    max_rounds: Annotated[int | None, typer.Option(metavar="N", help="In place of stopping.max_rounds.")] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="In place of stopping.max_time, such as 2m.")
    ] = None,
    origin: Annotated[str | None, typer.Option("--from", metavar="RUN", help="Begin from that run's champion.")] = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Start the run, or resume it. Raising a limit extends a finished run."""
    from runner.journal.replay import load_contract_in

    file = load_contract_in(Workspace(root), rules, {"agent": agent, "max_rounds": max_rounds, "max_time": max_time})

    from runner.commands.progress import showing_progress
    from runner.supervisor.starting import start_run

    with showing_progress() as progress:
        start_run(file, Workspace(root), origin, progress, _BEGAN)


@app.command("check")
def check_command(rules: _RulesOption, root: WorkspaceOption = Path()) -> None:
    """Validate the contract and its data, and print what was understood."""
    from runner.journal.replay import load_contract_in

    workspace = Workspace(root)
    file = load_contract_in(workspace, rules, {})

    from runner.commands.check import check_report
    from runner.commands.progress import showing_steps
    from runner.data.snapshots import reading_snapshots

    with reading_snapshots(file, workspace) as file, showing_steps() as show:
        report = check_report(file, workspace, show)
    sections = ["\n  ".join([title, *lines]) for title, lines in report.items()]
    print(printable("\n\n".join(sections)))


@app.command("status")
def status_command(as_json: JsonOption = False, run: RunOption = None, root: WorkspaceOption = Path()) -> None:
    """Show where a run stands."""
    from runner.cli.status_text import status_text
    from runner.commands.status import status_of
    from runner.journal.replay import load_state

    paths = Workspace(root).find(run)
    state = load_state(paths)
    status = status_of(paths, state)
    if as_json:
        print(json.dumps(status, indent=1))
    else:
        print(printable(status_text(paths, state, status)))


@app.command("nudge")
def nudge_command(
    words: Annotated[list[str], typer.Argument(metavar="TEXT")], run: RunOption = None, root: WorkspaceOption = Path()
) -> None:
    """Tell the agent where to look."""
    from runner.inbox.folder import drop_nudge
    from runner.supervisor.lock import holder

    workspace = Workspace(root)
    live_run = holder(workspace)
    # A live run may not have journaled its start yet.
    if live_run and run in (None, live_run.name):
        message = f'The nudge is in the inbox. Run "{live_run.name}" reads it before its next round.'
    elif run:
        message = f'The nudge waits in the inbox for run "{workspace.find(run).name}", which reads it when it goes on.'
    elif not workspace.run_names() and root.is_dir():
        message = f"There is no run here yet. The nudge waits in {workspace.inbox} for the first one."
    else:
        name = workspace.find(None).name
        message = (
            f'The nudge is in the inbox. Run "{name}" reads it when it is started again, unless another starts first.'
        )
    drop_nudge(workspace, " ".join(words), run)
    print(message)


@app.command("stop")
def stop_command(run: RunOption = None, root: WorkspaceOption = Path()) -> None:
    """Finish the run: open the holdout and write the final model."""
    from runner.inbox.controls import send_control
    from runner.journal.replay import load_state
    from runner.supervisor.lock import holder

    workspace = Workspace(root)
    live_run = holder(workspace)
    if live_run and run in (None, live_run.name):
        send_control(workspace, "stop", live_run.name, live_run.pid)
        print(
            f'Asked run "{live_run.name}" (process {live_run.pid}) to stop. '
            "It opens the holdout and writes the final model."
        )
        return
    paths = workspace.find(run)
    if load_state(paths).finished:
        print(f'Run "{paths.name}" has already finished.')
        return

    from runner.commands.progress import showing_progress
    from runner.supervisor.starting import finish_suspended

    with showing_progress() as progress:
        finish_suspended(paths, progress, _BEGAN)
