"""One request through the SDK. Whatever the server does, it ends in time, with a reply or a cause, and its tokens."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NotRequired, TypedDict

import anthropic

from runner.agents.claude import failures
from runner.agents.claude.connection import SdkClient, SetupFault, connect, host_of
from runner.agents.claude.messages import MALFORMED_TOOL_CALL, ApiUnavailable, CallResult, Obstacle, Reply, Request
from runner.agents.claude.secrets import without_secrets
from runner.agents.claude.streaming import StreamedRequest
from runner.contract.agent_section import AgentSection
from runner.contract.units import format_seconds
from runner.records.clock import awake_time
from runner.records.events import Tokens

_SECONDS_BETWEEN_CHECKS = 0.05


class CallLabel(TypedDict):
    """What the log of requests says of a call, ahead of the request itself."""

    call: int
    role: str
    continues: NotRequired[int | None]
    """The previous call of the same conversation."""


@dataclass(frozen=True)
class CallOutcome:
    """How a request ended, and what it used."""

    result: CallResult
    tokens: Tokens
    estimated: bool
    """Whether the tokens are an estimate, for want of the server's own count."""
    is_logged: bool = True
    """Whether the request is in the log. It is not if there was no client to send it."""


class Transport:
    """The connection to the API. It logs each request before sending it, and retries nothing."""

    def __init__(self, settings: AgentSection, log: Callable[[str], None]) -> None:
        self._settings = settings
        self._log = log
        self._lock = threading.Lock()
        self._sdk: SdkClient | None = None
        self._under_way: set[StreamedRequest] = set()

    def open(self) -> SdkClient:
        """Return the SDK's client, which is made at its first use. That may raise a SetupFault."""
        with self._lock:
            if self._sdk is None:
                self._sdk = connect(self._settings)
            return self._sdk

    def close(self) -> None:
        if self._sdk is not None:
            self._sdk.close()

    def seconds_of_silence(self) -> float:
        """Return for how long none of the requests under way has heard from the server, or 0 if there are none."""
        return min((awake_time() - stream.last_heard_at for stream in list(self._under_way)), default=0)

    def send(
        self, request: Request, label: CallLabel, seconds: float, closed: threading.Event, messages_logged: int = 0
    ) -> CallOutcome:
        """Log a request and send it, and wait until it ends, the seconds are up or `closed` is set.

        `messages_logged` counts the messages that earlier requests of the same conversation have put in the log.
        """
        try:
            sdk = self.open()
        except SetupFault as fault:
            # A profile may be damaged in the night, and that must not end the run.
            failure = ApiUnavailable(fault.lack, failures.WAIT_FOR_A_PERSON, Obstacle.SETUP)
            return CallOutcome(failure, Tokens(), estimated=False, is_logged=False)
        host = host_of(sdk)
        self._log_request(request, host, label, messages_logged)
        stream = StreamedRequest(sdk, request)
        self._under_way.add(stream)
        try:
            while not stream.done.wait(_SECONDS_BETWEEN_CHECKS):
                if closed.is_set() or awake_time() >= stream.sent_at + seconds:
                    break
        finally:
            self._under_way.discard(stream)
            stream.close()
        result = _result(stream, host, seconds)
        tokens, estimated = stream.tokens()
        return CallOutcome(result, tokens, estimated)

    def _log_request(self, request: Request, host: str, label: CallLabel, messages_logged: int) -> None:
        """Log what a request adds to its conversation. The system prompt and the tools go with the first alone."""
        entry = {"at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "to": host, **label, **request}
        entry["messages"] = request["messages"][messages_logged:]
        if messages_logged:
            entry.pop("system", None)
            entry.pop("tools", None)
        self._log(without_secrets(json.dumps(entry, ensure_ascii=False)))


def _result(stream: StreamedRequest, host: str, seconds: float) -> CallResult:
    message = stream.message
    error = stream.error
    if message is not None and message.stop_reason:
        content = [block.to_dict(mode="json", exclude_none=True, warnings=False) for block in message.content]
        return Reply(content, message.stop_reason if _is_storable(message) else MALFORMED_TOOL_CALL)
    if isinstance(error, anthropic.APIStatusError):
        return failures.failure_of_status(error)
    if error is not None and message is None and failures.is_about_credentials(error):
        return failures.failure_of_credentials(error)
    if isinstance(error, ValueError) and message is not None:
        # A tool's input was not JSON.
        return Reply([], MALFORMED_TOOL_CALL)
    if not stream.ended_by_itself or isinstance(error, anthropic.APITimeoutError):
        return ApiUnavailable(f"it gave no whole answer in {format_seconds(seconds)}")
    if isinstance(error, anthropic.APIConnectionError):
        return ApiUnavailable(f"the connection to {host} failed")
    return ApiUnavailable("its answer broke off")


def _is_storable(message: Any) -> bool:
    """Return whether the journal can hold a reply. It refuses NaN and half a character, which the SDK accepts."""
    try:
        parts = [getattr(block, "input", None) or getattr(block, "text", "") for block in message.content]
        json.dumps(parts, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return False
    return True
