"""Starts a run, resumes it or extends it. Nothing is journaled until the contract and the data have been accepted."""

from contextlib import closing
from typing import Any

from runner._version import VERSION
from runner.agents import agent_for
from runner.contract.amending import check_amendment, differences
from runner.contract.documents import Document
from runner.contract.loading import ContractFile
from runner.errors import ContractError, RunnerError, listed
from runner.features.cache import Cache
from runner.journal.store import Journal, read_chain
from runner.records import events as ev
from runner.records.state import RunState
from runner.records.workspace import RunPaths, Workspace, digest
from runner.referee import stopping
from runner.supervisor import notices
from runner.supervisor.bench import Bench, open_bench
from runner.supervisor.inbox import NUDGES, Inbox
from runner.supervisor.inheritance import inherit
from runner.supervisor.lock import holding
from runner.supervisor.loop import Supervisor
from runner.supervisor.status import load_state
from runner.supervisor.visibility import check_names
from runner.supervisor.watch import Watch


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
    paths = RunPaths(workspace, file.contract.name)
    with holding(workspace, paths.name):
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
        with open_bench(file) as bench:
            with file.locating():
                check_names(bench.dataset, file.contract)
                if state is not None:
                    check_same_data(bench, state.started)
            where: dict[str, Any] = {
                "version": VERSION,
                "agent": agent_for(file.contract.agent.kind).name,
                "rules": workspace.shorten(file.path),
                "data_dir": workspace.shorten(file.data_dir),
            }
            if state is not None and state.finished and not _has_more_to_do(state, file, inbox):
                Journal(paths, chain)  # Completes the markdown, if a crash cut it short.
                for path in inbox.controls().values():
                    path.unlink(missing_ok=True)
                observer.already_finished(state)
                return paths
            watch = Watch(paths, inbox, began, observer.activity)
            with closing(Cache(paths.cache)) as cache, watch.catching_signals():
                bench.use_cache(cache)
                journal = Journal(paths, chain)

                def append(event: ev.Event) -> None:
                    journal.append(event)
                    observer.event(event)

                for event in chain.events:
                    observer.recall(event)
                if state is None:
                    state = RunState(_started(bench, file, where | legacy))
                    append(state.started)
                else:
                    watch.carry_over(state.elapsed, state.champion.seconds if state.rounds else 0)
                    append(resumed := ev.Resumed(**where, extended=state.finished))
                    state.apply(resumed)
                if chain.torn:
                    append(
                        ev.Warned(
                            rule="logging",
                            reason="A crash tore the journal's last line. It is set aside in the run's folder.",
                        )
                    )
                try:
                    Supervisor(file, paths, bench, state, watch, append).run(stop_at_once)
                except KeyboardInterrupt:
                    # Reopened, since a second Ctrl-C may have landed inside a write.
                    journal = Journal(paths, read_chain(paths))
                    append(ev.Suspended(elapsed=round(watch.elapsed, 3)))
                    raise
                finally:
                    watch.pulse()
    return paths


def recorded_contract(paths: RunPaths, state: RunState) -> ContractFile:
    """The contract in force as the journal has it, whatever has become of its file."""
    root = paths.workspace.root.resolve()
    data = state.contract.data.model_copy(update={"dir": str(root / state.opened.data_dir)})
    contract = state.contract.model_copy(update={"data": data})
    limits = contract.stopping
    flags = {"agent": contract.agent.kind, "max_rounds": limits.max_rounds, "max_time": limits.max_time}
    return ContractFile(root / state.opened.rules, flags, Document(state.opened.rules, {}, {}), contract)


def finish_suspended(paths: RunPaths, observer: Observer, began: float) -> None:
    start_run(recorded_contract(paths, load_state(paths)), paths.workspace, None, observer, began, stop_at_once=True)


def check_same_data(bench: Bench, started: ev.Started) -> None:
    changed = [name for name, found in bench.dataset.fingerprints.items() if started.data.get(name) != found]
    if changed or bench.splits.fingerprint != started.folds:
        key = ("data", "tables", changed[0]) if changed and changed[0] != "base" else ("data", "train")
        what = listed("the training data" if name == "base" else f'table "{name}"' for name in changed) or "the folds"
        name = started.contract["name"]
        raise ContractError(
            key,
            f'{what} changed since run "{name}" started, so its scores would no longer compare. '
            f"Restore the data, or pick a new `name` and carry the features over with --from {name}.",
        )


def _has_more_to_do(state: RunState, file: ContractFile, inbox: Inbox) -> bool:
    """Whether a finished run has a reason to go on: an amendment, or whatever lifts the rule that stopped it."""
    if differences(state.contract, file.contract).keys() - {"agent.kind"}:
        return True
    inbox.await_arrivals()
    rule, waiting = state.stops[-1].rule, inbox.waiting()
    if rule == "stopping.patience":
        return any(path.suffix.lower() in NUDGES for path in waiting)
    return (rule == stopping.ASKED.rule and "stop" not in inbox.controls()) or (
        rule == stopping.NO_IDEAS.rule and bool(waiting)
    )


def _started(bench: Bench, file: ContractFile, rest: dict[str, Any]) -> ev.Started:
    dataset, splits = bench.dataset, bench.splits
    return ev.Started(
        **rest,
        contract=file.contract.as_json(),
        columns=dataset.layout.kinds(),
        data=dataset.fingerprints,
        folds=splits.fingerprint,
        holdout_rows=digest([dataset.target.name, sorted(dataset.identities[row] for row in splits.holdout.scored)]),
        rows={"labelled": dataset.labelled, "holdout": len(splits.holdout.scored), "discovery": len(splits.discovery)},
        scheme=notices.scheme(bench, file.contract),
    )
