"""The right rows are modelled, doubtful labels and ids are refused, and the folds keep their promises."""

import itertools

import numpy as np
import polars as pl
import pytest
import simulated

from runner import RunnerError
from runner.contract.loading import load_contract
from runner.data.splits import make_splits


def labelled(project, labels, **data):
    """Write a training file with these labels as text. `data` amends the contract's data section."""
    train = pl.DataFrame(
        {"id": range(len(labels)), "x": np.arange(len(labels)) % 7, "bad": pl.Series(labels, dtype=str)}
    )
    return project.amend(data={"id": "id"} | data).write(train=train)


def splits_of(project):
    dataset = project.load()
    return dataset, make_splits(dataset, load_contract(project.rules).contract)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["0", "1", None, "inf"] * 10, r'line 4: "bad" is blank or infinite, in 20 of 40 rows.*data\.unlabelled'),
        (["0", "1"] * 50 + ["2"], r"'2' in 1 row\. Two labels were expected"),
        (["good", "bad"] * 10, r"Say which one to predict with `data\.positive`"),
        (["good", "bad", "Bad"] * 10, "differ only in case"),
        (["1"] * 20, "nothing to learn"),
    ],
)
def test_doubtful_labels_are_refused_with_counts(project, labels, message):
    with pytest.raises(RunnerError, match=message):
        labelled(project, labels).load()


def test_the_positive_label_is_the_one_predicted(project):
    dataset = labelled(project, ["good", "Bad ", "good", None], positive="bad", unlabelled="drop").load()
    assert dataset.target.classes == ("good", "Bad")
    assert dict(zip(dataset.rows["id"], dataset.labels_with_holdout, strict=True)) == {0: 0, 1: 1, 2: 0}


def test_a_rare_class_is_no_stray_label(project):
    labelled(project, ["a", "b"] * 2000 + ["c"] * 25).amend(evaluation={"metric": "logloss"})
    assert project.load().target.classes == ("a", "b", "c")


def test_two_digit_years_far_ahead_get_a_warning(project):
    (project.data / "train.csv").write_text("born,bad\n31/01/85,0\n31/01/55,1\n")
    assert "read as 2040 to 2068 (first: train.csv, line 3)" in project.amend().load().notes[0].reason


def test_a_column_spelled_in_another_case_is_matched(project):
    assert labelled(project, ["0", "1"], target="BAD", id="Id").load().target.name == "bad"


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("id,bad\n1,0\n1,1\n", {"id": "id"}, "line 3: the id .id. repeats '1'"),
        ("t,bad\n2024-01-01,0\n,1\n", {"time": "t"}, "line 3: the decision time .t. is empty"),
        ("t,bad\n2024-01-01,0\nsoon,1\n", {"time": "t"}, "line 3: the decision time .t. holds 'soon'"),
        ("w,bad\n1,0\n-1,1\n", {"weight": "w"}, "line 3: the weight"),
        ("x,bda\n1,0\n", {}, r'line \d+: .* has no column "bad". Did you mean "bda"'),
        ("x,bad\n1,0\n", {"where": "y > 0"}, "`where` is not a condition"),
        ("x,bad\n1,0\n", {"where": "x > 5"}, "`where` admits none"),
        ("x,bad\n1,0\n", {"train": "trian.csv"}, 'there is no file .* Did you mean "train.csv"'),
        ("t,c,bad\n2024-01-01,1,0\n2024-01-02,1,1\n", {"time": "t", "cohort": "c"}, "must share one"),
    ],
)
def test_bad_rows_are_refused(project, text, data, message):
    (project.data / "train.csv").write_text(text)
    with pytest.raises(RunnerError, match=message):
        project.amend(data=data).load()


def test_where_columns_and_as_of_choose_what_is_modelled(project):
    train = simulated.lender(project, customers=100)
    dataset = project.amend(data={"where": "income > 0", "columns": ["income"], "as_of": "2021-06-30"}).load()
    assert dataset.labelled == len(train.filter(pl.col("income") > 0, pl.col("applied") <= pl.date(2021, 5, 1)))
    assert dataset.layout.offered("base") == ["id", "customer", "applied", "income"]
    assert "have no outcome due by 2021-06-30" in dataset.notes[0].reason


def test_useless_columns_are_left_out_and_said_so(project):
    train = simulated.flat(project, rows=300).sort("bad").with_row_index("n")
    train = train.with_columns(empty=None, same=1, customer_id=pl.col("id") // 2)
    project.write(train=train, test=train.drop("bad", "u")).start()
    assert project.flagged("left_out") == {"n", "empty", "same", "u"}
    assert project.rounds()[0]["champion"]["features"] == ["x", "v", "w", "kind", "customer_id"]
    assert [warning["columns"] for warning in project.events("warning") if warning["rule"] == "data.group"] == [
        ["customer_id"]
    ]


def test_too_few_cases_are_refused_at_the_start(project):
    labelled(project, ["1", "1"] + ["0"] * 200).amend(evaluation={"folds": 5})
    with pytest.raises(RunnerError, match=r"5 folds each need a case.*\([012] outside the commonest class\)"):
        project.start()
    assert not project.journal.exists()


def test_time_folds_train_only_on_outcomes_that_were_known(project):
    simulated.lender(project)
    dataset, splits = splits_of(project)
    day = dataset.rows["applied"].cast(pl.Int32).to_numpy()
    folds = [*splits.repeats[0], splits.holdout]
    for fold in folds:
        assert set(fold.train) == set(np.flatnonzero(day + 60 <= day[fold.scored].min()))
    spans = [day[splits.discovery], *(day[fold.scored] for fold in folds)]
    assert all(earlier.max() < later.min() for earlier, later in itertools.pairwise(spans))
    assert sum(map(len, spans)) == dataset.labelled
    assert np.isnan(splits.labels[splits.holdout.scored]).all()


def test_a_period_with_one_class_is_merged(project):
    train = simulated.lender(project, customers=300)
    quiet = pl.col("applied").is_between(pl.date(2021, 2, 1), pl.date(2021, 7, 1))
    project.amend(evaluation={"folds": 5}).write(train=train.with_columns(bad=pl.when(quiet).then(0).otherwise("bad")))
    _, splits = splits_of(project)
    assert all(splits.labels[fold.scored].sum() >= 5 for fold in splits.repeats[0])
    assert "were merged" in splits.notes[0].reason


def test_random_folds_keep_groups_whole_and_discovery_unscored(project):
    train = simulated.flat(project, rows=3000).with_columns(customer=(pl.col("id") ** 0.8).cast(int))
    dataset, splits = splits_of(project.amend(data={"group": "customer", "test": None}).write(train=train))
    customer = dataset.rows["customer"].to_numpy()
    for fold in [*splits.repeats[0], *splits.repeats[1], splits.holdout]:
        assert not set(customer[fold.train]) & set(customer[fold.scored])
        assert not set(customer[splits.discovery]) & set(customer[fold.scored])
    assert len(splits.holdout.scored) == pytest.approx(600, abs=5)


def test_stratified_folds_are_even_and_ignore_the_order_of_the_file(project):
    train = simulated.flat(project)
    dataset, splits = splits_of(project)
    assert np.ptp([splits.labels[fold.scored].sum() for fold in splits.repeats[0]]) <= 1
    again, same = splits_of(project.write(train=train.sort("bad")))
    assert (again.identities, same.fingerprint) == (dataset.identities, splits.fingerprint)
