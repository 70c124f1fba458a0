"""The champion, kept in memory from one round to the next."""

from runner.evaluation import cross_validation, timing
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.rounds.files import RoundFiles
from runner.rounds.limits import RunLimits


class ReigningChampion:
    """The champion's recipe, and its result under the CV, which every challenger is compared with."""

    def __init__(self, evaluator: Evaluator, state: RunState, files: RoundFiles, limits: RunLimits) -> None:
        self._evaluator = evaluator
        self._state = state
        self._files = files
        self._limits = limits
        self._result: CvResult | None = None
        self.recipe = files.recipe(state.champion) if state.rounds else Recipe()

    def result(self) -> CvResult:
        """Return the champion's result. After a resume it is read back, or measured again if its file is lost."""
        if self._result is not None:
            return self._result
        round_ = self._state.champion
        predictions = self._files.predictions(round_)
        if predictions is None:
            self._limits.doing(f"measuring round {round_.round} again")
            self._result = cross_validation.measure(self._evaluator, self.recipe, self._limits)
            self._files.restore(round_, self._result.predictions)
        else:
            self._result = cross_validation.from_predictions(self._evaluator, self.recipe, predictions)
        return self._result

    def prepare(self) -> None:
        """Load the champion's result and inputs. Rebuilding a lost cache is not a challenger's to pay for."""
        self.result()
        self._evaluator.inputs(self.recipe, self._limits)

    def replace_with(self, result: CvResult) -> None:
        """Make this the champion, and tell the run's limits how long it takes to measure and to finish."""
        self._result = result
        self.recipe = result.recipe
        self._limits.round_seconds = result.seconds
        self._limits.final_seconds = timing.seconds_to_finish_run(self._evaluator, result, self._state.rounds)
