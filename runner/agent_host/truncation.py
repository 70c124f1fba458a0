"""Cuts a text that an agent reads down to a given size."""

from collections.abc import Sequence

ROOM_FOR_COUNT = 20
"""The characters that are kept free for the line that counts what was left out."""
_LEAST_ROOM_FOR_PART_OF_A_LINE = 400


def truncate_lines(lines: Sequence[str], room: int) -> list[str]:
    """Return as many of the first lines as fit in `room` characters, and then a count of the rest.

    The first line that does not fit is cut short if it is the very first, or if much room is left.
    """
    kept: list[str] = []
    for line in lines:
        if len(line) >= room - ROOM_FOR_COUNT:
            if not kept or room >= _LEAST_ROOM_FOR_PART_OF_A_LINE:
                length = max(room - ROOM_FOR_COUNT - len("…\n"), 0)
                kept.append(line[:length] + "…")
            break
        kept.append(line)
        room -= len(line) + 1
    left_out = len(lines) - len(kept)
    if left_out:
        kept.append(f"(and {left_out:,} more)")
    return kept
