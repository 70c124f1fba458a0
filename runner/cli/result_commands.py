"""The commands that use a run's results: `predict`, `ui`, `report` and `verify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from runner.cli.options import RunOption, WorkspaceOption
from runner.cli.printing import print_warnings
from runner.errors import RunnerError
from runner.records.text import printable
from runner.records.workspace import Workspace

app = typer.Typer()


@app.command("predict")
def predict_command(
    input_file: Annotated[
        str, typer.Option("--input", metavar="FILE", help="The rows to score: a file, a table or a query.")
    ],
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write the predictions: CSV, .parquet or a table.")],
    table_options: Annotated[
        list[str] | None, typer.Option("--table", metavar="NAME=FILE", help="A newer copy of a related table.")
    ] = None,
    reasons: Annotated[int, typer.Option(metavar="N", help="Add each row's main adverse reasons.")] = 0,
    points: Annotated[bool, typer.Option("--points", help="Add each row's points on a scorecard.")] = False,
    grades: Annotated[bool, typer.Option("--grades", help="Add each row's grade on the master scale.")] = False,
    round_number: Annotated[
        int | None, typer.Option("--round", metavar="N", help="Fit and use that round's recipe.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse input that gets a warning.")] = False,
    if_exists: Annotated[
        Literal["fail", "append", "replace"], typer.Option(help="What to do if --out is a table that exists.")
    ] = "fail",
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Score new rows with the final model."""
    paths = Workspace(root).find(run)

    from runner.commands.output_files import check_output_path, write_predictions
    from runner.commands.output_tables import check_output_table, write_predictions_to_table
    from runner.commands.predict import predict
    from runner.commands.prediction_sources import checked_address
    from runner.commands.progress import showing_steps
    from runner.contract.addresses import database_at, label_of
    from runner.features.new_rows import files_by_table
    from runner.serving.extras import Extras

    table_files = files_by_table(table_options or [])
    inputs = [
        checked_address(input_file, "--input"),
        *(checked_address(file, "--table") for file in table_files.values()),
    ]
    out_table = database_at(checked_address(out, "--out"))
    if out_table:
        check_output_table(paths, out_table, inputs, if_exists)
    elif if_exists != "fail":
        raise RunnerError(f"{out}: --if-exists is for a table, and this is a file. Leave it out.")
    else:
        check_output_path(paths, Path(out), inputs)
    with showing_steps() as show:
        extras = Extras(reasons, points, grades)
        predicted = predict(paths, input_file, table_files, extras, round_number, "--strict" if strict else None, show)
    print_warnings(predicted.warnings)
    if out_table:
        write_predictions_to_table(predicted, out_table, if_exists)
    else:
        write_predictions(predicted.predictions, Path(out))
    count = predicted.predictions.height
    print(printable(f"Wrote {count:,} predictions from round {predicted.model.manifest.round} to {label_of(out)}."))


@app.command("ui")
def ui_command(
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="By default 8765, or a free one.")
    ] = None,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Serve a live page of the workspace's runs, on 127.0.0.1."""
    from runner.ui.server import open_server

    workspace = Workspace(root)
    if not root.is_dir():
        raise RunnerError(f"{root}: there is no such folder. Check --workspace.")
    fragment = f"#{workspace.find(run).name}" if run else ""
    with open_server(workspace, port) as server:
        print(f"http://127.0.0.1:{server.server_port}/{fragment}\nCtrl-C closes the page, and leaves any run going.")
        server.serve_forever()


@app.command("report")
def report_command(
    format_: Annotated[
        Literal["html", "docx"], typer.Option("--format", help="With docx, the model card is also written for Word.")
    ] = "html",
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Write the report, the model card and the phase reports."""
    paths = Workspace(root).find(run)

    from runner.journal.replay import load_state
    from runner.reports.writing import write_report, write_word_card
    from runner.rounds.files import RoundFiles

    state = load_state(paths)
    if not state.rounds:
        raise RunnerError(f'Run "{paths.name}" has no baseline yet. Try again after its round 0.')
    if state.stops:
        last_stop = state.stops[-1]
        paths.check_model(last_stop.model, last_stop.files)
    champion = RoundFiles(paths).recipe(state.champion)
    if format_ == "docx":
        print(f"Wrote {write_word_card(paths, state, champion)}.")
    write_report(paths, state, champion)
    print(f"Wrote {paths.report}, with report.md, model-card.html and phases/ beside it.")


@app.command("verify")
def verify_command(run: RunOption = None, root: WorkspaceOption = Path()) -> None:
    """Check the journal's chain and every verdict, and rebuild the champion."""
    paths = Workspace(root).find(run)

    from runner.commands.verify import verify

    verify(paths, say=lambda finding: print(printable(finding)))
    print(f'Run "{paths.name}" is verified.')
