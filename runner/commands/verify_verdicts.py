"""The part of `runner verify` that derives every verdict again, from the stored predictions where they were kept."""

import numpy as np

from runner.errors import RunnerError, counted
from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.records.events import Event, PairedTest, Round
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import RunPaths
from runner.referee import decision, simplicity
from runner.rounds.files import RoundFiles, most_kept

_NPY_HEADER_BYTES = 128
_BYTES_PER_PREDICTION = 8


class _RoundFault(Exception):
    """A round does not follow from what is stored. The message says how."""


class VerdictReplay:
    """Goes through a journal event by event, and checks each round against the state of the run before it."""

    def __init__(self, paths: RunPaths, evaluator: Evaluator, final_state: RunState) -> None:
        self._paths = paths
        self._files = RoundFiles(paths)
        self._evaluator = evaluator
        self._may_have_pruned = _may_have_pruned(final_state, evaluator)
        self._state = RunState(final_state.started)
        self._from_predictions = 0
        self._from_statistics = 0
        self.champion: CvResult | None = None
        """The result of the champion so far, from its stored predictions, or None if they were pruned."""

    def apply(self, event: Event, line: int) -> None:
        """Take the event on this line of the journal, and raise if it is a round that does not verify."""
        if isinstance(event, Round):
            try:
                self._check_round(event)
            except _RoundFault as fault:
                place = f"{self._paths.journal}, line {line}"
                raise RunnerError(f"{place}: round {event.round} does not verify. {fault}") from None
        self._state.apply(event)

    def summary(self) -> str:
        """Return how many of the verdicts so far were checked in which way."""
        sentences = [f"{counted(self._from_predictions, 'verdict')} follow from the stored predictions."]
        if self._from_statistics:
            sentences.append(
                f"{self._from_statistics:,} follow from their recorded statistics, since predictions were pruned."
            )
        unscored = len(self._state.rounds) - self._from_predictions - self._from_statistics
        sentences.append(f"{unscored:,} had no score, and left the champion as it was.")
        return " ".join(sentences)

    def _check_round(self, round_: Round) -> None:
        is_promoted = round_.verdict == "promoted"
        if not self._state.rounds and not is_promoted:
            raise _RoundFault("The baseline is always promoted, and this one was not.")
        is_next = round_.round == len(self._state.rounds)
        if not is_next or (not is_promoted and round_.champion != self._state.champion.champion):
            raise _RoundFault("Its number or its champion does not follow from the round before.")
        if round_.recipe is None:
            if is_promoted:
                raise _RoundFault("It was promoted without being measured.")
            return

        result = self._rescore(round_)
        if is_promoted and (round_.champion.round != round_.round or round_.champion.score != round_.score):
            raise _RoundFault("It was promoted, and the champion that it records is another.")

        test = round_.comparison
        if result and test and self.champion:
            test = self._compare_again(result, self.champion, test)
            self._from_predictions += 1
        elif result and not test:
            self._from_predictions += 1
        else:
            self._from_statistics += 1
        if is_promoted:
            self.champion = result

        if not round_.is_imposed:
            self._check_decision(round_, test)

    def _rescore(self, round_: Round) -> CvResult | None:
        """Score a round's stored predictions, which must give its recorded score. Return None if they are pruned."""
        self._files.check_recipe(round_)
        recipe = self._files.recipe(round_)
        predictions = self._files.predictions(round_)
        if predictions is None:
            path = self._paths.round(round_.round) / "predictions.npy"
            if path.exists() or not self._may_have_pruned:
                raise _RoundFault(f"{path} is missing, or not what the journal records. Restore it from a copy.")
            return None
        result = cross_validation.from_predictions(self._evaluator, recipe, predictions)
        recorded_score = round_.score or 0
        if not np.isclose(result.scored.score, recorded_score, rtol=1e-9):
            raise _RoundFault(
                f"Its predictions score {figure(result.scored.score)}, and it records {figure(recorded_score)}."
            )
        return result

    def _compare_again(self, challenger: CvResult, champion: CvResult, recorded: PairedTest) -> PairedTest:
        """Return the paired test as the stored predictions give it, which must agree with the recorded one."""
        test = cross_validation.compare(self._evaluator, challenger, champion)
        if not np.allclose([test.gain, test.stderr], [recorded.gain, recorded.stderr], rtol=1e-6, atol=1e-12):
            raise _RoundFault(
                f"Its predictions give a gain of {test.gain:.6g} ± {test.stderr:.6g}, which it does not record."
            )
        # Drift and proxies are measured on the inputs, so predictions cannot give them.
        return test.model_copy(update={"drift": recorded.drift, "proxy": recorded.proxy})

    def _check_decision(self, round_: Round, test: PairedTest | None) -> None:
        """Raise unless the contract that was in force gives the round's verdict for this test."""
        if test is None:
            raise _RoundFault("It was measured, and records no comparison.")
        simplicity_counts = simplicity.can_win_by_simplicity(round_.parent, self._state.champion)
        best_score = self._state.best_score if simplicity_counts else None
        ruling = decision.decide(test, best_score, self._state.contract)
        if ruling.promoted and round_.is_for_the_library and decision.WAITS in round_.reason:
            ruling = decision.waiting_for_an_ensemble(ruling)
        if ruling.promoted != (round_.verdict == "promoted"):
            raise _RoundFault(f"The contract gives the other verdict. {ruling.reason}")


def _may_have_pruned(state: RunState, evaluator: Evaluator) -> bool:
    """Return whether the run measured more rounds than any one of its contracts had room to keep predictions for."""
    dataset = evaluator.dataset
    predictions_per_round = len(evaluator.splits.repeats) * dataset.labelled * dataset.target.outputs
    file_size = _NPY_HEADER_BYTES + _BYTES_PER_PREDICTION * predictions_per_round
    room = min(most_kept(file_size, contract.logging) for contract in state.contracts)
    measured = [round_ for round_ in state.rounds if round_.recipe]
    return len(measured) > room
