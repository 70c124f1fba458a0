"""A scorecard, a glass box and a monotone booster on the champion's inputs, which show the price of simplicity."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from runner.contract.schema import Direction
from runner.data.folds import Fold
from runner.errors import RoundEnded
from runner.families.registry import STAND_IN, is_installed
from runner.finishing.comparing import Comparer
from runner.fitting.jobs import Job
from runner.leaks.permitted import with_scorecard_terms
from runner.models.codes import without_codes
from runner.records.events import Alternative
from runner.records.recipe import Recipe
from runner.referee import scope
from runner.rounds.alternatives import FAMILY_OF_KIND, MONOTONE_BOOSTER
from runner.rounds.early_endings import contained


def simpler_models(comparer: Comparer) -> Iterator[Alternative | str]:
    """Yield each of the three that could be measured, and in place of any other the reason why it could not."""
    champion = comparer.files.recipe(comparer.state.champion)
    for kind, family in (FAMILY_OF_KIND | {MONOTONE_BOOSTER: STAND_IN.name}).items():
        if not scope.allows_family(family, comparer.state.contract.scope, directed=False) or not is_installed(family):
            yield f"There is no {kind}, since `scope.models` lacks {family} or it is not installed."
            continue
        if kind == MONOTONE_BOOSTER and comparer.evaluator.dataset.target.outputs > 1:
            yield f"There is no {kind}, since a direction needs one number to be predicted."
            continue
        try:
            with contained():
                recipe = champion.with_model(comparer.evaluator.fitter.default_model(family))
                recipe = with_scorecard_terms(recipe, comparer.visibility)
                if kind == MONOTONE_BOOSTER:
                    recipe = _with_every_direction(recipe, comparer)
                origin = f"The inputs of round {comparer.state.champion.round} that it uses"
                alternative, _ = comparer.measure(kind, origin, _without_unused_inputs(recipe, comparer))
        except RoundEnded as ended:
            yield f"The {kind} could not be measured. {ended.reason}"
        else:
            yield alternative


def _with_every_direction(recipe: Recipe, comparer: Comparer) -> Recipe:
    """Give each number that has no direction the one in which it goes with the label on the discovery rows."""
    splits = comparer.evaluator.splits
    labels = pl.Series(splits.labels[splits.discovery])
    directions: dict[str, Direction] = {}
    for name, column in comparer.evaluator.inputs(recipe, comparer.limits).columns.items():
        if column.dtype != pl.String:
            pairs = pl.DataFrame(
                {"input": without_codes(column.gather(splits.discovery)), "label": labels}
            ).drop_nulls()
            correlation = pairs.select(pl.corr("input", "label", method="spearman")).item()
            directions[name] = "decreasing" if (correlation or 0) < 0 else "increasing"
    return recipe.model_copy(update={"monotone": directions | recipe.monotone})


def _without_unused_inputs(recipe: Recipe, comparer: Comparer) -> Recipe:
    """Drop the inputs that the model leaves out when it is fitted on the discovery rows, unless that is all of them."""
    evaluator = comparer.evaluator
    discovery = np.sort(evaluator.splits.discovery)
    job = Job(recipe, evaluator.inputs(recipe, comparer.limits), Fold(discovery, discovery[:0]), stopping="quick")
    (fit,) = evaluator.fitter.fit([job], comparer.limits)
    unused = [name for name, importance in fit.importances.items() if not importance]
    return recipe.without(unused) if len(unused) < len(recipe.inputs) else recipe
