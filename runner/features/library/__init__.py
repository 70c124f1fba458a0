"""Tools that make features. One in Python is the source of a module here, run in the sandbox like an agent's own."""

import ast
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from runner.contract.data_section import BASE, FEATURES
from runner.contract.documents import read_text
from runner.contract.loading import ContractFile
from runner.errors import ContractError, RoundEnded, RunnerError, suggestion
from runner.features.library import queries
from runner.features.python_source import PythonSource
from runner.features.sql_sets import Tables
from runner.records.tools import TOOLS, OwnTool, Tool

_NO_ARGS = "ARGS: dict[str, Any] = {}"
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


def written_out(name: str, tool: Tool, tables: Tables, about: Mapping[str, Any]) -> dict[str, Any]:
    """The proposal's `sql` or `python`. `about` tells its code what kind of target there is."""
    args = tool.model_dump(mode="json")
    if (table := args.get("table")) is not None and table not in (related := tables.keys() - {BASE, FEATURES}):
        raise RoundEnded("failed", "proposal", f'There is no related table "{table}". {suggestion(table, related)}')
    kinds = tables[table] if table else {**tables[BASE], **tables[FEATURES]}
    spelled = {column.lower(): column for column in kinds}
    for key in args.keys() & {"columns", "by"}:
        args[key] = list(dict.fromkeys(spelled.get(column.lower(), column) for column in args[key]))
    for column in args.get("columns", ()):
        if column in kinds and (kinds[column] == "tensor") != name.startswith("tensor_"):
            raise RoundEnded("failed", "proposal", f'{name} cannot take "{column}", which is of type {kinds[column]}.')
    if tool.kind == "sql":
        return {"sql": queries.query(name, args, tables)}
    # Written as a Python literal, so that a column's name stays text.
    return {"python": _source(name).replace(_NO_ARGS, f"ARGS = {args | dict(about)!r}")}


def is_shipped(python: str, name: str) -> bool:
    """Whether this is that tool's code, with nothing but its arguments filled in."""
    before, after = _source(name).split(_NO_ARGS)
    if not (python.startswith(f"{before}ARGS = ") and python.endswith(after)):
        return False
    try:
        return isinstance(ast.literal_eval(python[len(f"{before}ARGS = ") : -len(after)]), dict)
    except (ValueError, SyntaxError):
        return False


def _source(name: str) -> str:
    """With the modules that it shares with other tools written into it, since the sandbox cannot import them."""
    text = files(__name__).joinpath(f"{name}.py").read_text(encoding="utf-8")
    return re.sub(rf"from {re.escape(__name__)}\.(\w+) import .*", lambda match: _source(match[1]), text)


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
            source = PythonSource.parse(read_text(file.path.parent / path, path))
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
