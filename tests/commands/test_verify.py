"""`verify` passes an untouched run, and names what was damaged or forged in any other."""

import json
import shutil

import pytest

from runner import RunnerError
from runner.commands.verify import verify
from runner.records.storage import digest


def test_an_untouched_run_verifies(lender_copy):
    shutil.rmtree(lender_copy.root / "feature_cache")
    done = lender_copy.invoke("verify")
    assert "3 verdicts follow" in done.stdout
    assert "the same predictions" in done.stdout


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda lines: [*lines[:3], lines[3].replace('"at": "2', '"at": "1'), *lines[4:]],
            "line 5: .*line 4 was edited",
        ),
        (lambda lines: lines[:3] + lines[4:], "line 4: it was written as line 5"),
        (lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]], "line 3: it was written as line 4"),
        (lambda lines: lines[:-1], "ends early"),
    ],
)
def test_damage_is_named_by_its_line(lender_copy, lender_paths, damage, message):
    lender_copy.journal.write_text("".join(damage(lender_copy.journal.read_text().splitlines(keepends=True))))
    with pytest.raises(RunnerError, match=message):
        verify(lender_paths, print)


def test_a_forged_chain_is_caught_by_its_predictions(lender_copy, lender_paths):
    events = lender_copy.events()
    previous = "0" * 64
    forged = next(event for event in events if event.get("round") == 2)
    forged |= {"verdict": "promoted", "champion": forged["champion"] | {"round": 2, "score": forged["score"]}}
    with lender_copy.journal.open("w") as file:
        for event in events:
            line = json.dumps(event | {"prev": previous})
            previous = digest(line.encode())
            print(line, file=file)
    (lender_copy.folder / "head.json").unlink()
    with pytest.raises(
        RunnerError, match=f"line {forged['seq']}: round 2 does not verify. The contract gives the other"
    ):
        verify(lender_paths, print)


@pytest.mark.parametrize("name", ["rounds/0002/predictions.npy", "models/1/state.json"])
def test_an_edited_file_is_named(lender_copy, lender_paths, name):
    (lender_copy.folder / name).write_bytes((lender_copy.folder / name).read_bytes()[:-1])
    with pytest.raises(RunnerError, match=name):
        verify(lender_paths, print)
