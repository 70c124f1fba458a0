"""What a proposal may do at all: its action, its language, its models and the directions of its inputs."""

from collections.abc import Mapping

from runner.contract.schema import Direction, Scope
from runner.errors import RoundEnded, listed
from runner.families.registry import FAMILIES, PYTHON, holds_directions, is_installed
from runner.records.proposal import Proposal

_MOST_CHOICES_LISTED = 12


def check_proposal(proposal: Proposal, scope: Scope) -> None:
    """End the round if the proposal's action, language or models are out of scope, or a model is not installed."""
    require_allowed("actions", proposal.action, scope)
    if proposal.sql or proposal.seeds:
        require_allowed("languages", "sql", scope)
    elif proposal.python:
        require_allowed("languages", "python", scope)
    for family in _families_named_by(proposal):
        require_allowed("models", family, scope)
        if not is_installed(family):
            raise RoundEnded("failed", "scope.models", FAMILIES[family].how_to_install)


def _families_named_by(proposal: Proposal) -> list[str]:
    is_python_model = proposal.action == "set_model" and proposal.python
    model = PYTHON if is_python_model else proposal.model
    return [family for family in (model, *proposal.models) if family]


def require_allowed(key: str, name: str, scope: Scope) -> None:
    """Refuse the round unless the list under this key of `scope` has the name."""
    allowed = getattr(scope, key)
    if name not in allowed:
        choices = listed(allowed, _MOST_CHOICES_LISTED) or "none"
        raise RoundEnded("refused", f"scope.{key}", f'"{name}" is out of scope. The contract allows: {choices}.')


def allows_family(family: str, scope: Scope, directed: bool) -> bool:
    """Return whether a model of this family may be used. `directed` says that some input must keep a direction."""
    if directed and not holds_directions(family):
        return False
    if family == PYTHON and "python" not in scope.languages:
        return False
    return family in scope.models


def directions(scope: Scope, inputs: tuple[str, ...]) -> dict[str, Direction]:
    """Return the contract's directions for those of these inputs that it names."""
    by_name = {name.lower(): direction for name, direction in scope.monotone.items()}
    return {name: by_name[name.lower()] for name in inputs if name.lower() in by_name}


def check_directions(declared: Mapping[str, Direction], required: Mapping[str, Direction]) -> None:
    """Refuse the round if a proposal declares a direction that is the opposite of what the contract requires."""
    for name, direction in declared.items():
        if required.get(name, direction) != direction:
            raise RoundEnded("refused", "scope.monotone", f'The contract requires "{name}" to be {required[name]}.')
