"""Guesses a competition's metric: from its description if that names one, and else from its target and its sample."""

import re

import polars as pl

from runner.competitions.contract_draft import Guess
from runner.competitions.metric_doubts import EVALUATION_HEADING, EVALUATION_WORD, find_words
from runner.competitions.typed_table import TypedTable
from runner.data.column_types import as_text
from runner.data.labels import holds_amounts
from runner.metrics.metric import Metric
from runner.metrics.registry import HIT_RATE, LIKELIHOOD, METRICS, RANKING, SQUARED_ERROR

_PASSAGE_CHARACTERS = 700
_VARIANT = re.compile(r"(?i)(?P<form>balanced|weighted|micro|top[- ]\d+)([- ](averaged?|multi-?class))?[- _]*$")
"""Words that, just before a metric's name, make it another form of that metric."""
_MOST_CLASSES = 100
"""Numbers that look like amounts may still be classes, if the description says so and there are at most this many."""
_RARE_CLASS_SHARE = 0.25


def guess_metric(labels: pl.Series, target_count: int, sample: TypedTable | None, description: str) -> Guess[str]:
    """Return the name of the metric that the competition seems to ask for. `labels` are those of its first target."""
    for passage in _passages_on_evaluation(description):
        if named := _metric_named_in(passage, labels, target_count):
            return named
    metric, why = _usual_metric(labels, target_count, sample)
    return Guess(metric.name, f"no description names a metric that is built in, and {why}")


def _passages_on_evaluation(description: str) -> list[str]:
    """Return what follows each heading about evaluation, then each word about it. With none, return the whole."""
    mentions = [*EVALUATION_HEADING.finditer(description), *EVALUATION_WORD.finditer(description)]
    if not mentions:
        return [description]
    return [description[mention.start() : mention.start() + _PASSAGE_CHARACTERS] for mention in mentions]


def _metric_named_in(passage: str, labels: pl.Series, target_count: int) -> Guess[str] | None:
    """Return the first metric that the passage names and that suits the labels."""
    positions = _positions_of_metrics(passage, labels)
    if not positions:
        return None
    first = min(positions, key=lambda name: positions[name])
    metric = METRICS[first]
    if metric.narrower and metric.narrower.name in positions:
        metric = METRICS[metric.narrower.name]
    variant = _VARIANT.search(passage[: positions[first]])
    if variant is None:
        return Guess(metric.name, "the description names it")
    form = variant["form"].lower()
    if form == "micro" and metric.micro_average and target_count == 1:
        return Guess(metric.micro_average, f"the description names micro-averaged {metric.title}, which is the same")
    why = f"the description names a {form} form of it, which is not built in"
    return Guess(metric.name, f"{why}. For that one, pass --metric FILE.py:FUNCTION")


def _positions_of_metrics(passage: str, labels: pl.Series) -> dict[str, int]:
    """Return where the passage first mentions each metric that suits the labels."""
    suits_task = {
        "amounts": labels.dtype.is_numeric(),
        "classes": not holds_amounts(labels) or labels.n_unique() <= _MOST_CLASSES,
    }
    patterns = {name: metric.mentioned_as or name for name, metric in METRICS.items()}
    for metric in METRICS.values():
        if metric.narrower:
            patterns[metric.narrower.name] += f"|{metric.narrower.qualified_as}"
    positions = {}
    for name, pattern in patterns.items():
        mention = find_words(pattern, passage)
        if mention and suits_task[METRICS[name].task]:
            positions[name] = mention.start()
    return positions


def _usual_metric(labels: pl.Series, target_count: int, sample: TypedTable | None) -> Guess[Metric]:
    """Return the metric that is usual for such labels and such a sample submission."""
    if holds_amounts(labels):
        return Guess(SQUARED_ERROR, "the target holds amounts")
    is_number = labels.dtype.is_numeric()
    classes = labels.n_unique()
    if sample is None or target_count > 1:
        return Guess(RANKING if classes == 2 else LIKELIHOOD, f"the target holds {classes} classes")
    if classes > 2 and sample.cells.width >= classes:
        return Guess(LIKELIHOOD, "the sample has a column for each class")
    if is_number and classes == 2 and min(labels.unique_counts()) < _RARE_CLASS_SHARE * len(labels):
        return Guess(RANKING, "one of the two classes is rare")
    predictions = sample.typed.to_series(-1)
    if not predictions.dtype.is_float() and as_text(predictions).is_in(as_text(labels).implode()).all():
        return Guess(HIT_RATE, "the sample holds labels")
    if classes == 2:
        return Guess(RANKING, "the sample holds no labels")
    return Guess(SQUARED_ERROR if is_number else HIT_RATE, "the sample holds no labels")
