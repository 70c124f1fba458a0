"""One request of an agent's: the rows that it works on, the run as the agent sees it, and its limits."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.agent_host.disclosure import Privacy, may_show_aggregates
from runner.agent_host.view import AgentView
from runner.agents.service import ServiceClosed
from runner.contract.actions import ACTIONS
from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded
from runner.evaluation.evaluator import Evaluator
from runner.inbox.entry import Entry
from runner.records.clock import awake_time
from runner.referee import scope
from runner.rounds.admission import AdmittedProposal
from runner.rounds.attempt import Attempt
from runner.rounds.context import BuildContext
from runner.rounds.files import RoundFiles
from runner.workers.limits import Limits

TIME_RULE = "resources.experiment_timeout"


class RequestLimits(Limits):
    """The time and memory that one request may use. It also keeps the first thing that the request's code prints."""

    def __init__(self, contract: Contract, seconds: float, endings: Sequence[threading.Event]) -> None:
        """The request ends as soon as any of the `endings` is set."""
        self.memory = contract.resources.memory_bytes
        self.printed = ""
        self._endings = endings
        self._seconds = seconds
        self._deadline = awake_time() + seconds

    def check(self) -> None:
        if any(ending.is_set() for ending in self._endings):
            raise ServiceClosed
        if awake_time() > self._deadline:
            raise RoundEnded("failed", TIME_RULE, f"The request took over {format_seconds(self._seconds)}.")

    def excuse(self, seconds: float) -> None:
        self._deadline += seconds

    def note(self, printed: str) -> None:
        if not self.printed:
            self.printed = printed


@dataclass(frozen=True)
class LabRequest:
    """All that it takes to answer an agent. The evaluator holds discovery rows alone."""

    evaluator: Evaluator
    view: AgentView
    files: RoundFiles
    limits: RequestLimits

    @property
    def privacy(self) -> Privacy:
        return self.view.brief.contract.agent.privacy

    @property
    def context(self) -> BuildContext:
        """What builds a proposal as its round would."""
        brief = self.view.brief
        return BuildContext(self.evaluator, brief.contract, brief.rounds, self.files, self.view.visibility, self.limits)

    def require_aggregates(self) -> None:
        """End the request if the contract lets nothing be said of a column's values."""
        if not may_show_aggregates(self.privacy):
            raise RoundEnded("refused", "agent.privacy", "Under `schema`, nothing may be said of a column's values.")

    def admitted(self, entry: Entry) -> AdmittedProposal | None:
        """Check a proposal and find its parent. A search has nothing to show beforehand, and gives None."""
        brief = self.view.brief
        proposal = replace(entry, written=brief.with_default_parent(entry.written)).proposal()
        scope.check_proposal(proposal, brief.contract.scope)
        parent_round, parent = self.context.parent_of(proposal, brief.recipe)
        if ACTIONS[proposal.action].is_search and not proposal.is_template:
            return None
        return AdmittedProposal(proposal, parent_round, parent, Attempt(entry, entry.written))
