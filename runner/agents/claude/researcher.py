"""The researcher keeps the supervisor's queue filled. It reads once, and then plans, develops and summarizes.

One thread coordinates, and runs the Reader and the Planner itself. Each Developer and Summarizer gets a thread too.
"""

import math
import threading
from collections.abc import Callable
from functools import partial

from runner.agents.claude import notes
from runner.agents.claude.client import ClaudeClient, WorkCost
from runner.agents.claude.conversation import GaveUp, RoleContext
from runner.agents.claude.developer import Developer, WrittenProposal, objection_to_repeat
from runner.agents.claude.messages import ApiUnavailable, RequestRejected
from runner.agents.claude.planner import Hypothesis, NoSearch, Planner
from runner.agents.service import AgentService, OutOfMoney, ServiceClosed
from runner.contract.agent_section import AgentSection
from runner.errors import RunnerError
from runner.records.brief import Brief
from runner.records.clock import awake_time
from runner.records.events import Drafted, Noted, Warned

_MOST_IDEAS_IN_A_PLAN = 3
_MOST_DRAFTS_AHEAD = 5
_ROUNDS_TIMED = 5
_ROUNDS_BETWEEN_SUMMARIES = 10
_SMALLEST_BRIEF_SIZE = 1 / 16
_LONGEST_SILENCE_SECONDS = 120
_UNSEARCHED_PLANS_TO_STOP_SEARCHING = 2
_SECONDS_BETWEEN_CHECKS = 0.02


