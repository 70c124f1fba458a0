"""Starts a run, resumes it or extends it. Nothing is journaled until the contract and the data have been accepted."""

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from runner._version import VERSION
from runner.contract.loading import ContractFile
from runner.errors import DiskFull
from runner.evaluation.contract_checks import check_scope_and_audit
from runner.evaluation.evaluator import Evaluator, open_evaluator
from runner.evaluation.own_metric_traits import with_metric_traits
from runner.evaluation.same_data import check_same_data
from runner.features.cache import FeatureCache
from runner.features.user_tools import own_tools
from runner.inbox.folder import Inbox
from runner.journal.recorder import Recorder
from runner.journal.replay import load_state, recorded_contract
from runner.journal.store import Chain, Journal, read_chain
from runner.records import events as ev
from runner.records.state import RunState, Spending
from runner.records.storage import append_line, digest, is_full
from runner.records.workspace import RunPaths, Workspace
from runner.reports.writing import write_report
from runner.rounds.files import RoundFiles
from runner.rounds.limits import RunLimits
from runner.supervisor import notices
from runner.supervisor.inheritance import Inheritance, inherit
from runner.supervisor.live_run import LiveRun
from runner.supervisor.lock import holding
from runner.supervisor.loop import Supervisor
from runner.supervisor.observing import ObservedJournal, Observer
from runner.supervisor.resuming import check_may_resume, has_more_to_do
from runner.supervisor.signals import deferring_signals

_TEMPORARY_FILES = (".*.tmp", "phases/.*.tmp", "models/*/.*.tmp", "tuning/.*.tmp")
_SHARE_OF_TIME_FOR_GREETING = 0.1


def start_run(
    file: ContractFile,
    workspace: Workspace,
    origin: str | None,
    observer: Observer,
    began: float,
    stop_at_once: bool = False,
) -> RunPaths:
    """Take the contract's run to its end, and return where it is kept.

    `origin` names a run whose champion a new one begins from. `began` is when the command did, on the monotonic clock.
    """
    paths = RunPaths(workspace, file.contract.name)
    file = with_metric_traits(file)
    with _suspending_when_full(paths), holding(workspace, paths.name):
        chain = read_chain(paths)
        state = RunState.replay(chain.events) if chain.events else None
        inheritance = Inheritance()
        if state is not None:
            file = file.keeping_defaults_of(state.contract)
            check_may_resume(state, file, origin)
        elif origin:
            inheritance = inherit(workspace.find(origin))
        with open_evaluator(file, workspace) as evaluator:
            _check_against_data(file, evaluator, state)
            if state is not None and state.finished and not has_more_to_do(state, file, Inbox(paths)):
                _complete_finished_run(paths, chain, state)
                observer.already_finished(state)
                return paths
            evaluator.workers.follow(file.contract)
            _clear_folder(paths, is_new_run=state is None)
            greeting = None if stop_at_once else _greet_claude(file, paths, state)
            limits = RunLimits(paths, Inbox(paths), began, observer.activity)
            with closing(FeatureCache(paths.cache)) as cache, deferring_signals(limits):
                evaluator.use_cache(cache)
                opening = _opening_event(file, workspace, evaluator, state, inheritance)
                if state is not None:
                    limits.carry_over(state.elapsed, state.champion.seconds if state.rounds else 0)
                journal = ObservedJournal(paths, chain, observer)
                recorder = _begin_recording(journal, opening, state, was_torn=bool(chain.torn))
                if greeting:
                    recorder.commit(greeting)
                with _journaling_suspension(journal, recorder, limits):
                    Supervisor(file, LiveRun(paths, evaluator, recorder, limits)).run(stop_at_once)
    return paths


def finish_suspended(paths: RunPaths, observer: Observer, began: float) -> None:
    """Finish a suspended run with the champion that it has, under the contract that its journal records."""
    file = recorded_contract(paths, load_state(paths))
    start_run(file, paths.workspace, None, observer, began, stop_at_once=True)


def _check_against_data(file: ContractFile, evaluator: Evaluator, state: RunState | None) -> None:
    with file.locating():
        check_scope_and_audit(evaluator.dataset, file.contract)
        own_tools(file)
        if state is not None:
            check_same_data(evaluator, state.started)


