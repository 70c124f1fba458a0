"""Quantities as people type them: 30d, 2m, 8GB, 0.03%."""

import math
import re
from dataclasses import dataclass

DAY = 86_400
DAYS_PER_MONTH = 365.25 / 12

_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], DAY),
    **dict.fromkeys(["w", "week", "weeks"], 7 * DAY),
}
_MONTHS = {**dict.fromkeys(["mo", "month", "months"], 1), **dict.fromkeys(["y", "year", "years"], 12)}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"


def _parts(text: str, example: str) -> list[tuple[float, str]]:
    text = text.strip().lower()
    parts = [(float(amount), unit) for amount, unit in re.findall(_PART, text)]
    if not re.fullmatch(f"(?:{_PART})+", text) or any(unit not in _SECONDS | _MONTHS for _, unit in parts):
        raise ValueError(f'"{text}" is not a length of time. Write a number and a unit, such as {example}.')
    return parts


@dataclass(frozen=True)
class Span:
    """A stretch of the data's calendar. Months are kept apart because they differ in length."""

    months: int = 0
    seconds: int = 0

    @classmethod
    def parse(cls, value: object) -> "Span":
        if isinstance(value, Span):
            return value
        if str(value) == "0":
            return cls()
        parts = _parts(str(value), "30d, 12mo or 2y")
        if any(unit == "m" for _, unit in parts):
            raise ValueError(f'"{value}" could mean months or minutes. Write "mo" or "min".')
        months = sum(amount * _MONTHS.get(unit, 0) for amount, unit in parts)
        if months != int(months):
            raise ValueError(f'"{value}" is not a whole number of months. Write it in days.')
        span = cls(int(months), round(sum(amount * _SECONDS.get(unit, 0) for amount, unit in parts)))
        if span.days > 366_000:
            raise ValueError(f'"{value}" is more than a thousand years. Write a shorter time.')
        return span

    @property
    def days(self) -> float:
        return self.months * DAYS_PER_MONTH + self.seconds / DAY

    def __str__(self) -> str:
        rest = f"{self.seconds // DAY}d" if self.seconds % DAY == 0 else f"{self.seconds}s"
        return (f"{self.months}mo" if self.months else "") + (rest if self.seconds or not self.months else "")


def parse_seconds(value: object) -> float:
    """Time on the clock. A bare number is seconds."""
    if re.fullmatch(r"\d{1,9}(\.\d+)?", str(value)):
        seconds = float(str(value))
    else:
        parts = _parts(str(value), "90s, 20m or 8h")
        seconds = sum(n * (_SECONDS.get(unit) or _MONTHS[unit] * DAYS_PER_MONTH * DAY) for n, unit in parts)
    if seconds <= 0:
        raise ValueError("the time must be above zero.")
    return seconds


def format_seconds(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1 if seconds < 10 else None):g}s"
    hours, rest = divmod(round(seconds), 3600)
    return "".join(f"{n}{unit}" for n, unit in [(hours, "h"), (rest // 60, "m"), (rest % 60, "s")] if n)


def parse_bytes(value: object) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*([kmgt])(i?)b?", str(value).strip().lower())
    if not match:
        raise ValueError(f'"{value}" is not a size. Write a number and a unit, such as 512MB or 8GB.')
    size = int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1))
    if size < 64_000_000:
        raise ValueError(f"nothing can run in {value}. Allow at least 64MB.")
    return size


def format_bytes(size: int) -> str:
    return f"{size // 10**9}GB" if size % 10**9 == 0 else f"{size / 10**6:.12g}MB"


@dataclass(frozen=True)
class Margin:
    """A difference in score: a percentage of the champion's, or an absolute amount."""

    amount: float
    percent: bool

    @classmethod
    def parse(cls, value: object) -> "Margin":
        if isinstance(value, Margin):
            return value
        text = str(value).strip()
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            raise ValueError(f'"{value}" is not a margin. Write a percentage such as 0.03% or a number such as 0.0005.')
        return cls(amount, text.endswith("%"))

    def of(self, score: float) -> float:
        return self.amount / 100 * abs(score) if self.percent else self.amount

    def __str__(self) -> str:
        return f"{self.amount:.12g}{'%' if self.percent else ''}"
