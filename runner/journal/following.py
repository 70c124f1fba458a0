"""Follows a run's journal as it grows, so that each line is parsed once however often its state is asked for."""

from typing import Any

from runner.errors import RunnerError
from runner.journal.store import Chain, read_chain
from runner.records.state import RunState
from runner.records.workspace import RunPaths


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

    @property
    def lines(self) -> list[dict[str, Any]]:
        """The fields of the lines behind the state that was last returned."""
        return self._chain.lines if self._chain else []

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
