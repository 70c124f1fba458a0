"""Writes a contract that was given as a dict to a file, by which its run can be amended and resumed like any other."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from runner.contract.amending import check_amendment
from runner.contract.documents import Document, parse_document
from runner.errors import RunnerError
from runner.journal.replay import contract_in, stored_state
from runner.records.storage import write_whole
from runner.records.workspace import Workspace
from runner.supervisor.lock import holding

_FIRST_LINE = "# runner.start wrote this from a dict, and writes it again when it is given another.\n"
_LABEL = "rules"


def write_contract(rules: Mapping[str, Any], workspace: Workspace, frames: Collection[str]) -> Path:
    """Write rules to their file in the workspace, and return its path. Rules that are refused change nothing."""
    text = _FIRST_LINE + yaml.safe_dump(
        to_jsonable_python(dict(rules), fallback=_plain), sort_keys=False, allow_unicode=True
    )
    # Its user has seen no lines, so errors name none.
    document = Document(_LABEL, parse_document(text, _LABEL).values, lines={})
    file = contract_in(workspace, document, workspace.root / _LABEL, {}, frames)
    name = file.contract.name
    path = workspace.written_contract(name)
    # A live run would take the new file for an amendment.
    with holding(workspace, name):
        if state := stored_state(workspace, name):
            with file.locating():
                check_amendment(state.contract, file.keeping_defaults_of(state.contract).contract)
        written = path.read_text(encoding="utf-8", errors="replace") if path.exists() else _FIRST_LINE
        if not written.startswith(_FIRST_LINE):
            raise RunnerError(f"{path}: the rules would overwrite this file. Move it, or pass its path as the rules.")
        if written != text:
            write_whole(path, text)
    return path


def _plain(value: Any) -> Any:
    """Return one of NumPy's or pandas' values, such as a frame's `columns`, as Python's own."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise RunnerError(
        f"{_LABEL}: it holds a {type(value).__name__}. Use text, numbers, lists and dicts, and pass frames as `data`."
    )
