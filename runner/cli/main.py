"""The commands. Each imports what it needs when it runs, so that `--help` and `status` answer at once."""

import json
import signal
import sys
import time
from pathlib import Path
from types import FrameType
from typing import Annotated

import typer

from runner.cli import competing, research, reviewing
from runner.cli.options import Folder, RunName
from runner.errors import DiskFull, RoundEnded, RunnerError
from runner.records.text import printable
from runner.records.workspace import Workspace, write_whole

_BEGAN = time.monotonic()

app = typer.Typer(
    help="Improves a tabular model overnight. The agent proposes; only the supervisor measures.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Rules = Annotated[Path, typer.Option(metavar="FILE", help="The contract.")]


@app.command()
def start(
    rules: Rules,
    agent: Annotated[str | None, typer.Option(metavar="KIND", help="builtin, claude, files or auto.")] = None,
    max_rounds: Annotated[int | None, typer.Option(metavar="N", help="In place of stopping.max_rounds.")] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="In place of stopping.max_time, such as 2m.")
    ] = None,
    origin: Annotated[str | None, typer.Option("--from", metavar="RUN", help="Begin from that run's champion.")] = None,
    workspace: Folder = Path(),
) -> None:
    """Start the run, or resume it. Raising a limit extends a finished run."""
    from runner.contract.loading import load_contract

    file = load_contract(rules, {"agent": agent, "max_rounds": max_rounds, "max_time": max_time})
    from runner.cli.progress import showing_progress
    from runner.supervisor.starting import start_run

    with showing_progress() as progress:
        start_run(file, Workspace(workspace), origin, progress, _BEGAN)


@app.command()
def check(rules: Rules, workspace: Folder = Path()) -> None:
    """Validate the contract and its data, and print what was understood."""
    from runner.contract.amending import check_amendment
    from runner.contract.loading import load_contract

    file = load_contract(rules)
    from runner.commands.check import check_report
    from runner.evaluation.own_metric_traits import settled
    from runner.journal.replay import load_state

    here, file = Workspace(workspace), settled(file)
    state = load_state(here.find(file.contract.name)) if file.contract.name in here.run_names() else None
    if state is not None:
        with file.locating():
            check_amendment(state.contract, file.contract)
    sections = check_report(file, here, state)
    print("\n\n".join("\n  ".join(map(printable, [title, *lines])) for title, lines in sections.items()))


@app.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Show where a run stands."""
    from runner.cli.status_text import status_text
    from runner.commands.status import status_of

    found = status_of(Workspace(workspace).find(run))
    print(json.dumps(found, indent=1) if as_json else printable(status_text(found)))


@app.command()
def nudge(
    text: Annotated[list[str], typer.Argument(metavar="TEXT")], run: RunName = None, workspace: Folder = Path()
) -> None:
    """Tell the agent where to look."""
    from runner.inbox.folder import drop_nudge
    from runner.supervisor.lock import holder

    here = Workspace(workspace)
    live = holder(here)
    if not (live or run or here.run_names()) and workspace.is_dir():
        drop_nudge(here, " ".join(text))
        print(f"There is no run here yet. The nudge waits in {here.inbox} for the first one.")
        return
    name = live.name if live and run in (None, live.name) else here.find(run).name
    if live and live.name != name:
        raise RunnerError(f'Run "{live.name}" is live here and would take the nudge. Send it once "{name}" is running.')
    drop_nudge(here, " ".join(text))
    print(
        "The nudge is in the inbox. "
        f'Run "{name}" reads it {"before its next round" if live else "when it is started again"}.'
    )


@app.command()
def stop(run: RunName = None, workspace: Folder = Path()) -> None:
    """Finish the run: open the holdout and write the final model."""
    from runner.journal.replay import load_state
    from runner.supervisor.lock import holder

    here = Workspace(workspace)
    live = holder(here)
    if live and run in (None, live.name):
        write_whole(here.inbox / "stop", b"")
        print(f'Asked run "{live.name}" (process {live.pid}) to stop. It opens the holdout and writes the final model.')
        return
    paths = here.find(run)
    if load_state(paths).finished:
        print(f'Run "{paths.name}" has already finished.')
        return
    from runner.cli.progress import showing_progress
    from runner.supervisor.starting import finish_suspended

    with showing_progress() as progress:
        finish_suspended(paths, progress, _BEGAN)


@app.command()
def predict(
    rows: Annotated[str, typer.Option("--input", metavar="FILE", help="The rows to score.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the predictions, as CSV or .parquet.")],
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="A newer copy of a related table.")
    ] = None,
    reasons: Annotated[int, typer.Option(metavar="N", help="Add each row's main adverse reasons.")] = 0,
    round_: Annotated[int | None, typer.Option("--round", metavar="N", help="Fit and use that round's recipe.")] = None,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Score new rows with the final model."""
    paths, tables = Workspace(workspace).find(run), dict(given.partition("=")[::2] for given in table or [])
    if bare := [name for name, path in tables.items() if not path]:
        raise RunnerError(f'--table takes NAME=FILE, and got "{bare[0]}".')
    from runner.commands import predict

    predict.check_out(paths, out, [rows, *tables.values()])
    model, predictions, notes = predict.predict(paths, predict.file_reader(rows), tables, round_, reasons)
    for note in notes:
        print(f"Warning: {printable(note)}", file=sys.stderr)
    predict.write_predictions(predictions, out)
    print(printable(f"Wrote {predictions.height:,} predictions from round {model.manifest.round} to {out}."))


app.add_typer(reviewing.app)
app.add_typer(competing.app)
app.add_typer(research.app)


def main() -> None:
    signalled = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal signalled
        signalled = True
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    try:
        app(prog_name="runner")
    except RunnerError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(1 if isinstance(error, DiskFull) else 2)
    except RoundEnded as error:
        # Only work that the run cannot do without, such as its baseline, gets here.
        print(printable(f"A model that the run needs could not be fitted. {error}\n{error.log}"), file=sys.stderr)
        sys.exit(1)
    except BaseException as error:
        # DuckDB turns an interrupt into an error of its own.
        if signalled or isinstance(error, KeyboardInterrupt):
            sys.exit(130)
        if isinstance(error, OSError) and error.strerror:
            sys.exit(printable(f"{error.filename or 'The system refused'}: {error.strerror}."))
        raise
