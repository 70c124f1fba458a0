"""The morning view's sums and its outlook, on simulated journals."""

import pytest
from long_night import simulated_night

from runner.records.recipe import Recipe
from runner.records.workspace import Workspace
from runner.reports import night
from runner.reports.evidence import RunEvidence
from runner.reports.html_rendering import as_html_fragment
from runner.reports.morning import morning_view


@pytest.mark.parametrize(
    ("rounds", "last_gain_at", "answer"),
    [(3000, 200, "Probably not."), (3000, 3000, "It may, since"), (30, 5, "It is too early to tell.")],
)
def test_the_outlook_follows_when_the_gains_came(finished_baseline, rounds, last_gain_at, answer):
    paths = Workspace(finished_baseline.root).find(None)
    state = simulated_night(paths, rounds, last_gain_at)
    assert answer in as_html_fragment(list(morning_view(RunEvidence(paths, state, Recipe()))))
    gain = state.champion.score - state.rounds[0].score
    assert sum(account.gain for account in night.idea_accounts(state).values()) == pytest.approx(gain)
    assert sum(night.seconds_by_work(state).values()) == pytest.approx(state.rounds[-1].elapsed, abs=0.2)
    corrected = night.corrected_scores(state)[state.champion.round]
    assert state.rounds[0].score <= corrected <= state.champion.score


def test_the_chart_of_a_whole_night_stays_small(finished_baseline, real_charts):
    paths = Workspace(finished_baseline.root).find(None)
    evidence = RunEvidence(paths, simulated_night(paths, 5000, 5000), Recipe())
    assert len(as_html_fragment(list(morning_view(evidence)))) < 500_000
