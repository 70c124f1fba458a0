"""The one way an event gets into the journal and the state, from the loop or from an agent's thread."""

import threading
from collections.abc import Callable

from runner.records.events import Event
from runner.records.state import RunState


class Recorder:
    """Keeps a run's state in step with its journal, whichever thread commits an event."""

    def __init__(self, state: RunState, append: Callable[[Event], None]) -> None:
        self.state = state
        self._append = append
        self.lock = threading.Condition()
        """Hold this to read what an agent's thread may change. It is notified of every event."""

    def commit(self, event: Event) -> None:
        """Append an event to the journal, apply it to the state, and wake the threads that wait for one."""
        with self.lock:
            self._append(event)
            self.state.apply(event)
            self.lock.notify_all()
