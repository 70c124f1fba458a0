"""Watches a contract's file until an edit of it has settled, and keeps a copy of the last text that did."""

import contextlib
import json
import math
import time
from dataclasses import dataclass
from pathlib import Path

from runner.contract.amending import differences
from runner.contract.documents import Document, parse_document
from runner.contract.edits import ContractEdit
from runner.contract.loading import ContractFile
from runner.contract.units import format_seconds
from runner.errors import RunnerError, listed
from runner.records.clock import awake_time
from runner.records.open_files import is_open_for_writing
from runner.records.state import RunState
from runner.records.storage import digest, write_json
from runner.records.workspace import RunPaths

SECONDS_IF_WHOLE = 2.0
"""How long a file must stay as it is when nothing suggests a cut."""
SECONDS_IF_SHORTENED = 30.0
"""The same when something is missing, but the file was replaced in one move or still has its last line."""
SECONDS_IF_CUT = 90.0
"""The same when it was written in place and its end is missing, just as when a save stalls."""
SECONDS_IF_CUT_BEFORE_A_RESUME = 10.0
"""Whoever starts a run again has most likely finished saving, so only a missing end is waited for, and briefly."""
SECONDS_IF_EMPTY = 30.0
"""For how long an empty file is taken for a save that has just begun."""
_SECONDS_BETWEEN_LOOKS_FOR_A_WRITER = 1.0
_SECONDS_TO_REPLACE = 0.5


@dataclass(frozen=True)
class Delay:
    """Why some changes of an edit have yet to take effect."""

    reason: str
    seconds: float
    """For how long the file must stay as it is. It is infinite where time alone will not do."""


class ContractWatch:
    """Knows for how long a contract's file has been as it is, and what it was when it last settled."""

    def __init__(self, path: Path, paths: RunPaths) -> None:
        self._path = path
        self._copy_path = paths.settled_contract
        self._settled, self._settled_inode = _read_copy(path, paths)
        self._text: str | None = None
        self._inode: int | None = None
        self._modified = 0
        self._unchanged_since = 0.0
        self._last_look = -math.inf
        self._has_writer = False
        self._next_look_for_a_writer = -math.inf

    def look(self) -> str | None:
        """Return the file's text, or None if it cannot be read. Editors replace a file, so it may be briefly absent."""
        if not self._path.is_file():
            self._text = None
            return None
        now = awake_time()
        try:
            text = self._path.read_text("utf-8-sig", errors="replace")
            stat = self._path.stat()
        except OSError:
            self._text = None
            return None
        if text != self._text:
            # A file's own date is believed only as far back as the last look, which saw another text.
            # An empty one's is not believed at all, since the system empties a file before it dates it.
            age = max(time.time() - stat.st_mtime, 0) if text else 0
            self._unchanged_since = max(now - age, self._last_look)
            self._next_look_for_a_writer = -math.inf
        self._text = text
        self._inode = stat.st_ino
        self._modified = stat.st_mtime_ns
        self._last_look = now
        return text

    @property
    def seconds_unchanged(self) -> float:
        """For how long the file had been as it is, at the last look."""
        return self._last_look - self._unchanged_since

    def is_gone(self) -> bool:
        """Return whether a file that was seen is now absent for longer than an editor takes to replace it."""
        if self._inode is None or self._path.exists():
            return False
        time.sleep(_SECONDS_TO_REPLACE)
        return not self._path.exists()

    def is_in_mid_save(self) -> bool:
        """Look again, and return whether the file was written since the last look, or has only just been emptied."""
        before = (self._text, self._modified)
        text = self.look()
        if (text, self._modified) != before:
            return True
        return text == "" and self.seconds_unchanged < SECONDS_IF_EMPTY

    def edit(self, file: ContractFile, state: RunState) -> ContractEdit:
        """Return what a file that has just been read would change in a run."""
        has_changes = bool(differences(state.contract, file.contract))
        has_writer = has_changes and self._is_being_written()
        return ContractEdit(state.contract, state.score_for_margins, self._settled, file, has_writer)

    def delay(self, edit: ContractEdit, is_resuming: bool = False) -> Delay | None:
        """Return why some of an edit must still wait, or None if all of it may be taken."""
        if not edit.waiting:
            return None
        keys = listed(change.name for change in edit.waiting)
        waits = f"{edit.file.document.label}: the change of {keys} waits"
        if self._is_being_written():
            self._unchanged_since = self._last_look
            return Delay(f"{waits}, since a program has the file open for writing. Let it finish.", math.inf)
        if edit.is_torn:
            fix = "Save it whole or, if that is meant, end it with a new line."
            return Delay(f"{waits}, since the file breaks off in the middle of a line. {fix}", math.inf)
        seconds = self._seconds_to_settle(edit, is_resuming)
        if self._text == edit.file.document.text and self.seconds_unchanged >= seconds:
            return None
        reason = f"{waits} until the file has stayed as it is for {format_seconds(seconds)}"
        if edit.may_be_cut:
            reason += (
                ", since it may be half saved. To spare the wait, write out each value that you mean, such as "
                "`forbidden_columns: []`, and end the file with a new line"
            )
        return Delay(f"{reason}.", seconds)

    def settle(self, document: Document) -> None:
        """Take a document as the one that later edits are compared with, also after a resume."""
        self._settled = document
        self._settled_inode = self._inode
        write_json(self._copy_path, {"text": document.text, "inode": self._inode})

    def _seconds_to_settle(self, edit: ContractEdit, is_resuming: bool) -> float:
        if not edit.may_be_cut:
            return SECONDS_IF_WHOLE
        was_written_in_place = self._inode == self._settled_inode
        if was_written_in_place and not edit.ends_as_before:
            return SECONDS_IF_CUT_BEFORE_A_RESUME if is_resuming else SECONDS_IF_CUT
        return SECONDS_IF_WHOLE if is_resuming else SECONDS_IF_SHORTENED

    def _is_being_written(self) -> bool:
        if awake_time() >= self._next_look_for_a_writer:
            self._has_writer = is_open_for_writing(self._path)
            self._next_look_for_a_writer = awake_time() + _SECONDS_BETWEEN_LOOKS_FOR_A_WRITER
        return self._has_writer


def settled_document(path: Path, paths: RunPaths) -> Document | None:
    """Return the contract's file as it was when it last settled, if the run has kept a copy."""
    return _read_copy(path, paths)[0]


def stamp_of_contract(text: str | None) -> str:
    """Return what tells one state of the contract's file from another, given its text or None if it is missing."""
    return "missing" if text is None else digest(text.encode())


def standing_warning(paths: RunPaths, state: RunState) -> str | None:
    """Return why the run has not taken the contract's file as it now is. A file that was mended since has no fault."""
    warning = state.contract_warning
    if warning is None:
        return None
    text = ContractWatch(paths.workspace.root / state.opened.rules, paths).look()
    return warning.reason if warning.contract_stamp in (None, stamp_of_contract(text)) else None


def _read_copy(path: Path, paths: RunPaths) -> tuple[Document | None, int | None]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RunnerError):
        copy = json.loads(paths.settled_contract.read_bytes())
        return parse_document(str(copy["text"]), str(path)), copy["inode"]
    return None, None
