"""The requests that the Messages API is documented to refuse, for the scripted server."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "cache_control", "thinking"}
_FIELDS |= {"metadata", "output_config", "stop_sequences", "service_tier"}
_SEARCH_TOOLS = {
    "anthropic": ("web_search_20250305", "web_search_20260318"),
    "bedrock": (),
    "vertex": ("web_search_20250305",),
    "foundry": ("web_search_20250305",),
}
_BLOCKS = {
    "text": {"text", "citations"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
    "server_tool_use": {"id", "name", "input", "caller"},
    "web_search_tool_result": {"tool_use_id", "content", "caller"},
}


def blocks_of(message: Json) -> list[Json]:
    """Return a message's content as blocks, even if it is plain text."""
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def unmarked(block: Json) -> Json:
    """Return a block without its mark for the cache, which may move without that being an edit."""
    return {key: value for key, value in block.items() if key != "cache_control"}


def signature(request: Json, turns: int) -> str:
    """Return a hash that binds a thinking block to all that came before it, so that any edit shows."""
    messages = [[message["role"], *map(unmarked, blocks_of(message))] for message in request["messages"][:turns]]
    before = [request.get("system"), request.get("tools"), messages]
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def faults(request: Json, provider: str) -> Iterator[str]:
    """Yield each reason for which the API would refuse the request."""
    fields = _FIELDS | {"anthropic_version"} if provider in ("bedrock", "vertex") else _FIELDS
    if provider == "bedrock":
        fields = fields - {"cache_control"}
    yield from (f"{name}: extra inputs are not permitted" for name in request.keys() - fields)
    if not 0 < request["max_tokens"] <= (128_000 if request.get("stream") else 21_333):
        yield "max_tokens is out of range"
    if request.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "this model does not take a forced tool_choice"
    if request.get("thinking", {}).get("type") in ("disabled", "enabled"):
        yield "this model does not take disabled or budgeted thinking"
    if json.dumps(request).count('"cache_control": {') > 4:
        yield "at most 4 blocks may have cache_control"
    yield from _tool_faults(request.get("tools", []), provider)
    yield from _message_faults(request)


def _tool_faults(tools: list[Json], provider: str) -> Iterator[str]:
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tool names must be unique"
    for tool in tools:
        schema = tool.get("input_schema", {})
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"]):
            yield "a tool's name is not valid"
        if "type" in tool and (tool["type"] not in _SEARCH_TOOLS[provider] or tool["name"] != "web_search"):
            yield "a server tool is not known"
        if "type" not in tool and (schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf"}):
            yield "input_schema must be an object"
        if '"nullable"' in json.dumps(schema):
            yield "nullable is not supported in a schema"


def _message_faults(request: Json) -> Iterator[str]:
    messages = request["messages"]
    awaited = []
    if messages[0]["role"] != "user":
        yield "the first message must be the user's"
    is_paused_search = any(block["type"] == "server_tool_use" for block in blocks_of(messages[-1]))
    if messages[-1]["role"] != "user" and not is_paused_search:
        yield "this model does not take a prefilled answer"
    for turn, message in enumerate(messages):
        blocks = blocks_of(message)
        if not blocks:
            yield "a message is empty"
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if answered != awaited or any(block["type"] != "tool_result" for block in blocks[: len(awaited)]):
            yield "each tool_use needs its tool_result at the start of the next message"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks:
            if block.keys() - _BLOCKS.get(block["type"], set()) - {"type", "cache_control"}:
                yield f"a {block['type']} block has extra inputs"
            if (block["type"] == "text" and not block["text"].strip()) or block.get("content") == "":
                yield "a text is empty"
            if block["type"] == "thinking" and block["signature"] != signature(request, turn):
                yield "what came before a thinking block was edited"
