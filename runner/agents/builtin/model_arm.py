"""The language model as one more arm of the search. The other arms cost time, and this one costs dollars."""

from runner.agents.builtin.track_record import TrackRecord
from runner.records.brief import Brief
from runner.records.events import is_arm_of_the_library

_PRIOR = 0.6
_LATEST_TRIES_OF_THE_SEARCH = 12
_PRIOR_OF_THE_SEARCH = 0.4
_HEAD_START = 0.15
"""The model may spend as if this share of the run's time had passed at its start, since reading comes before gains."""
_LEAST_PACE = 0.25
_MOST_PACE = 4.0


def dollars_due(brief: Brief, share_of_time: float) -> float:
    """Return what the model may have spent by now.

    As with any arm, its share follows the square of its promise. While it earns what the search's own features do, it
    spends its cap at the pace at which they spend the run's time.
    """
    record = TrackRecord(brief, by_the_clock=True)
    of_the_model = [one for one in record.tries if one.round and one.round.draft and one.round.is_from_outside]
    of_the_search = [one for one in record.tries if one.arm and not is_arm_of_the_library(one.arm)]
    promise = record.promise_of(of_the_model, _PRIOR)
    rival = record.promise_of(of_the_search[-_LATEST_TRIES_OF_THE_SEARCH:], _PRIOR_OF_THE_SEARCH)
    pace = min(max((promise / rival) ** 2, _LEAST_PACE), _MOST_PACE)
    return brief.contract.resources.max_cost_usd * pace * (_HEAD_START + share_of_time)
