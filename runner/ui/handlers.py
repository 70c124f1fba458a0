"""The handlers of the page's routes, which read a workspace or drop files in its inbox."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from runner.commands.next_steps import first_steps
from runner.commands.status import status_of
from runner.errors import RunnerError
from runner.inbox.controls import send_control
from runner.inbox.folder import drop_nudge
from runner.journal.following import RunFollower
from runner.journal.replay import load_state
from runner.records.workspace import RunPaths, Workspace
from runner.reports.documents import ReportDocument
from runner.reports.evidence import RunEvidence
from runner.reports.html_rendering import as_html
from runner.supervisor.lock import holder
from runner.ui import views
from runner.ui.arguments import RequestArguments
from runner.ui.nudge_views import when_it_is_read
from runner.ui.responses import REPORT_POLICY, respond, respond_with_json
from runner.ui.round_search import RoundIndex
from runner.ui.round_views import round_details


class WorkspaceHandlers:
    """The handlers that share what has been read of each run. Only one may run at a time."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._followers: dict[str, RunFollower] = {}
        self._indexes: dict[str, RoundIndex] = {}
        """By the `history_id` of a run's journal."""
        self._cards: dict[str, tuple[object, dict[str, Any]]] = {}
        """Each run's card in the list of runs, after what it was made from."""

    def names(self, arguments: RequestArguments) -> Response:
        """Name the workspace's runs, and the one to show first: the live one, or else the last that was."""
        workspace = self._workspace
        live = holder(workspace)
        names = workspace.run_names()
        latest = max(names, key=lambda name: RunPaths(workspace, name).journal.stat().st_mtime_ns, default=None)
        is_starting = live is not None and live.name not in names
        return respond_with_json(
            {
                "names": names,
                "first": live.name if live else latest,
                "starting": live.name if live and is_starting else None,
                "steps": first_steps(workspace),
            }
        )

    def all_runs(self, arguments: RequestArguments) -> Response:
        """Sum up each run. One that cannot be read gives its error, and hides none of the others."""
        summaries = []
        for name in self._workspace.run_names():
            try:
                summary = self._summary(self._follower(name), arguments.chart_width)
            except (RunnerError, OSError, ValueError) as error:
                summary = {"error": str(error)}
            summaries.append({"name": name, **summary})
        return respond_with_json(summaries)

    def one_run(self, arguments: RequestArguments) -> Response:
        """Tell the page what it does not yet know of a run."""
        follower = self._follower(arguments.run_name)
        return respond_with_json(views.run_news(follower, arguments.text("version"), arguments.number("rounds")))

    def chart(self, arguments: RequestArguments) -> Response:
        """Draw a run's scores by round."""
        state = self._follower(arguments.run_name).state()
        return respond_with_json(views.chart_of_rounds(state, arguments.chart_width))

    def morning(self, arguments: RequestArguments) -> Response:
        """Give a run's morning view."""
        return respond_with_json(views.morning(self._evidence(arguments)))

    def champion(self, arguments: RequestArguments) -> Response:
        """Describe a run's champion."""
        return respond_with_json(views.champion(self._evidence(arguments)))

    def search(self, arguments: RequestArguments) -> Response:
        """Give the numbers of the rounds that a search finds."""
        follower = self._follower(arguments.run_name)
        state = follower.state()
        index = self._indexes.setdefault(follower.history_id, RoundIndex(follower.paths))
        return respond_with_json(index.search(state, arguments.text("text"), with_heirs=bool(arguments.text("heirs"))))

    def one_round(self, arguments: RequestArguments) -> Response:
        """Give all that is known of one round."""
        follower = self._follower(arguments.run_name)
        state = follower.state()
        number = arguments.text("round") or "0"
        if not number.isdecimal() or int(number) >= len(state.rounds):
            raise RunnerError(f'Run "{follower.paths.name}" has no round {number}.')
        return respond_with_json(round_details(state.rounds[int(number)], follower.paths, state))

    def nudge(self, arguments: RequestArguments) -> Response:
        """Drop a nudge in the inbox, where it waits for this run alone."""
        follower = self._follower(arguments.run_name)
        name = follower.paths.name
        phase = status_of(follower.paths, follower.state())["state"]
        drop_nudge(self._workspace, arguments.text("text"), name)
        return respond_with_json({"message": f"Sent. {when_it_is_read(name, phase)}"})

    def control(self, command: str, arguments: RequestArguments) -> Response:
        """Ask a live run to pause, resume or stop, by a file of that name."""
        name = self._workspace.find(arguments.run_name).name
        live = holder(self._workspace)
        if live is None or live.name != name:
            raise RunnerError(f'Run "{name}" is not live.')
        send_control(self._workspace, command, live.name, live.pid)
        return respond_with_json({"message": f"Asked the run to {command}."})

    def _summary(self, follower: RunFollower, chart_width: int) -> dict[str, Any]:
        paths = follower.paths
        state = follower.state()
        source = (follower.file_stamp, chart_width)
        if paths.name not in self._cards or self._cards[paths.name][0] != source:
            self._cards[paths.name] = (source, views.run_card(paths, state, chart_width))
        return self._cards[paths.name][1] | views.present_state(paths, state)

    def _evidence(self, arguments: RequestArguments) -> RunEvidence:
        follower = self._follower(arguments.run_name)
        evidence = views.whole_evidence(follower.paths, follower.state())
        return replace(evidence, known_lines=follower.lines)

    def _follower(self, name: str | None) -> RunFollower:
        paths = self._workspace.find(name)
        if paths.name not in self._followers:
            self._followers[paths.name] = RunFollower(paths)
        return self._followers[paths.name]


def present_document(
    workspace: Workspace, compose: Callable[[RunEvidence], ReportDocument], arguments: RequestArguments
) -> Response:
    """Give the report or the model card of a run as it now stands. This shares nothing with other handlers."""
    paths = workspace.find(arguments.run_name)
    state = load_state(paths)
    evidence = views.whole_evidence(paths, state)
    if state.stops:
        paths.check_model(state.stops[-1].model, state.stops[-1].files)
    return respond(as_html(*compose(evidence)).encode(errors="replace"), "text/html", policy=REPORT_POLICY)
