"""`runner status` in words."""

from typing import Any

from runner.commands.next_steps import next_steps
from runner.commands.status import RunStatus
from runner.contract.schema import NO_LIMIT
from runner.contract.units import format_seconds
from runner.errors import counted
from runner.journal.run_account import situation_of
from runner.metrics.registry import traits_of
from runner.records.events import Holdout
from runner.records.state import RunState
from runner.records.text import figure, one_line
from runner.records.workspace import RunPaths


def status_text(paths: RunPaths, state: RunState, status: RunStatus) -> str:
    """Return a titled line for each part of the status that has something to say."""
    metric_title = traits_of(status["metric"]).title
    lines = {
        "Run": _run_line(status),
        "Now": status["activity"] or situation_of(state, status["state"]),
        "Rounds": _rounds_line(status),
        "Time": f"{format_seconds(status['elapsed'])} of {format_seconds(status['max_time'])}",
    }
    if status["cost_usd"] or status["agent"] == "claude":
        lines["Spent"] = f"${status['cost_usd']:.2f} of ${status['max_cost_usd']:g}"
    if status["champion"] and status["baseline"] is not None:
        lines["Champion"] = _champion_line(status["champion"], status["baseline"], metric_title)
    if state.rounds and state.champion_holdout:
        lines["Holdout"] = _holdout_line(state.champion_holdout, metric_title)
    if status["suspect"]:
        lines["Suspect"] = status["suspect"]
    if status["warnings"]:
        lines["Warnings"] = f"{len(status['warnings'])}, in journal/{status['name']}.md"
    steps = [("Next", f"{step.purpose}: {step.command}") for step in next_steps(paths, state, status["state"])]
    return "\n".join(f"{title:<9} {one_line(text)}" for title, text in [*lines.items(), *steps] if text)


def _run_line(status: RunStatus) -> str:
    process = f" (process {status['pid']})" if status["pid"] else ""
    return f"{status['name']} is {status['state']}{process}, agent {status['agent']}"


def _rounds_line(status: RunStatus) -> str:
    used = str(status["rounds"])
    if status["max_rounds"] < NO_LIMIT:
        used += f" of {status['max_rounds']}"
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in status["verdicts"].items())
    return f"{used}: {verdicts}" if verdicts else used


def _champion_line(champion: dict[str, Any], baseline: float, metric_title: str) -> str:
    scores = f"CV {metric_title} {figure(champion['score'])} (baseline {figure(baseline)})"
    return f"round {champion['round']}, {scores}, {counted(len(champion['features']), 'feature')}"


def _holdout_line(holdout: Holdout, metric_title: str) -> str:
    if holdout.score is None or holdout.baseline is None:
        return holdout.reason
    baseline = "" if holdout.shows_no_difference else f" (baseline {figure(holdout.baseline)})"
    return f"{metric_title} {figure(holdout.score)}{baseline}. {holdout.reason}"
