"""A proposal turns its parent's recipe into a challenger, or ends its round in the attempt."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from runner.contract.data_section import FEATURES
from runner.errors import RoundEnded, counted, listed, suggestion
from runner.features.engine import UnknownName
from runner.fitting.inputs import values_hash
from runner.fitting.tuning import DEFAULT_TRIALS, tune
from runner.models.params import checked_params, default_params
from runner.records.proposal import Proposal
from runner.records.recipe import FeatureSet, Model, Recipe
from runner.records.state import RunState
from runner.records.workspace import digest
from runner.referee import scope
from runner.supervisor.bench import Bench
from runner.supervisor.visibility import Visibility
from runner.supervisor.watch import Watch


@dataclass
class Draft:
    """What is known of a round so far. It survives whatever ends the round."""

    fields: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def decide(self, verdict: str, rule: str, reason: str) -> None:
        self.fields |= {"verdict": verdict, "rule": rule}
        self.remarks.append(reason)


def raw_recipe(bench: Bench, visibility: Visibility) -> Recipe:
    model = Model(params=default_params(len(bench.splits.development)))
    return visibility.permitted(Recipe(columns=visibility.raw_inputs(), model=model))


class Builder:
    def __init__(self, bench: Bench, state: RunState, visibility: Visibility, watch: Watch, draft: Draft) -> None:
        self._bench, self._state, self._visibility, self._watch, self._draft = bench, state, visibility, watch, draft

    def build(self, proposal: Proposal, parent: Recipe) -> Recipe:
        dropped = _known(proposal.features if proposal.action == "drop_features" else proposal.replaces, parent.inputs)
        self._draft.fields["dropped"] = dropped
        if proposal.action == "add_features":
            recipe = self._with_features(proposal, parent, dropped)
        elif proposal.action == "tune":
            recipe = self._tuned(proposal, parent)
        else:
            model = Model(params=parent.model.params | checked_params(proposal.params))
            recipe = parent.without(dropped).model_copy(update={"model": model})
        return self._visibility.permitted(self._with_directions(proposal, recipe))

    def _with_features(self, proposal: Proposal, parent: Recipe, replaced: tuple[str, ...]) -> Recipe:
        bench, watch, kept = self._bench, self._watch, parent.without(replaced)
        group = self._described(proposal, parent)
        self._draft.fields |= {"definition": group.definition, "added": tuple(f.name for f in group.features)}
        watch.doing(f"computing {proposal.name}")
        values = bench.store.admit(group, parent, bench.secret, watch)

        known = {found: name for name, found in bench.inputs(kept, watch).hashes.items()}
        copies, fresh = [], []
        for feature in group.features:
            column = bench.fitter.prepared({feature.name: values[feature.name]})[feature.name]
            if (found := values_hash(column)) in known:
                copies.append(known[found])
            elif column.gather(bench.splits.development).n_unique() > 1:
                known[found] = feature.name
                fresh.append(feature)
        if not fresh:
            raise self._nothing_new([name for name in copies if name in kept.inputs], kept)
        if idle := len(group.features) - len(fresh):
            self._draft.remarks.append(f"Passed over {counted(idle, 'constant or repeated column')}.")
        self._draft.fields["added"] = tuple(feature.name for feature in fresh)

        # The new set may build on what it replaces, so those features stay computed though they are no inputs.
        beneath = parent.without(replaced, still_read=group.reads.get(FEATURES, ()))
        taken = {name.lower() for name in (*beneath.inputs, *beneath.computed())}
        if clashes := [feature.name for feature in fresh if feature.name.lower() in taken]:
            raise RoundEnded(
                "failed", "proposal", f"The name {listed(clashes)} is taken. Rename it, or list it in `replaces`."
            )
        return beneath.adding(group.model_copy(update={"features": tuple(fresh)}))

    def _described(self, proposal: Proposal, parent: Recipe) -> FeatureSet:
        try:
            group = self._bench.store.engine.describe(str(proposal.sql), self._visibility.tables(), parent, self._watch)
        except UnknownName as unknown:
            named = [c for c in self._visibility.hidden if {c.lower(), c.partition(".")[2].lower()} & unknown.names]
            if not named:
                raise
            hidden = self._visibility.hidden[named[0]]
            self._draft.fields["held"] = tuple(named[:1]) if hidden.releasable else ()
            raise RoundEnded(
                "refused", hidden.rule, f'It reads "{named[0]}", which is {hidden.why}.', unknown.log
            ) from None
        wanted = _known(proposal.features, [f.name for f in group.features]) or [f.name for f in group.features]
        features = tuple(feature for feature in group.features if feature.name in wanted)
        about = {"name": proposal.name, "hypothesis": proposal.hypothesis, "round": len(self._state.rounds)}
        return group.model_copy(update={**about, "features": features})

    def _nothing_new(self, copies: list[str], parent: Recipe) -> RoundEnded:
        if not copies:
            return RoundEnded(
                "rejected", "promotion", "Each of its columns is the same in every row, so it can gain nothing."
            )
        origin = max(parent.computed()[name][0].round if name in parent.features else 0 for name in copies)
        return RoundEnded(
            "duplicate", "promotion", f"It has the same values as {listed(copies, 4)}, from round {origin}."
        )

    def _tuned(self, proposal: Proposal, parent: Recipe) -> Recipe:
        if not parent.inputs:
            raise RoundEnded("failed", "proposal", "There are no features yet, so there is nothing to tune.")
        watch, began, wanted = self._watch, time.monotonic(), proposal.trials or DEFAULT_TRIALS
        watch.doing(f"tuning for {proposal.name}")
        inputs, seed = self._bench.inputs(parent, watch).table, int(digest(proposal.name)[:6], 16)
        recipe, trials = tune(
            self._bench.fitter, parent, inputs, wanted, seed, watch, lambda: watch.is_half_gone(began)
        )
        changed = [
            f"{name} {value}" for name, value in recipe.model.params.items() if parent.model.params.get(name) != value
        ]
        cut = f" (time allowed no more of the {wanted})" if trials < wanted else ""
        self._draft.remarks.append(f"The best of {counted(trials, 'trial')}{cut} on discovery rows: {listed(changed)}.")
        return recipe

    def _with_directions(self, proposal: Proposal, recipe: Recipe) -> Recipe:
        own = self._draft.fields["added"] if proposal.action == "add_features" else recipe.inputs
        declared = dict(zip(_known(proposal.monotone, own), proposal.monotone.values(), strict=False))
        scope.check_directions(declared, self._state.contract.scope)
        if declared and self._bench.dataset.target.task == "multiclass":
            raise RoundEnded("failed", "proposal", "A direction has no meaning with more than two classes.")
        for name in [*declared, *scope.directions(self._state.contract.scope, recipe.features)]:
            if self._visibility.kind_of(name, recipe) == "text" and name in own:
                raise RoundEnded("refused", "scope.monotone", f'"{name}" must keep a direction, and text has none.')
        return recipe.model_copy(update={"monotone": recipe.monotone | declared})


def _known(names: Iterable[str], among: Iterable[str]) -> tuple[str, ...]:
    spelled = {name.lower(): name for name in among}
    for name in names:
        if name.lower() not in spelled:
            raise RoundEnded(
                "failed", "proposal", f'There is no feature "{name}" here. {suggestion(name, spelled.values())}'
            )
    return tuple(dict.fromkeys(spelled[name.lower()] for name in names))
