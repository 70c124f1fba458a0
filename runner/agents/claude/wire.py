"""One request through the SDK. Whatever the server does, it ends in time, with a reply or a cause, and its tokens."""

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import anthropic

from runner.contract.agent_section import KEY_VARIABLE, AgentSection
from runner.contract.units import format_seconds
from runner.records.events import Tokens
from runner.records.text import one_line

Request = dict[str, Any]

GARBLED = "schema_enforcement_failed"
_FASTEST_OUTPUT = 100
"""Tokens a second. Thinking is billed and may not be streamed, so a broken reply is estimated by its time."""
_NEEDS_A_PERSON, _SPEND_CAP = 300.0, 3600.0


@dataclass(frozen=True)
class Reply:
    content: list[dict[str, Any]]
    stop: str


class Unavailable(Exception):
    """The same request may work later."""

    def __init__(self, why: str, retry_after: float = 0, status: int | None = None) -> None:
        super().__init__(why)
        self.retry_after, self.status = retry_after, status


class Rejected(Exception):
    """The same request will never work."""

    def __init__(self, why: str, too_long: bool) -> None:
        super().__init__(why)
        self.too_long = too_long


@dataclass(frozen=True)
class Outcome:
    result: Reply | Unavailable | Rejected
    tokens: Tokens
    estimated: bool


def size_of(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


class Wire:
    def __init__(self, settings: AgentSection, log: Callable[[str], None]) -> None:
        self._settings, self._log = settings, log
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        # With no key of its own, the SDK would look for one on disk. Its retries would not be counted against the
        # cap, and would obey a Retry-After of weeks.
        self._client = anthropic.Anthropic(
            api_key=self._key or "none",
            base_url=settings.address,
            max_retries=0,
            timeout=anthropic.Timeout(settings.timeout, connect=10),
            open_telemetry=False,
        )
        self._flights: set[_Flight] = set()

    def close(self) -> None:
        self._client.close()

    def silence(self) -> float:
        """For how long none of the requests under way has had a word."""
        return min((time.monotonic() - flight.heard for flight in list(self._flights)), default=0)

    def send(
        self, request: Request, about: dict[str, Any], logged: int, seconds: float, closed: threading.Event
    ) -> Outcome:
        """`logged` counts the messages that an earlier request of this conversation has put in the log."""
        new = {key: value for key, value in request.items() if not logged or key not in ("system", "tools")}
        entry = {"at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "to": self._settings.host, **about, **new}
        self._log(self._without_key(json.dumps(entry | {"messages": request["messages"][logged:]}, ensure_ascii=False)))
        flight = _Flight(self._client, request)
        self._flights.add(flight)
        try:
            while not flight.done.wait(0.05) and not closed.is_set() and time.monotonic() < flight.began + seconds:
                pass
        finally:
            self._flights.discard(flight)
            flight.abandon()
        result = self._result(flight, seconds)
        return Outcome(result, *_tokens(flight, request))

    def _result(self, flight: "_Flight", seconds: float) -> Reply | Unavailable | Rejected:
        message, error = flight.message, flight.error
        if message is not None and message.stop_reason:
            content = [block.to_dict(mode="json", exclude_none=True, warnings=False) for block in message.content]
            return Reply(content, message.stop_reason if _is_storable(message) else GARBLED)
        if isinstance(error, anthropic.APIStatusError):
            return self._refusal(error)
        if isinstance(error, ValueError) and message is not None:  # A tool's input that is not JSON.
            return Reply([], GARBLED)
        if not flight.finished or isinstance(error, anthropic.APITimeoutError):
            return Unavailable(f"it gave no whole answer in {format_seconds(seconds)}")
        if isinstance(error, anthropic.APIConnectionError):
            return Unavailable(f"the connection to {self._settings.host} failed")
        return Unavailable("its answer broke off")

    def _refusal(self, error: anthropic.APIStatusError) -> Unavailable | Rejected:
        status = error.status_code
        said = one_line(self._without_key(str(error.api_message or error.type or "no reason given")))[:300].rstrip(".")
        why = f"{'its answer broke off' if status == 200 else f'the server answered {status}'} ({said})"
        why = why.encode(errors="replace").decode()
        if status in (400, 413, 422):
            return Rejected(why, status == 413 or any(words in said.lower() for words in ("too long", "context")))
        wait = _NEEDS_A_PERSON if status in (401, 402, 403, 404) else 0.0
        with contextlib.suppress(ValueError):
            wait = max(wait, float(error.response.headers.get("retry-after", 0)))
        return Unavailable(
            why, _SPEND_CAP if "spend_limit" in (error.error_code or "") else min(wait, _SPEND_CAP), status
        )

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[the key]") if len(self._key) >= 8 else text


class _Flight:
    """The request has a thread of its own, since a server that sends only pings holds a read open for ever."""

    def __init__(self, client: anthropic.Anthropic, request: Request) -> None:
        self.began = self.heard = time.monotonic()
        self.answering_since = 0.0
        self.message: Any = None
        self.error: Exception | None = None
        self.done, self.finished = threading.Event(), False
        self._abandoned, self._stream = False, contextlib.ExitStack()
        threading.Thread(target=self._fly, args=(client, request), daemon=True).start()

    def abandon(self) -> None:
        self.finished, self._abandoned = self.done.is_set(), True
        with contextlib.suppress(Exception):
            self._stream.close()

    def _fly(self, client: anthropic.Anthropic, request: Request) -> None:
        try:
            with self._stream:
                stream = self._stream.enter_context(client.messages.stream(**request))
                for event in stream:
                    if self._abandoned:
                        return
                    self.heard = time.monotonic()
                    if event.type == "message_start":
                        self.message, self.answering_since = stream.current_message_snapshot, self.heard
        except Exception as error:
            self.error = error
        finally:
            self.done.set()


def _is_storable(message: Any) -> bool:
    """The SDK's parser takes NaN and half a character, and the journal does not."""
    try:
        parts = [getattr(block, "input", None) or getattr(block, "text", "") for block in message.content]
        json.dumps(parts, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return False
    return True


def _tokens(flight: _Flight, request: Request) -> tuple[Tokens, bool]:
    """And whether they are an estimate."""
    message, error = flight.message, flight.error
    if message is None:
        refused = isinstance(error, anthropic.APIStatusError) or "Connect" in type(error and error.__cause__).__name__
        return Tokens(input=0 if refused else size_of(request) // 3), not refused
    usage = getattr(message, "usage", None)

    def count(name: str, within: Any = usage) -> int:
        return max(found, 0) if isinstance(found := getattr(within, name, None), int) else 0

    tokens = Tokens(
        input=count("input_tokens"),
        output=count("output_tokens"),
        cache_read=count("cache_read_input_tokens"),
        cache_write=count("cache_creation_input_tokens"),
        searches=count("web_search_requests", getattr(usage, "server_tool_use", None)),
    )
    is_counted = bool(tokens.input + tokens.cache_read + tokens.cache_write)
    if is_counted and message.stop_reason:
        return tokens, False
    written = max(len(str(message.content)) // 3, (time.monotonic() - flight.answering_since) * _FASTEST_OUTPUT)
    guess = {
        "input": tokens.input if is_counted else size_of(request) // 3,
        "output": max(tokens.output, min(int(written), request["max_tokens"])),
        "searches": max(tokens.searches, sum(block.type == "server_tool_use" for block in list(message.content))),
    }
    return tokens.model_copy(update=guess), True
