"""What the owner reads first: what the run gained, and whether to believe it."""

from collections.abc import Iterator

from runner.contract.schema import Simplicity
from runner.errors import counted
from runner.journal.run_account import phase_of, situation_of, suspicion_of
from runner.metrics.registry import RANKING
from runner.records.state import RunState
from runner.records.text import figure, format_interval
from runner.referee.optimism import SelectionLuck
from runner.reports.blocks import KeyFigure
from runner.reports.evidence import RunEvidence


def conclusion(evidence: RunEvidence) -> str:
    """Say whether the champion has been shown to beat the baseline, after a warning if its score is suspect."""
    finding = _finding(evidence)
    return f"The score is suspect. {finding}" if suspicion_of(evidence.state) else finding


def _finding(evidence: RunEvidence) -> str:
    """Say what the run has shown. Only the holdout can show a gain."""
    state = evidence.state
    holdout = state.champion_holdout
    if state.champion.round == 0:
        return _finding_of_the_baseline(evidence)
    if holdout is None or holdout.interval is None or holdout.gain is None or holdout.score is None:
        return _finding_without_holdout(evidence)
    if holdout.shows_no_difference:
        score = f"{evidence.metric_title} {figure(holdout.score)}"
        return f"No gain was shown: on the holdout, the champion scores just as the baseline does, with {score}."
    low, high = holdout.interval
    gain = figure(holdout.gain, signed=True, like=holdout.score)
    finding = (
        f"on the holdout, {evidence.metric_title} went from {figure(holdout.baseline or 0)} "
        f"to {figure(holdout.score)}, a gain of {gain} (95% interval {format_interval(low, high, holdout.score)})."
    )
    if low > 0:
        return f"The gain holds: {finding}"
    if high < 0:
        return f"The champion is worse than the baseline: {finding}"
    return f"No gain was shown, since the interval includes zero: {finding}"


def _finding_of_the_baseline(evidence: RunEvidence) -> str:
    state = evidence.state
    if state.rounds[-1].champion.round:
        opening = "The baseline is the final model, since every later champion failed on the final fit."
    elif not state.finished:
        opening = "Nothing has beaten the baseline yet."
    elif state.rounds_used:
        opening = f"Nothing beat the baseline in {counted(state.rounds_used, 'round')}."
    else:
        opening = "Nothing beat the baseline, since no round followed it."
    scores = f"{figure(state.champion.champion.score)} in cross-validation"
    holdout = state.champion_holdout
    if holdout and holdout.score is not None:
        scores += f" and {figure(holdout.score)} on the holdout"
    return f"{opening} Its {evidence.metric_title} is {scores}."


def _finding_without_holdout(evidence: RunEvidence) -> str:
    state = evidence.state
    baseline = figure(state.rounds[0].champion.score)
    champion = figure(state.champion.champion.score)
    return (
        f"{_why_no_holdout_score(state)} "
        f"In cross-validation, {evidence.metric_title} went from {baseline} to {champion}. "
        "Picking the best of many rounds flatters that figure, so no gain has been shown."
    )


def _why_no_holdout_score(state: RunState) -> str:
    if state.champion_holdout:
        return state.champion_holdout.reason
    if state.holdouts:
        return "The holdout measured another champion."
    if not state.started.rows["holdout"]:
        return "The run has no holdout."
    return "The holdout is still sealed."


def key_figures(evidence: RunEvidence) -> list[KeyFigure]:
    """Return the baseline's and the champion's scores, the holdout's figures if it has any, and the attempts."""
    state = evidence.state
    baseline = state.rounds[0]
    champion = state.champion.champion
    in_cv = f"CV {evidence.metric_title}"
    better = f"{state.contract.evaluation.traits.better} is better"
    origin = f"{in_cv}, from round {champion.round}" if champion.round else f"{in_cv}; it is the baseline"
    if champion.round and not state.chosen_round:
        luck = SelectionLuck(state.rounds, state.contract.evaluation.sign)
        origin += f"; {figure(luck.corrected(state.champion))} corrected for selection"
    is_suspect = suspicion_of(state) is not None
    return [
        KeyFigure("Baseline", figure(baseline.champion.score), f"{in_cv}; {better}", bool(baseline.suspect)),
        KeyFigure("Champion", figure(champion.score), origin, is_suspect),
        *(one._replace(is_suspect=is_suspect) for one in _holdout_figures(evidence)),
        _attempts_figure(state),
    ]


def _holdout_figures(evidence: RunEvidence) -> Iterator[KeyFigure]:
    state = evidence.state
    holdout = state.champion_holdout
    if holdout is None or holdout.score is None or holdout.gain is None or holdout.interval is None:
        return
    gap = figure(holdout.score - state.champion.champion.score, signed=True, like=holdout.score)
    remark = f"{gap} from its CV score"
    ranking = _interval_of_ranking(evidence)
    if ranking and evidence.metric_title == RANKING.title:
        remark = f"{ranking}; {remark}"
    yield KeyFigure(f"Holdout {evidence.metric_title}", figure(holdout.score), remark)
    if not holdout.shows_no_difference:
        interval = format_interval(*holdout.interval, holdout.score)
        yield KeyFigure(
            "Holdout gain", figure(holdout.gain, signed=True, like=holdout.score), f"95% interval {interval}"
        )
    if evidence.audit and ranking and evidence.metric_title != RANKING.title:
        yield KeyFigure(f"Holdout {RANKING.title}", figure(evidence.audit["overall"][RANKING.name]), ranking)


def _interval_of_ranking(evidence: RunEvidence) -> str | None:
    scores = evidence.audit["overall"] if evidence.audit else {}
    low, high = scores.get(f"{RANKING.name}_low"), scores.get(f"{RANKING.name}_high")
    return None if low is None or high is None else f"95% interval {figure(low)} to {figure(high)}"


def _attempts_figure(state: RunState) -> KeyFigure:
    promoted = sum(round_.verdict == "promoted" for round_ in state.rounds[1:])
    screened = sum(screen.candidates for screen in state.screens)
    remark = f"{promoted} promoted"
    if screened:
        remark += f", {screened:,} screened"
    return KeyFigure("Attempts", f"{state.rounds_used:,}", remark)


def ending(state: RunState) -> str:
    """Say when and why the run stopped, and what it spent."""
    # Whether a supervisor is at work may change the moment after this is written.
    text = situation_of(state, phase_of(state, is_live=not state.is_suspended))
    if state.spending.total:
        text += f" It spent ${state.spending.total:.2f}."
    for name, limit in _defaults_that_held_it_back(state).items():
        text += f" The default simplicity.{name} of {limit} held the search back, and a higher one may score better."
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
