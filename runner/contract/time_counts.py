"""A `date_format` for times that are counted, such as `days since 1960-01-01`, or just `months`."""

import re
from datetime import datetime, time
from typing import NamedTuple

from runner.contract import units

LENGTHS = {
    "year": (12, 0.0),
    "quarter": (3, 0.0),
    "month": (1, 0.0),
    "week": (0, 7.0 * units.DAY),
    "day": (0, float(units.DAY)),
    "hour": (0, float(units.HOUR)),
    "minute": (0, float(units.MINUTE)),
    "second": (0, 1.0),
    "millisecond": (0, 0.001),
}
"""The months and the seconds in each unit that may be counted."""

_STAND_IN_ORIGIN = datetime(1970, 1, 1)
_COUNT = re.compile(rf"(?i)({'|'.join(LENGTHS)})s?(?:\s+since\s+(.+))?")
_COUNT_OR_WRITTEN = re.compile(r"([^%]+?)\s+or\s+(.*%.*)")
_YEAR_OR_MONTH = re.compile(r"([0-9]{4})(?:-([0-9]{2}))?")
_EARLIEST_YEAR = 1000


class TimeCount(NamedTuple):
    """What a column of numbers counts, and from when."""

    unit: str
    origin: datetime | None
    """The time that is counted as 0, if the contract states it."""

    @property
    def start(self) -> datetime:
        """The time that 0 is read as. Where there is no origin it is made up, and must not be shown as a date."""
        return self.origin or _STAND_IN_ORIGIN

    @property
    def months(self) -> int:
        """The months in one unit, which are none for a week or less."""
        return LENGTHS[self.unit][0]

    @property
    def seconds(self) -> float:
        """The seconds in one unit, which are none for a month or more."""
        return LENGTHS[self.unit][1]

    @property
    def is_of_days_or_longer(self) -> bool:
        """Whether a whole count stands for a day or for a longer period."""
        return bool(self.months) or self.seconds >= units.DAY


def split_format(date_format: str | None) -> tuple[str | None, str | None]:
    """Return what a `date_format` says of counts and of written dates. It may say both: `days since … or %d/%m/%Y`."""
    if not date_format or "%" not in date_format:
        return date_format, None
    both = _COUNT_OR_WRITTEN.fullmatch(date_format)
    if both and _COUNT.fullmatch(both[1]):
        return both[1], both[2]
    return None, date_format


def parse_count(text: str) -> TimeCount:
    """Return the count that words such as `days since 1960-01-01` describe, or raise a `ValueError` with the fix."""
    match = _COUNT.fullmatch(text.strip())
    if not match:
        raise ValueError(
            'write the format with % codes and in quotes, such as "%d/%m/%Y". For times that are counted, write their '
            "unit and any origin, such as `days since 1960-01-01` or `months`."
        )
    count = TimeCount(match[1].lower(), _parse_origin(match[2]) if match[2] else None)
    start = count.start
    is_first_day = not count.months or (start.day == 1 and (start.month - 1) % count.months == 0)
    if count.is_of_days_or_longer and not (is_first_day and start.time() == time.min):
        whole = count.unit if count.months else "day"
        raise ValueError(f"{count.unit}s are counted from the start of a {whole}, and {match[2]} is none. Write one.")
    return count


def _parse_origin(text: str) -> datetime:
    try:
        if short := _YEAR_OR_MONTH.fullmatch(text):
            origin = datetime(int(short[1]), int(short[2] or 1), 1)
        else:
            origin = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f'the origin "{text}" is not a date in the form 1960-01-01. Write it so.') from None
    if origin.tzinfo:
        raise ValueError(f'the origin "{text}" has a time zone. Leave that out, and set `timezone`.')
    if origin.year < _EARLIEST_YEAR:
        raise ValueError(f'the origin "{text}" is before the year {_EARLIEST_YEAR}. Write a later one, or none.')
    return origin
