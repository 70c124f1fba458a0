"""`ensemble` with `method: select`. The library is every single model that was measured, be it a winner or a loser."""

import functools
import itertools
from collections import Counter
from dataclasses import dataclass, replace

from runner.data.labels import Floats
from runner.errors import RoundEnded, counted, listed
from runner.evaluation import timing
from runner.features.veil import informed_inputs
from runner.records.events import Round
from runner.records.joining import joined, meanings_of_names
from runner.records.recipe import Member, Recipe
from runner.records.search_tree import RULES_OF_CONDITIONS
from runner.referee import scope
from runner.rounds.actions.shared import ActionResult
from runner.rounds.attempt import Attempt
from runner.rounds.context import BuildContext
from runner.search.library_choice import Choice, LibraryChoice

_MOST_MODELS = 40
_MODELS_OF_EVERY_KIND = 2
"""The best few of each kind of model are looked at however they score alone, since a blend gains from difference."""
_CELLS_FOR_A_SECOND = 200
"""The choice is made on this many predictions of each model for each second of `max_time`, within the limits below."""
_FEWEST_CELLS = 30_000
_MOST_CELLS = 300_000
_MARGIN_ON_THE_FINAL_FITS = 1.1
_SECONDS_TO_MEASURE = 1.0


@dataclass(frozen=True)
class _Model:
    """A model of the library."""

    round: Round
    recipe: Recipe
    seconds: float
    """What its largest fold takes."""


def select(attempt: Attempt, context: BuildContext) -> ActionResult:
    """Return the ensemble that greedy selection finds best, within the contract's limits and the time that is left."""
    models = _library(context)
    if len(models) < 2:
        reason = "The library needs two measured models whose predictions are kept, and it has fewer."
        raise RoundEnded("failed", "proposal", reason)
    cells = min(max(round(_CELLS_FOR_A_SECOND * context.contract.stopping.max_time), _FEWEST_CELLS), _MOST_CELLS)
    limits = _EnsembleLimits(models, context)
    search = LibraryChoice(
        context.evaluator.fitter,
        len(models),
        lambda place: _predictions_to_blend(models[place].round, context),
        functools.cache(limits.allow),
        cells,
    )
    found = search.best(context.limits, context.evaluator.threads)
    if found is None:
        raise RoundEnded("failed", "stopping.max_time", "No model of the library could be fitted in the time left.")
    choice, estimate = found
    # The estimate is noisy, and a challenger must not win by a luckier one than the champion had.
    optimism = max(estimate, context.recipe_of(context.champion_round).optimism)
    recipe = _as_recipe(choice, optimism, models)
    weights = dict(zip(choice.members, choice.weights, strict=True))
    heaviest_first = sorted(weights, key=lambda place: -weights[place])
    chosen = [models[place] for place in heaviest_first]
    _reuse_predictions(chosen, recipe, context)
    shares = [
        f"{weights[place]:.2f} {model.recipe.model.family} (round {model.round.round})"
        for place, model in zip(heaviest_first, chosen, strict=True)
    ]
    kind = "stack" if choice.intercept else "blend"
    attempt = replace(
        attempt, members=tuple(model.round.round for model in chosen), limited_by=tuple(sorted(limits.binding))
    )
    attempt = attempt.remarking(f"The best {kind} of {counted(len(models), 'model')}: {listed(shares, 12)}.")
    if recipe.optimism:
        attempt = attempt.remarking(f"Its score is marked down by {optimism:.2g}, which choosing on these rows gains.")
    if attempt.limited_by:
        attempt = attempt.remarking(f"Some choices were ruled out by {listed(attempt.limited_by)}.")
    return ActionResult(recipe, attempt)


def _library(context: BuildContext) -> list[_Model]:
    """Return the best models that may join an ensemble, and the best few of every kind."""
    measured = [round_ for round_ in context.rounds if round_.lift and len(round_.models) == 1]
    measured.sort(key=lambda round_: -round_.lift.merit if round_.lift else 0)
    seen = Counter[object]()
    leads_its_kind = {}
    for round_ in measured:
        kind = (round_.models, round_.arm if round_.is_for_the_library else None)
        leads_its_kind[round_.round] = seen[kind] < _MODELS_OF_EVERY_KIND
        seen[kind] += 1
    measured.sort(key=lambda round_: not leads_its_kind[round_.round])
    breaches = _inputs_that_broke_a_condition(context)
    usable = (_as_model(round_, breaches, context) for round_ in measured)
    return list(itertools.islice(filter(None, usable), _MOST_MODELS))


