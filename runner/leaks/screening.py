"""Looks for leaks in raw columns and in features, outside the holdout, and returns what the journal should say."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from runner.contract import editions
from runner.contract.data_section import BASE, FEATURES, HISTORY
from runner.data.column_types import TEMPORAL
from runner.data.layout import match_column
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import column_strengths
from runner.features.library import is_shipped
from runner.features.veil import informed_inputs
from runner.leaks import probes, settling
from runner.leaks.ablation import ablate
from runner.leaks.late_keys import find_late_keys
from runner.leaks.table_sample import TableSample
from runner.leaks.visibility import Visibility
from runner.leaks.whole_table import WholeTableScreen
from runner.models.cleaning import TREND_TOOL
from runner.records.events import Round, Warned
from runner.records.recipe import Kind, Recipe, qualified
from runner.referee import integrity, leak_messages
from runner.workers.limits import Limits

_MOST_ROWS = 10_000
_MOST_ROWS_FOR_A_RELATED_TABLE = 4000
_FEWEST_ROWS_FOR_A_RELATED_TABLE = 200
_MOST_SOURCES_SUSPECTED = 6


class LeakingFeatures(NamedTuple):
    """The new inputs that give the target away, which may be none, and the words that say how they do."""

    names: list[str]
    how: str


class _Carriers(NamedTuple):
    """A quick model's leading inputs, and the share of its skill that goes with them."""

    inputs: list[str]
    share_of_skill: float


