"""The reasons that `predict` gives for each score, on the simulated lender."""

import polars as pl
from scipy.special import logit

import runner


def test_reasons_are_in_words_and_add_up(finished_lender, assert_reasons_add_up):
    rows = pl.read_csv(finished_lender.data / "train.csv")
    told = assert_reasons_add_up(runner.load_run(workspace=finished_lender.root), rows, logit)
    poorest = told.iloc[rows["income"].arg_sort()[:20].to_list()]
    assert poorest["reason_1"].str.startswith("Income is low (-").mean() > 0.6
    assert told["reason_1"].str.startswith("Average late in events is high").any()
