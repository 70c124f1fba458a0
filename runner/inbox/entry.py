"""An entry is a proposal as it was written, with who brought it. Every round begins from one."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from runner.contract.documents import Document
from runner.contract.faults import explain
from runner.errors import RoundEnded
from runner.records.events import Cause, Tokens, is_outside_author
from runner.records.proposal import Proposal
from runner.records.recipe import Recipe


@dataclass(frozen=True)
class Provenance:
    """How an agent came to a proposal, and what that cost. Its round's event repeats these fields."""

    family: str | None = None
    """The family of idea."""
    notes: tuple[str, ...] = ()
    stand_in: bool = False
    """The built-in agent brought it while Claude or an outside agent had nothing to give."""
    draft: int | None = None
    """Its number in Claude's queue."""
    cost_usd: float = 0.0
    tokens: Tokens | None = None
    arm: str | None = None
    """The arm of the built-in search that brought it."""


@dataclass(frozen=True)
class Entry:
    """A proposal that waits for its round, from the inbox, from an agent or from the supervisor itself."""

    written: dict[str, Any]
    """The proposal as it was given, valid or not."""
    author: str
    cause: Cause | None = None
    """Why the supervisor brought it, if it did."""
    file: str | None = None
    """The inbox file that it came in."""
    document: Document | None = None
    """That file's YAML, by which an error names the line."""
    provenance: Provenance = Provenance()
    seconds_aside: float = 0.0
    """What its round is spared, since its folds were fitted beside earlier rounds."""
    only_for_the_library: bool = False
    """Whether its model is to wait for the next ensemble, even if it would be promoted alone."""
    reserve: float = 0.0
    """The seconds of the run that its round must leave for what its author means to propose last."""
    recipe: Recipe | None = None
    """The whole recipe, where a person chose it or it is refitted."""

    @property
    def name(self) -> str:
        return str(self.written["name"])

    @property
    def may_rename_features(self) -> bool:
        """Whether its author could not know which names were promoted while it waited."""
        return self.provenance.draft is not None or self.is_caused_by("inherited")

    @property
    def is_from_outside(self) -> bool:
        """Whether Claude or the inbox brought it, and not the program itself."""
        return is_outside_author(self.author)

    def is_caused_by(self, kind: str) -> bool:
        """Return whether the supervisor brought it for a cause of this kind."""
        return self.cause is not None and self.cause.kind == kind

    def proposal(self) -> Proposal:
        """Return what was written as a valid proposal, or end its round."""
        try:
            return Proposal.model_validate(self.written)
        except ValidationError as error:
            fault = explain(error, Proposal)
            reason = f"{self.document.place(fault.key)}: {fault}" if self.document else str(fault)
            if any(detail["type"] == "extra_forbidden" for detail in error.errors()):
                rule = "A proposal says what to try: it cannot carry a score, or change the folds or the contract."
                raise RoundEnded("refused", "scope", f"{reason} {rule}") from None
            raise RoundEnded("failed", "proposal", reason) from None
