"""What a supervisor last noted of its time and its work. It is a hint: the journal is the record."""

from pathlib import Path

from pydantic import BaseModel, FiniteFloat, ValidationError


class Pulse(BaseModel):
    """The work under way, the seconds used, and the seconds that a round and the run's end are expected to take."""

    activity: str | None = None
    elapsed: FiniteFloat = 0.0
    round_seconds: FiniteFloat | None = None
    final_seconds: FiniteFloat | None = None
    ensemble_seconds: FiniteFloat = 0.0


def read_pulse(path: Path) -> Pulse:
    """Return the pulse in this file. One that is missing or damaged says nothing."""
    try:
        return Pulse.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return Pulse()
