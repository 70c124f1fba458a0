"""The experiments that were run from outside the supervisor, which journals each of them when it next can."""

import contextlib
import uuid
from pathlib import Path

from pydantic import ValidationError

from runner.records.events import INBOX_AUTHOR, Experimented
from runner.records.state import RunState
from runner.records.storage import append_line


def note_experiment(path: Path, variants: int, seconds: float, is_charged: bool) -> None:
    """Add an experiment to the log. That takes no lock, since a short line is appended whole."""
    event = Experimented(
        key=uuid.uuid4().hex, author=INBOX_AUTHOR, variants=variants, seconds=round(seconds, 3), is_charged=is_charged
    )
    append_line(path, event.model_dump_json())


def unjournaled_experiments(path: Path, state: RunState) -> list[Experimented]:
    """Return the experiments in the log that the journal still lacks. A line that a crash tore is left out."""
    journaled = {event.key for event in state.experiments}
    events = []
    with contextlib.suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValidationError):
                events.append(Experimented.model_validate_json(line))
    return [event for event in events if event.key not in journaled]
