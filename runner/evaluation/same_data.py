"""Scores compare only while the data and the folds are those that the run started with."""

from runner.errors import ContractError, listed
from runner.evaluation.evaluator import METRIC, Evaluator
from runner.records import events as ev


def check_same_data(evaluator: Evaluator, started: ev.Started) -> None:
    changed = [name for name, found in evaluator.dataset.fingerprints.items() if started.data.get(name) != found]
    if changed or evaluator.splits.fingerprint != started.folds:
        key = ("data", "tables", changed[0]) if changed and changed[0] != "base" else ("data", "train")
        key = ("evaluation", "metric") if changed == [METRIC] else key
        names = {"base": "the training data", METRIC: "the metric's file"}
        what = listed(names.get(name, f'table "{name}"') for name in changed) or "the folds"
        name = started.contract["name"]
        raise ContractError(
            key,
            f'{what} changed since run "{name}" started, so its scores would no longer compare. '
            f"Restore it, or pick a new `name` and carry the features over with --from {name}.",
        )
