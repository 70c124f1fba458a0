"""The `runner` command: it gathers the commands, and turns their errors into messages and exit statuses."""

import signal
import sys
from types import FrameType
from typing import Annotated

import typer

from runner._version import VERSION
from runner.cli import (
    agent_commands,
    competition_commands,
    export_commands,
    laboratory_commands,
    lending_commands,
    monitor_commands,
    result_commands,
    run_commands,
)
from runner.errors import DiskFull, RoundEnded, RunnerError
from runner.records.text import printable

_EXIT_FAILED = 1
_EXIT_BAD_INPUT = 2
_EXIT_INTERRUPTED = 130

app = typer.Typer(
    help="Improves a tabular model overnight. The agent proposes; only the supervisor measures.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# `--help` lists the commands in this order.
app.add_typer(run_commands.app)
app.add_typer(result_commands.app)
app.add_typer(lending_commands.app)
app.add_typer(monitor_commands.app)
app.add_typer(export_commands.app)
app.add_typer(competition_commands.app)
app.add_typer(agent_commands.app)
app.add_typer(laboratory_commands.app)


def _print_version(is_asked_for: bool) -> None:
    if is_asked_for:
        print(f"runner {VERSION}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Declare the options that come before any command."""


class _Interrupter:
    """A signal handler that raises `KeyboardInterrupt`, and remembers that it did."""

    def __init__(self) -> None:
        self.was_signalled = False

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        self.was_signalled = True
        raise KeyboardInterrupt


def main() -> None:
    """Run the command that the process was started with, and exit with its status."""
    interrupter = _Interrupter()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, interrupter)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    try:
        app(prog_name="runner")
    except RunnerError as error:
        _print_error(str(error))
        sys.exit(_EXIT_FAILED if isinstance(error, DiskFull) else _EXIT_BAD_INPUT)
    except RoundEnded as error:
        # Only work that the run cannot do without, such as its baseline, gets here.
        _print_error(f"A model that the run needs could not be fitted. {error}\n{error.log}")
        sys.exit(_EXIT_FAILED)
    except BaseException as error:
        # DuckDB turns an interrupt into an error of its own.
        if interrupter.was_signalled or isinstance(error, KeyboardInterrupt):
            sys.exit(_EXIT_INTERRUPTED)
        if isinstance(error, OSError) and error.strerror:
            # Given a text, `exit` prints it and exits with 1.
            sys.exit(printable(f"{error.filename or 'The system refused'}: {error.strerror}."))
        raise


def _print_error(message: str) -> None:
    print(printable(message), file=sys.stderr)
