"""Puts what pydantic finds wrong with a contract or a proposal into words, and says which key is at fault."""

import typing
from typing import Any

from pydantic import BaseModel, ValidationError

from runner.errors import ContractError, Key, suggestion

_LONGEST_QUOTED_VALUE = 60


class _FaultAtKey(ValueError):
    """A validator's error that points at a key below the section being validated."""

    def __init__(self, key: Key, message: str) -> None:
        super().__init__(message)
        self.key = key


def fault_at(*key: str, message: str) -> ValueError:
    """Return an error that points at one key, for a validator that looks at several to raise."""
    return _FaultAtKey(key, message)


def explain(error: ValidationError, model: type[BaseModel]) -> ContractError:
    """Return the first fault in words, with its key. A misspelt key comes first, since it also leaves one missing."""
    faults = error.errors()
    unknown_keys = [fault for fault in faults if fault["type"] == "extra_forbidden"]
    fault = (unknown_keys or faults)[0]
    key: Key = tuple(part for part in fault["loc"] if part != "[key]")
    dotted = ".".join(part for part in key if isinstance(part, str))

    if unknown_keys:
        advice = suggestion(str(key[-1]), _keys_of_section(model, key[:-1]))
        return ContractError(key, f'"{dotted}" is not a known key. {advice}')
    if fault["type"] == "missing":
        return ContractError(key, f'"{dotted}" is missing. Add it.')

    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, _FaultAtKey):
        return ContractError((*key, *cause.key), str(cause))
    if cause is not None and fault["type"] == "value_error":
        return ContractError(key, f"{dotted}: {cause}" if dotted else str(cause))

    wanted = "should hold `key: value` lines" if fault["type"] == "model_type" else fault["msg"].removeprefix("Input ")
    received = str(fault["input"])[:_LONGEST_QUOTED_VALUE]
    return ContractError(key, f"{dotted} {wanted[0].lower()}{wanted[1:]}, and is {received!r}.")


def _keys_of_section(model: type[BaseModel], path: Key) -> list[str]:
    """Return the keys that the section at this path accepts, by following the model's annotations down to it."""
    annotation: Any = model
    for part in path:
        if typing.get_origin(annotation) is dict:
            _, annotation = typing.get_args(annotation)
        else:
            annotation = annotation.model_fields[part].annotation
        is_optional = type(None) in typing.get_args(annotation)
        if is_optional:
            annotation = typing.get_args(annotation)[0]
    return list(annotation.model_fields)
