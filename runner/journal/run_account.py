"""What state a run is in, and whether to believe its score. `status`, the live page and the reports all ask here."""

from typing import Literal

from runner.contract.units import format_seconds
from runner.records.state import RunState

RunPhase = Literal["running", "paused", "suspended", "finished"]


def phase_of(state: RunState, is_live: bool) -> RunPhase:
    """Return a run's phase, given whether a supervisor has it."""
    if state.finished:
        return "finished"
    if not is_live:
        return "suspended"
    return "paused" if state.paused else "running"


def situation_of(state: RunState, phase: RunPhase) -> str:
    """Say what has become of a run: how far it is or, if it is not at work, when and why it stopped."""
    so_far = f"after round {len(state.rounds) - 1:,}" if state.rounds else "before its baseline was measured"
    if phase == "finished":
        return f"The run stopped after {format_seconds(state.elapsed)}. {state.stops[-1].reason}"
    if phase == "paused":
        return f"The run was paused {so_far}."
    if phase == "suspended" and state.is_suspended:
        return f"The run was suspended {so_far}."
    if phase == "suspended":
        return (
            f"The supervisor ended without warning {so_far}: its process was killed, or its machine went down. "
            "All that it had journaled is kept."
        )
    if not state.rounds:
        return "The baseline is being measured."
    if state.stops:
        return "The run had finished and was extended, so its final model is not yet that of its latest rounds."
    return "The run has not finished."


def suspicion_of(state: RunState) -> str | None:
    """Return why the champion's score is too good to believe, in cross-validation or else on the holdout."""
    if not state.rounds:
        return None
    if state.champion.suspect:
        return state.champion.suspect
    return state.champion_holdout.suspect if state.champion_holdout else None
