"""Reads what a request gives its route: the query of a GET, or the JSON object that a POST sends."""

import asyncio
import json
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request

from runner.errors import RunnerError

_MOST_BODY_BYTES = 100_000
_SECONDS_FOR_BODY = 20
_WRONG_BODY = "Send a JSON object of at most 100 kB."
_USUAL_WIDTH = 800
_LEAST_WIDTH = 200
_MOST_WIDTH = 4000


@dataclass(frozen=True)
class RequestArguments:
    """The named values of a request, each as text."""

    values: dict[str, str]
    chart_width: int = _USUAL_WIDTH

    @property
    def run_name(self) -> str | None:
        """The run that is meant, which need not be named if the workspace has only one."""
        return self.values.get("run")

    def text(self, name: str) -> str:
        """Return a value, which is empty if it was not given."""
        return self.values.get(name, "")

    def number(self, name: str) -> int:
        """Return a value as a whole number, which is 0 if it was not given."""
        return int(self.values.get(name, 0))


async def read_arguments(request: Request) -> RequestArguments:
    """Return a request's arguments. A blank value in a query counts as not given."""
    if request.method == "POST":
        return RequestArguments(_parse_object(await _read_body(request)))
    values = {name: value for name, value in request.query_params.multi_items() if value}
    width = int(values.get("width", _USUAL_WIDTH))
    return RequestArguments(values, chart_width=min(max(width, _LEAST_WIDTH), _MOST_WIDTH))


async def _read_body(request: Request) -> bytes:
    """Return the body of a request that states its size and says that it is JSON, as no HTML form can."""
    stated_size = int(request.headers.get("Content-Length", 0))
    media_type = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    # A body that comes in chunks may be of any size, whatever Content-Length says.
    is_chunked = "Transfer-Encoding" in request.headers
    if media_type != "application/json" or is_chunked or not 0 < stated_size <= _MOST_BODY_BYTES:
        raise RunnerError(_WRONG_BODY)
    try:
        async with asyncio.timeout(_SECONDS_FOR_BODY):
            return await request.body()
    except TimeoutError:
        raise RunnerError("timed out") from None
    except ClientDisconnect:
        raise RunnerError(_WRONG_BODY) from None


def _parse_object(body: bytes) -> dict[str, str]:
    parsed = json.loads(body)
    if not isinstance(parsed, dict):
        raise RunnerError("Send a JSON object.")
    return {name: str(value) for name, value in parsed.items()}
