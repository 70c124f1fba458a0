"""Looks for leaks in raw columns and in features, outside the holdout, and returns what the journal should say."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from runner.contract.data_section import AGE, BASE, FEATURES, HISTORY, ROW
from runner.data.columns import TEMPORAL
from runner.data.labels import Rows
from runner.data.layout import match_column, refers_to
from runner.data.profiles import is_prose
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import column_strength
from runner.features.library import is_shipped
from runner.fitting.inputs import as_input
from runner.leaks import probes
from runner.leaks.visibility import Visibility
from runner.records.events import Round, Warned
from runner.records.recipe import Recipe, qualified
from runner.referee import integrity
from runner.workers.pool import Limits

_ROWS, _ROWS_FOR_TABLES, _FEWEST_ROWS = 10_000, 4000, 200


class LeakScreen:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._dataset, self._layout = evaluator, evaluator.dataset, evaluator.dataset.layout
        self.task = evaluator.dataset.target.task
        self._rows = probes.probe_rows(evaluator.splits, _ROWS)

    def raw_columns(self, visibility: Visibility, limits: Limits) -> list[Warned]:
        """The columns to quarantine, among those that are visible and not trusted."""
        found: list[Warned] = []
        for table, kinds in visibility.tables().items():
            if table == HISTORY:  # Its columns are those of `base`, and share their fate.
                continue
            limits.check()
            kinds = {name: kind for name, kind in kinds.items() if kind != "tensor"}
            names = [
                n for n in kinds if n not in self._layout.keys(table) and not visibility.trusts(qualified(table, n))
            ]
            rows = self._rows_for(table)
            seen = self._seen(table, names, rows)
            if late := [n for n in names if kinds[n] in TEMPORAL and self._is_late(table, n, seen)]:
                found.append(integrity.late_dates([qualified(table, name) for name in late], table != BASE))
            names = [name for name in names if name not in late]
            outcome = next(filter(None, (match_column(name, names) for name in self._dataset.target.names)), None)
            if outcome and outcome not in self._layout.data.tables[table].known_at:
                found.append(integrity.outcomes_in_table(qualified(table, outcome)))
                names.remove(outcome)
            if table == BASE:
                inputs = self._evaluator.fitter.prepared(
                    {name: self._dataset.rows[name] for name in visibility.raw_inputs()}
                )
                while terms := [name for name in self._adding_up(inputs) if name in names]:
                    found.append(integrity.columns_add_up(terms, self._dataset.target.name))
                    names, inputs = (
                        [n for n in names if n not in terms],
                        {n: c for n, c in inputs.items() if n not in terms},
                    )
            for name in names:
                if (strength := self._strength(table, name, seen, rows)) >= integrity.NEAR_PERFECT[self.task]:
                    found.append(integrity.near_perfect_column(qualified(table, name), self.task, strength))
        return found

    def features(self, new: Sequence[str], columns: Mapping[str, pl.Series]) -> tuple[list[str], str]:
        """The new inputs that give the target away, and how."""
        labels = self._evaluator.splits.labels[self._rows]
        strengths = {name: column_strength(self.task, labels, columns[name].gather(self._rows)) for name in new}
        if flagged := [name for name in new if strengths[name] >= integrity.NEAR_PERFECT[self.task]]:
            return flagged, f"even alone ({integrity.strength_in_words(self.task, max(strengths.values()))})"
        return [name for name in self._adding_up(columns) if name in new], "as part of a sum or a product"

    def may_be_strong(self, recipe: Recipe, name: str) -> bool:
        """Whether it can be near perfect with no leak: a series' own past, or our model of a text or an image."""
        (group, feature), data = recipe.computed()[name], self._layout.data
        sources = set(feature.sources) - self._layout.keys(BASE)
        if sources and all(source.startswith(f"{HISTORY}.") for source in sources):
            return data.history is not None
        prose = {column.name for column in self._evaluator.profiles[BASE].columns if column.is_prose}
        kinds = {"text_model": prose, "tensor_model": {*data.images, *data.sentences}}
        is_raw = not group.reads.get(FEATURES)
        return is_raw and any(sources <= own and is_shipped(group.python, tool) for tool, own in kinds.items())

    def sources_of(self, round_: Round, visibility: Visibility) -> list[Warned]:
        """A second and stricter look at the columns behind a quarantined feature."""
        found, doubted = [], []
        for table, kinds in visibility.tables().items():
            names = [
                n for n in kinds if qualified(table, n) in round_.sources and not visibility.trusts(qualified(table, n))
            ]
            names = [name for name in names if name not in self._layout.keys(table) and kinds[name] != "tensor"]
            rows = self._rows_for(table)
            seen = self._seen(table, names, rows) if names else pl.DataFrame()
            for name in names:
                doubted.append(qualified(table, name))
                if (strength := self._strength(table, name, seen, rows)) >= integrity.IMPLICATED[self.task]:
                    found.append(
                        integrity.near_perfect_column(qualified(table, name), self.task, strength, round_.round)
                    )
        return found or ([integrity.leak_in_combination(doubted, round_.round)] if doubted else [])

    def carriers(self, recipe: Recipe, visibility: Visibility, round_: Round | None, limits: Limits) -> list[Warned]:
        """The inputs without which a quick model loses a suspicious share of its skill."""
        peeling = probes.Peeling(self._evaluator.fitter, self._evaluator.inputs(recipe, limits).columns, limits)
        if (first := peeling.step()) is None:
            return []
        names, skills, strength, count = [first[0]], [first[1]], first[2], 0
        while not count and len(skills) <= min(integrity.inputs_to_peel(self.task, strength), len(recipe.inputs)):
            name, skill, _ = peeling.step() or ("", 0.0, 0.0)
            names, skills = [*names, name], [*skills, skill]
            count = integrity.carriers(self.task, strength, skills)
        inputs = [
            name for name in names[:count] if not visibility.trusts(name) and (not round_ or name in round_.added)
        ]
        inputs = [name for name in inputs if name in recipe.columns or not self.may_be_strong(recipe, name)]
        behind = dict.fromkeys(source for name in inputs for source in recipe.sources()[name])
        sources = [name for name in behind if not visibility.trusts(name)]
        if set(sources) <= set(visibility.suspects):
            return []
        return [
            integrity.suspicious_share(inputs, sources, 1 - skills[count] / skills[0], round_.round if round_ else None)
        ]

    def _adding_up(self, columns: Mapping[str, pl.Series]) -> list[str]:
        sample = {name: column.gather(self._rows) for name, column in columns.items()}
        return [] if self.task == "multiclass" else probes.adding_up(self._evaluator.splits.labels[self._rows], sample)

    def _rows_for(self, table: str) -> Rows:
        if table == BASE:
            return self._rows
        count = self._dataset.related.rows_at_once(self._dataset.rows, [table], _ROWS_FOR_TABLES)
        return probes.probe_rows(self._evaluator.splits, max(count, _FEWEST_ROWS))

    def _seen(self, table: str, names: Sequence[str], rows: Rows) -> pl.DataFrame:
        base = self._dataset.rows[rows]
        return base if table == BASE else pl.DataFrame(self._dataset.related.cut(base, table, names))

    def _decisions(self, seen: pl.DataFrame) -> pl.Series | None:
        time = self._layout.data.time
        return self._dataset.rows[time].gather(seen[ROW]) if time else None

    def _is_late(self, table: str, name: str, seen: pl.DataFrame) -> bool:
        if table == BASE:
            seen = self._dataset.rows[self._evaluator.splits.development]  # A date that is rarely set needs every row.
        decisions = self._decisions(seen)
        if decisions is None or any(refers_to(given, table, name) for given in self._layout.data.scheduled):
            return False
        unit = pl.Date if pl.Date in (decisions.dtype, seen[name].dtype) else pl.Datetime("us")
        late = seen[name].cast(unit) > decisions.cast(unit)
        return bool(late.sum() > integrity.LATE_SHARE * seen[name].count())

    def _strength(self, table: str, name: str, seen: pl.DataFrame, rows: Rows) -> float:
        values = as_input(seen[name], self._decisions(seen))
        views: Iterable[pl.Series] = [values] if table == BASE else _summaries(seen, values, rows)
        labels, is_text = self._evaluator.splits.labels[rows], table == BASE and values.dtype == pl.String
        by_word = probes.word_strength(self.task, labels, values) if is_text and is_prose(values) else 0
        return max(by_word, *(column_strength(self.task, labels, view) for view in views))


def _summaries(seen: pl.DataFrame, values: pl.Series, rows: Rows) -> Iterator[pl.Series]:
    """The plain things that anyone would first compute from a related column."""
    value = pl.col("value")
    if values.dtype == pl.String:
        counts = values.alias("value").drop_nulls().value_counts().sort("count", "value", descending=True)
        summaries = [(value == level).mean() for level in counts["value"][:6]]
    else:
        summaries = [value.mean(), value.min(), value.max()]
    summaries += [value.sort_by(AGE, maintain_order=True).first(), value.count()]
    grouped = seen.select(ROW, AGE, value=values).group_by(ROW).agg(s.alias(str(i)) for i, s in enumerate(summaries))
    for column in pl.DataFrame({ROW: rows}).join(grouped, on=ROW, how="left", maintain_order="left").drop(ROW):
        yield as_input(column, None)
