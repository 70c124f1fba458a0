"""`runner status` in words."""

from typing import Any

from runner.contract.units import format_seconds
from runner.errors import counted
from runner.metrics.registry import (
    traits_of,
)
from runner.records.text import figure, one_line


def status_text(status: dict[str, Any]) -> str:
    metric, champion, holdout = traits_of(status["metric"]).title, status["champion"], status["holdout"]
    process = f" (process {status['pid']})" if status["pid"] else ""
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in status["verdicts"].items())
    lines = {
        "Run": f"{status['name']} is {status['state']}{process}, agent {status['agent']}",
        "Now": status["activity"] or (status["stopped"] or {}).get("reason"),
        "Rounds": f"{status['rounds']} of {status['max_rounds']}" + (f": {verdicts}" if verdicts else ""),
        "Time": f"{format_seconds(status['elapsed'])} of {format_seconds(status['max_time'])}",
    }
    if status["cost_usd"] or status["agent"] == "claude":
        lines["Spent"] = f"${status['cost_usd']:.2f} of ${status['max_cost_usd']:g}"
    if champion:
        scores = f"CV {metric} {figure(champion['score'])} (baseline {figure(status['baseline'])})"
        lines["Champion"] = f"round {champion['round']}, {scores}, {counted(len(champion['features']), 'feature')}"
    if holdout:
        scores = (
            f"{metric} {figure(holdout['score'])} (baseline {figure(holdout['baseline'])}). "
            if holdout["interval"]
            else ""
        )
        lines["Holdout"] = scores + holdout["reason"]
    lines["Suspect"] = status["suspect"]
    lines["Warnings"] = status["warnings"] and f"{len(status['warnings'])}, in journal/{status['name']}.md"
    return "\n".join(f"{title:<9} {one_line(text)}" for title, text in lines.items() if text)
