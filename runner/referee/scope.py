"""What a proposal may do at all."""

from collections.abc import Mapping

from runner.contract.schema import Direction, Scope
from runner.errors import RoundEnded, listed
from runner.families.registry import (
    FAMILIES,
    holds_directions,
    is_installed,
)
from runner.records.proposal import Proposal


def check(proposal: Proposal, scope: Scope) -> None:
    model = "python" if proposal.action == "set_model" and proposal.python else proposal.model
    require("actions", proposal.action, scope)
    require("languages", "sql" if proposal.sql else "python" if proposal.python else None, scope)
    for family in filter(None, (model, *proposal.models)):
        require("models", family, scope)
        if not is_installed(family):
            raise RoundEnded("failed", "scope.models", FAMILIES[family].how_to_install)


def require(key: str, name: str | None, scope: Scope) -> None:
    if name is not None and name not in (allowed := getattr(scope, key)):
        reason = f'"{name}" is out of scope. The contract allows: {listed(allowed, 12) or "none"}.'
        raise RoundEnded("refused", f"scope.{key}", reason)


def allows(family: str, scope: Scope, directed: bool) -> bool:
    is_able = holds_directions(family) or not directed
    return family in scope.models and is_able and (family != "python" or "python" in scope.languages)


def directions(scope: Scope, inputs: tuple[str, ...]) -> dict[str, Direction]:
    """The contract's directions for those of these inputs that it names."""
    by_name = {name.lower(): direction for name, direction in scope.monotone.items()}
    return {name: by_name[name.lower()] for name in inputs if name.lower() in by_name}


def check_directions(declared: Mapping[str, Direction], scope: Scope) -> None:
    for name, required in directions(scope, tuple(declared)).items():
        if declared[name] != required:
            raise RoundEnded("refused", "scope.monotone", f'The contract requires "{name}" to be {required}.')
