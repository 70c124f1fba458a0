"""Finds and reads a competition's leaderboard."""

import math
from pathlib import Path
from typing import NamedTuple

from runner.competitions.data_folder import competition_name, first_table, graders_folder, has_mle_bench_layout
from runner.contract.spelling import Spelling
from runner.data.column_types import ColumnType
from runner.data.columns import ColumnTyper
from runner.data.files import read_table
from runner.errors import RunnerError, listed

_FETCH_FROM_LFS = "it is a Git LFS pointer, and not the leaderboard. Run `git lfs pull` in its repository"
_START_OF_A_POINTER = b"version https://git-lfs"


class Leaderboard(NamedTuple):
    """The scores of a competition's teams, in the file's order. There are none if it has no leaderboard."""

    scores: list[float]
    unscored_teams: int = 0


def find_leaderboard(data_dir: Path, packaged: Path | None) -> Path | None:
    """Return the leaderboard in MLE-bench's package, or else the layout's. One that is only a pointer comes last."""
    folders = [graders_folder(data_dir)]
    if folders[0].name == "private":
        # The competition's folder is two above prepared/public.
        folders += data_dir.parents[1:2]
    paths = [packaged, *(first_table(folder, ["leaderboard"]) for folder in folders)]
    return min((path for path in paths if path and path.exists()), key=is_lfs_pointer, default=None)


def warn_of_no_leaderboard(data_dir: Path, pointer: Path | None) -> list[str]:
    """Say why the medals are unknown, where a leaderboard was to be expected."""
    if pointer:
        return [f"The medals are unknown. {pointer}: {_FETCH_FROM_LFS}, or pass --leaderboard FILE."]
    if has_mle_bench_layout(data_dir):
        place = f"mlebench/competitions/{competition_name(data_dir)}/leaderboard.csv"
        return [f"The medals are unknown with no leaderboard. MLE-bench keeps it as {place}. Pass --leaderboard FILE."]
    return []


def is_lfs_pointer(path: Path) -> bool:
    """Return whether a file is the stub that Git leaves for one which Git LFS has not fetched."""
    try:
        with path.open("rb") as file:
            return file.read(len(_START_OF_A_POINTER)) == _START_OF_A_POINTER
    except OSError:
        return False


def read_leaderboard(path: Path) -> Leaderboard:
    """Read a leaderboard, whose scores are in the shortest-named column with "score" in its name."""
    if is_lfs_pointer(path):
        raise RunnerError(f"{path}: {_FETCH_FROM_LFS}.")
    try:
        table = read_table(str(path), Path(), Spelling())
    except FileNotFoundError:
        raise RunnerError(f"{path}: there is no such file. Check the path.") from None
    header = table.frame.columns
    if column := min((name for name in header if "score" in name.lower()), key=len, default=None):
        scores = ColumnTyper(table, Spelling(), None).convert(column, ColumnType(kind="number"))
        finite = [float(score) for score in scores.drop_nulls() if math.isfinite(score)]
        if finite:
            return Leaderboard(finite, len(scores) - len(finite))
    raise RunnerError(f'{path}: a leaderboard needs a column "score" of numbers, and has {listed(header)}.')
