"""A contract as a person would write it, and its amendments, for the model card and the live page."""

import json
from itertools import pairwise
from typing import Any, TypedDict

from runner.contract.amending import differences
from runner.contract.schema import NO_LIMIT, Contract
from runner.records.state import RunState
from runner.rounds.files import as_yaml

_KEYS_WITHOUT_A_LIMIT = ("max_rounds", "patience")


class AmendedKey(TypedDict):
    """A key of the contract that changed before a round, with its two values as JSON text."""

    round: int
    key: str
    old: str
    new: str


def amended_keys(state: RunState) -> list[AmendedKey]:
    """Return every change to the contract, the earliest first."""
    amended = []
    for round_number, (before, after) in zip(state.amended_at, pairwise(state.contracts), strict=True):
        for key, change in differences(before, after).items():
            old = json.dumps(change["old"], ensure_ascii=False)
            new = json.dumps(change["new"], ensure_ascii=False)
            amended.append(AmendedKey(round=round_number, key=key, old=old, new=new))
    return amended


def contract_text(contract: Contract) -> str:
    """Return the contract as YAML, with every default, and without the keys that say nothing."""
    values = contract.as_json()
    for key in _KEYS_WITHOUT_A_LIMIT:
        if values["stopping"][key] >= NO_LIMIT:
            del values["stopping"][key]
    return as_yaml(_without_empty_values(values))


def _without_empty_values(section: dict[str, Any]) -> dict[str, Any]:
    stated = {}
    for key, value in section.items():
        if isinstance(value, dict):
            value = _without_empty_values(value)
        # An empty list says something, since it may stand in for a default that is not empty.
        if value not in (None, {}, ""):
            stated[key] = value
    return stated
