"""The one way an event gets into the journal and the state, from the loop or from an agent's thread."""

import threading
from collections.abc import Callable

from runner.records.events import Event
from runner.records.state import RunState


class Recorder:
    def __init__(self, state: RunState, append: Callable[[Event], None]) -> None:
        self.state, self._append = state, append
        self.lock = threading.Condition()
        """Held to read what an agent's thread may change, and notified of every event."""

    def commit(self, event: Event) -> None:
        with self.lock:
            self._append(event)
            self.state.apply(event)
            self.lock.notify_all()
