"""How an inbox file becomes a proposal or a nudge."""

import re
from dataclasses import replace
from pathlib import Path

from runner.contract.documents import parse_document, read_text
from runner.errors import RoundEnded, RunnerError
from runner.features.python_source import PythonSource
from runner.inbox.entry import Entry
from runner.inbox.folder import MAX_NUDGE, PROPOSALS, original_name
from runner.records.events import INBOX_AUTHOR
from runner.records.proposal import LONGEST_HYPOTHESIS, LONGEST_NAME
from runner.records.tools import action_of

_LEADING_COMMENT = re.compile(r"\s*(?:/\*(?P<block>.*?)\*/|(?P<lines>(?:--[^\n]*\s*)+))", re.DOTALL)
_COMMENT_MARKS = re.compile(r"^\s*(--+|\*+)", re.MULTILINE)


def read_proposal(claimed: Path) -> Entry:
    """Return the entry that a claimed file holds, or raise if it holds none."""
    name = original_name(claimed)
    if claimed.suffix.lower() not in PROPOSALS:
        raise RunnerError(
            f"{name}: the inbox takes .md and .txt nudges, .yaml, .sql and .py proposals, stop, pause and resume."
        )
    return replace(parse_proposal(_read(claimed), name), file=claimed.name)


def parse_proposal(text: str, file_name: str) -> Entry:
    """Return the entry in a file's text. The file's ending tells whether it is SQL, Python or YAML."""
    path = Path(file_name)
    defaults = {"name": path.stem[:LONGEST_NAME], "action": "add_features"}
    if path.suffix.lower() == ".sql":
        return Entry({**defaults, "hypothesis": _leading_comment(text), "sql": text}, INBOX_AUTHOR)
    if path.suffix.lower() == ".py":
        return Entry({**defaults, **_keys_from_python(text), "python": text}, INBOX_AUTHOR)
    document = parse_document(text, file_name)
    if not document.values.keys() & {"action", "sql", "python", "tool", "seeds"}:
        raise RunnerError(f"{file_name}: this is no proposal, since it has no `action`.")
    defaults["action"] = action_of(document.values.get("tool"))
    return Entry(defaults | document.values, INBOX_AUTHOR, document=document)


def read_nudge(claimed: Path) -> str:
    """Return the text of a claimed nudge, or raise if it is empty or too long."""
    text = _read(claimed).strip()
    if len(text) > MAX_NUDGE:
        raise RunnerError(f"{original_name(claimed)}: a nudge is at most {MAX_NUDGE:,} characters. Shorten it.")
    return text


def _leading_comment(sql: str) -> str:
    """Return the comment that a query begins with as one line, which is its hypothesis."""
    comment = _LEADING_COMMENT.match(sql)
    if comment is None:
        return ""
    words = _COMMENT_MARKS.sub("", comment["block"] or comment["lines"] or "").split()
    return " ".join(words)[:LONGEST_HYPOTHESIS]


def _keys_from_python(text: str) -> dict[str, str]:
    """Return the hypothesis in a file's docstring, and the action that its functions show."""
    try:
        source = PythonSource.parse(text)
    except RoundEnded:
        # Its round will come upon the same fault, and give the verdict.
        return {}
    return {
        "hypothesis": source.summary[:LONGEST_HYPOTHESIS].encode(errors="replace").decode(),
        "action": "set_model" if "predict" in source.functions else "add_features",
    }


def _read(claimed: Path) -> str:
    name = original_name(claimed)
    # A link could put any file that the supervisor may read, the labels included, into the brief.
    if claimed.is_symlink() or not claimed.is_file():
        raise RunnerError(f"{name}: this is a link or a device. Drop the file itself.")
    text = read_text(claimed, name)
    if not text.strip():
        raise RunnerError(f"{name}: the file is empty.")
    return text
