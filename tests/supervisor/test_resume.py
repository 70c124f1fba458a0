"""Crashes, signals, limits and every way to stop."""

import json
import signal
import time
from contextlib import suppress

import psutil
import pytest
import simulated
from projects import Project, decisions, wait_for

from runner import RunnerError, load_run
from runner.journal.markdown import Narrator
from runner.records.events import EVENT

SLOW = "SELECT _row, signal + 0 * (SELECT sum(hash(i) % 7) FROM range(60000000) t(i)) AS signal FROM extra"


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_after_kill_9_the_same_command_ends_as_an_undisturbed_run_does(tmp_path):
    calm, killed = Project(tmp_path / "calm"), Project(tmp_path / "killed")
    for project in (calm, killed):
        simulated.flat(project, rows=800)
        project.amend(agent={"kind": "builtin"}, stopping={"max_rounds": 5, "max_time": "10m"}, evaluation={"folds": 2})
        project.drop("a.sql", "SELECT _row, faint FROM extra").drop("b.sql", SLOW).drop("c.md", "try ratios")
    calm.start(5)
    for moment in (lambda: killed.activity() == "computing b", lambda: len(killed.rounds()) >= 4):
        with killed.live() as process:
            wait_for(moment)
            workers = psutil.Process(process.pid).children()
            process.kill()
        assert workers
        wait_for(lambda workers=workers: all(map(is_gone, workers)))
        assert json.loads(killed.invoke("status", "--json").stdout)["state"] == "suspended"
    assert killed.cli("start", "--rules", "rules/test.yaml").returncode == 0

    assert [round_["round"] for round_ in killed.rounds()] == list(range(6))
    assert decisions(killed.rounds()) == decisions(calm.rounds())
    assert len(killed.events("resumed")) == 2
    assert len(killed.events("nudge")) == 1
    assert (killed.folder / "submission.csv").read_text() == (calm.folder / "submission.csv").read_text()
    narrator = Narrator()
    assert killed.markdown == "".join(narrator.entry(EVENT.validate_python(event)) for event in killed.events())


def screens_of(project):
    return [(screen["name"], screen["parent"], screen["proposal"]) for screen in project.events("screened")]


@pytest.mark.slow
def test_a_search_that_is_killed_among_its_screens_and_in_its_library_repeats_nothing(tmp_path):
    calm, killed = Project(tmp_path / "calm"), Project(tmp_path / "killed")
    for project in (calm, killed):
        simulated.flat(project, rows=4000)
        project.amend(agent={"kind": "builtin"}, stopping={"max_rounds": 20, "max_time": "1h"}, evaluation={"folds": 2})
        # Tuning and fitted Python would take most of the time, and neither kill falls in them.
        actions = ["add_features", "drop_features", "set_model", "ensemble"]
        project.amend(scope={"models": ["lightgbm", "linear"], "actions": actions, "languages": ["sql"]})
    calm.invoke("start", "--rules", "rules/test.yaml")

    def has_begun_its_library():
        return any(round_["arm"].startswith("library") for round_ in killed.rounds()[1:])

    for moment in (lambda: killed.events("screened"), has_begun_its_library):
        with killed.live():
            wait_for(moment)
    killed.invoke("start", "--rules", "rules/test.yaml")

    assert len(killed.events("resumed")) == 2
    assert screens_of(killed) == screens_of(calm)
    assert decisions(killed.rounds()) == decisions(calm.rounds())
    assert len(killed.rounds()[-1]["members"]) > 0


@pytest.mark.slow
def test_a_feature_that_never_ends_or_exhausts_memory_costs_one_round(project):
    simulated.flat(project)
    project.amend(resources={"experiment_timeout": "8s", "memory": "200MB"})
    rounds = project.judge(
        endless=simulated.NEVER_ENDS,
        greedy="SELECT _row, x + (SELECT len(list(i)) FROM range(2000000000) t(i)) AS y FROM base",
        greedy_unaccounted="SELECT _row, length(repeat(kind, 900000000)) AS y FROM base",
        signal=simulated.SIGNAL,
    )
    assert [(round_["verdict"], round_["rule"]) for round_ in rounds.values()] == [
        ("failed", "resources.experiment_timeout"),
        ("failed", "resources.memory"),
        ("failed", "resources.memory"),
        ("promoted", "promotion"),
    ]
    assert [round_["score"] for round_ in rounds.values()][:3] == [None] * 3


@pytest.mark.slow
def test_a_task_whose_worker_is_always_killed_costs_one_round(project):
    simulated.flat(project, rows=400)
    project.drop("a.sql", simulated.NEVER_ENDS).drop("b.sql", simulated.SIGNAL)
    with project.live("--max-rounds", 2) as process:
        wait_for(lambda: project.activity() == "computing a")
        while len(project.rounds()) < 2:
            for worker in psutil.Process(process.pid).children():
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
            time.sleep(0.5)
        assert process.wait(120) == 0
    assert [round_["verdict"] for round_ in project.rounds()] == ["promoted", "failed", "promoted"]
    assert "killed 3 times" in project.rounds()[1]["reason"]


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_a_signal_suspends_and_stop_then_finishes(project, number):
    simulated.flat(project, rows=400)
    project.drop("a.sql", simulated.NEVER_ENDS)
    with project.live() as process:
        wait_for(lambda: project.activity() == "computing a")
        process.send_signal(number)
        assert process.wait(60) == 130
    assert (project.events()[-1]["event"], project.events("holdout")) == ("suspended", [])

    project.amend(scope={"forbidden_columns": ["x"]})
    project.invoke("stop")
    assert "x" not in project.rounds()[-1]["champion"]["features"]
    assert [event["event"] for event in project.events()[-2:]] == ["holdout", "stopped"]
    assert project.events()[-1]["elapsed"] > project.events("suspended")[0]["elapsed"]
    assert (project.inbox / "a.sql").read_text() == simulated.NEVER_ENDS


