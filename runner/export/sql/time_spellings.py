"""Rewrites the spellings of dates that `data/dates.py` reads as ISO text, by regular expressions.

A spelling is first put in the order `year|month|day and time`. The year and the month are then made digits.
"""

import calendar
import re
from typing import NamedTuple

from runner.contract.data_section import TimeUnit
from runner.data import dates
from runner.data.time_cells import TimeType
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import case

_LEAP_YEAR = "([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)"
_DAY_OF_ANY_YEAR = "((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_DAY = f"([1-9][0-9]{{3}}-{_DAY_OF_ANY_YEAR}|{_LEAP_YEAR}-02-29)"
_CLOCK = "([01]?[0-9]|2[0-3]):[0-5]?[0-9](:[0-5]?[0-9]([.][0-9]+)?)?"
ZONELESS_TIME = f"^{_DAY}([ T]{_CLOCK})?$"
"""A time that the calendar has. PostgreSQL has no cast that gives NULL for the others."""
ZONED_TIME = f"^{_DAY}[ T]{_CLOCK}[-+](0[0-9]|1[0-5])(:?[0-5][0-9])?$"
AFTERNOON = f"^{_DAY} {_CLOCK}pm$"
USUAL_SPELLING = "^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,6})?)?([+]00)?$"
"""Text that needs no rewriting. A column of times in a database gives this."""

_FOUR = "([0-9]{4})"
_TWO = "([0-9]{1,2})"
_YEAR = "([0-9]{4}|[0-9]{2})"
_CENTURY = "(19[0-9]{2}|20[0-9]{2})"
_NAME = "([a-z]{3})[a-z]*"
_REST = "([ t].*|)"
_GAP = "[-/._, ]{0,2}"
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_PERIODS = {"q1": 1, "q2": 4, "q3": 7, "q4": 10, "h1": 1, "h2": 7}

_PARTS_OF_A_FORMAT = {
    "Y": ("year", _FOUR),
    "y": ("year", "([0-9]{2})"),
    "m": ("month", _TWO),
    "b": ("month", _NAME),
    "h": ("month", _NAME),
    "B": ("month", _NAME),
    "d": ("day", _TWO),
    "e": ("day", " ?" + _TWO),
    "H": ("hour", _TWO),
    "I": ("hour", _TWO),
    "M": ("minute", _TWO),
    "S": ("second", "([0-9]{1,2}[.][0-9]+|[0-9]{1,2})"),
    "p": ("ending", "([ap]m)"),
    "z": ("ending", "(z|[-+][0-9:]+)"),
}
_ABBREVIATED_FORMATS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%.f": "", ".%f": ""}


class TimeSpelling(NamedTuple):
    """One way to write a time, in lower case."""

    pattern: str
    replacement: str
    unit: TimeUnit = "day"
    """The period that it names, unless it has a time of day."""


def spellings_of(time_type: TimeType) -> list[TimeSpelling]:
    """Return the spellings that a column is read by when no format of the contract's fits, in the order to try."""
    spellings = [TimeSpelling(f"^{_FOUR}[-/.]{_TWO}[-/.]{_TWO}{_REST}$", r"\1|\2|\3\4")]
    if time_type.spelled == dates.DAY_FIRST:
        spellings.append(TimeSpelling(f"^{_TWO}[-/.]{_TWO}[-/.]{_FOUR}{_REST}$", r"\3|\2|\1\4"))
        spellings.append(TimeSpelling(f"^{_TWO}[/.]{_TWO}[/.]([0-9]{{2}}){_REST}$", r"\3|\2|\1\4"))
    elif time_type.spelled == dates.MONTH_FIRST:
        spellings.append(TimeSpelling(f"^{_TWO}[-/]{_TWO}[-/]{_FOUR}{_REST}$", r"\3|\1|\2\4"))
        spellings.append(TimeSpelling(f"^{_TWO}/{_TWO}/([0-9]{{2}}){_REST}$", r"\3|\1|\2\4"))
    spellings += [
        TimeSpelling(f"^{_TWO}[- ]?{_NAME}[- ]?{_YEAR}{_REST}$", r"\3|\2|\1\4"),
        TimeSpelling(f"^{_NAME} {_TWO},? {_FOUR}{_REST}$", r"\3|\1|\2\4"),
        TimeSpelling(f"^{_CENTURY}([0-9]{{2}})([0-9]{{2}})$", r"\1|\2|\3"),
        TimeSpelling(f"^{_NAME}[- ]{_YEAR}$", r"\2|\1|1", "month"),
        TimeSpelling(f"^{_FOUR}-{_TWO}$", r"\1|\2|1", "month"),
        TimeSpelling(f"^{_TWO}/{_FOUR}$", r"\2|\1|1", "month"),
    ]
    if time_type.precision:
        spellings += [
            TimeSpelling(f"^{_CENTURY}$", r"\1|1|1", "year"),
            TimeSpelling(f"^{_CENTURY}{_GAP}[hs]([12])$", r"\1|h\2|1", "half"),
            TimeSpelling(f"^[hs]([12]){_GAP}{_CENTURY}$", r"\2|h\1|1", "half"),
            TimeSpelling(f"^{_CENTURY}{_GAP}[qt]0?([1-4])$", r"\1|q\2|1", "quarter"),
            TimeSpelling(f"^[qt]([1-4]){_GAP}{_CENTURY}$", r"\2|q\1|1", "quarter"),
            TimeSpelling(f"^{_CENTURY}(/|{_GAP}m){_TWO}$", r"\1|\3|1", "month"),
        ]
    return spellings


