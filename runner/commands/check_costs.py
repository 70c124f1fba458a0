"""What `check` says a run will take in time and in memory. It goes by what the baseline has just taken."""

from typing import NamedTuple

import numpy as np
import psutil

from runner.contract import machine
from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import counted
from runner.evaluation import timing
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.records.clock import awake_time

_GROWTH_OF_THE_INPUTS = 2
"""A search roughly doubles the inputs, and a fit's time and memory with them."""
_FEWEST_ROUNDS_FOR_A_SEARCH = 10
_DECISIONS_TIMED = 20_000
_QUERY_IN_CUTS = 2
"""A query of a few dozen aggregates, with its subset test, takes about this many times as long as its cut."""
_BYTES_OF_AN_IDLE_WORKER = 250e6
"""One that fits models and one that runs SQL, together."""


class Costs(NamedTuple):
    """The estimates in words, and a warning for each limit that they would break."""

    lines: list[str]
    warnings: list[str]


def costs_of_a_run(evaluator: Evaluator, baseline: CvResult, contract: Contract) -> Costs:
    """Estimate the time of a round and the memory of a run, given the baseline as it has just been measured."""
    of_time = _of_time(evaluator, baseline, contract)
    of_memory = _of_memory(evaluator, contract)
    return Costs(of_time.lines + of_memory.lines, of_time.warnings + of_memory.warnings)


def _of_time(evaluator: Evaluator, baseline: CvResult, contract: Contract) -> Costs:
    workers = evaluator.fitter.pool.size
    queries = {table: _seconds_for_a_query(evaluator, table) / workers for table in evaluator.dataset.related.frames}
    longest_query = max(queries.values(), default=0.0)
    late_round = _GROWTH_OF_THE_INPUTS * baseline.seconds + longest_query
    to_finish = _GROWTH_OF_THE_INPUTS * timing.seconds_to_finish_run(evaluator, baseline, [])
    max_time = contract.stopping.max_time
    rounds = int(max(max_time - baseline.seconds - to_finish, 0) / late_round)
    lines = [
        f"With {counted(workers, 'worker')}, the baseline's folds took {_about(baseline.seconds)}. A round with twice "
        f"its inputs will take about {_about(late_round)}, and the final model {_about(to_finish)}.",
        *(f'A query over table "{table}" takes about {_about(took)}.' for table, took in queries.items() if took >= 1),
        f"`max_time` of {format_seconds(max_time)} has room for about {counted(rounds, 'such round')}.",
    ]
    warnings = []
    timeout = contract.resources.experiment_timeout
    if late_round > timeout:
        warnings.append(
            f"A round will take about {_about(late_round)}, and fails after {format_seconds(timeout)}. "
            "Raise `resources.experiment_timeout`."
        )
    if rounds < min(_FEWEST_ROUNDS_FOR_A_SEARCH, contract.stopping.max_rounds):
        warnings.append(
            f"The run will have about {counted(rounds, 'round')}, which is too few for a search. "
            "Raise `stopping.max_time`, or use more workers or fewer rows."
        )
    return Costs(lines, warnings)


def _seconds_for_a_query(evaluator: Evaluator, table: str) -> float:
    """Estimate what one worker takes for a query over a table, by cutting it for some neighbouring decisions."""
    dataset = evaluator.dataset
    related = dataset.related
    count = related.rows_at_once(dataset.rows, [table], _DECISIONS_TIMED)
    places = related.places_on_disk(dataset.rows, [table])
    decisions = dataset.rows.head(count) if places is None else dataset.rows[np.argsort(places)[:count]]
    began = awake_time()
    related.cut(decisions, table, dataset.layout.offered(table))
    on_every_core = awake_time() - began
    return _QUERY_IN_CUTS * on_every_core * machine.usable_cores() * dataset.rows.height / decisions.height


def _of_memory(evaluator: Evaluator, contract: Contract) -> Costs:
    supervisor = psutil.Process().memory_info().rss
    fit = _GROWTH_OF_THE_INPUTS * evaluator.workers.cores.largest_task
    limit = contract.resources.memory_bytes
    workers = contract.resources.worker_count
    total = supervisor + min(workers * fit, max(limit, fit)) + workers * _BYTES_OF_AN_IDLE_WORKER
    lines = [
        f"The data takes {_gigabytes(supervisor)}, and a fit with twice the inputs about {_gigabytes(fit)}. The run "
        f"will need about {_gigabytes(total)} of the {_gigabytes(machine.usable_memory())} that it may use here.",
        *(f'Table "{table}" is large, and stays on disk.' for table in evaluator.dataset.related.parts),
    ]
    warnings = []
    if fit > limit:
        warnings.append(
            f"A fit will need about {_gigabytes(fit)}, and fails above {_gigabytes(limit)}. Raise `resources.memory`."
        )
    if total > machine.usable_memory():
        warnings.append(
            f"The run will need about {_gigabytes(total)}, and the system may kill it above "
            f"{_gigabytes(machine.usable_memory())}. Lower `resources.memory`, or list fewer `columns`."
        )
    return Costs(lines, warnings)


def _about(seconds: float) -> str:
    return format_seconds(round(seconds) if seconds >= 10 else max(round(seconds, 1), 0.1))


def _gigabytes(size: float) -> str:
    return f"{max(size / 1e9, 0.1):.1f} GB"
