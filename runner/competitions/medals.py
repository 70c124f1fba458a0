"""Places a score on a leaderboard, by Kaggle's rules for medals.

In every function here, `sign` is 1 where a higher score is better and -1 where a lower one is.
"""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from runner.contract.data_section import Spelling
from runner.data.columns import ColumnType, ColumnTyper
from runner.data.files import read_table
from runner.errors import RunnerError, listed

MEDALS = ("gold", "silver", "bronze")
THRESHOLDS = (*MEDALS, "median")
"""The names of the scores that a submission is held against, the best first."""


class LeaderboardStanding(TypedDict):
    """Where a score would have stood, in the fields of MLE-bench's report."""

    gold_threshold: float | None
    silver_threshold: float | None
    bronze_threshold: float | None
    median_threshold: float | None
    any_medal: bool
    gold_medal: bool
    silver_medal: bool
    bronze_medal: bool
    above_median: bool
    percentile: float | None


def read_leaderboard(path: Path) -> list[float]:
    """Return a leaderboard's scores in the file's order, from the shortest-named column with "score" in its name."""
    try:
        table = read_table(str(path), Path(), Spelling())
    except FileNotFoundError:
        raise RunnerError(f"{path}: there is no such file. Check the path.") from None
    header = table.frame.columns
    if column := min((name for name in header if "score" in name.lower()), key=len, default=None):
        scores = ColumnTyper(table, Spelling(), None).convert(column, ColumnType(kind="number")).drop_nulls()
        if not scores.is_empty():
            return [float(score) for score in scores]
    raise RunnerError(f'{path}: a leaderboard needs a column "score" of numbers, and has {listed(header)}.')


def thresholds_of(leaderboard: list[float], sign: int) -> dict[str, float]:
    """Return the worst score on a leaderboard that won each medal, and the median."""
    best_first = sorted(leaderboard, key=lambda score: -sign * score)
    thresholds = {}
    for medal, place in zip(MEDALS, _last_places_with_medals(len(leaderboard)), strict=True):
        thresholds[medal] = best_first[max(place, 1) - 1]
    thresholds["median"] = statistics.median(leaderboard)
    return thresholds


def parse_thresholds(text: str, sign: int) -> dict[str, float]:
    """Return the thresholds that `--thresholds` gives, of which the median may be left out."""
    try:
        scores = [float(part) for part in text.split(",")]
    except ValueError:
        scores = []
    is_best_first = scores == sorted(scores, reverse=sign > 0)
    if len(scores) not in (len(MEDALS), len(THRESHOLDS)) or not is_best_first:
        raise RunnerError(f'--thresholds takes GOLD,SILVER,BRONZE[,MEDIAN], the best first, and got "{text}".')
    return dict(zip(THRESHOLDS, scores, strict=False))


def standing_of(
    score: float | None, sign: int, thresholds: Mapping[str, float], leaderboard: list[float]
) -> LeaderboardStanding:
    """Hold a score against the thresholds and the leaderboard, as far as each is known."""
    medal = None
    is_above_median = False
    percentile = None
    if score is not None:
        leads = {name: sign * (score - threshold) for name, threshold in thresholds.items()}
        medal = next((name for name in MEDALS if name in leads and leads[name] >= 0), None)
        is_above_median = "median" in leads and leads["median"] > 0
        if leaderboard:
            beaten = sum(sign * (score - other) > 0 for other in leaderboard)
            percentile = round(100 * beaten / len(leaderboard), 2)
    return LeaderboardStanding(
        gold_threshold=thresholds.get("gold"),
        silver_threshold=thresholds.get("silver"),
        bronze_threshold=thresholds.get("bronze"),
        median_threshold=thresholds.get("median"),
        any_medal=medal is not None,
        gold_medal=medal == "gold",
        silver_medal=medal == "silver",
        bronze_medal=medal == "bronze",
        above_median=is_above_median,
        percentile=percentile,
    )


def _last_places_with_medals(teams: int) -> tuple[int, int, int]:
    """Return the last places that win gold, silver and bronze. The numbers are those of Kaggle's rules."""
    if teams < 100:
        return teams // 10, teams // 5, 2 * teams // 5
    if teams < 250:
        return 10, teams // 5, 2 * teams // 5
    if teams < 1000:
        return 10 + teams // 500, 50, 100
    return 10 + teams // 500, teams // 20, teams // 10
