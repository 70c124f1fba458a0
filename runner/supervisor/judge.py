"""One round: from an entry to its verdict."""

import time
import traceback
from typing import Any

import polars as pl

from runner.contract.data_section import BASE
from runner.errors import RoundEnded, RunnerError, counted, listed
from runner.fitting.segments import weak_segments
from runner.records.events import Champion, Comparison, Round
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.workspace import RunPaths, digest
from runner.referee import integrity, promotion, scope, simplicity
from runner.referee.promotion import Decision
from runner.supervisor import measuring
from runner.supervisor.bench import Bench
from runner.supervisor.challenger import Builder, Draft, parent_of, raw_recipe
from runner.supervisor.entries import Entry
from runner.supervisor.measuring import Measured
from runner.supervisor.round_files import RoundFiles, predictions_hash
from runner.supervisor.screening import Screen
from runner.supervisor.visibility import Visibility
from runner.supervisor.watch import Called, Watch

_SEGMENTED = 30


class Judge:
    def __init__(self, bench: Bench, screen: Screen, state: RunState, paths: RunPaths, watch: Watch) -> None:
        self._bench, self._screen, self._state, self._watch = bench, screen, state, watch
        self._files = RoundFiles(paths)
        self._measured: Measured | None = None
        self.recipe = self._files.recipe(state.champion) if state.rounds else Recipe()
        """The champion's."""

    def judge(self, entry: Entry, visibility: Visibility) -> Round:
        """Writes the round's files and returns its event, which is the caller's to commit."""
        state, began = self._state, time.monotonic()
        self._watch.take_printed()
        draft = Draft({"proposal": entry.written, "champion": state.rounds[-1].champion if state.rounds else None})
        draft.may_rename = "draft" in entry.about or bool(entry.cause and entry.cause.kind == "inherited")
        measured: Measured | None
        if not state.rounds or (entry.cause and entry.cause.kind == "compliance"):
            measured, log = self._impose(entry, visibility, draft), ""
        else:
            measured, log = self._challenge(entry, visibility, draft)
        promoted = draft.fields["verdict"] == "promoted"
        if measured is not None:
            draft.fields |= self._record(measured, visibility) | (self._crown(measured, draft) if promoted else {})
        seconds = round(time.monotonic() - began, 3)
        about: dict[str, Any] = {"author": entry.author, "cause": entry.cause, "file": entry.file, **entry.about}
        event = Round(**draft.fields, **about, round=len(state.rounds), reason=" ".join(draft.remarks), seconds=seconds)
        keep = promoted or state.contract.logging.keep_predictions
        log = log or self._watch.take_printed()
        self._files.write(
            event, log, measured.recipe if measured else None, measured.predictions if measured and keep else None
        )
        return event

    def tidy(self) -> None:
        """After a round is committed."""
        self._bench.keep_only(self.recipe)
        if not self._state.contract.logging.keep_predictions:
            self._files.prune_predictions(self._state.champion.round)

    def _impose(self, entry: Entry, visibility: Visibility, draft: Draft) -> Measured:
        """The baseline, or the champion as an amended contract requires it. Neither has to win."""
        bench, watch = self._bench, self._watch
        before = self.recipe if entry.cause else raw_recipe(bench, visibility)
        recipe = visibility.permitted(before)
        if (excess := len(recipe.inputs) - self._state.contract.simplicity.max_features) > 0:
            importances = bench.fitter.importances(recipe, bench.inputs(recipe, watch).table, watch)
            recipe = recipe.without(sorted(importances, key=lambda name: importances[name])[:excess])
        dropped = draft.fields["dropped"] = [name for name in before.inputs if name not in recipe.inputs]
        try:
            measured = self._measure(recipe if recipe.inputs else recipe.with_lightgbm(), entry.written["name"])
        except RoundEnded:
            if not recipe.model.python:
                raise
            draft.remarks.append("Its Python model fails without them, so LightGBM takes its place.")
            measured = self._measure(recipe.with_lightgbm(), entry.written["name"])
        if entry.cause:
            self._compare(measured, self._champion(), draft)
            if dropped:
                draft.fields["proposal"] = entry.written | {"action": "drop_features", "features": dropped}
            draft.decide("promoted", str(entry.cause.of), "It replaces the champion whatever its score.")
        elif recipe.inputs:
            draft.decide("promoted", "evaluation", f"LightGBM on {counted(len(recipe.inputs), 'raw column')}.")
        else:
            draft.decide("promoted", "evaluation", "A constant, since the rows hold only keys and times.")
        return measured

    def _challenge(self, entry: Entry, visibility: Visibility, draft: Draft) -> tuple[Measured | None, str]:
        """The challenger, if it got as far as a score; and what belongs in the log."""
        champion = self._champion()
        self._bench.inputs(self.recipe, self._watch)  # Rebuilding a lost cache is not the challenger's to pay for.
        try:
            with self._watch.limiting(self._state.contract):
                measured, decision = self._try(entry, visibility, champion, draft)
        except RoundEnded as ended:
            draft.decide(ended.verdict, ended.rule, ended.reason)
            for name in ("comparison", "gain", "stderr"):
                draft.fields.pop(name, None)
            if ended.verdict == "rejected":  # It adds only constants, so it is the champion over again.
                draft.fields |= {"score": champion.scored.score, "gain": 0.0, "stderr": 0.0}
            return None, ended.log
        except (Called, RunnerError, OSError):
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            # Left to end the run, it would end every resume too, since the proposal is taken again.
            reason = f"The supervisor raised {type(error).__name__} on it; the round's log has the message."
            draft.decide("failed", "error", reason)
            return None, traceback.format_exc()
        draft.decide("promoted" if decision.promoted else "rejected", decision.rule, decision.reason)
        return measured, ""

    def _try(self, entry: Entry, visibility: Visibility, champion: Measured, draft: Draft) -> tuple[Measured, Decision]:
        state, contract, proposal = self._state, self._state.contract, entry.proposal()
        answers = [number for number in proposal.answers if 0 < number <= len(state.nudges)]
        draft.fields |= {"proposal": proposal.as_json(), "answers": answers}
        if entry.cause is None or entry.cause.kind != "release":
            scope.check(proposal, contract.scope)
        parent = visibility.permitted(parent_of(proposal, state.rounds, self.recipe, self._files))
        recipe = Builder(self._bench, contract, len(state.rounds), visibility, self._watch, draft).build(
            proposal, parent
        )
        simplicity.check_size(len(recipe.inputs), contract.simplicity)
        values, added = self._values_hash(recipe), draft.fields.get("added", ())
        # What the supervisor brings back is meant to be measured a second time.
        for earlier in [state.champion] if entry.cause else state.rounds:
            if earlier.values == values:
                raise RoundEnded(
                    "duplicate", "promotion", f"It has the same features and settings as round {earlier.round}."
                )
        flagged: list[str] = []
        if added:
            flagged, how = self._screen.features(added, self._bench.inputs(recipe, self._watch).columns)
            self._quarantine(entry, recipe, flagged, f"The target is given away by {listed(flagged, 4)}, {how}.", draft)
        measured, task = self._measure(recipe, proposal.name), self._screen.task
        # Where a person has vouched for a near-perfect feature, a near-perfect model is no news.
        if added and not flagged and integrity.leaps_to_perfection(task, measured.strength, champion.strength):
            finding = (
                f"With it the model leaps to near perfect ({integrity.strength_in_words(task, measured.strength)})."
            )
            self._quarantine(entry, recipe, list(added), finding, draft)
        test = self._compare(measured, champion, draft)
        decision = simplicity.reconsider(promotion.decide(test, contract), test, state.best_score, contract)
        if decision.promoted and recipe.fitted_sets():
            draft.fields |= self._study(recipe)  # Here, where its Python can still fail the round and not the run.
        return measured, decision

    def _quarantine(self, entry: Entry, recipe: Recipe, flagged: list[str], finding: str, draft: Draft) -> None:
        """Ends the round, unless nothing is flagged or a person has vouched for it."""
        state, name = self._state, str(entry.written["name"])
        sources = tuple(dict.fromkeys(source for feature in flagged for source in recipe.sources()[feature]))
        earlier = state.rounds
        if entry.cause and entry.cause.kind == "retry":
            earlier = earlier[: int(entry.cause.of or 0)]
        trust, columns = state.contract.integrity, self._bench.dataset.layout.kinds()
        by_name = integrity.without(integrity.unclaimed(trust, earlier, draft.fields["definition"]), columns)
        if not flagged or integrity.vouches_for(by_name, [name], flagged) or integrity.vouches_for(trust, sources):
            return
        draft.fields |= {"held": flagged, "sources": sources}
        advice = (
            f"If all it reads is truly known at the decision, list {listed(flagged) if len(flagged) <= 4 else name}"
        )
        raise RoundEnded("quarantined", "integrity", f"{finding} {advice} in `integrity.trusted`.")

    def _measure(self, recipe: Recipe, name: str) -> Measured:
        self._watch.doing(f"measuring {name}")
        with self._watch.measuring(len(self._bench.splits.repeats)):
            return measuring.measure(self._bench, recipe, self._watch)

    def _champion(self) -> Measured:
        if self._measured is None:
            if (predictions := self._files.predictions(self._state.champion)) is None:
                self._measured = self._measure(self.recipe, f"round {self._state.champion.round} again")
            else:
                self._measured = measuring.from_predictions(self._bench, self.recipe, predictions)
        return self._measured

    def _compare(self, challenger: Measured, champion: Measured, draft: Draft) -> Comparison:
        test = measuring.compare(self._bench, challenger, champion)
        draft.fields |= {"comparison": test, "gain": test.gain, "stderr": test.stderr}
        return test

    def _record(self, measured: Measured, visibility: Visibility) -> dict[str, Any]:
        return {
            "score": measured.scored.score,
            "suspect": integrity.doubt(self._screen.task, measured.strength, visibility.suspects_in(measured.recipe)),
            "recipe": measured.recipe.hash,
            "values": self._values_hash(measured.recipe),
            "predictions": predictions_hash(measured.predictions),
        }

    def _study(self, recipe: Recipe) -> dict[str, Any]:
        """What agents are told of a champion, all from the discovery rows."""
        bench, watch = self._bench, self._watch
        inputs = bench.inputs(recipe, watch)
        importances = bench.fitter.importances(recipe, inputs.table, watch)
        if self._state.contract.agent.resolved == "builtin":  # It has no use for segments.
            return {"importances": importances}
        levels = {column.name: column.levels for column in bench.profiles[BASE].columns}
        fitted = {feature.name for group in recipe.fitted_sets() for feature in group.features}
        leading = sorted(importances.keys() - fitted, key=lambda name: (-importances[name], name))[:_SEGMENTED]
        by = {name: levels[name] if name in recipe.columns else () for name in leading}
        return {"importances": importances, "segments": weak_segments(bench.fitter, recipe, inputs.columns, by, watch)}

    def _crown(self, measured: Measured, draft: Draft) -> dict[str, Any]:
        bench, watch, recipe = self._bench, self._watch, measured.recipe
        study = {} if "importances" in draft.fields else self._study(recipe)
        self._measured, self.recipe = measured, recipe
        watch.round_seconds = measured.seconds
        watch.final_seconds = measuring.seconds_to_finish(bench, measured, self._state.contract.resources.workers)
        champion = Champion(round=len(self._state.rounds), score=measured.scored.score, features=recipe.inputs)
        return {"champion": champion, **study}

    def _values_hash(self, recipe: Recipe) -> str:
        """The same for two recipes that feed the same numbers to the same model, whatever their names and order."""
        hashes = self._bench.inputs(recipe, self._watch).hashes
        columns = sorted((found, recipe.monotone.get(name, "")) for name, found in hashes.items())
        return digest([columns, recipe.model.model_dump(mode="json", exclude_defaults=True)])
