"""What the owner reads first: what the run gained, and whether to believe it."""

from runner.contract.schema import Simplicity
from runner.contract.units import format_seconds
from runner.metrics.registry import RANKING
from runner.records.state import RunState
from runner.records.stored_figures import StoredScores
from runner.records.text import figure
from runner.referee import optimism
from runner.reports.blocks import KeyFigure
from runner.reports.evidence import RunEvidence
from runner.reports.gains import format_interval


def conclusion(evidence: RunEvidence) -> str:
    """Say whether the champion has been shown to beat the baseline. Only the holdout can show that."""
    holdout = evidence.state.champion_holdout
    if holdout is None or holdout.interval is None or holdout.gain is None or holdout.score is None:
        return _conclusion_without_holdout(evidence)
    low, high = holdout.interval
    gain = figure(holdout.gain, signed=True, like=holdout.score)
    finding = (
        f"on the holdout, {evidence.metric_title} went from {figure(holdout.baseline or 0)} "
        f"to {figure(holdout.score)}, a gain of {gain} (95% interval {format_interval(low, high, holdout.score)})."
    )
    if low > 0 and holdout.suspect:
        return f"The score is suspect, though the gain holds: {finding}"
    if low > 0:
        return f"The gain holds: {finding}"
    if high < 0:
        return f"The champion is worse than the baseline: {finding}"
    return f"No gain was shown, since the interval includes zero: {finding}"


def _conclusion_without_holdout(evidence: RunEvidence) -> str:
    state = evidence.state
    baseline = figure(state.rounds[0].champion.score)
    champion = figure(state.champion.champion.score)
    return (
        f"{_why_no_holdout_score(state)} "
        f"In cross-validation, {evidence.metric_title} went from {baseline} to {champion}. "
        "That figure drifts upward over many rounds, so no gain has been shown."
    )


def _why_no_holdout_score(state: RunState) -> str:
    if state.champion_holdout:
        return state.champion_holdout.reason
    if state.holdouts:
        return "The holdout measured another champion."
    if state.finished:
        return "The run has no holdout."
    return "The holdout is still sealed."


def key_figures(evidence: RunEvidence) -> list[KeyFigure]:
    """Return the baseline's and the champion's scores, the holdout's figures if it has any, and the attempts."""
    state = evidence.state
    champion = state.champion.champion
    holdout = state.champion_holdout
    origin = f"from round {champion.round}"
    if champion.round and not state.chosen_round:
        corrected = optimism.corrected_score(state.rounds, state.contract.evaluation.sign)
        origin += f"; {figure(corrected)} corrected for selection"
    figures = [
        KeyFigure("Baseline", figure(state.rounds[0].champion.score), f"CV {evidence.metric_title}"),
        KeyFigure("Champion", figure(champion.score), origin),
    ]
    if holdout and holdout.score is not None and holdout.gain is not None and holdout.interval:
        gain = figure(holdout.gain, signed=True, like=holdout.score)
        gap = figure(holdout.score - champion.score, signed=True, like=holdout.score)
        figures.append(KeyFigure("Holdout gain", gain, format_interval(*holdout.interval, holdout.score)))
        figures.append(KeyFigure("Holdout less CV", gap, f"holdout {figure(holdout.score)}"))
    if evidence.audit and evidence.audit["on_holdout"]:
        figures += _holdout_ranking(evidence.audit["overall"])
    figures.append(_attempts_figure(state))
    return figures


def _holdout_ranking(scores: StoredScores) -> list[KeyFigure]:
    low, high = scores.get(f"{RANKING.name}_low"), scores.get(f"{RANKING.name}_high")
    if low is None or high is None:
        return []
    return [KeyFigure(f"Holdout {RANKING.title}", figure(scores[RANKING.name]), f"{figure(low)} to {figure(high)}")]


def _attempts_figure(state: RunState) -> KeyFigure:
    promoted = sum(round_.verdict == "promoted" for round_ in state.rounds[1:])
    screened = sum(screen.candidates for screen in state.screens)
    remark = f"{promoted} promoted"
    if screened:
        remark += f", {screened:,} screened"
    return KeyFigure("Attempts", f"{state.rounds_used:,}", remark)


def ending(state: RunState) -> str:
    """Say when and why the run stopped, and what it spent."""
    if state.finished:
        text = f"The run stopped after {format_seconds(state.elapsed)}. {state.stops[-1].reason}"
    else:
        text = "The run has not finished."
    if state.spending.total:
        text += f" It spent ${state.spending.total:.2f}."
    for name, limit in _defaults_that_held_it_back(state).items():
        text += f" The default `simplicity.{name}` of {limit} held the search back, and a higher one may score better."
    return text


def _defaults_that_held_it_back(state: RunState) -> dict[str, int]:
    """Return the limits on size that are at their defaults and that the latest ensemble, or some round, ran into."""
    simplicity = state.contract.simplicity
    reached = next((set(round_.limited_by) for round_ in reversed(state.rounds) if round_.members), set())
    if any(round_.comparison and round_.comparison.inputs >= simplicity.max_features for round_ in state.rounds):
        reached.add("simplicity.max_features")
    limits = {"max_models": simplicity.max_models, "max_features": simplicity.max_features}
    defaults = Simplicity().model_dump()
    at_default = {name: limit for name, limit in limits.items() if limit == defaults[name]}
    return {name: limit for name, limit in at_default.items() if f"simplicity.{name}" in reached}