def _inputs_that_broke_a_condition(context: BuildContext) -> set[str]:
    """Return the inputs that were over `max_psi` or `max_proxy`. Where one has no name, any that it may have been."""
    names = set()
    champions = set(context.rounds[-1].champion.features)
    for round_ in context.rounds:
        if round_.rule not in RULES_OF_CONDITIONS or not round_.comparison:
            continue
        breach = round_.comparison.drift if round_.rule == "promotion.max_psi" else round_.comparison.proxy
        if breach and breach[0]:
            names.add(breach[0])
        elif context.files.has_recipe(round_):
            names |= informed_inputs(context.files.recipe(round_), context.contract.data) - champions
    return names


def _as_model(round_: Round, breaches: set[str], context: BuildContext) -> _Model | None:
    """Return a round's model, unless the contract would change or refuse it now, or its predictions are gone."""
    if round_.rule in RULES_OF_CONDITIONS or not context.files.has_recipe(round_):
        return None
    recipe = context.recipe_of(round_.round)
    is_allowed = scope.allows_family(recipe.model.family, context.contract.scope, directed=bool(recipe.monotone))
    if recipe.hash != round_.recipe or not recipe.inputs or not is_allowed or breaches.intersection(recipe.inputs):
        return None
    if context.files.predictions(round_) is None:
        return None
    return _Model(round_, recipe, context.files.for_library(round_)[0])


def _predictions_to_blend(round_: Round, context: BuildContext) -> Floats:
    """Return a round's predictions as an ensemble gets them, which is before any threshold has moved them."""
    predictions = context.files.predictions(round_)
    if predictions is None:
        raise RoundEnded("failed", "proposal", f"The predictions of round {round_.round} went missing.")
    _, unshifted = context.files.for_library(round_)
    return unshifted if unshifted is not None and unshifted.shape == predictions.shape else predictions


class _EnsembleLimits:
    """Says which models may stand together, and notes each limit that rules some out."""

    def __init__(self, models: list[_Model], context: BuildContext) -> None:
        self._models = models
        self._context = context
        self._meanings = [meanings_of_names(model.recipe) for model in models]
        self.binding: set[str] = set()

    def allow(self, places: frozenset[int]) -> bool:
        """Return whether the models at these places could be the champion together."""
        models = [self._models[place] for place in places]
        if self._have_a_name_with_two_meanings(places):
            return False
        simplicity = self._context.contract.simplicity
        inputs = {name for model in models for name in model.recipe.inputs}
        if len(models) > simplicity.max_models:
            self.binding.add("simplicity.max_models")
        elif len(inputs) > simplicity.max_features:
            self.binding.add("simplicity.max_features")
        elif not self._context.limits.can_finish(self._seconds_to_finish(models)):
            self.binding.add("stopping.max_time")
        else:
            return True
        return False

    def _seconds_to_finish(self, models: list[_Model]) -> float:
        """Estimate what it takes to judge an ensemble of these models, and to end the run with it."""
        evaluator = self._context.evaluator
        fits = timing.seconds_for_final_fits(
            evaluator, [model.recipe.model for model in models], [model.seconds for model in models]
        )
        beside = max(timing.seconds_beside_the_fits(evaluator, model.recipe) for model in models)
        return _MARGIN_ON_THE_FINAL_FITS * fits + beside + _SECONDS_TO_MEASURE + self._context.limits.seconds_to_judge

    def _have_a_name_with_two_meanings(self, places: frozenset[int]) -> bool:
        """Return whether a name stands for two features among these models, or has a direction in only some."""
        known: dict[str, object] = {}
        directions: dict[str, str | None] = {}
        for place in places:
            recipe = self._models[place].recipe
            if any(known.setdefault(name, meaning) != meaning for name, meaning in self._meanings[place].items()):
                return True
            own = {name: recipe.monotone.get(name) for name in recipe.inputs}
            if any(directions.setdefault(name, direction) != direction for name, direction in own.items()):
                return True
        return False


def _as_recipe(choice: Choice, optimism: float, models: list[_Model]) -> Recipe:
    union = Recipe()
    members = []
    for place, weight in zip(choice.members, choice.weights, strict=True):
        recipe = models[place].recipe
        wider = joined(union, recipe)
        assert wider is not None
        union = wider
        members.append(Member(model=recipe.model, inputs=recipe.inputs, weight=weight))
    ensemble = union.model_copy(update={"intercept": choice.intercept}).with_members(members)
    return ensemble.model_copy(update={"optimism": optimism})


def _reuse_predictions(chosen: list[_Model], ensemble: Recipe, context: BuildContext) -> None:
    """Hand the fitter the predictions that the journal vouches for, so that the CV fits none of these models again."""
    if context.contract.evaluation.wants_labels:
        return
    inputs = context.evaluator.inputs(ensemble, context.limits)
    for model in chosen:
        predictions = context.files.predictions(model.round)
        if predictions is not None:
            context.evaluator.fitter.remember(model.recipe, inputs, predictions, model.seconds)
