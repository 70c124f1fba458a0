"""Takes control files, nudges, proposals and the record of experiments into a live run."""

from collections.abc import Iterator
from pathlib import Path

from runner.errors import RunnerError
from runner.inbox.entry import Entry
from runner.inbox.folder import NUDGES
from runner.inbox.parsing import read_nudge, read_proposal
from runner.records import events as ev
from runner.records.experiment_log import unjournaled_experiments
from runner.referee import stopping
from runner.supervisor.live_run import LiveRun


def obey_controls(run: LiveRun) -> stopping.Stop | None:
    """Pause or resume the run as the inbox's control files say, and return a reason to stop if one says `stop`."""
    discard_stray_controls(run)
    files = run.limits.controls.meant()
    if any(file.command == "stop" for file in files):
        return stopping.ASKED
    for file in files:
        if file.command == "pause" and not run.state.paused:
            run.commit(ev.Paused(event="paused"))
        if file.command == "resume" and run.state.paused:
            run.commit(ev.Paused(event="unpaused"))
        file.path.unlink(missing_ok=True)
    return None


def discard_stray_controls(run: LiveRun) -> None:
    """Delete each control file that was not meant for this supervisor, and journal that it is ignored."""
    for file in run.limits.controls.strays():
        reason = (
            f"{run.paths.workspace.shorten(file.path)} was left from before this start or sent to another run, so it "
            f"is ignored and deleted. To {file.command} this run, make that file again."
        )
        run.commit(ev.Warned(rule="inbox", reason=reason))
        file.path.unlink(missing_ok=True)


def take_nudges(run: LiveRun) -> None:
    """Journal every waiting nudge, with what the agent made of it."""
    for path in _claim_files(run, nudges=True):
        try:
            text = read_nudge(path)
        except RunnerError as error:
            _warn_of_bad_file(run, path, error)
            continue
        matched, reply = run.driver().read_nudge(text, run.view().brief)
        run.commit(ev.Nudge(nudge=len(run.state.nudges) + 1, text=text, file=path.name, matched=matched, reply=reply))


def take_experiments(run: LiveRun) -> None:
    """Journal the experiments that were run from outside, and charge for those during which the run was not live."""
    for event in unjournaled_experiments(run.paths.experiment_log, run.state):
        run.recorder.commit(event)
        if event.is_charged:
            run.limits.charge(event.seconds)


def take_proposal(run: LiveRun) -> Entry | None:
    """Return the first waiting proposal that can be read, and journal a warning for each before it that cannot."""
    for path in _claim_files(run, nudges=False):
        try:
            return read_proposal(path)
        except RunnerError as error:
            _warn_of_bad_file(run, path, error)
    return None


def _claim_files(run: LiveRun, nudges: bool) -> Iterator[Path]:
    """Claim the nudges, or the other files, one at a time. Any that were claimed before a crash come first."""
    for path in run.inbox.unjournaled(run.state.files):
        if (path.suffix.lower() in NUDGES) == nudges:
            yield path
    for path in run.inbox.waiting(nudges):
        run.limits.check()
        if claimed := run.inbox.claim(path):
            yield claimed


def _warn_of_bad_file(run: LiveRun, path: Path, error: RunnerError) -> None:
    kept_as = run.paths.workspace.shorten(path)
    run.commit(ev.Warned(rule="inbox", reason=f"{error} It is kept as {kept_as}.", file=path.name))
