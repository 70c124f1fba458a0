"""Writes a scorecard's bins as the block of a contract that freezes them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from runner.families import scorecard
from runner.families.scorecards.cards import InputCard
from runner.records.recipe import Recipe
from runner.serving.points import learned_scorecard

_HEAD = """\
# Paste this into the contract to freeze these bins. If it has a `scorecard` section, add `bins` to that.
scorecard:
  bins:
"""


def frozen_bins(recipe: Recipe, state: Mapping[str, Any]) -> str | None:
    """Return YAML with the bins of each input that has points, or None unless the model is a scorecard with any."""
    learned = learned_scorecard(state)
    if learned is None or not scorecard.keeps_its_rows(learned):
        return None
    lines = []
    for name, card, encoding in zip(recipe.inputs, learned["cards"], state["members"][0]["encoding"], strict=True):
        if "left" in card or card.get("levels") == 0:
            continue
        if "levels" in card:
            lines += [f"    {_quoted(name)}:", "      groups:"]
            lines += [f"        - [{', '.join(map(_quoted, group))}]" for group in _groups(card, encoding)]
        else:
            stated = recipe.model.scorecard.bins.get(name) if recipe.model.scorecard else None
            shape = f", shape: {stated.shape}" if stated and stated.shape else ""
            edges = ", ".join(np.format_float_positional(np.float32(edge), trim="-") for edge in card["edges"])
            lines.append(f"    {_quoted(name)}: {{edges: [{edges}]{shape}}}")
    return _HEAD + "\n".join(lines) + "\n" if lines else None


def _groups(card: InputCard, encoding: Mapping[str, Any]) -> list[list[str]]:
    values_by_group: dict[int, list[str]] = {}
    for group, value in sorted(zip(card.get("groups", range(card["levels"])), encoding["categories"], strict=False)):
        values_by_group.setdefault(group, []).append(value)
    return list(values_by_group.values())


def _quoted(text: str) -> str:
    """Return text as YAML that no reader takes for a number, a flag or a blank."""
    return json.dumps(text, ensure_ascii=not text.isprintable())
