"""Drivers, through which the supervisor's loop asks an agent for its next proposal.

`base` says what the loop may ask. `immediate` drives an agent that answers at once, and `claude` one that works in
threads while rounds run. `meanwhile` gives the built-in search the time that Claude or an outside agent leaves.
"""

from runner.agent_host.drivers.base import AgentDriver
from runner.agent_host.drivers.claude import ClaudeDriver
from runner.agent_host.drivers.immediate import ImmediateDriver
from runner.agent_host.drivers.meanwhile import SearchMeanwhile
from runner.agent_host.view import AgentView
from runner.agents.builtin.agent import BuiltinAgent
from runner.agents.files import FilesAgent
from runner.evaluation.evaluator import Evaluator
from runner.journal.recorder import Recorder
from runner.records.workspace import RunPaths
from runner.rounds.limits import RunLimits

__all__ = ["AgentDriver", "start_driver"]


def start_driver(
    view: AgentView, evaluator: Evaluator, recorder: Recorder, limits: RunLimits, paths: RunPaths
) -> AgentDriver:
    """Return a driver for the agent that the contract names."""
    kind = recorder.state.contract.agent.resolved_kind
    if kind == "claude":
        return ClaudeDriver(view, evaluator, recorder, limits, paths)
    if kind == "outside":
        return SearchMeanwhile(recorder.state, limits, evaluator.fitter.side_fits)
    if kind == "files":
        return ImmediateDriver(FilesAgent(), recorder.state, limits, evaluator.fitter.side_fits)
    return ImmediateDriver(BuiltinAgent(), recorder.state, limits, evaluator.fitter.side_fits)
