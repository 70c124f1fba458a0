"""The random settings of the library's models."""

import random

import pytest

from runner.agents.builtin.ideas import settings
from runner.families.registry import FAMILIES


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_a_long_walk_from_the_defaults_stays_within_what_a_proposal_may_give(family):
    chance = random.Random(0)
    params = family.defaults(5000)
    seen = set()
    for _ in range(200):
        params |= settings.moved(family, params, chance)
        drawn = settings.drawn(family, chance)
        assert family.checked_params(params) == params and family.checked_params(drawn) == drawn
        assert family.hints.effort(params) > 0
        seen.add(str(params))
    assert len(seen) > 2


def test_a_setting_that_paid_beyond_the_tuned_range_is_not_pulled_back_into_it():
    chance = random.Random(0)
    moves = [settings.moved(FAMILIES["lightgbm"], {"num_leaves": 255}, chance) for _ in range(200)]
    leaves = [move["num_leaves"] for move in moves if "num_leaves" in move]
    assert max(leaves) == 255 and sum(count > 100 for count in leaves) > len(leaves) / 2
