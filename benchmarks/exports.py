"""An export in a clean environment against `predict`, for the batch and for rows alone. It also runs `verify`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from competitions import runner


def gap(workspace: Path, python: Path, rows: Path) -> tuple[float, pl.Series]:
    """Return the largest difference between the export's scores and those of `predict`, and the export's scores."""
    ours = workspace / "predict.parquet"
    theirs = workspace / "export.parquet"
    runner(workspace, "predict", "--input", rows, "--out", ours)
    command = [python, "score.py", "--input", rows, "--out", theirs]
    subprocess.run(command, check=True, cwd=workspace / "export")
    predicted, exported = (pl.read_parquet(path).to_series(-1) for path in (ours, theirs))
    return (predicted - exported).abs().max(), exported


def measure(shared: Path, task: str, workspace: Path, seconds: int) -> None:
    runner(
        workspace, "start", "--rules", shared / "rules" / f"{task}.yaml", "--agent", "builtin", "--max-time", seconds
    )
    runner(workspace, "export", "--out", workspace / "export")
    subprocess.run([sys.executable, "-m", "venv", workspace / "clean"], check=True)
    python = workspace / "clean/bin/python"
    test = shared / "data" / task / "test.csv"
    install = [python, "-m", "pip", "install", "--no-compile", "-r", workspace / "export/requirements.txt"]
    subprocess.run(install, check=True, capture_output=True)
    batch, scores = gap(workspace, python, test)
    alone = []
    lines = test.read_text().splitlines(keepends=True)
    for row in (0, len(scores) // 2, len(scores) - 1):
        (workspace / "one.csv").write_text(lines[0] + lines[row + 1])
        from_predict, exported = gap(workspace, python, workspace / "one.csv")
        alone += [from_predict, abs(exported[0] - scores[row])]
    print(f"{task}: largest gap {batch:.1e} in the batch, {max(alone):.1e} for a row alone")
    print(runner(workspace, "verify"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--tasks", nargs="+", default=["berka", "taiwan", "house-prices"])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--keep", type=Path, help="a folder for the workspaces")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for task in options.tasks:
            workspace = (options.keep or Path(scratch)).resolve() / task
            workspace.mkdir(parents=True)
            measure(options.shared.resolve(), task, workspace, options.seconds)


if __name__ == "__main__":
    main()
