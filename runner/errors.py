"""The errors that are a user's to fix, and the ones that end a round."""

import difflib
from collections.abc import Iterable
from typing import Literal

Key = tuple[str | int, ...]
VerdictName = Literal["promoted", "rejected", "refused", "quarantined", "duplicate", "failed"]


class RunnerError(Exception):
    """Bad contract or input. The message names the place, the cause and the fix."""


class DiskFull(RunnerError):
    """Nothing is wrong with the input, so a command exits 1."""


class ContractError(RunnerError):
    """A fault that belongs to one key of the contract; whoever holds the file adds its name and line."""

    def __init__(self, key: Key, message: str) -> None:
        super().__init__(message)
        self.key = key


class RoundEnded(Exception):
    """A proposal gets its verdict without a score. `reason` never holds a cell's value; `log` may."""

    def __init__(self, verdict: VerdictName, rule: str, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.verdict, self.rule, self.reason, self.log = verdict, rule, reason, log


class UnknownName(RoundEnded):
    """Feature code failed, perhaps for want of one of `names`. The supervisor knows whether it hides such a column."""

    def __init__(self, language: str, reason: str, log: str, names: Iterable[str]) -> None:
        super().__init__("failed", language, reason, log)
        self.names = {name.lower() for name in names}


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them where none is near."""
    names = list(known)
    by_case = {candidate.lower(): candidate for candidate in names}
    if nearest := difflib.get_close_matches(name.lower(), by_case, n=1):
        return f'Did you mean "{by_case[nearest[0]]}"?'
    return f"Choose from: {listed(names, 20)}." if names else "There is none to choose from."


def listed(names: Iterable[str], most: int = 8) -> str:
    items = list(names)
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
