"""The rounds that the supervisor brings itself. They follow from the journal, so no crash loses or repeats one."""

import itertools
from collections.abc import Iterator

from runner.contract import editions
from runner.contract.schema import Contract
from runner.data.dataset import Dataset
from runner.errors import listed
from runner.evaluation.directions.columns import dependent_inputs, directed_columns
from runner.inbox.entry import Entry
from runner.leaks.permitted import permitted_recipe
from runner.leaks.releases import is_released, standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.events import Cause, Round
from runner.records.proposal import LONGEST_NAME
from runner.records.recipe import Recipe, qualified
from runner.records.state import RunState
from runner.records.text import sql_name
from runner.referee import decision

AUTHOR = "supervisor"
BASELINE = Entry(
    {"name": "baseline", "hypothesis": "the raw columns set the mark to beat.", "action": "set_model"}, AUTHOR
)


def compliance(state: RunState, champion: Recipe, visibility: Visibility) -> Entry | None:
    """Return the round that brings the champion back inside the contract, if it is outside."""
    breach = _find_breach(champion, state.contract, visibility) or _find_new_direction(state, champion, visibility)
    if breach is None:
        return None
    rule, text = breach
    written = {"name": "comply", "hypothesis": "the champion must keep to the contract.", "action": "set_model"}
    return Entry(written, AUTHOR, Cause(kind="compliance", text=f"{rule}: {text}", of=rule))


def choice_or_refit(state: RunState) -> Entry | None:
    """Return the round of the model that a person chose, or of the recipe that is to be refitted, if one is due."""
    if chosen := state.pending_choice:
        text = chosen.account
        cause = Cause(kind="choice", text=text, of=len(state.choices))
        written = {"name": "chosen", "hypothesis": "this is the model to ship.", "action": "set_model"}
        return Entry(written, AUTHOR, cause, recipe=Recipe.model_validate(chosen.recipe))
    refit = state.started.refit
    if refit and not any(round_.cause and round_.cause.kind == "refit" for round_ in state.rounds):
        cause = Cause(kind="refit", text=f"It is the recipe of run {refit.run}, fitted again with no search.")
        written = {"name": "refit", "hypothesis": "the old recipe suits the new data.", "action": "set_model"}
        return Entry(written, AUTHOR, cause, recipe=Recipe.model_validate(refit.recipe))
    return None


def next_owed(state: RunState, dataset: Dataset, visibility: Visibility) -> Entry | None:
    """Return the next round that an amendment, or the run that this one began from, still has a claim to."""
    played = {
        (round_.cause.kind, round_.cause.of)
        for round_ in state.rounds
        if round_.cause and (round_.rule != "stopping.max_time" or round_.round >= state.opened_at)
    }
    for entry in itertools.chain(_releases(state, dataset, visibility), _retries(state, visibility), _inherited(state)):
        if entry.cause and (entry.cause.kind, entry.cause.of) not in played:
            return entry
    return None


def _find_breach(champion: Recipe, contract: Contract, visibility: Visibility) -> tuple[str, str] | None:
    """Return the first rule that the champion breaks, and how it does."""
    if closed := [name for name in _columns_read(champion) if name in visibility.hidden]:
        hidden = visibility.hidden[closed[0]]
        return hidden.rule, f"{listed(closed)} is now {hidden.why}."
    permitted = permitted_recipe(champion, visibility)
    if len(permitted.inputs) > contract.simplicity.max_features:
        return "simplicity.max_features", f"The limit is now {contract.simplicity.max_features} features."
    if permitted.families != champion.families:
        text = f"The contract no longer allows {' with '.join(champion.families)}."
        if len(champion.models) > contract.simplicity.max_models:
            return "simplicity.max_models", text
        if permitted.monotone != champion.monotone:
            return "scope.monotone", text
        return "scope.models", text
    if changed := [name for name, direction in permitted.monotone.items() if champion.monotone.get(name) != direction]:
        return "scope.monotone", f"{listed(changed)} must now keep a direction."
    if [model.scorecard for model in permitted.models] != [model.scorecard for model in champion.models]:
        return "scorecard", "The scorecard's bins, limits or scale have changed."
    return None


