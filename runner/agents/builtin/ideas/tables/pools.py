"""Ideas about related tables that are too many to propose: each is a pool of candidates for the screen."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from runner.agents.builtin.ideas import Idea, label, names_things
from runner.agents.builtin.tables import TableIdeas
from runner.records.candidates import NEEDS, Output
from runner.records.text import sql_name, sql_value

_KEEP, _MOST_SIGNALS, _MOST_CANDIDATES = 10, 36, 400
_LAST = (1, 3, 5, 10, 20)


@dataclass(frozen=True)
class Signal:
    """A number that each event has."""

    name: str
    sql: str
    columns: tuple[str, ...]
    is_flag: bool = False


class TablePools(TableIdeas):
    def ideas(self) -> Iterator[Idea]:
        name, table, whole = self._name, sql_name(self._name), f"FROM {sql_name(self._name)} GROUP BY _row"
        if self._windows:
            nth = "dense_rank() OVER (PARTITION BY _row ORDER BY _age_days) AS _runner_nth"
            ranked = f"SELECT _row, {nth}{NEEDS} FROM {table}"
            claim = f"the last few {name} rows say more than a window of fixed length."
            yield self._pool(
                "last_few", claim, "sequences", "recency", self._last_few(), f"FROM ({ranked}) GROUP BY _row"
            )
            claim = f"some other span of time suits {name} better, or a gradual fading."
            yield self._pool("windows", claim, "aggregates", "recency", self._spans_of_time(), whole)
            claim = f"a recent change in {name} says more than its long-run level."
            yield self._pool("trend", claim, "trends", "trends", self._changes(), whole)
            days = f"SELECT _row, floor(_age_days) AS day FROM {table} GROUP BY ALL"
            gaps = f"SELECT _row, day, lead(day) OVER w - day AS gap, row_number() OVER w AS nth FROM ({days})"
            source = f"FROM ({gaps} WINDOW w AS (PARTITION BY _row ORDER BY day)) GROUP BY _row"
            claim = f"{name} rows come in a rhythm, and a break in it tells."
            yield self._pool("rhythm", claim, "sequences", "recency", self._rhythm(), source)
        claim = f"the amounts in {name} matter for some kinds of row only."
        yield self._pool("conditional", claim, "aggregates", "categories", self._conditional(), whole)
        claim = f"the columns of a {name} row mean more when set against each other."
        yield self._pool("pairs", claim, "ratios", "ratios", self._ratios(), whole)
        claim = f"erratic {name} values differ from steady ones with the same mean."
        yield self._pool("spread", claim, "aggregates", "spread", self._spreads(), whole)
        for word, sql in self._middles():
            source = f"FROM (SELECT _row, min(_age_days) AS age{NEEDS} FROM {table} GROUP BY _row, {sql}) GROUP BY _row"
            claim = f"{name} summed up for each {word} first shows the worst and the latest {word}."
            yield self._pool(label("by", word), claim, "aggregates", "aggregates", self._two_hops(word), source)

    def _pool(self, suffix: str, claim: str, family: str, kind: str, outputs: Iterator[Output], source: str) -> Idea:
        some = tuple(itertools.islice(outputs, _MOST_CANDIDATES))
        kinds, name = ("aggregates", kind), label(self._name, suffix)
        return Idea(self._ground, name, claim, family, kinds, self._name, some, source, _KEEP, cost=2)

    def _signals(self, flags: bool = True) -> list[Signal]:
        """Those that the model uses most come first, and kinds take turns."""
        worth: dict[str, float] = {}
        for name, sources in self._ground.recipe.sources().items():
            for source in sources:
                worth[source] = worth.get(source, 0) + self._ground.importances.get(name, 0) / len(sources)
        ranked = sorted(self._columns, key=lambda column: -worth.get(f"{self._name}.{column.name}", 0))
        amounts = [Signal(c.name, f"{sql_name(c.name)}::DOUBLE", (c.name,)) for c in ranked if c in self._amounts]
        products = [
            Signal(label(a.name, "times", b.name), f"({a.sql} * {b.sql})", a.columns + b.columns)
            for a, b in itertools.combinations(amounts[:3], 2)
        ]
        blanks = [
            Signal(label(c.name, "blank"), f"({sql_name(c.name)} IS NULL)::INT", (c.name,), True)
            for c in ranked
            if 0.02 < c.missing < 0.98
        ]
        levels = [
            Signal(
                label(c.name, c.levels[place]),
                f"({sql_name(c.name)} IS NOT DISTINCT FROM {sql_value(c.levels[place])})::INT",
                (c.name,),
                True,
            )
            for place in range(6)
            for c in ranked
            if c in self._categories and place < min(len(c.levels), max(c.distinct - 1, 1))
        ]
        signs = [
            Signal(label(c.name, "positive"), f"({sql_name(c.name)} > 0)::INT", (c.name,), True)
            for c in ranked
            if c in self._amounts and 0.02 < c.zeros < 0.98
        ]
        kinds = [amounts, *[levels, blanks, signs] * flags, products]
        return list(filter(None, itertools.chain.from_iterable(itertools.zip_longest(*kinds))))[:_MOST_SIGNALS]

    def _of(self, signal: Signal, parts: tuple[object, ...], sql: str, needs: tuple[str, ...] = ()) -> Output:
        return Output(
            label(self._name, signal.name, *parts), sql, tuple(f"{self._name}.{c}" for c in signal.columns), needs
        )

    def _all_windows(self) -> list[int]:
        middle = self._middle or 1
        return sorted(
            {max(round(middle * factor), 1) for factor in (1 / 6, 1 / 3, 2 / 3, 2, 4, 8)} | set(self._windows)
        )

    def _last_few(self) -> Iterator[Output]:
        for signal in self._signals():
            needs = tuple(map(sql_name, signal.columns))
            for count in _LAST:
                for name in ["avg"] if signal.is_flag or count != 5 else ["avg", "min", "max"]:
                    sql = f"{name}({signal.sql}) FILTER (_runner_nth <= {count})"
                    yield self._of(signal, (f"last{count}", name.replace("avg", "mean")), sql, needs)
            weight = "pow(0.85, least(_runner_nth, 100))"
            sql = f"sum({signal.sql} * {weight}) / sum({weight}) FILTER ({signal.sql} IS NOT NULL)"
            yield self._of(signal, ("lately",), sql, needs)
            if signal.is_flag:
                yield self._of(signal, ("events_since",), f"min(_runner_nth) FILTER ({signal.sql} = 1)", needs)
                yield self._of(signal, ("streak",), f"min(_runner_nth) FILTER ({signal.sql} = 0)", needs)

    def _spans_of_time(self) -> Iterator[Output]:
        windows, events = self._all_windows(), Signal("", "1", ())
        for days in windows:
            within = f"FILTER (_age_days <= {days})"
            yield self._of(events, ("count", f"{days}d"), f"count(*) {within}")
            yield self._of(events, ("faded_count", f"{days}d"), f"sum(exp(-least(_age_days / {days}, 30)))")
            yield self._of(events, ("active_days", f"{days}d"), f"count(DISTINCT floor(_age_days)) {within}")
        for signal in self._signals():
            for days in windows[::2]:
                within, fading = f"FILTER (_age_days <= {days})", f"exp(-least(_age_days / {days}, 30))"
                for name in ("avg", "sum") if signal.is_flag else ("avg", "sum", "min", "max"):
                    yield self._of(signal, (name.replace("avg", "mean"), f"{days}d"), f"{name}({signal.sql}) {within}")
                sql = f"sum({signal.sql} * {fading}) / sum({fading}) FILTER ({signal.sql} IS NOT NULL)"
                yield self._of(signal, ("faded", f"{days}d"), sql)
            if signal.is_flag:
                yield self._of(signal, ("days_since",), f"min(_age_days) FILTER ({signal.sql} = 1)")

    def _changes(self) -> Iterator[Output]:
        for signal in [Signal("", "1", (), True), *self._signals()]:
            for days in self._windows:
                recent, earlier = f"FILTER (_age_days <= {days})", f"FILTER (_age_days > {days})"
                total = f"coalesce(sum({signal.sql}) {recent}, 0) / sum({signal.sql}) FILTER (_age_days <= {4 * days})"
                yield self._of(signal, ("recent_share", f"{days}d"), total)
                if signal.columns:
                    yield self._of(
                        signal, ("change", f"{days}d"), f"avg({signal.sql}) {recent} - avg({signal.sql}) {earlier}"
                    )
                    sql = f"-regr_slope({signal.sql}, floor(_age_days)) FILTER (_age_days <= {2 * days})"
                    yield self._of(signal, ("slope", f"{2 * days}d"), sql)

    def _rhythm(self) -> Iterator[Output]:
        shapes = {f"gap_{name}": f"{name}(gap)" for name in ("mean", "median", "min", "max", "stddev_pop")}
        shapes |= {f"gap_last{count}": f"avg(gap) FILTER (nth <= {count})" for count in (1, 3, 6)}
        shapes |= {f"overdue_by_{name}": f"min(day) / {sql}" for name, sql in shapes.items() if "min" not in name}
        shapes |= {f"days_since_{count}_back": f"min(day) FILTER (nth = {count})" for count in (2, 3, 5, 10)}
        shapes |= {"gap_unevenness": "stddev_pop(gap) / avg(gap)", "days_per_day": "count(*) / (max(day) + 1)"}
        shapes |= {f"active_spans_{days}d": f"count(DISTINCT day // {days})" for days in self._windows}
        return (self._of(Signal("", "", ()), (name.removesuffix("_pop"),), sql) for name, sql in shapes.items())

    def _conditional(self) -> Iterator[Output]:
        signals = self._signals()
        flags, amounts = [s for s in signals if s.is_flag][:12], [s for s in signals if not s.is_flag][:4]
        for amount, flag, days in itertools.product(amounts, flags, self._spans):
            within = f"FILTER ({flag.sql} = 1" + f" AND _age_days <= {days}" * bool(days) + ")"
            both = Signal(label(amount.name, "if", flag.name), "", amount.columns + flag.columns)
            for name in ("avg", "sum", "max") if not set(amount.columns) & set(flag.columns) else ():
                yield self._of(
                    both, (name.replace("avg", "mean"), f"{days}d" if days else ""), f"{name}({amount.sql}) {within}"
                )

    def _ratios(self) -> Iterator[Output]:
        scales = {column.name: column.scale for column in self._amounts}
        amounts = [signal for signal in self._signals(flags=False) if len(signal.columns) == 1][:9]
        for (a, b), days in itertools.product(itertools.combinations(amounts, 2), self._spans):
            within, span = (f" FILTER (_age_days <= {days})", f"{days}d") if days else ("", "")
            both, sizes = Signal(label(a.name, b.name), "", a.columns + b.columns), (scales[a.name], scales[b.name])
            yield self._of(both, ("ratio", span), f"sum({a.sql}){within} / sum({b.sql}){within}")
            yield self._of(both, ("product", span), f"sum({a.sql} * {b.sql}){within}")
            if min(sizes) > 0 and abs(math.log(sizes[0] / sizes[1])) < 1:
                yield self._of(both, ("gap", span), f"avg({a.sql} - {b.sql}){within}")
                yield self._of(both, ("share_above", span), f"avg(({a.sql} > {b.sql})::INT){within}")

    def _spreads(self) -> Iterator[Output]:
        shapes = {"std": "stddev_pop({0})@", "low": "quantile_disc({0}, 0.1)@", "median": "quantile_disc({0}, 0.5)@"}
        shapes |= {"high": "quantile_disc({0}, 0.9)@", "unevenness": "stddev_pop({0})@ / abs(avg({0})@)"}
        shapes |= {"share_negative": "avg(({0} < 0)::INT)@"}
        for signal, days, (name, sql) in itertools.product(
            self._signals(flags=False)[:10], self._spans, shapes.items()
        ):
            within, span = (f" FILTER (_age_days <= {days})", f"{days}d") if days else ("", "")
            yield self._of(signal, (name, span), sql.replace("@", within).format(signal.sql))

    def _middles(self) -> Iterator[tuple[str, str]]:
        """What lies between an event and the row: its parent's key, a thing such as an invoice, or else its day."""
        spec = self._ground.brief.contract.data.tables[self._name]
        visible = {column.name.lower(): column.name for column in self._table.columns}
        if self._table.depth > 1 and all(key.lower() in visible for key in spec.key):
            yield str(spec.parent), ", ".join(sql_name(visible[key.lower()]) for key in spec.key)
        elif things := [c for c in self._things if c.distinct > 50 and (names_things(c) or c.kind == "text")]:
            yield things[0].name, sql_name(things[0].name)
        if self._windows and self._table.mean_rows > 20:
            yield "day", "floor(_age_days)"

    def _two_hops(self, word: str) -> Iterator[Output]:
        latest = {"latest": "arg_min({}, (age, {}))"} if self._windows else {}
        for number, signal in enumerate([Signal("", "1", (), True), *self._signals()[:16]]):
            for inner in ("avg", "sum") if signal.columns else ("sum",):
                # Rounded, or the last bits of a sum would decide ties and signs one step further out.
                alias = f"{inner}{number}"
                needs = (f"{inner}({signal.sql})::FLOAT AS {alias}",)
                for outer, sql in (
                    {"mean": "avg({})", "max": "max({})", "min": "min({})", "std": "stddev_pop({})"} | latest
                ).items():
                    parts = (inner.replace("avg", "mean") if signal.columns else "count", "by", word, outer)
                    yield self._of(signal, parts, sql.format(alias, alias), needs)
