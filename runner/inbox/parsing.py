"""How an inbox file becomes a proposal or a nudge."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

from runner.contract.documents import parse_document, read_text
from runner.errors import RoundEnded, RunnerError
from runner.features.python_source import PythonSource
from runner.inbox.entry import Entry
from runner.inbox.folder import MAX_NUDGE, PROPOSALS, original_name
from runner.records.tools import action_of

_LEADING_COMMENT = re.compile(r"\s*(?:/\*(.*?)\*/|((?:--[^\n]*\s*)+))", re.DOTALL)


def read_proposal(claimed: Path) -> Entry:
    name = original_name(claimed)
    if claimed.suffix.lower() not in PROPOSALS:
        raise RunnerError(
            f"{name}: the inbox takes .md and .txt nudges, .yaml, .sql and .py proposals, stop, pause and resume."
        )
    return replace(parse_proposal(_read(claimed), name), file=claimed.name)


def parse_proposal(text: str, name: str) -> Entry:
    """`name` is its file's, whose ending tells its form."""
    written, form = {"name": Path(name).stem[:120], "action": "add_features"}, Path(name).suffix.lower()
    if form == ".sql":
        comment = _LEADING_COMMENT.match(text)
        words = re.sub(r"(?m)^\s*(--+|\*+)", "", comment[1] or comment[2] or "").split() if comment else []
        return Entry(written | {"hypothesis": " ".join(words)[:4000], "sql": text}, "inbox")
    if form == ".py":
        with contextlib.suppress(RoundEnded):  # Its round gives the verdict.
            source = PythonSource.parse(text)
            written["hypothesis"] = source.summary[:4000].encode(errors="replace").decode()
            written["action"] = "set_model" if "predict" in source.functions else "add_features"
        return Entry(written | {"python": text}, "inbox")
    document = parse_document(text, name)
    if not document.values.keys() & {"action", "sql", "python", "tool"}:
        raise RunnerError(f"{name}: this is no proposal, since it has no `action`.")
    written["action"] = action_of(document.values.get("tool"))
    return Entry(written | document.values, "inbox", document=document)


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
