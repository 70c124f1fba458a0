"""Starts a run, resumes it or extends it. Nothing is journaled until the contract and the data have been accepted."""

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from runner._version import VERSION
from runner.contract.amending import check_amendment
from runner.contract.loading import ContractFile
from runner.errors import DiskFull, RunnerError
from runner.evaluation.evaluator import Evaluator, open_evaluator
from runner.evaluation.own_metric_traits import settled
from runner.evaluation.same_data import check_same_data
from runner.features.cache import Cache
from runner.features.library import own_tools
from runner.inbox.folder import Inbox
from runner.journal.recorder import Recorder
from runner.journal.replay import load_state, recorded_contract
from runner.journal.store import Journal, read_chain
from runner.leaks.visibility import check_names
from runner.records import events as ev
from runner.records.state import RunState, Spending
from runner.records.workspace import RunPaths, Workspace, append_line, digest, is_full
from runner.reports.writing import write_report
from runner.rounds.files import RoundFiles
from runner.rounds.limits import RunLimits
from runner.supervisor import notices
from runner.supervisor.inheritance import inherit
from runner.supervisor.lock import holding
from runner.supervisor.loop import Supervisor
from runner.supervisor.resuming import has_more_to_do


class Observer:
    """Is told what happens as it happens. This one says nothing."""

    def recall(self, event: ev.Event) -> None:
        """An event from before a resume."""

    def event(self, event: ev.Event) -> None: ...

    def activity(self, text: str, elapsed: float) -> None: ...

    def already_finished(self, state: RunState) -> None: ...


def start_run(
    file: ContractFile,
    workspace: Workspace,
    origin: str | None,
    observer: Observer,
    began: float,
    stop_at_once: bool = False,
) -> RunPaths:
    paths, file = RunPaths(workspace, file.contract.name), settled(file)
    with _suspending_when_full(paths), holding(workspace, paths.name):
        chain, inbox = read_chain(paths), Inbox(paths)
        state = RunState.replay(chain.events) if chain.events else None
        if state is None:
            legacy = inherit(workspace.find(origin)) if origin else {}
        else:
            with file.locating():
                check_amendment(state.contract, file.contract)
            if origin not in (None, state.started.origin):
                raise RunnerError(
                    f'--from begins a new run, and "{paths.name}" exists. Pick a new `name`, or leave --from out.'
                )
        with open_evaluator(file, workspace) as evaluator:
            with file.locating():
                check_names(evaluator.dataset, file.contract)
                own_tools(file)
                if state is not None:
                    check_same_data(evaluator, state.started)
            agent = file.contract.agent
            where: dict[str, Any] = {
                "version": VERSION,
                "agent": agent.resolved,
                "model": f"{agent.model} at {agent.host}" if agent.resolved == "claude" else None,
                "rules": workspace.shorten(file.path),
                "data_dir": workspace.shorten(file.data_dir),
            }
            if state is not None and state.finished and not has_more_to_do(state, file, inbox):
                Journal(paths, chain)  # Completes the markdown, if a crash cut it short; and then the reports.
                write_report(paths, state, RoundFiles(paths).recipe(state.champion))
                for path in inbox.controls().values():
                    path.unlink(missing_ok=True)
                observer.already_finished(state)
                return paths
            evaluator.workers.follow(file.contract)
            if state is None:
                _set_aside_leftovers(paths)
            for pattern in (".*.tmp", "phases/.*.tmp", "models/*/.*.tmp", "tuning/.*.tmp"):
                for leftover in paths.folder.glob(pattern):
                    leftover.unlink(missing_ok=True)
            greeting = None if stop_at_once else _greet(file, paths, state)
            limits = RunLimits(paths, inbox, began, observer.activity)
            with closing(Cache(paths.cache)) as cache, limits.catching_signals():
                evaluator.use_cache(cache)
                journal = Journal(paths, chain)

                def append(event: ev.Event) -> None:
                    journal.append(event)
                    observer.event(event)

                for event in chain.events:
                    observer.recall(event)
                if state is None:
                    state = RunState(_started(evaluator, file, where | legacy))
                    append(state.started)
                else:
                    limits.carry_over(state.elapsed, state.champion.seconds if state.rounds else 0)
                    append(resumed := ev.Resumed(**where, extended=state.finished))
                    state.apply(resumed)
                if chain.torn:
                    reason = "A crash tore the journal's last line. It is set aside in the run's folder."
                    append(ev.Warned(rule="logging", reason=reason))
                recorder = Recorder(state, append)
                if greeting:
                    recorder.commit(greeting)
                try:
                    Supervisor(file, paths, evaluator, recorder, limits).run(stop_at_once)
                except (KeyboardInterrupt, OSError):
                    # Reopened, since a second Ctrl-C or a full disk may have come inside a write.
                    with suppress(OSError):
                        journal = Journal(paths, chain := read_chain(paths))
                        if not isinstance(chain.events[-1], ev.Stopped):
                            append(ev.Suspended(elapsed=round(limits.elapsed, 3)))
                    raise
                finally:
                    with suppress(OSError):
                        limits.pulse()
    return paths


@contextmanager
def _suspending_when_full(paths: RunPaths) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_full(error):
            raise
        raise DiskFull(
            f"{error.filename or paths.workspace.root}: the disk is full ({error.strerror}), so the run is suspended. "
            "Every finished round is kept. Free some space, such as feature_cache/, and start it again."
        ) from None


def finish_suspended(paths: RunPaths, observer: Observer, began: float) -> None:
    start_run(recorded_contract(paths, load_state(paths)), paths.workspace, None, observer, began, stop_at_once=True)


def _greet(file: ContractFile, paths: RunPaths, state: RunState | None) -> ev.Usage | None:
    """One tiny request, so that a bad key or model is an error now and not a wasted night."""
    contract, spending = file.contract, state.spending if state else Spending()
    if contract.agent.resolved != "claude":
        return None
    from runner.agents.claude.greeting import greet

    left, seconds = contract.resources.max_cost_usd - spending.total, contract.stopping.max_time / 10
    with file.locating():
        return greet(contract.agent, spending.calls + 1, left, seconds, partial(append_line, paths.sent))


def _set_aside_leftovers(paths: RunPaths) -> None:
    """A run whose journal was deleted may still hold a model that someone wants."""
    if paths.round(0).exists():
        names = (paths.folder.with_name(f"{paths.name}~{number}") for number in itertools.count(1))
        paths.folder.rename(next(name for name in names if not name.exists()))


def _started(evaluator: Evaluator, file: ContractFile, rest: dict[str, Any]) -> ev.Started:
    dataset, splits = evaluator.dataset, evaluator.splits
    return ev.Started(
        **rest,
        contract=file.contract.as_json(),
        columns=dataset.layout.kinds(),
        data=dataset.fingerprints,
        folds=splits.fingerprint,
        holdout_rows=digest([dataset.target.name, sorted(dataset.identities[row] for row in splits.holdout.scored)]),
        rows={"labelled": dataset.labelled, "holdout": len(splits.holdout.scored), "discovery": len(splits.discovery)},
        scheme=notices.scheme(evaluator, file.contract),
    )
