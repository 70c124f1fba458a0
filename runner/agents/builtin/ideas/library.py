"""Models for the library, without end: each family's portfolio, then random settings, other inputs and other seeds.

A model need not beat the champion to be worth its round. It need only err differently.
"""

import math
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from runner.agents.builtin import own_rounds
from runner.agents.builtin.grammar.codes import importance_of_codes
from runner.agents.builtin.grammar.vocabulary import FeatureVocabulary
from runner.agents.builtin.ideas import models, settings
from runner.agents.builtin.ideas.idea import Idea, name_from
from runner.agents.builtin.parent_round import ParentRound
from runner.families.family import Family
from runner.families.registry import FAMILIES, STAND_IN
from runner.records.brief import Brief
from runner.records.events import LIBRARY, Round

SHORTER_STEPS = f"{LIBRARY} of shorter steps"

_COST_OF_CODES = 3
"""A booster that works out its own statistics of codes takes about this many times as long."""
_POWER_OF_THE_RATE_IN_A_COST = 0.8
_ROUNDS_TIMED = 3
_CHANCE_TO_VARY_THE_BEST = 0.7
_CHANCE_OF_OTHER_INPUTS = 0.25
_FEWEST_INPUTS_TO_SAMPLE = 12
_SHARE_OF_INPUTS = 0.6
_MODELS_BEFORE_SHORTER_STEPS = 12
_BOOSTERS_FOR_SHORTER_STEPS = 4
_SLOW_PACE = 0.4
"""The best boosters are fitted again at this share of their usual rate."""
_FAMILIES_TO_TUNE = 3
_IMPORTANCE_OF_VITAL_CODES = 0.3


@dataclass(frozen=True)
class Shelf:
    """The models of one family in the library. They may take codes as categories, in place of statistics of them."""

    family: Family
    takes_codes: bool = False

    @property
    def arm(self) -> str:
        return f"{LIBRARY} {self.family.name}" + (" with codes" if self.takes_codes else "")

    def ideas(self, vocabulary: FeatureVocabulary, cost_of: Callable[[Round], float]) -> Iterator[Idea]:
        """Yield the shelf's next model. A booster learns at its usual rate."""
        parent = vocabulary.parent
        brief = parent.brief
        earlier = [round_ for round_ in own_rounds.settled_rounds(brief) if round_.arm == self.arm]
        inputs, codes = self._inputs_and_codes(vocabulary, len(earlier))
        if not inputs:
            return
        best = next(iter(_best_first(earlier)), None)
        stem = name_from(self.family.name, "codes" if self.takes_codes else "")
        name = f"{stem}_on_round_{parent.inputs_since}"
        is_the_parents = self.family.name in parent.recipe.families and not self.takes_codes
        place = len(own_rounds.parents_of_numbered(stem, brief))
        if not is_the_parents and all(round_.name != name for round_ in own_rounds.settled_rounds(brief)):
            params = _params_of(best) if best else {}
        else:
            name = own_rounds.next_name(stem, brief)
            chance = random.Random(f"{brief.contract.evaluation.seed} {name}")
            params = self._variation(place, best, parent, chance)
            if place >= len(self.family.hints.portfolio) and chance.random() < _CHANCE_OF_OTHER_INPUTS:
                inputs = _some_of(inputs, parent, chance)
        if not is_the_parents:
            params = models.settings_that_carry_over(parent, self.family) | params
        if self.takes_codes:
            params = dict(self.family.hints.with_codes) | params
        if self.family.is_boosted:
            params = params | _steps(self.family, brief)
        fields: dict[str, Any] = {"params": params, "codes": [code for code in codes if code in inputs]}
        if len(inputs) < len(parent.recipe.inputs):
            fields["features"] = inputs
        if any(round_.round > parent.inputs_since and _params_of(round_) == params for round_ in earlier):
            # A bag has fewer rows, so it is only for settings that would give the same model again.
            fields["bag"] = place + 1
        yield Idea(
            parent=parent,
            name=name,
            hypothesis=self.family.hints.hypothesis,
            family="model",
            kinds=("models", self.family.name),
            proposal_fields={"action": "set_model", "model": self.family.name, **fields},
            cost=self._effort(params, brief) * self._cost_with_the_defaults(parent, earlier, cost_of),
        )

    def _effort(self, params: dict[str, Any], brief: Brief) -> float:
        return self.family.hints.effort(self.family.defaults(brief.rows) | params)

    def _cost_with_the_defaults(
        self, parent: ParentRound, earlier: list[Round], cost_of: Callable[[Round], float]
    ) -> float:
        """Estimate what a round of the family's defaults costs, by the shelf's latest rounds if it has had any."""
        timed = [round_ for round_ in earlier if round_.verdict != "duplicate"][-_ROUNDS_TIMED:]
        if timed:
            return statistics.mean(cost_of(one) / self._effort(_params_of(one), parent.brief) for one in timed)
        if models.has_large_trees(parent) and not self.family.is_boosted:
            # Large trees make the parent dear, and do not make this family any dearer.
            return self.family.cost
        for_codes = _COST_OF_CODES if self.takes_codes and self.family.is_boosted else 1
        return self.family.cost * _slowdown(parent) * for_codes

    def _inputs_and_codes(self, vocabulary: FeatureVocabulary, turn: int) -> tuple[list[str], list[str]]:
        """Return a model's inputs, and those of them that it takes as codes.

        Statistics were chosen for trees, and may blur the view of other families. Those take turns with and without.
        """
        recipe = vocabulary.parent.recipe
        needs_statistics = self.family.is_boosted or importance_of_codes(vocabulary) > _IMPORTANCE_OF_VITAL_CODES
        if not self.takes_codes and (needs_statistics or turn % 2):
            return list(recipe.inputs), []
        fitted = {feature.name for group in recipe.fitted_sets() if group.statistics for feature in group.features}
        codes = [key.name for key in vocabulary.keys if key.is_code or (key.profile and key.profile.is_code)]
        inputs = [name for name in recipe.inputs if name not in fitted]
        if not self.takes_codes:
            return inputs, []
        return inputs, [name for name in codes if name in inputs and name not in recipe.monotone]

    def _variation(self, place: int, best: Round | None, parent: ParentRound, chance: random.Random) -> dict[str, Any]:
        """Return the settings at this place in the portfolio or, past its end, random ones: mostly near the best's."""
        family = self.family
        portfolio = models.portfolio(parent, family)
        if place < len(portfolio):
            return portfolio[place]
        if not best or chance.random() > _CHANCE_TO_VARY_THE_BEST:
            return settings.drawn(family, chance)
        model = parent.recipe.model
        unchanged = model.params if model.family == family.name else family.defaults(parent.brief.rows)
        return _params_of(best) | settings.moved(family, unchanged | _params_of(best), chance)


