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
from runner.records.workspace import Workspace
from runner.reports import documents
from runner.ui.arguments import RequestArguments, read_arguments
from runner.ui.guard import RequestGuard
from runner.ui.handlers import WorkspaceHandlers, present_document
from runner.ui.responses import respond, respond_with_error

_Handler = Callable[[RequestArguments], Response]

_SCRIPTS = ("address", "app", "dom", "overview", "redraw", "rounds", "server", "tree", "views")
_ASSETS = (
    ("/", "ui/assets/index.html", "text/html"),
    *((f"/{name}.js", f"ui/assets/{name}.js", "text/javascript") for name in _SCRIPTS),
    ("/app.css", "ui/assets/app.css", "text/css"),
    ("/page.css", "reports/templates/page.css", "text/css"),
)
"""Each gives its route, its file in the package, and its media type."""


def create_app(workspace: Workspace, port: int) -> Starlette:
    """Return the application that shows a workspace's runs, and answers only on this port of the loopback address."""
    handlers = WorkspaceHandlers(workspace)
    # Handlers take turns, since they share each run's follower and write to one inbox.
    lock = threading.Lock()

    # A report takes seconds to draw, for which the page is not to wait.
    lock_of_documents = threading.Lock()

    def route(method: str, path: str, handler: _Handler, lock: threading.Lock = lock) -> Route:
        return Route(path, partial(_answer, handler, lock), methods=[method])

    routes = [
        *(route("GET", path, partial(_asset, file, media_type)) for path, file, media_type in _ASSETS),
        route("GET", "/api/names", handlers.names),
        route("GET", "/api/runs", handlers.all_runs),
        route("GET", "/api/run", handlers.one_run),
        route("GET", "/api/round", handlers.one_round),
        route("GET", "/api/chart", handlers.chart),
        route("GET", "/api/morning", handlers.morning),
        route("GET", "/api/champion", handlers.champion),
        route("GET", "/api/search", handlers.search),
        route("GET", "/report", partial(present_document, workspace, documents.whole_report), lock_of_documents),
        route("GET", "/card", partial(present_document, workspace, documents.whole_card), lock_of_documents),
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
