"""A run's state is a fold over its journal. Resume, status and the live loop all read it."""

import copy
from collections.abc import Iterable

from runner.contract.schema import Contract
from runner.records import events as ev

_TERMS_OF_FAIRNESS = ("audit.protected", "audit.approval_rate", "audit.adverse", "audit.max_loss")


class Spending:
    """What the run's calls to Claude have cost, in dollars."""

    def __init__(self) -> None:
        self.calls = 0
        """The number of the latest call."""
        self.settled = 0.0
        """The cost of the calls that have ended."""
        self.reserved: dict[int, float] = {}
        """What is set aside for each call that has not ended, by its number."""
        self.dearest = 0.0
        """The highest cost of a call that cost more than it reserved."""
        self.tokens = ev.Tokens()
        self.roles: dict[int, str] = {}
        """The role in which Claude was asked, by the call's number."""
        self.costs: dict[int, float] = {}
        """What each call counts for, by its number: its cost or, until it ends, what it reserved."""

    @property
    def total(self) -> float:
        """What counts as spent: the settled cost, and all that is still reserved."""
        return round(self.settled + sum(self.reserved.values()), 6)

    def apply(self, event: ev.Call | ev.Usage) -> None:
        """Reserve money for a call that begins, or settle one that has ended."""
        self.calls = max(self.calls, event.call)
        if isinstance(event, ev.Call):
            self.reserved[event.call] = event.reserved_usd
            self.roles[event.call] = event.role
            self.costs[event.call] = event.reserved_usd
            return
        self.costs[event.call] = event.cost_usd
        reserved_usd = self.reserved.pop(event.call, None)
        # A call that cost more than it reserved shows that the server counts in another way.
        if reserved_usd is not None and event.cost_usd > reserved_usd:
            self.dearest = max(self.dearest, event.cost_usd)
        self.settled += event.cost_usd
        self.tokens += event.tokens


