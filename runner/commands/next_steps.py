"""The commands that take a run on from where it stands, spelled so that they can be pasted."""

import shlex
from pathlib import Path
from typing import NamedTuple

from runner.contract.loading import contract_of, read_document
from runner.contract.schema import NO_LIMIT, Contract
from runner.contract.units import spell_seconds
from runner.errors import RunnerError
from runner.journal.run_account import RunPhase
from runner.records.contract_watch import settled_document
from runner.records.state import RunState
from runner.records.workspace import RunPaths, Workspace
from runner.referee import stopping

_LEAST_ROUNDS_TO_ADD = 10


class NextStep(NamedTuple):
    """Something that a person may do next, and its command."""

    purpose: str
    command: str


def first_steps(workspace: Workspace) -> list[NextStep]:
    """Return the commands that start a run in a workspace that has none."""
    return [
        NextStep("To draft a contract for a folder of data", "runner init FOLDER"),
        NextStep("To start its run", _command(workspace, "start", "--rules", "FILE")),
    ]


def next_steps(paths: RunPaths, state: RunState, phase: RunPhase) -> list[NextStep]:
    """Return what can be done with a run in this phase. One that is at work needs nothing."""
    workspace = paths.workspace
    if phase == "paused":
        return [NextStep("To let it go on", shlex.join(["touch", str(workspace.inbox / "resume")]))]
    if phase == "suspended":
        steps = [_way_to_start(paths, state, "To resume it")]
        if state.rounds:
            steps.append(NextStep("To finish it as it is", _command(workspace, "stop", "--run", paths.name)))
        return steps
    if phase == "finished":
        predict = _command(workspace, "predict", "--run", paths.name, "--input", "FILE", "--out", "scores.csv")
        return [NextStep("To score new rows", predict), _way_to_extend(paths, state)]
    return []


def _way_to_extend(paths: RunPaths, state: RunState) -> NextStep:
    """Return how to lift the rule that stopped a finished run."""
    rule = state.stops[-1].rule
    limits = state.contract.stopping
    if rule in ("stopping.max_time", stopping.SETTLED.rule):
        longer = {"--max-time": spell_seconds(2 * limits.max_time)}
        return _way_to_start(paths, state, "To search for longer", longer)
    if rule == "stopping.max_rounds":
        more = {"--max-rounds": str(limits.max_rounds + max(limits.max_rounds, _LEAST_ROUNDS_TO_ADD))}
        return _way_to_start(paths, state, "To play more rounds", more)
    if rule == stopping.ASKED.rule:
        return _way_to_start(paths, state, "To go on")
    return _way_to_start(paths, state, f"To go on, first {remedy_for(rule)}")


def remedy_for(rule: str) -> str:
    """Say what lets a run go on that this rule has stopped."""
    remedies = {
        "stopping.patience": "send a nudge or raise stopping.patience",
        stopping.NO_IDEAS.rule: "send a nudge or widen the contract's scope",
        stopping.SETTLED.rule: "raise stopping.max_time",
        "stopping.target": "change stopping.target",
    }
    return remedies.get(rule, f"raise {rule}")


def _way_to_start(paths: RunPaths, state: RunState, purpose: str, raised: dict[str, str] | None = None) -> NextStep:
    """Return the command that starts a run again, with the flags that it needs to keep its contract."""
    rules = paths.workspace.root / state.opened.rules
    in_force = _as_flags(state.contract)
    written = _flags_of_the_file(paths, state, rules)
    flags = {flag: value for flag, value in in_force.items() if value != written.get(flag)} | (raised or {})
    words = [word for flag_and_value in flags.items() for word in flag_and_value]
    if _name_in(rules) != paths.name:
        purpose += f', once {rules} holds the contract of run "{paths.name}" again'
    return NextStep(purpose, _command(paths.workspace, "start", "--rules", str(rules), *words))


def _name_in(rules: Path) -> str | None:
    """Return the run that a contract's file now names, or None if it cannot be read."""
    try:
        return str(read_document(rules, str(rules)).values.get("name")) if rules.is_file() else None
    except RunnerError:
        return None


def _flags_of_the_file(paths: RunPaths, state: RunState, rules: Path) -> dict[str, str]:
    """Return what the file said when the run last read it, so that a later edit is not overruled by a flag."""
    try:
        document = settled_document(rules, paths)
        if document is None:
            return {}
        return _as_flags(contract_of(document, rules, {}, state.contract.data.frames, state.contract.edition).contract)
    except RunnerError:
        return {}


def _as_flags(contract: Contract) -> dict[str, str]:
    flags = {"--agent": contract.agent.kind, "--max-time": spell_seconds(contract.stopping.max_time)}
    if contract.stopping.max_rounds < NO_LIMIT:
        flags["--max-rounds"] = str(contract.stopping.max_rounds)
    return flags


def _command(workspace: Workspace, *words: str) -> str:
    place = [] if workspace.root == Path() else ["--workspace", str(workspace.root)]
    return shlex.join(["runner", *words, *place])
