"""When Claude is worth asking: not during an outage, and less and less often while it brings nothing new."""

import threading
import time

from runner.agents.claude.wire import Unavailable
from runner.agents.service import Closed, Service
from runner.contract.units import format_seconds
from runner.records.events import Noted, Warned

_FIRST_RETRY, _LONGEST_RETRY, _HICCUP = 0.5, 600.0, 5.0
_MISSES, _FIRST_REST = 3, 30.0


class Availability:
    def __init__(self, service: Service, closed: threading.Event) -> None:
        self._service, self._closed, self._lock = service, closed, threading.Lock()
        self._backoff = self._retry_at = 0.0
        self._outage_since: float | None = None
        self._misses = self._rests = 0
        self._rest_until = 0.0

    def absence(self) -> str:
        if self.is_out():
            return "Claude could not be reached"
        return "Claude had nothing new" if self.is_resting() else ""

    def is_out(self) -> bool:
        return self._outage_since is not None

    def is_resting(self) -> bool:
        return time.monotonic() < self._rest_until

    def await_turn(self) -> None:
        """After a failure, one request at a time finds out whether it is over."""
        while not self._closed.is_set():
            with self._lock:
                if (now := time.monotonic()) >= self._retry_at:
                    self._retry_at = now + self._backoff if self._backoff else 0
                    return
            self._closed.wait(0.05)
        raise Closed

    def failed(self, failure: Unavailable, began: float) -> None:
        with self._lock:
            is_second = bool(self._backoff)
            self._backoff = min(max(2 * self._backoff, _FIRST_RETRY), _LONGEST_RETRY)
            now, wait = time.monotonic(), max(self._backoff, failure.retry_after)
            self._retry_at = max(self._retry_at, now + wait)
            if self._outage_since is None and (is_second or now + wait - began > _HICCUP):
                self._outage_since = now
                reason = (
                    f"Claude cannot be reached: {failure}. The built-in agent carries on, "
                    f"and Claude is tried again in {format_seconds(wait)}, then less and less often."
                )
                self._service.record(Warned(rule="agent", reason=reason))

    def answered(self) -> None:
        with self._lock:
            if self._outage_since is not None:
                away = format_seconds(time.monotonic() - self._outage_since)
                self._service.record(Noted(text=f"Claude answers again, after {away}."))
            self._backoff = self._retry_at = 0.0
            self._outage_since = None

    def missed(self, why: str) -> None:
        """Each rest is twice the last, so an agent that is stuck for two days is asked about a dozen times."""
        with self._lock:
            if self.is_resting():
                return
            self._misses += 1
            if self._misses >= _MISSES:
                rest, now = _FIRST_REST * 2**self._rests, time.monotonic()
                self._misses, self._rests, self._rest_until = 0, self._rests + 1, now + rest
                reason = (
                    f"Claude brought nothing to measure {_MISSES} times running; the last time, {why}. The built-in "
                    f"agent carries on, and Claude is asked again in {format_seconds(rest)}, or after a nudge."
                )
                self._service.record(Warned(rule="agent", reason=reason))

    def refresh(self) -> None:
        """One of its proposals was measured, or a person has given it something new."""
        with self._lock:
            self._misses = self._rests = 0
            self._rest_until = 0.0
