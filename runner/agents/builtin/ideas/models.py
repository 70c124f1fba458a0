"""Ideas about the model: another family on the same features, and tuning."""

from collections.abc import Iterator

from runner.agents.builtin import own_rounds
from runner.agents.builtin.ideas.idea import Idea
from runner.agents.builtin.parent_round import ParentRound
from runner.families import lightgbm_trees
from runner.families.registry import FAMILIES, PYTHON, cost_of, usable_families
from runner.records.events import Round

_FEW_ROWS = 5000
_SLOW_LEARNING_RATE = 0.02

_SECONDS_OF_A_SHORT_RUN = 500
_TRIALS_IN_A_SHORT_RUN = 12
_TRIALS_IN_A_LONG_RUN = 32
_MOST_TUNINGS_OF_A_FAMILY = 2
_COST_OF_TUNING_BESIDE_TRIALS = 1.2
_TRIALS_IN_A_CV = 8
"""This many trials cost about as much as one cross-validation, with up to the rows below."""
_ROWS_FOR_CHEAPER_TRIALS = 40_000
"""Trials train on part of the discovery rows, so with more rows than this they cost less and less beside the CV."""


def is_lightgbm(parent: ParentRound) -> bool:
    """Return whether the parent's first model is of the one family whose settings the agent changes by name."""
    return parent.recipe.model.family == lightgbm_trees.FAMILY.name


def families_worth_trying(parent: ParentRound) -> list[str]:
    """Return the families that could stand beside the parent's own, those that add most for their time first."""
    rows = parent.brief.rows
    priorities = {}
    for family in usable_families(parent.brief.contract.scope.models, bool(parent.recipe.monotone)):
        hints = FAMILIES[family].hints
        has_too_many_rows = hints.most_rows is not None and rows >= hints.most_rows
        if family not in parent.recipe.families and not has_too_many_rows:
            priorities[family] = hints.priority_with_few_rows if rows < _FEW_ROWS else hints.priority_with_many_rows
    return sorted(priorities, key=lambda family: -priorities[family])


def other_families(parent: ParentRound) -> Iterator[Idea]:
    """Yield the idea of each further family, alone on the parent's inputs."""
    if not parent.recipe.inputs:
        return
    for family in families_worth_trying(parent):
        yield Idea(
            parent=parent,
            name=f"{family}_on_round_{parent.inputs_since}",
            hypothesis=FAMILIES[family].hints.hypothesis,
            family="model",
            kinds=("models", family),
            proposal_fields={"action": "set_model", "model": family},
            cost=cost_of(family),
        )


def tried_on_present_inputs(parent: ParentRound) -> Iterator[Round]:
    """Yield the rounds in which the agent tried another family, or slower learning, on the parent's present inputs."""
    brief = parent.brief
    for round_ in own_rounds.with_action("set_model", brief):
        is_other_family = "model" in round_.proposal
        is_slower_learning = "learning_rate" in round_.proposal.get("params", {})
        built_on = own_rounds.first_judged_in(round_, brief).parent
        if not (is_other_family or is_slower_learning) or built_on is None:
            continue
        if ParentRound(brief, brief.rounds[built_on]).inputs_since == parent.inputs_since:
            yield round_


def is_untuned(parent: ParentRound) -> bool:
    """Return whether the agent has yet to propose tuning since the parent got its present inputs."""
    return own_rounds.tries_on_present_inputs("tune", parent) == 0


def tuning(parent: ParentRound, family: str | None = None) -> Idea:
    """Return the idea of tuning a family, which by default is the first of the parent's that has settings."""
    brief = parent.brief
    family = family or next(iter(_tunable_families(parent)), None)
    is_long_run = brief.contract.stopping.max_time > _SECONDS_OF_A_SHORT_RUN
    trials = _TRIALS_IN_A_LONG_RUN if is_long_run else _TRIALS_IN_A_SHORT_RUN
    cost_of_trials = trials / _TRIALS_IN_A_CV * min(_ROWS_FOR_CHEAPER_TRIALS / brief.rows, 1)
    return Idea(
        parent=parent,
        name=own_rounds.next_name("tune", brief),
        hypothesis=f"the size and regularisation of the {family or 'default'} model no longer suit its features.",
        family="model",
        kinds=("tuning",),
        proposal_fields={"action": "tune", "model": family, "trials": trials},
        cost=(_COST_OF_TUNING_BESIDE_TRIALS + cost_of_trials) * cost_of(family or PYTHON),
    )


def refinements(champion: ParentRound) -> Iterator[Idea]:
    """Yield ideas for a champion that nothing else has beaten: slower learning, and more tuning of each family."""
    if not champion.recipe.inputs:
        return
    if is_lightgbm(champion) and champion.recipe.model.params["learning_rate"] > _SLOW_LEARNING_RATE:
        yield Idea(
            parent=champion,
            name=f"slower_on_round_{champion.inputs_since}",
            hypothesis="more and smaller steps generalise better.",
            family="model",
            kinds=("tuning",),
            proposal_fields={"action": "set_model", "params": {"learning_rate": _SLOW_LEARNING_RATE}},
            cost=2.5,
        )
    rounds_since = champion.brief.rounds[champion.inputs_since :]
    tuned = [round_.proposal.get("model") for round_ in rounds_since if round_.proposal.get("action") == "tune"]
    for family in sorted(_tunable_families(champion), key=tuned.count):
        if tuned.count(family) < _MOST_TUNINGS_OF_A_FAMILY:
            yield tuning(champion, family)


def _tunable_families(parent: ParentRound) -> list[str]:
    return [family for family in dict.fromkeys(parent.recipe.families) if family != PYTHON]
