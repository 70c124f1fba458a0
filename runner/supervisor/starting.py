"""Starts a run, resumes it or extends it. Nothing is journaled until the contract and the data have been accepted."""

import itertools
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import polars as pl

from runner._version import VERSION
from runner.contract.loading import ContractFile
from runner.data.snapshots import check_same_frames, take_snapshots
from runner.errors import DiskFull, RunnerError
from runner.evaluation.contract_checks import check_scope_and_audit
from runner.evaluation.evaluator import Evaluator, open_evaluator
from runner.evaluation.own_metric_traits import with_metric_traits
from runner.evaluation.same_data import check_same_data
from runner.features.cache import FeatureCache
from runner.features.user_tools import own_tools
from runner.finishing.predecessor import check_suits
from runner.inbox.controls import ControlFiles
from runner.inbox.folder import Inbox
from runner.journal.recorder import Recorder
from runner.journal.replay import load_state, recorded_contract, recorded_snapshots
from runner.journal.store import Chain, Journal, read_chain
from runner.records import events as ev
from runner.records.clock import awake_time
from runner.records.state import RunState, Spending
from runner.records.storage import append_line, digest, is_full
from runner.records.workspace import RunPaths, Workspace
from runner.reports.writing import write_report
from runner.rounds.files import RoundFiles
from runner.rounds.limits import RunLimits
from runner.rounds.restoring import restore_recipes
from runner.serving.final_model import FinalModel
from runner.supervisor import notices
from runner.supervisor.inheritance import Inheritance, inherit
from runner.supervisor.live_run import LiveRun
from runner.supervisor.lock import holding
from runner.supervisor.loop import Supervisor
from runner.supervisor.observing import ObservedJournal, Observer
from runner.supervisor.resuming import contract_to_resume_under, has_more_to_do
from runner.supervisor.signals import deferring_signals

_TEMPORARY_FILES = (".*.tmp", "phases/.*.tmp", "models/*/.*.tmp", "tuning/.*.tmp", "champions/.*.tmp")
_SHARE_OF_TIME_FOR_GREETING = 0.1


def start_run(
    file: ContractFile,
    workspace: Workspace,
    origin: str | None,
    observer: Observer,
    began: float,
    stop_at_once: bool = False,
    frames: Mapping[str, pl.DataFrame] | None = None,
    refit: ev.Refit | None = None,
) -> RunPaths:
    """Take the contract's run to its end, and return where it is kept.

    `origin` names a run whose champion a new one begins from. `began` is when the command did, by `awake_time`.
    `frames` are the tables that were given in Python, by their addresses. A new run takes a `refit` whole.
    """
    paths = RunPaths(workspace, file.contract.name)
    frames = frames or {}

    def report(activity: str) -> None:
        observer.activity(activity, awake_time() - began)

    with _suspending_when_full(paths), holding(workspace, paths.name) as check_workspace, ExitStack() as stack:
        controls = ControlFiles(paths, seconds_since_command=awake_time() - began)
        chain = read_chain(paths)
        state = RunState.replay(chain.events) if chain.events else None
        inheritance = Inheritance(origin, refit=refit)
        if origin and state is None and refit is None:
            inheritance = inherit(workspace.find(origin))
        if state is None:
            stack.callback(_remove_snapshots_unless_started, paths)
            file = _with_new_snapshots(file, paths, frames, report)
        else:
            file = file.with_snapshots(recorded_snapshots(paths, state, file.contract.data))
            check_same_frames(file, frames)
        file = with_metric_traits(file)
        if state is not None and not stop_at_once:
            wait_began = awake_time()
            file = contract_to_resume_under(file, paths, state, origin, observer)
            # Waiting for the contract's file is not the run's time.
            began += awake_time() - wait_began
        with open_evaluator(file, workspace, report) as evaluator:
            _check_against_data(file, evaluator, state)
            if refit and state is None:
                check_suits(
                    FinalModel.load(workspace.find(refit.run).model(refit.model)), evaluator.dataset, file.contract
                )
            files = RoundFiles(paths)
            if state is not None:
                restore_recipes(files, state, evaluator)
                if state.finished and not has_more_to_do(state, file, Inbox(paths)):
                    _complete_finished_run(paths, chain, state)
                    observer.already_finished(state)
                    return paths
            with file.locating():
                evaluator.workers.follow(file.contract)
            _clear_folder(paths, is_new_run=state is None)
            greeting = None if stop_at_once else _greet_claude(file, paths, state)
            limits = RunLimits(paths, controls, began, observer.activity, check_workspace)
            with closing(FeatureCache(paths.cache)) as cache, deferring_signals(limits):
                evaluator.use_cache(cache)
                opening = _opening_event(file, workspace, evaluator, state, inheritance)
                if state is not None:
                    limits.carry_over(state.elapsed, state.champion.seconds if state.rounds else 0)
                journal = ObservedJournal(paths, chain, observer)
                recorder = _begin_recording(journal, opening, state, greeting, was_torn=bool(chain.torn))
                run = LiveRun(paths, evaluator, recorder, limits, files)
                with _journaling_suspension(journal, run, check_workspace):
                    Supervisor(file, run).run(stop_at_once)
    return paths


