"""What may befall a run that is left alone. benchmarks/faults.py is the long form of the first test."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import threading
import time

import faults
import numpy as np
import polars as pl
import psutil
import pytest
from projects import REPOSITORY, wait_for
from simulated import NEVER_ENDS, SIGNAL, flat

import runner
from runner.commands.verify import verify
from runner.features.cache import FeatureCache
from runner.journal.store import read_chain
from runner.records.events import Noted
from runner.records.recipe import FeatureSet
from runner.records.workspace import Workspace
from runner.supervisor.lock import holder
from runner.supervisor.observing import ObservedJournal, Observer


@pytest.mark.slow
def test_random_kills_change_nothing(tmp_path):
    kills, _ = faults.trial(tmp_path, total=5, rounds=3, seed=1, pace=1.5)
    assert kills.total() == 5


def test_a_full_disk_suspends_the_run_and_loses_nothing(baseline_copy):
    project = baseline_copy
    project.drop("a.sql", f"-- {'so long a thought ' * 220}\n{SIGNAL}")
    room = project.journal.stat().st_size + 2000  # For the resume's lines, and not for the round's.
    command = project.command("start", "--rules", "rules/test.yaml", "--max-rounds", 1)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, preexec_fn=limit)
    assert (done.returncode, "the disk is full" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert project.events()[-1]["event"] == "suspended" and project.journal.read_bytes().endswith(b"\n")
    assert project.start(1).status()["verdicts"] == {"promoted": 1}


@pytest.mark.parametrize(
    "damage", [lambda data: b"not a database", lambda data: data[:13000] + bytes(len(data) - 13000)]
)
def test_a_corrupt_cache_is_rebuilt(signal_copy, damage):
    project = signal_copy
    cache, before = project.root / "feature_cache/test.duckdb", (project.folder / "submission.csv").read_text()
    cache.write_bytes(damage(cache.read_bytes()))
    assert project.judge(again=SIGNAL)["again"]["verdict"] == "duplicate"
    assert (project.folder / "submission.csv").read_text() == before


def test_the_cache_keeps_to_its_limit_and_keeps_what_is_in_use(tmp_path):
    cache, group = (
        FeatureCache(tmp_path / "c.duckdb"),
        FeatureSet(definition="", name="", hypothesis="", round=0, reads={}),
    )
    for number in range(30):
        cache.put(f"k{number}", group, pl.DataFrame({"x": np.random.RandomState(number).rand(250_000)}))
        cache.trim(24_000_000, ["k0"])
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 24_000_000
    assert [cache.get(key) is not None for key in ("k0", "k1", "k29")] == [True, False, True]


def test_only_the_champions_predictions_are_kept_on_request_and_the_run_still_verifies(project):
    flat(project, rows=400)
    project.amend(logging={"keep_predictions": False}).judge(signal=SIGNAL, noise="SELECT _row, noise FROM extra")
    assert [path.parent.name for path in project.folder.glob("rounds/*/predictions.npy")] == ["0001"]
    assert project.rounds()[2]["comparison"]["fold_gains"]
    verify(Workspace(project.root).find(None), (said := []).append)
    assert "since predictions were pruned" in said[2]


@pytest.mark.slow
def test_files_replaced_in_mid_run_and_a_half_saved_contract_do_no_harm(project):
    rows = flat(project, rows=400)
    (project.root / "experiments/.holder.json").write_text('{"name": "old", "pid": 1, "since": 5}')
    (project.root / "experiments/.lock").write_text("left by a crash")
    with project.live("--max-rounds", 1) as process:
        wait_for(lambda: project.activity() == "waiting for the inbox")
        shutil.rmtree(project.root / "feature_cache")
        for name in ("train", "test", "extra"):
            (project.data / f"{name}.csv").write_text("id,other\n1,2\n")
        project.rules.write_text(project.rules.read_text()[:30])
        wait_for(lambda: "goes on under the old one" in project.markdown)
        project.drop("a.sql", SIGNAL)
        assert process.wait(60) == 0
    assert project.rounds()[1]["verdict"] == "promoted" and not project.events("amended")
    assert (
        project.events("started")[0]["rows"]["labelled"],
        pl.read_csv(project.folder / "submission.csv").height,
    ) == (rows.height, 50)


@pytest.mark.slow
def test_a_closed_terminal_suspends_the_run(project):
    flat(project, rows=400)
    project.drop("a.sql", NEVER_ENDS)
    ours, theirs = pty.openpty()
    command = project.command("start", "--rules", "rules/test.yaml")

    def log_in():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests themselves may run under nohup.
        os.login_tty(theirs)

    process = subprocess.Popen(command, cwd=project.root, preexec_fn=log_in, pass_fds=[theirs])
    os.close(theirs)
    while project.activity() != "computing a":
        os.read(ours, 10_000)
    os.close(ours)
    assert (process.wait(60), project.events()[-1]["event"]) == (130, "suspended")


@pytest.mark.parametrize("jump", [86_400, -86_400])
@pytest.mark.slow
def test_a_clock_jump_neither_ends_a_run_nor_hides_it(project, monkeypatch, jump):
    flat(project, rows=400)
    (thread := threading.Thread(target=project.start, args=[1])).start()
    wait_for(lambda: project.activity() == "waiting for the inbox")
    project.drop(".a.sql", SIGNAL)

    def jumped(real):
        return lambda *given: real(*given) + jump

    for module, name in [(time, "time"), (psutil, "boot_time"), (psutil.Process, "create_time")]:
        monkeypatch.setattr(module, name, jumped(getattr(module, name)))
    assert holder(Workspace(project.root)).name == "test"
    (project.inbox / ".a.sql").rename(project.inbox / "a.sql")
    thread.join()
    status = runner.load_run(workspace=project.root).status()
    assert (status["verdicts"], status["stopped"]["rule"], status["elapsed"] < 3600) == (
        {"promoted": 1},
        "stopping.max_rounds",
        True,
    )


def test_a_flood_of_files_is_taken_some_at_a_time(project, monkeypatch):
    flat(project, rows=400)
    monkeypatch.setattr("runner.inbox.folder.MAX_FILES", 3)
    for number in range(10):
        project.drop(f"{number}.md", "look")
    project.drop("z.sql", SIGNAL).start(1)
    order = [event["event"] for event in project.events() if event["event"] in ("nudge", "round")]
    assert order[:5] == ["round", "nudge", "nudge", "nudge", "round"]
    assert len(project.events("nudge")) + len(list(project.inbox.iterdir())) == 10


def test_an_event_that_an_agents_thread_appends_after_a_suspension_keeps_the_chain_whole(project):
    project.unpack(REPOSITORY / "tests/stored/1/suspended.tar.xz")
    paths = Workspace(project.root).find(None)
    journal = ObservedJournal(paths, read_chain(paths), Observer())
    journal.suspend(elapsed=1.0)
    journal.append(Noted(text="late"))
    assert [event.event for event in read_chain(paths).events[-2:]] == ["suspended", "note"]
