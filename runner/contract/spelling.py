"""The contract's keys for how a file is written: its encoding, its separators and its times."""

import codecs
import zoneinfo
from typing import Literal

from pydantic import field_validator

from runner.contract.sections import Section, Text
from runner.contract.time_counts import TimeCount, parse_count, split_format


class Spelling(Section):
    """How a file is written. A table that is silent on one of these takes it from `data`."""

    encoding: Text | None = None
    separator: Text | None = None
    decimal: Literal[".", ","] | None = None
    date_format: Text | None = None
    timezone: Text | None = None

    @property
    def count_format(self) -> str | None:
        """What `date_format` says of times that are counted, such as `days since 1960-01-01`."""
        return split_format(self.date_format)[0]

    @property
    def time_count(self) -> TimeCount | None:
        """The unit and the origin that `count_format` gives."""
        return parse_count(self.count_format) if self.count_format else None

    @property
    def count_without_origin(self) -> TimeCount | None:
        """What the times count, if `date_format` gives them no origin. The dates that they are read as are made up."""
        count = self.time_count
        return count if count and count.origin is None else None

    @property
    def written_format(self) -> str | None:
        """What `date_format` says of dates that are written out, such as `%d/%m/%Y`."""
        return split_format(self.date_format)[1]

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
        count_format, _ = split_format(pattern)
        if count_format is not None:
            parse_count(count_format)
        return pattern

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        if name not in zoneinfo.available_timezones():
            raise ValueError(f'"{name}" is not a time zone. Write one such as UTC or Europe/Prague.')
        return name
