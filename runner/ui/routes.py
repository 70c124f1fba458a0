"""The page's Starlette application: its routes, and the way in which each one is answered."""

import threading
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.resources import files

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runner.errors import RunnerError
from runner.inbox.controls import send_control
from runner.inbox.folder import drop_nudge
from runner.journal.following import RunFollower
from runner.records.workspace import Workspace
from runner.supervisor.lock import Holder, holder
from runner.ui import views
from runner.ui.arguments import RequestArguments, read_arguments
from runner.ui.guard import RequestGuard
from runner.ui.responses import REPORT_POLICY, respond, respond_with_error, respond_with_json

_Handler = Callable[[RequestArguments], Response]

_ASSETS = (
    ("/", "ui/assets/index.html", "text/html"),
    ("/app.js", "ui/assets/app.js", "text/javascript"),
    ("/views.js", "ui/assets/views.js", "text/javascript"),
    ("/tree.js", "ui/assets/tree.js", "text/javascript"),
    ("/dom.js", "ui/assets/dom.js", "text/javascript"),
    ("/app.css", "ui/assets/app.css", "text/css"),
    ("/page.css", "reports/templates/page.css", "text/css"),
)
"""Each gives its route, its file in the package, and its media type."""


def create_app(workspace: Workspace, port: int) -> Starlette:
    """Return the application that shows a workspace's runs, and answers only on this port of the loopback address."""
    handlers = _WorkspaceHandlers(workspace)
    # Handlers take turns, since they share each run's follower and write to one inbox.
    lock = threading.Lock()

    def route(method: str, path: str, handler: _Handler) -> Route:
        return Route(path, partial(_answer, handler, lock), methods=[method])

    routes = [
        *(route("GET", path, partial(_asset, file, media_type)) for path, file, media_type in _ASSETS),
        route("GET", "/api/names", handlers.names),
        route("GET", "/api/runs", handlers.all_runs),
        route("GET", "/api/run", handlers.one_run),
        route("GET", "/api/round", handlers.one_round),
        route("GET", "/report", handlers.report),
        route("POST", "/api/nudge", handlers.nudge),
        route("POST", "/api/pause", partial(handlers.control, "pause")),
        route("POST", "/api/resume", partial(handlers.control, "resume")),
        route("POST", "/api/stop", partial(handlers.control, "stop")),
    ]

    async def answer_unrouted(request: Request, error: Exception) -> Response:
        return await _answer(_no_such_page, lock, request)

    app = Starlette(
        routes=routes,
        middleware=[Middleware(RequestGuard, port=port)],
        exception_handlers={HTTPStatus.NOT_FOUND: answer_unrouted, HTTPStatus.METHOD_NOT_ALLOWED: answer_unrouted},
    )
    app.router.redirect_slashes = False
    return app


async def _answer(handler: _Handler, lock: threading.Lock, request: Request) -> Response:
    """Call a handler in a worker thread, where its waiting and its reading of files do not stall the event loop."""

    def handle_in_turn(arguments: RequestArguments) -> Response:
        with lock:
            return handler(arguments)

    try:
        return await run_in_threadpool(handle_in_turn, await read_arguments(request))
    except (RunnerError, OSError, ValueError, RecursionError) as error:
        return respond_with_error(str(error), HTTPStatus.BAD_REQUEST)


def _asset(file: str, media_type: str, arguments: RequestArguments) -> Response:
    return respond(files("runner").joinpath(file).read_bytes(), media_type)


def _no_such_page(arguments: RequestArguments) -> Response:
    return respond_with_error("There is no such page.", HTTPStatus.NOT_FOUND)


class _WorkspaceHandlers:
    """The handlers that read a workspace or drop files in its inbox. Only one may run at a time."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._followers: dict[str, RunFollower] = {}

    def names(self, arguments: RequestArguments) -> Response:
        """Name the workspace's runs, and the one that is live."""
        live = holder(self._workspace)
        return respond_with_json({"names": self._workspace.run_names(), "live": live.name if live else None})

    def all_runs(self, arguments: RequestArguments) -> Response:
        """Sum up each run. One that cannot be read gives its error, and hides none of the others."""
        summaries = []
        for name in self._workspace.run_names():
            try:
                follower = self._follower(name)
                evidence = views.gather_evidence(follower.paths, follower.state())
                summary = views.run_summary(evidence, arguments.chart_width)
            except (RunnerError, OSError, ValueError) as error:
                summary = {"error": str(error)}
            summaries.append({"name": name, **summary})
        return respond_with_json(summaries)

    def one_run(self, arguments: RequestArguments) -> Response:
        """Tell the page what it does not yet know of a run."""
        follower = self._follower(arguments.run_name)
        news = views.run_news(follower, arguments.text("version"), arguments.number("rounds"), arguments.chart_width)
        return respond_with_json(news)

    def one_round(self, arguments: RequestArguments) -> Response:
        follower = self._follower(arguments.run_name)
        number = arguments.number("round")
        rounds = follower.state().rounds
        if not 0 <= number < len(rounds):
            raise RunnerError(f"There is no round {number}.")
        return respond_with_json(views.round_details(rounds[number]))

    def report(self, arguments: RequestArguments) -> Response:
        paths = self._workspace.find(arguments.run_name)
        return respond(paths.report.read_bytes(), "text/html", policy=REPORT_POLICY)

    def nudge(self, arguments: RequestArguments) -> Response:
        """Drop a nudge in the inbox, where it waits if the run is not live."""
        live = self._check_addressee(self._workspace.find(arguments.run_name).name)
        drop_nudge(self._workspace, arguments.text("text"))
        when = "before its next round" if live else "when it resumes"
        return respond_with_json({"message": f"Sent. The run reads it {when}."})

    def control(self, command: str, arguments: RequestArguments) -> Response:
        """Ask a live run to pause, resume or stop, by a file of that name."""
        name = self._workspace.find(arguments.run_name).name
        live = self._check_addressee(name)
        if live is None:
            raise RunnerError(f'Run "{name}" is not live.')
        send_control(self._workspace, command, live.name, live.pid)
        return respond_with_json({"message": f"Asked the run to {command}."})

    def _check_addressee(self, name: str) -> Holder | None:
        """Return this run's supervisor, if it is live. All runs share one inbox, so it is an error if another is."""
        live = holder(self._workspace)
        if live and live.name != name:
            raise RunnerError(f'Run "{live.name}" is live here, and would take it in place of "{name}".')
        return live

    def _follower(self, name: str | None) -> RunFollower:
        paths = self._workspace.find(name)
        if paths.name not in self._followers:
            self._followers[paths.name] = RunFollower(paths)
        return self._followers[paths.name]
