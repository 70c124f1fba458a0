"""What a user may set when monitoring, and what each setting means for a model."""

import math
from datetime import date, datetime
from typing import NamedTuple

from runner.data.layout import Layout
from runner.errors import RunnerError

_DEFAULT_PSI_LIMIT = 0.1
"""The usual line between no change and a moderate one. Half a standard deviation gives about 0.24."""


class MonitoredDays(NamedTuple):
    """The days that decide which rows and which outcomes count. Without one, all do."""

    since: date | None
    as_of: date | None


class MonitorOptions(NamedTuple):
    """The settings as they were given."""

    as_of: date | str | None = None
    """The day on which the outcomes were extracted. By default it is today."""
    since: date | str | None = None
    """Rows from before this day serve only as the past of later ones."""
    max_psi: float | None = None

    def psi_limit(self) -> float:
        """Return the PSI from which a shift is flagged."""
        limit = _DEFAULT_PSI_LIMIT if self.max_psi is None else self.max_psi
        if not (math.isfinite(limit) and limit > 0):
            raise RunnerError(f"The limit of PSI must be above 0, and is {limit:g}. Give one such as 0.25.")
        return limit

    def days(self, layout: Layout, warnings: list[str]) -> MonitoredDays:
        """Return the days that apply to a model's rows, and add a warning if maturity cannot be told as asked."""
        since, as_of = _as_day(self.since), _as_day(self.as_of)
        has_dates = layout.data.time and not layout.data.count_without_origin
        if since and not has_dates:
            raise RunnerError(f"The contract gives its rows no dates, so none is since {since}. Leave that option out.")
        if layout.label_delay and has_dates:
            return MonitoredDays(since, as_of or date.today())
        if layout.label_delay:
            warnings.append("The rows have no dates, so every label counts. Leave the immature ones blank.")
        elif as_of:
            warnings.append("The contract has no `evaluation.label_delay`, so every label counts, whatever its date.")
        return MonitoredDays(since, None)


def _as_day(given: date | str | None) -> date | None:
    try:
        return None if given is None else datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise RunnerError(f'The date "{given}" is not in the form 2026-06-30. Write it so.') from None
