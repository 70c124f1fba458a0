"""Reads and writes quantities as people type them: 30d, 2m, 8GB, 0.03%."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
DAYS_PER_YEAR = 365.25
DAYS_PER_MONTH = DAYS_PER_YEAR / 12

MEGABYTE = 10**6
GIGABYTE = 10**9

_SECONDS_IN_UNIT = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], MINUTE),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], HOUR),
    **dict.fromkeys(["d", "day", "days"], DAY),
    **dict.fromkeys(["w", "week", "weeks"], 7 * DAY),
}
_MONTHS_IN_UNIT = {
    **dict.fromkeys(["mo", "month", "months"], 1),
    **dict.fromkeys(["y", "year", "years"], 12),
}
_AMOUNT_AND_UNIT = r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"
_LONGEST_SPAN_DAYS = 1000 * 366

_SIZE = r"(?P<amount>\d{1,15}(?:\.\d+)?)\s*(?P<prefix>[kmgt])(?P<binary>i?)b?"
_POWER_OF_PREFIX = {"k": 1, "m": 2, "g": 3, "t": 4}
_SMALLEST_SIZE = 64 * MEGABYTE


def _amounts_and_units(text: str, example: str) -> list[tuple[float, str]]:
    """Split a length of time such as "1h 30m" into its parts. An error suggests the `example`."""
    text = text.strip().lower()
    parts = [(float(amount), unit) for amount, unit in re.findall(_AMOUNT_AND_UNIT, text)]
    has_known_units = all(unit in _SECONDS_IN_UNIT or unit in _MONTHS_IN_UNIT for _, unit in parts)
    if not re.fullmatch(f"(?:{_AMOUNT_AND_UNIT})+", text) or not has_known_units:
        raise ValueError(f'"{text}" is not a length of time. Write a number and a unit, such as {example}.')
    return parts


@dataclass(frozen=True)
class Span:
    """A stretch of the data's calendar. Months are kept apart because they differ in length."""

    months: int = 0
    seconds: int = 0

    @classmethod
    def parse(cls, value: object) -> "Span":
        """Return the span that a text such as "30d" or "1y 6mo" stands for."""
        if isinstance(value, Span):
            return value
        if str(value) == "0":
            return cls()
        parts = _amounts_and_units(str(value), "30d, 12mo or 2y")
        if any(unit == "m" for _, unit in parts):
            raise ValueError(f'"{value}" could mean months or minutes. Write "mo" or "min".')
        months = sum(amount * _MONTHS_IN_UNIT.get(unit, 0) for amount, unit in parts)
        if months != int(months):
            raise ValueError(f'"{value}" is not a whole number of months. Write it in days.')
        seconds = sum(amount * _SECONDS_IN_UNIT.get(unit, 0) for amount, unit in parts)
        span = cls(int(months), round(seconds))
        if span.days > _LONGEST_SPAN_DAYS:
            raise ValueError(f'"{value}" is more than a thousand years. Write a shorter time.')
        return span

    @property
    def days(self) -> float:
        """The span's length in days, with months of average length."""
        return self.months * DAYS_PER_MONTH + self.seconds / DAY

    def __str__(self) -> str:
        return self.spelled(spell_seconds)

    def spelled(self, spell_part_of_a_day: Callable[[int], str]) -> str:
        """Return the span as text. What is no whole number of days is written by the given function."""
        rest = f"{self.seconds // DAY}d" if self.seconds % DAY == 0 else spell_part_of_a_day(self.seconds)
        if not self.months:
            return rest
        if not self.seconds:
            return f"{self.months}mo"
        return f"{self.months}mo{rest}"


def parse_seconds(value: object) -> float:
    """Return the seconds in a time on the clock, such as "20m". A bare number is seconds."""
    text = str(value)
    if re.fullmatch(r"\d{1,9}(\.\d+)?", text):
        seconds = float(text)
    else:
        seconds = sum(amount * _seconds_in(unit) for amount, unit in _amounts_and_units(text, "90s, 20m or 8h"))
    if seconds <= 0:
        raise ValueError("the time must be above zero.")
    return seconds


def _seconds_in(unit: str) -> float:
    if unit in _SECONDS_IN_UNIT:
        return _SECONDS_IN_UNIT[unit]
    return _MONTHS_IN_UNIT[unit] * DAYS_PER_MONTH * DAY


def format_seconds(seconds: float) -> str:
    """Return a time on the clock for people to read: "2.5s", "41s", "1h5m"."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    if seconds < MINUTE:
        return f"{round(seconds):g}s"
    hours, rest = divmod(round(seconds), HOUR)
    minutes, whole_seconds = divmod(rest, MINUTE)
    parts = [(hours, "h"), (minutes, "m"), (whole_seconds, "s")]
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)


def spell_seconds(seconds: float) -> str:
    """Return a length of time as a person would write it in a contract, with nothing rounded: "8h", "150s"."""
    for unit, length in (("h", HOUR), ("min", MINUTE)):
        if seconds % length == 0:
            return f"{seconds // length:.0f}{unit}"
    return f"{seconds:.12g}s"


def parse_bytes(value: object) -> int:
    """Return the bytes in a size such as "512MB" or "8GiB"."""
    match = re.fullmatch(_SIZE, str(value).strip().lower())
    if not match:
        raise ValueError(f'"{value}" is not a size. Write a number and a unit, such as 512MB or 8GB.')
    base = 1024 if match["binary"] else 1000
    size = int(float(match["amount"]) * base ** _POWER_OF_PREFIX[match["prefix"]])
    if size < _SMALLEST_SIZE:
        raise ValueError(f"nothing can run in {value}. Allow at least 64MB.")
    return size


def format_bytes(size: int) -> str:
    """Return a size in gigabytes if it is a whole number of them, or else in megabytes."""
    if size % GIGABYTE == 0:
        return f"{size // GIGABYTE}GB"
    return f"{size / MEGABYTE:.12g}MB"


@dataclass(frozen=True)
class Margin:
    """A difference in score: a percentage of the champion's, or an absolute amount."""

    amount: float
    percent: bool

    @classmethod
    def parse(cls, value: object) -> "Margin":
        """Return the margin that a text such as "0.03%", or a bare number, stands for."""
        if isinstance(value, Margin):
            return value
        text = str(value).strip()
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not math.isfinite(amount) or amount < 0:
            raise ValueError(f'"{value}" is not a margin. Write a percentage such as 0.03% or a number such as 0.0005.')
        return cls(amount, percent=text.endswith("%"))

    def of(self, score: float) -> float:
        """Return the margin as an absolute amount, at this score."""
        if self.percent:
            return self.amount / 100 * abs(score)
        return self.amount

    def __str__(self) -> str:
        suffix = "%" if self.percent else ""
        return f"{self.amount:.12g}{suffix}"