def _complete_finished_run(paths: RunPaths, chain: Chain, state: RunState) -> None:
    """Write whatever a crash after the run's last event may have left unwritten."""
    # Opening the journal completes its markdown.
    Journal(paths, chain)
    write_report(paths, state, RoundFiles(paths).recipe(state.champion))
    Inbox(paths).clear_controls()


def _clear_folder(paths: RunPaths, is_new_run: bool) -> None:
    """Remove the files that a crash left half written, and move aside the folder of a run whose journal is gone."""
    if is_new_run and paths.round(0).exists():
        # It may still hold a model that someone wants.
        names = (paths.folder.with_name(f"{paths.name}~{number}") for number in itertools.count(1))
        paths.folder.rename(next(name for name in names if not name.exists()))
    for pattern in _TEMPORARY_FILES:
        for leftover in paths.folder.glob(pattern):
            leftover.unlink(missing_ok=True)


def _greet_claude(file: ContractFile, paths: RunPaths, state: RunState | None) -> ev.Usage | None:
    """Send Claude one tiny request, so that a bad key or model is an error now and not a wasted night."""
    contract = file.contract
    if contract.agent.resolved_kind != "claude":
        return None
    # The SDK takes seconds to load.
    from runner.agents.claude.greeting import greet

    spending = state.spending if state else Spending()
    dollars_left = contract.resources.max_cost_usd - spending.total
    seconds = contract.stopping.max_time * _SHARE_OF_TIME_FOR_GREETING
    with file.locating():
        return greet(
            contract.agent, spending.calls + 1, dollars_left, seconds, partial(append_line, paths.sent_requests)
        )


def _opening_event(
    file: ContractFile, workspace: Workspace, evaluator: Evaluator, state: RunState | None, inheritance: Inheritance
) -> ev.Started | ev.Resumed:
    agent = file.contract.agent
    model = f"{agent.model} at {agent.host}" if agent.resolved_kind == "claude" else None
    rules = workspace.shorten(file.path)
    data_dir = workspace.shorten(file.data_dir)
    if state is not None:
        return ev.Resumed(
            version=VERSION,
            agent=agent.resolved_kind,
            model=model,
            rules=rules,
            data_dir=data_dir,
            extended=state.finished,
        )
    dataset = evaluator.dataset
    splits = evaluator.splits
    return ev.Started(
        version=VERSION,
        agent=agent.resolved_kind,
        model=model,
        rules=rules,
        data_dir=data_dir,
        contract=file.contract.as_json(),
        columns=dataset.layout.kinds(),
        data=dataset.fingerprints,
        folds=splits.fingerprint,
        holdout_rows=digest([dataset.target.name, sorted(dataset.identities[row] for row in splits.holdout.scored)]),
        rows={"labelled": dataset.labelled, "holdout": len(splits.holdout.scored), "discovery": len(splits.discovery)},
        scheme=notices.scheme(evaluator, file.contract),
        origin=inheritance.origin,
        inherited=inheritance.proposals,
        lessons=inheritance.lessons,
        summaries=inheritance.summaries,
    )


def _begin_recording(
    journal: ObservedJournal, opening: ev.Started | ev.Resumed, state: RunState | None, was_torn: bool
) -> Recorder:
    """Append the opening event, and return the recorder that every later one goes through."""
    journal.append(opening)
    if was_torn:
        reason = "A crash tore the journal's last line. It is set aside in the run's folder."
        journal.append(ev.Warned(rule="logging", reason=reason))
    if state is None:
        return Recorder(RunState.replay([opening]), journal.append)
    state.apply(opening)
    return Recorder(state, journal.append)


@contextmanager
def _journaling_suspension(journal: ObservedJournal, recorder: Recorder, limits: RunLimits) -> Iterator[None]:
    """Journal that the run is suspended if a signal or the disk ends it, and store the time that it has used."""
    try:
        yield
    except (KeyboardInterrupt, OSError):
        with suppress(OSError), recorder.lock:
            journal.suspend(limits.elapsed)
        raise
    finally:
        with suppress(OSError):
            limits.pulse()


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
