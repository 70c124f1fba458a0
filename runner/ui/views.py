"""What the page is told of each run, as JSON. A journal is parsed once, and then followed."""

import contextlib
from typing import Any

from runner.commands.status import status_of
from runner.errors import RunnerError
from runner.journal.store import Chain, read_chain
from runner.records.events import Round
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import RunPaths
from runner.reports import answer, charts
from runner.reports.card import amendments
from runner.reports.evidence import Evidence
from runner.rounds.files import RoundFiles, as_yaml


class Follower:
    def __init__(self, paths: RunPaths) -> None:
        self.paths, self._stamp = paths, (0, 0)
        self._chain: Chain | None = None
        self._state: RunState | None = None
        self._epoch = ""

    def state(self) -> RunState:
        stat = self.paths.journal.stat()
        if (stamp := (stat.st_size, stat.st_mtime_ns)) != self._stamp or self._state is None:
            old, new = self._chain, read_chain(self.paths, self._chain)
            if not new.events:
                raise RunnerError(f'Run "{self.paths.name}" has not got to its first event.')
            if old and self._state and new.hashes[: len(old.hashes)] == old.hashes:
                for event in new.events[len(old.events) :]:
                    self._state.apply(event)
            else:
                self._state, self._epoch = RunState.replay(new.events), new.hashes[-1]
            self._chain, self._stamp = new, stamp
        return self._state

    def summary(self, width: int, height: int) -> dict[str, Any]:
        state, evidence = self.state(), self._evidence()
        found: dict[str, Any] = {
            "status": status_of(self.paths, state),
            "goal": state.contract.goal,
            "metric": evidence.metric,
        }
        if state.rounds:
            found |= {"verdict": answer.verdict(evidence), "figures": answer.figures(evidence)}
            found["chart"] = charts.scores_by_round(state.rounds, width, height)
        return found

    def update(self, version: str, rounds: int, width: int) -> dict[str, Any]:
        """`version` and `rounds` say what the page has already."""
        state = self.state()
        current = f"{self._epoch}:{self._stamp}:{width}"
        if version == current:
            return {"status": status_of(self.paths, state)}
        evidence, start = self._evidence(), rounds if version.startswith(self._epoch) else 0
        return self.summary(width, 280) | {
            "version": current,
            "start": start,
            "rounds": [_brief(round_) for round_ in state.rounds[start:]],
            "concerns": answer.concerns(evidence) if state.rounds else [],
            "features": evidence.features() if state.rounds else [],
            "models": [(m.model.family, m.weight) for m in evidence.recipe.members]
            or [(evidence.recipe.model.family, 1)],
            "nudges": [{"text": nudge.text, "reply": nudge.reply} for nudge in state.nudges[-20:]],
            "contract": as_yaml(_stated(state.contract.as_json())),
            "amendments": amendments(evidence),
            "has_report": self.paths.report.exists(),
        }

    def round(self, number: int) -> dict[str, Any]:
        if not 0 <= number < len(rounds := self.state().rounds):
            raise RunnerError(f"There is no round {number}.")
        round_, test = rounds[number], rounds[number].comparison
        rest = {key: value for key, value in round_.proposal.items() if key not in ("name", "hypothesis")}
        code = str(rest.pop("sql", "") or rest.pop("python", ""))
        return _brief(round_) | {
            **round_.model_dump(
                include={"reason", "rule", "added", "dropped", "notes", "seconds", "cost_usd", "suspect"}
            ),
            "hypothesis": str(round_.proposal.get("hypothesis", "")),
            "code": code,
            "settings": as_yaml(rest),
            "folds": [(gain, figure(gain, True, test.score)) for gain in test.fold_gains] if test else [],
        }

    def _evidence(self) -> Evidence:
        state, recipe = self.state(), Recipe()
        with contextlib.suppress(RunnerError):
            recipe = RoundFiles(self.paths).recipe(state.champion) if state.rounds else recipe
        return Evidence(self.paths, state, recipe)


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    return {k: _stated(v) if isinstance(v, dict) else v for k, v in values.items() if v not in (None, {}, [], "")}


def _brief(round_: Round) -> dict[str, Any]:
    like, gain, stderr = round_.champion.score, round_.gain, round_.stderr
    return {
        **round_.model_dump(include={"round", "verdict", "author", "parent"}),
        "name": round_.name,
        "action": str(round_.proposal.get("action", "")),
        "hypothesis": str(round_.proposal.get("hypothesis", ""))[:300],
        "score": "" if round_.score is None else figure(round_.score),
        "gain": "" if gain is None else f"{figure(gain, True, like)} ± {figure(stderr or 0, like=like)}",
        "champion": round_.champion.round,
    }