def spelling_of_format(date_format: str, allows_more: bool = True) -> TimeSpelling:
    """Return the spelling that a strftime format describes, or refuse a format with a code that has no pattern.

    If it `allows_more`, a time of day may follow a format that has none.
    """
    written_out = date_format
    for abbreviation, parts in _ABBREVIATED_FORMATS.items():
        written_out = written_out.replace(abbreviation, parts)
    pattern = ""
    groups: dict[str, str] = {}
    pieces = re.split(r"%[-#:]?(.)", written_out)
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            pattern += re.sub(r"([^\w ])", r"\\\1", piece.lower())
        elif piece in _PARTS_OF_A_FORMAT:
            part, part_pattern = _PARTS_OF_A_FORMAT[piece]
            groups[part] = f"\\{len(groups) + 1}"
            touches_digits = (place > 1 and not pieces[place - 1]) or (
                place < len(pieces) - 2 and not pieces[place + 1]
            )
            pattern += part_pattern.replace("{1,2}", "{2}") if touches_digits else part_pattern
        else:
            raise Inexpressible(f'the date format "{date_format}" has the code %{piece}, which the query cannot read')
    if "year" not in groups:
        raise Inexpressible(f'the date format "{date_format}" has no year')
    day = f"{groups['year']}|{groups.get('month', '1')}|{groups.get('day', '1')}"
    if "hour" in groups:
        clock = f"{groups['hour']}:{groups.get('minute', '00')}:{groups.get('second', '00')}{groups.get('ending', '')}"
        return TimeSpelling(f"^{pattern}$", f"{day} {clock}", "exact")
    unit: TimeUnit = "day" if "day" in groups else "month" if "month" in groups else "year"
    if not allows_more:
        return TimeSpelling(f"^{pattern}$", day, unit)
    return TimeSpelling(f"^{pattern}( .*|)$", f"{day}\\{len(groups) + 1}", unit)


def as_iso(dialect: SqlDialect, ordered: str) -> str:
    """Return `year|month|day and time` as ISO text. A time from 1 to 11 in the afternoon keeps its `pm`."""
    year = dialect.replaced(f"split_part({ordered}, '|', 1)", "^(69|[7-9][0-9])$", r"19\1")
    year = dialect.replaced(year, "^([0-9]{2})$", r"20\1")
    month = f"split_part({ordered}, '|', 2)"
    numbers = " ".join(f"WHEN '{name}' THEN '{number:02d}'" for name, number in (_MONTHS | _PERIODS).items())
    rest = f"split_part({ordered}, '|', 3)"
    for pattern, replacement in (
        ("^([0-9])($|[ t])", r"0\1\2"),
        ("^([0-9]{2})t", r"\1 "),
        ("^([0-9]{2} [0-9]{2})$", r"\1:00"),
        ("([.][0-9]{6})[0-9]+", r"\1"),
        (" ?(z|utc)$", "+00"),
        (" ([-+][0-9:]+|[ap]m)$", r"\1"),
        (" 12(:.*)am$", r" 00\1"),
        ("( 12:.*)pm$|am$", r"\1"),
    ):
        rest = dialect.replaced(rest, pattern, replacement)
    return f"{year} || '-' || CASE {month} {numbers} ELSE lpad({month}, 2, '0') END || '-' || {rest}"


def time_in(dialect: SqlDialect, iso_text: str) -> list[tuple[str, str]]:
    """Return the branches of a CASE that give the time in a zoneless ISO text."""
    in_the_afternoon = f"CAST(replace({iso_text}, 'pm', '') AS timestamp) + INTERVAL '12 hours'"
    return [
        (dialect.matches(iso_text, ZONELESS_TIME), f"CAST({iso_text} AS timestamp)"),
        (dialect.matches(iso_text, AFTERNOON), in_the_afternoon),
    ]


def in_order(dialect: SqlDialect, text: str, spellings: list[TimeSpelling]) -> str:
    """Return a text in lower case as `year|month|day and time`, or NULL if it has none of these spellings."""
    return case(
        (dialect.matches(text, spelling.pattern), dialect.replaced(text, spelling.pattern, spelling.replacement))
        for spelling in spellings
    )
