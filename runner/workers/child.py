"""A worker process: `python -m runner.workers.child MODULE PARENT` serves that module's tasks until its pipe closes."""

import importlib
import os
import sys
import threading
import time
import traceback

from runner.errors import RoundEnded, RunnerError
from runner.workers.messages import Message, receive, send


class _Unwanted:
    """LightGBM and Arrow spend seconds importing these wherever they are installed, and most tasks use neither."""

    names: tuple[str, ...] = ("pandas", "sklearn")

    def find_spec(self, name: str, *_: object) -> None:
        if name in self.names:
            raise ModuleNotFoundError(name, name=name)


def _die_with(parent: int) -> None:
    # A supervisor that was killed cannot stop its workers, and a busy one would not notice the closed pipe.
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def serve(module_name: str, parent: int) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land in the replies.
    sys.meta_path.insert(0, unwanted := _Unwanted())
    try:
        module = importlib.import_module(module_name)
    except RunnerError as error:
        send(replies, Message({"cannot_start": str(error)}))
        return
    unwanted.names = getattr(module, "UNWANTED", unwanted.names)
    send(replies, Message({}))
    while True:
        try:
            task = receive(sys.stdin.buffer)
        except EOFError:
            return
        try:
            reply = getattr(module, task.values["task"])(task)
        except RoundEnded as ended:
            reply = Message({"ended": [ended.verdict, ended.rule, ended.reason, ended.log]})
        except Exception as error:
            reason = f"It raised {type(error).__name__}; the round's log has the message."
            reply = Message({"ended": ["failed", "error", reason, traceback.format_exc()]})
        send(replies, reply)
        del task, reply


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
