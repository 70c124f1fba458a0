"""Many columns are measured in threads, with the results of measuring them in turn."""

import os
import signal
import threading
import time

import numpy as np
import polars as pl
import pytest

from runner.evaluation.strength import column_strengths
from runner.evaluation.threads import measure_columns

NAMES = [f"column_{number}" for number in range(40, 0, -1)]
MANY_ROWS = 10**6
PATIENCE_IN_SECONDS = 20


def test_threads_change_no_strength_and_no_order():
    random = np.random.RandomState(0)
    rows = np.arange(30_000)
    labels = random.randint(2, size=len(rows)).astype(float)
    columns = {name: pl.Series(random.rand() * labels + random.normal(size=len(rows))) for name in NAMES}
    in_turn = column_strengths("binary", labels, columns, rows, threads=1)
    at_once = column_strengths("binary", labels, columns, rows, threads=3)
    assert list(at_once.items()) == list(in_turn.items())


def test_small_data_is_measured_without_threads():
    threads = measure_columns(lambda name: threading.get_ident(), NAMES, rows=1000, threads=4)
    assert set(threads.values()) == {threading.get_ident()}


def test_as_many_threads_work_as_are_allowed():
    both_are_working = threading.Barrier(2, timeout=PATIENCE_IN_SECONDS)

    def measure(name):
        both_are_working.wait()
        return threading.get_ident()

    assert len(set(measure_columns(measure, NAMES, rows=MANY_ROWS, threads=2).values())) == 2


def test_ctrl_c_waits_only_for_the_columns_that_have_begun():
    begun = []
    finished = []

    def measure(name):
        begun.append(name)
        if name == NAMES[0]:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.5)
        finished.append(name)

    # A shell starts a background job with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            measure_columns(measure, NAMES, rows=MANY_ROWS, threads=2)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert sorted(finished) == sorted(begun) and len(begun) < len(NAMES)
