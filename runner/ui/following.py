"""Follows a run's journal as it grows, so that each line is parsed once however often the page asks."""

import contextlib

from runner.errors import RunnerError
from runner.journal.store import Chain, read_chain
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.reports.evidence import RunEvidence
from runner.rounds.files import RoundFiles


class RunFollower:
    """Keeps one run's state up with its journal. It changes that state in place, so threads must take turns."""

    def __init__(self, paths: RunPaths) -> None:
        self.paths = paths
        self.history_id = ""
        """This stays the same while the journal only grows, and changes if the journal is replaced."""
        self.file_stamp = (0, 0)
        """The journal's size and time of change when it was last read."""
        self._chain: Chain | None = None
        self._state: RunState | None = None

    def state(self) -> RunState:
        """Return the run's present state, reading the journal only if it has changed."""
        stat = self.paths.journal.stat()
        file_stamp = (stat.st_size, stat.st_mtime_ns)
        if self._state is None or file_stamp != self.file_stamp:
            chain = read_chain(self.paths, known=self._chain)
            self._state = self._state_after(chain)
            self._chain = chain
            self.file_stamp = file_stamp
        return self._state

    def _state_after(self, chain: Chain) -> RunState:
        """Apply the chain's new events, or replay them all if it does not go on from the one last read."""
        if not chain.events:
            raise RunnerError(f'Run "{self.paths.name}" has not got to its first event.')
        known = self._chain
        if known and self._state and chain.hashes[: len(known.hashes)] == known.hashes:
            for event in chain.events[len(known.events) :]:
                self._state.apply(event)
            return self._state
        state = RunState.replay(chain.events)
        self.history_id = chain.hashes[-1]
        return state


def gather_evidence(paths: RunPaths, state: RunState) -> RunEvidence:
    """Return what is stored about a run. The recipe is empty before the baseline, or if it cannot be read."""
    recipe = Recipe()
    if state.rounds:
        with contextlib.suppress(RunnerError):
            recipe = RoundFiles(paths).recipe(state.champion)
    return RunEvidence(paths, state, recipe)