def _params_of(round_: Round) -> dict[str, Any]:
    return dict(round_.proposal.get("params", {}))


def at_the_usual_rate(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of the parent's own model at the usual learning rate, if that is slower."""
    if models.is_lightgbm(parent) and not parent.recipe.members and _slowdown(parent) > 1:
        yield _with_steps(parent, _steps(STAND_IN, parent.brief), _slowdown(parent))


def with_shorter_steps(parent: ParentRound, cost_of: Callable[[Round], float]) -> Iterator[Idea]:
    """Yield the best boosters of the library with a lower learning rate, which may gain a little.

    Settings are explored at the usual rate, which is cheaper. `cost_of` gives a round's cost in cross-validations.
    """
    brief = parent.brief
    measured = _measured_on_the_inputs_of(parent)
    if len(measured) < _MODELS_BEFORE_SHORTER_STEPS:
        return
    own = [parent.round] if models.is_lightgbm(parent) and not parent.recipe.members and _slowdown(parent) <= 1 else []
    boosters = [round_ for round_ in measured if FAMILIES[round_.models[0]].is_boosted]
    candidates = _best_first([*own, *boosters])
    for round_ in [*_best_of_each_family(candidates), *candidates[:_BOOSTERS_FOR_SHORTER_STEPS]]:
        steps = _steps(FAMILIES[round_.models[0]], brief, _SLOW_PACE)
        yield _with_steps(ParentRound(brief, round_), steps, cost_of(round_) / _SLOW_PACE**_POWER_OF_THE_RATE_IN_A_COST)


def _with_steps(parent: ParentRound, steps: dict[str, Any], cost: float) -> Idea:
    return Idea(
        parent=parent,
        name=name_from("rate", steps["learning_rate"], "on_round", parent.number),
        hypothesis="more and smaller steps generalise better.",
        family="model",
        kinds=("tuning",),
        proposal_fields={"action": "set_model", "params": steps},
        cost=cost,
    )


def _steps(family: Family, brief: Brief, pace: float = 1) -> dict[str, Any]:
    """Return the settings by which a booster learns at `pace` times its usual rate."""
    usual = family.defaults(brief.rows) | dict(family.defaults_for_many_outputs if brief.outputs > 1 else {})
    rate = round(pace * usual["learning_rate"], 4)
    return {"learning_rate": rate, "num_iterations": round(usual["num_iterations"] / pace)}


def _slowdown(parent: ParentRound) -> float:
    """Return how many times as long the parent's model would take at the usual learning rate."""
    if not models.is_lightgbm(parent):
        return 1
    rate = _steps(STAND_IN, parent.brief)["learning_rate"]
    return float((parent.recipe.model.params["learning_rate"] / rate) ** _POWER_OF_THE_RATE_IN_A_COST)


def _some_of(inputs: list[str], parent: ParentRound, chance: random.Random) -> list[str]:
    """Return a sample of the inputs, in which the important ones are likelier, and an anchor is sure."""
    if len(inputs) < _FEWEST_INPUTS_TO_SAMPLE:
        return inputs
    draws = {name: chance.expovariate(math.sqrt(parent.importance(name) + 0.1 / len(inputs))) for name in inputs}
    kept = set(sorted(inputs, key=lambda name: draws[name])[: round(_SHARE_OF_INPUTS * len(inputs))])
    return [name for name in inputs if name in kept | parent.anchors]


def tuning(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of tuning one of the families that did best on the parent's inputs. They take turns."""
    brief = parent.brief
    leaders = _best_of_each_family(_measured_on_the_inputs_of(parent))[:_FAMILIES_TO_TUNE]
    if leaders:
        turn = len(own_rounds.parents_of_numbered("tune", brief)) % len(leaders)
        yield from models.tuning(ParentRound(brief, leaders[turn]))


def _measured_on_the_inputs_of(parent: ParentRound) -> list[Round]:
    """Return the library's rounds since the parent got its inputs, the best first, but for those of shorter steps."""
    since = parent.brief.rounds[parent.inputs_since :]
    return _best_first([round_ for round_ in since if round_.is_for_the_library and round_.arm != SHORTER_STEPS])


def _best_first(rounds: list[Round]) -> list[Round]:
    merits = {round_.round: round_.lift.merit for round_ in rounds if round_.lift}
    return sorted((round_ for round_ in rounds if round_.round in merits), key=lambda round_: -merits[round_.round])


def _best_of_each_family(best_first: list[Round]) -> list[Round]:
    best_of_family: dict[tuple[str, ...], Round] = {}
    for round_ in best_first:
        best_of_family.setdefault(round_.models, round_)
    return list(best_of_family.values())
