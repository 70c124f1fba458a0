"""Under time CV, what differs between periods must not crowd out what tells rows apart. All rows are simulated."""

import numpy as np
import polars as pl
import simulated
from scipy.special import expit

ROWS = 20_000


def first_winners(project, nudge, days, margin, **columns):
    """Return the features of the first draw that a nudge asks for. The rows are spread evenly over these days."""
    random = np.random.RandomState(1)
    bad = (random.rand(ROWS) < expit(margin)).astype(int)
    train = pl.DataFrame({"at": simulated.days(days), "amount": random.rand(ROWS).round(3), "bad": bad} | columns)
    project.amend(data={"time": "at"}, scope={"actions": ["add_features"]}).write(train=train)
    project.drop("nudge.md", nudge).start(1, agent="builtin")
    assert project.events("screened")[0]["proposal"]
    return project.rounds()[1]["added"]


def swings(days):
    """Return a bad rate's margin that changes every 30 days, and never recurs."""
    return 1.5 * np.random.RandomState(0).normal(size=100)[days // 30] - 1


def test_a_weekday_is_found_though_the_bad_rate_swings_by_month(project):
    days = np.arange(ROWS) * 300 // ROWS
    winners = first_winners(project, "arithmetic", days, swings(days) + (days % 7 == 0))
    assert "at_dayofweek" in winners
    assert {"at_dayofyear", "at_week"}.isdisjoint(winners)


def test_a_season_that_recurs_is_found(project):
    days = np.arange(ROWS) * 20 * 365 // ROWS
    winners = first_winners(project, "arithmetic", days, np.sin(2 * np.pi * days / 365.25))
    assert {"at_dayofyear", "at_week", "at_month"} & set(winners)


def test_groups_that_last_a_few_days_give_way_to_those_that_go_on(project):
    random = np.random.RandomState(2)
    days = np.arange(ROWS) * 300 // ROWS
    campaign = [f"c{number}" for number in random.permutation(1000)[days // 2]]
    branch = random.permutation(5000)[(900 * random.rand(ROWS) ** 3).astype(int)]
    is_busy = np.bincount(branch)[branch] > 30
    winners = first_winners(project, "groups", days, swings(days) + is_busy, campaign=campaign, branch=branch)
    assert winners[0].endswith("_by_branch")
    assert not [name for name in winners if name.endswith("_by_campaign")]
