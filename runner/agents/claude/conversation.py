"""One role's turns, from the brief until it calls its closing tool. Nothing that was sent is ever edited."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from runner.agents.claude.client import CallChain, ClaudeClient, WorkCost
from runner.agents.claude.messages import MALFORMED_TOOL_CALL, ContentBlock, Reply, Request
from runner.agents.claude.web_search import SearchOutcome, SearchReader, search_tool
from runner.agents.guide import read_guides
from runner.agents.service import AgentService, ToolAnswer
from runner.agents.tools import CallableTool, call_tool
from runner.contract.providers import PROVIDERS
from runner.records.brief import Brief

_MOST_TURNS = 14
_TURNS_LEFT_TO_HURRY = 5
_MOST_CALLS_IN_A_TURN = 6

_ROLES_WITH_THE_FEATURE_GUIDE = ("planner", "developer", "reviewer")
_CACHED = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True)
class _Mistake:
    """A reply that is of no use, but after which the model may still do its work."""

    why: str
    """What the journal says if the conversation is given up for it."""
    correction: str
    """What the model is told."""
    gives_up_at: int
    """The conversation is given up if this brings its mistakes of any kind to this many."""


# Such a reply may hold half a tool call, or thinking with no signature, so it is dropped whole.
_MISTAKES_BY_STOP_REASON = {
    "max_tokens": _Mistake(
        why="its answer was cut off",
        correction="Your last answer ran out of room and was dropped. Be briefer.",
        gives_up_at=3,
    ),
    MALFORMED_TOOL_CALL: _Mistake(
        why="its tool call was malformed",
        correction="Your last tool call was malformed and was dropped. Send it again.",
        gives_up_at=3,
    ),
}


class GaveUp(Exception):
    """The conversation ended without its closing tool."""

    def __init__(self, why: str, too_long: bool = False) -> None:
        super().__init__(why)
        self.too_long = too_long
        """Whether it outgrew the context window, so that a shorter brief may help."""


@dataclass(frozen=True)
class RoleContext:
    """All that a role has for one piece of work."""

    client: ClaudeClient
    service: AgentService
    brief: Brief
    """The brief as it stood when the work began."""
    lasting_page: str
    """The part of the brief, in words, that seldom changes."""
    current_page: str
    """The rest of the brief, in words."""
    cost: WorkCost


class Conversation:
    """One role's exchange with the model about one task."""

    def __init__(
        self,
        context: RoleContext,
        role: str,
        task: str,
        tools: Sequence[CallableTool],
        *,
        shows_current_page: bool = True,
        on_search: Callable[[SearchOutcome], None] | None = None,
    ) -> None:
        """The last of the tools is the closing one. Web search is offered too if there is an `on_search`."""
        self._client = context.client
        self._provider = PROVIDERS[context.client.settings.provider]
        self._chain = CallChain(role, context.cost)
        self._tools = {tool.name: tool for tool in tools}
        self._closing_tool = tools[-1].name
        self._on_search = on_search
        self._fixed_part = self._fixed_part_of_requests(role)
        pages = [context.lasting_page]
        if shows_current_page:
            pages.append(context.current_page)
        # The pages are cached for the role's next conversation.
        opening = [_text_block(page) | _CACHED for page in pages]
        self._messages: list[dict[str, Any]] = [{"role": "user", "content": [*opening, _text_block(task)]}]
        self._mistakes = 0
        self._searches = SearchReader()

    def run(self) -> None:
        """Take turns until a tool ends the conversation, or raise GaveUp."""
        for turns_left in reversed(range(_MOST_TURNS)):
            reply = self._ask()
            if mistake := _MISTAKES_BY_STOP_REASON.get(reply.stop_reason):
                self._correct(mistake)
                continue
            self._keep(reply)
            if calls := reply.blocks("tool_use"):
                results = self._run_tools(calls, turns_left)
                if results is None:
                    return
                self._messages.append({"role": "user", "content": results})
            elif reply.stop_reason != "pause_turn":
                correction = f"The run goes on. Finish by calling `{self._closing_tool}`."
                self._correct(_Mistake("it answered without calling a tool", correction, gives_up_at=2))
        raise GaveUp(f"it had not finished after {_MOST_TURNS} turns")

    def _fixed_part_of_requests(self, role: str) -> Request:
        tools = [tool.as_json() for tool in self._tools.values()]
        if self._on_search:
            tools.append(search_tool(self._provider))
        request: Request = {"system": _system_prompt(role), "tools": tools}
        if self._client.settings.force_tools:
            request["tool_choice"] = {"type": "any"}
        return request

    def _next_request(self) -> Request:
        """Return the conversation so far, marked so that all of it is cached for the next turn."""
        if self._provider.caches_by_itself:
            return self._fixed_part | _CACHED | {"messages": list(self._messages)}
        # The mark moves on with each turn, which the API does not count as an edit.
        *earlier_messages, last_message = self._messages
        *earlier_blocks, last_block = last_message["content"]
        marked_message = last_message | {"content": [*earlier_blocks, last_block | _CACHED]}
        return self._fixed_part | {"messages": [*earlier_messages, marked_message]}

    def _ask(self) -> Reply:
        """Send the conversation so far and return the reply, or give up if no further turn could help."""
        reply = self._client.call(self._next_request(), self._chain)
        if self._on_search:
            for outcome in self._searches.outcomes(reply):
                self._on_search(outcome)
        if reply.stop_reason == "refusal":
            raise GaveUp("it declined to answer")
        if reply.stop_reason == "model_context_window_exceeded":
            raise GaveUp("the conversation outgrew its context window", too_long=True)
        return reply

    def _keep(self, reply: Reply) -> None:
        """Add a reply to the conversation. The API refuses an empty text, and an empty turn."""
        content = [block for block in reply.content if block.get("type") != "text" or block.get("text", "").strip()]
        if content:
            self._messages.append({"role": "assistant", "content": content})

    def _correct(self, mistake: _Mistake) -> None:
        self._mistakes += 1
        if self._mistakes >= mistake.gives_up_at:
            raise GaveUp(mistake.why)
        self._messages.append({"role": "user", "content": [_text_block(mistake.correction)]})

    def _run_tools(self, calls: list[ContentBlock], turns_left: int) -> list[ContentBlock] | None:
        """Return the result of each tool call, or None as soon as one of them ends the conversation."""
        results = []
        for number, call in enumerate(calls):
            if number < _MOST_CALLS_IN_A_TURN:
                answer = call_tool(self._tools, str(call.get("name")), call.get("input"))
            else:
                answer = ToolAnswer("Too many calls at once.", ok=False)
            if answer is None:
                return None
            text = answer.text
            if turns_left <= _TURNS_LEFT_TO_HURRY:
                text += f"\n\nTurns left: {turns_left}. Call `{self._closing_tool}` now."
            results.append(
                {"type": "tool_result", "tool_use_id": call.get("id"), "content": text, "is_error": not answer.ok}
            )
        return results


def _system_prompt(role: str) -> str:
    paths = ["claude/prompts/team.md", f"claude/prompts/{role}.md"]
    if role in _ROLES_WITH_THE_FEATURE_GUIDE:
        paths.append("guides/features.md")
    return read_guides(*paths)


def _text_block(text: str) -> ContentBlock:
    return {"type": "text", "text": text}
