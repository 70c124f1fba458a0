"""The morning view's sums and its outlook, on simulated journals."""

from datetime import UTC, datetime, timedelta

import pytest
from long_night import SECONDS_FOR_A_ROUND, simulated_events

from runner.journal.replay import load_state
from runner.journal.timeline import round_ends
from runner.records.recipe import Recipe
from runner.records.workspace import Workspace
from runner.reports import night
from runner.reports.evidence import RunEvidence
from runner.reports.html_rendering import as_html_fragment
from runner.reports.morning import morning_view


def line(seconds, event, **fields):
    return {"at": (datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat(), "event": event} | fields


def simulated_night(project, rounds, last_gain_at):
    paths = Workspace(project.root).find(None)
    state = load_state(paths)
    for event in list(simulated_events(state, rounds, last_gain_at)):
        state.apply(event)
    lines = [line(0, "started"), *(line(9 + SECONDS_FOR_A_ROUND * number, "round") for number in range(rounds + 1))]
    return RunEvidence(paths, state, Recipe(), lines)


def test_the_clock_counts_reading_the_data_and_neither_a_suspension_nor_a_freeze():
    lines = [
        line(0, "started"),
        line(10, "round"),
        line(15, "suspended", elapsed=20),
        line(5000, "resumed"),
        line(5010, "round"),
        line(8020, "round"),
        line(8020, "note", seconds_frozen=3000),
        line(8030, "round"),
        # The supervisor was killed here.
        line(9000, "resumed"),
        line(9010, "round"),
    ]
    assert round_ends(lines) == [15, 30, 40, 50, 60]


@pytest.mark.parametrize(
    ("rounds", "last_gain_at", "answer"),
    [(3000, 200, "Probably not."), (3000, 3000, "It may, since"), (30, 5, "It is too early to tell.")],
)
def test_the_outlook_follows_when_the_gains_came(finished_baseline, rounds, last_gain_at, answer):
    evidence = simulated_night(finished_baseline, rounds, last_gain_at)
    state = evidence.state
    assert answer in as_html_fragment(list(morning_view(evidence)))
    gain = state.champion.score - state.rounds[0].score
    assert sum(account.gain for account in night.idea_accounts(state).values()) == pytest.approx(gain)
    seconds = night.seconds_by_work(state, evidence.round_ends)
    assert sum(seconds.values()) == pytest.approx(9 + rounds * SECONDS_FOR_A_ROUND, abs=0.1)
    assert state.rounds[0].score <= night.corrected_scores(state)[state.champion.round] <= state.champion.score


def test_the_chart_of_a_whole_night_stays_small(finished_baseline, real_charts):
    assert len(as_html_fragment(list(morning_view(simulated_night(finished_baseline, 5000, 5000))))) < 500_000
