"""The run's own clock at the end of each round, from the times of the journal's lines."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any


def round_ends(lines: Sequence[Mapping[str, Any]]) -> list[float]:
    """Return the seconds that the run had used when each round ended, without the time it was suspended or frozen.

    A supervisor reads its data before its first line. That time shows only once it has journaled its own total.
    """
    ends: list[float] = []
    clock = 0.0
    first_since_start = 0
    before = written_at(lines[0])
    for line in lines:
        now = written_at(line)
        if line["event"] == "resumed":
            first_since_start = len(ends)
        else:
            clock += max((now - before).total_seconds(), 0)
        before = now
        if line["event"] == "round":
            ends.append(clock)
        elif frozen := line.get("seconds_frozen"):
            clock = max(clock - frozen, 0)
            # A freeze is journaled after the round that it fell in.
            ends = [min(end, clock) for end in ends]
        elif line["event"] in ("suspended", "stopped"):
            unseen = max(line["elapsed"] - clock, 0)
            ends[first_since_start:] = [end + unseen for end in ends[first_since_start:]]
            first_since_start = len(ends)
            clock = line["elapsed"]
            ends = [min(end, clock) for end in ends]
    return ends


def written_at(line: Mapping[str, Any]) -> datetime:
    """Return when a line of the journal was written."""
    return datetime.fromisoformat(line["at"])
