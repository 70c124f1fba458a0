"""Tools that make features. One in Python is the source of a module here, run in the sandbox like an agent's own."""

import ast
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from runner.contract.data_section import BASE, FEATURES
from runner.contract.documents import read_text
from runner.contract.loading import ContractFile
from runner.errors import ContractError, RoundEnded, RunnerError, suggestion
from runner.features.library import queries
from runner.features.python_source import Source
from runner.features.sql_sets import Tables
from runner.records.tools import TOOLS, OwnTool, Tool

_ROW_FEATURE = """

def build(tables):
    return _own_function(tables, **{args!r})
"""
_FITTED_FEATURE = """

def fit(tables, labels):
    return tables, labels


def transform(tables, state):
    return _own_function(tables, *state, **{args!r})
"""


def written_out(name: str, tool: Tool, tables: Tables, classes: int) -> dict[str, Any]:
    """The proposal's `sql` or `python`. `classes` counts a target's, where there are more than two."""
    args = tool.model_dump(mode="json")
    if (table := args.get("table")) is not None and table not in (related := tables.keys() - {BASE, FEATURES}):
        raise RoundEnded("failed", "proposal", f'There is no related table "{table}". {suggestion(table, related)}')
    kinds = tables[table] if table else {**tables[BASE], **tables[FEATURES]}
    spelled = {column.lower(): column for column in kinds}
    for key in args.keys() & {"columns", "by"}:
        args[key] = list(dict.fromkeys(spelled.get(column.lower(), column) for column in args[key]))
    if tool.kind == "sql":
        return {"sql": queries.query(name, args, tables)}
    text = files(__name__).joinpath(f"{name}.py").read_text(encoding="utf-8")
    # Written as a Python literal, so that a column's name stays text.
    return {"python": text.replace("ARGS: dict[str, Any] = {}", f"ARGS = {args | {'classes': classes}!r}")}


def own_python(tool: OwnTool, args: Mapping[str, Any]) -> str:
    call = (_FITTED_FEATURE if tool.is_fitted else _ROW_FEATURE).format(args=json.loads(json.dumps(args)))
    return f"{tool.source.rstrip()}\n\n\n_own_function = {tool.function}\n{call}"


def own_tools(file: ContractFile) -> dict[str, OwnTool]:
    """Read, and not run: only the sandbox runs them."""
    found = {}
    for name, place in file.contract.scope.tools.items():
        key, (path, _, function) = ("scope", "tools", name), place.rpartition(":")
        if name in TOOLS:
            raise ContractError(key, f'the library has a tool "{name}" already. Give yours another name.')
        try:
            source = Source.parse(read_text(file.path.parent / path, path))
        except (RoundEnded, RunnerError) as error:
            raise ContractError(key, f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
        defined = {node.name: node for node in source.tree.body if isinstance(node, ast.FunctionDef)}
        if function not in defined:
            raise ContractError(key, f'{path} defines no function "{function}". {suggestion(function, defined)}')
        if taken := sorted(defined.keys() & {"build", "fit", "transform"}):
            raise ContractError(key, f'{path} defines "{taken[0]}", which runner adds to it. Rename that function.')
        node = defined[function]
        if not (summary := " ".join((ast.get_docstring(node) or "").split())):
            raise ContractError(key, f'"{function}" has no docstring, which is all that agents learn of it. Add one.')
        is_fitted = [parameter.arg for parameter in node.args.args[1:3]] == ["train", "labels"]
        found[name] = OwnTool(
            source.text, function, is_fitted, f"{summary[:1000]} Its parameters: {ast.unparse(node.args)}."
        )
    return found
