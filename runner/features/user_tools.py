"""A user's own tools: functions that `scope.tools` names, which agents may propose like the library's."""

import ast
import json
from collections.abc import Mapping
from typing import Any

from runner.contract.documents import read_text
from runner.contract.loading import ContractFile
from runner.errors import ContractError, RoundEnded, RunnerError, suggestion
from runner.features.python_source import PythonSource, docstring_on_one_line
from runner.records.tools import TOOLS, OwnTool

_ROW_FEATURE_WRAPPER = """

def build(tables):
    return _own_function(tables, **{args!r})
"""
_FITTED_FEATURE_WRAPPER = """

def fit(tables, labels):
    return tables, labels


def transform(tables, state):
    return _own_function(tables, *state, **{args!r})
"""
_FUNCTIONS_OF_THE_WRAPPERS = {"build", "fit", "transform"}
_MOST_SUMMARY_CHARACTERS = 1000


def own_python(tool: OwnTool, args: Mapping[str, Any]) -> str:
    """Return the code of a feature that calls a user's own tool with these arguments. Recipe hashes cover its text."""
    wrapper = _FITTED_FEATURE_WRAPPER if tool.is_fitted else _ROW_FEATURE_WRAPPER
    plain_args = json.loads(json.dumps(args))
    return f"{tool.source.rstrip()}\n\n\n_own_function = {tool.function}\n{wrapper.format(args=plain_args)}"


def own_tools(file: ContractFile) -> dict[str, OwnTool]:
    """Return the user's own tools, which `scope.tools` names. They are read and not run: only the sandbox runs them."""
    return {name: _read_own_tool(name, place, file) for name, place in file.contract.scope.tools.items()}


def _read_own_tool(name: str, place: str, file: ContractFile) -> OwnTool:
    """Return the tool at a place of the form `path:function`, where the path starts from the contract's folder."""
    key = ("scope", "tools", name)
    path, _, function = place.rpartition(":")
    if name in TOOLS:
        raise ContractError(key, f'the library has a tool "{name}" already. Give yours another name.')
    try:
        source = PythonSource.parse(read_text(file.path.parent / path, path))
    except (RoundEnded, RunnerError) as error:
        raise ContractError(key, f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    definitions = source.definitions
    if function not in definitions:
        raise ContractError(key, f'{path} defines no function "{function}". {suggestion(function, definitions)}')
    if taken := sorted(definitions.keys() & _FUNCTIONS_OF_THE_WRAPPERS):
        raise ContractError(key, f'{path} defines "{taken[0]}", which runner adds to it. Rename that function.')
    definition = definitions[function]
    docstring = docstring_on_one_line(definition)
    if not docstring:
        raise ContractError(key, f'"{function}" has no docstring, which is all that agents learn of it. Add one.')
    is_fitted = [parameter.arg for parameter in definition.args.args[1:3]] == ["train", "labels"]
    summary = f"{docstring[:_MOST_SUMMARY_CHARACTERS]} Its parameters: {ast.unparse(definition.args)}."
    return OwnTool(source.text, function, is_fitted, summary)
