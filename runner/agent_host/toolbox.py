"""The tools that every agent has, be it Claude, a coding agent at the command line, or a client of `runner mcp`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from runner.agent_host import description, lookup
from runner.agent_host.laboratory import experiment_text
from runner.agent_host.laboratory.discovery_tools import DiscoveryTools
from runner.agent_host.laboratory.experiments import ExperimentReport, VariantResult
from runner.agent_host.view import AgentView
from runner.agents.service import GroupedQuery, ToolAnswer, Topic
from runner.inbox.entry import Entry
from runner.records.tools import catalogue


class Toolbox(ABC):
    """The supervisor's side of `runner.agents.service.Laboratory`. Every answer is already safe to send."""

    def __init__(self, tools: DiscoveryTools, author: str) -> None:
        self.discovery = tools
        self._author = author

    @abstractmethod
    def current_view(self) -> AgentView:
        """Return the run as the agent may see it now."""

    @abstractmethod
    def _note_experiment(self, variants: int, seconds: float) -> None:
        """Put an experiment on the run's record."""

    # What an agent may read.

    def rounds(self, numbers: Sequence[int], text: str) -> ToolAnswer:
        """Show the numbered rounds whole, or else list those that mention the text."""
        return ToolAnswer(lookup.rounds(self.current_view().brief, numbers, text))

    def library(self) -> ToolAnswer:
        """List the tools that a proposal may name."""
        brief = self.current_view().brief
        return ToolAnswer(catalogue(brief.tools, brief.python))

    def description(self, search: str, page: int) -> ToolAnswer:
        """Show a page of the data's description and dictionary, or of their passages that mention a text."""
        brief = self.current_view().brief
        return description.read(brief.description, brief.dictionary, search, page)

    # Work on the discovery rows.

    def profile(self, table: str, expression: str) -> ToolAnswer:
        """Describe the values of a column or a SQL expression, or else list the table's columns."""
        return self.discovery.profile(self.current_view(), table, expression)

    def query(self, query: GroupedQuery) -> ToolAnswer:
        """Describe the groups of a table's rows."""
        return self.discovery.query(self.current_view(), query)

    def diagnose(self, topics: Sequence[Topic]) -> ToolAnswer:
        """Say where the model errs, what interacts in it, what it leaves unused and what drifts."""
        return self.discovery.diagnose(self.current_view(), topics)

    def dry_run(self, proposal: dict[str, Any]) -> ToolAnswer:
        """Build a proposal as its round would, without measuring it."""
        return self.discovery.dry_run(self.current_view(), Entry(proposal, self._author))

    def experiment(self, proposals: Sequence[dict[str, Any]]) -> ToolAnswer:
        """Cross-validate every variant of these proposals, and return the results in words."""
        return self.in_words(self.run_experiment([Entry(proposal, self._author) for proposal in proposals]))

    def screen(self, proposal: dict[str, Any]) -> ToolAnswer:
        """Estimate one proposal's gain."""
        report = self.run_experiment([Entry(proposal, self._author)])
        return experiment_text.as_screen(report, self.current_view().brief)

    def run_experiment(self, entries: Sequence[Entry | VariantResult]) -> ExperimentReport:
        """Cross-validate every variant of these entries, and put the time that it took on record."""
        report = self.discovery.experiment(self.current_view(), entries)
        if measured := sum(result.gain is not None for result in report.results):
            self._note_experiment(measured, report.seconds)
        return report

    def in_words(self, report: ExperimentReport) -> ToolAnswer:
        """Return an experiment's results as an agent reads them."""
        return experiment_text.as_answer(report, self.current_view().brief)
