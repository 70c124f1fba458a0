"""A round's diagnosis in words: what became of its features, and whether it lost or was only too small to prove."""

from collections.abc import Sequence
from typing import Protocol

from runner.agent_host.disclosure import may_show_aggregates
from runner.contract.schema import Contract
from runner.errors import listed
from runner.records.events import Round
from runner.records.findings import Diagnosis, Segment
from runner.records.search_tree import SearchTree, is_promising
from runner.records.text import figure

_SHARE_OF_A_USED_FEATURE = 0.002
_STDERRS_OF_A_LOSS = 1.645
_ACTIONS_OF_MODELS = ("set_model", "tune")
_MOST_NAMES = 12
_RULES_OF_THE_TEST = ("promotion", "promotion.confidence", "promotion.min_gain")


class RunSoFar(Protocol):
    """What a brief and a run's state both hold."""

    @property
    def rounds(self) -> Sequence[Round]: ...

    @property
    def contract(self) -> Contract: ...

    @property
    def opened_at(self) -> int: ...


def diagnosis_lines(round_: Round, run: RunSoFar) -> list[str]:
    """Return a sentence on each thing that is known of a round beyond its verdict."""
    lines = [_reading(round_, run)]
    if diagnosis := round_.diagnosis:
        lines += _use_of_features(diagnosis)
        # An amendment since the round may have hidden a column that these lines would describe.
        if may_show_aggregates(run.contract.agent.privacy) and round_.round >= run.opened_at:
            lines += _values_of_features(diagnosis)
    return [line for line in lines if line]


def _reading(round_: Round, run: RunSoFar) -> str:
    """Say how to take a rejection. This adds next to nothing to the figures that the verdicts have told."""
    if (
        round_.verdict != "rejected"
        or round_.rule not in _RULES_OF_THE_TEST
        or not round_.stderr
        or round_.gain is None
    ):
        return ""
    if round_.proposal.get("action") in _ACTIONS_OF_MODELS and len(round_.models) == 1:
        return (
            f"Alone it scores {figure(round_.score or 0)}, and does not win. "
            "An ensemble may still choose it, if it errs differently from the others."
        )
    if round_.proposal.get("action") == "ensemble":
        return f"The blend scores {figure(round_.score or 0)}. Its members stay open to later ensembles."
    add_to_it = f"Build on it with `parent: {round_.round}`, and the gains count together."
    if run.contract.searches_meanwhile and _is_on_the_best_branch(round_, run):
        add_to_it = (
            "Its branch is the best for now, so later proposals have its features. The search may leave it for a "
            f"better one, and `parent: {round_.round}` then comes back to it."
        )
    parent = run.rounds[round_.parent or 0]
    if parent.round != round_.champion.round and round_.score is not None and parent.score is not None:
        change = (
            f"Its score is {figure(round_.score)}, from {figure(parent.score)} in round {parent.round}, its parent."
        )
        if is_promising(round_.lift):
            return f"{change} That is a step forward, though it has not beaten the champion. {add_to_it}"
        return f"{change} That is no step forward."
    if round_.gain > 0:
        return f"Its gain is too small to prove. {add_to_it}"
    if round_.gain < -_STDERRS_OF_A_LOSS * round_.stderr:
        return "It is worse than the champion, and not merely unproven."
    return "It showed no gain, and no clear loss."


def _is_on_the_best_branch(round_: Round, run: RunSoFar) -> bool:
    """Return whether the round that proposals now build on is this one, or comes from it."""
    number: int | None = SearchTree(run.rounds, (), run.contract.agent.search).nodes[0].round
    while number is not None and number > round_.round:
        number = run.rounds[number].parent
    return number == round_.round


def _use_of_features(diagnosis: Diagnosis) -> list[str]:
    used = [f"{name} {share:.1%}" for name, share in diagnosis.shares.items() if share >= _SHARE_OF_A_USED_FEATURE]
    unused = [name for name, share in diagnosis.shares.items() if share < _SHARE_OF_A_USED_FEATURE]
    return [_sentence("Used, by share of the model's gain", used), _sentence("Hardly used", unused)]


def _values_of_features(diagnosis: Diagnosis) -> list[str]:
    repeats = [f"{one.feature} repeats {one.of} ({one.correlation:+.2f})" for one in diagnosis.repeats]
    return [
        _sentence("By rank correlation", repeats),
        _sentence("It helped where", [_change_in(segment) for segment in diagnosis.helped]),
        _sentence("It hurt where", [_change_in(segment) for segment in diagnosis.hurt]),
    ]


def _change_in(segment: Segment) -> str:
    return f"{segment.column} is {segment.part} (loss {segment.loss - 1:+.0%} on {segment.rows:,} rows)"


def _sentence(opening: str, items: Sequence[str]) -> str:
    return f"{opening}: {listed(items, _MOST_NAMES)}." if items else ""
