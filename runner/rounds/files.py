"""A round's folder. Its files are written before its event, which holds their hashes."""

import contextlib
import io
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from runner.contract.schema import Logging
from runner.data.labels import Floats
from runner.errors import RunnerError
from runner.records.events import Round
from runner.records.recipe import Recipe
from runner.records.storage import digest, write_json, write_whole
from runner.records.text import printable
from runner.records.workspace import RunPaths


class RoundFiles:
    """Writes and reads each round's proposal, log, recipe and out-of-fold predictions."""

    def __init__(self, paths: RunPaths) -> None:
        self._paths = paths
        self.studies = paths.folder / "tuning"
        """The folder of the trials that tuning has finished."""
        self._with_predictions: list[int] | None = None
        """The rounds that keep their predictions, oldest first. They are listed when first pruned."""

    def write(self, round_: Round, log: str, recipe: Recipe | None, predictions: Floats | None) -> None:
        """Write the folder of a round whose event is about to be committed."""
        folder = self._paths.round(round_.round)
        # Whatever is there is from an attempt that was never committed.
        shutil.rmtree(folder, ignore_errors=True)
        write_whole(folder / "proposal.yaml", as_yaml(round_.proposal))
        log = f"{round_.verdict} ({round_.rule}): {round_.reason}\n{log}"
        write_whole(folder / "log.txt", printable(log).encode(errors="replace"))
        if recipe is not None:
            write_json(folder / "recipe.json", recipe.model_dump(mode="json"))
        if predictions is not None:
            self._write_predictions(round_.round, predictions)

    def restore(self, round_: Round, predictions: Floats) -> None:
        """Put back predictions that were computed again, if they are those that the journal records."""
        if predictions_hash(predictions) == round_.predictions:
            self._write_predictions(round_.round, predictions)

    def recipe(self, round_: Round) -> Recipe:
        """Return a round's recipe, or raise if its file is missing or not the one that the journal records."""
        path = self._paths.round(round_.round) / "recipe.json"
        with contextlib.suppress(OSError, ValueError):
            recipe = Recipe.model_validate_json(path.read_bytes())
            if recipe.hash == round_.recipe:
                return recipe
        raise RunnerError(f"{path}: it is missing, or not the recipe that the journal records. Restore it from a copy.")

    def predictions(self, round_: Round) -> Floats | None:
        """Return a round's predictions, or None if they were pruned, lost or edited. They can be computed again."""
        try:
            predictions: Floats = np.load(self._predictions_path(round_.round), allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return None
        return predictions if predictions_hash(predictions) == round_.predictions else None

    def prune_predictions(self, champion_round: int, logging: Logging) -> None:
        """Delete the oldest predictions that the limit on disk has no room for, and never the champion's."""
        if self._with_predictions is None:
            paths = self._paths.round(0).parent.glob("*/predictions.npy")
            self._with_predictions = sorted(int(path.parent.name) for path in paths if path.parent.name.isdigit())
        champions = self._predictions_path(champion_round)
        room = most_kept(champions.stat().st_size if champions.exists() else 1, logging)
        excess = max(len(self._with_predictions) - room, 0)
        others = [number for number in self._with_predictions if number != champion_round]
        for number in others[:excess]:
            self._predictions_path(number).unlink(missing_ok=True)
            self._with_predictions.remove(number)

    def _write_predictions(self, number: int, predictions: Floats) -> None:
        buffer = io.BytesIO()
        np.save(buffer, predictions, allow_pickle=False)
        write_whole(self._predictions_path(number), buffer.getvalue())
        if self._with_predictions is not None and number not in self._with_predictions:
            self._with_predictions.append(number)

    def _predictions_path(self, number: int) -> Path:
        return self._paths.round(number) / "predictions.npy"


def most_kept(size: int, logging: Logging) -> int:
    """Return how many rounds keep predictions of this size. They share the limit on disk evenly with the cache."""
    if not logging.keep_predictions:
        return 1
    return max(logging.max_disk // 2 // size, 1)


def predictions_hash(predictions: Floats) -> str:
    """Return the hash by which a round's event vouches for its predictions."""
    return digest(predictions.tobytes())


def as_yaml(proposal: dict[str, Any]) -> str:
    """Return a proposal as a person would write it, with its code as a block of lines."""
    return yaml.dump(proposal, Dumper=_BlockDumper, sort_keys=False, allow_unicode=True)


class _BlockDumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_BlockDumper.add_representer(str, _BlockDumper.represent_text)
