"""The provider's web search: the tool that is offered, and what came of each use of it."""

from dataclasses import dataclass
from typing import Any

from runner.agents.claude.messages import ContentBlock, Reply
from runner.contract.providers import BASIC_WEB_SEARCH, Provider
from runner.records.events import Searched, WebSource
from runner.records.text import one_line

_MOST_SEARCHES_IN_A_CALL = 2
_LONGEST_QUERY = 500
_LONGEST_URL = 500
_LONGEST_TITLE = 200
_LONGEST_ERROR_CODE = 60
_MOST_SOURCES = 30


@dataclass(frozen=True)
class FailedSearch:
    """A search that the server answered with an error, which says nothing of what the web holds."""

    query: str
    error_code: str


SearchOutcome = Searched | FailedSearch


def search_tool(provider: Provider) -> dict[str, Any]:
    """Return the definition of the search tool, in the version that the provider takes."""
    tool: dict[str, Any] = {
        "type": provider.web_search_tool,
        "name": "web_search",
        "max_uses": _MOST_SEARCHES_IN_A_CALL,
    }
    if provider.web_search_tool != BASIC_WEB_SEARCH:
        # Later versions would otherwise search from code that the server runs.
        tool["allowed_callers"] = ["direct"]
    return tool


class SearchReader:
    """Pairs the searches of one conversation with their results, which may come in a later reply."""

    def __init__(self) -> None:
        self._queries_by_id: dict[str, str] = {}

    def outcomes(self, reply: Reply) -> list[SearchOutcome]:
        """Return each search that failed in this reply, and then all those that worked, as one event."""
        for search in reply.blocks("server_tool_use"):
            query = dict(search.get("input") or {}).get("query", "")
            self._queries_by_id[str(search.get("id"))] = str(query)[:_LONGEST_QUERY]
        outcomes: list[SearchOutcome] = []
        queries = []
        pages = []
        for result in reply.blocks("web_search_tool_result"):
            query = self._queries_by_id.pop(str(result.get("tool_use_id")), "")
            content = result.get("content")
            if isinstance(content, list):
                queries.append(query)
                pages += content
            else:
                outcomes.append(FailedSearch(query, _error_code(content)))
        if queries:
            outcomes.append(Searched(queries=tuple(queries), sources=_web_sources(pages)))
        return outcomes


def _error_code(content: object) -> str:
    code = content.get("error_code") if isinstance(content, dict) else None
    return one_line(str(code or "no reason given"))[:_LONGEST_ERROR_CODE]


def _web_sources(pages: list[ContentBlock]) -> tuple[WebSource, ...]:
    """Return the pages that searches found, each once."""
    titles_by_url = {str(page.get("url"))[:_LONGEST_URL]: str(page.get("title"))[:_LONGEST_TITLE] for page in pages}
    sources = [WebSource(title=title, url=url) for url, title in titles_by_url.items()]
    return tuple(sources[:_MOST_SOURCES])
