"""A proposal on its way to a round, and how an inbox file becomes one."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from runner.contract.documents import Document, explain, parse_document, read_text
from runner.errors import RoundEnded, RunnerError
from runner.records.events import Cause
from runner.records.proposal import Proposal
from runner.supervisor.inbox import MAX_NUDGE, PROPOSALS, original_name

_LEADING_COMMENT = re.compile(r"\s*(?:/\*(.*?)\*/|((?:--[^\n]*\s*)+))", re.DOTALL)


@dataclass(frozen=True)
class Entry:
    written: dict[str, Any]
    """The proposal as it was given, valid or not."""
    author: str
    cause: Cause | None = None
    file: str | None = None
    document: Document | None = None

    def proposal(self) -> Proposal:
        try:
            return Proposal.model_validate(self.written)
        except ValidationError as error:
            fault = explain(error, Proposal)
            reason = f"{self.document.place(fault.key)}: {fault}" if self.document else str(fault)
            if any(detail["type"] == "extra_forbidden" for detail in error.errors()):
                rule = "A proposal says what to try: it cannot carry a score, or change the folds or the contract."
                raise RoundEnded("refused", "scope", f"{reason} {rule}") from None
            raise RoundEnded("failed", "proposal", reason) from None


def read_proposal(claimed: Path) -> Entry:
    name = original_name(claimed)
    if claimed.suffix.lower() not in PROPOSALS:
        raise RunnerError(
            f"{name}: the inbox takes .md and .txt nudges, .yaml and .sql proposals, stop, pause and resume."
        )
    text, stem = _read(claimed), Path(name).stem[:120]
    if claimed.suffix.lower() == ".sql":
        comment = _LEADING_COMMENT.match(text)
        words = re.sub(r"(?m)^\s*(--+|\*+)", "", comment[1] or comment[2] or "").split() if comment else []
        written = {"name": stem, "hypothesis": " ".join(words)[:4000], "action": "add_features", "sql": text}
        return Entry(written, "inbox", file=claimed.name)
    document = parse_document(text, name)
    if not document.values.keys() & {"action", "sql"}:
        raise RunnerError(f"{name}: this is no proposal, since it has no `action`.")
    written = {"name": stem, "action": "add_features"} | document.values
    return Entry(written, "inbox", file=claimed.name, document=document)


def read_nudge(claimed: Path) -> str:
    text = _read(claimed).strip()
    if len(text) > MAX_NUDGE:
        raise RunnerError(f"{original_name(claimed)}: a nudge is at most {MAX_NUDGE:,} characters. Shorten it.")
    return text


def _read(claimed: Path) -> str:
    name = original_name(claimed)
    # A link could put any file that the supervisor may read, the labels included, into the brief.
    if claimed.is_symlink() or not claimed.is_file():
        raise RunnerError(f"{name}: this is a link or a device. Drop the file itself.")
    if not (text := read_text(claimed, name)).strip():
        raise RunnerError(f"{name}: the file is empty.")
    return text
