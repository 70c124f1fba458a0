"""Where each of a champion's inputs came from. The live page, the reports and `Run.features` all ask here."""

from collections.abc import Sequence
from typing import NamedTuple

from runner.records.events import Round
from runner.records.recipe import Recipe


class FeatureOrigin(NamedTuple):
    """The round whose proposal holds an input's present definition, and why that round proposed it."""

    round: int
    hypothesis: str
    """It is empty for a raw column."""


def feature_origins(recipe: Recipe, rounds: Sequence[Round]) -> dict[str, FeatureOrigin]:
    """Return the origin of each input of a recipe that was promoted.

    A feature's round need not have been promoted, since a later one may have built on it. A raw column has no
    definition, and comes from the first champion that had it.
    """
    first_had: dict[str, int] = {}
    for round_ in rounds:
        if round_.verdict == "promoted":
            for name in round_.champion.features:
                first_had.setdefault(name, round_.round)
    origins = {name: FeatureOrigin(first_had.get(name, 0), "") for name in recipe.columns}
    computed = recipe.computed()
    for name in recipe.features:
        feature_set = computed[name].feature_set
        origins[name] = FeatureOrigin(feature_set.round, feature_set.hypothesis)
    return origins
