"""Tasks that hold memory, or wait for a file, so that tests of the pools need no clock."""

import os
import time
from pathlib import Path

from runner.workers.messages import Message


def wait(task):
    folder = Path(task.values["folder"])
    (folder / f"{task.values['name']}.{os.getpid()}").touch()
    held = b"x" * task.values.get("bytes", 0)
    while not (folder / task.values.get("until", ".")).exists():
        time.sleep(0.01)
    time.sleep(task.values.get("linger", 0))
    return Message({"name": task.values["name"], "held": len(held)})


def fail(task):
    raise ValueError
