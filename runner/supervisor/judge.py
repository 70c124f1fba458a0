"""One round: from an entry to its verdict. Every score in the journal is computed here."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from runner.data.labels import Floats
from runner.errors import RoundEnded, RunnerError, listed
from runner.fitting.scoring import Scored, paired_error
from runner.models.params import default_params
from runner.records.events import Champion, Comparison, Round
from runner.records.proposal import Proposal
from runner.records.recipe import Model, Recipe
from runner.records.state import RunState
from runner.records.workspace import RunPaths, digest
from runner.referee import integrity, promotion, scope, simplicity
from runner.supervisor.bench import Bench, Inputs
from runner.supervisor.challenger import Builder, Draft
from runner.supervisor.entries import Entry
from runner.supervisor.round_files import RoundFiles, predictions_hash
from runner.supervisor.screening import Screen
from runner.supervisor.visibility import Visibility
from runner.supervisor.watch import Watch


@dataclass(frozen=True)
class Measured:
    recipe: Recipe
    predictions: Floats
    scored: Scored
    strength: float
    seconds: float = 0.0
    slowest_fit: float = 0.0


def raw_recipe(bench: Bench, visibility: Visibility) -> Recipe:
    model = Model(params=default_params(len(bench.splits.development)))
    return visibility.permitted(Recipe(columns=visibility.raw_inputs(), model=model))


class Judge:
    def __init__(self, bench: Bench, screen: Screen, state: RunState, paths: RunPaths, watch: Watch) -> None:
        self._bench, self._screen, self._state, self._watch = bench, screen, state, watch
        self._files = RoundFiles(paths)
        self._champion: Measured | None = None
        self._recipe = self._files.recipe(state.champion) if state.rounds else Recipe()

    @property
    def recipe(self) -> Recipe:
        """The champion's."""
        return self._recipe

    def judge(self, entry: Entry, visibility: Visibility) -> Round:
        """Writes the round's files and returns its event, which is the caller's to commit."""
        state, began, draft = self._state, time.monotonic(), Draft()
        imposed = not state.rounds or (entry.cause is not None and entry.cause.kind == "compliance")
        champion = self._measured_champion() if state.rounds else None
        measured, log = None, ""
        try:
            with nullcontext() if imposed else self._watch.limiting(state.contract):
                if imposed:
                    measured, decision = self._impose(entry, visibility, champion, draft)
                else:
                    assert champion is not None
                    measured, decision = self._try(entry, visibility, champion, draft)
            verdict = "promoted" if decision.promoted else "rejected"
            rule, reason = decision.rule, decision.reason
        except RoundEnded as ended:
            if imposed:
                raise RuntimeError(
                    f"The model that the contract calls for could not be fitted. {ended}\n{ended.log}"
                ) from None
            verdict, rule, reason, log = ended.verdict, ended.rule, ended.reason, ended.log
            if verdict == "rejected":
                draft.fields |= {"score": state.champion.champion.score, "gain": 0.0, "stderr": 0.0}
        if measured is not None:
            draft.fields |= self._record(measured, verdict == "promoted", visibility)
        event = Round(
            **{
                "champion": state.rounds[-1].champion if state.rounds else None,
                "proposal": entry.written,
                **draft.fields,
            },
            round=len(state.rounds),
            author=entry.author,
            verdict=verdict,
            rule=rule,
            reason=" ".join([*draft.remarks, reason]),
            seconds=round(time.monotonic() - began, 3),
            cause=entry.cause,
            file=entry.file,
        )
        kept = measured if verdict == "promoted" or state.contract.logging.keep_predictions else None
        log = f"{verdict} ({rule}): {event.reason}\n{log}"
        self._files.write(event.round, event.proposal, log, measured and measured.recipe, kept and kept.predictions)
        return event

    def tidy(self) -> None:
        """After a round is committed."""
        self._bench.keep_only(self._recipe)
        if not self._state.contract.logging.keep_predictions:
            self._files.prune_predictions(self._state.champion.round)

    def _impose(
        self, entry: Entry, visibility: Visibility, champion: Measured | None, draft: Draft
    ) -> tuple[Measured, promotion.Decision]:
        """The baseline, or the champion as an amended contract requires it. Neither has to win."""
        contract, watch = self._state.contract, self._watch
        before = champion.recipe if champion else raw_recipe(self._bench, visibility)
        recipe = visibility.permitted(before)
        if (excess := len(recipe.inputs) - contract.simplicity.max_features) > 0:
            importances = self._bench.fitter.importances(recipe, self._bench.inputs(recipe, watch).table, watch)
            recipe = recipe.without(sorted(importances, key=lambda name: importances[name])[:excess])
        dropped = draft.fields["dropped"] = tuple(name for name in before.inputs if name not in recipe.inputs)
        measured = self._measure(recipe, entry.written["name"])
        if champion is None:
            raw = (
                f"LightGBM on the {len(recipe.inputs)} raw columns."
                if recipe.inputs
                else "A constant: the rows hold only keys and times."
            )
            return measured, promotion.Decision(
                True, "evaluation", raw + " Every challenger is measured on the same folds."
            )
        self._compare(measured, champion, draft)
        draft.fields["proposal"] = entry.written | (
            {"features": list(dropped)} if dropped else {"action": "set_model", "model": "lightgbm"}
        )
        assert entry.cause is not None
        return measured, promotion.Decision(True, str(entry.cause.of), "It replaces the champion whatever its score.")

    def _try(
        self, entry: Entry, visibility: Visibility, champion: Measured, draft: Draft
    ) -> tuple[Measured, promotion.Decision]:
        state, proposal = self._state, entry.proposal()
        draft.fields |= {
            "proposal": proposal.as_json(),
            "answers": tuple(n for n in proposal.answers if 0 < n <= len(state.nudges)),
        }
        if entry.cause is None or entry.cause.kind != "release":
            scope.check(proposal, state.contract.scope)
        parent = visibility.permitted(self._parent(proposal))
        recipe = Builder(self._bench, state, visibility, self._watch, draft).build(proposal, parent)
        simplicity.check_size(len(recipe.inputs), state.contract.simplicity)
        inputs, added = self._bench.inputs(recipe, self._watch), draft.fields.get("added", ())
        values, again = _values_hash(recipe, inputs), entry.cause is not None
        for earlier in [state.champion] if again else state.rounds:
            if earlier.values == values and earlier.score is not None:
                raise RoundEnded(
                    "duplicate", "promotion", f"It has the same features and settings as round {earlier.round}."
                )
        if added:
            flagged, how = self._screen.features(added, inputs.columns)
            self._quarantine(entry, recipe, flagged, f"{listed(flagged, 4)} gives the target away {how}.", draft)
        measured = self._measure(recipe, proposal.name)
        if added and integrity.leaps_to_perfection(self._screen.task, measured.strength, champion.strength):
            leap = integrity.strength_in_words(self._screen.task, measured.strength)
            self._quarantine(entry, recipe, list(added), f"With it the model leaps to near perfect ({leap}).", draft)
        test = self._compare(measured, champion, draft)
        return measured, simplicity.reconsider(
            promotion.decide(test, state.contract), test, state.best_score, state.contract
        )

    def _parent(self, proposal: Proposal) -> Recipe:
        if proposal.parent is None:
            return self._recipe
        rounds = self._state.rounds
        if proposal.parent >= len(rounds) or rounds[proposal.parent].recipe is None:
            raise RoundEnded(
                "refused", "integrity", f"Round {proposal.parent} was not measured, so nothing can build on it."
            )
        try:
            return self._files.recipe(rounds[proposal.parent])
        except RunnerError as error:
            raise RoundEnded(
                "failed", "proposal", f"The recipe of round {proposal.parent} is missing or edited.", str(error)
            ) from None

    def _quarantine(self, entry: Entry, recipe: Recipe, flagged: list[str], finding: str, draft: Draft) -> None:
        if not flagged:
            return
        state, name = self._state, str(entry.written["name"])
        sources = tuple(dict.fromkeys(source for feature in flagged for source in recipe.sources()[feature]))
        # Trust in a name is trust in what first bore it, and not in whatever an agent gives that name later.
        borne = {column.lower() for column in self._bench.dataset.layout.kinds()}
        if entry.cause is None:
            others = [
                r
                for r in state.rounds
                if r.definition != draft.fields["definition"] and r.verdict in ("quarantined", "promoted")
            ]
            borne |= {other.lower() for r in others for other in (r.name, *r.added)}
        own = ["" if label.lower() in borne else label for label in (name, *flagged)]
        if integrity.vouches_for(state.contract.integrity, own[0], own[1:], sources):
            return
        draft.fields |= {"held": tuple(flagged), "sources": sources}
        advice = f"If all it reads is truly known at the decision, list {listed(flagged, 4) if len(flagged) <= 4 else name} in `integrity.trusted`."
        raise RoundEnded("quarantined", "integrity", f"{finding} {advice}")

    def _measure(self, recipe: Recipe, name: str) -> Measured:
        inputs, watch = self._bench.inputs(recipe, self._watch), self._watch
        watch.doing(f"measuring {name}")
        began = time.monotonic()
        with watch.measuring(1.7 / len(self._bench.splits.repeats)):
            predictions, slowest = self._bench.fitter.cross_validate(recipe, inputs.table, watch)
        return self._scored(recipe, predictions, time.monotonic() - began, slowest)

    def _scored(self, recipe: Recipe, predictions: Floats, seconds: float = 0, slowest: float = 0) -> Measured:
        scored = self._bench.fitter.score(predictions)
        strength = self._screen.model_strength(predictions[0, scored.rows], self._bench.splits.labels[scored.rows])
        return Measured(recipe, predictions, scored, strength, seconds, slowest)

    def _measured_champion(self) -> Measured:
        if self._champion is None:
            predictions = self._files.predictions(self._state.champion)
            name = f"round {self._state.champion.round} again"
            self._champion = (
                self._measure(self._recipe, name) if predictions is None else self._scored(self._recipe, predictions)
            )
        return self._champion

    def _compare(self, challenger: Measured, champion: Measured, draft: Draft) -> Comparison:
        sign, ours, theirs = self._state.contract.evaluation.sign, challenger.scored, champion.scored
        stderr, freedom = paired_error(ours, theirs, self._bench.splits.clusters)
        test = Comparison(
            score=ours.score,
            against=theirs.score,
            gain=sign * (ours.score - theirs.score),
            stderr=stderr,
            freedom=freedom,
            fold_gains=tuple(sign * (ours.folds - theirs.folds)),
            inputs=len(challenger.recipe.inputs),
            inputs_against=len(champion.recipe.inputs),
        )
        draft.fields |= {"comparison": test, "gain": test.gain, "stderr": stderr}
        return test

    def _record(self, measured: Measured, promoted: bool, visibility: Visibility) -> dict[str, Any]:
        bench, watch, recipe = self._bench, self._watch, measured.recipe
        inputs = bench.inputs(recipe, watch)
        fields = {
            "score": measured.scored.score,
            "suspect": integrity.doubt(self._screen.task, measured.strength, visibility.suspects_in(recipe)),
            "recipe": recipe.hash,
            "values": _values_hash(recipe, inputs),
            "predictions": predictions_hash(measured.predictions),
        }
        if promoted:
            fields["importances"] = bench.fitter.importances(recipe, inputs.table, watch)
            fields["champion"] = Champion(
                round=len(self._state.rounds), score=measured.scored.score, features=recipe.inputs
            )
            self._champion, self._recipe = measured, recipe
            # Three fits end the run: baseline and champion for the holdout, and the final model on every row.
            growth = bench.dataset.labelled / max(len(fold.train) for fold in bench.splits.repeats[0])
            waves = -(-3 // self._state.contract.resources.workers)
            watch.round_seconds, watch.final_seconds = measured.seconds, measured.slowest_fit * growth * (waves + 0.7)
        return fields


def _values_hash(recipe: Recipe, inputs: Inputs) -> str:
    """The same for two recipes that feed the same numbers to the same model, whatever their names and order."""
    columns = sorted((found, recipe.monotone.get(name, "")) for name, found in inputs.hashes.items())
    return digest([columns, recipe.model.model_dump(mode="json")])
