"""Ideas for forecasting: lags, seasons and trends from a series' own past, each on the scale of that series."""

import math
from collections.abc import Iterator

from runner.agents.builtin.ideas import Ground, Idea, label
from runner.contract.data_section import HISTORY
from runner.contract.units import DAYS_PER_MONTH
from runner.records.candidates import Output
from runner.records.text import sql_name

_SEASONS = {1 / 24: 24, 1: 7, 7: 52, DAYS_PER_MONTH: 12, 3 * DAYS_PER_MONTH: 4, 12 * DAYS_PER_MONTH: 1}
"""By the days from one step to the next, the steps in a season."""
_CYCLES, _FADING, _MOST_STEPS, _KEEP = 5, 0.65, 120, 8


def opening(ground: Ground) -> Iterator[Idea]:
    data = ground.brief.contract.data
    for target in data.targets[:4] * ground.is_forecast:
        series = _Series(ground, target)
        claim = f"{target} goes on from its latest level, by its usual season and its recent trend."
        yield series.idea("forecast", claim, series.main(), 0)
        steps = [step.tool for step in ground.recipe.model.steps]
        if len(data.targets) == 1 and series.anchor in ground.recipe.inputs and "relative_to" not in steps:
            args = {"columns": [series.anchor], "by": "ratio" if series.is_positive else "difference"}
            claim = "series of every size depart from their naive forecast in like ways."
            other = {"action": "clean", "tool": "relative_to", "args": args}
            yield Idea(ground, "relative_to_naive", claim, "model", ("series", "cleaning"), other=other, cost=1)


def details(ground: Ground) -> Iterator[Idea]:
    for target in ground.brief.contract.data.targets[:4] * ground.is_forecast:
        series = _Series(ground, target)
        yield series.idea("lags", f"single lags of {target} tell what its averages hide.", series.lags(), _KEEP)


class _Series:
    """Its SQL sees each known outcome as `y`, `lag` steps before the row and `back` steps before the latest."""

    def __init__(self, ground: Ground, target: str) -> None:
        table = next(table for table in ground.brief.tables if table.name == HISTORY)
        self._ground, self._target, self.is_positive = ground, target, table.is_positive
        step = table.step or 1
        usual = min(_SEASONS, key=lambda days: abs(math.log(days / step)))
        self._step, self._season = (usual, _SEASONS[usual]) if abs(math.log(usual / step)) < 0.15 else (step, 1)
        self._cycles = max(min(_CYCLES + 3 * (self._season == 7), _MOST_STEPS // self._season), 2)
        self.anchor = label(target, "naive")

    def idea(self, suffix: str, claim: str, shapes: dict[str, str], keep: int) -> Idea:
        horizon, target = self._ground.brief.contract.evaluation.horizon, sql_name(self._target)
        days = math.ceil((horizon.days if horizon else 0) + self._step * self._season * self._cycles)
        steps = f"SELECT _row, {target}::DOUBLE AS y, round(_age_days / {self._step!r})::INT AS lag FROM {HISTORY}"
        known = f"{steps} WHERE _age_days <= {days} AND {target} IS NOT NULL"
        source = (
            f"FROM (SELECT _row, y, lag, lag - min(lag) OVER (PARTITION BY _row) AS back FROM ({known})) GROUP BY _row"
        )
        read = (f"{HISTORY}.{self._target}",)
        outputs = tuple(Output(label(self._target, name), sql, read) for name, sql in shapes.items())
        kinds, name = ("series", "trends", "dates"), label(self._target, suffix)
        return Idea(self._ground, name, claim, "trends", kinds, HISTORY, outputs, source, keep, cost=2)

    def main(self) -> dict[str, str]:
        season, level, cycles = self._season, self._level(0), range(self._cycles)
        shapes = {"naive": self._naive(), "lead": "min(lag)", "steps_known": "count(*)", "season": self._usual_season()}
        shapes |= {f"season_{k + 1}_ago": self._gap(self._in_season(k), self._naive()) for k in cycles[:2]}
        shapes |= {f"season_{k + 1}_unusual": self._gap(self._effect(k), self._usual_season()) for k in cycles[:3]}
        shapes |= {f"growth_{k}": self._gap(level, self._level(k)) for k in cycles[1:]}
        for count in sorted({1, max(season // 4, 2), max(season // 2, 3)}):
            shapes[f"last_{count}_growth"] = self._gap(self._span(0, count), self._span(season, count))
        shapes["last_to_level"] = self._gap(self._span(0, 1), level)
        shapes["spread"] = f"stddev_pop(y) FILTER (back < {max(season, 4)})" + f" / ({level})" * self.is_positive
        same = f"stddev_pop(y) FILTER (lag % {season} = 0)"
        return shapes | {"season_spread": same + f" / ({self._naive()})" * self.is_positive}

    def lags(self) -> dict[str, str]:
        season, naive, level = self._season, self._naive(), self._level(0)
        shapes = {f"back_{k}": self._gap(self._span(k, 1), level) for k in range(1, min(season + 2, 14))}
        for shift in (1, season - 1) * (season > 2):
            beside = f"avg(y) FILTER (lag % {season} = {shift} AND back < {2 * season})"
            shapes[f"beside_{shift}"] = self._gap(beside, naive)
        for name in ("min", "max", "median"):
            shapes[f"level_{name}"] = self._gap(f"{name}(y) FILTER (back < {max(season, 4)})", level)
            shapes[f"season_{name}"] = self._gap(f"{name}(y) FILTER (lag % {season} = 0)", naive)
        for count in sorted({2 * season, 3 * season, self._cycles * season}):
            slope = f"-regr_slope(y, back) FILTER (back < {count}) * min(lag)"
            shapes[f"drift_{count}"] = slope + f" / ({level})" * self.is_positive
        return shapes | {"zeros": "avg((y = 0)::INT)", "lead_in_season": f"min(lag) % {season}"}

    def _gap(self, one: str, other: str) -> str:
        return f"({one}) / nullif({other}, 0)" if self.is_positive else f"({one}) - ({other})"

    def _span(self, start: int, count: int) -> str:
        return f"avg(y) FILTER (back BETWEEN {start} AND {start + count - 1})"

    def _level(self, cycle: int) -> str:
        return self._span(cycle * self._season, self._season)

    def _in_season(self, cycle: int) -> str:
        return f"avg(y) FILTER (back // {self._season} = {cycle} AND lag % {self._season} = 0)"

    def _effect(self, cycle: int) -> str:
        return self._gap(self._in_season(cycle), self._level(cycle))

    def _usual_season(self) -> str:
        """The row's place in the season against the whole season, over the cycles, the latest counting most."""
        weight = f"pow({_FADING}, back // {self._season})"
        own = f"sum(y * {weight}) FILTER (lag % {self._season} = 0) / sum({weight}) FILTER (lag % {self._season} = 0)"
        return f"coalesce({self._gap(own, f'sum(y * {weight}) / sum({weight})')}, {int(self.is_positive)})"

    def _naive(self) -> str:
        return f"{self._level(0)} {'*' if self.is_positive else '+'} {self._usual_season()}"