def finish_suspended(paths: RunPaths, observer: Observer, began: float) -> None:
    """Finish a suspended run with the champion that it has, under the contract that its journal records."""
    file = recorded_contract(paths, load_state(paths))
    start_run(file, paths.workspace, None, observer, began, stop_at_once=True)


def _with_new_snapshots(
    file: ContractFile, paths: RunPaths, frames: Mapping[str, pl.DataFrame], report: Callable[[str], None]
) -> ContractFile:
    """Copy a new run's databases and frames into its folder, and return the contract that reads the copies."""
    if not file.contract.data.snapshot_keys:
        return file
    _clear_folder(paths, is_new_run=True)
    # A start that was killed may have left some.
    shutil.rmtree(paths.snapshots, ignore_errors=True)
    return take_snapshots(file, paths.snapshots.absolute(), frames, report)


def _remove_snapshots_unless_started(paths: RunPaths) -> None:
    """Leave no copy of the data behind a start that was refused. An earlier run's results keep theirs."""
    if paths.name not in paths.workspace.run_names() and not paths.has_results():
        shutil.rmtree(paths.snapshots, ignore_errors=True)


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


def _clear_folder(paths: RunPaths, is_new_run: bool) -> None:
    """Remove the files that a crash left half written, and move aside the folder of a run whose journal is gone."""
    if is_new_run and paths.has_results():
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
    model = None
    if agent.resolved_kind == "claude":
        # The SDK takes seconds to load.
        from runner.agents.claude.connection import destination

        # A run that is opened only to be finished needs no credentials.
        place, _ = destination(agent)
        model = f"{agent.model} at {place}"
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
    snapshots = file.contract.data.snapshots.values()
    return ev.Started(
        version=VERSION,
        agent=agent.resolved_kind,
        model=model,
        rules=rules,
        data_dir=data_dir,
        contract=file.contract.as_json(),
        columns=dataset.layout.kinds(),
        data=dataset.fingerprints | {snapshot.path.name: snapshot.sha256 for snapshot in snapshots},
        folds=splits.fingerprint,
        holdout_rows=digest([dataset.target.name, sorted(dataset.identities[row] for row in splits.holdout.scored)]),
        rows={"labelled": dataset.labelled, "holdout": len(splits.holdout.scored), "discovery": len(splits.discovery)},
        scheme=notices.scheme(evaluator, file.contract),
        origin=inheritance.origin,
        inherited=inheritance.proposals,
        lessons=inheritance.lessons,
        summaries=inheritance.summaries,
        refit=inheritance.refit,
    )


def _begin_recording(
    journal: ObservedJournal,
    opening: ev.Started | ev.Resumed,
    state: RunState | None,
    greeting: ev.Usage | None,
    was_torn: bool,
) -> Recorder:
    """Append the opening event and any greeting's cost, and return the recorder that later events go through."""
    journal.append(opening)
    if was_torn:
        reason = "A crash tore the journal's last line. It is set aside in the run's folder."
        journal.append(ev.Warned(rule="logging", reason=reason))
    if state is None:
        state = RunState.replay([opening])
    else:
        state.apply(opening)
    recorder = Recorder(state, journal.append)
    if greeting:
        recorder.commit(greeting)
    return recorder


@contextmanager
def _journaling_suspension(
    journal: ObservedJournal, run: LiveRun, check_workspace: Callable[[], None]
) -> Iterator[None]:
    """Journal that the run is suspended if a signal or the disk ends it, and store the time that it has used."""
    try:
        yield
    except (KeyboardInterrupt, OSError):
        with suppress(OSError, RunnerError), run.recorder.lock:
            check_workspace()
            journal.suspend(run.limits.elapsed)
            run.files.mend(run.state.rounds)
        raise
    finally:
        with suppress(OSError, RunnerError):
            run.limits.pulse()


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
