"""What a round tried, as far as its steps have found out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from runner.errors import counted, listed
from runner.inbox.entry import Entry
from runner.records.findings import Seed
from runner.records.recipe import Recipe

_NAMES_TOLD = 3


@dataclass(frozen=True)
class Attempt:
    """What the journal says that a round tried, whatever its verdict. A step that learns more returns a fuller copy."""

    entry: Entry
    written: dict[str, Any]
    """The proposal as the journal keeps it: in its normal form once it has proved valid."""
    answers: tuple[int, ...] = ()
    """The nudges that it answers."""
    parent_round: int | None = None
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    passed_over: tuple[str, ...] = ()
    """The outputs that were not added, since they are constant or repeat an input."""
    definition: str | None = None
    """The hash of the code behind the added features."""
    values: str | None = None
    """The hash of what its challenger feeds to which models."""
    members: tuple[int, ...] = ()
    """The rounds whose models it chose from the library."""
    limited_by: tuple[str, ...] = ()
    """The keys of the contract that ruled out a better choice from the library."""
    template: dict[str, Any] | None = None
    """What it was written as, once `written` has become the winners among a template's candidates."""
    candidates: int = 0
    """How many of those were screened."""
    seeds: tuple[Seed, ...] = ()
    remarks: tuple[str, ...] = ()
    """Sentences that go before the verdict's reason."""
    recipes: tuple[Recipe, ...] = ()
    """Its parent and its challenger, which are the likeliest to be built on next."""

    def passing_over(self, outputs: Iterable[str], kept: Collection[str]) -> "Attempt":
        """Return the attempt with those of the outputs that were not kept on record."""
        names = tuple(name for name in outputs if name not in kept)
        if not names:
            return self
        remark = f"Passed over {counted(len(names), 'constant or repeated column')}: {listed(names, _NAMES_TOLD)}."
        return replace(self, passed_over=names).remarking(remark)

    def remarking(self, remark: str) -> "Attempt":
        """Return the attempt with one more remark."""
        return replace(self, remarks=(*self.remarks, remark))
