"""A model worker that sleeps in place of fitting, for `many_workers.py`. Its predictions are a ridge's, with noise."""

import os
import time
import zlib
from pathlib import Path

import numpy as np

from runner.families.registry import cost_of
from runner.families.training import predictions_of
from runner.models import tasks
from runner.models.encoding import Encoding
from runner.models.task_messages import FitReply, FitTask
from runner.workers.messages import Message

UNWANTED = ()
TICK = 0.05
SECONDS_FOR_1000_ROWS = 2.0

sift = tasks.sift


def fit(message: Message) -> Message:
    """Sleep for as long as the family and the rows would take, and log each tick of that. A final fit is real."""
    task = FitTask.from_message(message)
    seconds = SECONDS_FOR_1000_ROWS * len(task.labels) / 1000 * min(cost_of(task.spec.family), 3)
    with Path(os.environ["SLEEP_LOGS"], str(os.getpid())).open("a", buffering=1) as log:
        for _ in range(round(seconds / TICK)):
            time.sleep(TICK)
            print(time.time(), file=log)
    if task.keep:
        return tasks.fit(message)
    train = task.shared.completing(task.train_inputs, slice(len(task.labels)))
    scored = task.shared.completing(task.scored_inputs, slice(len(task.labels), None))
    encoding = Encoding.learn(train)
    known = np.nan_to_num(encoding.matrix(train, len(task.labels)).astype(float))
    new = np.nan_to_num(encoding.matrix(scored, task.scored_rows).astype(float))
    centre, scale = known.mean(axis=0), known.std(axis=0) + 1e-9
    known, new = (known - centre) / scale, np.clip((new - centre) / scale, -4, 4)
    slopes = np.linalg.solve(known.T @ known + 300 * np.eye(known.shape[1]), known.T @ task.labels)
    noise = np.random.RandomState(zlib.crc32(repr(task.spec).encode())).normal(0, 0.1, len(new))
    predictions = predictions_of("binary", 8 * new @ slopes + noise - 2)
    weights = np.abs(slopes[: train.num_columns]) + 1e-9
    reply = FitReply(
        predictions=predictions[:, None], importances=(weights / weights.sum()).tolist(), state=None, seconds=seconds
    )
    return reply.as_message()
