"""The models that a person may choose in place of the champion: the best of each kind, and the fairer ones."""

from collections.abc import Iterator

from runner.data.layout import refers_to
from runner.families.registry import FAMILIES
from runner.records.events import Alternative, Compared, Round
from runner.records.recipe import Recipe
from runner.records.search_tree import RULES_OF_CONDITIONS
from runner.records.state import RunState
from runner.rounds.files import RoundFiles

SCORECARD = "scorecard"
GLASS_BOX = "glass-box"
MONOTONE_BOOSTER = "monotone-booster"
SINGLE_MODEL = "single-model"
ENSEMBLE = "ensemble"
KINDS = (SCORECARD, GLASS_BOX, MONOTONE_BOOSTER, SINGLE_MODEL, ENSEMBLE)
"""The kinds of model, the simplest first. Each is also the name by which the best of its kind is chosen."""

FAMILY_OF_KIND = {SCORECARD: "scorecard", GLASS_BOX: "additive"}

_MOST_BOOSTERS_READ = 50


def best_of_each_kind(state: RunState, files: RoundFiles) -> list[Alternative]:
    """Return the best model of each kind that a round or a comparison has measured, the simplest kind first."""
    candidates = list(_best_rounds_of_each_kind(state, files))
    for compared in state.comparisons:
        candidates += [one for one in compared.simpler if reads_only_open_columns(files.alternative_recipe(one), state)]
    sign = state.contract.evaluation.sign
    best_first = sorted(candidates, key=lambda one: (-sign * one.score, one.inputs))
    best = {one.name: one for one in reversed(best_first)}
    return [best[kind] for kind in KINDS if kind in best]


def fairness_searches_to_report(state: RunState) -> list[Compared]:
    """Return the search that offered the champion to a person, and the latest that began from it, where they exist."""
    searches = state.fairness_searches
    offering = []
    if state.chosen_round and state.choices:
        offering = [one for one in searches if state.choices[-1].alternative in one.fairer]
    beginning_from_it = [one for one in searches if one.champion == state.champion.round]
    return offering[-1:] + beginning_from_it[-1:]


def names_of_options(state: RunState) -> dict[str, str]:
    """Return the name of each recipe that a search for fairer models has tried, by its hash. No name is used twice."""
    return {one.recipe: one.name for compared in state.comparisons for one in compared.fairer}


def eligible_rounds(state: RunState) -> list[Round]:
    """Return the measured rounds that met the contract's conditions and are not suspect, the best first.

    Those from before the champion last had to comply with the contract are left out.
    """
    complied = [round_.round for round_ in state.rounds if round_.cause and round_.cause.kind == "compliance"]
    eligible = [
        round_
        for round_ in state.rounds[max(complied, default=0) :]
        if round_.recipe and round_.verdict in ("promoted", "rejected") and round_.rule not in RULES_OF_CONDITIONS
        if not round_.suspect or state.champion.suspect
    ]
    return sorted(eligible, key=lambda round_: -state.contract.evaluation.sign * (round_.score or 0))


def of_round(name: str, round_: Round, recipe: Recipe) -> Alternative:
    """Return a measured round as an alternative of this name."""
    return Alternative(
        name=name,
        origin=f"Round {round_.round}, {round_.name}",
        round=round_.round,
        recipe=recipe.hash,
        score=round_.score or 0,
        inputs=len(recipe.inputs),
        models=recipe.families,
    )


def _best_rounds_of_each_kind(state: RunState, files: RoundFiles) -> Iterator[Alternative]:
    found: set[str] = set()
    boosters_read = 0
    for round_ in eligible_rounds(state):
        kind = _kind_by_families(round_.models)
        may_be_monotone = _is_one_booster(round_.models) and MONOTONE_BOOSTER not in found
        if kind in found and not (may_be_monotone and boosters_read < _MOST_BOOSTERS_READ):
            continue
        boosters_read += may_be_monotone
        if not files.has_recipe(round_):
            continue
        recipe = files.recipe(round_)
        if may_be_monotone and _has_every_direction(recipe, state):
            kind = MONOTONE_BOOSTER
        if kind not in found and recipe.inputs and reads_only_open_columns(recipe, state):
            found.add(kind)
            yield of_round(kind, round_, recipe)


def _kind_by_families(families: tuple[str, ...]) -> str:
    if len(families) > 1:
        return ENSEMBLE
    return next((kind for kind, family in FAMILY_OF_KIND.items() if families == (family,)), SINGLE_MODEL)


def _is_one_booster(families: tuple[str, ...]) -> bool:
    return _kind_by_families(families) == SINGLE_MODEL and any(
        FAMILIES[name].is_boosted for name in families if name in FAMILIES
    )


def _has_every_direction(recipe: Recipe, state: RunState) -> bool:
    """Return whether the recipe has directions, and one for every input that is not text."""
    kinds = state.started.columns | {name: feature.kind for name, (_, feature) in recipe.computed().items()}
    return bool(recipe.monotone) and all(name in recipe.monotone or kinds[name] == "text" for name in recipe.inputs)


def reads_only_open_columns(recipe: Recipe | None, state: RunState) -> bool:
    """Return whether a recipe is at hand, and reads no column that has been forbidden or protected since."""
    if recipe is None:
        return False
    sources = {source for of_input in recipe.sources().values() for source in of_input}
    return not any(
        refers_to(name, "", source) or refers_to(name, "", source.partition(".")[2])
        for name in state.contract.closed_columns
        for source in sources
    )
