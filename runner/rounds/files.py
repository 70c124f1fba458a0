"""A round's folder. Its files are written before its event, which holds their hashes."""

import contextlib
import io
import shutil
import tokenize
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from runner.contract.schema import Logging
from runner.data.labels import Floats
from runner.errors import RunnerError
from runner.records.events import Alternative, Round
from runner.records.recipe import Recipe
from runner.records.storage import digest, write_json, write_whole
from runner.records.text import printable
from runner.records.workspace import RunPaths

_FAULTS_OF_AN_ARRAY_FILE = (OSError, ValueError, EOFError, MemoryError, SyntaxError, tokenize.TokenError)
"""NumPy parses a header as Python, and believes the size that it gives."""


class RoundFiles:
    """Writes and reads each round's proposal, log, recipe and out-of-fold predictions."""

    def __init__(self, paths: RunPaths) -> None:
        self._paths = paths
        self.studies = paths.folder / "tuning"
        """The folder of the trials that tuning has finished."""
        self._recipes_by_hash: dict[str, Recipe] = {}
        """The recipes that are kept in memory, so that a live run outlasts the loss of their files."""
        self._with_predictions: list[int] | None = None
        """The rounds that keep their predictions, oldest first. They are listed when first pruned."""

    def write(self, round_: Round, log: str, recipe: Recipe | None, predictions: Floats | None) -> None:
        """Write the folder of a round whose event is about to be committed."""
        folder = self._paths.round(round_.round)
        # Whatever is there is from an attempt that was never committed.
        shutil.rmtree(folder, ignore_errors=True)
        write_whole(folder / "proposal.yaml", as_yaml(round_.proposal))
        log = _verdict_line(round_) + log
        write_whole(folder / "log.txt", printable(log).encode(errors="replace"))
        if recipe is not None:
            self.remember(recipe)
            self._write_recipe(round_, recipe)
        if predictions is not None:
            self._write_predictions(round_.round, predictions)

    def log(self, round_: Round) -> str:
        """Return what a round's code printed or raised, without the verdict with which its file begins."""
        text = (self._paths.round(round_.round) / "log.txt").read_text("utf-8", errors="replace")
        return text.removeprefix(printable(_verdict_line(round_))).strip()

    def restore(self, round_: Round, predictions: Floats) -> None:
        """Put back predictions that were computed again, if they are those that the journal records."""
        if predictions_hash(predictions) == round_.predictions:
            self._write_predictions(round_.round, predictions)

    def recipe(self, round_: Round) -> Recipe:
        """Return the recipe that the journal records for a round, from its folder or any copy. Raise if it has none."""
        recipe = _read_recipe(self._recipe_path(round_), round_) or self._copy_of_recipe(round_)
        if recipe is None:
            raise self._lost_recipe(round_)
        return recipe

    def has_recipe(self, round_: Round) -> bool:
        """Return whether a round was measured, and its recipe can still be had."""
        if round_.recipe is None:
            return False
        return bool(self._copy_of_recipe(round_) or _read_recipe(self._recipe_path(round_), round_))

    def check_recipe(self, round_: Round) -> None:
        """Raise unless a round's own folder holds the recipe that the journal records."""
        if _read_recipe(self._recipe_path(round_), round_) is None:
            raise self._lost_recipe(round_)

    def remember(self, recipe: Recipe) -> None:
        """Keep a recipe in memory, for any round that the journal records with its hash."""
        self._recipes_by_hash[recipe.hash] = recipe

    def mend(self, rounds: Sequence[Round]) -> None:
        """Remember these rounds' recipes, and write again each that is lost from its folder and has a copy."""
        for round_ in rounds:
            if round_.recipe is None:
                continue
            if recipe := _read_recipe(self._recipe_path(round_), round_):
                self.remember(recipe)
            elif recipe := self._copy_of_recipe(round_):
                self.remember(recipe)
                write_whole(self._paths.round(round_.round) / "proposal.yaml", as_yaml(round_.proposal))
                self._write_recipe(round_, recipe)

    def predictions(self, round_: Round) -> Floats | None:
        """Return a round's predictions, or None if they were pruned, lost or edited. They can be computed again."""
        try:
            predictions: Floats = np.load(self._predictions_path(round_.round), allow_pickle=False)
        except _FAULTS_OF_AN_ARRAY_FILE:
            return None
        return predictions if predictions_hash(predictions) == round_.predictions else None

    def write_for_library(self, round_: Round, seconds: float, unshifted: Floats | None) -> None:
        """Keep what a choice among models needs besides their predictions. No score rests on it."""
        buffer = io.BytesIO()
        np.savez(buffer, seconds=seconds, unshifted=np.empty(0) if unshifted is None else unshifted)
        write_whole(self._library_path(round_.round), buffer.getvalue())

    def for_library(self, round_: Round) -> tuple[float, Floats | None]:
        """Return what a round's largest fit took and, where a threshold moved its predictions, what they were before.

        Where that is lost, the fit is taken to have lasted the whole round.
        """
        try:
            with np.load(self._library_path(round_.round), allow_pickle=False) as stored:
                return float(stored["seconds"]), stored["unshifted"] if stored["unshifted"].size else None
        except (*_FAULTS_OF_AN_ARRAY_FILE, KeyError, TypeError, zipfile.BadZipFile):
            return round_.seconds, None

    def write_alternative(self, recipe: Recipe) -> None:
        """Keep the recipe of an alternative that had no round."""
        write_json(self._paths.alternatives / f"{recipe.hash}.json", recipe.model_dump(mode="json"))

    def alternative_recipe(self, alternative: Alternative) -> Recipe | None:
        """Return the recipe that `write_alternative` kept, or None if it is lost or edited."""
        return _read_recipe(self._paths.alternatives / f"{alternative.recipe}.json", alternative)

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
            self._library_path(number).unlink(missing_ok=True)
            self._with_predictions.remove(number)

    def _write_recipe(self, round_: Round, recipe: Recipe) -> None:
        write_json(self._recipe_path(round_), recipe.model_dump(mode="json"))
        if round_.verdict == "promoted":
            write_json(self._spare_recipe_path(round_), recipe.model_dump(mode="json"))

    def _copy_of_recipe(self, round_: Round) -> Recipe | None:
        if round_.recipe in self._recipes_by_hash:
            return self._recipes_by_hash[round_.recipe]
        for path in [self._spare_recipe_path(round_), *self._paths.final_recipes()]:
            if recipe := _read_recipe(path, round_):
                return recipe
        return None

    def _lost_recipe(self, round_: Round) -> RunnerError:
        cause = "it is missing, or not the recipe that the journal records"
        return RunnerError(f"{self._recipe_path(round_)}: {cause}. Restore it from a copy.")

    def _recipe_path(self, round_: Round) -> Path:
        return self._paths.round(round_.round) / "recipe.json"

    def _spare_recipe_path(self, round_: Round) -> Path:
        return self._paths.spare_recipes / f"{round_.round:04d}.json"

    def _write_predictions(self, number: int, predictions: Floats) -> None:
        buffer = io.BytesIO()
        np.save(buffer, predictions, allow_pickle=False)
        write_whole(self._predictions_path(number), buffer.getvalue())
        if self._with_predictions is not None and number not in self._with_predictions:
            self._with_predictions.append(number)

    def _library_path(self, number: int) -> Path:
        return self._paths.round(number) / "library.npz"

    def _predictions_path(self, number: int) -> Path:
        return self._paths.round(number) / "predictions.npy"


def _verdict_line(round_: Round) -> str:
    return f"{round_.verdict} ({round_.rule}): {round_.reason}\n"


def _read_recipe(path: Path, round_: Round | Alternative) -> Recipe | None:
    """Return the recipe in a file, if it is the one that the journal records for this round."""
    with contextlib.suppress(OSError, ValueError):
        recipe = Recipe.model_validate_json(path.read_bytes())
        if recipe.hash == round_.recipe:
            return recipe
    return None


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
