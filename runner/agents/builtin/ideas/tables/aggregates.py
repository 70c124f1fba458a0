"""Ideas about related tables: aggregates over each row's own past."""

from runner.agents.builtin.ideas import Ground, Idea, is_amount, is_date, label, names_things
from runner.errors import listed
from runner.records.brief import ColumnProfile, TableProfile
from runner.records.candidates import Output
from runner.records.text import sql_name, sql_value

_WINDOWS = (1, 7, 30, 90, 365, 1825)
_OUTPUTS = 56


class TableIdeas:
    def __init__(self, ground: Ground, table: TableProfile) -> None:
        self._ground, self._table, self._name = ground, table, table.name
        columns = [column for column in table.columns if not column.is_key]
        self._amounts = sorted(filter(is_amount, columns), key=lambda column: column.missing > 0.5)
        self._categories = [c for c in columns if c.levels and (c.kind != "integer" or names_things(c))]
        self._things = [
            c for c in columns if c.distinct > 2 and not c.is_unique and (c.kind == "text" or names_things(c))
        ]
        self._columns = columns
        shortest = max(table.median_recency / 2, min(table.median_age / 20, 30))
        fitting = [days for days in _WINDOWS if shortest <= days <= max(5 * table.median_age, 1)][:3]
        self._windows = (fitting or [min(_WINDOWS, key=lambda days: abs(days - table.median_age))]) * table.is_events
        self._middle = self._windows[(len(self._windows) - 1) // 2] if self._windows else None
        self._spans = list(dict.fromkeys([None, self._middle]))

    def first(self) -> Idea:
        if self._table.most_rows == 1:
            return self._lookup()
        outputs = self._activity()
        each = max((_OUTPUTS - len(outputs)) // max(len(self._amounts), 1), 2)
        outputs += [output for column in self._amounts[: _OUTPUTS // 2] for output in self._statistics(column)[:each]]
        outputs += [self._variety(column, None) for column in self._things[:4]]
        amounts = f", and their {listed((c.name for c in self._amounts), 3)}" if self._amounts else ""
        recent = f", overall and in the last {'/'.join(map(str, self._windows))} days" if self._windows else ""
        hypothesis = f"the outcome depends on how many {self._name} rows there are{amounts}{recent}."
        return self._idea("history", hypothesis, ("aggregates",), outputs)

    def mix(self) -> Idea:
        claim = f"the kinds of {self._name} rows matter, not only their number."
        return self._idea("mix", claim, ("aggregates", "categories"), self._mix())

    def about(self, column: ColumnProfile) -> Idea:
        """Everything about one column, for a nudge that names it."""
        if self._table.most_rows == 1:
            outputs = [output for output in self._lookup().outputs if f"{self._name}.{column.name}" in output.columns]
        elif column in self._amounts:
            outputs = self._statistics(column) + self._spread(column)
            outputs += self._lately(column) if self._windows else []
        else:
            outputs = [self._variety(column, days) for days in (None, *self._windows)]
            outputs += [self._share(column, level, days) for level in column.levels for days in self._spans]
        return self._idea(
            label("about", column.name),
            f"{column.name} in {self._name} deserves a closer look.",
            ("aggregates",),
            outputs,
        )

    def _idea(self, suffix: str, hypothesis: str, kinds: tuple[str, ...], outputs: list[Output]) -> Idea:
        source = f"FROM {sql_name(self._name)} GROUP BY _row"
        return Idea(
            self._ground,
            label(self._name, suffix),
            hypothesis,
            "aggregates",
            kinds,
            self._name,
            tuple(outputs[: _OUTPUTS + 8]),
            source,
            cost=2,
        )

    def _output(
        self, columns: list[ColumnProfile], parts: tuple[object, ...], expression: str, days: int | None = None
    ) -> Output:
        """`@` in the expression marks where an aggregate takes its window."""
        names = [column.name for column in columns]
        window = f" FILTER (_age_days <= {days})" if days else ""
        sql = expression.replace("@", window).format(*(sql_name(name) for name in names))
        return Output(
            label(self._name, *names, *parts, f"{days}d" if days else ""),
            sql,
            tuple(f"{self._name}.{n}" for n in names),
        )

    def _lookup(self) -> Idea:
        outputs = [self._output([], ("age_days",), "min(_age_days)")] if self._table.is_events else []
        outputs += [self._output([], ("rows",), "count(*)")] if self._table.coverage < 1 else []
        usable = [c for c in self._columns if c.distinct > 1 and (is_amount(c) or c.levels or is_date(c))]
        outputs += [self._output([column], (), "min({0})") for column in usable]
        known = f" ({listed((c.name for c in usable), 3)})" if usable else ""
        return self._idea(
            "facts", f"what {self._name} says of each row{known} bears on the outcome.", ("aggregates",), outputs
        )

    def _activity(self) -> list[Output]:
        outputs = [self._output([], ("count",), "count(*)@", days) for days in (None, *self._windows)]
        if self._windows:
            active = "count(DISTINCT floor(_age_days))"
            outputs += [self._output([], ("active_days",), active + "@", days) for days in (None, *self._windows)]
            outputs += [
                self._output([], ("days_since_last",), "min(_age_days)"),
                self._output([], ("days_since_first",), "max(_age_days)"),
                self._output([], ("days_between",), f"max(_age_days) / {active}"),
            ]
        return outputs

    def _statistics(self, column: ColumnProfile) -> list[Output]:
        """The most telling first, since wide tables get only a few of each."""
        windows: list[int | None] = [*self._windows] or [None]
        wanted = [("mean", self._middle), ("last", None), ("mean", None), ("min", self._middle), ("max", self._middle)]
        wanted += [("mean", windows[-1]), ("mean", windows[0]), ("min", None), ("max", None), ("sum", self._middle)]
        wanted += [("sum", None), ("min", windows[0]), ("max", windows[0]), ("sum", windows[0])]
        return [
            self._output([column], (name,), "arg_min({0}, _age_days)" if name == "last" else name + "({0})@", days)
            for name, days in dict.fromkeys(wanted)
            if name != "last" or self._windows
        ]

    def _variety(self, column: ColumnProfile, days: int | None) -> Output:
        return self._output([column], ("kinds",), "count(DISTINCT {0})@", days)

    def _share(self, column: ColumnProfile, level: str | int | bool, days: int | None) -> Output:
        output = self._output([column], (level, "share"), "avg(({0} IS NOT DISTINCT FROM \0)::INT)@", days)
        return Output(output.name, output.expression.replace("\0", sql_value(level)), output.columns)

    def _mix(self) -> list[Output]:
        each = max(_OUTPUTS // 2 // max(len(self._categories), 1), 2)
        levels = [
            (c, level)
            for c in self._categories
            for level in c.levels[: min(each, max(c.distinct - (not c.missing), 1))]
        ]
        outputs = [self._share(column, level, days) for days in self._spans for column, level in levels]
        return outputs + [
            self._output([c], ("blank",), "avg(({0} IS NULL)::INT)") for c in self._columns if 0.02 < c.missing < 0.98
        ]

    def _lately(self, column: ColumnProfile) -> list[Output]:
        short, decay = self._middle, f"exp(-least(_age_days / {self._middle}, 30))"
        return [
            self._output([column], ("change",), f"avg({{0}})@ - avg({{0}}) FILTER (_age_days > {short})", short),
            self._output([column], ("slope",), "-regr_slope({0}, floor(_age_days))@", 4 * (short or 0)),
            self._output([column], ("faded",), f"sum({{0}} * {decay}) / sum({decay}) FILTER ({{0}} IS NOT NULL)"),
        ]

    def _spread(self, column: ColumnProfile) -> list[Output]:
        shapes = {"std": "stddev_pop({0})", "median": "median({0})", "share_positive": "avg(({0} > 0)::INT)"}
        return [self._output([column], (name,), expression) for name, expression in shapes.items()]