class RunState:
    """All that follows from a run's events so far. Only `apply` changes it."""

    def __init__(self, started: ev.Started) -> None:
        # The run's life.
        self.started = started
        self.opened: ev.Started | ev.Resumed = started
        """The latest start or resume, which says where the files are and which agent runs."""
        self.opened_at = 0
        """The first round since the run was last extended or amended."""
        self.paused = False
        self.finished = False
        self.is_suspended = False
        """Whether the last supervisor said that it was leaving. One that was killed could not."""
        self.elapsed = 0.0
        """The seconds that the run has used, as far as the journal tells."""
        self.holdouts: list[ev.Holdout] = []
        self.holdout_just_opened = False
        """Whether the holdout was opened, and neither a round nor a stop has followed, as after a crash."""
        self.stops: list[ev.Stopped] = []
        self.comparisons: list[ev.Compared] = []
        self.fairness_searches: list[ev.Compared] = []
        """The comparisons that sought fairer models under the contract's present terms for that."""
        self.choices: list[ev.Chosen] = []
        self.pending_choice: ev.Chosen | None = None
        """The choice that waits for its round."""
        self.is_settled = False
        """Whether the champion was chosen or refitted, and no limit on rounds or time has been raised since."""

        # The contract and its amendments.
        self.contracts = [Contract.model_validate(started.contract)]
        """Every contract that has been in force, the first one first."""
        self.amended_at: list[int] = []
        """The first round under each amendment."""
        self.loosenings: list[tuple[int, ev.Amended]] = []
        """Each amendment that loosened the contract, with the first round under it."""
        self.judged_under: list[Contract] = []
        """The contract that was in force in each round."""
        self.contract_warning: ev.Warned | None = None
        """The latest edit of the file that was not taken, unless an amendment or a resume has followed."""

        # Rounds, and what people sent.
        self.rounds: list[ev.Round] = []
        self.nudges: list[ev.Nudge] = []
        self.warnings: list[ev.Warned] = []
        self.files: set[str] = set()
        """The inbox files that an event mentions, which are therefore dealt with."""
        self._shipped_round: int | None = None
        self.best_score = 0.0
        """The best score of any champion since the last one that was imposed."""
        self.stale_rounds = 0
        """The rounds since the last promotion or nudge, without those in which the built-in agent stood in."""
        self.stale_stand_ins = 0
        """The rounds since then in which the built-in agent stood in for Claude."""

        # The agent's work between rounds.
        self.spending = Spending()
        self.reading: ev.Reading | None = None
        self.lessons = ev.Lessons(through=0, lessons=started.summaries)
        self.plateau: ev.Plateau | None = None
        """The demands that are in force, if the run has stalled."""
        self.searches: list[ev.Searched] = []
        self.screens: list[ev.Screened] = []
        self.pending_screen: ev.Screened | None = None
        """The screen whose winners wait for their round."""
        self.experiments: list[ev.Experimented] = []
        self.drafts = 0
        """The number of the latest draft."""
        self.queue: dict[int, ev.Drafted] = {}
        """The drafts that wait for their rounds, by number."""

    @classmethod
    def replay(cls, events: Iterable[ev.Event]) -> "RunState":
        """Return the state after these events, the first of which is the run's start."""
        first, *rest = events
        assert isinstance(first, ev.Started)
        state = cls(first)
        for event in rest:
            state.apply(event)
        return state

    def apply(self, event: ev.Event) -> None:
        """Bring the state up to date with the next event."""
        if isinstance(event, ev.Round | ev.Nudge | ev.Warned) and event.file:
            self.files.add(event.file)
        match event:
            case ev.Resumed():
                self.opened = event
                self.finished = False
                self.paused = False
                self.is_suspended = False
                self.contract_warning = None
                if event.extended:
                    self.opened_at = len(self.rounds)
            case ev.Round():
                self._apply_round(event)
            case ev.Nudge():
                self.nudges.append(event)
                self._reset_patience()
            case ev.Amended():
                self._apply_amendment(event)
            case ev.Warned():
                self.warnings.append(event)
                if event.rule == "amendment":
                    self.contract_warning = event
            case ev.Holdout():
                self.holdouts.append(event)
                self.holdout_just_opened = True
            case ev.Compared():
                self.comparisons.append(event)
                if event.approval:
                    self.fairness_searches.append(event)
            case ev.Chosen():
                self.choices.append(event)
                self.pending_choice = event
            case ev.Paused():
                self.paused = event.event == "paused"
            case ev.Suspended():
                self.is_suspended = True
                self.elapsed = event.elapsed
            case ev.Stopped():
                self.stops.append(event)
                self.holdout_just_opened = False
                self.finished = True
                self.paused = False
                self.elapsed = event.elapsed
            case _:
                self._apply_research(event)

    def _apply_research(self, event: ev.Event) -> None:
        match event:
            case ev.Call() | ev.Usage():
                self.spending.apply(event)
            case ev.Reading():
                self.reading = event
            case ev.Lessons():
                self.lessons = event
            case ev.Plateau():
                self.plateau = event
            case ev.Searched():
                self.searches.append(event)
                if self.plateau:
                    self.plateau = self.plateau.model_copy(update={"search": False})
            case ev.Drafted():
                self.drafts = event.draft
                self.queue[event.draft] = event
            case ev.Screened():
                self.screens.append(event)
                self.pending_screen = event if event.proposal else None
            case ev.Experimented():
                self.experiments.append(event)
                if event.is_charged:
                    self.elapsed += event.seconds
            case ev.Noted():
                self._leave_queue(event.draft)

    def _apply_amendment(self, amended: ev.Amended) -> None:
        old = self.contract.stopping
        self.contract_warning = None
        self.contracts.append(Contract.model_validate(amended.contract))
        self.amended_at.append(len(self.rounds))
        self.opened_at = len(self.rounds)
        new = self.contract.stopping
        if new.max_rounds > old.max_rounds or new.max_time > old.max_time:
            self.is_settled = False
        if amended.loosened:
            self.loosenings.append((len(self.rounds), amended))
        if any(key.startswith(_TERMS_OF_FAIRNESS) for key in amended.diff):
            self.fairness_searches = []

    def _apply_round(self, round_: ev.Round) -> None:
        self.rounds.append(round_)
        self.judged_under.append(self.contract)
        self.holdout_just_opened = False
        self.elapsed += round_.seconds
        self._leave_queue(round_.draft)
        if round_.is_by_choice:
            self.pending_choice = None
            self.is_settled = True
        if round_.author == "builtin":
            self.pending_screen = None
        if round_.verdict == "promoted":
            self._reset_patience()
            self._update_best_score(round_)
        elif round_.stand_in:
            # What is tried while Claude is away does not use up its patience, or an outage would end the run.
            self.stale_stand_ins += 1
        else:
            self.stale_rounds += 1

    def _update_best_score(self, promoted: ev.Round) -> None:
        # A score that the contract no longer allows is no mark to measure later drops against.
        gain_over_best = self.contract.evaluation.sign * (promoted.champion.score - self.best_score)
        if promoted.is_imposed or gain_over_best > 0:
            self.best_score = promoted.champion.score

    def _reset_patience(self) -> None:
        self.stale_rounds = 0
        self.stale_stand_ins = 0
        self.plateau = None

    def _leave_queue(self, draft: int | None) -> None:
        if draft is not None:
            self.queue.pop(draft, None)

    @property
    def contract(self) -> Contract:
        """The contract in force."""
        return self.contracts[-1]

    @property
    def champion(self) -> ev.Round:
        """The round in which the present champion was promoted. There is none before round 0."""
        if self._shipped_round is not None:
            return self.rounds[self._shipped_round]
        return self.rounds[self.rounds[-1].champion.round]

    @property
    def chosen_round(self) -> ev.Round | None:
        """The choice or the refit that gave the champion its recipe, though it has had to comply with amendments."""
        round_ = self.champion
        while round_.cause and round_.cause.kind == "compliance":
            round_ = self.rounds[self.rounds[round_.round - 1].champion.round]
        return round_ if round_.is_by_choice else None

    def as_shipped(self, round_number: int) -> "RunState":
        """Return a view, for reports, in which the champion is the earlier one that became the final model."""
        view = copy.copy(self)
        view._shipped_round = round_number
        return view

    @property
    def score_for_margins(self) -> float:
        """The score of which a margin is a percentage: the champion's, or 1 before there is one."""
        return self.champion.champion.score if self.rounds else 1.0

    @property
    def rounds_used(self) -> int:
        """The number of rounds that count toward `max_rounds`, which the baseline does not."""
        return max(len(self.rounds) - 1, 0)

    @property
    def champion_holdout(self) -> ev.Holdout | None:
        """The latest opening of the holdout, if it measured the present champion."""
        if self.holdouts and self.holdouts[-1].round == self.champion.round:
            return self.holdouts[-1]
        return None
