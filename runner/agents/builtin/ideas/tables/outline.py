"""A related table as the built-in agent sees it: which columns to aggregate in which way, and over which windows."""

from runner.agents.builtin.ideas.idea import is_amount, is_identifier
from runner.agents.builtin.ideas.tables.windows import Window
from runner.records.brief import ColumnProfile, TableProfile
from runner.records.text import sql_name

_USUAL_WINDOWS = (1, 7, 30, 90, 365, 1825)
_MOST_WINDOWS = 3
_SMALLEST_TELLING_SHARE = 0.02
_LARGEST_TELLING_SHARE = 0.98


class TableOutline:
    """A related table's columns, sorted by what can be made of them, and the windows that suit its events."""

    def __init__(self, profile: TableProfile) -> None:
        self.profile = profile
        self.name = profile.name
        self.columns = [column for column in profile.columns if not column.is_key]
        self.amounts = sorted(filter(is_amount, self.columns), key=lambda column: column.missing > 0.5)
        """The columns to add up and average, with those that are mostly blank last."""
        self.categories = [column for column in self.columns if _is_category(column)]
        """The columns whose commonest values each deserve a share."""
        self.entities = [column for column in self.columns if _names_entities(column)]
        """The columns that name something which recurs, such as a shop or an invoice."""
        self.windows = _windows_for(profile)
        """The windows in days, the shortest first. There are none unless the rows are events."""
        self.middle_window: Window = None
        self.main_windows: list[Window] = [None]
        """All of the past and, if there is one, the middle window."""
        if self.windows:
            self.middle_window = self.windows[(len(self.windows) - 1) // 2]
            self.main_windows.append(self.middle_window)

    @property
    def source(self) -> str:
        """What follows the select list in a query that aggregates the table's rows for each row of `base`."""
        return f"FROM {sql_name(self.name)} GROUP BY _row"

    def qualified(self, column_name: str) -> str:
        """Return one of the table's columns as the contract spells it."""
        return f"{self.name}.{column_name}"


def is_telling_share(share: float) -> bool:
    """Return whether blanks or zeros in this share of the rows are neither too rare nor too common for a flag."""
    return _SMALLEST_TELLING_SHARE < share < _LARGEST_TELLING_SHARE


def _is_category(column: ColumnProfile) -> bool:
    return bool(column.levels) and (column.kind != "integer" or is_identifier(column))


def _names_entities(column: ColumnProfile) -> bool:
    return column.distinct > 2 and not column.is_unique and (column.kind == "text" or is_identifier(column))


def _windows_for(table: TableProfile) -> list[int]:
    """Return the usual windows that are neither far shorter nor far longer than the ages of the table's events."""
    if not table.is_events:
        return []
    shortest = max(table.median_recency / 2, min(table.median_age / 20, 30))
    longest = max(5 * table.median_age, 1)
    fitting = [days for days in _USUAL_WINDOWS if shortest <= days <= longest]
    if not fitting:
        return [min(_USUAL_WINDOWS, key=lambda days: abs(days - table.median_age))]
    return fitting[:_MOST_WINDOWS]
