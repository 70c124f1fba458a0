"""Serves the live page with uvicorn, on the loopback address alone."""

import socket
import threading
from typing import Self

import uvicorn

from runner.errors import RunnerError
from runner.records.workspace import Workspace
from runner.ui.guard import MOST_HEAD_BYTES
from runner.ui.routes import create_app

_LOOPBACK = "127.0.0.1"
_USUAL_PORT = 8765
_ANY_FREE_PORT = 0
_SECONDS_TO_FINISH = 0.5
"""How long a shutdown waits for the requests that are being answered."""
_SECONDS_BETWEEN_WAKINGS = 0.5
"""How often the waiting thread wakes, since a signal that the system gives to another thread does not wake it."""


class PageServer:
    """The page's server. It listens from the moment that it is made, until the end of its `with` block.

    Uvicorn runs in a daemon thread. On the main thread it would take Ctrl-C for itself, and then either wait for
    every stalled request or print a traceback for each one that it cancels.
    """

    def __init__(self, workspace: Workspace, listener: socket.socket) -> None:
        self.server_port: int = listener.getsockname()[1]
        self._listener = listener
        self._uvicorn = uvicorn.Server(_uvicorn_config(workspace, self.server_port))
        self._thread = threading.Thread(target=self._run_uvicorn, daemon=True)
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self._listener.close()

    def serve_forever(self) -> None:
        """Answer requests until Ctrl-C, or until another thread calls `shutdown`."""
        self._thread.start()
        while not self._stopped.is_set():
            self._stopped.wait(_SECONDS_BETWEEN_WAKINGS)

    def shutdown(self) -> None:
        """Stop taking requests, and give those that are being answered a moment to finish."""
        self._uvicorn.should_exit = True
        if self._thread.is_alive():
            self._stopped.wait(_SECONDS_TO_FINISH)

    def _run_uvicorn(self) -> None:
        try:
            self._uvicorn.run(sockets=[self._listener])
        finally:
            self._stopped.set()


def open_server(workspace: Workspace, port: int | None) -> PageServer:
    """Return a server that listens on this port. Given none, it takes the usual port, or else a free one."""
    try:
        listener = _listen(_USUAL_PORT if port is None else port)
    except OSError as error:
        if port is not None:
            raise RunnerError(f"--port {port} cannot be used ({error.strerror}). Choose another.") from None
        listener = _listen(_ANY_FREE_PORT)
    return PageServer(workspace, listener)


def _listen(port: int) -> socket.socket:
    """Return a listening socket. Uvicorn would open one only when it runs, too late to print or change the port."""
    # Unless the protocol is named, asyncio leaves Nagle's algorithm on, which delays small answers.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((_LOOPBACK, port))
        listener.listen()
    except OSError:
        listener.close()
        raise
    return listener


def _uvicorn_config(workspace: Workspace, port: int) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(workspace, port),
        # These are stated, so that nothing depends on the environment or on what else is installed.
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        workers=1,
        proxy_headers=False,
        h11_max_incomplete_event_size=MOST_HEAD_BYTES,
        # Only a fault of the server's own is printed.
        log_config=None,
        log_level="error",
        access_log=False,
    )
