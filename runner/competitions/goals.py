"""What a folder asks to be predicted, for which rows, and by which metric."""

import re

import polars as pl

from runner.competitions.page import Page
from runner.competitions.sheets import Sheet, looks_like_a_key
from runner.data.columns import as_text
from runner.data.labels import holds_amounts
from runner.data.layout import match_column
from runner.errors import RunnerError, listed, suggestion
from runner.metrics.metric import Metric
from runner.metrics.registry import (
    HIT_RATE,
    LIKELIHOOD,
    METRICS,
    RANKING,
    SQUARED_ERROR,
)

_HEADINGS = r"(?im)^\W*(evaluation|metrics?|scoring)\b", r"(?i)evaluat|metric|scored"
_VARIANT = re.compile(r"(?i)(balanced|weighted|micro|top[- ]\d+)([- ](averaged?|multi-?class))?[- _]*$")
_EVENTS = ("yes", "y", "true", "t", "positive", "pos", "bad", "default", "spam", "fraud", "churn")


def find_id(page: Page, train: Sheet, test: Sheet | None, sample: Sheet | None, targets: list[str]) -> str | None:
    named = [own for name in (sample.columns[:1] if sample else []) if (own := match_column(name, train.columns))]
    like = [name for name in train.columns[:3] if looks_like_a_key(name) and (not test or name in test.columns)]
    found = next((name for name in (*named, *like) if name not in targets and train.is_unique(name)), None)
    if found:
        page.put("data.id", found, "it is named like one, and no value repeats" * (found not in named))
    return found


def find_targets(train: Sheet, test: Sheet | None, sample: Sheet | None, given: list[str]) -> tuple[list[str], str]:
    """The columns, and why they were guessed."""
    given = [part for name in given for part in ([name] if match_column(name, train.columns) else name.split(","))]
    for name in (name for name in given if not match_column(name, train.columns)):
        raise RunnerError(f'--target: {train.file} has no column "{name}". {suggestion(name, train.columns)}')
    if given:
        return [str(match_column(name, train.columns)) for name in given], ""
    asked = [own for name in (sample.columns if sample else []) if (own := match_column(name, train.columns))]
    if test is None or test is sample:
        only = [name for name in train.columns if name not in asked[:1]] if sample else []
        asked = asked[1:]
    else:
        is_given = {name.lower() for name in test.columns if test.cells[name].count()}
        only = [name for name in train.columns if name.lower() not in is_given]
        only += [name for name in asked if name in test.columns and test.cells[name].n_unique() == 1] * (not only)
    if found := [name for name in asked if name in only]:
        return found, "the sample submission asks for it, and the test file lacks it"
    if len(only) == 1:
        return only, "it is the one column that the test file lacks"
    why = f"the test file lacks {listed(only)}" if only else "no test file lacks one of its columns"
    raise RunnerError(
        f"{train.file}: the target cannot be told, since {why}. Pass --target COLUMN, one of: "
        f"{listed(only or train.columns, 40)}."
    )


def find_metric(values: pl.Series, targets: int, sample: Sheet | None, description: str) -> tuple[str, str]:
    """Return the name of the metric that the folder seems to ask for, and why it was guessed."""
    headings = [found.start() for pattern in _HEADINGS for found in re.finditer(pattern, description)]
    passages = [description[start : start + 700] for start in headings] or [description]
    for passage in passages:
        if named := _metric_named_in(passage, values, targets):
            return named
    metric, why = _usual_metric(values, targets, sample)
    return metric.name, f"no description names a metric that is built in, and {why}"


def _metric_named_in(passage: str, values: pl.Series, targets: int) -> tuple[str, str] | None:
    """Return the first metric that the passage names and that suits the target's values, and why it was taken."""
    suits = {"amounts": values.dtype.is_numeric(), "classes": not holds_amounts(values) or values.n_unique() <= 100}
    positions = {}
    for name, metric in METRICS.items():
        mention = _find_words(metric.mentioned_as or name, passage)
        if mention and suits[metric.task]:
            positions[name] = mention.start()
    if not positions:
        return None
    first = min(positions, key=positions.__getitem__)
    metric = METRICS[first]
    if (narrower := metric.narrower) and (narrower.name in positions or _find_words(narrower.qualified_as, passage)):
        metric = METRICS[narrower.name]
    variant = _VARIANT.search(passage[: positions[first]])
    if variant is None:
        return metric.name, "the description names it"
    if variant[1].lower() == "micro" and metric.micro_average and targets == 1:
        return metric.micro_average, f"the description names micro-averaged {metric.title}, which is the same"
    lacks = f"the description names a {variant[1].lower()} form of it, which is not built in"
    return metric.name, f"{lacks}. For that one, pass --metric FILE.py:FUNCTION"


def _find_words(pattern: str, passage: str) -> re.Match[str] | None:
    return re.search(rf"(?i)(?<!\w)({pattern})(?!\w)", passage)


def _usual_metric(values: pl.Series, targets: int, sample: Sheet | None) -> tuple[Metric, str]:
    """Return the metric that is usual for such a target and such a sample submission, and why."""
    is_number = values.dtype.is_numeric()
    classes = values.n_unique()
    if holds_amounts(values):
        return SQUARED_ERROR, "the target holds amounts"
    if sample is None or targets > 1:
        return (RANKING if classes == 2 else LIKELIHOOD), f"the target holds {classes} classes"
    if classes > 2 and sample.cells.width >= classes:
        return LIKELIHOOD, "the sample has a column for each class"
    if is_number and classes == 2 and min(values.unique_counts()) < len(values) / 4:
        return RANKING, "one of the two classes is rare"
    last = sample.typed.to_series(-1)
    if not last.dtype.is_float() and as_text(last).is_in(as_text(values).implode()).all():
        return HIT_RATE, "the sample holds labels"
    if classes == 2:
        return RANKING, "the sample holds no labels"
    return (SQUARED_ERROR if is_number else HIT_RATE), "the sample holds no labels"


def find_positive(page: Page, cells: pl.Series, typed: pl.Series) -> None:
    values = typed.drop_nulls()
    if values.n_unique() != 2 or values.dtype == pl.Boolean or sorted(values.unique()) == [0, 1]:
        return
    rarer = as_text(cells).drop_nulls().alias("label").value_counts().sort("count", "label")["label"].to_list()
    named = [label for label in rarer if label.lower() in _EVENTS]
    why = "it names an event" if named else "it is the rarer label"
    if values.dtype.is_numeric():
        named, why = [as_text(cells)[typed.arg_max() or 0]], "it is the larger label, as graders take it"
    page.put("data.positive", (named or rarer)[0], f"{why}; a prediction is its probability")
