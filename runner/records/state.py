"""A run's state is a fold over its journal. Resume, status and the live loop all read it."""

from collections.abc import Iterable

from runner.contract.schema import Contract
from runner.records import events as ev


class RunState:
    def __init__(self, started: ev.Started) -> None:
        self.started = started
        self.opened: ev.Started | ev.Resumed = started
        self.contracts = [Contract.model_validate(started.contract)]
        self.judged_under: list[Contract] = []
        self.rounds: list[ev.Round] = []
        self.nudges: list[ev.Nudge] = []
        self.warnings: list[ev.Warned] = []
        self.holdouts: list[ev.Holdout] = []
        self.stops: list[ev.Stopped] = []
        self.files: set[str] = set()
        self.finished = False
        self.just_opened = False
        self.paused = False
        self.best_score = 0.0
        self.stale_rounds = 0
        self.elapsed = 0.0
        self.cost_usd = 0.0

    @classmethod
    def replay(cls, events: Iterable[ev.Event]) -> "RunState":
        first, *rest = events
        assert isinstance(first, ev.Started)
        state = cls(first)
        for event in rest:
            state.apply(event)
        return state

    def apply(self, event: ev.Event) -> None:
        if file := getattr(event, "file", None):
            self.files.add(file)
        match event:
            case ev.Resumed():
                self.opened, self.finished, self.paused = event, False, False
            case ev.Round():
                self._apply_round(event)
            case ev.Nudge():
                self.nudges.append(event)
                self.stale_rounds = 0
            case ev.Amended():
                self.contracts.append(Contract.model_validate(event.contract))
            case ev.Warned():
                self.warnings.append(event)
            case ev.Holdout():
                self.holdouts.append(event)
                self.just_opened = True
            case ev.Paused():
                self.paused = event.event == "paused"
            case ev.Suspended():
                self.elapsed = event.elapsed
            case ev.Stopped():
                self.stops.append(event)
                self.just_opened = False
                self.finished, self.paused, self.elapsed = True, False, event.elapsed

    def _apply_round(self, event: ev.Round) -> None:
        self.rounds.append(event)
        self.just_opened = False
        self.judged_under.append(self.contract)
        self.cost_usd += event.cost_usd
        self.elapsed += event.seconds
        self.stale_rounds = 0 if event.verdict == "promoted" else self.stale_rounds + 1
        if event.verdict == "promoted":
            # A score that the contract no longer allows is no mark to measure later drops against.
            imposed = event.round == 0 or (event.cause is not None and event.cause.kind == "compliance")
            if imposed or self.contract.evaluation.sign * (event.champion.score - self.best_score) > 0:
                self.best_score = event.champion.score

    @property
    def contract(self) -> Contract:
        return self.contracts[-1]

    @property
    def champion(self) -> ev.Round:
        return self.rounds[self.rounds[-1].champion.round]

    @property
    def rounds_used(self) -> int:
        """The baseline does not count."""
        return max(len(self.rounds) - 1, 0)

    @property
    def champion_holdout(self) -> ev.Holdout | None:
        """The latest opening, if it measured the present champion."""
        return self.holdouts[-1] if self.holdouts and self.holdouts[-1].round == self.champion.round else None
