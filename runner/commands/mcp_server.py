"""`runner mcp`: a run's brief and tools over the Model Context Protocol, on standard input and output."""

import threading
from contextlib import closing
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from runner._version import VERSION
from runner.agents.service import ToolAnswer
from runner.agents.tools import CallableTool, call_tool
from runner.commands.mcp_tools import McpTools
from runner.errors import RunnerError
from runner.records.text import printable
from runner.records.workspace import Workspace

_INSTRUCTIONS = (
    "These tools let you improve a tabular model in a live run of `runner`. You propose, and only its supervisor "
    "measures. Call `guide` once, then `brief`. You need no file."
)


def serve(workspace: Workspace, run: str | None) -> None:
    """Answer a client until it closes the connection."""
    with closing(McpTools(workspace, run)) as tools:
        anyio.run(_serve_on_stdio, _server_of(tools))


async def _serve_on_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _server_of(tools: McpTools) -> Server[Any]:
    async def on_list(_context: ServerRequestContext[Any], _page: object) -> types.ListToolsResult:
        offered = tools.offered(threading.Event()).values()
        return types.ListToolsResult(tools=[types.Tool(**tool.as_json()) for tool in offered])

    async def on_call(_context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        given_up = threading.Event()
        try:
            answer = await anyio.to_thread.run_sync(_answer, tools.offered(given_up), call, abandon_on_cancel=True)
        finally:
            given_up.set()
        content = types.TextContent(type="text", text=printable(answer.text))
        return types.CallToolResult(content=[content], is_error=not answer.ok)

    return Server("runner", version=VERSION, instructions=_INSTRUCTIONS, on_list_tools=on_list, on_call_tool=on_call)


def _answer(tools: dict[str, CallableTool], call: types.CallToolRequestParams) -> ToolAnswer:
    try:
        answer = call_tool(tools, call.name, call.arguments or {})
    except RunnerError as error:
        return ToolAnswer(str(error), ok=False)
    assert answer is not None
    return answer
