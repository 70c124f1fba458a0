"""The section that says how a scorecard is binned and scaled."""

from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from runner.contract.faults import fault_at
from runner.contract.sections import Section, Texts
from runner.families.scorecards import rules

_MOST_BINS = 20
_LARGEST_EDGE = 3e38
"""Inputs are held in single precision, which ends about here."""
_LARGEST_SCORE = 1_000_000


class SetBins(Section):
    """What a person says of one input's bins."""

    edges: tuple[float, ...] | None = None
    """For a number, the highest value of each bin but the top one."""
    groups: tuple[Texts, ...] | None = None
    """For text, the values of each bin."""
    shape: Literal["peak", "valley"] | None = None
    """The one turn that a number's bad rate may take."""

    @model_validator(mode="before")
    @classmethod
    def _check_it_has_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict | SetBins):
            raise ValueError(
                "write {edges: [10, 20]} for a number, {groups: [[a, b], [c]]} for text, or {shape: peak}."
            )
        return values

    @field_validator("edges", "groups", mode="before")
    @classmethod
    def _check_it_is_a_list(cls, values: Any) -> Any:
        if not isinstance(values, list | tuple):
            raise ValueError("it is a list, so put it in square brackets.")
        return values

    @field_validator("edges")
    @classmethod
    def _check_edges_rise(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        if any(abs(edge) > _LARGEST_EDGE for edge in edges):
            raise ValueError("an edge is too large. The lowest and the highest bin are open, so leave it out.")
        for low, high in pairwise(edges):
            if low >= high:
                raise ValueError(f"each edge must be above the one before, and {high:.12g} follows {low:.12g}.")
            if np.float32(low) == np.float32(high):
                raise ValueError(f"{low:.12g} and {high:.12g} are one number to a model, which has 7 digits. Keep one.")
        return edges

    @field_validator("groups")
    @classmethod
    def _check_each_value_has_one_group(cls, groups: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
        if not groups or not all(groups):
            raise ValueError("each group needs a value, as in [[car, house], [boat]].")
        seen = set()
        for value in (value for group in groups for value in group):
            if value in seen:
                raise ValueError(f'"{value}" is listed twice. Keep one.')
            seen.add(value)
        return groups

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
        if self.groups and (self.edges is not None or self.shape):
            raise ValueError("`groups` is for text, and `edges` and `shape` are for numbers. Keep one kind.")
        return self

    def suits(self, kind: str) -> bool:
        """Return whether it can be applied to an input of this kind."""
        return (kind == "text") == bool(self.groups)


class ScorecardSection(Section):
    """How a scorecard's inputs are binned and chosen, and the scale of its points."""

    base_score: int = Field(default=rules.BASE_SCORE, ge=-_LARGEST_SCORE, le=_LARGEST_SCORE)
    base_odds: float = Field(default=rules.BASE_ODDS, gt=0)
    """The odds against the adverse outcome at the base score."""
    points_to_double: float = Field(default=rules.POINTS_TO_DOUBLE, ge=1, le=_LARGEST_SCORE)
    points: Literal["ordered", "proportional"] = "ordered"
    """Whether an input's points keep only the order of its weights of evidence, or are a multiple of them."""
    min_bin_share: float | None = Field(default=None, ge=0, le=0.5)
    max_bins: int | None = Field(default=None, ge=2, le=_MOST_BINS)
    """This and `min_bin_share` take the place of the model's own settings, which tuning may otherwise move."""
    min_iv: float = Field(default=rules.MIN_IV, ge=0)
    max_correlation: float = Field(default=rules.MAX_CORRELATION, gt=0, le=1)
    bins: dict[str, SetBins] = Field(default_factory=dict)
    """By the name of a raw column or of a feature."""

    @model_validator(mode="after")
    def _check_each_input_is_named_once(self) -> Self:
        spellings: dict[str, str] = {}
        for name in self.bins:
            if (first := spellings.setdefault(name.lower(), name)) != name:
                raise fault_at("bins", name, message=f'"{name}" and "{first}" name one input. Keep one.')
        return self

    def bins_for(self, name: str) -> SetBins | None:
        """Return what is said of the input that has this name, in any case."""
        return next((bins for written, bins in self.bins.items() if written.lower() == name.lower()), None)
