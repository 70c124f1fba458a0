"""A real Dask scheduler and workers on loopback, started by the commands in the docs."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from typing import NamedTuple

import psutil
import pytest
import simulated
from projects import Project, decisions, wait_for

pytest.importorskip("distributed", reason="the `cluster` extra is not installed")

PROPOSALS = {
    "1.sql": simulated.SIGNAL,
    "2.yaml": {"action": "tune", "trials": 4},
    "3.yaml": {"action": "set_model", "params": {"learning_rate": 0.003}},
    "4.yaml": {"action": "ensemble", "models": ["lightgbm", "linear"]},
    "5.sql": "SELECT _row, ('cell-' || kind)::INT AS y FROM base",
}


class RunningCluster(NamedTuple):
    address: str
    workers: list[psutil.Process]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Start a scheduler and two workers, in a folder that holds none of the run's files."""
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = ["--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
        workers = [psutil.Process(start("worker", address, *options).pid) for _ in range(2)]
        yield RunningCluster(address, workers)


def is_busy(worker):
    try:
        return any(child.status() == psutil.STATUS_RUNNING for child in worker.children())
    except psutil.NoSuchProcess:
        return False


def prepared(project, **resources):
    """Return the project with simulated data, and with every proposal in its inbox."""
    simulated.flat(project)
    for name, proposal in PROPOSALS.items():
        project.drop(name, proposal)
    return project.amend(resources=resources)


@pytest.mark.slow
def test_a_task_that_overruns_is_ended_on_the_cluster(project, cluster):
    simulated.flat(project, rows=400)
    project.amend(resources={"cluster": cluster.address, "experiment_timeout": "2s"})
    assert project.judge(slow=simulated.NEVER_ENDS)["slow"]["rule"] == "resources.experiment_timeout"
    wait_for(lambda: not any(map(is_busy, cluster.workers)), 20)


@pytest.mark.slow
def test_the_verdicts_are_a_local_runs_though_a_worker_is_killed_in_mid_round(tmp_path, cluster):
    local = prepared(Project(tmp_path / "local"))
    remote = prepared(Project(tmp_path / "remote"), cluster=cluster.address)
    local.start(len(PROPOSALS))
    with remote.live("--max-rounds", len(PROPOSALS)) as process:
        wait_for(lambda: len(remote.rounds()) >= 3)
        victim = wait_for(lambda: next(filter(is_busy, cluster.workers), None))
        victim.kill()
        assert len(remote.rounds()) <= 4
        assert process.wait(100) == 0
    assert decisions(remote.rounds()) == decisions(local.rounds())
    assert (remote.folder / "submission.csv").read_text() == (local.folder / "submission.csv").read_text()


@pytest.mark.slow
def test_no_scheduler_is_a_clear_error_and_starts_no_run(project):
    simulated.flat(project, rows=200)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.amend(resources={"cluster": f"tcp://127.0.0.1:{closed.getsockname()[1]}"})
        result = project.cli("start", "--rules", "rules/test.yaml")
    assert (result.returncode, project.events()) == (2, [])
    assert "no Dask scheduler answers" in result.stderr and "Traceback" not in result.stderr