class Researcher:
    """Claude's roles, working in threads of their own while the supervisor runs rounds."""

    def __init__(self, service: AgentService, settings: AgentSection) -> None:
        self._service = service
        self._closed = threading.Event()
        self._lock = threading.RLock()
        self._client = ClaudeClient(service, settings, self._closed)
        self._availability = self._client.availability
        self._threads: list[threading.Thread] = []
        self._fault: Exception | None = None

        self._under_way: list[Hypothesis] = []
        """The ideas that Developers are writing."""
        self._drafting_seconds = 0.0
        """How long the latest proposal took, from the start of its plan."""
        self._brief_size = 1.0
        """The share of its full length at which the brief is sent. It halves when a conversation grows too long."""
        self._can_search = settings.web_search
        self._unsearched_plans = 0

        self._overhead = WorkCost()
        """What is not yet in any round's entry: plans, notes, and drafts that came to nothing."""
        self._exhausted_cap: float | None = None
        """The `max_cost_usd` under which the money ran out. Work goes on if an amendment changes it."""

        brief = service.brief()
        self._rounds_seen = len(brief.rounds)
        self._nudges_seen = 0
        self._summarized_through = brief.lessons.through

    def start(self) -> None:
        """Begin to work, unless that has been done."""
        if not self._threads:
            self._spawn(self._coordinate)

    def stop(self) -> None:
        """Tell every thread to drop its work."""
        self._closed.set()

    def join(self) -> None:
        """Wait until every thread has ended, including any that start meanwhile, and close the connection."""
        while alive := [thread for thread in self._threads if thread.is_alive()]:
            alive[0].join()
        self._client.transport.close()

    def raise_fault(self) -> None:
        """Raise any error from a thread that would have ended the run in the supervisor's own, such as a full disk."""
        if self._fault:
            raise self._fault

    def absence(self) -> str:
        """Return why the supervisor should not wait for Claude, or an empty text if it should."""
        if reason := self._availability.absence():
            return reason
        longest_silence = min(self._service.brief().contract.stopping.max_time / 4, _LONGEST_SILENCE_SECONDS)
        if self._client.transport.seconds_of_silence() > longest_silence:
            return "Claude was slow to answer"
        return ""

    def is_out_of_money(self) -> bool:
        """Return whether the cap covers no further call, and no Developer may still bring a proposal."""
        return self._is_cap_exhausted() and not self._under_way

    def came_to_nothing(self, why: str) -> None:
        """Count a draft that the supervisor could make no round of."""
        self._availability.note_miss(why)

    def _coordinate(self) -> None:
        """Run the Reader once, and then plan whenever the queue runs low or a nudge comes, until the run ends."""
        has_read = self._service.brief().reading is not None
        while self._await_room():
            if not has_read:
                self._work_as("Reader", notes.read)
                has_read = not self._availability.is_in_outage()
                continue
            brief = self._service.brief()
            self._note_new_rounds(brief)
            is_nudged = len(brief.nudges) > self._nudges_seen
            if is_nudged:
                self._availability.forget_misses()
            if self._availability.is_resting():
                continue
            if not is_nudged and not self._service.has_its_turn():
                continue
            if self._rounds_to_summarize(brief) >= _ROUNDS_BETWEEN_SUMMARIES:
                self._summarized_through = len(brief.rounds) - 1
                self._spawn(partial(self._work_as, "Summarizer", notes.summarize))
            if is_nudged or self._service.waiting() + len(self._under_way) <= self._drafts_wanted_ahead(brief):
                self._nudges_seen = len(brief.nudges)
                self._work_as("Planner", partial(self._plan, is_nudged))

    def _rounds_to_summarize(self, brief: Brief) -> int:
        """Count the rounds since the last summary. Those of a search that never rests are not worth paying for."""
        latest = brief.rounds[self._summarized_through + 1 :]
        return sum(not (round_.stand_in and brief.contract.searches_meanwhile) for round_ in latest)

    def _await_room(self) -> bool:
        """Wait until a further draft could get a round and be paid for. Return False if the run ends first."""
        while not self._closed.wait(_SECONDS_BETWEEN_CHECKS):
            if self._room() > 0 and not self._is_cap_exhausted():
                return True
        return False

    def _room(self) -> int:
        """Return how many more proposals could get a round, beyond those that wait or are being written."""
        with self._lock:
            return self._service.room() - len(self._under_way)

    def _is_cap_exhausted(self) -> bool:
        return self._exhausted_cap == self._service.brief().contract.resources.max_cost_usd

    def _drafts_wanted_ahead(self, brief: Brief) -> int:
        """Return how many rounds pass while one proposal is drafted, which is how many drafts keep the workers busy.

        No more are wanted, since what is drafted early is drafted without the latest verdicts. Beside the built-in
        search the workers are busy anyway.
        """
        if brief.contract.searches_meanwhile:
            return 0
        seconds = [round_.seconds for round_ in brief.rounds[-_ROUNDS_TIMED:]]
        rounds_while_drafting = self._drafting_seconds * len(seconds) / max(sum(seconds), 1e-3)
        return min(max(math.ceil(rounds_while_drafting), 1), _MOST_DRAFTS_AHEAD)

    def _note_new_rounds(self, brief: Brief) -> None:
        """Count each new round of a draft as a miss unless it was measured."""
        for round_ in brief.rounds[self._rounds_seen :]:
            if not round_.draft:
                continue
            if round_.comparison:
                self._availability.forget_misses()
            else:
                self._availability.note_miss(f"round {round_.round} was {round_.verdict}")
        self._rounds_seen = len(brief.rounds)

    def _plan(self, is_nudged: bool, context: RoleContext) -> None:
        """Make a plan, and give each of its ideas to a Developer, or queue it for the built-in agent."""
        began = awake_time()
        for idea in self._planned_ideas(is_nudged, context):
            if idea.hand_over:
                written = {"name": idea.name, "hypothesis": idea.hypothesis, "answers": idea.answers}
                self._submit(WrittenProposal(written), idea, context)
            else:
                with self._lock:
                    self._under_way.append(idea)
                self._spawn(partial(self._run_developer, idea, began))

    def _planned_ideas(self, is_nudged: bool, context: RoleContext) -> list[Hypothesis]:
        """Return the Planner's ideas. If it is the web search that fails, return none, and demand no search again."""
        plateau = context.brief.plateau
        must_search = bool(self._can_search and plateau and plateau.search)
        most_ideas = min(max(self._room(), 1), _MOST_IDEAS_IN_A_PLAN)
        under_way = list(self._under_way)
        planner = Planner(context, under_way, most_ideas=most_ideas, must_search=must_search, is_nudged=is_nudged)
        try:
            ideas = planner.plan()
        except NoSearch as error:
            self._unsearched_plans += 1
            if self._unsearched_plans < _UNSEARCHED_PLANS_TO_STOP_SEARCHING:
                raise
            self._stop_searching(str(error))
            return []
        except (RequestRejected, OutOfMoney) as error:
            if not must_search or _was_too_long(error):
                raise
            self._stop_searching(str(error) or "the money left does not cover one")
            return []
        self._unsearched_plans = 0
        self._add_to_overhead(context.cost)
        return ideas

    def _stop_searching(self, why: str) -> None:
        self._can_search = False
        self._service.record(Warned(rule="agent.web_search", reason=f"Plans go on without web searches: {why}."))

    def _run_developer(self, idea: Hypothesis, plan_began: float) -> None:
        self._work_as(f"Developer of {idea.name}", partial(self._develop, idea, plan_began))
        self._take_off_under_way(idea)

    def _develop(self, idea: Hypothesis, plan_began: float, context: RoleContext) -> None:
        proposal = Developer(context, idea).develop()
        self._drafting_seconds = awake_time() - plan_began
        # Under the lock, no other Developer can queue the same proposal, and `_room` never counts this one twice.
        with self._lock:
            if objection_to_repeat(proposal.written, self._service.brief()):
                raise GaveUp("it repeated itself")
            self._submit(proposal, idea, context)
            self._take_off_under_way(idea)

    def _take_off_under_way(self, idea: Hypothesis) -> None:
        with self._lock:
            self._under_way = [other for other in self._under_way if other is not idea]

    def _submit(self, proposal: WrittenProposal, idea: Hypothesis, context: RoleContext) -> None:
        """Queue a proposal, and charge it with its own cost and all the overhead so far."""
        cost = WorkCost()

        def as_event(number: int) -> Drafted:
            return Drafted(
                draft=number,
                proposal=proposal.written,
                family=idea.family,
                against=context.brief.champion.round,
                handed=idea.hand_over or None,
                notes=proposal.notes,
                cost_usd=cost.cost_usd,
                tokens=cost.tokens,
            )

        with self._lock:
            cost.take_from(self._overhead)
            cost.take_from(context.cost)
            self._service.submit(as_event)

    def _add_to_overhead(self, cost: WorkCost) -> None:
        with self._lock:
            self._overhead.take_from(cost)

    def _work_as(self, role: str, work: Callable[[RoleContext], None]) -> None:
        """Do one piece of a role's work. However it ends the run goes on, unless the fault is the machine's."""
        brief = self._service.brief()
        brief_size = self._brief_size
        cost = WorkCost()
        try:
            lasting_page, current_page = self._service.pages(brief, brief_size)
            work(RoleContext(self._client, self._service, brief, lasting_page, current_page, cost))
        except (ServiceClosed, ApiUnavailable):
            pass
        except OutOfMoney:
            self._exhausted_cap = brief.contract.resources.max_cost_usd
        except (OSError, RunnerError):
            raise
        except Exception as error:
            if _was_too_long(error):
                self._brief_size = max(brief_size / 2, _SMALLEST_BRIEF_SIZE)
            why = _in_words(error)
            self._service.record(Noted(text=f"The {role} came to nothing: {why}."))
            self._availability.note_miss(why)
        finally:
            self._add_to_overhead(cost)

    def _spawn(self, work: Callable[[], None]) -> None:
        """Do some work in a new thread, and keep any error that it raises for `raise_fault`."""

        def keeping_faults() -> None:
            try:
                work()
            except Exception as error:
                self._fault = error

        with self._lock:
            alive = [thread for thread in self._threads if thread.is_alive()]
            new_thread = threading.Thread(target=keeping_faults, daemon=True)
            self._threads = [*alive, new_thread]
            new_thread.start()


def _was_too_long(error: Exception) -> bool:
    return isinstance(error, GaveUp | RequestRejected) and error.too_long


def _in_words(error: Exception) -> str:
    """Return why a role's work ended, for the journal. Of an unforeseen error, only the type is given."""
    if isinstance(error, GaveUp | RequestRejected):
        return str(error)
    return f"its answer raised {type(error).__name__}"
