"""A Messages API on loopback whose answers come from a script. It streams, caches and bills like the real one."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import api_dialects
from api_rules import Json, blocks_of, faults, signature, unmarked

KEY = "dummy-key-for-loopback"
MODELS = ("claude-opus-5-6", "claude-sonnet-5-6")
DOLLARS = {"input_tokens": 4, "output_tokens": 20, "cache_creation_input_tokens": 5, "cache_read_input_tokens": 0.4}


@dataclass
class Reply:
    """An answer that the server streams."""

    content: list[Json] = field(default_factory=list)
    stop: str | None = "end_turn"
    """None closes the stream early."""
    usage: Json = field(default_factory=dict)
    then: str = ""
    """In place of the end: `overload`, or `pings` for ever."""


@dataclass
class Refusal:
    """An HTTP error that the server sends in place of an answer."""

    status: int
    """0 drops the connection."""
    kind: str = "api_error"
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)
    code: str | None = None


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply([{"type": "text", "text": ""}, {"type": "tool_use", "name": tool, "input": arguments}], "tool_use")


def say(text: str, stop: str | None = "end_turn") -> Reply:
    return Reply([{"type": "text", "text": text}], stop)


@dataclass
class Asked:
    """A request that the server got."""

    body: Json
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def role(self) -> str:
        found = re.search(r"You are the (\w+)\.", self.body.get("system", ""))
        return found[1].lower() if found else "greeting"

    @property
    def turn(self) -> int:
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def brief(self) -> str:
        return "".join(block["text"] for block in blocks_of(self.body["messages"][0])[:-1])

    @property
    def task(self) -> str:
        return str(blocks_of(self.body["messages"][0])[-1]["text"])

    @property
    def idea(self) -> str:
        return re.findall(r"Name: (\w+)", self.task)[0]

    @property
    def last(self) -> str:
        """The text of the last message, or of the tool results in it."""
        blocks = blocks_of(self.body["messages"][-1])
        return "\n".join(str(block.get("content") or block.get("text")) for block in blocks)


class Server(ThreadingHTTPServer):
    """Answers each valid request by its script, and keeps the requests, their faults and the bill."""

    daemon_threads = True

    def __init__(self, script: Callable[[Asked], Reply | Refusal], provider: str = "anthropic") -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.provider = provider
        self.key: str | None = KEY
        self.account_fault: Refusal | None = None
        """While it is set, it is the answer to every request, the greeting included."""
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}" + ("/anthropic" if provider == "foundry" else "")
        self.asked: list[Asked] = []
        self.faults: list[str] = []
        self.billed = 0.0
        self.cached: set[str] = set()
        self.lock = threading.Lock()

    def __enter__(self) -> "Server":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def usage_for(self, body: Json, reply: Reply) -> Json:
        """Bill a request at four characters to a token. The longest marked prefix seen before is a cache read."""
        prefix = json.dumps([body.get("tools"), body.get("system")])
        marked = []
        for message in body["messages"]:
            for block in blocks_of(message):
                prefix += json.dumps(unmarked(block))
                if "cache_control" in block:
                    marked.append(prefix)
        if "cache_control" in body:
            marked.append(prefix)
        with self.lock:
            read = max((len(known) for known in self.cached if marked and marked[-1].startswith(known)), default=0)
            written = len(marked[-1]) - read if marked else 0
            self.cached.update(marked)
            usage = {
                "input_tokens": (len(prefix) - read - written) // 4 + 1,
                "cache_read_input_tokens": read // 4,
                "cache_creation_input_tokens": written // 4,
                "output_tokens": min(len(json.dumps(reply.content)) // 4 + 20, body["max_tokens"]),
            } | reply.usage
            searches = (usage.get("server_tool_use") or {}).get("web_search_requests", 0)
            self.billed += sum((usage[name] or 0) * price for name, price in DOLLARS.items()) / 1e6 + searches / 100
        return usage


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, *_: object) -> None: ...

    def do_POST(self) -> None:
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model = api_dialects.model_asked_for(provider, self.path, body)
        # Bedrock is asked for a stream by its path.
        body = {"model": model, "stream": provider == "bedrock"} | body
        asked = Asked(body, {name.lower(): value for name, value in self.headers.items()})
        self.server.asked.append(asked)
        answer: Reply | Refusal
        if (key := api_dialects.credential(provider, asked.headers)) != self.server.key:
            answer = Refusal(401, "authentication_error", f"invalid key: {key}")
        elif provider == "bedrock" and model not in [f"global.anthropic.{name}" for name in MODELS]:
            answer = Refusal(400, message="The provided model identifier is invalid.")
        elif provider != "bedrock" and model not in MODELS:
            answer = Refusal(404, "not_found_error", f"model: {body['model']}")
        elif self.server.account_fault:
            answer = self.server.account_fault
        elif found := list(faults(body, provider)):
            self.server.faults += found
            answer = Refusal(400, "invalid_request_error", found[0])
        else:
            answer = say("OK") if asked.role == "greeting" else self.server.script(asked)
        with contextlib.suppress(ConnectionError):
            if isinstance(answer, Refusal):
                self._refuse(answer)
            else:
                self._stream(body, answer)

    def _refuse(self, refusal: Refusal) -> None:
        if not refusal.status:
            return
        self.send_response(refusal.status)
        for name, value in {"content-type": "application/json", **refusal.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        error = api_dialects.error_body(
            self.server.provider, refusal.status, refusal.kind, refusal.message, refusal.code
        )
        self.wfile.write(json.dumps(error).encode())

    def _stream(self, body: Json, reply: Reply) -> None:
        self.send_response(200)
        self.send_header("content-type", api_dialects.content_type_of_stream(self.server.provider))
        self.end_headers()
        for event in self._events(body, reply):
            self.wfile.write(api_dialects.encoded_event(self.server.provider, event))

    def _events(self, body: Json, reply: Reply) -> Iterator[Json]:
        usage = self.server.usage_for(body, reply)
        message = {"id": "msg", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        yield {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}
        thinking = {"type": "thinking", "thinking": "", "signature": signature(body, len(body["messages"]))}
        for index, block in enumerate([thinking, *reply.content]):
            if block["type"].endswith("tool_use"):
                text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
                start = {"id": f"toolu_{time.monotonic_ns()}"} | block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": part} for part in (text[:9], text[9:])]
            elif block["type"] == "text":
                start = block | {"text": ""}
                deltas = [{"type": "text_delta", "text": block["text"]}]
            else:
                start = block
                deltas = []
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        while reply.then == "pings" and not self.server.closing.wait(0.1):
            yield {"type": "ping"}
        if reply.then == "overload":
            yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        elif reply.stop and not reply.then:
            yield {"type": "message_delta", "delta": {"stop_reason": reply.stop}, "usage": usage}
            yield {"type": "message_stop"}
