"""A run as another terminal sees it: from the journal, without data, cache or lock."""

from typing import Any

from runner.journal.replay import load_state
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.supervisor.lock import holder


def status_of(paths: RunPaths, state: RunState | None = None) -> dict[str, Any]:
    live = holder(paths.workspace)
    pid = live.pid if live and live.name == paths.name else None
    state, pulse = state or load_state(paths), paths.read_pulse()
    phase = "finished" if state.finished else "suspended" if pid is None else "paused" if state.paused else "running"
    champion = state.champion if state.rounds else None
    verdicts = [round_.verdict for round_ in state.rounds[1:]]
    holdout = state.champion_holdout if state.rounds else None
    return {
        "name": paths.name,
        "state": phase,
        "pid": pid if not state.finished else None,
        "activity": pulse.get("activity") if phase == "running" else None,
        "agent": state.opened.agent,
        "metric": state.contract.evaluation.metric,
        "rounds": state.rounds_used,
        "max_rounds": state.contract.stopping.max_rounds,
        "verdicts": {verdict: verdicts.count(verdict) for verdict in dict.fromkeys(verdicts)},
        "elapsed": state.elapsed if state.finished else round(max(state.elapsed, float(pulse.get("elapsed", 0))), 3),
        "max_time": state.contract.stopping.max_time,
        "cost_usd": state.spending.total,
        "max_cost_usd": state.contract.resources.max_cost_usd,
        "tokens": state.spending.tokens.model_dump(),
        "baseline": state.rounds[0].score if state.rounds else None,
        "champion": champion.champion.model_dump(mode="json") if champion else None,
        "suspect": (champion.suspect if champion else None) or (holdout.suspect if holdout else None),
        "holdout": holdout.model_dump(mode="json", exclude={"event"}) if holdout else None,
        "stopped": state.stops[-1].model_dump(mode="json", include={"rule", "reason", "submission"})
        if state.finished
        else None,
        "warnings": [w.model_dump(mode="json", include={"rule", "reason", "columns"}) for w in state.warnings],
    }
