"""An export in a clean environment against `predict`, for the batch and for rows alone. It also runs `verify`.

python benchmarks/exports.py ../shared [--tasks berka taiwan] [--seconds 120] [--keep FOLDER]

With the same `--keep`, it reads the runs of public_tasks.py and repeats none.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from competitions import runner
from public_tasks import parser_for, print_heading, print_row, run

TASKS = ["berka", "house-prices", "obesity", "amazon-access", "tube-pricing", "club-2011"]


def largest_gap(ours: pl.DataFrame, theirs: pl.DataFrame) -> float:
    """Return the largest difference between two tables of scores. Texts and labels that differ count as 1."""
    gaps = [(one - theirs[one.name]).abs() if one.dtype.is_float() else one != theirs[one.name] for one in ours]
    return max(float(gap.max()) for gap in gaps)


def predicted_and_exported(workspace: Path, scratch: Path, rows: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    ours = scratch / "predict.parquet"
    theirs = scratch / "export.parquet"
    runner(workspace, "predict", "--input", rows, "--out", ours)
    command = [scratch / "clean/bin/python", "score.py", "--input", rows, "--out", theirs]
    subprocess.run(command, check=True, cwd=scratch / "export", stdout=subprocess.DEVNULL)
    return pl.read_parquet(ours), pl.read_parquet(theirs)


def with_one_row(test: Path, row: int, scratch: Path) -> Path:
    """Write one row of the test file as it stands there, and return the new file's path."""
    path = scratch / f"one{test.suffix}"
    if test.suffix == ".parquet":
        pl.read_parquet(test)[row].write_parquet(path)
    else:
        lines = test.read_text().splitlines(keepends=True)
        path.write_text(lines[0] + lines[row + 1])
    return path


def measure(test: Path, workspace: Path, scratch: Path) -> tuple[float, float]:
    """Return the largest gap in the batch, and the largest for a row that is scored alone."""
    runner(workspace, "export", "--out", scratch / "export")
    subprocess.run([sys.executable, "-m", "venv", scratch / "clean"], check=True)
    install = ["-m", "pip", "install", "--no-compile", "-r", scratch / "export/requirements.txt"]
    subprocess.run([scratch / "clean/bin/python", *install], check=True, capture_output=True)
    predicted, batch = predicted_and_exported(workspace, scratch, test)
    alone = []
    for row in (0, len(batch) // 2, len(batch) - 1):
        ours, theirs = predicted_and_exported(workspace, scratch, with_one_row(test, row, scratch))
        alone += [largest_gap(ours, theirs), largest_gap(theirs, batch[row])]
    return largest_gap(predicted, batch), max(alone)


def main() -> None:
    parser = parser_for(__doc__)
    parser.set_defaults(tasks=TASKS)
    options = parser.parse_args()
    print_heading("Task", "The batch", "A row alone", "`verify`")
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as scratch:
            workspace = (options.keep or Path(scratch)).resolve() / f"{task}-{options.seconds}s-tree" / "0"
            run(options.shared, task, 0, f"{options.seconds}s", workspace)
            test = next((options.shared.resolve() / "data" / task).glob("test.*"))
            gaps = measure(test, workspace, Path(scratch))
            print_row(task, *(f"{gap:.0e}" for gap in gaps), runner(workspace, "verify").splitlines()[-1])


if __name__ == "__main__":
    main()
