"""The program of a worker process: `python -m runner.workers.child MODULE PARENT_PID THREADS_FILE`.

It imports the module and sends a greeting. Until its pipe closes, it then answers each task by calling the module's
function that the task's `task` value names. `process.py` holds the supervisor's end.
"""

import importlib
import os
import sys
import threading
import time
import traceback
from types import ModuleType

from runner.errors import RoundEnded, RunnerError
from runner.families import allowance
from runner.workers.messages import Message, ending_reply, receive, send

_STDOUT = 1
_STDERR = 2
_SECONDS_BETWEEN_LOOKS_FOR_PARENT = 0.2


class _ImportBlocker:
    """An import hook that makes some libraries seem not to be installed.

    LightGBM and Arrow spend seconds importing these wherever they are installed, and most tasks use neither. A module
    whose tasks do need them sets `UNWANTED` to the names that stay blocked once it has been imported.
    """

    blocked: tuple[str, ...] = ("pandas", "sklearn")

    def find_spec(self, name: str, *_: object) -> None:
        if name in self.blocked:
            raise ModuleNotFoundError(name, name=name)


def serve(module_name: str, parent_pid: int) -> None:
    """Answer the tasks that arrive on standard input, on what was standard output."""
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    replies = os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(_STDERR, _STDOUT)  # Whatever a library prints must not land in the replies.
    try:
        module = _import_task_module(module_name)
    except RunnerError as error:
        send(replies, Message({"cannot_start": str(error)}))
        return
    send(replies, Message({}))
    while True:
        try:
            task = receive(sys.stdin.buffer)
        except EOFError:
            return
        send(replies, _reply_to(task, module))
        del task  # An idle worker should not hold the rows of its last task.


def _exit_with_parent(parent_pid: int) -> None:
    # A supervisor that was killed cannot stop its workers, and a busy one would not notice the closed pipe.
    while os.getppid() == parent_pid:
        time.sleep(_SECONDS_BETWEEN_LOOKS_FOR_PARENT)
    os._exit(1)


def _import_task_module(module_name: str) -> ModuleType:
    blocker = _ImportBlocker()
    sys.meta_path.insert(0, blocker)
    module = importlib.import_module(module_name)
    blocker.blocked = getattr(module, "UNWANTED", blocker.blocked)
    return module


def _reply_to(task: Message, module: ModuleType) -> Message:
    try:
        reply: Message = getattr(module, task.values["task"])(task)
    except RoundEnded as ended:
        return ending_reply(ended)
    except Exception as error:
        # The message may quote a cell, so it goes to the log and not into the reason.
        reason = f"It raised {type(error).__name__}; the round's log has the message."
        return ending_reply(RoundEnded("failed", "error", reason, traceback.format_exc()))
    return reply


if __name__ == "__main__":
    allowance.follow(int(sys.argv[3]))
    serve(sys.argv[1], int(sys.argv[2]))
