"""The experiments that an agent may run by itself: profile a column, and dry-run or screen a proposal.

They run on a sample of the discovery rows, which is all the data that their evaluator holds. What an answer says of
a column's values is limited by `disclosure`.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from runner.agent_host import disclosure
from runner.agent_host.table_text import describe_table
from runner.agent_host.truncation import truncate_lines
from runner.agents.service import ServiceClosed, ToolAnswer
from runner.contract.actions import ACTIONS
from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import RoundEnded, UnknownName, counted, suggestion
from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.features.batches import Batch
from runner.features.sql_sets import empty_tables, new_feature_set
from runner.fitting.jobs import Job
from runner.inbox.entry import Entry
from runner.leaks.visibility import Visibility
from runner.records.brief import Brief
from runner.records.clock import awake_time
from runner.records.recipe import Kind, Recipe
from runner.records.storage import digest
from runner.records.text import figure, sql_name
from runner.records.workspace import RunPaths
from runner.referee import scope
from runner.rounds.actions.shared import ActionResult
from runner.rounds.admission import AdmittedProposal
from runner.rounds.attempt import Attempt
from runner.rounds.challenger import build_recipe
from runner.rounds.context import BuildContext
from runner.rounds.early_endings import contained
from runner.rounds.files import RoundFiles
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.run_workers import RunWorkers

_MOST_ROWS = 5000
_MOST_SECONDS = 120
_ANSWER_CHARACTERS = 6000
_LOG_CHARACTERS = 3000
_ERROR_CHARACTERS = 500
_REMEMBERED_DRY_RUNS = 20


@dataclass(frozen=True)
class AgentView:
    """The run as it stood after some event. Nothing in it changes, so any thread may hold it."""

    brief: Brief
    visibility: Visibility


class _RequestLimits(Limits):
    """The time and memory that one request may use. It also keeps the first thing that the request's code prints."""

    def __init__(self, contract: Contract, closed: threading.Event) -> None:
        self.memory = contract.resources.memory_bytes
        self.printed = ""
        self._closed = closed
        self._seconds = min(contract.resources.experiment_timeout, _MOST_SECONDS)
        self._deadline = awake_time() + self._seconds

    def check(self) -> None:
        if self._closed.is_set():
            raise ServiceClosed
        if awake_time() > self._deadline:
            reason = f"It took over {format_seconds(self._seconds)} on a small sample."
            raise RoundEnded("failed", "resources.experiment_timeout", reason)

    def excuse(self, seconds: float) -> None:
        self._deadline += seconds

    def note(self, printed: str) -> None:
        if not self.printed:
            self.printed = printed


