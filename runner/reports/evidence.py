"""All that is stored about a run, gathered for its reports and for the live page."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, cast

from runner.errors import counted
from runner.journal import timeline
from runner.journal.feature_origins import feature_origins
from runner.journal.store import read_lines
from runner.records.meanings import ColumnMeaning, meaning
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.stored_figures import StoredAudit, StoredOverview, StoredShares
from runner.records.stored_pictures import StoredPictures
from runner.records.workspace import RunPaths
from runner.reports.vocabulary import is_about_lending
from runner.rounds.files import RoundFiles

_DEFAULT_PSI_LIMIT = 0.25


class ChampionFeature(TypedDict):
    """One of the champion's inputs. The live page gets it as JSON."""

    name: str
    meaning: str
    hypothesis: str
    sources: tuple[str, ...]
    round: int
    """The round that defined it."""
    share: float
    """Its share in the final model or, until there is one, in a quick LightGBM on the same inputs."""
    direction: str


@dataclass(frozen=True)
class RunEvidence:
    """A run's state, its champion's recipe, and the figures in its folder, which are read when first needed."""

    paths: RunPaths
    state: RunState
    recipe: Recipe
    known_lines: Sequence[Mapping[str, Any]] = ()
    """The journal's lines, if the caller has them."""

    @cached_property
    def lines(self) -> Sequence[Mapping[str, Any]]:
        """The journal's lines, which alone have the times of its events."""
        return self.known_lines or read_lines(self.paths)

    @cached_property
    def round_ends(self) -> list[float]:
        """The seconds that the run had used when each round ended. A live run's journal may be ahead of `state`."""
        return timeline.round_ends(self.lines)[: len(self.state.rounds)]

    @property
    def metric_title(self) -> str:
        return self.state.contract.evaluation.traits.title

    @property
    def psi_limit(self) -> float:
        """The PSI above which an input or the score is flagged for drift."""
        return self.state.contract.promotion.max_psi or _DEFAULT_PSI_LIMIT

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

    @property
    def pictures(self) -> StoredPictures | None:
        """The figures from which the final model's pictures are drawn, if they have been measured."""
        return self.audit.get("pictures") if self.audit else None

    @cached_property
    def is_lending(self) -> bool:
        """Whether the audit is of two classes, of which one is a lender's bad outcome."""
        if self.audit is None or not self.audit["is_credit"]:
            return False
        return is_about_lending(self.state.contract, self.state.started.columns)

    @property
    def is_guessed_not_to_be_lending(self) -> bool:
        """Whether only a guess keeps a lender's sections off the card."""
        is_unsaid = self.state.contract.audit.lending is None
        return is_unsaid and self.audit is not None and self.audit["is_credit"] and not self.is_lending

    @property
    def audited_rows(self) -> str:
        """The rows that the audit measured, in words."""
        return "the holdout" if self.audit and self.audit["on_holdout"] else "the CV folds"

    def titled(self, score: str) -> str:
        """Return the title of one of the audit's scores, after the word for the rows that it is measured on."""
        return f"Holdout {score}" if self.audit and self.audit["on_holdout"] else f"CV {score}"

    def features(self) -> list[ChampionFeature]:
        """Return the champion's inputs, the most important first."""
        recipe = self.recipe
        champion = self.state.champion
        origins = feature_origins(recipe, self.state.rounds)
        shares = self.shares["of"] if self.shares else champion.importances
        sources = recipe.sources()
        stored_meanings = _read_object(self.paths.data_overview).get("meanings", {})
        labelled = {name: ColumnMeaning(words=words) for name, words in stored_meanings.items()}
        features = [
            ChampionFeature(
                name=name,
                meaning=meaning(name, recipe, self.state.contract, labelled),
                hypothesis=origins[name].hypothesis,
                sources=sources[name],
                round=origins[name].round,
                share=shares.get(name, 0),
                direction=recipe.monotone.get(name, ""),
            )
            for name in recipe.inputs
        ]
        return sorted(features, key=lambda feature: -feature["share"])

    def shares_in_words(self) -> str:
        """Say what the shares of `features` measure."""
        if shares := self.shares:
            return (
                "A share is how far the feature moves the shipped model's score from the average, over "
                f"{counted(shares['rows'], 'row')}."
            )
        return "Shares are those of a quick LightGBM on the same features, and not of this model."


def evidence_of(paths: RunPaths, state: RunState, champion: Recipe) -> RunEvidence:
    """Return the evidence on the champion or, where the run has shipped an earlier one in its place, on that one."""
    if state.finished:
        folder = paths.model(state.stops[-1].model)
        shipped_round = _read_object(folder / "manifest.json").get("round", state.champion.round)
        if shipped_round != state.champion.round and (recipe := _read_object(folder / "recipe.json")):
            return RunEvidence(paths, state.as_shipped(shipped_round), Recipe.model_validate(recipe))
    return RunEvidence(paths, state, champion)


def evidence_so_far(paths: RunPaths, state: RunState) -> RunEvidence | None:
    """Return the evidence that the report would give, or None before round 0."""
    if not state.rounds:
        return None
    return evidence_of(paths, state, RoundFiles(paths).recipe(state.champion))


def _read_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty one if the file is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
