"""A run that is copied, frozen, short of time, robbed of its folders, or given a half-saved contract."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import simulated
from projects import Project, backdate, wait_for

import runner
from runner import RunnerError
from runner.contract import loading
from runner.inbox.controls import ControlFiles, send_control
from runner.records import contract_watch
from runner.records.clock import frozen_part
from runner.records.workspace import RunPaths, Workspace
from runner.rounds.limits import RunLimits
from runner.supervisor.lock import holder, holding

NOISE = "SELECT _row, noise FROM extra"


@contextmanager
def live(project):
    """Run the project in a thread until the block ends."""
    with ThreadPoolExecutor(1) as threads:
        run = threads.submit(project.start, 50)
        try:
            wait_for(lambda: run.done() or project.activity() == "waiting for the inbox")
            yield
        finally:
            if not run.done():
                project.drop("stop")
        run.result()


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def reasons(project, rule):
    return [warning["reason"] for warning in project.events("warning") if warning["rule"] == rule]


@pytest.mark.parametrize("copy_file", [shutil.copy2, os.link])
def test_only_the_workspace_that_is_held_is_live(tmp_path, copy_file):
    original = Workspace(tmp_path / "original")
    (tmp_path / "link").symlink_to(original.root)
    with holding(original, "first"):
        shutil.copytree(original.root, tmp_path / "copy", copy_function=copy_file)
        assert holder(Workspace(tmp_path / "copy")) is None
        assert holder(original).pid == holder(Workspace(tmp_path / "link")).pid == os.getpid()
    # The backup's note names a process that lives on, and holds nothing.
    shutil.copy(tmp_path / "copy/experiments/.holder.json", original.experiments)
    assert holder(original) is None


def test_a_supervisor_notices_a_backup_in_place_of_its_workspace(tmp_path):
    workspace = Workspace(tmp_path / "here")
    with holding(workspace, "first") as check_workspace:
        check_workspace()
        workspace.root.rename(tmp_path / "moved")
        shutil.copytree(tmp_path / "moved", workspace.root)
        assert holder(workspace) is None
        with pytest.raises(RunnerError, match="moved, deleted or replaced while the run was live"):
            check_workspace()


def test_a_control_file_is_meant_only_for_the_supervisor_that_was_live(project):
    workspace = Workspace(project.root)
    project.drop("stop").drop("Pause.txt").drop("resume")
    os.utime(project.inbox / "resume", (time.time() + 3600,) * 2)
    controls = ControlFiles(RunPaths(workspace, "test"), seconds_since_command=5)

    def meant():
        return sorted(file.command for file in controls.meant())

    assert (meant(), len(controls.strays())) == ([], 3)
    (project.inbox / "stop").touch()
    assert meant() == ["stop"]
    for name, pid, expected in [("other", os.getpid(), []), ("test", 1, []), ("test", os.getpid(), ["stop"])]:
        send_control(workspace, "stop", name, pid)
        assert meant() == expected
    # One that is made while `start` is still loading counts.
    (project.inbox / "stop").write_text("now, please")
    assert [file.command for file in ControlFiles(RunPaths(workspace, "test"), 5).meant()] == ["stop"]


def test_the_clock_leaves_out_a_freeze_and_counts_a_sleep():
    code = (
        "import time; from runner.records.clock import awake_time\n"
        "began = awake_time(); time.sleep(1.3); print(flush=True); input(); print(awake_time() - began)"
    )
    began = time.monotonic()
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        process.send_signal(signal.SIGCONT)
        seconds = float(process.communicate(b"\n")[0])
    assert 1.3 <= seconds < time.monotonic() - began - 1.8


def test_a_busy_process_is_not_taken_for_a_frozen_one():
    assert frozen_part(gap=60, processor_seconds=60) == frozen_part(gap=60, processor_seconds=8) == 0
    assert frozen_part(gap=0.9, processor_seconds=0) == 0
    assert frozen_part(gap=60, processor_seconds=0.01) == pytest.approx(60, abs=0.2)


def test_neither_an_old_stop_nor_a_winner_that_cannot_finish_ends_the_run(project, monkeypatch):
    simulated.flat(project)
    answers = iter([False])
    monkeypatch.setattr(RunLimits, "can_finish", lambda limits, seconds: next(answers, True))
    project.drop("stop").drop("pause")
    rounds = project.judge(slow=simulated.SIGNAL, again=simulated.SIGNAL)
    assert [(round_["verdict"], round_["rule"]) for round_ in rounds.values()] == [
        ("failed", "stopping.max_time"),
        ("promoted", "promotion"),
    ]
    assert ["is ignored" in reason for reason in reasons(project, "inbox")] == [True, True]
    assert (project.events()[-1]["rule"], list(project.inbox.iterdir())) == ("stopping.max_rounds", [])


@pytest.mark.slow
def test_lost_round_folders_are_rebuilt_or_refused_with_nothing_changed(project):
    simulated.flat(project)
    rounds = project.folder / "rounds"
    project.drop("a.sql", simulated.SIGNAL).drop("b.sql", NOISE)
    with live(project):
        wait_for(lambda: len(project.rounds()) == 3)
        project.rules.rename(project.root / "moved.yaml")
        wait_for(lambda: "no edit is taken" in project.markdown)
        project.amend()
        recipes = {path: path.read_bytes() for path in rounds.glob("*/recipe.json")}
        shutil.rmtree(rounds)
        shutil.rmtree(project.folder / "champions")
    assert len(recipes) == 3 and all(path.read_bytes() == recipe for path, recipe in recipes.items())

    # The champion comes from its final model, the baseline from the journal, and round 2 from nowhere.
    shutil.rmtree(rounds)
    shutil.rmtree(project.folder / "champions")
    judged = project.judge(orphan={"action": "set_model", "model": "linear", "parent": 2})
    assert judged["orphan"]["reason"] == "The recipe of round 2 is missing or edited."
    assert [path.read_bytes() == recipes[path] for path in rounds.glob("*/recipe.json")] == [True, True]

    for folder in (rounds, project.folder / "champions", project.folder / "models"):
        shutil.rmtree(folder)
    before = files_of(project.root)
    with pytest.raises(RunnerError, match=r"0001/recipe.json: it is missing.*Restore it"):
        project.start(9)
    assert files_of(project.root) == before


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(contract_watch, "SECONDS_IF_WHOLE", 0.2)
    monkeypatch.setattr(contract_watch, "SECONDS_IF_CUT", 2.5)


def forbidding_x(root):
    project = Project(root)
    simulated.flat(project, rows=400)
    whole = project.amend(scope={"forbidden_columns": ["x"]}).rules.read_text()
    return project, whole, whole.partition("scope:")[0]


def test_a_live_run_takes_a_loosening_only_once_it_has_settled(tmp_path, short_waits):
    project, whole, cut = forbidding_x(tmp_path)
    with live(project):
        with project.rules.open("w") as writer:
            writer.write(cut)
            writer.flush()
            wait_for(lambda: "open for writing" in project.markdown)
            project.drop("a.sql", "SELECT _row, 2 * x AS twice FROM base")
            assert wait_for(lambda: project.rounds()[1:])[0]["verdict"] == "refused"
            writer.write(whole.removeprefix(cut))
        assert project.events("amended") == []

        project.rules.write_text(cut + "simplicity: {max_models: 3}\n")
        wait_for(lambda: len(project.events("amended")) == 2)
        tightened, loosened = project.events("amended")
        assert (list(tightened["diff"]), tightened["loosened"]) == (["simplicity.max_models"], [])
        assert loosened["loosened"] == ["scope.forbidden_columns"]
        assert "may be half saved" in reasons(project, "contract")[-1]

        project.rules.write_text(cut + "simplicity: {max_models: 3}\nscope:\n  use_id: true\n")
        wait_for(lambda: len(project.events("amended")) == 3)
        with project.rules.open("w") as writer:
            writer.write(cut)
            writer.flush()
            wait_for(lambda: "simplicity.max_models waits" in reasons(project, "contract")[-1])
            project.drop("stop")
            wait_for(lambda: project.events("stopped"))
    assert len(project.events("amended")) == 3
    assert project.markdown.count("(loosened)") == 2
    assert "The contract was loosened before round 2" in (project.folder / "report.md").read_text()
    assert "finished before the contract's file had settled" in reasons(project, "amendment")[0]


def test_a_live_run_refuses_no_file_that_it_caught_in_the_middle_of_a_save(tmp_path, short_waits, monkeypatch):
    project, _, _ = forbidding_x(tmp_path)
    read_text = loading.read_text
    interruptions = []

    def read_during_a_save(path, label):
        text = path.read_text()
        if not text or not interruptions:
            return read_text(path, label)
        path.write_text(interruptions.pop())
        try:
            return read_text(path, label)
        finally:
            path.write_text(text)

    monkeypatch.setattr(loading, "read_text", read_during_a_save)
    with live(project):
        # A save in place empties the file first. On a busy disk it stays so, with its old date and no writer to see.
        project.rules.write_text("")
        backdate(project.rules)
        project.drop("a.sql", "SELECT _row, 2 * x AS twice FROM base")
        assert wait_for(lambda: project.rounds()[1:])[0]["verdict"] == "refused"
        assert reasons(project, "amendment") == []

        # An editor saves the same edit again, just as the run reads it.
        interruptions.append("name: [")
        project.amend(simplicity={"max_models": 3})
        wait_for(lambda: project.events("amended") or reasons(project, "amendment"))
        assert (interruptions, reasons(project, "amendment")) == ([], [])

        monkeypatch.setattr(contract_watch, "SECONDS_IF_EMPTY", 0.5)
        project.rules.write_text("")
        assert "found none" in wait_for(lambda: reasons(project, "amendment"))[0]


@pytest.mark.slow
def test_a_resume_waits_for_a_save_or_refuses_it(tmp_path, short_waits):
    project, whole, cut = forbidding_x(tmp_path)
    project.start()
    journal = project.journal.read_bytes()
    with project.rules.open("w") as writer:
        writer.write(cut)
        writer.flush()
        backdate(project.rules)
        with pytest.raises(RunnerError, match=r"scope.forbidden_columns waits.*open for writing"):
            project.start()

    project.rules.write_text(cut)
    with ThreadPoolExecutor(1) as threads:
        resumed = threads.submit(project.start)
        time.sleep(1)
        with project.rules.open("a") as writer:
            writer.write(whole.removeprefix(cut))
        resumed.result()
    assert project.journal.read_bytes() == journal

    project.rules.write_text(cut)
    project.start()
    assert project.events("amended")[0]["loosened"] == ["scope.forbidden_columns"]


@pytest.mark.slow
def test_a_frozen_run_charges_nothing_to_its_proposal_and_a_copy_of_it_is_suspended(project, tmp_path_factory):
    simulated.flat(project, rows=400)
    project.amend(resources={"experiment_timeout": "5s"}).drop("a.sql", simulated.NEVER_ENDS)
    copy = tmp_path_factory.mktemp("copy")
    with project.live("--max-rounds", 1) as process:
        wait_for(lambda: project.activity() == "computing a")
        process.send_signal(signal.SIGSTOP)
        shutil.copytree(project.root, copy, dirs_exist_ok=True)
        states = [runner.load_run(workspace=root).status()["state"] for root in (project.root, copy)]
        time.sleep(8)
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
    assert states == ["running", "suspended"]
    endless = project.rounds()[1]
    assert endless["rule"] == "resources.experiment_timeout"
    assert 5 <= endless["seconds"] < 8
