"""Gives an input its bins and their evidence: the contract's bins, or else those that suit the labels."""

from typing import NamedTuple

import numpy as np

from runner.families.bins import blank_bin, flags_of
from runner.families.scorecards import fine_bins, optimal_merging
from runner.families.scorecards.bin_limits import BinLimits
from runner.families.scorecards.cards import InputCard, groups_of_bins
from runner.families.scorecards.evidence import (
    BinTotals,
    tally_of,
    trend_of,
    with_evidence_of_means,
    with_evidence_of_rates,
)
from runner.families.scorecards.rules import CardRules, InputRules
from runner.families.scorecards.split_edges import split_edges
from runner.families.training import Floats, Training


class BinnedInput(NamedTuple):
    """An input's card with its evidence, and the tally of its bins."""

    card: InputCard
    tally: BinTotals
    merged_away: int = 0
    """How many groups of a category were merged because their rates were alike, which chance alone can bring about."""


def bin_input(training: Training, position: int, targets: Floats, rules: CardRules) -> BinnedInput:
    """Bin the input at this position, and weigh its bins' evidence."""
    trend = trend_of(training, position, rules)
    limits = BinLimits.of(training, rules)
    card = _set_card(training, position, rules.of_input(position))
    if training.problem != "binary":
        card = card or split_card(training, position, targets, limits)
        tally = tally_of(card, training, position, targets)
        return BinnedInput(with_evidence_of_means(card, tally, trend, training.problem, tally.mean_of_all), tally)
    if card:
        return _weighed(card, training, position, trend)
    if position in training.categorical:
        return _grouped_category(training, position, limits, rules.min_iv)
    assert trend is not None
    return _binned_number(training, position, trend, limits, rules.min_iv)


def split_card(training: Training, position: int, targets: Floats, limits: BinLimits) -> InputCard:
    """Return a card with a bin for each value of a category, or with the edges of a number's greedy splits."""
    values = training.matrix[:, position]
    if position in training.categorical:
        return _with_flags(InputCard(levels=_levels(training, position)), training, position)
    return _with_flags(InputCard(edges=split_edges(training, values, targets, limits)), training, position)


def _set_card(training: Training, position: int, given: InputRules) -> InputCard | None:
    """Return the card of the bins that the contract sets, if it does. Values that it does not name share a group."""
    if "groups" in given and position in training.categorical:
        group_of_value = {value: number for number, values in enumerate(given["groups"]) for value in values}
        groups = [group_of_value.get(value, len(given["groups"])) for value in training.categories[position]]
        return _with_flags(InputCard(levels=len(groups), groups=groups, is_set=True), training, position)
    if "edges" in given and position not in training.categorical:
        # Inputs are in single precision, where 0.7 would otherwise not be equal to an edge of 0.7.
        edges = [float(np.float32(edge)) for edge in given["edges"]]
        return _with_flags(InputCard(edges=edges, is_set=True), training, position)
    return None


def _binned_number(training: Training, position: int, trend: str, limits: BinLimits, min_iv: float) -> BinnedInput:
    edges = fine_bins.round_quantiles(training.matrix[:, position], training.weights)
    card = _with_flags(InputCard(edges=edges), training, position)
    trend, card["edges"] = fine_bins.edges_along(trend, edges, tally_of(card, training, position, training.targets))
    fine = _weighed(card, training, position, trend)
    if fine.card["iv"] < min_iv:
        # Merging would only make it weaker.
        return fine
    merged = optimal_merging.merge(fine.tally.first(blank_bin(card)), trend, limits)
    card["edges"] = [edge for edge, step in zip(card["edges"], np.diff(merged), strict=True) if step]
    return _weighed(card, training, position, trend)


def _grouped_category(training: Training, position: int, limits: BinLimits, min_iv: float) -> BinnedInput:
    card = _with_flags(InputCard(levels=_levels(training, position)), training, position)
    tally = tally_of(card, training, position, training.targets)
    card["groups"] = fine_bins.groups_by_rate(card["levels"], tally)
    fine = with_evidence_of_rates(card, tally, trend=None)
    if fine["iv"] < min_iv or not card["levels"]:
        return BinnedInput(fine, tally)
    fine_groups = tally.grouped(groups_of_bins(card)).first(max(card["groups"]) + 1)
    merged = optimal_merging.merge(fine_groups, "increasing", limits)
    card["groups"] = merged[card["groups"]].tolist()
    return BinnedInput(with_evidence_of_rates(card, tally, trend=None), tally, len(merged) - 1 - int(merged[-1]))


def _weighed(card: InputCard, training: Training, position: int, trend: str | None) -> BinnedInput:
    tally = tally_of(card, training, position, training.targets)
    return BinnedInput(with_evidence_of_rates(card, tally, trend), tally)


def _levels(training: Training, position: int) -> int:
    return int(np.nan_to_num(training.matrix[:, position], nan=-1).max()) + 1


def _with_flags(card: InputCard, training: Training, position: int) -> InputCard:
    if flags := flags_of(training, position):
        card["flags"] = flags
    return card
