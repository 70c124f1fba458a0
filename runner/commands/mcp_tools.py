"""The tools that `runner mcp` offers. A client reads the docstrings and the fields of the classes of arguments."""

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from pydantic import Field

from runner.agents import tools
from runner.agents.guide import FOR_ANY_OUTSIDE_AGENT, read_guides
from runner.agents.service import Laboratory, ToolAnswer
from runner.agents.tools import Arguments, CallableTool
from runner.commands import outside_agents
from runner.commands.outside_toolbox import OutsideToolbox, open_toolbox
from runner.errors import RunnerError
from runner.inbox.entry import Entry
from runner.journal.replay import load_state
from runner.records.events import INBOX_AUTHOR
from runner.records.workspace import RunPaths, Workspace


class ReadBrief(Arguments):
    """Gives the task, the tables, the champion, the latest rounds and the time left. It changes with every round."""


class ReadGuide(Arguments):
    """Says how to work on a run, and how to write features, templates and models. Read it once, before all else."""


class SendProposal(tools.ProposalFields):
    """Sends a proposal or a template for a round, and gives its verdict and diagnosis. Only a round can promote."""

    name: str = Field(min_length=1, description="Short, in snake_case.")
    hypothesis: str = Field(description="One sentence: what is true of the world, and why.")
    answers: list[int] = Field([], description="The numbers of the nudges that it answers.")
    wait: bool = Field(True, description="False returns at once. The tool `wait` then gives the verdict.")


class WaitForNews(Arguments):
    """Waits for a verdict on one of your proposals, or for a promotion, and gives those and the time left."""

    after: int | None = Field(None, ge=0, description="The latest round that you know of. Later ones count at once.")
    seconds: float = Field(outside_agents.SECONDS_TO_WAIT, ge=0, description="The longest that it waits.")


def _guide(_arguments: ReadGuide) -> ToolAnswer:
    return ToolAnswer(read_guides("guides/mcp.md", *FOR_ANY_OUTSIDE_AGENT))


class McpTools:
    """Finds the run and loads its data when they are first needed, so that the server may start before the run."""

    def __init__(self, workspace: Workspace, run: str | None) -> None:
        self._workspace = workspace
        self._run = run
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._toolbox: OutsideToolbox | None = None
        self._start_of_loaded_run = b""

    def offered(self, given_up: threading.Event) -> dict[str, CallableTool]:
        """Return every tool by name, for one call. Its work ends once the client has `given_up` on it."""
        of_the_laboratory = [
            CallableTool(tool.name, tool.arguments, partial(self._in_the_laboratory, tool.run, given_up))
            for tool in tools.LAB_TOOLS
        ]
        offered = [
            CallableTool("guide", ReadGuide, _guide),
            CallableTool("brief", ReadBrief, lambda _: ToolAnswer(outside_agents.read_brief(self._paths()))),
            *of_the_laboratory,
            CallableTool("propose", SendProposal, partial(self._propose, given_up)),
            CallableTool("wait", WaitForNews, partial(self._wait, given_up)),
        ]
        return {tool.name: tool for tool in offered}

    def close(self) -> None:
        """Stop the workers."""
        self._stack.close()

    def _paths(self) -> RunPaths:
        """Return the run that was named or else, where the workspace has several, the live one."""
        if not self._workspace.run_names():
            raise RunnerError(f"{self._workspace.root}: there is no run here yet. If one is starting, try again soon.")
        if self._run is None:
            for name in self._workspace.run_names():
                if outside_agents.is_live(RunPaths(self._workspace, name)):
                    self._run = name
        return self._workspace.find(self._run)

    def _in_the_laboratory(
        self, run: Callable[[Laboratory, Any], ToolAnswer], given_up: threading.Event, arguments: Arguments
    ) -> ToolAnswer:
        with self._lock:
            toolbox = self._loaded_toolbox()
            toolbox.discovery.given_up = given_up
            return run(toolbox, arguments)

    def _loaded_toolbox(self) -> OutsideToolbox:
        """Return the run's toolbox. If the run has been deleted and begun again, its data is loaded again."""
        paths = self._paths()
        with paths.journal.open("rb") as journal:
            start = journal.readline()
        if self._toolbox is None or start != self._start_of_loaded_run:
            outside_agents.state_with_a_baseline(paths)
            self._toolbox = None
            self._stack.close()
            try:
                self._toolbox = self._stack.enter_context(open_toolbox(paths))
            except RunnerError as error:
                # The reader's message may quote a cell.
                print(error, file=sys.stderr)
                raise RunnerError(
                    "The run's data cannot be loaded. Its owner finds why in this server's log."
                ) from None
            self._start_of_loaded_run = start
        return self._toolbox

    def _propose(self, given_up: threading.Event, arguments: SendProposal) -> ToolAnswer:
        paths = self._paths()
        written = {key: value for key, value in arguments.as_proposal().items() if key != "wait"}
        file_name = outside_agents.send_proposal(paths, Entry(written, INBOX_AUTHOR))
        if not arguments.wait:
            return ToolAnswer(f"It waits for its round. {outside_agents.standing(paths, load_state(paths))}")
        round_, state = outside_agents.await_round(paths, file_name, given_up)
        return ToolAnswer(f"{outside_agents.verdict_in_words(round_, state)}\n{outside_agents.standing(paths, state)}")

    def _wait(self, given_up: threading.Event, arguments: WaitForNews) -> ToolAnswer:
        return ToolAnswer(outside_agents.await_news(self._paths(), arguments.after, arguments.seconds, given_up))
