"""`runner grade`: a submission's validity, score and standing, as MLE-bench reports them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runner.competitions import medals
from runner.competitions.data_folder import competition_name, graders_folder
from runner.competitions.grader_scripts import has_grader_scripts, run_grader_scripts
from runner.competitions.submission_checker import SubmissionChecker
from runner.contract.loading import ContractFile
from runner.data.files import RawTable
from runner.errors import RunnerError
from runner.records.storage import digest

_ANSWER_FILES = ("submission_test.csv", "answers.csv", "test.csv", "gold_submission.csv")
"""The names that the layouts give the answers, in the order in which they are looked for."""


@dataclass(frozen=True)
class GradingOptions:
    """What the user gave on the command line, in place of what the competition's folder holds."""

    answers: Path | None = None
    leaderboard: Path | None = None
    thresholds: str | None = None


class GradeReport(medals.LeaderboardStanding):
    """What `runner grade` prints, and stores in the run's folder."""

    competition_id: str
    score: float | None
    submission_exists: bool
    valid_submission: bool
    is_lower_better: bool
    created_at: str
    submission_path: str
    submission_sha256: str | None
    metric: str
    faults: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class _Assessment:
    """What has been found of a submission by itself, apart from any leaderboard."""

    table: RawTable | None
    faults: list[str]
    warnings: list[str] = field(default_factory=list)
    script_report: dict[str, Any] = field(default_factory=dict)
    """What the folder's own grade.py printed, if it ran."""
    score: float | None = None


def grade(file: ContractFile, submission: Path, options: GradingOptions, needs_answers: bool = True) -> GradeReport:
    """Check and score a submission, and place it on the leaderboard. A folder's own grade.py has the last word."""
    evaluation = file.contract.evaluation
    sign = evaluation.sign
    folder = graders_folder(file.data_dir)
    checker = SubmissionChecker(file)
    assessment = _check(file, submission, checker, use_scripts=not options.answers and has_grader_scripts(folder))
    answers = options.answers or _first_existing(folder / name for name in _ANSWER_FILES)
    if answers is None and needs_answers and not (folder / "grade.py").exists():
        raise RunnerError(f"There are no answers in {folder}. Pass --answers FILE.")
    assessment = _score(assessment, checker, answers)
    leaderboard = _read_leaderboard(file, options)
    thresholds = _thresholds(options, leaderboard, assessment.script_report, sign)
    return GradeReport(
        competition_id=assessment.script_report.get("competition_id") or _competition_id(file),
        score=assessment.score,
        **medals.standing_of(assessment.score, sign, thresholds, leaderboard),
        submission_exists=submission.is_file(),
        valid_submission=not assessment.faults,
        is_lower_better=sign < 0,
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        submission_path=str(submission),
        submission_sha256=digest(submission.read_bytes()) if submission.is_file() else None,
        metric=evaluation.metric,
        faults=assessment.faults,
        warnings=assessment.warnings + _direction_warnings(file, assessment.script_report, leaderboard),
    )


def _check(file: ContractFile, submission: Path, checker: SubmissionChecker, use_scripts: bool) -> _Assessment:
    """Find a submission's faults. Those that the folder's own grade.py lets pass are only warned of."""
    table, faults = checker.read(submission)
    if table is None or not use_scripts:
        return _Assessment(table, faults)
    reordered = None if faults else checker.in_sample_order(table)
    sample_name = file.contract.data.sample_submission
    sample = file.data_dir / sample_name if sample_name else None
    report, refusals = run_grader_scripts(graders_folder(file.data_dir), reordered or submission.read_bytes(), sample)
    if not report or refusals:
        return _Assessment(table, faults + refusals, script_report=report)
    warnings = [f"grade.py accepts the submission, though it departs from the sample. {fault}" for fault in faults]
    return _Assessment(table, faults=[], warnings=warnings, script_report=report)


def _score(assessment: _Assessment, checker: SubmissionChecker, answers: Path | None) -> _Assessment:
    """Give a valid submission the score that grade.py gave it, or else its score against the answers."""
    if assessment.table is None or assessment.faults:
        return assessment
    warnings = list(assessment.warnings)
    if assessment.script_report:
        score = _finite_number(assessment.script_report["score"])
    elif answers:
        scored = checker.score(assessment.table, answers)
        score = _finite_number(scored.score)
        warnings += scored.warnings
    else:
        return assessment
    if score is None:
        warnings.append("The metric has no value on these answers. They may all have one label.")
    return replace(assessment, score=score, warnings=warnings)


def _read_leaderboard(file: ContractFile, options: GradingOptions) -> list[float]:
    """Return the scores of the leaderboard that was given or that the layout holds, or none if there is neither."""
    folders = [graders_folder(file.data_dir)]
    if folders[0].name == "private":
        # MLE-bench keeps it in the competition's folder, two above prepared/public.
        folders += file.data_dir.parents[1:2]
    path = options.leaderboard or _first_existing(folder / "leaderboard.csv" for folder in folders)
    return medals.read_leaderboard(path) if path else []


def _thresholds(
    options: GradingOptions, leaderboard: list[float], script_report: dict[str, Any], sign: int
) -> dict[str, float]:
    """Return the thresholds that were given, or else the leaderboard's, or else any that grade.py reported."""
    if options.thresholds:
        return medals.parse_thresholds(options.thresholds, sign)
    if leaderboard:
        return medals.thresholds_of(leaderboard, sign)
    reported = {name: _finite_number(script_report.get(f"{name}_threshold")) for name in medals.THRESHOLDS}
    return {name: score for name, score in reported.items() if score is not None}


def _direction_warnings(file: ContractFile, script_report: dict[str, Any], leaderboard: list[float]) -> list[str]:
    """Warn where grade.py or the leaderboard takes the opposite direction to be the better one."""
    evaluation = file.contract.evaluation
    is_lower_better = evaluation.sign < 0
    dissenters = []
    reported = script_report.get("is_lower_better")
    if isinstance(reported, bool) and reported != is_lower_better:
        dissenters.append("grade.py")
    worst_first = sorted(leaderboard, reverse=is_lower_better)
    if leaderboard and leaderboard[0] != leaderboard[-1] and leaderboard == worst_first:
        dissenters.append("The leaderboard's order")
    better = "lower" if is_lower_better else "higher"
    worse = "higher" if is_lower_better else "lower"
    return [
        f"{dissenter} says that {worse} is better, but for {evaluation.metric} {better} is. Medals follow the metric."
        for dissenter in dissenters
    ]


def _competition_id(file: ContractFile) -> str:
    source = file.contract.data.source or ""
    if source.startswith("kaggle:"):
        return source.removeprefix("kaggle:")
    return competition_name(file.data_dir)


def _first_existing(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.exists()), None)


def _finite_number(value: object) -> float | None:
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    return None
