"""A process that has the libraries loaded and never sees a row. Each call of an agent's Python gets a copy of it.

Importing takes seconds and forking milliseconds, so this is what lets no process serve two calls.
"""

import importlib
import json
import os
import resource
import signal
import socket
import sys
import traceback
from typing import Any, NoReturn

from runner.workers.messages import receive, send
from runner.workers.sandbox import guest, lockdown

_LARGEST_FILE = 2**30
_SLOW_TO_IMPORT = {
    "sklearn": ["sklearn.ensemble", "sklearn.linear_model", "sklearn.neighbors", "sklearn.decomposition"],
    "scipy": ["scipy.stats"],
    "lightgbm": ["lightgbm"],
}


def serve(control: socket.socket) -> None:
    """For each order: a child's process id, and when told to end it, its status. Returns when the supervisor goes."""
    control.sendall(b"0\n")
    while True:
        text, descriptors, _, _ = socket.recv_fds(control, 2**16, 3)
        if not text:
            return
        order = json.loads(text)
        for name in order["libraries"]:
            for module in _SLOW_TO_IMPORT.get(name, ()):
                importlib.import_module(module)
        if not (child := os.fork()):
            control.close()
            _run(order, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        try:
            control.sendall(b"%d\n" % child)
            control.recv(1)
        finally:
            os.kill(child, signal.SIGKILL)
        control.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _run(order: dict[str, Any], tasks: int, replies: int, printed: int) -> NoReturn:
    try:
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        os.chdir(order["scratch"])
        os.environ.pop("PYTHONPATH")
        os.environ.update(HOME=order["scratch"], TMPDIR=order["scratch"])
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if order["readable"] is not None:
            lockdown.confine(order["readable"], order["scratch"])
        reply = guest.answer(receive(os.fdopen(tasks, "rb")))
        send(os.fdopen(replies, "wb"), reply)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
