"""The journal as it is written, in the terminal: with a live status line there, and as plain lines when piped."""

import contextlib
import os
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding
from rich.status import Status
from rich.text import Text

from runner.contract.units import format_seconds
from runner.journal.markdown import Narrator
from runner.records import events as ev
from runner.records.state import RunState
from runner.records.text import one_line
from runner.supervisor.starting import Observer

_VERDICT_STYLES = {"promoted": "bold green", "rejected": "bold", "duplicate": "bold", "failed": "bold red"}


class Progress(Observer):
    def __init__(self, live: Status | None) -> None:
        self._live, self._narrator = live, Narrator()

    def recall(self, event: ev.Event) -> None:
        self._narrator.describe(event, one_line, one_line)

    def event(self, event: ev.Event) -> None:
        heading, lines = self._narrator.describe(event, one_line, one_line)
        if not heading:
            return
        style = "bold yellow" if isinstance(event, ev.Warned) else "bold"
        self._say(
            heading, lines, _VERDICT_STYLES.get(event.verdict, "bold yellow") if isinstance(event, ev.Round) else style
        )

    def activity(self, text: str, elapsed: float) -> None:
        if self._live:
            self._live.update(Text(f"{format_seconds(round(elapsed))} · {one_line(text)}", style="dim"))

    def already_finished(self, state: RunState) -> None:
        heading = f"Run {state.contract.name} has already finished · agent: {state.opened.agent}"
        self._say(heading, [state.stops[-1].reason, "Raise that limit to extend it, or pick a new `name`."], "bold")

    def _say(self, heading: str, lines: list[str], style: str) -> None:
        try:
            if self._live:
                self._live.console.print(Text(heading, style=style))
                for line in lines:
                    self._live.console.print(Padding(Text(line), (0, 0, 0, 2), expand=False))
            else:
                print("\n  ".join([heading, *lines]))
        except OSError:
            # Whoever was reading has gone, as after `| head`. The run goes on, and the journal has it all.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    with (
        Console().status(Text("reading the data", style="dim"))
        if sys.stdout.isatty()
        else contextlib.nullcontext() as live
    ):
        yield Progress(live)
