"""The feature matrix, on the simulated lender."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from runner.export.matrix import export_matrix


def test_the_matrix_gives_the_cv_score(lender_copy, lender_paths):
    export_matrix(lender_paths, lender_copy.root / "matrix.csv")
    matrix = pd.read_csv(lender_copy.root / "matrix.csv")
    folds = [fold for _, fold in matrix.groupby("fold")]
    scores = [roc_auc_score(fold["bad"], fold["oof"]) for fold in folds]
    champion = lender_copy.rounds()[-1]["champion"]
    assert list(matrix) == ["id", "part", "fold", "bad", "oof", *champion["features"]]
    assert np.average(scores, weights=[len(fold) for fold in folds]) == pytest.approx(champion["score"], abs=0.01)
    assert matrix["income"].tolist() == pl.read_csv(lender_copy.data / "train.csv")["income"].to_list()
