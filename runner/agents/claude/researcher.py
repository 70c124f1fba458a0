"""Keeps the supervisor's queue filled, from threads of its own: read once, then plan, develop and summarize."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from runner.agents.claude import notes
from runner.agents.claude.client import Client, Tab
from runner.agents.claude.conversation import GaveUp
from runner.agents.claude.developer import Developer, repeats
from runner.agents.claude.planner import Hypothesis, NoSearch, Planner
from runner.agents.claude.wire import Rejected, Unavailable
from runner.agents.service import Closed, OutOfMoney, Service
from runner.contract.agent_section import AgentSection
from runner.errors import RunnerError
from runner.records.brief import Brief
from runner.records.events import Drafted, Noted, Warned

_IN_A_PLAN, _MOST_AHEAD, _ROUNDS_FOR_LESSONS = 3, 5, 10
_SMALLEST_BRIEF, _LONGEST_SILENCE = 1 / 16, 120
_PLANS_WITHOUT_SEARCH = 2


class Researcher:
    def __init__(self, service: Service, settings: AgentSection) -> None:
        self._service, self._closed, self._lock = service, threading.Event(), threading.RLock()
        self._client = Client(service, settings, self._closed)
        self._availability = self._client.availability
        self._threads: list[threading.Thread] = []
        self._under_way: list[Hypothesis] = []
        self._overhead = Tab()
        """What is not yet in any round's entry: plans, notes, and drafts that came to nothing."""
        self._brief_size, self._can_search, self._drafting_seconds = 1.0, settings.web_search, 0.0
        brief = service.brief()
        self._rounds_seen, self._summarized = len(brief.rounds), brief.summaries.through
        self._nudges_seen = self._unsearched = 0
        self._broke_at: float | None = None
        self._fault: Exception | None = None

    def start(self) -> None:
        if not self._threads:
            self._spawn(self._coordinate)

    def stop(self) -> None:
        self._closed.set()

    def join(self) -> None:
        while alive := [thread for thread in self._threads if thread.is_alive()]:
            alive[0].join()
        self._client.wire.close()

    def raise_fault(self) -> None:
        """What would have ended the run in the supervisor's own thread, such as a full disk."""
        if self._fault:
            raise self._fault

    def absence(self) -> str:
        """Why the supervisor should not wait for it, if that is so."""
        patience = min(self._service.brief().contract.stopping.max_time / 4, _LONGEST_SILENCE)
        is_silent = self._client.wire.silence() > patience
        return self._availability.absence() or "Claude was slow to answer" * is_silent

    def is_out_of_money(self) -> bool:
        return self._broke_at == self._service.brief().contract.resources.max_cost_usd and not self._under_way

    def came_to_nothing(self, why: str) -> None:
        self._availability.missed(why)

    def _coordinate(self) -> None:
        has_read = self._service.brief().reading is not None
        while self._await_room():
            if not has_read:
                self._in_role("Reader", partial(notes.read, self._client, self._service))
                has_read = not self._availability.is_out()
                continue
            brief = self._service.brief()
            is_nudged = self._take_stock(brief)
            if self._availability.is_resting():
                continue
            if len(brief.rounds) > self._summarized + _ROUNDS_FOR_LESSONS:
                self._summarized = len(brief.rounds) - 1
                self._spawn(partial(self._in_role, "Summarizer", partial(notes.summarize, self._client, self._service)))
            if is_nudged or self._service.waiting() + len(self._under_way) <= self._ahead(brief):
                self._nudges_seen = len(brief.nudges)
                self._in_role("Planner", partial(self._plan, is_nudged))

    def _await_room(self) -> bool:
        """Nothing is drafted that could not get a round, or be paid for."""
        while not self._closed.wait(0.02):
            if self._room() > 0 and self._broke_at != self._service.brief().contract.resources.max_cost_usd:
                return True
        return False

    def _room(self) -> int:
        with self._lock:
            return self._service.room() - len(self._under_way)

    def _ahead(self, brief: Brief) -> int:
        """Enough to keep the workers fed, and no more: what is drafted early is drafted without the latest verdicts."""
        recent = [round_.seconds for round_ in brief.rounds[-5:]]
        return min(max(math.ceil(self._drafting_seconds * len(recent) / max(sum(recent), 1e-3)), 1), _MOST_AHEAD)

    def _take_stock(self, brief: Brief) -> bool:
        """Whether there is a new nudge."""
        for round_ in brief.rounds[self._rounds_seen :]:
            if round_.draft and round_.comparison:
                self._availability.refresh()
            elif round_.draft:
                self._availability.missed(f"round {round_.round} was {round_.verdict}")
        self._rounds_seen = len(brief.rounds)
        if is_nudged := len(brief.nudges) > self._nudges_seen:
            self._availability.refresh()
        return is_nudged

    def _plan(self, is_nudged: bool, brief: Brief, pages: tuple[str, str], tab: Tab) -> None:
        began, search = time.monotonic(), bool(self._can_search and brief.plateau and brief.plateau.search)
        count = min(max(self._room(), 1), _IN_A_PLAN)
        planner = Planner(self._service, brief, list(self._under_way), count, search, is_nudged)
        try:
            ideas = planner.plan(self._client, pages, tab)
        except (Rejected, OutOfMoney, NoSearch) as error:
            self._unsearched += isinstance(error, NoSearch)
            is_early = isinstance(error, NoSearch) and self._unsearched < _PLANS_WITHOUT_SEARCH
            if not search or is_early or getattr(error, "too_long", False):
                raise
            why, self._can_search = str(error) or "the money left does not cover one", False
            self._service.record(Warned(rule="agent.web_search", reason=f"Plans go on without web searches: {why}."))
            return
        self._unsearched = 0
        self._settle(tab)
        for idea in ideas:
            if idea.hand_over:
                written = {"name": idea.name, "hypothesis": idea.hypothesis, "answers": idea.answers}
                self._submit(written, idea, brief, [], Tab())
            else:
                with self._lock:
                    self._under_way.append(idea)
                self._spawn(partial(self._develop, idea, began))

    def _develop(self, idea: Hypothesis, began: float) -> None:
        def work(brief: Brief, pages: tuple[str, str], tab: Tab) -> None:
            written, remarks = Developer(self._client, self._service, idea, pages, tab).develop()
            self._drafting_seconds = time.monotonic() - began
            with self._lock:
                if repeats(written, self._service.brief()):
                    raise GaveUp("it repeated itself")
                self._submit(written, idea, brief, remarks, tab)
                self._finished(idea)

        self._in_role(f"Developer of {idea.name}", work)
        self._finished(idea)

    def _finished(self, idea: Hypothesis) -> None:
        with self._lock:
            self._under_way = [other for other in self._under_way if other is not idea]

    def _submit(self, written: dict[str, Any], idea: Hypothesis, brief: Brief, remarks: list[str], tab: Tab) -> None:
        with self._lock:
            self._settle(tab)
            spent, self._overhead = self._overhead, Tab()
            about: dict[str, Any] = {"family": idea.family, "against": brief.champion.round, "notes": remarks}
            about |= {"handed": idea.hand_over or None, "cost_usd": spent.cost_usd, "tokens": spent.tokens}
            self._service.submit(lambda number: Drafted(draft=number, proposal=written, **about))

    def _settle(self, tab: Tab) -> None:
        with self._lock:
            self._overhead.add(tab.cost_usd, tab.tokens)
            tab.clear()

    def _in_role(self, role: str, work: Callable[[Brief, tuple[str, str], Tab], None]) -> None:
        """However a role's work ends, the run goes on."""
        brief, size, tab = self._service.brief(), self._brief_size, Tab()
        try:
            work(brief, self._service.pages(brief, size), tab)
        except (Closed, Unavailable):
            pass
        except OutOfMoney:
            self._broke_at = brief.contract.resources.max_cost_usd
        except (OSError, RunnerError):
            raise
        except Exception as error:
            if getattr(error, "too_long", False):
                self._brief_size = max(size / 2, _SMALLEST_BRIEF)
            why = str(error) if isinstance(error, GaveUp | Rejected) else f"its answer raised {type(error).__name__}"
            self._service.record(Noted(text=f"The {role} came to nothing: {why}."))
            self._availability.missed(why)
        finally:
            self._settle(tab)

    def _spawn(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._fault = error

        with self._lock:
            self._threads = [*(t for t in self._threads if t.is_alive()), threading.Thread(target=guarded, daemon=True)]
            self._threads[-1].start()
