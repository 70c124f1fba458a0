"""When Claude is worth asking: not during an outage, and less and less often while it brings nothing new."""

import threading

from runner.agents.claude.messages import ApiUnavailable, Obstacle
from runner.agents.service import AgentService, ServiceClosed
from runner.contract.units import format_seconds
from runner.records.clock import awake_time
from runner.records.events import Noted, Warned

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 600.0
_SECONDS_THAT_MAKE_AN_OUTAGE = 5.0
"""A single failure is an outage only if it holds its request up for longer than this."""
_SECONDS_BETWEEN_CHECKS = 0.05
_MISSES_BEFORE_A_REST = 3
_FIRST_REST_SECONDS = 30.0


class Availability:
    """What all of Claude's threads know of outages of the API, and of rests after work that came to nothing."""

    def __init__(self, service: AgentService, closed: threading.Event) -> None:
        self._service = service
        self._closed = closed
        self._lock = threading.Lock()
        self._backoff_seconds = 0.0
        self._retry_at = 0.0
        self._outage_since: float | None = None
        self._obstacles_reported: set[Obstacle | None] = set()
        self._misses = 0
        self._rests = 0
        self._rest_until = 0.0

    def absence(self) -> str:
        """Return why Claude is not being asked, or an empty text if it is."""
        if self.is_in_outage():
            return "Claude could not be reached"
        if self.is_resting():
            return "Claude had nothing new"
        return ""

    def is_in_outage(self) -> bool:
        return self._outage_since is not None

    def is_resting(self) -> bool:
        return awake_time() < self._rest_until

    def await_turn(self) -> None:
        """Wait until a request may be sent. After a failure, one request at a time finds out whether it is over."""
        while not self._closed.is_set():
            with self._lock:
                now = awake_time()
                if now >= self._retry_at:
                    self._retry_at = now + self._backoff_seconds if self._backoff_seconds else 0
                    return
            self._closed.wait(_SECONDS_BETWEEN_CHECKS)
        raise ServiceClosed

    def note_failure(self, failure: ApiUnavailable, began: float) -> None:
        """Double the wait before the next request, and warn of an outage. The failed one `began` at that time.

        It warns again only if something new turns out to be in the way, which a person must mend.
        """
        with self._lock:
            has_failed_before = bool(self._backoff_seconds)
            self._backoff_seconds = min(
                max(2 * self._backoff_seconds, _FIRST_BACKOFF_SECONDS), _LONGEST_BACKOFF_SECONDS
            )
            now = awake_time()
            wait = max(self._backoff_seconds, failure.retry_after)
            self._retry_at = max(self._retry_at, now + wait)
            is_outage = has_failed_before or now + wait - began > _SECONDS_THAT_MAKE_AN_OUTAGE
            if is_outage and failure.obstacle not in self._obstacles_reported:
                self._obstacles_reported |= {None, failure.obstacle}
                if self._outage_since is None:
                    self._outage_since = now
                reason = (
                    f"Claude cannot be reached: {failure}. The built-in agent carries on, "
                    f"and Claude is tried again in {format_seconds(wait)}, then less and less often."
                )
                self._service.record(Warned(rule="agent", reason=reason))

    def note_answer(self) -> None:
        """End any backoff and any outage, since the server has answered."""
        with self._lock:
            if self._outage_since is not None:
                time_away = format_seconds(awake_time() - self._outage_since)
                self._service.record(Noted(text=f"Claude answers again, after {time_away}."))
            self._backoff_seconds = 0.0
            self._retry_at = 0.0
            self._outage_since = None
            self._obstacles_reported = set()

    def note_miss(self, why: str) -> None:
        """Count a piece of work that brought nothing to measure, and begin a rest after a few in a row.

        Each rest is twice the last, so an agent that is stuck for two days is asked about a dozen times.
        """
        with self._lock:
            if self.is_resting():
                return
            self._misses += 1
            if self._misses < _MISSES_BEFORE_A_REST:
                return
            rest_seconds = _FIRST_REST_SECONDS * 2**self._rests
            self._misses = 0
            self._rests += 1
            self._rest_until = awake_time() + rest_seconds
            reason = (
                f"Claude brought nothing to measure {_MISSES_BEFORE_A_REST} times running; the last time, {why}. "
                "The built-in agent carries on, "
                f"and Claude is asked again in {format_seconds(rest_seconds)}, or after a nudge."
            )
            self._service.record(Warned(rule="agent", reason=reason))

    def forget_misses(self) -> None:
        """End any rest, since one of Claude's proposals was measured, or a person has given it something new."""
        with self._lock:
            self._misses = 0
            self._rests = 0
            self._rest_until = 0.0
