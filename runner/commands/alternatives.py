"""`runner compare` measures alternatives to the champion, and `runner choose` makes one of them the final model."""

import math
from collections.abc import Callable

from runner.errors import RunnerError, suggestion
from runner.evaluation.evaluator import open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.finishing.comparing import Comparer
from runner.finishing.fairer_models import fairer_models
from runner.finishing.simpler_models import simpler_models
from runner.journal.replay import load_state, recorded_contract
from runner.journal.store import Journal, read_chain
from runner.leaks.permitted import permitted_recipe
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.events import Alternative, Chosen, Compared
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.referee import scope
from runner.reports.writing import write_report
from runner.rounds import alternatives
from runner.rounds.files import RoundFiles
from runner.supervisor.lock import holding
from runner.supervisor.observing import Observer
from runner.supervisor.starting import finish_suspended
from runner.workers.limits import Limits


def compare(paths: RunPaths, report: Callable[[str], None]) -> RunState:
    """Measure the simpler and the fairer models, journal them, write the reports, and return the run's new state."""
    with holding(paths.workspace, paths.name):
        state = _state_with_a_champion(paths)
        files = RoundFiles(paths)
        file = recorded_contract(paths, state)
        with open_evaluator(file, paths.workspace, report) as evaluator:
            with file.locating():
                check_same_data(evaluator, state.started)
            visibility = Visibility(evaluator.dataset, state.contract, standing_warnings(state, state.contract))
            champion = files.recipe(state.champion)
            if permitted_recipe(champion, visibility).inputs != champion.inputs:
                raise RunnerError("The champion does not keep to the contract yet. Finish the run with `runner stop`.")
            comparer = Comparer(evaluator, state, files, visibility, Limits(), report)
            compared = Compared(champion=state.champion.round)
            if comparer.seeks_fairer_models:
                compared = fairer_models(comparer, math.inf)
            results = list(simpler_models(comparer))
        simpler = tuple(result for result in results if isinstance(result, Alternative))
        notes = compared.notes + tuple(result for result in results if isinstance(result, str))
        compared = compared.model_copy(update={"simpler": simpler, "notes": notes})
        Journal(paths, read_chain(paths)).append(compared)
        state.apply(compared)
        write_report(paths, state, champion)
    return state


def choose(paths: RunPaths, name: str, reason: str, observer: Observer, began: float) -> None:
    """Journal a person's choice of an alternative or a round, and then finish the run with that model."""
    with holding(paths.workspace, paths.name):
        state = _state_with_a_champion(paths)
        files = RoundFiles(paths)
        alternative = _named(name, state, files)
        recipe = files.recipe(state.rounds[alternative.round]) if alternative.round is not None else None
        recipe = recipe or files.alternative_recipe(alternative)
        if recipe is None:
            raise RunnerError(f'The recipe of "{name}" is gone or damaged. Run `runner compare` again.')
        for family in recipe.families:
            if not scope.allows_family(family, state.contract.scope, directed=False):
                raise RunnerError(f'"{name}" is a {family} model, which `scope.models` no longer allows.')
        if not alternatives.reads_only_open_columns(recipe, state):
            raise RunnerError(f'"{name}" reads a column that is now forbidden or protected. Choose another.')
        if state.finished and recipe.hash == state.champion.recipe:
            raise RunnerError(f'"{name}" is the final model already.')
        # A choice that a crash kept from its round is on record already.
        if not state.pending_choice or state.pending_choice.alternative != alternative:
            chosen = Chosen(alternative=alternative, recipe=recipe.model_dump(mode="json"), reason=reason)
            Journal(paths, read_chain(paths)).append(chosen)
    finish_suspended(paths, observer, began)


def _state_with_a_champion(paths: RunPaths) -> RunState:
    state = load_state(paths)
    if not state.rounds:
        raise RunnerError(f'Run "{paths.name}" has no baseline yet. Try again after its round 0.')
    return state


def _named(name: str, state: RunState, files: RoundFiles) -> Alternative:
    """Return the alternative of this name, or the round of this number."""
    if name.isdecimal():
        round_ = next((one for one in alternatives.eligible_rounds(state) if one.round == int(name)), None)
        if round_ is None:
            raise RunnerError(
                f"Round {name} cannot be chosen. Choose one that was promoted or rejected with a score, under the "
                "contract's present limits and conditions."
            )
        return alternatives.of_round(f"round {name}", round_, files.recipe(round_))
    options = [one for search in state.fairness_searches for one in search.fairer]
    known = {one.name: one for one in [*alternatives.best_of_each_kind(state, files), *options]}
    if name in alternatives.KINDS and name not in known:
        raise RunnerError(f'Run "{state.contract.name}" has measured no {name}. Run `runner compare` first.')
    if name not in known:
        raise RunnerError(f'There is no alternative "{name}". {suggestion(name, known)}')
    return known[name]
