"""The commands for the morning after: see a run, check it, and ship it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import Folder, RunName
from runner.errors import RunnerError, counted
from runner.records.text import printable
from runner.records.workspace import Workspace

app = typer.Typer()


@app.command()
def ui(
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="By default 8765, or a free one.")
    ] = None,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Serve a live page of the workspace's runs, on 127.0.0.1."""
    from runner.ui.server import open_server

    here = Workspace(workspace)
    if not workspace.is_dir():
        raise RunnerError(f"{workspace}: there is no such folder. Check --workspace.")
    start = f"#{here.find(run).name}" if run else ""
    with open_server(here, port) as server:
        print(f"http://127.0.0.1:{server.server_port}/{start}\nCtrl-C closes the page, and leaves any run going.")
        server.serve_forever()


@app.command()
def report(run: RunName = None, workspace: Folder = Path()) -> None:
    """Write the report, the model card and the phase reports."""
    paths = Workspace(workspace).find(run)
    from runner.journal.replay import load_state
    from runner.reports.writing import write_report
    from runner.rounds.files import RoundFiles

    if not (state := load_state(paths)).rounds:
        raise RunnerError(f'Run "{paths.name}" has no baseline yet. Try again after its round 0.')
    for stop in state.stops[-1:]:
        paths.check_model(stop.model, stop.files)
    write_report(paths, state, RoundFiles(paths).recipe(state.champion))
    print(f"Wrote {paths.report}, with report.md, model-card.html and phases/ beside it.")


@app.command()
def export(
    out: Annotated[Path | None, typer.Option(metavar="PATH", help="By default, in the run's folder.")] = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Write the feature matrix, as CSV or .parquet.")] = False,
    run: RunName = None,
    workspace: Folder = Path(),
) -> None:
    """Write a folder that scores without runner."""
    paths = Workspace(workspace).find(run)
    if matrix:
        from runner.export.matrix import export_matrix

        out = out if out and out.suffix and not out.is_dir() else (out or paths.folder) / "matrix.csv"
        if out.exists() and (out.parent != paths.folder or paths.is_record(out)):
            raise RunnerError(f"{out}: it exists already. Choose another --out, or remove it.")
        print(f"Wrote {counted(export_matrix(paths, out).height, 'row')} to {out}.")
        return
    from runner.export import folder

    model, notes = folder.export(paths, out := out or paths.folder / "export")
    for note in notes:
        print(f"Warning: {printable(note)}", file=sys.stderr)
    print(f"Wrote the model of round {model.manifest.round} to {out}. Its README.md says how to score with it.")


@app.command()
def verify(run: RunName = None, workspace: Folder = Path()) -> None:
    """Check the journal's chain and every verdict, and rebuild the champion."""
    paths = Workspace(workspace).find(run)
    from runner.commands import verify

    verify.verify(paths, lambda finding: print(printable(finding)))
    print(f'Run "{paths.name}" is verified.')
