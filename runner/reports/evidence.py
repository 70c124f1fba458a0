"""All that is stored about a run, gathered for its reports."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from runner.records.meanings import meaning
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.workspace import RunPaths


@dataclass(frozen=True)
class Evidence:
    paths: RunPaths
    state: RunState
    recipe: Recipe
    """The champion's."""

    @property
    def metric(self) -> str:
        return self.state.contract.evaluation.traits.title

    @cached_property
    def look(self) -> dict[str, Any]:
        return _read(self.paths.first_look)

    @cached_property
    def audit(self) -> dict[str, Any]:
        """Nothing, unless the run has finished with its present champion."""
        if not self.state.stops:
            return {}
        folder = self.paths.model(self.state.stops[-1].model)
        is_current = _read(folder / "manifest.json").get("round") == self.state.champion.round
        return _read(folder / "audit.json") if is_current else {}

    def features(self) -> list[dict[str, Any]]:
        """The champion's, the most important first."""
        recipe, champion, admitted = self.recipe, self.state.champion, dict[str, int]()
        for round_ in (r for r in self.state.rounds if r.verdict == "promoted"):
            admitted = {name: admitted.get(name, round_.round) for name in round_.champion.features}
        sources, computed = recipe.sources(), recipe.computed()
        return [
            {
                "name": name,
                "meaning": meaning(name, recipe, self.state.contract),
                "hypothesis": computed[name][0].hypothesis if name in recipe.features else "",
                "sources": sources[name],
                "round": admitted.get(name, champion.round),
                "share": champion.importances.get(name, 0),
                "direction": recipe.monotone.get(name, ""),
            }
            for name in sorted(recipe.inputs, key=lambda name: -champion.importances.get(name, 0))
        ]


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
