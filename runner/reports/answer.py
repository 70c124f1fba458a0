"""What the owner reads first: what happened, whether to believe it, and what needs a person."""

import re
from collections.abc import Iterator
from typing import Any

from runner.contract.units import format_seconds
from runner.errors import counted, listed
from runner.metrics.registry import (
    RANKING,
)
from runner.records.text import figure
from runner.referee.integrity import is_trusted
from runner.reports.evidence import Evidence

PSI_LIMIT, PROXY_LIMIT, _FOUR_FIFTHS, _FEWEST_CASES = 0.25, 0.75, 0.8, 50
_FOR_A_PERSON = ("amendment", "audit", "inbox", "evaluation.refit", "evaluation.label_delay", "data.group")


def verdict(evidence: Evidence) -> str:
    state, metric = evidence.state, evidence.metric
    baseline, champion, holdout = state.rounds[0].champion.score, state.champion.champion.score, state.champion_holdout
    in_cv = f"In cross-validation, {metric} went from {figure(baseline)} to {figure(champion)}."
    if holdout is None or holdout.interval is None or holdout.gain is None or holdout.score is None:
        unopened = "The run has no holdout." if state.finished else "The holdout is still sealed."
        why = holdout.reason if holdout else "The holdout measured another champion." if state.holdouts else unopened
        return f"{why} {in_cv} That figure drifts upward over many rounds, so no gain has been shown."
    gain, low, high = (figure(value, True, holdout.score) for value in (holdout.gain, *holdout.interval))
    found = f"on the holdout, {metric} went from {figure(holdout.baseline or 0)} to {figure(holdout.score)}"
    found += f", a gain of {gain} (95% interval {low} to {high})."
    if holdout.interval[0] > 0:
        return f"{'The score is suspect, though the' if holdout.suspect else 'The'} gain holds: {found}"
    if holdout.interval[1] < 0:
        return f"The champion is worse than the baseline: {found}"
    return f"No gain was shown, since the interval includes zero: {found}"


def figures(evidence: Evidence) -> list[tuple[str, str, str]]:
    state, champion, holdout = evidence.state, evidence.state.champion.champion, evidence.state.champion_holdout
    won, screened = sum(r.verdict == "promoted" for r in state.rounds[1:]), sum(s.candidates for s in state.screens)
    found = [
        ("Baseline", figure(state.rounds[0].champion.score), f"CV {evidence.metric}"),
        ("Champion", figure(champion.score), f"from round {champion.round}"),
    ]
    if holdout and holdout.score is not None and holdout.gain is not None and holdout.interval:
        gain, low, high = (figure(value, True, holdout.score) for value in (holdout.gain, *holdout.interval))
        gap = figure(holdout.score - champion.score, True, holdout.score)
        found += [
            ("Holdout gain", gain, f"{low} to {high}"),
            ("Holdout less CV", gap, f"holdout {figure(holdout.score)}"),
        ]
    return [
        *found,
        ("Attempts", f"{state.rounds_used:,}", f"{won} promoted" + f", {screened:,} screened" * bool(screened)),
    ]


def ending(evidence: Evidence) -> str:
    state = evidence.state
    spent = f" It spent ${state.spending.total:.2f}." * bool(state.spending.total)
    if not state.finished:
        return f"The run has not finished.{spent}"
    return f"The run stopped after {format_seconds(state.elapsed)}. {state.stops[-1].reason}{spent}"


def concerns(evidence: Evidence) -> list[str]:
    state, holdout, contract = evidence.state, evidence.state.champion_holdout, evidence.state.contract
    settled = {name.lower() for name in contract.scope.forbidden_columns}

    def is_open(names: tuple[str, ...]) -> bool:
        return any(name.lower() not in settled and not is_trusted(name, contract.integrity) for name in names)

    suspect = state.champion.suspect or (holdout and holdout.suspect)
    found = [f"The score is suspect: {suspect}"] * bool(suspect)
    found += [w.reason for w in state.warnings if w.effect in ("quarantined", "suspected") and is_open(w.columns)]
    retried = {r.cause.of for r in state.rounds if r.cause and r.cause.kind == "retry"}
    if held := [str(r.round) for r in state.rounds if r.verdict == "quarantined" and r.round not in retried]:
        found.append(f"Round {listed(held)} is in quarantine as too good to believe. Its entry says how to release it.")
    found += [warning.reason for warning in state.warnings if warning.rule in _FOR_A_PERSON][-10:]
    if holdout and holdout.opening > 1:
        found.append(f"The holdout has been opened {holdout.opening} times, and choosing by it wears it out.")
    if holdout and holdout.interval and holdout.interval[0] < 0 < holdout.interval[1]:
        in_cv = contract.evaluation.sign * (state.champion.champion.score - state.rounds[0].champion.score)
        if in_cv > holdout.interval[1]:
            found.append("The CV gain lies above the holdout's interval. Go by the holdout.")
        elif in_cv > 0:
            found.append(f"The holdout's {holdout.rows:,} rows are too few to decide on a gain of this size.")
    found += _of_audit(evidence.audit, contract.promotion.max_psi, contract.promotion.max_proxy)
    return [re.sub(r"`([a-z][\w.: ]*)`", r"\1", text) for text in dict.fromkeys(found)]


def _of_audit(audit: dict[str, Any], max_psi: float | None, max_proxy: float | None) -> Iterator[str]:
    if not audit:
        return
    cases, rows = audit["overall"].get("cases"), audit["overall"]["rows"]
    if audit["on_holdout"] and cases is not None and (rarer := int(min(cases, rows - cases))) < _FEWEST_CASES:
        found = f"The holdout has only {counted(rarer, 'row')} of the rarer class"
        yield f"{found}: too small to decide on calibration or segments."
    worst = {own["name"]: max(own.get("holdout", 0), own.get("test", 0)) for own in audit["stability"]}
    if drifting := sorted((n for n, psi in worst.items() if psi > (max_psi or PSI_LIMIT)), key=lambda n: -worst[n]):
        yield f"Drift: {listed((f'{name} (PSI {worst[name]:.2f})' for name in drifting), 5)}."
    if proxies := [each for each in audit["proxies"] if each[2] > (max_proxy or PROXY_LIMIT)]:
        each = [f"{name} for {column} ({RANKING.title} {strength:.2f})" for name, column, strength in proxies]
        yield f"Possible proxy: {listed(each, 5)}."
    if broken := [own["name"] for own in audit["monotone"] if own["violations"]]:
        yield f"The fitted model does not keep its direction in {listed(broken)}."
    for group in (group for group in audit["groups"] if "approved" in group):
        best = max(other["approved"] for other in audit["groups"] if other["column"] == group["column"])
        if group["approved"] < _FOUR_FIFTHS * best:
            share = f"{group['approved']:.0%}, against {best:.0%}"
            yield f"{group['column']} {group['name']} is approved under four fifths as often as another ({share})."
