"""The odd layouts of real competitions, on simulated data: what `init` drafts, and how ids reach a submission."""

import numpy as np
import polars as pl
import pytest
from competition_folders import competition, drafted
from simulated import days

from runner import RunnerError
from runner.competitions.grading import GradingOptions, grade
from runner.competitions.guess_metric import guess_metric
from runner.contract.loading import load_contract
from runner.data.dataset import load_dataset

BY_POSITION = """
same = open("submission.csv").read() == open("submission_test.csv").read()
print('{"score": %d}' % same)
"""


def with_sample(project, test, sample):
    """Write this test file and this sample, and a training file that repeats the test rows with labels."""
    train = pl.concat([test] * 20).with_columns(bad=pl.int_range(pl.len()) % 2)
    project.amend(data={"test": "test.csv", "sample_submission": "sample.csv"})
    return project.write(train=train, test=test, sample=sample)


def test_an_id_made_of_columns_finds_its_row(project):
    test = pl.DataFrame({"day": days([1, 1, 2, 2]), "store": [7, 8, 7, 8], "x": [0.5, 1.5, 2.5, 3.5]})
    ids = test.select(Id=pl.format("{}_{}", "store", "day"), bad=0)
    assert with_sample(project, test, ids.sort("Id")).load().test_ids.to_list() == ids["Id"].to_list()
    notes = with_sample(project, test, ids.with_columns(Id=pl.Series(list("badc")))).load().notes
    assert any("take the sample's ids in order" in note.reason for note in notes)
    grid = pl.DataFrame({"a": [1, 1, 2, 2], "b": [1, 2, 1, 2]})
    with pytest.raises(RunnerError, match="may be any of a_b, b_a"):
        with_sample(project, grid, pl.DataFrame({"Id": ["2_2", "1_2", "2_1", "1_1"], "bad": 0})).load()


def test_a_sample_may_repeat_the_test_columns(project):
    test = pl.DataFrame({"x": [1, 2, 3], "note": ["a, b", None, "c"]})
    with_sample(project, test, pl.DataFrame({"bad": [0, 0, 0]}).hstack(test)).start()
    written = pl.read_csv(project.folder / "submission.csv")
    assert written.columns[0] == "bad" and written[:, 1:].equals(test)


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2)])
def test_the_larger_number_is_positive_and_latest_is_no_test(project, labels):
    project.write(latest=pl.DataFrame({"x": range(40), "y": np.repeat(labels, [10, 30])}))
    assert drafted(project, project.data, "y")[1]["data"]["positive"] == str(labels[1])


def test_tables_that_might_leak_or_mix_are_left_as_comments(project):
    ids = pl.DataFrame({"id": range(50)})
    project.write(
        train=ids.with_columns(at=pl.Series(days(range(50))), y=pl.col("id") % 2),
        test=ids.with_columns(at=pl.Series(days(range(50, 100))), y=pl.lit("?")),
        sample_submission=ids.with_columns(y=0.5),
        stamped=ids.with_columns(when=20220402),
        epoch=ids.with_columns(timestamp=1648857600),
        daily=pl.DataFrame({"at": days(range(100)), "price": 1.5}),
        train_extra=ids.with_columns(z=1),
        test_extra=ids.with_columns(z=2),
        facts=ids.with_columns(limit=200000),
    )
    path, contract = drafted(project, project.data)
    assert (contract["data"]["target"], list(contract["data"]["tables"])) == ("y", ["facts"])
    assert path.read_text().count("left out, since") == 4


def test_labels_in_a_file_of_their_own(project):
    competition(project.data, project.root / "elsewhere")
    train = pl.read_csv(project.data / "train.csv")
    project.write(train=train.drop("bad"), train_labels=train.drop("x"))
    file = load_contract(drafted(project, project.data)[0])
    dataset = load_dataset(file.contract, file.data_dir)
    assert (dataset.target.name, dataset.heights, dataset.related.frames["train"].height) == ("bad", (300, 100), 400)


@pytest.mark.parametrize(
    ("description", "metric", "why"),
    [
        ("Evaluate your skills! Others reached 80% accuracy.\n## Evaluation\nThe ROC AUC.", "auc", "names it"),
        ("Scored by micro-averaged F1.", "accuracy", "the same"),
        ("The metric is balanced accuracy.", "accuracy", "not built in"),
    ],
)
def test_the_metric_is_the_one_under_the_heading_and_a_variant_is_called_one(description, metric, why):
    guess = guess_metric(pl.Series([0, 1, 2]), 1, None, description)
    assert guess.value == metric
    assert why in guess.why


def test_a_lax_grader_gets_rows_in_order_and_its_lapses_are_warned_of(project):
    public = project.data / "loans"
    private = project.data / "eval/loans"
    mine = project.root / "mine.csv"
    answers = competition(public, private).drop("x")
    answers.sort("id").write_csv(private / "submission_test.csv")
    (private / "grade.py").write_text(BY_POSITION)
    file = load_contract(drafted(project, public)[0])
    answers.write_csv(mine)
    assert grade(file, mine, GradingOptions())["score"] == 1
    twice = project.root / "twice.csv"
    pl.concat([answers, answers]).write_csv(twice)
    with pytest.raises(RunnerError, match="ids repeat"):
        grade(file, mine, GradingOptions(answers=twice))
    answers.with_columns(bad=7).write_csv(mine)
    assert "from 0 to 1" in grade(file, mine, GradingOptions())["warnings"][0]


@pytest.mark.parametrize(
    "words", ["RMSE of the log of the price", "RMSEs of the logs of prices", "RMSE, or rather RMSLE"]
)
def test_an_error_between_logarithms_is_told_from_a_plain_one(words):
    assert guess_metric(pl.Series([1.5, 2.5, 9.0]), 1, None, f"Evaluation: {words}.").value == "rmsle"
