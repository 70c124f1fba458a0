"""The rounds that the supervisor brings itself. They follow from the journal, so no crash loses or repeats one."""

import itertools
from collections.abc import Iterator

from runner.data.dataset import Dataset
from runner.errors import listed
from runner.inbox.entry import Entry
from runner.leaks.releases import is_released, standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.events import Cause
from runner.records.recipe import Recipe, qualified
from runner.records.state import RunState
from runner.records.text import sql_name
from runner.referee import decision

AUTHOR = "supervisor"
BASELINE = Entry(
    {
        "name": "baseline",
        "hypothesis": "the raw columns set the mark to beat.",
        "action": "set_model",
    },
    AUTHOR,
)


def compliance(state: RunState, champion: Recipe, visibility: Visibility) -> Entry | None:
    """The round that brings the champion back inside the contract, if it is outside."""
    permitted, limit = visibility.permitted(champion), state.contract.simplicity.max_features
    read = [qualified(table, name) for s in champion.sets for table in s.reads for name in s.open_reads(table)]
    if closed := [name for name in dict.fromkeys([*champion.columns, *read]) if name in visibility.hidden]:
        hidden = visibility.hidden[closed[0]]
        rule, text = hidden.rule, f"{listed(closed)} is now {hidden.why}."
    elif len(permitted.inputs) > limit:
        rule, text = "simplicity.max_features", f"The limit is now {limit} features."
    elif permitted.families != champion.families:
        too_many = len(champion.models) > state.contract.simplicity.max_models
        rule = (
            "simplicity.max_models"
            if too_many
            else "scope.monotone"
            if permitted.monotone != champion.monotone
            else "scope.models"
        )
        text = f"The contract no longer allows {' with '.join(champion.families)}."
    elif changed := [
        name for name, direction in permitted.monotone.items() if champion.monotone.get(name) != direction
    ]:
        rule, text = "scope.monotone", f"{listed(changed)} must now keep a direction."
    else:
        return None
    written = {"name": "comply", "hypothesis": "the champion must keep to the contract.", "action": "set_model"}
    return Entry(written, AUTHOR, Cause(kind="compliance", text=f"{rule}: {text}", of=rule))


def next_owed(state: RunState, dataset: Dataset, visibility: Visibility) -> Entry | None:
    """What an amendment, or the run that this one began from, still has a claim to."""
    settled = {(r.cause.kind, r.cause.of) for r in state.rounds if r.cause and r.rule != "stopping.max_time"}
    owed = itertools.chain(_releases(state, dataset, visibility), _retries(state, visibility), _inherited(state))
    return next((entry for entry in owed if entry.cause and (entry.cause.kind, entry.cause.of) not in settled), None)


def _releases(state: RunState, dataset: Dataset, visibility: Visibility) -> Iterator[Entry]:
    if len(state.contracts) == 1:
        return
    wanting = [name for name in visibility.raw_inputs() if name not in state.champion.champion.features]
    offered = [set(Visibility(dataset, c, standing_warnings(state, c)).raw_inputs()) for c in state.contracts]
    for number, (before, after) in enumerate(itertools.pairwise(offered), start=1):
        if names := [name for name in wanting if name in after - before]:
            written = {
                "name": f"released_{names[0]}"[:120],
                "hypothesis": f"{listed(names)} may be used after all.",
                "action": "add_features",
                "sql": f"SELECT _row, {', '.join(map(sql_name, names))} FROM base",
            }
            yield Entry(
                written, AUTHOR, Cause(kind="release", text=f"An amendment released {listed(names)}.", of=number)
            )


def _retries(state: RunState, visibility: Visibility) -> Iterator[Entry]:
    now = state.contract
    earlier = [r for r in state.rounds if state.judged_under[r.round] is not now]
    for round_ in sorted(earlier, key=lambda r: -(r.gain or 0)):
        then, test = state.judged_under[round_.round], round_.comparison
        if round_.verdict == "rejected" and test is not None:
            passes = [decision.decide(test, test.against, c).promoted for c in (then, now)]
            why = "the amended threshold would have let it pass" if passes == [False, True] else ""
        elif round_.verdict == "refused" and round_.held:
            why = (
                ""
                if visibility.hidden.keys() & set(round_.held)
                else f"integrity.trusted released {listed(round_.held)}"
            )
        else:
            why = "integrity.trusted released it" if is_released(round_, state, now) else ""
        if why:
            cause = Cause(kind="retry", text=f"Judges round {round_.round} again: {why}.", of=round_.round)
            yield Entry(round_.proposal, AUTHOR, cause)


def _inherited(state: RunState) -> Iterator[Entry]:
    text = f"From the champion of run {state.started.origin}."
    for number, written in enumerate(state.started.inherited):
        yield Entry(written, AUTHOR, Cause(kind="inherited", text=text, of=number))
