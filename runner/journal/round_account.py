"""What a round did, in plain text. The journal, the live page and the reports all say it with these functions."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runner.errors import counted, listed
from runner.records.events import Round
from runner.records.text import format_gain

_MOST_FEATURES_NAMED = 4
_LONGEST_NUDGE_QUOTED = 80


class FeatureChange(NamedTuple):
    """Some features, and what a round did with them. Only a promotion adds or drops any."""

    verb: str
    names: tuple[str, ...]

    @property
    def title(self) -> str:
        """The change without its names, as in "Tried 39 features"."""
        return f"{self.verb} {counted(len(self.names), 'feature')}"


def verdict_of(round_: Round) -> str:
    """Return a round's verdict. Round 0 is promoted with no contest, so it is called the baseline."""
    return "baseline" if round_.round == 0 else round_.verdict


def gain_of(round_: Round) -> str:
    """Return a round's gain over the champion that it faced, with its standard error, or nothing if it has none."""
    test = round_.comparison
    return format_gain(test.gain, test.stderr, test.score) if test else ""


def champion_faced(round_: Round, rounds: Sequence[Round]) -> Round | None:
    """Return the round that was the champion when this one began. The baseline faced none."""
    if round_.round == 0:
        return None
    return rounds[rounds[round_.round - 1].champion.round]


def built_on(round_: Round, rounds: Sequence[Round]) -> Round | None:
    """Return the round whose recipe this one changed.

    For an ensemble from the library that is its heaviest member, and for a round that names none the champion.
    """
    if round_.members:
        return rounds[round_.members[0]]
    if round_.parent is not None:
        return rounds[round_.parent]
    return champion_faced(round_, rounds)


def feature_changes(round_: Round) -> list[FeatureChange]:
    """Return the features that a round added to its parent or tried, and those that it dropped or left out."""
    is_promoted = round_.verdict == "promoted"
    changes = [
        FeatureChange("Added" if is_promoted else "Tried", round_.added),
        FeatureChange("Dropped" if is_promoted else "Left out", round_.dropped),
    ]
    return [change for change in changes if change.names]


def story_of(round_: Round, nudge_texts: Mapping[int, str]) -> str:
    """Return a paragraph on where a round came from, what it changed, and why it got its verdict."""
    sentences = []
    if round_.cause:
        sentences.append(round_.cause.text)
    if "parent" in round_.proposal and round_.parent is not None:
        sentences.append(f"Builds on round {round_.proposal['parent']}.")
    for change in feature_changes(round_):
        sentences.append(f"{change.title}: {listed(change.names, _MOST_FEATURES_NAMED)}.")
    sentences += [round_.reason, *round_.notes]
    for number in round_.answers:
        excerpt = nudge_texts[number][:_LONGEST_NUDGE_QUOTED].strip()
        sentences.append(f'Answers the nudge "{excerpt}".')
    return " ".join(sentences)


def values_of_change(change: Mapping[str, object]) -> tuple[str, str]:
    """Return the `old` and the `new` value of an amended key as text."""
    return json.dumps(change["old"], ensure_ascii=False), json.dumps(change["new"], ensure_ascii=False)


def change_in_words(key: str, change: Mapping[str, object]) -> str:
    """Return what an amendment did to one key."""
    old, new = values_of_change(change)
    return f"{key}: {old} → {new}"
