"""One role's turns, from the brief until it calls its closing tool. Nothing that was sent is ever edited."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, ValidationError

from runner.agents.claude.client import Client, Tab, Thread
from runner.agents.claude.wire import GARBLED, Reply, Request
from runner.agents.service import Answer
from runner.contract.documents import explain
from runner.errors import suggestion
from runner.records.events import Searched, WebSource

Block = dict[str, Any]

_TURNS, _CALLS_IN_A_TURN, _SLIPS = 14, 6, 2
_CACHED = {"cache_control": {"type": "ephemeral"}}
_SEARCH = {"type": "web_search_20260318", "name": "web_search", "max_uses": 2, "allowed_callers": ["direct"]}
_SLIPS_IN_WORDS = {
    "max_tokens": ("its answer was cut off", "Your last answer ran out of room and was dropped. Be briefer."),
    GARBLED: ("its tool call was malformed", "Your last tool call was malformed and was dropped. Send it again."),
}


class GaveUp(Exception):
    """The conversation ended without its closing tool."""

    def __init__(self, why: str, too_long: bool = False) -> None:
        super().__init__(why)
        self.too_long = too_long


@dataclass(frozen=True)
class CallableTool:
    name: str
    arguments: type[BaseModel]
    """Its docstring describes the tool."""
    run: Callable[[Any], Answer | None]
    """None ends the conversation."""

    def as_json(self) -> Block:
        schema = self.arguments.model_json_schema()
        return {"name": self.name, "description": schema.pop("description"), "input_schema": schema}


def prompt(*names: str) -> str:
    return "\n".join(files("runner.agents").joinpath(name).read_text(encoding="utf-8") for name in names)


class Conversation:
    def __init__(
        self,
        client: Client,
        role: str,
        pages: Sequence[str],
        task: str,
        tools: Sequence[CallableTool],
        tab: Tab,
        on_search: Callable[[Searched], None] | None = None,
    ) -> None:
        """`pages` are cached for the role's next conversation. The last tool is the closing one."""
        self._client, self._thread, self._on_search = client, Thread(role, tab), on_search
        self._tools, self._closing = {tool.name: tool for tool in tools}, tools[-1].name
        guides = ["guides/features.md"] if role in ("planner", "developer", "reviewer") else []
        self._fixed: Request = {
            "system": prompt("claude/prompts/team.md", f"claude/prompts/{role}.md", *guides),
            "tools": [tool.as_json() for tool in tools] + ([_SEARCH] if on_search else []),
            **({"tool_choice": {"type": "any"}} if client.settings.force_tools else {}),
            **_CACHED,
        }
        opening = [*({"type": "text", "text": page, **_CACHED} for page in pages), {"type": "text", "text": task}]
        self._messages: list[Block] = [{"role": "user", "content": opening}]
        self._queries: list[str] = []

    def run(self) -> None:
        slips = 0
        for turns_left in reversed(range(_TURNS)):
            reply = self._client.call(self._fixed | {"messages": list(self._messages)}, self._thread)
            self._note_searches(reply)
            if reply.stop == "refusal":
                raise GaveUp("it declined to answer")
            if reply.stop == "model_context_window_exceeded":
                raise GaveUp("the conversation outgrew its context window", too_long=True)
            calls = [block for block in reply.content if block.get("type") == "tool_use"]
            # A reply that was cut may hold half a tool call, or thinking with no signature, so it is dropped whole.
            if (slip := _SLIPS_IN_WORDS.get(reply.stop)) is None:
                # The API refuses an empty text, and an empty turn.
                if content := [b for b in reply.content if b.get("type") != "text" or b.get("text", "").strip()]:
                    self._messages.append({"role": "assistant", "content": content})
                if calls:
                    if (results := self._results(calls, turns_left)) is None:
                        return
                    self._messages.append({"role": "user", "content": results})
                    continue
                if reply.stop == "pause_turn":
                    continue
                slip = ("it answered without calling a tool", f"The run goes on. Finish by calling `{self._closing}`.")
            if (slips := slips + 1) >= _SLIPS + (reply.stop in _SLIPS_IN_WORDS):
                raise GaveUp(slip[0])
            self._messages.append({"role": "user", "content": [{"type": "text", "text": slip[1]}]})
        raise GaveUp(f"it had not finished after {_TURNS} turns")

    def _results(self, calls: list[Block], turns_left: int) -> list[Block] | None:
        results = []
        for number, call in enumerate(calls):
            answer = self._answer(call) if number < _CALLS_IN_A_TURN else Answer("Too many calls at once.", ok=False)
            if answer is None:
                return None
            hurry = f"\n\nTurns left: {turns_left}. Call `{self._closing}` now." if turns_left <= 5 else ""
            result = {"tool_use_id": call.get("id"), "content": answer.text + hurry, "is_error": not answer.ok}
            results.append({"type": "tool_result", **result})
        return results

    def _answer(self, call: Block) -> Answer | None:
        if (tool := self._tools.get(name := str(call.get("name")))) is None:
            return Answer(f'There is no tool "{name}". {suggestion(name, self._tools)}', ok=False)
        try:
            arguments = tool.arguments.model_validate(call.get("input"))
        except ValidationError as error:
            return Answer(f"The input is not valid: {explain(error, tool.arguments)}", ok=False)
        return tool.run(arguments)

    def _note_searches(self, reply: Reply) -> None:
        uses = [block for block in reply.content if block.get("type") == "server_tool_use"]
        self._queries += [str(dict(block.get("input") or {}).get("query", ""))[:500] for block in uses]
        results = [block.get("content") for block in reply.content if block.get("type") == "web_search_tool_result"]
        if results and self._on_search:
            pages = [page for found in results if isinstance(found, list) for page in found]
            titles = {str(page.get("url"))[:500]: str(page.get("title"))[:200] for page in pages}
            sources = tuple(WebSource(title=title, url=url) for url, title in titles.items())
            self._on_search(Searched(queries=tuple(self._queries), sources=sources[:30]))
            self._queries = []
