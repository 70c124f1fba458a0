"""A round's folder. Its files are written before its event, which holds their hashes."""

import io
import shutil
from typing import Any

import numpy as np
import yaml

from runner.contract.schema import Logging
from runner.data.labels import Floats
from runner.errors import RunnerError
from runner.records.events import Round
from runner.records.recipe import Recipe
from runner.records.text import printable
from runner.records.workspace import RunPaths, digest, write_json, write_whole


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    str, lambda d, text: d.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def as_yaml(proposal: dict[str, Any]) -> str:
    return yaml.dump(proposal, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class RoundFiles:
    def __init__(self, paths: RunPaths) -> None:
        self._paths, self.studies = paths, paths.folder / "tuning"
        self._kept: list[int] | None = None

    def write(self, round_: Round, log: str, recipe: Recipe | None, predictions: Floats | None) -> None:
        folder = self._paths.round(round_.round)
        shutil.rmtree(folder, ignore_errors=True)  # Whatever is there is from an attempt that was never committed.
        write_whole(folder / "proposal.yaml", as_yaml(round_.proposal))
        log = f"{round_.verdict} ({round_.rule}): {round_.reason}\n{log}"
        write_whole(folder / "log.txt", printable(log).encode(errors="replace"))
        if recipe is not None:
            write_json(folder / "recipe.json", recipe.model_dump(mode="json"))
        if predictions is not None:
            self._keep(round_.round, predictions)

    def restore(self, round_: Round, predictions: Floats) -> None:
        """Puts back what was computed again, if it is what the journal records."""
        if predictions_hash(predictions) == round_.predictions:
            self._keep(round_.round, predictions)

    def _keep(self, number: int, predictions: Floats) -> None:
        buffer = io.BytesIO()
        np.save(buffer, predictions, allow_pickle=False)
        write_whole(self._paths.round(number) / "predictions.npy", buffer.getvalue())
        if self._kept is not None and number not in self._kept:
            self._kept.append(number)

    def recipe(self, round_: Round) -> Recipe:
        path = self._paths.round(round_.round) / "recipe.json"
        try:
            if (recipe := Recipe.model_validate_json(path.read_bytes())).hash == round_.recipe:
                return recipe
        except (OSError, ValueError):
            pass
        raise RunnerError(f"{path}: it is missing, or not the recipe that the journal records. Restore it from a copy.")

    def predictions(self, round_: Round) -> Floats | None:
        """None where they were pruned, lost or edited. They can be computed again."""
        try:
            predictions: Floats = np.load(self._paths.round(round_.round) / "predictions.npy", allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return None
        return predictions if predictions_hash(predictions) == round_.predictions else None

    def prune_predictions(self, champion: int, logging: Logging) -> None:
        """The oldest go first, and never the champion's."""
        if self._kept is None:
            found = self._paths.round(0).parent.glob("*/predictions.npy")
            self._kept = sorted(int(path.parent.name) for path in found if path.parent.name.isdigit())
        own = self._paths.round(champion) / "predictions.npy"
        room = most_kept(own.stat().st_size if own.exists() else 1, logging)
        for number in [n for n in self._kept if n != champion][: max(len(self._kept) - room, 0)]:
            (self._paths.round(number) / "predictions.npy").unlink(missing_ok=True)
            self._kept.remove(number)


def most_kept(size: int, logging: Logging) -> int:
    """How many rounds keep predictions of this size. They have half of the disk limit, and the cache the rest."""
    return max(logging.max_disk // 2 // size, 1) if logging.keep_predictions else 1


def predictions_hash(predictions: Floats) -> str:
    return digest(predictions.tobytes())
