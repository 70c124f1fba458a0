"""Turns a request away before any route sees it, if it comes from another site or is of a kind the page never sends."""

from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from runner.ui.responses import respond_with_error

# Uvicorn limits only how much of an unfinished head it holds, so these are checked once the head is whole.
_LONGEST_LINE = 65_536
_MOST_HEADERS = 99
MOST_HEAD_BYTES = (1 + _MOST_HEADERS) * _LONGEST_LINE


class RequestGuard:
    """Middleware that lets through only a GET or a POST of modest size from the page's own origin.

    Starlette's TrustedHostMiddleware ignores the port, and its CORSMiddleware lets another site's request through.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._own_hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope))
        if refusal is None:
            await self._app(scope, receive, send)
        else:
            await refusal(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        if len(request.scope["raw_path"]) + len(request.scope["query_string"]) > _LONGEST_LINE:
            return respond_with_error("The address is too long.", HTTPStatus.REQUEST_URI_TOO_LONG)
        if _has_oversized_headers(request):
            return respond_with_error("The headers are too large.", HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        if request.method not in ("GET", "POST"):
            return respond_with_error("This page answers only GET and POST.", HTTPStatus.NOT_IMPLEMENTED)
        if not self._is_from_own_origin(request):
            return respond_with_error("This page answers only its own address on 127.0.0.1.", HTTPStatus.FORBIDDEN)
        return None

    def _is_from_own_origin(self, request: Request) -> bool:
        """Return whether the page itself sent a request, or else a person who opens the page."""
        host = request.headers.get("Host")
        # Another host is some other site's name, which has been rebound to the loopback address.
        if host not in self._own_hosts:
            return False
        # Another origin is some other site's script or form.
        if request.headers.get("Origin") not in (None, f"http://{host}"):
            return False
        is_visit = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        return is_visit or request.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")


def _has_oversized_headers(request: Request) -> bool:
    headers = request.headers.raw
    return len(headers) > _MOST_HEADERS or any(len(name) + len(value) > _LONGEST_LINE for name, value in headers)
