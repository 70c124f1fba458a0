"""Finds the rounds that mention some words, or that use a table, a column or a feature."""

from collections.abc import Iterator
from typing import NamedTuple

from runner.journal.round_account import built_on
from runner.records.events import Round
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.ui.round_views import sets_defined_by


class _Entry(NamedTuple):
    """What can be found of one round, in lower case."""

    text: str
    features: dict[str, str]
    """The name and the raw columns of each input that the round brought, by its name."""


class RoundIndex:
    """The texts of one run's rounds. Each round is read once, and a journal only grows."""

    def __init__(self, paths: RunPaths) -> None:
        self._paths = paths
        self._entries: list[_Entry] = []

    def search(self, state: RunState, text: str, with_heirs: bool) -> list[int]:
        """Return the rounds that hold all the words of a text in their proposal, reason, features or raw columns.

        `with_heirs` adds those whose model has such a feature from an earlier round.
        """
        self._entries += [self._entry(round_) for round_ in state.rounds[len(self._entries) :]]
        words = text.lower().split()
        found = {number for number, entry in enumerate(self._entries) if all(word in entry.text for word in words)}
        if with_heirs:
            found.update(self._heirs(state, words))
        return sorted(found)

    def _heirs(self, state: RunState, words: list[str]) -> Iterator[int]:
        matching_inputs: list[set[str]] = []
        for round_, entry in zip(state.rounds, self._entries, strict=True):
            parent = built_on(round_, state.rounds)
            ancestors = round_.members or ([parent.round] if parent else [])
            inputs = {name for number in ancestors for name in matching_inputs[number]}.difference(round_.dropped)
            inputs |= {name for name, text in entry.features.items() if all(word in text for word in words)}
            if round_.verdict == "promoted":
                inputs.intersection_update(round_.champion.features)
            matching_inputs.append(inputs)
            if inputs and round_.score is not None:
                yield round_.round

    def _entry(self, round_: Round) -> _Entry:
        features = {name: name.lower() for name in (round_.added if round_.round else round_.champion.features)}
        texts = [*_texts_in(round_.proposal), round_.reason, *round_.dropped, *round_.held, *round_.sources]
        for feature_set in sets_defined_by(round_, self._paths):
            texts.append(feature_set.code)
            features |= {one.name: " ".join([one.name, *one.sources]).lower() for one in feature_set.features}
        return _Entry("\n".join([*texts, *features.values()]).lower(), features)


def _texts_in(value: object) -> Iterator[str]:
    """Yield every value in a proposal, and the keys under its own, such as the names of settings."""
    if isinstance(value, dict):
        for inner in value.values():
            yield from map(str, inner) if isinstance(inner, dict) else ()
            yield from _texts_in(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts_in(inner)
    else:
        yield str(value)
