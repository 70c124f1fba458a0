"""What differs in meaning between two contracts, and whether a run may take it."""

from typing import Any

from runner.contract.schema import Contract
from runner.errors import ContractError, listed

_FROZEN = ("name", "data", "evaluation")


def differences(old: Contract, new: Contract) -> dict[str, dict[str, Any]]:
    """Each changed key, dotted, with its `old` and `new` value."""
    before, after = _flat(old.as_json()), _flat(new.as_json())
    keys = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    # Data may move between folders or machines: its content is compared instead.
    return {key: {"old": before.get(key), "new": after.get(key)} for key in keys if key != "data.dir"}


def check_amendment(old: Contract, new: Contract) -> None:
    if frozen := [key for key in differences(old, new) if key.split(".")[0] in _FROZEN]:
        raise ContractError(
            tuple(frozen[0].split(".")),
            f'{listed(frozen)} changed, but `name`, `data` and `evaluation` are frozen since run "{old.name}" '
            "started: its scores would no longer compare. Undo the edit, or pick a new `name` to start a new run.",
        )


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat.update(_flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value})
    return flat
