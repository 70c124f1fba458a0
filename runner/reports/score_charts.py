"""The two charts of a run's scores: by round, and against time."""

from collections.abc import Sequence

from runner.contract.units import HOUR, MINUTE
from runner.journal.run_account import suspicion_of
from runner.records.events import Round
from runner.records.state import RunState
from runner.records.text import STANDARD_ERRORS_IN_95_PERCENT
from runner.reports.charts import Chart, PlotSeries

_ONE_OUTLIER_IN = 10
"""At each side, one in this many of the scores may lie outside the chart, so that they do not flatten the rest."""
_MOST_WHISKERS = 300
_ROOM_AT_AN_EDGE = 0.02


def score_by_round(state: RunState) -> Chart:
    """Return each round's score, with a line that follows the champion's. Few rounds also get their intervals."""
    rounds = state.rounds
    intervals = []
    if len(rounds) <= _MOST_WHISKERS:
        for round_ in rounds:
            if round_.score is not None and round_.stderr:
                margin = STANDARD_ERRORS_IN_95_PERCENT * round_.stderr
                intervals += [(round_.round, round_.score - margin), (round_.round, round_.score + margin)]
    ends = [end for _, end in intervals]
    y_range = _range_of_scores(rounds, ends)
    whiskers = PlotSeries("95% interval", [number for number, _ in intervals], ends, "whiskers")
    last = max(len(rounds) - 1, 1)
    x_range = (-_ROOM_AT_AN_EDGE * last, (1 + _ROOM_AT_AN_EDGE) * last)
    return Chart(
        f"{_score_title(state)} by round{_mark(state)}",
        "round",
        _score_title(state),
        [*_series_of_rounds(rounds, [*range(len(rounds)), last], y_range), whiskers],
        x_range=x_range,
        y_range=y_range,
        is_wide=True,
    )


def score_against_time(state: RunState, ends: Sequence[float], corrected: dict[int, float]) -> Chart:
    """Return the scores against the times at which rounds ended. `corrected` has each champion's estimate."""
    rounds = state.rounds
    unit, seconds = _unit_of_time(ends[-1])
    times = [end / seconds for end in ends]
    end = times[-1] * (1 + _ROOM_AT_AN_EDGE)
    y_range = _range_of_scores(rounds, [])
    champion, promotions, others = _series_of_rounds(rounds, [*times, end], y_range)
    estimates = [corrected[round_.champion.round] for round_ in _turning_points(rounds)]
    series = [
        champion,
        promotions,
        PlotSeries("corrected for selection", champion.x, estimates, "dashed steps"),
        others,
    ]
    return Chart(
        f"{_score_title(state)} against time{_mark(state)}",
        unit,
        _score_title(state),
        series,
        y_range=y_range,
        is_wide=True,
    )


def _score_title(state: RunState) -> str:
    return f"CV {state.contract.evaluation.traits.title}"


def _mark(state: RunState) -> str:
    return " (the champion's is suspect)" if suspicion_of(state) else ""


def _unit_of_time(seconds: float) -> tuple[str, int]:
    if seconds >= 3 * HOUR:
        return "hours of the run", HOUR
    if seconds >= 3 * MINUTE:
        return "minutes of the run", MINUTE
    return "seconds of the run", 1


def _turning_points(rounds: Sequence[Round]) -> list[Round]:
    """Return the rounds at which the champion's line changes or ends."""
    return [*(round_ for round_ in rounds if round_.verdict == "promoted"), rounds[-1]]


def _series_of_rounds(
    rounds: Sequence[Round], places: Sequence[float], y_range: tuple[float, float]
) -> tuple[PlotSeries, PlotSeries, PlotSeries]:
    """Return the champion's line, the promotions and the other rounds, of which a far-off one is put at the edge.

    `places` has each round's x, and then that of the line's end.
    """
    turns = _turning_points(rounds)
    x = [*(places[round_.round] for round_ in turns[:-1]), places[-1]]
    y = [round_.champion.score for round_ in turns]
    room = _ROOM_AT_AN_EDGE * (y_range[1] - y_range[0])
    low, high = y_range[0] + room, y_range[1] - room
    others = {one.round: one.score for one in rounds if one.score is not None and one.verdict != "promoted"}
    at_the_edge = sum(not low <= score <= high for score in others.values())
    return (
        PlotSeries("champion", x, y, "steps"),
        PlotSeries("promotion", x[:-1], y[:-1], "points"),
        PlotSeries(
            f"other rounds ({at_the_edge:,} at the edge)" if at_the_edge else "other rounds",
            [places[number] for number in others],
            [min(max(score, low), high) for score in others.values()],
            "dots",
        ),
    )


def _range_of_scores(rounds: Sequence[Round], further: Sequence[float]) -> tuple[float, float]:
    """Return a range that holds every champion's score, and most of the others. The champions keep a third of it."""
    scores = sorted([*(round_.score for round_ in rounds if round_.score is not None), *further])
    champions = [round_.champion.score for round_ in rounds]
    outliers = len(scores) // _ONE_OUTLIER_IN
    low = min(*champions, scores[outliers])
    high = max(*champions, scores[-1 - outliers])
    if gained := max(champions) - min(champions):
        low = max(low, min(champions) - gained)
        high = min(high, max(champions) + gained)
    room = (high - low) * 0.08 or abs(high) * 0.02 or 1
    return low - room, high + room
