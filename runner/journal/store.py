"""The JSONL journal: a hash chain that only the supervisor appends to. An event counts once its line is written."""

import contextlib
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from runner.errors import RunnerError
from runner.journal.markdown import Narrator
from runner.records.events import EVENT, FORMAT_VERSION, Event, Started
from runner.records.storage import digest, write_json, write_whole
from runner.records.workspace import RunPaths

_HASH_BEFORE_FIRST_LINE = "0" * 64
_RESTORE_OR_RENAME = "Restore it from a copy, or pick a new `name`."


@dataclass(frozen=True)
class Chain:
    """The whole lines of a journal, each of which has been checked against the one before."""

    lines: list[dict[str, Any]]
    events: list[Event]
    hashes: list[str]
    """Item n is the hash of line n, counting from 1. Item 0 is what the first line gives as its `prev`."""
    content_hash: str
    """The hash of all the whole lines together."""
    size: int
    """The number of bytes that the whole lines take."""
    torn: bytes
    """What a crash left of an unfinished last line."""


class _Head(NamedTuple):
    """Where the journal last ended. It is kept in a file of its own, since no later line vouches for the last one."""

    line_count: int
    last_hash: str


def read_chain(paths: RunPaths, known: Chain | None = None) -> Chain:
    """Read a journal, forgiving a torn last line and refusing any other damage. A supervisor may append meanwhile.

    The lines of a `known` chain are not parsed again, if the file still begins with them.
    """
    # The head is read first: it is written after its line, so it is then never ahead of what is read next.
    head = _read_head(paths)
    content = paths.journal.read_bytes() if paths.journal.exists() else b""
    *whole_lines, torn = content.split(b"\n")

    lines: list[dict[str, Any]] = []
    events: list[Event] = []
    hashes = [_HASH_BEFORE_FIRST_LINE]
    if known and digest(content[: known.size]) == known.content_hash:
        lines = list(known.lines)
        events = list(known.events)
        hashes = list(known.hashes)
    for number, text in enumerate(whole_lines[len(lines) :], start=len(lines) + 1):
        line, event = _parse_line(paths, number, text, previous_hash=hashes[-1])
        lines.append(line)
        events.append(event)
        hashes.append(digest(text))

    size = len(content) - len(torn)
    chain = Chain(lines, events, hashes, digest(content[:size]), size, torn)
    if lines and head:
        _check_against_head(paths, chain, head)
    return chain


def read_lines(paths: RunPaths) -> list[dict[str, Any]]:
    """Return the fields of each whole line of a journal that `read_chain` has checked, at a fraction of its cost."""
    return [json.loads(line) for line in paths.journal.read_bytes().split(b"\n")[:-1]]


def _read_head(paths: RunPaths) -> _Head | None:
    try:
        head = json.loads(paths.head.read_bytes())
        return _Head(int(head["lines"]), str(head["hash"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _parse_line(paths: RunPaths, number: int, text: bytes, previous_hash: str) -> tuple[dict[str, Any], Event]:
    """Return a line's fields and its event, if it is an event that follows the line before."""
    try:
        line = json.loads(text)
        if line["v"] > FORMAT_VERSION:
            raise _damage(paths, number, "a newer version of runner wrote it", "Upgrade runner.")
        event = EVENT.validate_python(line)
        follows_previous = line["prev"] == previous_hash
    except (ValueError, KeyError, TypeError):
        raise _damage(paths, number, "this is not a journal event") from None
    is_first = number == 1
    if not follows_previous or isinstance(event, Started) != is_first:
        raise _damage(paths, number, _explain_broken_link(number, line.get("seq")))
    return line, event


def _explain_broken_link(number: int, written_as: object) -> str:
    if written_as != number:
        return f"it was written as line {written_as}, so a line before it was deleted, added or moved"
    return f"it does not follow the line before: line {number - 1} was edited, or else this one's `prev`"


def _check_against_head(paths: RunPaths, chain: Chain, head: _Head) -> None:
    """Refuse a journal whose last lines were removed or edited, which its links alone cannot show."""
    whole_count = len(chain.lines)
    begun_count = whole_count + 1 if chain.torn else whole_count
    if head.line_count > begun_count:
        fix = f"Restore it from a copy, or delete {paths.head} to go on from what is left."
        raise _damage(paths, whole_count + 1, f"the journal ends early; it had {head.line_count} lines", fix)
    if head.line_count <= whole_count and chain.hashes[head.line_count] != head.last_hash:
        raise _damage(paths, head.line_count, "it was edited after it was written")


def _damage(paths: RunPaths, line_number: int, cause: str, fix: str = _RESTORE_OR_RENAME) -> RunnerError:
    return RunnerError(f"{paths.journal}, line {line_number}: {cause}. {fix}")


class Journal:
    """Appends events to the JSONL journal and to its markdown. Whoever makes one must hold the workspace.

    Making one mends what a crash left: a torn last line is set aside, and the markdown is completed.
    """

    def __init__(self, paths: RunPaths, chain: Chain) -> None:
        self._paths = paths
        self._last_hash = chain.hashes[-1]
        self._line_count = len(chain.lines)
        self._size = chain.size
        self._narrator = Narrator()
        paths.journal.parent.mkdir(parents=True, exist_ok=True)
        if chain.torn:
            self._set_aside_torn_line(chain)
        entries = "".join(self._narrator.entry(event) for event in chain.events)
        self._complete_markdown(entries.encode())

    def append(self, event: Event) -> None:
        """Write an event's line through to the disk, then the head, then its entry in the markdown."""
        line = self._line_for(event)
        self._append_line(line)
        self._last_hash = digest(line)
        self._line_count += 1
        self._size += len(line) + 1
        self._write_head()
        self._append_markdown(self._narrator.entry(event).encode())

    def _line_for(self, event: Event) -> bytes:
        fields = {
            "v": FORMAT_VERSION,
            "seq": self._line_count + 1,
            "at": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            **event.model_dump(mode="json"),
            "prev": self._last_hash,
        }
        # The line is ASCII, so that no reader takes a Unicode line separator in users' text for the end of a line.
        return json.dumps(fields, allow_nan=False).encode()

    def _append_line(self, line: bytes) -> None:
        path = self._paths.journal
        size_before = path.stat().st_size if path.exists() else 0
        if size_before != self._size:
            # One more line would break the chain of whatever is there now.
            raise RunnerError(f"{path}: it was moved, replaced or edited while its run was live. Start the run again.")
        try:
            with self._paths.journal.open("ab") as file:
                file.write(line + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            # A full disk must leave no part of a line.
            with contextlib.suppress(OSError):
                os.truncate(self._paths.journal, size_before)
            raise

    def _write_head(self) -> None:
        write_json(self._paths.head, {"lines": self._line_count, "hash": self._last_hash})

    def _append_markdown(self, text: bytes) -> None:
        with self._paths.markdown.open("ab") as file:
            file.write(text)

    def _set_aside_torn_line(self, chain: Chain) -> None:
        write_whole(self._paths.folder / f"torn-line-{self._line_count + 1}.txt", chain.torn)
        self._write_head()
        os.truncate(self._paths.journal, chain.size)

    def _complete_markdown(self, expected: bytes) -> None:
        """Add what a crash kept out of the markdown. A file that says something else is set aside, not overwritten."""
        path = self._paths.markdown
        written = path.read_bytes() if path.exists() else b""
        if not expected.startswith(written):
            write_whole(self._paths.folder / f"journal-{digest(written)[:8]}.md", written)
            os.truncate(path, 0)
            written = b""
        self._append_markdown(expected[len(written) :])
