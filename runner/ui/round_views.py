"""What the page is told of a round, in a list and in the round's own dialog."""

import contextlib
from typing import Any

from runner.contract.amending import differences
from runner.contract.units import format_seconds
from runner.errors import RunnerError
from runner.journal import round_account
from runner.records.events import Round
from runner.records.recipe import FeatureSet
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import RunPaths
from runner.reports.blocks import KeyFigure
from runner.rounds.files import RoundFiles, as_yaml

_LONGEST_HYPOTHESIS_IN_A_LIST = 300
_MOST_CHARACTERS_OF_A_LOG = 20_000


def round_in_a_list(round_: Round, state: RunState) -> dict[str, Any]:
    """Return the little of a round that the tables and the tree show."""
    parent = round_account.built_on(round_, state.rounds)
    return {
        "round": round_.round,
        "name": round_.name,
        "verdict": round_account.verdict_of(round_),
        "author": round_.author,
        "action": str(round_.proposal.get("action", "")),
        "hypothesis": str(round_.proposal.get("hypothesis", ""))[:_LONGEST_HYPOTHESIS_IN_A_LIST],
        "score": "" if round_.score is None else figure(round_.score),
        "is_suspect": bool(round_.suspect),
        "gain": round_account.gain_of(round_),
        "parent": parent.round if parent else None,
    }


def round_details(round_: Round, paths: RunPaths, state: RunState) -> dict[str, Any]:
    """Return all that a round's dialog shows."""
    settings = {key: value for key, value in round_.proposal.items() if key not in ("name", "hypothesis")}
    written = str(settings.pop("sql", "") or settings.pop("python", ""))
    faced = round_account.champion_faced(round_, state.rounds)
    test = round_.comparison
    return {
        **round_in_a_list(round_, state),
        "hypothesis": str(round_.proposal.get("hypothesis", "")),
        "effort": _effort(round_),
        "faced": faced.round if faced and test else None,
        "members": round_.members,
        "figures": _figures(round_, state),
        "story": round_account.story_of(round_, {nudge.nudge: nudge.text for nudge in state.nudges}),
        "rule": round_.rule,
        "suspect": round_.suspect,
        "amended": _changes_just_before(round_, state),
        "folds": [(gain, figure(gain, signed=True, like=test.score)) for gain in test.fold_gains] if test else [],
        "changes": [(change.title, change.names) for change in round_account.feature_changes(round_)],
        "settings": as_yaml(settings),
        "code": written or "\n\n".join(one.code for one in sets_defined_by(round_, paths)),
        "log": _log(round_, paths),
    }


def sets_defined_by(round_: Round, paths: RunPaths) -> list[FeatureSet]:
    """Return the sets of features that a round brought, as far as its recipe can be read."""
    if round_.recipe and (round_.added or round_.is_by_choice):
        with contextlib.suppress(RunnerError):
            return [one for one in RoundFiles(paths).recipe(round_).sets if one.round == round_.round]
    return []


def _effort(round_: Round) -> str:
    effort = f"by {round_.author} in {format_seconds(round_.seconds)}"
    return f"{effort} for ${round_.cost_usd:.2f}" if round_.tokens else effort


def _figures(round_: Round, state: RunState) -> list[KeyFigure]:
    """Return a round's score and, if it was compared, the score of the champion that it faced and its gain."""
    if round_.score is None:
        return []
    in_cv = f"CV {state.contract.evaluation.traits.title}"
    figures = [KeyFigure("This round", figure(round_.score), in_cv, bool(round_.suspect))]
    faced = round_account.champion_faced(round_, state.rounds)
    test = round_.comparison
    if test and faced:
        against = figure(test.against)
        figures.append(KeyFigure("Champion then", against, f"{in_cv} of round {faced.round}", bool(faced.suspect)))
        gain = figure(test.gain, signed=True, like=test.score)
        figures.append(KeyFigure("Gain over it", gain, f"± {figure(test.stderr, like=test.score)}"))
    return figures


def _changes_just_before(round_: Round, state: RunState) -> list[str]:
    """Return what differs between the contract of a round and that of the round before."""
    if round_.round == 0:
        return []
    changes = differences(state.judged_under[round_.round - 1], state.judged_under[round_.round])
    return [round_account.change_in_words(key, change) for key, change in changes.items()]


def _log(round_: Round, paths: RunPaths) -> str:
    """Return the end of a round's log."""
    try:
        log = RoundFiles(paths).log(round_)
    except OSError as error:
        return f"The log cannot be read: {error.strerror}." if round_.verdict == "failed" else ""
    if len(log) <= _MOST_CHARACTERS_OF_A_LOG:
        return log
    left_out = len(log) - _MOST_CHARACTERS_OF_A_LOG
    return f"The round's log.txt has {left_out:,} earlier characters.\n{log[left_out:]}"
