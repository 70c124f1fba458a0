"""A model's training profile: the one that it stores or, if it has none, as much as its fitted members tell."""

import re

from runner.contract.data_section import BASE, FEATURES
from runner.data.column_types import NUMERIC
from runner.data.layout import Layout
from runner.fitting.scorer import Scorer
from runner.models.fitted import Fitted
from runner.serving.lost_spellings import SpellingHabits
from runner.serving.ranges import NumberRange, Tail
from runner.serving.training_profile import PROFILE_KEY, TrainingProfile, UsualColumn
from runner.serving.vocabulary import Vocabulary

_FACTOR_OF_AN_UNKNOWN_TAIL = 20


def profile_of(scorer: Scorer, layout: Layout) -> TrainingProfile:
    """Return what is known of the input that a model was trained on."""
    if PROFILE_KEY in scorer.state:
        return TrainingProfile.model_validate(scorer.state[PROFILE_KEY])
    filled_names = filled_with_median(scorer)
    columns: dict[str, dict[str, UsualColumn]] = {BASE: {}, FEATURES: {}}
    spellings = {}
    for part, fitted in reversed(list(zip(scorer.parts, scorer.fitted, strict=True))):
        if fitted is None:
            continue
        ranges = _ranges_in_trees(fitted)
        for position, (name, encoding) in enumerate(zip(part.inputs, fitted.encoding.columns, strict=True)):
            table = BASE if name in part.columns else FEATURES
            categories = encoding.get("categories")
            is_raw_number = table == BASE and layout.kind(BASE, name) in NUMERIC
            columns[table][name] = UsualColumn(
                blank_share=0 if name in filled_names else None,
                numbers=ranges.get(position) if is_raw_number else None,
                vocabulary=Vocabulary(values=categories) if categories else None,
            )
            if categories and table == BASE:
                spellings[name] = SpellingHabits.learn(categories, has_blanks=True)
    return TrainingProfile(columns=columns, spellings={BASE: spellings})


def filled_with_median(scorer: Scorer) -> set[str]:
    """Return the inputs whose blanks some member scores as the training median, since it was trained on none."""
    names = set()
    for part, fitted in zip(scorer.parts, scorer.fitted, strict=True):
        if fitted is None:
            continue
        filled_by_a_step = {step["position"] for step in fitted.steps if "fill" in step}
        for position, (name, encoding) in enumerate(zip(part.inputs, fitted.encoding.columns, strict=True)):
            if encoding.get("fill") is not None and position not in filled_by_a_step:
                names.add(name)
    return names


def _ranges_in_trees(fitted: Fitted) -> dict[int, NumberRange]:
    """Return by position the range of each number, which the text of a LightGBM model states as `[low:high]`."""
    trees = (fitted.learned or {}).get("trees")
    line = re.search(r"^feature_infos=(.*)$", trees, re.MULTILINE) if isinstance(trees, str) else None
    if line is None or fitted.steps:  # Cleaning may have narrowed the ranges.
        return {}
    ranges = {}
    for position, description in enumerate(line[1].split()):
        if limits := re.fullmatch(r"\[(.+):(.+)\]", description):
            low = float(limits[1])
            high = float(limits[2])
            tail = Tail(edge=(high - low) / 2, least_factor=_FACTOR_OF_AN_UNKNOWN_TAIL)
            ranges[position] = NumberRange(count=1, middle=(low + high) / 2, below=tail, above=tail)
    return ranges
