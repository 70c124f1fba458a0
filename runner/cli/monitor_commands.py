"""The command `monitor`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import JsonOption, RunOption, WorkspaceOption
from runner.cli.printing import print_warnings
from runner.records.text import one_line
from runner.records.workspace import Workspace

_EXIT_FLAGGED = 3

app = typer.Typer()


@app.command("monitor")
def monitor_command(
    input_file: Annotated[
        str, typer.Option("--input", metavar="FILE", help="Later rows, with or without outcomes: a file or a table.")
    ],
    table_options: Annotated[
        list[str] | None, typer.Option("--table", metavar="NAME=FILE", help="A newer copy of a related table.")
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="The day on which outcomes were extracted. By default, today.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Compare only the rows from this day on.")] = None,
    max_psi: Annotated[
        float | None, typer.Option(metavar="X", help="The PSI from which a shift is flagged. By default 0.1.")
    ] = None,
    fail_on_flag: Annotated[
        bool, typer.Option("--fail-on-flag", "--fail-on-drift", help="Exit 3 if drift or an outcome is flagged.")
    ] = False,
    as_json: JsonOption = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Compare later rows with training, and their outcomes with the holdout."""
    paths = Workspace(root).find(run)

    from runner.commands.prediction_sources import checked_address
    from runner.commands.progress import showing_steps
    from runner.features.new_rows import files_by_table
    from runner.monitoring.monitor import monitor
    from runner.monitoring.options import MonitorOptions

    checked_address(input_file, "--input")
    table_files = files_by_table(table_options or [])
    for file in table_files.values():
        checked_address(file, "--table")
    options = MonitorOptions(as_of, since, max_psi)
    if as_json:
        monitored = monitor(paths, input_file, table_files, options)
    else:
        with showing_steps() as show:
            monitored = monitor(paths, input_file, table_files, options, show)

    findings = monitored.findings
    print_warnings(findings.warnings)
    if as_json:
        print(json.dumps(monitored.as_json(), indent=1, allow_nan=False))
    else:
        for line in (findings.rows_in_words(), *findings.scores_in_words(), findings.conclusion()):
            print(one_line(line))
        for line in findings.flags_in_words():
            print(f"  {one_line(line)}")
        print(one_line(f"Wrote {paths.monitoring_page}."))
    if fail_on_flag and findings.flags:
        raise typer.Exit(_EXIT_FLAGGED)
