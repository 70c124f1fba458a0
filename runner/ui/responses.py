"""Makes the page's responses, so that every one has the headers that confine what a browser does with it."""

import json
from http import HTTPStatus

from starlette.responses import Response

_PAGE_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
"""A chart's marks each carry their own style."""
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
"""A report holds its own style sheet, and may load and run nothing."""


def respond(body: bytes, media_type: str, status: HTTPStatus = HTTPStatus.OK, policy: str = _PAGE_POLICY) -> Response:
    """Return a response of UTF-8 text under a content security policy. No browser may store it or guess its type."""
    headers = {
        "Content-Type": f"{media_type}; charset=utf-8",
        "Content-Security-Policy": policy,
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(body, status.value, headers)


def respond_with_json(content: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    """Return content as ASCII JSON. Starlette's JSONResponse would fail on a lone surrogate in a user's text."""
    return respond(json.dumps(content).encode(), "application/json", status)


def respond_with_error(message: str, status: HTTPStatus) -> Response:
    """Return an error in the form in which the page's script expects it."""
    return respond_with_json({"error": message}, status)
