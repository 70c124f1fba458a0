"""A contract as a person would write it, and its amendments, for the model card and the live page."""

from itertools import pairwise
from typing import Any, TypedDict

import yaml

from runner.contract.amending import differences
from runner.contract.schema import NO_LIMIT
from runner.journal.round_account import values_of_change
from runner.records.state import RunState
from runner.reports.vocabulary import is_about_lending

_KEYS_WITHOUT_A_LIMIT = ("max_rounds", "patience")
_SECTIONS_FOR_LENDERS = ("audit", "scorecard", "calibration", "strategy")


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
            old, new = values_of_change(change)
            amended.append(AmendedKey(round=round_number, key=key, old=old, new=new))
    return amended


def contract_text(state: RunState) -> str:
    """Return the contract in force as YAML with its defaults, but without keys that are unset or have no bearing."""
    contract = state.contract
    values = contract.as_json()
    for key in _KEYS_WITHOUT_A_LIMIT:
        if values["stopping"][key] >= NO_LIMIT:
            del values["stopping"][key]
    if not is_about_lending(contract, state.started.columns):
        stated = contract.model_dump(mode="json", exclude_defaults=True)
        values |= {section: stated.get(section) for section in _SECTIONS_FOR_LENDERS}
    return yaml.dump(_without_empty_values(values), Dumper=_ContractDumper, sort_keys=False, allow_unicode=True)


class _ContractDumper(yaml.SafeDumper):
    def represent_on_one_line(self, items: list[Any]) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_ContractDumper.add_representer(list, _ContractDumper.represent_on_one_line)


def _without_empty_values(section: dict[str, Any]) -> dict[str, Any]:
    stated = {}
    for key, value in section.items():
        if isinstance(value, dict):
            value = _without_empty_values(value)
        # An empty list says something, since it may stand in for a default that is not empty.
        if value not in (None, {}, ""):
            stated[key] = value
    return stated
