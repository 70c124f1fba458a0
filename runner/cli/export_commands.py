"""The command `export`, in each of its formats."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import RunOption, WorkspaceOption
from runner.cli.printing import print_warnings
from runner.errors import RunnerError, counted
from runner.records.workspace import RunPaths, Workspace

app = typer.Typer()


class ExportFormat(StrEnum):
    """The forms in which a final model can leave."""

    folder = "folder"
    sql = "sql"
    mlflow = "mlflow"


@app.command("export")
def export_command(
    out: Annotated[Path | None, typer.Option(metavar="PATH", help="By default, in the run's folder.")] = None,
    export_format: Annotated[
        ExportFormat | None,
        typer.Option("--format", help="A folder with a script (the default), one query, or MLflow."),
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="For SQL: duckdb (the default) or postgres.")
    ] = None,
    points: Annotated[bool, typer.Option("--points", help="For SQL: add a scorecard's points.")] = False,
    grades: Annotated[bool, typer.Option("--grades", help="For SQL: add each row's grade.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="For SQL: return this column of `base` too.")
    ] = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Write the feature matrix, as CSV or .parquet.")] = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Write the final model as a folder that scores without runner, as one SQL query, or for MLflow."""
    for_sql = {"--dialect": dialect, "--points": points, "--grades": grades, "--keep": keep}
    _check_options(export_format, out, matrix, [option for option, value in for_sql.items() if value])
    paths = Workspace(root).find(run)
    if matrix:
        _write_matrix(paths, out)
    elif export_format == ExportFormat.sql:
        _write_query(paths, out or paths.folder / "model.sql", dialect or "duckdb", points, grades, keep or [])
    elif export_format == ExportFormat.mlflow:
        _write_mlflow_model(paths, out or paths.folder / "mlflow")
    else:
        _write_scoring_folder(paths, out or paths.folder / "export")


def _check_options(export_format: ExportFormat | None, out: Path | None, matrix: bool, for_sql: list[str]) -> None:
    if matrix and export_format:
        raise RunnerError("--matrix writes rows, and --format a model. Give one of them.")
    if for_sql and export_format != ExportFormat.sql:
        raise RunnerError(f"{for_sql[0]} is for --format sql. Give that, or leave {for_sql[0]} out.")
    if out and out.suffix.lower() == ".sql" and export_format != ExportFormat.sql:
        raise RunnerError(f"{out}: only --format sql writes a query. Give that, or choose another --out.")


def _write_matrix(paths: RunPaths, out: Path | None) -> None:
    """Write the feature matrix to `out`, which may name the file or the folder that it goes in."""
    from runner.export.matrix import export_matrix

    if out is None:
        out = paths.folder / "matrix.csv"
    elif out.is_dir() or not out.suffix:
        out = out / "matrix.csv"
    if out.exists():
        may_overwrite = out.parent == paths.folder and not paths.is_record(out)
        if not may_overwrite:
            raise RunnerError(f"{out}: it exists already. Choose another --out, or remove it.")
    matrix = export_matrix(paths, out)
    print(f"Wrote {counted(matrix.height, 'row')} to {out}.")


def _write_scoring_folder(paths: RunPaths, out: Path) -> None:
    from runner.export.folder import export

    model, warnings = export(paths, out)
    print_warnings(warnings)
    print(f"Wrote the model of round {model.manifest.round} to {out}. Its README.md says how to score with it.")


def _write_query(paths: RunPaths, out: Path, dialect: str, points: bool, grades: bool, keep: list[str]) -> None:
    from runner.export.sql.file import dialect_named, export_sql
    from runner.serving.extras import Extras

    written = export_sql(paths, out, dialect_named(dialect), Extras(points=points, grades=grades), keep)
    print_warnings(written.warnings)
    print(
        f"Wrote the model of round {written.model.manifest.round} to {out}, as one query for {written.dialect.title}. "
        "Its first lines say which tables it reads."
    )
    if trial := written.trial:
        print(
            f"On {counted(trial.rows, 'row')} of the run, its form for DuckDB differs from `predict` by at most "
            f"{trial.largest_difference:.0e}."
        )


def _write_mlflow_model(paths: RunPaths, out: Path) -> None:
    from runner.export.mlflow_model import export_mlflow

    model, warnings = export_mlflow(paths, out)
    print_warnings(warnings)
    print(f"Wrote the model of round {model.manifest.round} to {out}, for MLflow.")
