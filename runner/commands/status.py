"""`runner status`: a run as another terminal sees it, from the journal and without its data, cache or lock."""

from collections import Counter
from typing import Any, TypedDict

from runner.journal.replay import load_state
from runner.journal.run_account import RunPhase, phase_of, suspicion_of
from runner.records.experiment_log import unjournaled_experiments
from runner.records.pulse import Pulse, read_pulse
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.supervisor.lock import holder


class RunStatus(TypedDict):
    """What `runner status --json` prints. Its fields are public, and docs/commands.md describes them."""

    name: str
    state: RunPhase
    pid: int | None
    activity: str | None
    agent: str
    metric: str
    rounds: int
    max_rounds: int
    verdicts: dict[str, int]
    elapsed: float
    max_time: float
    cost_usd: float
    max_cost_usd: float
    tokens: dict[str, int]
    baseline: float | None
    champion: dict[str, Any] | None
    suspect: str | None
    holdout: dict[str, Any] | None
    stopped: dict[str, Any] | None
    warnings: list[dict[str, Any]]


def status_of(paths: RunPaths, state: RunState | None = None) -> RunStatus:
    """Return where a run stands. A caller that has already read the journal passes its `state`."""
    live_run = holder(paths.workspace)
    pid = live_run.pid if live_run and live_run.name == paths.name else None
    state = state or load_state(paths)
    pulse = read_pulse(paths.pulse)
    phase = phase_of(state, is_live=pid is not None)
    champion = state.champion if state.rounds else None
    holdout = state.champion_holdout if state.rounds else None
    return RunStatus(
        name=paths.name,
        state=phase,
        pid=None if state.finished else pid,
        activity=pulse.activity if phase == "running" else None,
        agent=state.opened.agent,
        metric=state.contract.evaluation.metric,
        rounds=state.rounds_used,
        max_rounds=state.contract.stopping.max_rounds,
        verdicts=dict(Counter[str](round_.verdict for round_ in state.rounds[1:])),
        elapsed=round(_elapsed(state, pulse) + _seconds_to_be_charged(paths, state), 3),
        max_time=state.contract.stopping.max_time,
        cost_usd=state.spending.total,
        max_cost_usd=state.contract.resources.max_cost_usd,
        tokens=state.spending.tokens.model_dump(),
        baseline=state.rounds[0].score if state.rounds else None,
        champion=champion.champion.model_dump(mode="json") if champion else None,
        suspect=suspicion_of(state),
        holdout=holdout.model_dump(mode="json", exclude={"event"}) if holdout else None,
        stopped=_how_it_stopped(state),
        warnings=[warning.model_dump(mode="json", include={"rule", "reason", "columns"}) for warning in state.warnings],
    )


def _elapsed(state: RunState, pulse: Pulse) -> float:
    """Return the seconds used. Until the run finishes, the pulse may be ahead of the journal."""
    if state.finished:
        return state.elapsed
    return max(state.elapsed, pulse.elapsed)


def _seconds_to_be_charged(paths: RunPaths, state: RunState) -> float:
    """Return the time of the experiments since the run was last live, which its next start adds to its clock."""
    return sum(event.seconds for event in unjournaled_experiments(paths.experiment_log, state) if event.is_charged)


def _how_it_stopped(state: RunState) -> dict[str, Any] | None:
    if not state.finished:
        return None
    return state.stops[-1].model_dump(mode="json", include={"rule", "reason", "submission"})
