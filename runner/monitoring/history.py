"""The history of a final model's monitoring: a file for each set of rows, so that no write can damage another's."""

from pathlib import Path

from runner.monitoring.periods import PeriodResult
from runner.records.recipe import Value
from runner.records.storage import write_whole

_FOLDER = "history"


class HistoryEntry(Value):
    """What was found in one set of rows, when it was last monitored."""

    key: str
    """A hash of the rows. It names the entry's file and its page."""
    input: str
    first_monitored: str
    monitored: str
    mean_day: float | None
    """The mean of the rows' times in days since 1970, if they have any."""
    figures: PeriodResult
    psi: dict[str, float]
    """That of each input and raw column."""
    drifted: list[str]
    degraded: list[str]


def record(folder: Path, entry: HistoryEntry, warnings: list[str]) -> list[HistoryEntry]:
    """Add an entry or update that of the same rows, and return all in the order of their rows' times.

    A file that cannot be read is left as it is, with a warning.
    """
    entries = {}
    for path in sorted((folder / _FOLDER).glob("[!.]*.json")):
        try:
            entries[path.stem] = HistoryEntry.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            if path.stem != entry.key:
                warnings.append(f"{path}: it is damaged, and left out of the history. Monitor those rows again.")
    if earlier := entries.get(entry.key):
        entry = _as_update_of(earlier, entry)
    write_whole(folder / _FOLDER / f"{entry.key}.json", entry.model_dump_json(indent=1) + "\n")
    entries[entry.key] = entry
    return sorted(entries.values(), key=lambda one: (one.mean_day or 0, one.first_monitored, one.key))


def _as_update_of(earlier: HistoryEntry, entry: HistoryEntry) -> HistoryEntry:
    """Keep the entry's place and, if the rows have come again without their outcomes, what those showed."""
    entry = entry.model_copy(update={"first_monitored": earlier.first_monitored})
    if entry.figures.outcomes.rows:
        return entry
    figures = entry.figures.model_copy(update={"outcomes": earlier.figures.outcomes})
    return entry.model_copy(update={"figures": figures, "degraded": earlier.degraded})
