"""Turns the numbers that SAS, Stata and SPSS store for times into times. Only a column's format says that it has any.

pyreadstat can do this, but leaves as numbers every format that it does not list, such as `%tdDD/NN/CCYY` and `MONYY7.`
"""

import re
from typing import Literal

import polars as pl

from runner.contract.time_counts import parse_count
from runner.data import dates
from runner.data.counted_times import times_of_counts

Program = Literal["SAS", "Stata", "SPSS"]

_DAYS = "days since 1960-01-01"
_SAS_TIMES = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS|ND)8601(D[NTXZ]|LX)|NLDATM.*|[A-Z]{3}DFDT"
)
_SAS_DAYS = (
    r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|WEEKDA(TE|TX|Y)|WEEK[UVW]|WORDDAT[EX]|YEAR|YYMON"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(B|E|IS|ND)8601DA|NLDATE.*|MINGUO|NENGO"
    r"|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_WIDTH = r"[0-9]*(\.[0-9]*)?"
_COUNTS: dict[Program, dict[str, str]] = {
    "SAS": {f"(?i)({_SAS_TIMES}){_WIDTH}": "seconds since 1960-01-01", f"(?i)({_SAS_DAYS}){_WIDTH}": _DAYS},
    "Stata": {"%-?t?d.*": _DAYS, "%-?t[cC].*": "milliseconds since 1960-01-01"},
    "SPSS": {f"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR){_WIDTH}": "seconds since 1582-10-14"},
}
"""What a column counts, by the pattern of its format."""
_STATA_TIME_OF_DAY = r"%-?t[cC][HhMmSs:._!aApP]+"
_STATA_PERIOD = r"%-?t([mqhw]).*"
_STATA_PERIODS = {"m": (12, "-"), "q": (4, "Q"), "h": (2, "H"), "w": (52, " week ")}
"""How many of each period a year has, and what is written before its number. Stata's weeks are not those of ISO 8601,
so they are not spelled as those are."""
_FIRST_YEAR_OF_STATA = 1960
_MILLISECONDS_PER_SECOND = 1000


def as_times(numbers: pl.Series, program: Program, display_format: str) -> pl.Series:
    """Return numbers as the dates, times or periods that their format shows. A time of day is left as seconds."""
    if program == "Stata" and re.fullmatch(_STATA_TIME_OF_DAY, display_format):
        return numbers / _MILLISECONDS_PER_SECOND
    if program == "Stata" and (period := re.fullmatch(_STATA_PERIOD, display_format)):
        return _as_periods(numbers, *_STATA_PERIODS[period[1]])
    for pattern, counted in _COUNTS[program].items():
        if re.fullmatch(pattern, display_format):
            times = times_of_counts(numbers, parse_count(counted))
            # Where most are no dates the format is wrong, as where seconds are shown as days.
            if 2 * dates.within_calendar(times).count() < numbers.count():
                return numbers
            return times.cast(pl.Date) if dates.are_days(times) else times
    return numbers


def _as_periods(numbers: pl.Series, in_a_year: int, mark: str) -> pl.Series:
    """Spell periods that are counted from 1960 as a CSV would, so that they keep their precision."""
    periods = numbers.floor().cast(pl.Int64, strict=False)
    years = (periods // in_a_year + _FIRST_YEAR_OF_STATA).cast(pl.String)
    places = (periods % in_a_year + 1).cast(pl.String).str.zfill(len(str(in_a_year)))
    return years + mark + places
