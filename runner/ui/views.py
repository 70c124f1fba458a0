"""What the page is told of runs and rounds. Each function returns JSON, whose keys the scripts in `assets/` read."""

import contextlib
from typing import Any

from runner.commands.status import status_of
from runner.errors import RunnerError
from runner.journal.following import RunFollower
from runner.records.events import Round
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import RunPaths
from runner.reports import answer
from runner.reports.charts import score_chart
from runner.reports.concerns import list_concerns
from runner.reports.evidence import RunEvidence
from runner.reports.gains import format_gain
from runner.reports.html_rendering import as_svg
from runner.rounds.files import RoundFiles, as_yaml

_SMALL_CHART_HEIGHT = 190
_MAIN_CHART_HEIGHT = 280
_LATEST_NUDGES_SENT = 20
_LONGEST_HYPOTHESIS_IN_A_LIST = 300


def gather_evidence(paths: RunPaths, state: RunState) -> RunEvidence:
    """Return what is stored about a run. The recipe is empty before the baseline, or if it cannot be read."""
    recipe = Recipe()
    if state.rounds:
        with contextlib.suppress(RunnerError):
            recipe = RoundFiles(paths).recipe(state.champion)
    return RunEvidence(paths, state, recipe)


def run_summary(evidence: RunEvidence, chart_width: int, chart_height: int = _SMALL_CHART_HEIGHT) -> dict[str, Any]:
    """Return a run's status and, once it has a baseline, its conclusion, key figures and chart."""
    state = evidence.state
    summary: dict[str, Any] = {
        "status": status_of(evidence.paths, state),
        "goal": state.contract.goal,
        "metric": evidence.metric_title,
    }
    if state.rounds:
        chart = score_chart(state.rounds, chart_width, chart_height)
        summary["verdict"] = answer.conclusion(evidence)
        summary["figures"] = answer.key_figures(evidence)
        summary["chart"] = as_svg(chart) if chart else ""
    return summary


def run_news(follower: RunFollower, known_version: str, known_rounds: int, chart_width: int) -> dict[str, Any]:
    """Return what a page lacks, given the version and the number of rounds that it has.

    That is the status alone if nothing has changed. Otherwise it is everything but the rounds before `start`.
    """
    state = follower.state()
    version = f"{follower.history_id}:{follower.file_stamp}:{chart_width}"
    if known_version == version:
        return {"status": status_of(follower.paths, state)}
    evidence = gather_evidence(follower.paths, state)
    start = known_rounds if known_version.startswith(follower.history_id) else 0
    return {
        **run_summary(evidence, chart_width, _MAIN_CHART_HEIGHT),
        "version": version,
        "start": start,
        "rounds": [_round_in_a_list(round_) for round_ in state.rounds[start:]],
        "concerns": list_concerns(evidence) if state.rounds else [],
        "features": evidence.features() if state.rounds else [],
        "models": _families_and_weights(evidence.recipe),
        "nudges": [{"text": nudge.text, "reply": nudge.reply} for nudge in state.nudges[-_LATEST_NUDGES_SENT:]],
        "contract": as_yaml(_without_empty_values(state.contract.as_json())),
        "amendments": evidence.amended_keys(),
        "has_report": follower.paths.report.exists(),
    }


def _families_and_weights(recipe: Recipe) -> list[tuple[str, float]]:
    if not recipe.members:
        return [(recipe.model.family, 1)]
    return [(member.model.family, member.weight) for member in recipe.members]


def _without_empty_values(section: dict[str, Any]) -> dict[str, Any]:
    stated = {}
    for key, value in section.items():
        if value not in (None, {}, [], ""):
            stated[key] = _without_empty_values(value) if isinstance(value, dict) else value
    return stated


def _round_in_a_list(round_: Round) -> dict[str, Any]:
    """Return the little of a round that the tables and the tree show."""
    gain = ""
    if round_.gain is not None:
        gain = format_gain(round_.gain, round_.stderr or 0, round_.champion.score)
    return {
        **round_.model_dump(include={"round", "verdict", "author", "parent"}),
        "name": round_.name,
        "action": str(round_.proposal.get("action", "")),
        "hypothesis": str(round_.proposal.get("hypothesis", ""))[:_LONGEST_HYPOTHESIS_IN_A_LIST],
        "score": "" if round_.score is None else figure(round_.score),
        "gain": gain,
        "champion": round_.champion.round,
    }


def round_details(round_: Round) -> dict[str, Any]:
    """Return all that a round's dialog shows: also its reason, its code, its other settings and its gain by fold."""
    settings = {key: value for key, value in round_.proposal.items() if key not in ("name", "hypothesis")}
    code = settings.pop("sql", "") or settings.pop("python", "")
    folds = []
    if comparison := round_.comparison:
        folds = [(gain, figure(gain, signed=True, like=comparison.score)) for gain in comparison.fold_gains]
    return {
        **_round_in_a_list(round_),
        **round_.model_dump(include={"reason", "rule", "added", "dropped", "notes", "seconds", "cost_usd", "suspect"}),
        "hypothesis": str(round_.proposal.get("hypothesis", "")),
        "code": str(code),
        "settings": as_yaml(settings),
        "folds": folds,
    }
