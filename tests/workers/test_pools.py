"""The pools share a run's cores and memory, and no result depends on how many workers there are."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from projects import wait_for

from runner.errors import RoundEnded
from runner.workers.cores import Cores
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.pool import Pool
from runner.workers.process import ProcessWorker
from runner.workers.spare import SparePool


@pytest.fixture(autouse=True)
def toy_tasks(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


def waiting(folder, name, **values):
    return Message({"task": "wait", "folder": str(folder), "name": name, **values})


def process_of(folder, name):
    return psutil.Process(int(wait_for(lambda: list(folder.glob(f"{name}.*")))[0].suffix[1:]))


def within(memory):
    limits = Limits()
    limits.memory = memory
    return limits


def test_tasks_that_fit_alone_but_not_together_take_turns(tmp_path):
    tasks = [waiting(tmp_path, name, bytes=150_000_000, linger=0.5) for name in "abc"]
    with closing(Pool.of("toy_tasks", 3)) as pool:
        assert [reply.values["name"] for reply in pool.run(tasks, within(250_000_000))] == ["a", "b", "c"]
        with pytest.raises(RoundEnded, match="out of memory"):
            pool.run([waiting(tmp_path, "d", bytes=150_000_000, until="never")], within(100_000_000))
    assert len(list(tmp_path.glob("[bc].*"))) > 2


def test_a_large_pool_starts_workers_only_as_tasks_come(tmp_path):
    class UntilAllHaveBegun(Limits):
        def check(self):
            if len(list(tmp_path.glob("task*"))) == 7:
                (tmp_path / "go").touch()

    before = len(psutil.Process().children())
    with closing(Pool.of("toy_tasks", 64)) as pool:
        pool.run([waiting(tmp_path, f"task{number}", until="go") for number in range(7)], UntilAllHaveBegun())
        assert len(psutil.Process().children()) - before == 7


def test_spare_work_is_paused_while_a_verdict_needs_its_core(tmp_path):
    cores = Cores(2)
    with closing(SparePool(lambda: ProcessWorker("toy_tasks"), cores)) as spare:
        tasks = {name: waiting(tmp_path, name, until="go") for name in ("first", "second")}
        spare.want(tasks | {"faulty": Message({"task": "fail"})})
        first = process_of(tmp_path, "first")
        assert not spare.has_begun("second"), "the supervisor has the other core"

        cores.use("a round", 2)
        wait_for(lambda: first.status() == psutil.STATUS_STOPPED)
        cores.use("a round", None)
        wait_for(lambda: first.status() != psutil.STATUS_STOPPED)

        (tmp_path / "go").touch()
        results = spare.finish(["second", "faulty", "first"], Limits())
    assert {name: results[name].reply.values["name"] for name in tasks} == {"first": "first", "second": "second"}
    assert results["faulty"].reply is None
    assert not first.is_running()


def test_spare_work_is_left_to_the_round_where_memory_is_short(tmp_path):
    with closing(SparePool(lambda: ProcessWorker("toy_tasks"), Cores(2, memory=1000))) as spare:
        spare.want({"any": waiting(tmp_path, "any")})
        assert spare.finish(["any"], Limits())["any"].reply is None
    assert not list(tmp_path.iterdir())


def test_a_paused_worker_does_not_outlive_a_killed_supervisor():
    program = (
        "import os, psutil, time; from runner.workers.process import ProcessWorker;"
        "worker = ProcessWorker('toy_tasks'); worker.ready.result(); worker.pause(); time.sleep(0.2);"
        "print(psutil.Process().children()[0].pid, flush=True); os.kill(os.getpid(), 9)"
    )
    pid = int(subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True).stdout)
    wait_for(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE, seconds=30)