class DiscoveryTools:
    """Answers an agent's requests to profile, dry-run and screen.

    It has a worker of its own and takes one request at a time, so it neither waits for a round nor holds one up.
    """

    def __init__(self, run_evaluator: Evaluator, contract: Contract, workers: RunWorkers, paths: RunPaths) -> None:
        self._evaluator = _discovery_evaluator(run_evaluator, contract, workers)
        self._files = RoundFiles(paths)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._passed_dry_runs: dict[str, ToolAnswer] = {}
        self._champion_result: CvResult | None = None

    def profile(self, view: AgentView, table: str, expression: str) -> ToolAnswer:
        """Describe the values of a column or a SQL expression. With no expression, list the table's columns."""
        return self._answer(view, lambda limits: self._profile(view, table, expression.strip(), limits))

    def dry_run(self, view: AgentView, entry: Entry) -> ToolAnswer:
        """Build a proposal as its round would, and say why that fails or what its new features look like."""
        brief = view.brief
        key = digest([entry.written, brief.champion.round, brief.contract.as_json(), len(brief.warnings)])
        answer = self._passed_dry_runs.get(key)
        if answer is None:
            answer = self._answer(view, lambda limits: self._dry_run(view, entry, limits))
        remembered = dict(list(self._passed_dry_runs.items())[-_REMEMBERED_DRY_RUNS:])
        if answer.ok:
            remembered[key] = answer
        self._passed_dry_runs = remembered
        return answer

    def screen(self, view: AgentView, entry: Entry) -> ToolAnswer:
        """Estimate a proposal's gain over the champion, by cross-validation within the sample."""
        return self._answer(view, lambda limits: self._screen(view, entry, limits))

    def close(self) -> None:
        """End the request that is under way, refuse any more, and stop the worker."""
        self._closed.set()
        with self._lock:
            self._evaluator.workers.close()
            self._evaluator.dataset.related.close()

    def _answer(self, view: AgentView, request: Callable[[Limits], list[str]]) -> ToolAnswer:
        """Run a request within its limits, and turn its lines or its failure into an answer that is safe to send."""
        contract = view.brief.contract
        with self._lock:
            limits = _RequestLimits(contract, self._closed)
            limits.check()
            self._evaluator.workers.sandbox.contract = contract
            self._evaluator.own_tools = view.brief.tools
            try:
                with contained():
                    lines = request(limits)
                log = limits.printed
                succeeded = True
            except RoundEnded as ended:
                lines = [f"{ended.verdict.capitalize()} ({ended.rule}): {ended.reason}"]
                log = ended.log
                succeeded = False
            self._evaluator.keep_only([view.brief.recipe])
        lines = truncate_lines(lines, _ANSWER_CHARACTERS)
        if log and disclosure.may_show_rows(contract.agent.privacy):
            lines.append(f"Its log:\n{log[-_LOG_CHARACTERS:]}")
        return ToolAnswer("\n".join(lines), succeeded)

    def _profile(self, view: AgentView, table: str, expression: str, limits: Limits) -> list[str]:
        brief = view.brief
        privacy = brief.contract.agent.privacy
        columns = _visible_columns(view, table)
        if not expression:
            return _list_columns(brief, table)
        if not disclosure.may_show_aggregates(privacy):
            raise RoundEnded("refused", "agent.privacy", "Under `schema`, nothing may be said of a column's values.")
        if expression in columns:
            expression = sql_name(expression)
        rows = self._table_as_features_see_it(table, columns, expression, brief.recipe, limits)
        values = self._evaluate(expression, table, columns, rows, limits)
        values = self._evaluator.dataset.layout.without_made_up_dates(values)
        if table == FEATURES:
            return [disclosure.describe_feature(values.alias("value"), privacy)]
        frame = pl.DataFrame(rows)
        cells = pl.DataFrame({"value": values, "row": frame[ROW], "stored": _stored_row_keys(table, frame)})
        return disclosure.describe_column(cells, self._evaluator.splits.labels, self._evaluator.dataset.target, privacy)

    def _table_as_features_see_it(
        self, table: str, columns: dict[str, Kind], expression: str, recipe: Recipe, limits: Limits
    ) -> pa.Table:
        """Return a table's visible columns, joined to the sample's rows and cut at their decision times."""
        store = self._evaluator.store
        rows = np.arange(self._evaluator.dataset.labelled)
        feature_set = new_feature_set(expression, {table: list(columns)}, recipe)
        features = store.row_features(recipe, limits) if table == FEATURES else {}
        return store.engine.batches.tables(feature_set, features, Batch(rows, rows))[table]

    def _evaluate(
        self, expression: str, table: str, columns: dict[str, Kind], rows: pa.Table, limits: Limits
    ) -> pl.Series:
        """Have the SQL worker compute an expression for each of a table's rows."""
        task = {"task": "evaluate", "expression": expression, "memory": limits.memory}
        empty = empty_tables({table: columns})[table]
        (reply,) = self._evaluator.workers.sql.run([Message(task, {"empty": empty, "rows": rows})], limits)
        if "error" in reply.values:
            reason = " ".join(reply.values["error"].split())[:_ERROR_CHARACTERS]
            raise UnknownName("sql", reason, "", ())
        return pl.DataFrame(reply.tables["result"]).to_series()

    def _dry_run(self, view: AgentView, entry: Entry, limits: Limits) -> list[str]:
        evaluator = self._evaluator
        challenger = self._build_challenger(view, entry, limits)
        lines = [f"It passes on {counted(evaluator.dataset.labelled, 'discovery row')}."]
        if challenger is None:
            return lines
        recipe = challenger.recipe
        added = challenger.attempt.added
        if not added and not recipe.model.python:
            return lines
        inputs = evaluator.inputs(recipe, limits)
        if recipe.model.python:
            # Only a fit shows whether a model's code runs.
            evaluator.fitter.fit([Job(recipe, inputs, fold) for fold in evaluator.splits.repeats[0][:1]], limits)
        privacy = view.brief.contract.agent.privacy
        return lines + [disclosure.describe_feature(inputs.columns[name].alias(name), privacy) for name in added]

    def _screen(self, view: AgentView, entry: Entry, limits: Limits) -> list[str]:
        evaluator = self._evaluator
        challenger = self._build_challenger(view, entry, limits)
        if challenger is None or not evaluator.splits.repeats[0]:
            return ["There is nothing to screen."]
        recipe = challenger.recipe
        champion_result = self._measure_champion(view.brief.recipe, limits)
        result = cross_validation.measure(evaluator, recipe, limits)
        test = cross_validation.compare(evaluator, result, champion_result)
        if not np.isfinite(test.gain):
            return ["There are too few cases among the discovery rows to screen it."]
        gain = f"{figure(test.gain, True, test.score)} ± {figure(test.stderr, like=test.score)}"
        caveat = "This is a rough figure from discovery rows. Only a round can promote."
        lines = [f"Gain over the champion: {gain}. {caveat}"]
        if added := challenger.attempt.added:
            shares = evaluator.fitter.importances(recipe, evaluator.inputs(recipe, limits), limits)
            for name in sorted(added, key=lambda name: -shares[name]):
                lines.append(f"- {name}: {shares[name]:.1%} of the model's gain")
        return lines

    def _measure_champion(self, recipe: Recipe, limits: Limits) -> CvResult:
        """Return the champion's result on the sample, which is kept until the champion changes."""
        if self._champion_result is None or self._champion_result.recipe != recipe:
            self._champion_result = cross_validation.measure(self._evaluator, recipe, limits)
        return self._champion_result

    def _build_challenger(self, view: AgentView, entry: Entry, limits: Limits) -> ActionResult | None:
        """Build a proposal's recipe as its round would. A search has nothing to show beforehand, and gives None."""
        brief = view.brief
        proposal = entry.proposal()
        scope.check_proposal(proposal, brief.contract.scope)
        context = BuildContext(self._evaluator, brief.contract, brief.rounds, self._files, view.visibility, limits)
        parent_round, parent = context.parent_of(proposal, brief.recipe)
        if ACTIONS[proposal.action].is_search:
            return None
        return build_recipe(AdmittedProposal(proposal, parent_round, parent, Attempt(entry, entry.written)), context)


