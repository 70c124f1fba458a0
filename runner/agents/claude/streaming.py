"""One request's stream, read in a thread of its own, and the tokens that it used however it ended."""

import contextlib
import threading
import time
from typing import Any

import anthropic

from runner.agents.claude.connection import SdkClient
from runner.agents.claude.failures import is_about_credentials
from runner.agents.claude.messages import Request, size_in_bytes
from runner.records.clock import awake_time
from runner.records.events import Tokens

_USUAL_BYTES_PER_TOKEN = 3
_MOST_TOKENS_A_SECOND = 100
"""Thinking is billed and may not be streamed, so a broken reply is estimated by its time."""


class StreamedRequest:
    """A request under way. It has a thread of its own, since a server that only pings holds a read open for ever."""

    def __init__(self, sdk: SdkClient, request: Request) -> None:
        self._request = request
        self.sent_at = awake_time()
        self.last_heard_at = self.sent_at
        self._reply_began_at = 0.0
        self.message: Any = None
        """The SDK's view of the reply, which grows as the stream is read. It is None until the reply begins."""
        self.error: Exception | None = None
        self.done = threading.Event()
        self.ended_by_itself = False
        """Whether the stream had ended, well or badly, before `close` was called."""
        self._is_closed = False
        self._open_stream = contextlib.ExitStack()
        threading.Thread(target=self._read, args=(sdk,), daemon=True).start()

    def close(self) -> None:
        """Stop reading, and drop the connection if it is still open."""
        self.ended_by_itself = self.done.is_set()
        self._is_closed = True
        with contextlib.suppress(Exception):
            self._open_stream.close()

    def tokens(self) -> tuple[Tokens, bool]:
        """Return the call's token counts, and whether they were estimated."""
        message = self.message
        if message is None:
            if _was_never_served(self.error):
                return Tokens(), False
            return Tokens(input=self._estimated_input()), True
        reported = _reported_tokens(message)
        has_input_count = bool(reported.input + reported.cache_read + reported.cache_write)
        if has_input_count and message.stop_reason:
            return reported, False
        searches_seen = sum(block.type == "server_tool_use" for block in list(message.content))
        estimates = {
            "input": reported.input if has_input_count else self._estimated_input(),
            "output": max(reported.output, self._estimated_output(message)),
            "searches": max(reported.searches, searches_seen),
        }
        return reported.model_copy(update=estimates), True

    def _read(self, sdk: SdkClient) -> None:
        try:
            with self._open_stream:
                stream = self._open_stream.enter_context(sdk.messages.stream(**self._request))
                for event in stream:
                    if self._is_closed:
                        return
                    self.last_heard_at = awake_time()
                    if event.type == "message_start":
                        # The time is set first, since another thread reads it as soon as there is a message.
                        self._reply_began_at = time.monotonic()
                        self.message = stream.current_message_snapshot
        except Exception as error:
            self.error = error
        finally:
            self.done.set()

    def _estimated_input(self) -> int:
        return size_in_bytes(self._request) // _USUAL_BYTES_PER_TOKEN

    def _estimated_output(self, message: Any) -> int:
        by_length = len(str(message.content)) // _USUAL_BYTES_PER_TOKEN
        # The server goes on writing while this process is frozen.
        by_time = (time.monotonic() - self._reply_began_at) * _MOST_TOKENS_A_SECOND
        max_tokens: int = self._request["max_tokens"]
        return min(int(max(by_length, by_time)), max_tokens)


def _was_never_served(error: Exception | None) -> bool:
    """Return whether the server refused a request or was never reached, so that nothing is billed."""
    if error is None:
        return False
    if is_about_credentials(error):
        return True
    # The cause comes from the SDK's HTTP library, as a ConnectError or a ConnectTimeout.
    return isinstance(error, anthropic.APIStatusError) or "Connect" in type(error.__cause__).__name__


def _reported_tokens(message: Any) -> Tokens:
    usage = getattr(message, "usage", None)
    return Tokens(
        input=_count(usage, "input_tokens"),
        output=_count(usage, "output_tokens"),
        cache_read=_count(usage, "cache_read_input_tokens"),
        cache_write=_count(usage, "cache_creation_input_tokens"),
        searches=_count(getattr(usage, "server_tool_use", None), "web_search_requests"),
    )


def _count(usage: object, name: str) -> int:
    """Return one of the server's counts, or 0 where it is missing or is no count."""
    count = getattr(usage, name, None)
    return max(count, 0) if isinstance(count, int) else 0
