"""The contract's keys for how a file is written: its encoding, its separators and its times."""

import codecs
import zoneinfo
from typing import Literal

from pydantic import field_validator

from runner.contract.sections import Section, Text


class Spelling(Section):
    """How a file is written. A table that is silent on one of these takes it from `data`."""

    encoding: Text | None = None
    separator: Text | None = None
    decimal: Literal[".", ","] | None = None
    date_format: Text | None = None
    timezone: Text | None = None

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            # The lookup alone would also accept codecs that are not for text, such as base64.
            "".encode(name)
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f'"{name}" is not an encoding. Common ones are utf-8, cp1252 and utf-16.') from None

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, separator: str) -> str:
        if separator in ("\\t", "tab"):
            return "\t"
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise ValueError('a separator is one character, such as ";" or "\\t".')
        return separator

    @field_validator("date_format")
    @classmethod
    def _check_date_format(cls, pattern: str) -> str:
        if "%" not in pattern:
            raise ValueError('write the format with % codes and in quotes, such as "%d/%m/%Y".')
        return pattern

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        if name not in zoneinfo.available_timezones():
            raise ValueError(f'"{name}" is not a time zone. Write one such as UTC or Europe/Prague.')
        return name
