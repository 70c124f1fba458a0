"""A proposal turns its parent's recipe into a challenger, or ends its round in the attempt."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from runner.contract.data_section import BASE, FEATURES
from runner.contract.schema import Contract
from runner.errors import RoundEnded, RunnerError, UnknownName, counted, listed, suggestion
from runner.features import library
from runner.features.python_sets import describe_python
from runner.features.python_source import Source
from runner.features.sql_sets import describe_sql
from runner.fitting.inputs import values_hash
from runner.fitting.tuning import DEFAULT_TRIALS, tune
from runner.models.params import checked_params, default_params
from runner.records.events import Round
from runner.records.proposal import Proposal
from runner.records.recipe import Feature, FeatureSet, Model, Recipe
from runner.records.workspace import digest
from runner.referee import scope
from runner.supervisor.bench import Bench
from runner.supervisor.round_files import RoundFiles
from runner.supervisor.visibility import Visibility
from runner.workers.pool import Limits


@dataclass
class Draft:
    """What is known of a round so far. It survives whatever ends the round."""

    fields: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    may_rename: bool = False
    """Its author could not know the names that were promoted while it waited."""

    def decide(self, verdict: str, rule: str, reason: str) -> None:
        self.fields |= {"verdict": verdict, "rule": rule}
        self.remarks.append(reason)


def raw_recipe(bench: Bench, visibility: Visibility) -> Recipe:
    model = Model(params=default_params(len(bench.splits.development)))
    return visibility.permitted(Recipe(columns=visibility.raw_inputs(), model=model))


def parent_of(proposal: Proposal, rounds: Sequence[Round], champion: Recipe, files: RoundFiles) -> Recipe:
    if (number := proposal.parent) is None:
        return champion
    if number >= len(rounds) or rounds[number].recipe is None:
        raise RoundEnded("refused", "integrity", f"Round {number} was not measured, so nothing can build on it.")
    try:
        return files.recipe(rounds[number])
    except RunnerError as error:
        reason = f"The recipe of round {number} is missing or edited."
        raise RoundEnded("failed", "proposal", reason, str(error)) from None


class Builder:
    def __init__(
        self, bench: Bench, contract: Contract, number: int, visibility: Visibility, watch: Limits, draft: Draft
    ) -> None:
        self._bench, self._contract, self._number = bench, contract, number
        self._visibility, self._watch, self._draft = visibility, watch, draft

    def build(self, proposal: Proposal, parent: Recipe) -> Recipe:
        dropped = _known(proposal.features if proposal.action == "drop_features" else proposal.replaces, parent.inputs)
        self._draft.fields["dropped"] = dropped
        if proposal.action == "add_features":
            recipe = self._with_features(proposal, parent, dropped)
        elif proposal.action == "tune":
            recipe = self._tuned(proposal, parent)
        elif proposal.python:
            recipe = self._with_python_model(proposal, parent)
        else:
            recipe = parent.without(dropped) if dropped else parent.with_lightgbm(**checked_params(proposal.params))
        permitted = self._visibility.permitted(self._with_directions(proposal, recipe))
        if recipe.model.python and permitted.monotone:
            reason = f"{listed(permitted.monotone)} must keep a direction, which only LightGBM can be held to."
            raise RoundEnded("refused", "scope.monotone", reason)
        return permitted if permitted.inputs else permitted.with_lightgbm()

    def _with_python_model(self, proposal: Proposal, parent: Recipe) -> Recipe:
        Source.parse(str(proposal.python)).check_model()
        if not parent.inputs:
            raise RoundEnded("failed", "proposal", "There are no features yet, so a model has nothing to learn from.")
        model = Model(family="python", params=parent.model.params, python=str(proposal.python))
        return parent.model_copy(update={"model": model})

    def _with_features(self, proposal: Proposal, parent: Recipe, replaced: tuple[str, ...]) -> Recipe:
        bench, watch, kept = self._bench, self._watch, parent.without(replaced)
        watch.doing(f"computing {proposal.name}")
        group = self._described(proposal, parent)
        self._draft.fields |= {"definition": group.definition, "added": tuple(f.name for f in group.features)}
        if group.learns:
            values = bench.cross.everywhere(group, bench.store.row_features(parent, watch), watch)
        else:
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

        # The new set may build on what it replaces, so those features stay computed though they are no inputs.
        beneath = parent.without(replaced, still_read=group.reads.get(FEATURES, ()))
        taken = {name.lower() for name in (*beneath.inputs, *beneath.computed())}
        if self._draft.may_rename:
            fresh = [self._renamed(f) if f.name.lower() in taken else f for f in fresh]
        self._draft.fields["added"] = tuple(feature.name for feature in fresh)
        if clashes := [feature.name for feature in fresh if feature.name.lower() in taken]:
            raise RoundEnded(
                "failed", "proposal", f"The name {listed(clashes)} is taken. Rename it, or list it in `replaces`."
            )
        return beneath.adding(group.model_copy(update={"features": tuple(fresh)}))

    def _renamed(self, feature: Feature) -> Feature:
        return feature.model_copy(update={"name": f"{feature.name}_r{self._number}", "renamed_from": feature.name})

    def _described(self, proposal: Proposal, parent: Recipe) -> FeatureSet:
        try:
            group = self._outputs_of(proposal, parent)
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
        about = {"name": proposal.name, "hypothesis": proposal.hypothesis, "round": self._number}
        return group.model_copy(update={**about, "features": features})

    def _outputs_of(self, proposal: Proposal, parent: Recipe) -> FeatureSet:
        bench, engine, target = self._bench, self._bench.store.engine, self._bench.dataset.target
        tables = self._visibility.tables() | {FEATURES: {name: f.kind for name, f in parent.row_features().items()}}
        if proposal.sql:
            return describe_sql(engine, proposal.sql, tables, parent, self._watch)
        code = proposal.python or library.as_python(
            str(proposal.tool),
            proposal.args or {},
            [*tables[BASE], *tables[FEATURES]],
            target.outputs if target.task == "multiclass" else 0,
        )
        known = bench.splits.discovery, bench.splits.labels, bench.dataset.weights
        features = bench.store.row_features(parent, self._watch)
        return describe_python(engine, code, tables, parent, features, known, self._watch)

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
        outputs = {recipe.computed()[n][1].output if proposal.action == "add_features" else n: n for n in own}
        named = (outputs[name] for name in _known(proposal.monotone, outputs))
        declared = dict(zip(named, proposal.monotone.values(), strict=False))
        scope.check_directions(declared, self._contract.scope)
        if declared and self._bench.dataset.target.task == "multiclass":
            raise RoundEnded("failed", "proposal", "A direction has no meaning with more than two classes.")
        kinds = self._visibility.kinds_in(recipe)
        for name in [*declared, *scope.directions(self._contract.scope, recipe.features)]:
            if kinds[name] == "text" and name in own:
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
