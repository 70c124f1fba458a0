"""The errors that are a user's to fix, the ones that end a round, and the phrases that their messages share."""

import difflib
from collections.abc import Iterable
from typing import Literal

Key = tuple[str | int, ...]
"""The path to a value in a contract or a proposal, such as `("data", "tables", "bureau")`. A number indexes a list."""
VerdictName = Literal["promoted", "rejected", "refused", "quarantined", "duplicate", "failed"]

_MOST_CHOICES_LISTED = 20


class RunnerError(Exception):
    """The contract or another input is bad. The message names the place, the cause and the fix."""


class DiskFull(RunnerError):
    """The disk has no room left. Nothing is wrong with the input, so a command exits 1."""


class ContractError(RunnerError):
    """A fault that belongs to one key of the contract. Whoever holds the file adds its name and the key's line."""

    def __init__(self, key: Key, message: str) -> None:
        super().__init__(message)
        self.key = key

    def under_its_key(self) -> RunnerError:
        """Return the error for where no contract's file is at hand to give the key's line."""
        return RunnerError(f"{'.'.join(map(str, self.key))}: {self}")


class RoundEnded(Exception):
    """A proposal gets its verdict without a score. `reason` never holds a cell's value; `log` may."""

    def __init__(self, verdict: VerdictName, rule: str, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.verdict = verdict
        self.rule = rule
        self.reason = reason
        self.log = log

    @property
    def account(self) -> str:
        """The verdict, its rule and its reason, as an agent is told them."""
        return f"{self.verdict.capitalize()} ({self.rule}): {self.reason}"


class UnknownName(RoundEnded):
    """Feature code failed, perhaps for want of one of `names`. The supervisor knows whether it hides such a column."""

    def __init__(self, language: str, reason: str, log: str, names: Iterable[str]) -> None:
        super().__init__("failed", language, reason, log)
        self.names = {name.lower() for name in names}


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or lists the known names where none is near."""
    choices = list(known)
    if not choices:
        return "There is none to choose from."
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f'Did you mean "{by_lower_case[nearest[0]]}"?'
    return f"Choose from: {listed(choices, _MOST_CHOICES_LISTED)}."


def listed(names: Iterable[str], most: int = 8) -> str:
    """Return the first `most` names with commas between them, and a count of the rest: "a, b and 3 more"."""
    all_names = list(names)
    shown = ", ".join(all_names[:most])
    if len(all_names) > most:
        return f"{shown} and {len(all_names) - most} more"
    return shown


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, which takes an s unless there is just one: "1 row", "2,000 rows"."""
    plural = "" if number == 1 else "s"
    return f"{number:,} {noun}{plural}"
