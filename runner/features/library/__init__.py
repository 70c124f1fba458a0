"""Ready-made fitted features. A tool is the source of a module here, run in the sandbox with a proposal's `args`."""

from importlib.resources import files
from typing import Annotated, Any

from pydantic import Field, ValidationError

from runner.contract.documents import explain
from runner.contract.sections import Section, Texts
from runner.errors import RoundEnded, suggestion
from runner.features.python_source import Source


class _Columns(Section):
    columns: Annotated[Texts, Field(min_length=1, max_length=100)]


class _TargetEncoding(_Columns):
    smoothing: float = Field(default=20, gt=0)


class _Neighbours(_Columns):
    neighbours: int = Field(default=50, ge=1, le=5000)


_TOOLS: dict[str, type[_Columns]] = {
    "target_encoding": _TargetEncoding,
    "frequency_encoding": _Columns,
    "neighbour_target_mean": _Neighbours,
}


def catalogue() -> str:
    lines = []
    for name, arguments in _TOOLS.items():
        options = "".join(
            f", {key} ({field.default})" for key, field in arguments.model_fields.items() if key != "columns"
        )
        lines.append(f"- {name}: {Source.parse(_text(name)).summary} args: columns (of base or features){options}.")
    return "\n".join(lines)


def as_python(tool: str, args: dict[str, Any], columns: list[str], classes: int) -> str:
    """`columns` are those that it may be given. `classes` counts a target's, where there are more than two."""
    if tool not in _TOOLS:
        raise RoundEnded("failed", "proposal", f'There is no tool "{tool}". {suggestion(tool, _TOOLS)}')
    try:
        checked = _TOOLS[tool].model_validate(args).model_dump(mode="json")
    except ValidationError as error:
        raise RoundEnded("failed", "proposal", f"In the args of {tool}: {explain(error, _TOOLS[tool])}") from None
    spelled = {name.lower(): name for name in columns}
    checked["columns"] = list(dict.fromkeys(spelled.get(name.lower(), name) for name in checked["columns"]))
    # Written as a Python literal, so that a column's name stays text.
    return _text(tool).replace("ARGS: dict[str, Any] = {}", f"ARGS = {checked | {'classes': classes}!r}")


def _text(tool: str) -> str:
    return files(__name__).joinpath(f"{tool}.py").read_text(encoding="utf-8")
