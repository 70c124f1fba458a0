"""An agent's proposals whose folds are being fitted on spare cores. Each is still judged in a round of its own."""

from dataclasses import dataclass, replace

from runner.agents import Agent, AgentProposal
from runner.errors import RoundEnded
from runner.fitting.side_fits import SideFits, SideTask
from runner.inbox.entry import Entry
from runner.records.brief import Brief
from runner.rounds.admission import AdmittedProposal
from runner.rounds.attempt import Attempt
from runner.rounds.challenger import build_recipe
from runner.rounds.context import RoundContext
from runner.rounds.early_endings import EndedWithAttempt, contained
from runner.rounds.limits import RoundInterrupted

_WAVES_IN_STOCK = 8
"""The queue is filled only between rounds, so it has this many fits for each worker that a round's folds leave."""
_SHARE_OF_MEMORY = 0.1


@dataclass(frozen=True)
class _Queued:
    agent_proposal: AgentProposal
    tasks: list[SideTask]


class SideQueue:
    """Keeps spare cores supplied with an agent's next models, and says which of them takes the next round."""

    def __init__(self, side_fits: SideFits) -> None:
        self._side_fits = side_fits
        self._queue: list[_Queued] = []

    def choose(self, wanted: AgentProposal, brief: Brief) -> AgentProposal:
        """Return what takes the next round, given what the agent would propose if it had nothing on the side."""
        with_no_turn = [one for one in self._queue if one.agent_proposal.needs_no_turn]
        # What follows an ensemble may depend on that being the latest round.
        if not brief.rounds[-1].members:
            for queued in with_no_turn:
                if not self._side_fits.count_unfinished(queued.tasks):
                    return self._take(queued, wanted)
        if not wanted.changes_only_the_model or wanted.proposal.answers:
            return wanted
        parent = brief.champion.round if wanted.proposal.parent is None else wanted.proposal.parent
        written = wanted.proposal.model_copy(update={"parent": parent})
        for queued in self._queue:
            if queued.agent_proposal.proposal == written:
                return replace(wanted, seconds_aside=self._take(queued, wanted).seconds_aside)
        if not wanted.only_for_the_library:
            return wanted
        for queued in with_no_turn:
            if queued.agent_proposal.proposal.parent == parent and self._side_fits.have_begun(queued.tasks):
                return self._take(queued, wanted)
        # The agent has moved on. What is under way may still be finished, unless this takes its name.
        self._queue = [
            queued
            for queued in with_no_turn
            if self._side_fits.have_begun(queued.tasks) and queued.agent_proposal.proposal.name != written.name
        ]
        return wanted

    def fill(self, agent: Agent, present: AgentProposal | None, brief: Brief, context: RoundContext) -> None:
        """Queue further proposals of the agent's. `present` is the one that is about to be judged, if it is its own."""
        surplus_workers = max(context.evaluator.fitter.pool.size - brief.contract.evaluation.folds, 0)
        stock = 1 + _WAVES_IN_STOCK * surplus_workers
        fits_left = sum(self._side_fits.count_unfinished(queued.tasks) for queued in self._queue)
        while fits_left < stock and self._bytes_held() < _SHARE_OF_MEMORY * brief.contract.resources.memory_bytes:
            under_way = [*([present] if present else []), *(queued.agent_proposal for queued in self._queue)]
            agent_proposal = agent.propose_on_the_side(brief, context.limits.spare(brief.contract), under_way)
            tasks = _tasks_of(agent_proposal, agent.name, context) if agent_proposal else None
            if not agent_proposal or not tasks:
                break
            self._queue.append(_Queued(agent_proposal, tasks))
            fits_left += len(tasks)
        self._side_fits.fit_later([task for queued in self._queue for task in queued.tasks])

    def clear(self) -> None:
        """Give up every proposal, and free the cores."""
        self._queue = []
        self._side_fits.fit_soon([])
        self._side_fits.fit_later([])

    def _bytes_held(self) -> int:
        tasks = [task for queued in self._queue for task in queued.tasks]
        return sum(table.nbytes for task in tasks for table in task.message.tables.values())

    def _take(self, queued: _Queued, wanted: AgentProposal) -> AgentProposal:
        self._queue = [other for other in self._queue if other is not queued]
        self._side_fits.fit_soon(queued.tasks)
        seconds = self._side_fits.seconds_saved(queued.tasks)
        return replace(queued.agent_proposal, seconds_aside=seconds, reserve=wanted.reserve)


def _tasks_of(agent_proposal: AgentProposal, author: str, context: RoundContext) -> list[SideTask] | None:
    """Return the fits of a proposal's CV, or None if it fails before that. It may then fail again in a round."""
    proposal = agent_proposal.proposal
    written = proposal.as_json()
    evaluator = context.evaluator
    try:
        with context.limits.limiting(context.contract), contained(), evaluator.fitter.uncounted():
            parent_round, parent = context.parent_of(proposal, context.champion.recipe)
            admitted = AdmittedProposal(proposal, parent_round, parent, Attempt(Entry(written, author), written))
            recipe = build_recipe(admitted, context).recipe
            jobs = evaluator.fitter.cv_jobs(recipe, evaluator.inputs(recipe, context.limits))
            return evaluator.fitter.side_tasks(jobs, context.limits)
    except (EndedWithAttempt, RoundEnded, RoundInterrupted):
        return None
