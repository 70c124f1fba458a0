"""Dates as people write them. Where day and month could be swapped, both readings are reported."""

import re
from typing import Literal

import polars as pl

_ISO = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_NAMED = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%d%b%Y", "%d-%B-%y"]
_DAY_FIRST = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]
_MONTHS = ["%B-%Y", "%B %Y", "%Y-%m", "%m/%Y", "%b-%y"]
_CLOCKS = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p"]
_ZONED = ["%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M%#z", "%Y-%m-%d %H:%M:%S%.f %#z"]

# Each order reads every spelling that needs no guess, so a column may mix `2024-01-31` with `31.01.2024`.
ORDERS = {"day first": _DAY_FIRST, "month first": _MONTH_FIRST}
EITHER = "either"
Vague = Literal["month", "day", "some days"]
_MONTH_ALONE = r"^([A-Za-z]+[- ][0-9]{2,4}|[0-9]{4}-[0-9]{2}|[0-9]{1,2}/[0-9]{4})$"
_LOOKS_LIKE = (
    r"(?i)^([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]|[0-9]{4}-[0-9]{2}$|"
    r"[0-9]{1,2}/[0-9]{4}$|([0-9]{1,2}[- ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]?[0-9])"
)


def parse_dates(text: pl.Series, spelled: str, zone: str) -> pl.Series:
    """Zoneless times, and null where a cell is no date. `spelled` is an order or a strftime format.

    A time that carries an offset is converted to `zone`.
    """
    values = text.drop_nulls().unique()
    read = pl.Series([None] * len(values), dtype=pl.Datetime("us"))
    tidy = values.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})T", "$1 ").str.replace(r" UTC$", "Z")
    days = _ISO + _NAMED + ORDERS.get("day first" if spelled == EITHER else spelled, [])
    own = [spelled + clock for clock in _CLOCKS] if "%" in spelled else []
    known = [*(day + clock for clock in _CLOCKS for day in days), *_ZONED, *_MONTHS]
    marks = set(tidy.str.join("").item())
    for pattern in own + [pattern for pattern in known if marks >= set(re.sub(r"%[.#]?.", "", pattern))]:
        if not read.has_nulls():
            break
        try:
            times = (values if pattern in own else tidy).str.to_datetime(pattern, time_unit="us", strict=False)
        except pl.exceptions.PolarsError:
            continue
        times = to_zone(times, zone)
        # %Y also accepts two digits, and would put 31/01/24 in the first century.
        read = read.fill_null(times.set((times.dt.year() < 1000).fill_null(False), None))
    return text.replace_strict(values, read, default=None, return_dtype=pl.Datetime("us"))


def are_days(times: pl.Series) -> bool:
    return bool((times == times.dt.truncate("1d")).all())


def vagueness(cells: pl.Series, times: pl.Series, spelled: str) -> Vague | None:
    """How roughly the cells give their times. An event may have happened at any moment of its day or its month."""
    text = cells.cast(pl.String).filter(times.is_not_null())
    no_day = "%" in spelled and not re.search("%-?[dejFDs]", spelled) and (times.dt.day() == 1).all()
    if len(text) and (no_day or text.str.contains(_MONTH_ALONE).all()):
        return "month"
    if are_days(times):
        return "day"
    midnights = text.filter((times == times.dt.truncate("1d")).drop_nulls())
    return None if midnights.str.contains(":").all() else "some days"


def in_doubtful_century(cells: pl.Series, times: pl.Series) -> pl.Series:
    return ((times.dt.year() >= 2040) & ~cells.cast(pl.String).str.contains("[0-9]{4}")).fill_null(False)


def to_zone(times: pl.Series, zone: str) -> pl.Series:
    return times.dt.convert_time_zone(zone).dt.replace_time_zone(None) if is_zoned(times) else times


def is_zoned(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return bool(column.str.contains(r":[0-9]{2}(\.[0-9]+)? ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2})?)$").any())
    return getattr(column.dtype, "time_zone", None) is not None


def looks_like_dates(values: pl.Series, date_format: str | None) -> bool:
    """A quick look, since trying every spelling on a long column of text is slow."""
    first = values.head(200)
    likely = parse_dates(first, date_format, "UTC").is_not_null() if date_format else first.str.contains(_LOOKS_LIKE)
    return likely.sum() * 2 >= len(first)
