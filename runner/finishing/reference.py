"""Measures what later rows are compared with.

No single set of earlier rows shows how the final model treats new ones. It may score its training rows more boldly,
and the rows that it did not see were scored by other fits. So the score and each fitted feature keep a sample of each.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from runner.contract.data_section import BASE
from runner.data.column_types import TEMPORAL, days_since_1970
from runner.data.dataset import Dataset
from runner.data.frames import link_column
from runner.data.labels import Rows
from runner.data.layout import Layout
from runner.data.ties import first_row_with_value
from runner.data.units import FEWEST_CLUSTERS
from runner.evaluation.conditions import FEWEST_ROWS_FOR_PSI
from runner.evaluation.input_drift import MOST_ROWS
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.inputs import as_input
from runner.fitting.scorer import Scorer
from runner.models.codes import without_codes
from runner.records.recipe import Recipe
from runner.serving.grades import MasterScale
from runner.serving.older_profiles import profile_of
from runner.serving.outcome_figures import OutcomeFigures, RowsWithOutcomes, watched_metrics
from runner.serving.stored_reference import MonitoringReference, ReferenceSample, UsualValues
from runner.serving.tallies import Tally, bins_for, count_unseen
from runner.serving.time_habits import TimeHabit
from runner.serving.watched import Subject, WatchedValues, watched_inputs, watched_scores

_MOST_ROWS_SCORED = 5000
_MOST_ROWS_OF_FITTED_CODE = 1000


def monitoring_reference(audited: AuditedRows, scorer: Scorer) -> dict[str, Any] | None:
    """Return what later rows are compared with as JSON."""
    return measure_reference(audited, scorer).model_dump(mode="json", exclude_defaults=True)


def measure_reference(audited: AuditedRows, scorer: Scorer) -> MonitoringReference:
    """Describe the labelled rows as the final model `scorer` reads them, and what the audited ones promise."""
    dataset = audited.evaluator.dataset
    entity = _entity_columns(dataset)
    describer = _Describer(audited, scorer, entity)
    of_inputs = list(describer.inputs())
    of_scores = describer.scores(moves_with_time=any(usual.habit.moves for usual in of_inputs))
    time = dataset.layout.data.time
    days = days_since_1970(dataset.rows[time][: dataset.labelled]).to_numpy() if time else np.zeros(1)
    return MonitoringReference(
        usual=(*of_scores, *of_inputs),
        entity=entity,
        mean_day=float(days.mean()),
        spread_of_days=float(days.std()),
        promise=_promise(audited, scorer),
        on_holdout=len(audited.evaluator.splits.holdout.scored) > 0,
    )


def _promise(audited: AuditedRows, scorer: Scorer) -> OutcomeFigures:
    evaluator = audited.evaluator
    dataset = evaluator.dataset
    labelled = RowsWithOutcomes(
        dataset.labels_with_holdout, audited.predictions, dataset.weights, evaluator.splits.clusters
    )
    metrics = watched_metrics(dataset.target, evaluator.fitter.metric.on(audited.rows))
    return OutcomeFigures.of(labelled.among(audited.rows), dataset.target, metrics, MasterScale.of_model(scorer.state))


def _entity_columns(dataset: Dataset) -> tuple[str, ...]:
    """Return the group or cohort, else the finest key to a table of events, repeating ones first, else the id."""
    data = dataset.layout.data
    if name := data.group or data.cohort:
        return (name,)
    counts = {
        data.tables[table].linked_by: dataset.rows[link_column(table)][: dataset.labelled].n_unique()
        for table in data.children_of(BASE)
        if data.tables[table].is_events
    }
    keys = [key for key, count in counts.items() if count >= FEWEST_CLUSTERS]
    return max(
        keys, key=lambda key: (counts[key] < dataset.labelled, counts[key]), default=(data.id,) if data.id else ()
    )


class _Describer:
    """Describes each subject by samples of the labelled rows, whose order is random."""

    def __init__(self, audited: AuditedRows, scorer: Scorer, entity: tuple[str, ...]) -> None:
        self._audited = audited
        self._scorer = scorer
        self._dataset = audited.evaluator.dataset
        self._layout = self._dataset.layout
        self._profile = profile_of(scorer, self._layout)
        self._columns = audited.evaluator.inputs(scorer.recipe, audited.limits).columns
        self._rows = np.arange(min(self._dataset.labelled, MOST_ROWS))
        self._entities = np.arange(self._dataset.labelled)
        if entity:
            keys = self._dataset.rows[: self._dataset.labelled].select(pl.concat_str(entity, separator="\x1f"))
            self._entities = first_row_with_value(keys.to_series())

    def inputs(self) -> Iterator[UsualValues]:
        """Yield each input, each raw column behind the features, and each join."""
        rows = self._rows
        recipe = self._scorer.recipe
        under_final_fit = self._fitted_features()
        watched = watched_inputs(recipe, self._dataset.rows[rows], self._dataset.related, self._inputs_of(rows))
        for subject, values in watched.items():
            if values.values.is_empty():
                continue
            samples = list(self._samples("training rows", subject, values, rows))
            habit = self._habit(subject, values, samples[0])
            if subject.kind == "fitted feature":
                samples += self._samples(
                    "training rows, under the final fit", subject, under_final_fit[subject.name], rows
                )
            yield UsualValues(subject=subject, samples=tuple(samples), habit=habit)

    def scores(self, moves_with_time: bool) -> Iterator[UsualValues]:
        """Yield each output of the model. It may have a habit of time only if some input has."""
        splits = self._audited.evaluator.splits
        target = self._dataset.target
        rows = self._rows[:_MOST_ROWS_SCORED]
        unseen_rows = {
            "out-of-fold predictions": np.sort(np.concatenate([fold.scored for fold in splits.repeats[0]]))[:MOST_ROWS],
            "the holdout": splits.holdout.scored[:MOST_ROWS],
        }
        unseen = {
            name: watched_scores(target, self._audited.predictions[part])
            for name, part in unseen_rows.items()
            if len(part) >= FEWEST_ROWS_FOR_PSI or (len(part) and name != "the holdout")
        }
        for subject, values in watched_scores(target, self._scorer.predict(self._inputs_of(rows), len(rows))).items():
            samples = list(self._samples("training rows", subject, values, rows))
            habit = self._measured_habit(values, samples[0]) if moves_with_time else TimeHabit()
            for name, scores in unseen.items():
                samples += self._samples(name, subject, scores[subject], unseen_rows[name])
            yield UsualValues(subject=subject, samples=tuple(samples), habit=habit)

    def _inputs_of(self, rows: Rows) -> dict[str, pl.Series]:
        return {name: column.gather(rows) for name, column in self._columns.items()}

    def _fitted_features(self) -> Mapping[str, WatchedValues]:
        """Return the fitted features of the first rows as the final model would compute them for new ones."""
        recipe = self._scorer.recipe
        store = self._audited.evaluator.store
        limits = self._audited.limits
        time = self._layout.data.time
        features: dict[str, WatchedValues] = {}
        for group in recipe.fitted_sets():
            rows = self._rows if group.statistics else self._rows[:_MOST_ROWS_OF_FITTED_CODE]
            part = (rows, self._scorer.state["features"][group.definition])
            (outputs,) = store.engine.compute_parts(group, store.row_features(recipe, limits), [part], limits)
            times = self._dataset.rows[time].gather(rows) if time else None
            features |= {one.name: WatchedValues(as_input(outputs[one.output], times), rows) for one in group.features}
        return features

    def _samples(self, name: str, subject: Subject, watched: WatchedValues, rows: Rows) -> Iterator[ReferenceSample]:
        """Yield the values of these rows as they are and, if the rows have weights, as they weigh.

        Weights may undo a sampling of the training rows, which later rows have not been through.
        """
        decisions = rows[watched.decisions]
        entities = self._entities[decisions]
        bins = bins_for(watched.values, entities)
        places = bins.places(watched.values)
        unseen = self._usually_unseen(subject, watched.values, entities)
        yield ReferenceSample(rows=name, bins=bins, tally=Tally.of(places, entities, unseen))
        weights = self._dataset.weights[decisions]
        if np.ptp(weights):
            yield ReferenceSample(
                rows=f"{name}, weighted", bins=bins, tally=Tally.of(places, entities, unseen, weights)
            )

    def _usually_unseen(self, subject: Subject, values: pl.Series, entities: Rows) -> float:
        """Return how many of so many honest new rows would be unseen: at least those whose category one entity has."""
        if subject.kind != "column":
            return 0
        usual = self._profile.column(subject.table, subject.part)
        if usual.vocabulary is None:
            return count_unseen(values, usual)
        stated = pl.DataFrame({"value": without_codes(values), "entity": entities}).drop_nulls()
        of_one_entity = stated.filter(pl.col("entity").n_unique().over("value") == 1).height
        return max(count_unseen(values, usual), of_one_entity, usual.vocabulary.novelty * stated.height)

    def _habit(self, subject: Subject, watched: WatchedValues, sample: ReferenceSample) -> TimeHabit:
        """Return what time may do to a subject. A trend in a plain column is drift, and gets no room."""
        recipe = self._scorer.recipe
        if _is_of_the_calendar(subject, recipe, self._layout):
            return TimeHabit(follows_calendar=True, trend=1)
        habit = self._measured_habit(watched, sample)
        return habit if habit.follows_calendar or _may_age(subject, recipe, self._layout) else TimeHabit()

    def _measured_habit(self, watched: WatchedValues, sample: ReferenceSample) -> TimeHabit:
        time = self._layout.data.time
        if not time:
            return TimeHabit()
        times = self._dataset.rows[time].gather(watched.decisions)
        return TimeHabit.learn(sample.bins.places(watched.values), times, sample.tally.design_effect)


def _sources_of(subject: Subject, recipe: Recipe) -> tuple[str, ...]:
    if subject.kind == "column":
        return (subject.name,)
    return recipe.computed()[subject.name].feature.sources if subject.kind in ("feature", "fitted feature") else ()


def _is_of_the_calendar(subject: Subject, recipe: Recipe, layout: Layout) -> bool:
    """Return whether a subject is of the time alone, of earlier rows, or of a date with no decision to age it."""
    sources = _sources_of(subject, recipe)
    if subject.kind == "feature" and recipe.computed()[subject.name].feature_set.reads_earlier_rows:
        return True
    if layout.data.time:
        return sources == (layout.data.time,)
    kinds = layout.kinds()
    return any(kinds.get(source) in TEMPORAL for source in sources)


def _may_age(subject: Subject, recipe: Recipe, layout: Layout) -> bool:
    """Return whether a subject comes from a date or from a related table, whose rows pile up as time passes."""
    plain = {name for name, column_type in layout.types[BASE].items() if column_type.kind not in TEMPORAL}
    return subject.table != BASE or not plain.issuperset(_sources_of(subject, recipe))
