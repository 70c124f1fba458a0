"""Scores compare only while the data and the folds are those that the run started with."""

from runner.contract.data_section import BASE
from runner.errors import ContractError, Key, listed
from runner.evaluation.evaluator import METRIC_FINGERPRINT, Evaluator
from runner.records.events import Started

_FINGERPRINTS_IN_WORDS = {BASE: "the training data", METRIC_FINGERPRINT: "the metric's file"}


def check_same_data(evaluator: Evaluator, started: Started) -> None:
    """Refuse to go on if a table, the file of the user's own metric or the folds changed since the run started."""
    fingerprints = evaluator.dataset.fingerprints
    changed = [name for name, fingerprint in fingerprints.items() if started.data.get(name) != fingerprint]
    if not changed and evaluator.splits.fingerprint == started.folds:
        return
    subject = listed(_FINGERPRINTS_IN_WORDS.get(name, f'table "{name}"') for name in changed) or "the folds"
    run_name = started.contract["name"]
    raise ContractError(
        _key_at_fault(changed),
        f'{subject} changed since run "{run_name}" started, so its scores would no longer compare. '
        f"Restore it, or pick a new `name` and carry the features over with --from {run_name}.",
    )


def _key_at_fault(changed: list[str]) -> Key:
    """Return the key of the contract that names the first thing that changed."""
    if changed == [METRIC_FINGERPRINT]:
        return ("evaluation", "metric")
    if changed and changed[0] != BASE:
        return ("data", "tables", changed[0])
    return ("data", "train")
