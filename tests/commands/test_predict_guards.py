"""`predict` uses no damaged or forbidden model, and writes over nothing that a run needs."""

import polars as pl
import pytest
from simulated import lender

import runner
from runner import RunnerError
from runner.commands.output_files import check_output_path
from runner.commands.run_models import stored_model
from runner.journal.store import read_chain
from runner.records.state import RunState


def test_a_damaged_model_is_not_used(lender_copy):
    state = lender_copy.folder / "models/1/state.json"
    report = (lender_copy.folder / "report.md").read_text()
    state.write_text(state.read_text().replace("leaf_value=", "leaf_value= ", 1))
    with pytest.raises(RunnerError, match=r"state\.json: it is missing, or not what the journal records"):
        runner.load_run(workspace=lender_copy.root).predict(pl.read_csv(lender_copy.data / "train.csv"))
    assert lender_copy.cli("report").returncode == 2
    assert (lender_copy.folder / "report.md").read_text() == report


def test_scores_replace_no_data_and_no_record(lender_copy, lender_paths):
    for path in [
        lender_copy.data / "train.csv",
        lender_copy.data / "events.csv",
        lender_copy.journal,
        lender_copy.folder / "models/1/state.json",
    ]:
        with pytest.raises(RunnerError, match="would overwrite"):
            check_output_path(lender_paths, path, [])
    check_output_path(lender_paths, lender_copy.data / "scores.csv", [])


def test_a_column_forbidden_since_is_not_scored_with(lender_copy, lender_paths):
    lender(lender_copy, customers=400)
    (lender_copy.folder / "rounds/0001/predictions.npy").unlink()
    lender_copy.amend(scope={"forbidden_columns": ["sex", "income"]}).judge(again="SELECT")
    assert (
        "No agent or model saw sex. No agent or model saw income from round 4 on."
        in (lender_copy.folder / "model-card.md").read_text()
    )
    assert (lender_copy.folder / "rounds/0001/predictions.npy").exists()
    events = read_chain(lender_paths).events
    unfinished = RunState.replay(events[: [event.event for event in events].index("amended") + 1])
    with pytest.raises(RunnerError, match="uses income, which the contract now forbids"):
        stored_model(lender_paths, unfinished)
