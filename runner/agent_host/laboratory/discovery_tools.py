"""Takes an agent's requests one at a time, holds each to its limits, and makes its answer safe to send."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from runner.agent_host import disclosure
from runner.agent_host.laboratory import dry_runs, experiments, inquiries, profiling
from runner.agent_host.laboratory.experiments import ExperimentReport, VariantResult
from runner.agent_host.laboratory.request import LabRequest, RequestLimits
from runner.agent_host.truncation import truncate_lines
from runner.agent_host.view import AgentView
from runner.agents.service import GroupedQuery, ToolAnswer, Topic
from runner.contract.schema import Contract
from runner.data.labels import Rows
from runner.errors import RoundEnded
from runner.evaluation.evaluator import Evaluator
from runner.inbox.entry import Entry
from runner.records.clock import awake_time
from runner.records.storage import digest
from runner.records.workspace import RunPaths
from runner.rounds.early_endings import contained
from runner.rounds.files import RoundFiles
from runner.search.candidate_screen import rows_for_a_search
from runner.workers.run_workers import RunWorkers

_MOST_ROWS_OF_A_DRY_RUN = 5000
_MOST_SECONDS_BUT_FOR_EXPERIMENTS = 120
_FOLDS = 4
_ROWS_FOR_ONE_REPEAT = 4000
"""Fewer rows are divided several times, since much of their gain's noise comes from how they are divided."""
_MOST_REPEATS = 3
_ANSWER_CHARACTERS = 6000
_LOG_CHARACTERS = 3000
_REMEMBERED_DRY_RUNS = 20


class DiscoveryTools:
    """Answers an agent's requests. It has workers of its own, so it neither waits for a round nor holds one up."""

    def __init__(self, run_evaluator: Evaluator, contract: Contract, workers: RunWorkers, paths: RunPaths) -> None:
        dataset = run_evaluator.dataset
        rows = rows_for_a_search(run_evaluator.fitter, contract)
        sample_size = dataset.related.rows_at_once(dataset.rows, dataset.related.frames, _MOST_ROWS_OF_A_DRY_RUN)
        self._workers = workers
        self._whole = _evaluator_of(rows, run_evaluator, workers)
        self._sample = self._whole
        if sample_size < len(rows):
            self._sample = _evaluator_of(rows[:sample_size], run_evaluator, workers)
        self._files = RoundFiles(paths)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self.given_up = threading.Event()
        """A caller that may lose interest in its request puts an event of its own here first."""
        self._passed_dry_runs: dict[str, ToolAnswer] = {}

    def profile(self, view: AgentView, table: str, expression: str) -> ToolAnswer:
        """Describe the values of a column or a SQL expression. With no expression, list the table's columns."""
        return self._answer(view, self._whole, lambda request: profiling.profile(request, table, expression.strip()))

    def query(self, view: AgentView, query: GroupedQuery) -> ToolAnswer:
        """Describe the groups into which some expressions divide a table's rows."""
        return self._answer(view, self._whole, lambda request: profiling.grouped(request, query))

    def diagnose(self, view: AgentView, topics: Sequence[Topic]) -> ToolAnswer:
        """Say where the champion errs, what interacts in it, what it leaves unused and what drifts."""
        return self._answer(view, self._whole, lambda request: inquiries.answer(request, topics))

    def dry_run(self, view: AgentView, entry: Entry) -> ToolAnswer:
        """Build a proposal as its round would, and say why that fails or what its new features look like."""
        brief = view.brief
        key = digest([entry.written, brief.testing_round.round, brief.contract.as_json(), len(brief.warnings)])
        answer = self._passed_dry_runs.get(key)
        if answer is None:
            answer = self._answer(view, self._sample, lambda request: dry_runs.dry_run(request, entry))
        remembered = dict(list(self._passed_dry_runs.items())[-_REMEMBERED_DRY_RUNS:])
        if answer.ok:
            remembered[key] = answer
        self._passed_dry_runs = remembered
        return answer

    def experiment(self, view: AgentView, entries: Sequence[Entry | VariantResult]) -> ExperimentReport:
        """Cross-validate every variant of these proposals against its parent, on all the workers."""
        resources = view.brief.contract.resources
        with self._request(view, self._whole, resources.experiment_timeout) as request:
            began = awake_time()
            self._workers.resize(resources.worker_count)
            results = experiments.run(request, entries)
            return ExperimentReport(results, self._whole.dataset.labelled, awake_time() - began)

    def close(self) -> None:
        """End the request that is under way, refuse any more, and stop the workers."""
        self._closed.set()
        with self._lock:
            self._workers.close()
            self._whole.dataset.related.close()
            self._sample.dataset.related.close()

    @contextmanager
    def _request(self, view: AgentView, evaluator: Evaluator, seconds: float) -> Iterator[LabRequest]:
        contract = view.brief.contract
        with self._lock:
            limits = RequestLimits(contract, seconds, (self._closed, self.given_up))
            limits.check()
            self._workers.sandbox.contract = contract
            evaluator.own_tools = view.brief.tools
            try:
                yield LabRequest(evaluator, view, self._files, limits)
            finally:
                evaluator.keep_only([view.brief.testing_recipe])

    def _answer(self, view: AgentView, evaluator: Evaluator, work: Callable[[LabRequest], list[str]]) -> ToolAnswer:
        """Do some work within its limits, and turn its lines or its failure into an answer that is safe to send."""
        seconds = min(view.brief.contract.resources.experiment_timeout, _MOST_SECONDS_BUT_FOR_EXPERIMENTS)
        with self._request(view, evaluator, seconds) as request:
            try:
                with contained():
                    lines = work(request)
                log = request.limits.printed
                succeeded = True
            except RoundEnded as ended:
                lines = [ended.account]
                log = ended.log
                succeeded = False
        lines = truncate_lines(lines, _ANSWER_CHARACTERS)
        if log and disclosure.may_show_rows(request.privacy):
            lines.append(f"Its log:\n{log[-_LOG_CHARACTERS:]}")
        elif request.limits.printed:
            lines.append("What it printed is shown only under `agent.privacy: rows`.")
        return ToolAnswer("\n".join(lines), succeeded)


def _evaluator_of(rows: Rows, run_evaluator: Evaluator, workers: RunWorkers) -> Evaluator:
    """Return an evaluator that holds these discovery rows, and no other row."""
    evaluation = run_evaluator.fitter.evaluation
    repeats = 1 if run_evaluator.splits.by_time else min(max(_ROWS_FOR_ONE_REPEAT // len(rows), 1), _MOST_REPEATS)
    splits = run_evaluator.splits.within(rows, _FOLDS, repeats, evaluation.seed)
    return Evaluator(run_evaluator.dataset.within(rows), splits, run_evaluator.own_metric, evaluation, workers)