def _find_new_direction(state: RunState, champion: Recipe, visibility: Visibility) -> tuple[str, str] | None:
    """Return the breach if the champion's inputs derive from a column that has been given a direction since it won."""
    contract = state.contract
    if contract.edition < editions.DIRECTIONS_BIND_SOURCES:
        return None
    earlier = state.judged_under[state.champion.round].scope.monotone
    new = {name: direction for name, direction in contract.scope.monotone.items() if earlier.get(name) != direction}
    for directed in directed_columns(new, visibility.layout, champion):
        if dependent_inputs(champion, directed, visibility.layout):
            return "scope.monotone", f"All that derives from {directed.name} must now keep a direction."
    return None


def _columns_read(recipe: Recipe) -> list[str]:
    """Return the columns that a recipe takes as inputs or lets its code read, each once."""
    columns = list(recipe.columns)
    for group in recipe.sets:
        for table in group.reads:
            columns += [qualified(table, name) for name in group.open_reads(table)]
    return list(dict.fromkeys(columns))


def _releases(state: RunState, dataset: Dataset, visibility: Visibility) -> Iterator[Entry]:
    """Yield a round for each amendment that made raw columns visible which the champion still lacks."""
    if len(state.contracts) == 1:
        return
    unused = [name for name in visibility.raw_inputs() if name not in state.champion.champion.features]
    visible_under = [
        set(Visibility(dataset, contract, standing_warnings(state, contract)).raw_inputs())
        for contract in state.contracts
    ]
    for amendment, (before, after) in enumerate(itertools.pairwise(visible_under), start=1):
        released = [name for name in unused if name in after - before]
        if not released:
            continue
        written = {
            "name": f"released_{released[0]}"[:LONGEST_NAME],
            "hypothesis": f"{listed(released)} may be used after all.",
            "action": "add_features",
            "sql": f"SELECT _row, {', '.join(map(sql_name, released))} FROM base",
        }
        cause = Cause(kind="release", text=f"An amendment released {listed(released)}.", of=amendment)
        yield Entry(written, AUTHOR, cause)


def _retries(state: RunState, visibility: Visibility) -> Iterator[Entry]:
    """Yield the rounds that an amendment would have let through, the largest gain first."""
    judged_earlier = [round_ for round_ in state.rounds if state.judged_under[round_.round] is not state.contract]
    for round_ in sorted(judged_earlier, key=lambda round_: -(round_.gain or 0)):
        if why := _reason_to_retry(round_, state, visibility):
            cause = Cause(kind="retry", text=f"Judges round {round_.round} again: {why}.", of=round_.round)
            yield Entry(round_.proposal, AUTHOR, cause)


def _reason_to_retry(round_: Round, state: RunState, visibility: Visibility) -> str | None:
    test = round_.comparison
    if round_.verdict == "rejected" and test is not None:
        passed_then = decision.decide(test, test.against, state.judged_under[round_.round]).promoted
        passes_now = decision.decide(test, test.against, state.contract).promoted
        return "the amended threshold would have let it pass" if passes_now and not passed_then else None
    if round_.verdict == "refused" and round_.held:
        is_still_hidden = any(name in visibility.hidden for name in round_.held)
        return None if is_still_hidden else f"integrity.trusted released {listed(round_.held)}"
    return "integrity.trusted released it" if is_released(round_, state, state.contract) else None


def _inherited(state: RunState) -> Iterator[Entry]:
    text = f"From the champion of run {state.started.origin}."
    for number, written in enumerate(state.started.inherited):
        yield Entry(written, AUTHOR, Cause(kind="inherited", text=text, of=number))
