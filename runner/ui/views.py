"""What the page is told of runs. Each function returns JSON, whose keys the scripts in `assets/` read."""

from typing import Any

from runner.commands.next_steps import next_steps
from runner.commands.status import RunStatus, status_of
from runner.contract.units import format_seconds
from runner.errors import RunnerError
from runner.journal.following import RunFollower
from runner.journal.run_account import situation_of
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.reports import answer, picture_sections
from runner.reports.blocks import KeyFigure
from runner.reports.card import model_in_words
from runner.reports.concerns import list_concerns
from runner.reports.evidence import RunEvidence, evidence_so_far
from runner.reports.html_rendering import as_html_fragment, svg_of
from runner.reports.morning import morning_view
from runner.reports.phases import COMMENTARY
from runner.reports.score_charts import score_by_round
from runner.ui import contract_view, nudge_views
from runner.ui.round_views import round_in_a_list


def whole_evidence(paths: RunPaths, state: RunState) -> RunEvidence:
    """Return what is stored about a run. It is an error if it has no baseline, or its champion's recipe is lost."""
    evidence = evidence_so_far(paths, state)
    if evidence is None:
        raise RunnerError("There is nothing to show until the baseline has been measured.")
    return evidence


def _evidence_of_the_journal(paths: RunPaths, state: RunState) -> tuple[RunEvidence, str | None]:
    """Return the evidence and, if the champion's recipe is lost, the error. Scores need only the journal."""
    try:
        return whole_evidence(paths, state), None
    except RunnerError as error:
        return RunEvidence(paths, state, Recipe()), str(error)


def present_state(paths: RunPaths, state: RunState) -> dict[str, Any]:
    """Return what may change without a new line in the journal: a run's state, its time and its spending."""
    status = status_of(paths, state)
    return {
        "status": status,
        "situation": situation_of(state, status["state"]),
        "running_figures": [_time_figure(status), _spending_figure(status)],
    }


def _time_figure(status: RunStatus) -> KeyFigure:
    limit = f"of {format_seconds(status['max_time'])}"
    if status["state"] == "finished":
        return KeyFigure("Time taken", format_seconds(status["elapsed"]), limit)
    return KeyFigure("Time left", format_seconds(max(round(status["max_time"] - status["elapsed"]), 0)), limit)


def _spending_figure(status: RunStatus) -> KeyFigure:
    is_paid_for = status["agent"] == "claude" or status["cost_usd"]
    remark = f"of ${status['max_cost_usd']:g}" if is_paid_for else f"agent: {status['agent']}"
    return KeyFigure("Spent", f"${status['cost_usd']:.2f}", remark)


def run_card(paths: RunPaths, state: RunState, chart_width: int) -> dict[str, Any]:
    """Return what the list of runs shows of one run's journal."""
    if not state.rounds:
        return {"figures": []}
    evidence, _ = _evidence_of_the_journal(paths, state)
    return {
        "conclusion": answer.conclusion(evidence),
        "figures": answer.key_figures(evidence),
        "chart": svg_of(score_by_round(state), chart_width),
    }


def run_news(follower: RunFollower, known_version: str, known_rounds: int) -> dict[str, Any]:
    """Return what a page lacks, given the version and the number of rounds that it has.

    That is the present state alone if nothing has changed. Otherwise it is everything but the rounds before `start`.
    """
    paths = follower.paths
    state = follower.state()
    news = present_state(paths, state)
    news["steps"] = next_steps(paths, state, news["status"]["state"])
    news["waiting_nudges"] = nudge_views.waiting_nudges(paths, news["status"]["state"])
    version = f"{follower.history_id}:{follower.file_stamp}:{contract_view.stamp_of_file(paths, state)}"
    if known_version == version:
        return news
    start = known_rounds if known_version.startswith(follower.history_id) else 0
    commentary = [*([state.reading.notes] if state.reading else []), *state.lessons.lessons]
    return {
        **news,
        **_results(paths, state),
        "version": version,
        "start": start,
        "rounds": [round_in_a_list(round_, state) for round_ in state.rounds[start:]],
        "metric": state.contract.evaluation.traits.title,
        "nudges": nudge_views.journaled_nudges(state),
        "commentary": {"title": COMMENTARY, "texts": commentary},
        "contract": contract_view.contract_view(paths, state),
    }


def _results(paths: RunPaths, state: RunState) -> dict[str, Any]:
    if not state.rounds:
        return {"conclusion": "", "figures": [], "concerns": [], "champion": None}
    evidence, fault = _evidence_of_the_journal(paths, state)
    return {
        "conclusion": answer.conclusion(evidence),
        "figures": answer.key_figures(evidence),
        "concerns": [*([fault] if fault else []), *list_concerns(evidence)],
        "champion": evidence.state.champion.round,
    }


def chart_of_rounds(state: RunState, width: int) -> dict[str, Any]:
    """Return the chart of scores by round, with the values at the two ends of its x axis."""
    if not state.rounds:
        return {}
    chart = score_by_round(state)
    return {"title": chart.title, "svg": svg_of(chart, width), "x_range": chart.x_range}


def morning(evidence: RunEvidence) -> dict[str, Any]:
    """Return the morning view, just as the report has it."""
    return {"html": as_html_fragment(list(morning_view(evidence)))}


def champion(evidence: RunEvidence) -> dict[str, Any]:
    """Return the champion's models and features and, once it is the final model, its pictures."""
    pictures = [*picture_sections.effects(evidence), *picture_sections.performance(evidence)]
    return {
        "summary": f"{model_in_words(evidence.recipe)}. {evidence.shares_in_words()}",
        "features": evidence.features(),
        "pictures": as_html_fragment(pictures) if pictures else "",
    }
