"""The command line as a user meets it: what it prints, and the status that it exits with."""

import contextlib
import json
import os
import pty
import re
import subprocess

import pytest
import simulated
from scripted_api import KEY
from scripts import Diligent, serving

from runner._version import VERSION
from runner.contract.loading import load_contract


def test_version_is_printed_and_nothing_heavy_is_imported(project, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = project.cli("--version")
    assert (result.returncode, result.stdout) == (0, f"runner {VERSION}\n")
    imported = {line.rpartition(" ")[2] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "duckdb", "pydantic", "rich"}


def test_check_says_what_it_understood_and_starts_nothing(project):
    simulated.lender(project, customers=300)
    result = project.cli("check", "--rules", "rules/test.yaml")
    assert result.returncode == 0
    for pattern in [
        r"base: _row, customer \(integer\), applied \(date\), income \(number\), earlier_defaults \(integer\)\n",
        r"Join rate: 100.0% of base rows match",
        r"[1-9]\d* fall at the boundary",
        r"Fold 3: trains on \d+ rows, scores \d+ with \d+ positives",
        r"A true gain of about 0\.0\d+",
        r"sex \(forbidden\)",
        r"Suspected leaks\n  None found",
        r"What would leave the machine\n  Nothing",
    ]:
        assert re.search(pattern, result.stdout), result.stdout
    assert not (project.root / "journal").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["start", "--rules", "rules/none.yaml"], "rules/none.yaml: the file cannot be read"),
        (["start", "--rules", "rules/test.yaml"], r"rules/test.yaml, line 4: there is no file"),
        (["check", "--rules", "rules/test.yaml"], r"rules/test.yaml, line 4: there is no file"),
        (["start", "--rules", "rules/test.yaml", "--agent", "claud"], '--agent: .*Did you mean "claude"'),
        (["start"], "Missing option"),
        (["status"], "there is no run here"),
        (["stop"], "there is no run here"),
        (["predict", "--input", "a.csv", "--out", "b.csv"], "there is no run here"),
    ],
)
def test_bad_input_exits_2_with_one_message(project, arguments, message):
    project.amend().drop("idea.md", "keep me")
    result = project.cli(*arguments)
    assert result.returncode == 2
    assert re.search(message, result.stderr)
    assert "Traceback" not in result.stderr
    assert (project.inbox / "idea.md").exists()
    assert not project.journal.exists()


def test_status_and_several_runs(signal_copy):
    project = signal_copy
    status = json.loads(project.cli("status", "--json").stdout)
    assert (status["state"], status["rounds"], status["champion"]) == ("finished", 1, project.rounds()[1]["champion"])
    assert f"round 1, CV AUC {status['champion']['score']:.4f}" in project.invoke("status").stdout
    project.amend(name="other").start()
    assert "Pass --run NAME" in project.cli("status").stderr
    assert project.invoke("status", "--run", "other").stdout.startswith("Run       other is finished")


@pytest.mark.slow
def test_auto_says_which_agent_runs(project):
    simulated.flat(project, rows=400)
    with serving(project, Diligent(), kind="auto") as server:
        output = project.cli("start", "--rules", "rules/test.yaml", "--max-rounds", 0).stdout
    assert f"agent: claude (claude-opus-5-6 at 127.0.0.1:{server.server_port})" in output.splitlines()[0]
    assert KEY not in output + project.journal.read_text()
    assert load_contract(project.rules).contract.agent.resolved_kind == "builtin"


@pytest.mark.slow
def test_a_terminal_gets_a_live_line(project):
    simulated.flat(project, rows=400)
    screen, terminal = pty.openpty()
    command = project.command("start", "--rules", "rules/test.yaml", "--max-rounds", 0)
    with subprocess.Popen(command, cwd=project.root, stdout=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # How Linux reports that the other end has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert all(text in shown for text in (b"\x1b[", b"reading the data", b"Round 0"))


def test_a_missing_system_library_is_named(project, monkeypatch):
    simulated.flat(project, rows=400)
    (project.root / "broken").mkdir()
    (project.root / "broken/lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "broken"), prepend=os.pathsep)
    result = project.cli("start", "--rules", "rules/test.yaml")
    assert result.returncode == 2
    assert "apt-get install libgomp1" in result.stderr


@pytest.mark.slow
def test_from_a_run_under_other_folds_to_its_matrix(signal_copy):
    project = signal_copy
    project.amend(name="next", evaluation={"cv": "plain"})
    project.invoke("start", "--rules", "rules/test.yaml", "--from", "test", "--max-rounds", 1)
    assert project.events("started")[0]["contract"]["evaluation"]["cv"] == "plain"
    project.invoke("export", "--matrix", "--run", "next")
    assert "signal" in (project.folder / "matrix.csv").read_text().partition("\n")[0]