@pytest.mark.slow
def test_a_live_run_from_another_terminal(project):
    simulated.flat(project, rows=400)
    project.drop("a.sql", simulated.NEVER_ENDS)
    with project.live() as process:
        wait_for(lambda: project.activity() == "computing a")
        second = project.cli("start", "--rules", "rules/test.yaml")
        assert second.returncode == 2
        assert f'run "test" (process {process.pid}) holds this workspace' in second.stderr

        project.drop("pause")
        wait_for(lambda: project.events("paused"))
        status = json.loads(project.cli("status", "--json").stdout)
        assert (status["state"], status["pid"], status["rounds"]) == ("paused", process.pid, 0)
        assert project.cli("nudge", "look at x").returncode == 0
        assert wait_for(lambda: project.events("nudge"))[0]["text"] == "look at x"

        project.drop("resume")
        wait_for(lambda: project.activity() == "computing a" and project.events("unpaused"))
        assert project.cli("stop").returncode == 0
        assert process.wait(60) == 0
    assert (project.events()[-1]["rule"], len(project.rounds())) == ("stop", 1)
    assert [path.name for path in project.inbox.iterdir()] == ["a.sql"]


@pytest.mark.slow
def test_max_time_cuts_a_round_short_and_is_summed_over_resumes(project):
    simulated.flat(project, rows=400)
    project.drop("a.sql", simulated.NEVER_ENDS).start(9, max_time="16s")
    assert (project.rounds()[1]["verdict"], project.rounds()[1]["rule"]) == ("failed", "stopping.max_time")
    assert (project.folder / "submission.csv").exists()
    lines = len(project.events())
    project.start(9, max_time="16s")
    assert len(project.events()) == lines
    project.start(9, max_time="18s")
    first, second = project.events("stopped")
    assert (first["rule"], second["rule"]) == ("stopping.max_time",) * 2
    assert second["elapsed"] > first["elapsed"]


@pytest.mark.slow
def test_patience_stops_and_a_nudge_resets_it(project):
    simulated.flat(project, rows=400)
    project.amend(
        stopping={"patience": 2}, promotion={"min_gain": 0.5}, scope={"actions": ["add_features", "set_model"]}
    )
    project.start(9, agent="builtin")
    assert (len(project.rounds()), project.events()[-1]["rule"]) == (3, "stopping.patience")
    project.drop("go_on.txt", "anything").start(9, agent="builtin")
    assert (len(project.rounds()), project.events()[-1]["rule"]) == (5, "stopping.patience")


@pytest.mark.slow
def test_on_a_plateau_it_can_wait_with_the_holdout_sealed(project):
    simulated.flat(project, rows=400)
    project.amend(stopping={"patience": 1, "on_plateau": "wait"}, promotion={"min_gain": 0.5})
    with project.live("--agent", "builtin", "--max-rounds", 2) as process:
        wait_for(lambda: project.activity() == "waiting for the inbox")
        time.sleep(1)
        assert (len(project.rounds()), project.events("holdout")) == (2, [])
        project.drop("a.sql", "SELECT _row, u * v AS uv FROM base")
        assert process.wait(60) == 0
    assert project.rounds()[2]["author"] == "inbox"


def test_a_target_score_stops(project):
    simulated.flat(project)
    project.amend(stopping={"target": 0.73}).drop("a.sql", simulated.SIGNAL).drop(
        "b.sql", "SELECT _row, faint FROM extra"
    )
    project.start(9)
    assert (len(project.rounds()), project.events()[-1]["rule"]) == (2, "stopping.target")


def test_deleting_the_journal_starts_afresh_and_keeps_the_old_model(signal_copy):
    project = signal_copy
    model = (project.folder / "models/1/state.json").read_bytes()
    project.journal.unlink()
    project.start()
    assert project.markdown.count("## Round") == 1
    assert (project.root / "experiments/test~1/models/1/state.json").read_bytes() == model


def test_a_torn_last_line_is_repaired_and_other_damage_is_refused(baseline_copy):
    project = baseline_copy
    whole = project.journal.read_bytes()
    lines = whole.splitlines(keepends=True)
    for damaged, message in [
        (whole.replace(b'"author": "supervisor"', b'"author": "someone"'), "does not follow the line before"),
        (b"".join([lines[0], b"garbage\n", *lines[2:]]), "line 2: this is not a journal event"),
        (b"".join(lines[:-1]), "the journal ends early"),
        (whole.replace(b'"model": 1', b'"model": 7'), f"line {len(lines)}: it was edited"),
        (whole.replace(b'"v": ', b'"v": 9', 1), "line 1: a newer version"),
    ]:
        project.journal.write_bytes(damaged)
        with pytest.raises(RunnerError, match=message):
            project.start(1)
        assert project.journal.read_bytes() == damaged

    project.journal.write_bytes(whole[:-20])
    assert project.start().status()["state"] == "finished"
    assert (len(project.rounds()), len(project.events("holdout")), len(project.events("stopped"))) == (1, 1, 1)


@pytest.mark.parametrize("damage", ['{"elapsed": "soon"}', '{"final_seconds": null}', '{"ela'])
def test_a_damaged_pulse_gives_way_to_the_journal(baseline_copy, damage):
    project = baseline_copy
    run = load_run(workspace=project.root)
    elapsed = run.status()["elapsed"]
    (project.folder / "pulse.json").write_text(damage)
    project.judge(faint="SELECT _row, faint FROM extra")
    assert elapsed < run.status()["elapsed"] < 120
