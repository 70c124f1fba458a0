"""What a proposal may do at all."""

from collections.abc import Mapping

from runner.contract.schema import BUILT, UNBUILT, Direction, Scope
from runner.contract.sections import not_built
from runner.errors import RoundEnded, listed
from runner.records.proposal import Proposal


def check(proposal: Proposal, scope: Scope) -> None:
    language = "sql" if proposal.sql else "python" if proposal.python or proposal.tool else None
    model = "python" if proposal.action == "set_model" and proposal.python else proposal.model
    for key, name in [("actions", proposal.action), ("languages", language), ("models", model)]:
        allowed = [known for known in getattr(scope, key) if known in BUILT[key]]
        if name is not None and name not in allowed:
            offer = f"The contract allows: {listed(allowed) or 'none'}."
            reason = not_built(f'"{name}"', offer) if name in UNBUILT[key] else f'"{name}" is out of scope. {offer}'
            raise RoundEnded("refused", f"scope.{key}", reason)


def unusable_permissions(scope: Scope) -> list[str]:
    return [name for key, unbuilt in UNBUILT.items() for name in getattr(scope, key) if name in unbuilt]


def directions(scope: Scope, inputs: tuple[str, ...]) -> dict[str, Direction]:
    """The contract's directions for those of these inputs that it names."""
    by_name = {name.lower(): direction for name, direction in scope.monotone.items()}
    return {name: by_name[name.lower()] for name in inputs if name.lower() in by_name}


def check_directions(declared: Mapping[str, Direction], scope: Scope) -> None:
    for name, required in directions(scope, tuple(declared)).items():
        if declared[name] != required:
            raise RoundEnded("refused", "scope.monotone", f'The contract requires "{name}" to be {required}.')
