"""All that is stored about a run, gathered for its reports and for the live page."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypedDict, cast

from runner.contract.amending import differences
from runner.records.meanings import ColumnMeaning, meaning
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.stored_figures import StoredAudit, StoredOverview, StoredShares
from runner.records.workspace import RunPaths

_DEFAULT_PSI_LIMIT = 0.25
_DEFAULT_PROXY_LIMIT = 0.75


class ChampionFeature(TypedDict):
    """One of the champion's inputs. The live page gets it as JSON."""

    name: str
    meaning: str
    hypothesis: str
    sources: tuple[str, ...]
    round: int
    """The round since which every champion has had it."""
    share: float
    """Its share in the final model or, until there is one, in a quick LightGBM on the same inputs."""
    direction: str


class AmendedKey(TypedDict):
    """A key of the contract that changed before a round, with its two values as JSON text."""

    round: int
    key: str
    old: str
    new: str


@dataclass(frozen=True)
class RunEvidence:
    """A run's state, its champion's recipe, and the figures in its folder, which are read when first needed."""

    paths: RunPaths
    state: RunState
    recipe: Recipe

    @property
    def metric_title(self) -> str:
        return self.state.contract.evaluation.traits.title

    @property
    def psi_limit(self) -> float:
        """The PSI above which an input or the score is flagged for drift."""
        return self.state.contract.promotion.max_psi or _DEFAULT_PSI_LIMIT

    @property
    def proxy_limit(self) -> float:
        """The strength above which an input is flagged as a proxy for a forbidden column."""
        return self.state.contract.promotion.max_proxy or _DEFAULT_PROXY_LIMIT

    @cached_property
    def overview(self) -> StoredOverview | None:
        """The overview of the data, if it has been stored."""
        return cast(StoredOverview | None, _read_object(self.paths.data_overview) or None)

    @cached_property
    def audit(self) -> StoredAudit | None:
        """The audit of the final model, if the run has finished with its present champion."""
        return cast(StoredAudit | None, self.model_figures("audit.json") or None)

    def model_figures(self, file_name: str) -> dict[str, Any]:
        """Return a JSON file of the final model. It is empty unless the run has finished with its present champion."""
        if not self.state.stops:
            return {}
        folder = self.paths.model(self.state.stops[-1].model)
        if _read_object(folder / "manifest.json").get("round") != self.state.champion.round:
            return {}
        return _read_object(folder / file_name)

    @property
    def shares(self) -> StoredShares | None:
        """The inputs' shares in the model that ships, if they have been measured."""
        return self.audit.get("shares") if self.audit else None

    def features(self) -> list[ChampionFeature]:
        """Return the champion's inputs, the most important first."""
        recipe = self.recipe
        champion = self.state.champion
        admitted_in = self._rounds_of_admission()
        shares = self.shares["of"] if self.shares else champion.importances
        sources = recipe.sources()
        computed = recipe.computed()
        stored_meanings = _read_object(self.paths.data_overview).get("meanings", {})
        labelled = {name: ColumnMeaning(words=words) for name, words in stored_meanings.items()}
        features = []
        for name in recipe.inputs:
            hypothesis = ""
            if name in recipe.features:
                feature_set, _feature = computed[name]
                hypothesis = feature_set.hypothesis
            features.append(
                ChampionFeature(
                    name=name,
                    meaning=meaning(name, recipe, self.state.contract, labelled),
                    hypothesis=hypothesis,
                    sources=sources[name],
                    round=admitted_in.get(name, champion.round),
                    share=shares.get(name, 0),
                    direction=recipe.monotone.get(name, ""),
                )
            )
        return sorted(features, key=lambda feature: -feature["share"])

    def _rounds_of_admission(self) -> dict[str, int]:
        """Return the round that admitted each of the champion's inputs. One that left and came back counts anew."""
        admitted_in: dict[str, int] = {}
        for round_ in self.state.rounds:
            if round_.verdict == "promoted":
                admitted_in = {name: admitted_in.get(name, round_.round) for name in round_.champion.features}
        return admitted_in

    def amended_keys(self) -> list[AmendedKey]:
        """Return every change to the contract, the earliest first."""
        amended = []
        for round_number, (before, after) in zip(self.state.amended_at, pairwise(self.state.contracts), strict=True):
            for key, change in differences(before, after).items():
                old = json.dumps(change["old"], ensure_ascii=False)
                new = json.dumps(change["new"], ensure_ascii=False)
                amended.append(AmendedKey(round=round_number, key=key, old=old, new=new))
        return amended


def evidence_of(paths: RunPaths, state: RunState, champion: Recipe) -> RunEvidence:
    """Return the evidence on the champion or, where the run has shipped an earlier one in its place, on that one."""
    if state.finished:
        folder = paths.model(state.stops[-1].model)
        shipped_round = _read_object(folder / "manifest.json").get("round", state.champion.round)
        if shipped_round != state.champion.round and (recipe := _read_object(folder / "recipe.json")):
            return RunEvidence(paths, state.as_shipped(shipped_round), Recipe.model_validate(recipe))
    return RunEvidence(paths, state, champion)


def _read_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty one if the file is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