def _discovery_evaluator(run_evaluator: Evaluator, contract: Contract, workers: RunWorkers) -> Evaluator:
    """Return an evaluator that holds a sample of the discovery rows, and no other row."""
    dataset = run_evaluator.dataset
    splits = run_evaluator.splits
    evaluation = contract.evaluation
    sample_size = dataset.related.rows_at_once(dataset.rows, dataset.related.frames, _MOST_ROWS)
    rows = splits.discovery[:sample_size]
    sample = dataset.within(rows)
    return Evaluator(sample, splits.within(rows, evaluation.seed), run_evaluator.own_metric, evaluation, workers)


def _visible_columns(view: AgentView, table: str) -> dict[str, Kind]:
    """Return the types of the table's columns that an agent may see, or fail if there is no such table."""
    tables = view.visibility.tables_over(view.brief.recipe)
    if table not in tables:
        raise RoundEnded("failed", "sql", f'There is no table "{table}". {suggestion(table, tables)}')
    return tables[table]


def _list_columns(brief: Brief, table: str) -> list[str]:
    """Describe a table as the brief would if it had room. The table of features has only their names."""
    profiles = {profile.name: profile for profile in (brief.base, *brief.tables)}
    if table in profiles:
        return describe_table(profiles[table], brief.contract.agent.privacy)
    return list(brief.recipe.row_features()) or ["None."]


def _stored_row_keys(table: str, rows: pl.DataFrame) -> pl.Series:
    """Return a key for each row, which is the same for all the copies that the join made of one stored row."""
    if table == BASE:
        return rows[ROW]
    # The constant leaves something to hash in a table that has no visible column.
    return rows.drop(ROW, AGE).with_columns(_=pl.lit(0)).hash_rows()
