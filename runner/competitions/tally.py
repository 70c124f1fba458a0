"""`runner summary`: the grades of many runs, by competition and overall."""

import contextlib
import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.competitions.folders import competition_name
from runner.competitions.grading import Marking, grade
from runner.errors import RunnerError
from runner.journal.replay import load_state, recorded_contract
from runner.records.workspace import RunPaths, Workspace, digest

_COUNTS = ("any_medal", "gold_medal", "silver_medal", "bronze_medal", "above_median")


def summarise(folders: Sequence[Path]) -> dict[str, Any]:
    runs = [{"run": str(paths.folder), **_report(paths)} for paths in dict.fromkeys(_runs(folders))]
    if not runs:
        raise RunnerError(f"{', '.join(map(str, folders))}: there is no run here. Name workspaces, or folders of them.")
    names = sorted({run["competition_id"] for run in runs})
    each = [{"competition_id": n} | _tally([run for run in runs if run["competition_id"] == n]) for n in names]
    overall = _tally(runs) | {"mean_score": None}
    for key in ("normalised_score", "comprehensive_score"):  # Each competition counts once, however often it was run.
        overall[key] = _mean([own[key] for own in each])
    return {"competitions": each, "overall": overall, "runs": runs}


def _runs(folders: Sequence[Path]) -> Iterator[RunPaths]:
    for folder in folders:
        for pattern in ("journal", "*/journal", "*/*/journal"):
            for workspace in (Workspace(path.parent.resolve()) for path in sorted(folder.glob(pattern))):
                yield from (RunPaths(workspace, name) for name in workspace.run_names())


def _report(paths: RunPaths) -> dict[str, Any]:
    """The stored grade, if it is of this very submission; or else a new one."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored: dict[str, Any] = json.loads(paths.grade.read_bytes())
        if stored["submission_sha256"] == digest(paths.submission.read_bytes()):
            return stored
    name = paths.name
    try:
        file = recorded_contract(paths, load_state(paths))
        name = competition_name(file.data_dir)
        return grade(file, paths.submission, Marking(), needs_answers=False)
    except RunnerError as error:
        return {"competition_id": name, "score": None, "valid_submission": False, "faults": [str(error)]}


def _tally(runs: list[dict[str, Any]]) -> dict[str, Any]:
    scored = [run for run in runs if run["score"] is not None]
    valid = statistics.fmean(run["valid_submission"] for run in runs)
    normalised = _mean([1 / (1 + max(r["score"], 0)) if r["is_lower_better"] else r["score"] for r in scored])
    return {
        "runs": len(runs),
        "valid_rate": valid,
        "mean_score": _mean([run["score"] for run in scored]),
        **{name: sum(bool(run.get(name)) for run in runs) for name in _COUNTS},
        "normalised_score": normalised,
        "comprehensive_score": None if valid and normalised is None else (valid + (normalised or 0)) / 2,
    }


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
