"""Tells which changes in a contract's file may be taken at once, and which could come from a save that is unfinished.

Half of a contract can be a valid one: a key that is cut off falls back to its default, and a list, a name or a number
that is cut short is another list, name or number.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from runner.contract.documents import Document
from runner.contract.loading import ContractFile
from runner.contract.loosening import KeyChange, key_changes
from runner.contract.schema import Contract

_KEYS_OF_FLAGS = (("agent", "kind"), ("stopping", "max_rounds"), ("stopping", "max_time"))
"""These may change though no file ever held them."""
_LISTS_OF_CLOSED_COLUMNS = (("scope", "forbidden_columns"), ("audit", "protected"))
_KEYS_THAT_ONLY_FORBID = (*_LISTS_OF_CLOSED_COLUMNS, ("scope", "monotone"))
_CLOSING_MARKS = ("]", "}", '"', "'")


@dataclass(frozen=True)
class ContractEdit:
    """What a contract's file now says, against the contract in force and the file as it last settled."""

    in_force: Contract
    score: float
    """The champion's."""
    settled: Document | None
    """None where the run kept no copy of it."""
    file: ContractFile
    has_writer: bool
    """Whether a program had the file open for writing when it was read."""

    @cached_property
    def changes(self) -> list[KeyChange]:
        return key_changes(self.in_force, self.file.contract, self.score)

    @cached_property
    def waiting(self) -> list[KeyChange]:
        """The changes that take effect only once the file has settled."""
        return [change for change in self.changes if self._must_wait(change)]

    @property
    def may_be_cut(self) -> bool:
        """Whether a cut would explain any of the changes that wait."""
        return any(self._cut_explains(change) for change in self.waiting)

    @property
    def is_torn(self) -> bool:
        """Whether the file is the settled one, broken off inside a line. No deletion of whole lines looks so."""
        if not self._is_beginning_of_settled:
            return False
        line_so_far = self._text.rpartition("\n")[2]
        rest_of_line, newline, _ = self._settled_text[len(self._text) :].partition("\n")
        return bool(line_so_far.strip() and rest_of_line.strip() and newline)

    @property
    def ends_as_before(self) -> bool:
        """Whether the file still has the settled one's last line, which a cut would most likely have taken."""
        return not self._is_beginning_of_settled and _last_line(self._text) == _last_line(self._settled_text)

    def contract_meanwhile(self) -> Contract:
        """Return the contract with every change but those that wait. It never allows more than the one in force."""
        values = self.file.contract.as_json()
        old_values = self.in_force.as_json()
        for change in self.waiting:
            *parents, name = change.key
            section = _value_at(values, parents)
            kept = self._value_meanwhile(change, _value_at(old_values, change.key))
            if kept is None:
                section.pop(name, None)
            else:
                section[name] = kept
        try:
            return Contract.model_validate(values)
        except ValidationError:
            # The changes make sense only together.
            return self.in_force

    def _value_meanwhile(self, change: KeyChange, old: Any) -> Any:
        """Return a key's old value or, for a list that both gains and loses names, the half that tightens it."""
        if change.old is None:
            return old
        if change.key in _LISTS_OF_CLOSED_COLUMNS and not self._is_beginning_of_settled:
            return list(dict.fromkeys([*change.old, *(change.new or ())]))
        if isinstance(change.new, tuple) and not self._may_be_unfinished(change):
            still_named = {name.lower() for name in change.new}
            return [name for name in change.old if name.lower() in still_named]
        return old

    def _must_wait(self, change: KeyChange) -> bool:
        if change.loosens or self._is_beginning_of_settled:
            return True
        if change.key[:2] in _KEYS_THAT_ONLY_FORBID:
            return False
        if change.tightens and self.ends_as_before and not self.has_writer:
            return False
        # A cut does other harm too: `max_rounds: 5` of `500` would open the holdout for good.
        return self._may_be_unfinished(change)

    def _may_be_unfinished(self, change: KeyChange) -> bool:
        return self._cut_explains(change) or (self.has_writer and self._is_written_last(change))

    def _cut_explains(self, change: KeyChange) -> bool:
        if self._is_beginning_of_settled:
            return True
        if _value_at(self.file.document.values, change.key) is None:
            was_written = self.settled is not None and change.key in self.settled.lines
            return was_written or change.key not in _KEYS_OF_FLAGS
        if not self._is_written_last(change) or self._text.rstrip().endswith(_CLOSING_MARKS):
            return False
        return self._lacks_last_newline or self._has_lost_parts(change)

    def _is_written_last(self, change: KeyChange) -> bool:
        last_key = next(reversed(self.file.document.lines))
        return last_key[: len(change.key)] == change.key

    def _has_lost_parts(self, change: KeyChange) -> bool:
        """Return whether a list or a mapping may have had items that it has no more."""
        if self.settled is None:
            return change.loosens and isinstance(change.new, tuple) and len(change.new) < len(change.old or ())
        lost_keys = self.settled.lines.keys() - self.file.document.lines.keys()
        return any(key[: len(change.key)] == change.key for key in lost_keys)

    @property
    def _lacks_last_newline(self) -> bool:
        """Some editors never end a file with one. For their files, the last line must begin a longer, settled one."""
        if self._text.rstrip(" ").endswith("\n"):
            return False
        if self.settled is None or self._settled_text.endswith("\n"):
            return True
        last_line = _last_line(self._text)
        return any(line.startswith(last_line) and line != last_line for line in self._settled_text.splitlines())

    @property
    def _is_beginning_of_settled(self) -> bool:
        return self._settled_text.startswith(self._text) and self._settled_text.rstrip() != self._text.rstrip()

    @property
    def _text(self) -> str:
        return self.file.document.text

    @property
    def _settled_text(self) -> str:
        return self.settled.text if self.settled else ""


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]


def _value_at(values: Any, key: list[str] | tuple[str, ...]) -> Any:
    """Return what nested mappings hold at a key, or None."""
    for name in key:
        if not isinstance(values, dict):
            return None
        values = values.get(name)
    return values