class LeakScreen:
    """The checks for leaks that need rows. `referee.integrity` has the bars that they are held against."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.task = evaluator.dataset.target.task
        self._evaluator = evaluator
        self._dataset = evaluator.dataset
        self._layout = evaluator.dataset.layout
        self._rows = probes.probe_rows(evaluator.splits, _MOST_ROWS)
        self._is_wide = self._layout.edition >= editions.WIDER_LEAK_SCREEN

    def find_raw_leaks(self, visibility: Visibility, limits: Limits) -> list[Warned]:
        """Return the warnings that quarantine or suspect raw columns, among those that are visible and not trusted."""
        # The columns of `history` are those of `base`, and are hidden with them.
        tables = {table: kinds for table, kinds in visibility.tables().items() if table != HISTORY}
        warnings = []
        if self._is_wide:
            for table in tables:
                limits.check()
                warnings += find_late_keys(self._evaluator, table, visibility)
        for table, kinds in tables.items():
            limits.check()
            names = _not_quarantined(table, self._names_to_screen(table, kinds, visibility), warnings)
            if self._is_wide:
                warnings += self._screen_widely(table, names, kinds, visibility)
            else:
                warnings += self._screen_table(table, names, _dates_among(kinds), visibility)
        return warnings

    def _screen_widely(
        self, table: str, names: list[str], kinds: Mapping[str, Kind], visibility: Visibility
    ) -> list[Warned]:
        """Add to the checks on a sample those that need every row: dates in any spelling, and rows that are settled."""
        whole = WholeTableScreen(self._evaluator, table, names, visibility)
        warnings = whole.find_late_dates(names)
        judged = {column for warning in warnings for column in warning.columns}
        dates = [name for name in _dates_among(kinds) if qualified(table, name) not in judged]
        warnings += self._screen_table(table, _not_quarantined(table, names, warnings), dates, visibility)
        return warnings + whole.find_settling_columns(_not_quarantined(table, names, warnings))

    def _screen_table(self, table: str, names: list[str], dates: list[str], visibility: Visibility) -> list[Warned]:
        """Put a table's columns through each check in turn. A column that one check catches is spared the rest."""
        sample = self._sample(table, names)
        warnings = []

        late = [name for name in names if name in dates and sample.has_late_dates(name)]
        if late:
            late_columns = [qualified(table, name) for name in late]
            warnings.append(leak_messages.late_dates(late_columns, in_related_table=table != BASE))
            names = [name for name in names if name not in late]

        outcome = self._named_like_a_target(names)
        if outcome and outcome not in self._layout.data.tables[table].known_at:
            warnings.append(leak_messages.outcomes_in_table(qualified(table, outcome)))
            names = [name for name in names if name != outcome]

        if table == BASE:
            for terms in self._exact_sums(names, visibility):
                warnings.append(leak_messages.columns_add_up(terms, self._dataset.target.name))
                names = [name for name in names if name not in terms]

        for name, strength in sample.strengths(names).items():
            if strength >= integrity.NEAR_PERFECT[self.task]:
                warnings.append(leak_messages.near_perfect_column(qualified(table, name), self.task, strength))
        return warnings

    def _named_like_a_target(self, names: Sequence[str]) -> str | None:
        for target_name in self._dataset.target.names:
            if column := match_column(target_name, names):
                return column
        return None

    def _exact_sums(self, names: Sequence[str], visibility: Visibility) -> list[list[str]]:
        """Return each set of these columns of `base` that gives the target exactly, with other raw inputs or alone."""
        inputs = self._evaluator.fitter.as_inputs({name: self._dataset.rows[name] for name in visibility.raw_inputs()})
        sums = []
        while terms := [name for name in self._terms_of_target(inputs) if name in names]:
            sums.append(terms)
            inputs = {name: column for name, column in inputs.items() if name not in terms}
        return sums

    def find_leaking_features(self, new: Sequence[str], columns: Mapping[str, pl.Series]) -> LeakingFeatures:
        """Return those of the `new` inputs that give the target away, alone or with others among the columns."""
        evaluator = self._evaluator
        new_columns = {name: columns[name] for name in new}
        strengths = column_strengths(self.task, evaluator.splits.labels, new_columns, self._rows, evaluator.threads)
        near_perfect = [name for name in new if strengths[name] >= integrity.NEAR_PERFECT[self.task]]
        if near_perfect:
            greatest = integrity.strength_in_words(self.task, max(strengths.values()))
            return LeakingFeatures(near_perfect, f"even alone ({greatest})")
        terms = [name for name in self._terms_of_target(columns) if name in new]
        return LeakingFeatures(terms, "as part of a sum or a product")

    def may_be_strong(self, recipe: Recipe, name: str) -> bool:
        """Return whether a feature can be near perfect with no leak.

        A series' own past can, and so can the time that a trend follows, and the library's model of a text or image.
        """
        if any(step.tool == TREND_TOOL and name in step.columns for model in recipe.models for step in model.steps):
            return True
        feature_set, feature = recipe.computed()[name]
        data = self._layout.data
        sources = set(feature.sources) - self._layout.keys(BASE)
        if sources and all(source.startswith(f"{HISTORY}.") for source in sources):
            return self._layout.shows_outcomes
        if feature_set.reads.get(FEATURES):
            return False
        prose = {column.name for column in self._evaluator.profiles[BASE].columns if column.is_prose}
        if sources <= prose and is_shipped(feature_set.python, "text_model"):
            return True
        return sources <= {*data.images, *data.sentences} and is_shipped(feature_set.python, "tensor_model")

    def find_leaking_sources(self, round_: Round, visibility: Visibility) -> list[Warned]:
        """Screen the columns behind a quarantined round again, by a lower bar. If none reaches it, suspect them all."""
        strengths = {}
        for table, kinds in visibility.tables().items():
            names = self._names_to_screen(table, kinds, visibility)
            sources = [name for name in names if qualified(table, name) in round_.sources]
            if sources:
                for name, strength in self._sample(table, sources).strengths(sources).items():
                    strengths[qualified(table, name)] = strength
        warnings = [
            leak_messages.near_perfect_column(column, self.task, strength, round_.round)
            for column, strength in strengths.items()
            if strength >= integrity.IMPLICATED[self.task]
        ]
        if strengths and not warnings:
            return [leak_messages.leak_in_combination(list(strengths), round_.round)]
        return warnings

    def find_settling_features(
        self, recipe: Recipe, visibility: Visibility, round_: Round, limits: Limits
    ) -> list[Warned]:
        """Suspect the columns behind the features that a round added, where those settle the outcome of some rows."""
        # Code that has seen labels could spell them by which of its features settle rows, so it is passed over.
        informed = informed_inputs(recipe, self._layout.data)
        uninformed = [name for name in recipe.features if name not in informed]
        new = [name for name in uninformed if self._is_doubted(name, recipe, visibility, round_)]
        if not self._is_wide or not new:
            return []
        columns = self._evaluator.inputs(recipe, limits).columns
        new_columns = {name: columns[name] for name in new}
        found = settling.settling_inputs(self._evaluator, new_columns, len(columns), are_features=True)
        # A feature of a suspected column settles the same rows, and says nothing of its other sources.
        sources_by_input = recipe.sources()
        features = [name for name in found if set(sources_by_input[name]).isdisjoint(visibility.suspects)]
        warnings = []
        # One warning of several columns would keep the built-in agent from all of them, and most are honest.
        for source in _untrusted_sources(features, recipe, visibility)[:_MOST_SOURCES_SUSPECTED]:
            from_source = [name for name in features if source in sources_by_input[name]]
            warnings.append(leak_messages.features_settle_rows(from_source, source, round_.round))
        return warnings

    def find_suspicious_inputs(
        self, recipe: Recipe, visibility: Visibility, round_: Round | None, limits: Limits
    ) -> list[Warned]:
        """Suspect the columns behind the inputs without which a quick model loses a suspicious share of its skill.

        Given a round, only the inputs that it added are doubted. Nothing is said if all were suspected already.
        """
        leading = self._find_carriers(recipe, limits)
        if leading is None:
            return []
        inputs = [name for name in leading.inputs if self._is_doubted(name, recipe, visibility, round_)]
        if self._is_wide and round_ is None:
            inputs = self._without_bystanders(inputs, recipe, visibility, limits)
        share_of_skill = leading.share_of_skill
        informed = informed_inputs(recipe, self._layout.data)
        if informed.intersection(inputs):
            # Code that has seen labels could spell them by which of its features lead, and by how much.
            suspected = informed.union(inputs)
            doubted = [name for name in recipe.inputs if self._is_doubted(name, recipe, visibility, round_)]
            inputs = [name for name in doubted if name in suspected]
            share_of_skill = round(share_of_skill, 1)
        sources = _untrusted_sources(inputs, recipe, visibility)
        if set(sources) <= set(visibility.suspects):
            return []
        round_number = round_.round if round_ else None
        return [leak_messages.suspicious_share(inputs, sources, share_of_skill, round_number)]

    def _without_bystanders(
        self, carriers: list[str], recipe: Recipe, visibility: Visibility, limits: Limits
    ) -> list[str]:
        """Leave out the carriers that only tell other classes or targets than those that suspected columns settle.

        With the leaked classes out of the way, whatever tells the others apart carries much of the skill that is left.
        """
        evaluator = self._evaluator
        if self.task == "regression" or (self.task == "binary" and len(self._dataset.target.names) == 1):
            return carriers
        columns = evaluator.inputs(recipe, limits).columns
        suspects = {name: column for name, column in columns.items() if name in visibility.suspects}
        settlements = settling.settling_inputs(evaluator, suspects, len(columns), are_features=False).values()
        if not settlements:
            return carriers
        return [
            name
            for name in carriers
            if any(settling.tells_outcome(evaluator, columns[name], settlement) for settlement in settlements)
        ]

    def _find_carriers(self, recipe: Recipe, limits: Limits) -> _Carriers | None:
        """Remove a quick model's leading inputs one by one, until its skill falls suspiciously or enough have gone."""
        steps = ablate(self._evaluator.fitter, self._evaluator.inputs(recipe, limits).columns, limits)
        whole = next(steps, None)
        if whole is None:
            return None
        leading_inputs = [whole.leading_input]
        skills = [whole.skill]
        for _ in range(min(integrity.most_inputs_to_remove(self.task, whole.strength), len(recipe.inputs))):
            step = next(steps, None)
            if step is None:
                # A model with no input left has no skill.
                skills.append(0.0)
            else:
                leading_inputs.append(step.leading_input)
                skills.append(step.skill)
            count = integrity.count_carriers(self.task, whole.strength, skills)
            if count:
                return _Carriers(leading_inputs[:count], 1 - skills[count] / whole.skill)
        return None

    def _is_doubted(self, name: str, recipe: Recipe, visibility: Visibility, round_: Round | None) -> bool:
        if visibility.trusts(name) or (round_ is not None and name not in round_.added):
            return False
        return name in recipe.columns or not self.may_be_strong(recipe, name)

    def _names_to_screen(self, table: str, kinds: Mapping[str, Kind], visibility: Visibility) -> list[str]:
        """Return a table's columns but for its keys, its tensors and those that a person trusts."""
        keys = self._layout.keys(table)
        return [
            name
            for name, kind in kinds.items()
            if name not in keys and kind != "tensor" and not visibility.trusts(qualified(table, name))
        ]

    def _sample(self, table: str, names: Sequence[str]) -> TableSample:
        """Return a sample of these columns. Of a related table it has fewer decisions, since each sees many rows."""
        rows = self._rows
        if table != BASE:
            count = self._dataset.related.rows_at_once(self._dataset.rows, [table], _MOST_ROWS_FOR_A_RELATED_TABLE)
            rows = probes.probe_rows(self._evaluator.splits, max(count, _FEWEST_ROWS_FOR_A_RELATED_TABLE))
        return TableSample(self._evaluator, table, names, rows)

    def _terms_of_target(self, columns: Mapping[str, pl.Series]) -> list[str]:
        if self.task == "multiclass":
            return []
        sample = {name: column.gather(self._rows) for name, column in columns.items()}
        return probes.terms_of_target(self._evaluator.splits.labels[self._rows], sample)


def _dates_among(kinds: Mapping[str, Kind]) -> list[str]:
    return [name for name, kind in kinds.items() if kind in TEMPORAL]


def _not_quarantined(table: str, names: Sequence[str], warnings: Sequence[Warned]) -> list[str]:
    quarantined = {column for warning in warnings if warning.effect == "quarantined" for column in warning.columns}
    return [name for name in names if qualified(table, name) not in quarantined]


def _untrusted_sources(inputs: Sequence[str], recipe: Recipe, visibility: Visibility) -> list[str]:
    sources_by_input = recipe.sources()
    all_sources = dict.fromkeys(source for name in inputs for source in sources_by_input[name])
    return [source for source in all_sources if not visibility.trusts(source)]
