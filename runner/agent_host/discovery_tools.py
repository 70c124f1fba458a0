"""An agent's experiments: profile, dry run and screen. The lab holds discovery rows and no others."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from runner.agent_host import disclosure
from runner.agent_host.brief_page import table_lines, within
from runner.agents.service import Answer, Closed
from runner.contract.actions import ACTIONS
from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded, UnknownName, counted, suggestion
from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.features.engine import Batch
from runner.features.sql_sets import empty_tables, new_set
from runner.fitting.fitter import Job
from runner.inbox.entry import Entry
from runner.leaks.visibility import Visibility
from runner.records.brief import Brief
from runner.records.recipe import Recipe
from runner.records.text import figure, sql_name
from runner.records.workspace import RunPaths, digest
from runner.referee import scope
from runner.rounds.admission import AdmittedProposal
from runner.rounds.attempt import Attempt
from runner.rounds.challenger import build_recipe
from runner.rounds.context import BuildContext
from runner.rounds.early_endings import contained
from runner.rounds.files import RoundFiles
from runner.workers.crew import Workers
from runner.workers.messages import Message
from runner.workers.pool import Limits

_ROWS, _SECONDS, _ROOM = 5000, 120, 6000
_ROUGH = "This is a rough figure from discovery rows. Only a round can promote."


@dataclass(frozen=True)
class AgentView:
    """The run as it stood after some event. Nothing in it changes, so any thread may hold it."""

    brief: Brief
    visibility: Visibility


class _Trial(Limits):
    def __init__(self, contract: Contract, closed: threading.Event) -> None:
        self.memory, self._closed, self.printed = contract.resources.memory, closed, ""
        self._seconds = min(contract.resources.experiment_timeout, _SECONDS)
        self._deadline = time.monotonic() + self._seconds

    def check(self) -> None:
        if self._closed.is_set():
            raise Closed
        if time.monotonic() > self._deadline:
            reason = f"It took over {format_seconds(self._seconds)} on a small sample."
            raise RoundEnded("failed", "resources.experiment_timeout", reason)

    def excuse(self, seconds: float) -> None:
        self._deadline += seconds

    def note(self, printed: str) -> None:
        self.printed = self.printed or printed


class DiscoveryTools:
    """It has a worker of its own and takes one request at a time, so it neither waits for a round nor holds one up."""

    def __init__(self, whole: Evaluator, contract: Contract, workers: Workers, paths: RunPaths) -> None:
        dataset, splits = whole.dataset, whole.splits
        rows = splits.discovery[: dataset.related.rows_at_once(dataset.rows, dataset.related.frames, _ROWS)]
        sample, evaluation = dataset.within(rows), contract.evaluation
        self._evaluator = Evaluator(sample, splits.within(rows, evaluation.seed), whole.own_metric, evaluation, workers)
        self._files, self._lock, self._closed = RoundFiles(paths), threading.Lock(), threading.Event()
        self._passed: dict[str, Answer] = {}
        self._reference: CvResult | None = None

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._evaluator.workers.close()
            self._evaluator.dataset.related.close()

    def profile(self, view: AgentView, table: str, expression: str) -> Answer:
        return self._attempt(view, lambda trial: self._profile(view, table, expression.strip(), trial))

    def dry_run(self, view: AgentView, entry: Entry) -> Answer:
        key = digest(
            [entry.written, view.brief.champion.round, view.brief.contract.as_json(), len(view.brief.warnings)]
        )
        answer = self._passed.get(key) or self._attempt(view, lambda trial: self._dry_run(view, entry, trial))
        self._passed = dict(list(self._passed.items())[-20:]) | ({key: answer} if answer.ok else {})
        return answer

    def screen(self, view: AgentView, entry: Entry) -> Answer:
        return self._attempt(view, lambda trial: self._screen(view, entry, trial))

    def _attempt(self, view: AgentView, work: Callable[[_Trial], list[str]]) -> Answer:
        contract, evaluator = view.brief.contract, self._evaluator
        with self._lock:
            trial, ok = _Trial(contract, self._closed), False
            trial.check()
            evaluator.workers.sandbox.contract, evaluator.own_tools = contract, view.brief.tools
            try:
                with contained():
                    lines, log, ok = work(trial), trial.printed, True
            except RoundEnded as ended:
                lines, log = [f"{ended.verdict.capitalize()} ({ended.rule}): {ended.reason}"], ended.log
            evaluator.keep_only([view.brief.recipe])
        shown = [f"Its log:\n{log[-3000:]}"] if log and contract.agent.privacy == "rows" else []
        return Answer("\n".join(within(lines, _ROOM) + shown), ok)

    def _profile(self, view: AgentView, table: str, expression: str, trial: _Trial) -> list[str]:
        evaluator, brief, privacy = self._evaluator, view.brief, view.brief.contract.agent.privacy
        features = {name: feature.kind for name, feature in brief.recipe.row_features().items()}
        tables = view.visibility.tables() | {FEATURES: features}
        if table not in tables:
            raise RoundEnded("failed", "sql", f'There is no table "{table}". {suggestion(table, tables)}')
        if not expression:
            profiles = {profile.name: profile for profile in (brief.base, *brief.tables)}
            return (
                table_lines(profiles[table], privacy != "schema") if table in profiles else list(features) or ["None."]
            )
        if privacy == "schema":
            raise RoundEnded("refused", "agent.privacy", "Under `schema`, nothing may be said of a column's values.")
        expression = sql_name(expression) if expression in tables[table] else expression
        rows = np.arange(evaluator.dataset.labelled)
        group = new_set(expression, {table: list(tables[table])}, brief.recipe)
        computed = evaluator.store.row_features(brief.recipe, trial) if table == FEATURES else {}
        seen = evaluator.store.engine.tables(group, computed, Batch(rows, rows))[table]
        task = {"task": "evaluate", "expression": expression, "memory": trial.memory}
        empty = empty_tables({table: tables[table]})[table]
        (reply,) = evaluator.workers.sql.run([Message(task, {"empty": empty, "rows": seen})], trial)
        if "error" in reply.values:
            raise UnknownName("sql", " ".join(reply.values["error"].split())[:500], "", ())
        values, frame = pl.DataFrame(reply.tables["result"]).to_series(), pl.DataFrame(seen)
        if table == FEATURES:
            return [disclosure.output(values.alias("value"), privacy)]
        stored = frame[ROW] if table == BASE else frame.drop(ROW, AGE).with_columns(_=pl.lit(0)).hash_rows()
        cells = pl.DataFrame({"value": values, "row": frame[ROW], "stored": stored})
        return disclosure.profile(cells, evaluator.splits.labels, evaluator.dataset.target, privacy)

    def _challenger(self, view: AgentView, entry: Entry, trial: _Trial) -> tuple[Recipe | None, tuple[str, ...]]:
        """The recipe and its new features, by the very steps of a round. A search has nothing to show beforehand."""
        brief, proposal = view.brief, entry.proposal()
        scope.check(proposal, brief.contract.scope)
        context = BuildContext(self._evaluator, brief.contract, brief.rounds, self._files, view.visibility, trial)
        parent = (
            view.visibility.permitted(brief.recipe) if proposal.parent is None else context.recipe_of(proposal.parent)
        )
        if ACTIONS[proposal.action].is_search:
            return None, ()
        parent_round = context.champion_round if proposal.parent is None else proposal.parent
        built = build_recipe(AdmittedProposal(proposal, parent_round, parent, Attempt(entry, entry.written)), context)
        return built.recipe, built.attempt.added

    def _dry_run(self, view: AgentView, entry: Entry, trial: _Trial) -> list[str]:
        evaluator, (recipe, added) = self._evaluator, self._challenger(view, entry, trial)
        lines = [f"It passes on {counted(evaluator.dataset.labelled, 'discovery row')}."]
        if recipe is None or not (added or recipe.model.python):
            return lines
        inputs = evaluator.inputs(recipe, trial)
        if recipe.model.python:
            evaluator.fitter.fit([Job(recipe, inputs, fold) for fold in evaluator.splits.repeats[0][:1]], trial)
        privacy = view.brief.contract.agent.privacy
        return lines + [disclosure.output(inputs.columns[name].alias(name), privacy) for name in added]

    def _screen(self, view: AgentView, entry: Entry, trial: _Trial) -> list[str]:
        evaluator, (recipe, added) = self._evaluator, self._challenger(view, entry, trial)
        if recipe is None or not evaluator.splits.repeats[0]:
            return ["There is nothing to screen."]
        if self._reference is None or self._reference.recipe != view.brief.recipe:
            self._reference = cross_validation.measure(evaluator, view.brief.recipe, trial)
        test = cross_validation.compare(evaluator, cross_validation.measure(evaluator, recipe, trial), self._reference)
        if not np.isfinite(test.gain):
            return ["There are too few cases among the discovery rows to screen it."]
        shares = evaluator.fitter.importances(recipe, evaluator.inputs(recipe, trial), trial) if added else {}
        gain = f"{figure(test.gain, True, test.score)} ± {figure(test.stderr, like=test.score)}"
        return [
            f"Gain over the champion: {gain}. {_ROUGH}",
            *(f"- {name}: {shares[name]:.1%} of the model's gain" for name in sorted(added, key=lambda n: -shares[n])),
        ]
