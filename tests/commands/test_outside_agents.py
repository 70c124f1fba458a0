"""A coding agent drives a live run with the commands that its instructions name."""

import json
import re

import pytest
import simulated
from projects import wait_for

from runner import RunnerError


@pytest.mark.slow
def test_profile_dry_run_and_propose(project):
    simulated.flat(project, rows=1000)
    project.amend(evaluation={"folds": 2}, stopping={"max_time": "3m"})
    (project.root / "wrong.sql").write_text("SELECT _row, bad AS y FROM base")
    (project.root / "extra_signal.py").write_bytes(
        '\ufeff"""The signal matters 📈."""\r\ndef build(tables):\r\n'
        '\treturn tables["extra"].select("_row", "signal")'.encode()
    )
    with project.live() as process:
        wait_for(project.rounds)
        profile = project.invoke("profile", "signal", "--table", "extra").stdout
        rates = [int(rate) for rate in re.findall(r"(\d+)% positive", profile)]
        assert profile.startswith("240 rows")
        assert rates[0] + 20 < rates[-1]

        wrong = project.cli("dry-run", "wrong.sql")
        assert (wrong.returncode, wrong.stderr) == (
            2,
            'wrong.sql: Refused (integrity): It reads "bad", which is the target.\n',
        )
        assert "Gain over the champion: +" in project.invoke("dry-run", "extra_signal.py", "--screen").stdout
        assert len(project.rounds()) == 1

        verdict = json.loads(project.cli("propose", "extra_signal.py", "--json").stdout)
        assert (verdict["round"], verdict["verdict"], verdict["added"]) == (1, "promoted", ["signal"])
        assert "Round 1, extra" in project.invoke("wait", "--after", 0).stdout
        quiet = project.invoke("wait", "--seconds", 0.2).stdout
        assert "nothing was promoted" in quiet and quiet.endswith("Its latest round is 1.\n")
        project.drop("stop")
        assert process.wait(60) == 0
    assert project.rounds()[1]["proposal"]["hypothesis"] == "The signal matters 📈."
    assert 'tables["extra"]' in project.invoke("rounds", 1).stdout.replace("\\", "")
    assert project.invoke("wait").stdout.endswith("The run has finished.\n")
    with pytest.raises(RunnerError, match="is not live"):
        project.invoke("propose", "wrong.sql")
    assert list(project.inbox.iterdir()) == []


def test_the_instructions_name_only_commands_that_exist(project):
    named = set(re.findall(r"`runner ([a-z-]+)", project.cli("instructions").stdout))
    assert {"profile", "dry-run", "propose"} < named <= set(project.cli("--help").stdout.split())
