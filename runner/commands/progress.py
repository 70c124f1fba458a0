"""The journal as it is written, in the terminal: with a live status line there, and elsewhere as plain lines."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.padding import Padding
from rich.status import Status
from rich.text import Text

from runner.commands.next_steps import remedy_for
from runner.contract.units import format_seconds
from runner.journal.markdown import Narrator
from runner.records import events as ev
from runner.records.state import RunState
from runner.records.text import one_line
from runner.supervisor.observing import Observer

_USUAL_STYLE = "bold"
_WARNING_STYLE = "bold yellow"
_STYLE_OF_VERDICT = {
    "promoted": "bold green",
    "rejected": _USUAL_STYLE,
    "duplicate": _USUAL_STYLE,
    "refused": _WARNING_STYLE,
    "quarantined": _WARNING_STYLE,
    "failed": "bold red",
}
_INDENT = "  "
_LONGEST_SILENCE = 60
_IDLE_ACTIVITIES = ("paused", "waiting for the inbox")


class Progress(Observer):
    """Prints a run's events as they happen. `status_line` is None where the output is not a terminal."""

    def __init__(self, status_line: Status | None) -> None:
        self._status_line = status_line
        self._narrator = Narrator()
        self._last_said = time.monotonic()

    def recall(self, event: ev.Event) -> None:
        """Tell the narrator of an event from before a resume, and print nothing."""
        self._narrator.describe(event, one_line, one_line)

    def event(self, event: ev.Event) -> None:
        """Print an event, unless the narrator has nothing to say of it."""
        heading, lines = self._narrator.describe(event, one_line, one_line)
        if heading:
            self._print(heading, lines, _style_of(event))

    def activity(self, text: str, elapsed: float) -> None:
        """Show the time used and the work under way on the status line or, with none, after a long silence."""
        line = f"{format_seconds(round(elapsed))} · {one_line(text)}"
        if self._status_line:
            self._status_line.update(Text(line, style="dim"))
        elif time.monotonic() - self._last_said > _LONGEST_SILENCE and text not in _IDLE_ACTIVITIES:
            self._last_said = time.monotonic()
            with contextlib.suppress(OSError):
                print(line, file=sys.stderr)

    def waiting(self, reason: str) -> None:
        """Say why the run does not go on yet."""
        self._print("Waiting for the contract", [one_line(reason)], _WARNING_STYLE)

    def already_finished(self, state: RunState) -> None:
        """Say why the run finished, and how to go on."""
        heading = f"Run {state.contract.name} has already finished · agent: {state.opened.agent}"
        stop = state.stops[-1]
        lines = [stop.reason, f"To extend it, {remedy_for(stop.rule)}. For a new run, pick a new `name`."]
        self._print(heading, lines, _USUAL_STYLE)

    def _print(self, heading: str, lines: list[str], heading_style: str) -> None:
        self._last_said = time.monotonic()
        try:
            if self._status_line:
                console = self._status_line.console
                console.print(Text(heading, style=heading_style))
                for line in lines:
                    console.print(Padding.indent(Text(line), len(_INDENT)))
            else:
                print(f"\n{_INDENT}".join([heading, *lines]))
        except OSError:
            # Whoever was reading has gone, as after `| head`. The run goes on, and the journal has it all.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _style_of(event: ev.Event) -> str:
    if isinstance(event, ev.Round):
        return _STYLE_OF_VERDICT[event.verdict]
    if isinstance(event, ev.Warned):
        return _WARNING_STYLE
    return _USUAL_STYLE


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    """Yield an observer that prints a run, with a status line for as long as the block lasts if there is a terminal."""
    if not sys.stdout.isatty():
        yield Progress(status_line=None)
        return
    with Console().status(Text("reading the data", style="dim")) as status_line:
        yield Progress(status_line)


@contextlib.contextmanager
def showing_steps() -> Iterator[Callable[[str], None]]:
    """Yield what shows the steps of a command that has no journal, such as `check`, in the same way."""
    began = time.monotonic()
    with showing_progress() as progress:
        yield lambda step: progress.activity(step, time.monotonic() - began)
