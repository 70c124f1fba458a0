"""The command `export`, in each of its formats."""

from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import RunOption, WorkspaceOption
from runner.cli.printing import print_warnings
from runner.errors import RunnerError, counted
from runner.records.workspace import RunPaths, Workspace

app = typer.Typer()


@app.command("export")
def export_command(
    out: Annotated[Path | None, typer.Option(metavar="PATH", help="By default, in the run's folder.")] = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Write the feature matrix, as CSV or .parquet.")] = False,
    run: RunOption = None,
    root: WorkspaceOption = Path(),
) -> None:
    """Write a folder that scores without runner."""
    paths = Workspace(root).find(run)
    if matrix:
        _write_matrix(paths, out)
    else:
        _write_scoring_folder(paths, out or paths.folder / "export")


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
