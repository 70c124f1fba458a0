import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import ks_2samp
from sklearn import metrics as reference

from runner.data.splits import Fold
from runner.fitting.metrics import measure
from runner.fitting.scoring import paired_error, score_folds

random = np.random.RandomState(0)
WEIGHTS = random.uniform(0.5, 2, 200)
BINARY = 1.0 * (random.rand(200) < 0.3)
CHANCES = np.clip(0.3 * BINARY + 0.7 * random.rand(200), 0.01, 0.99).round(2)[:, None]
CLASSES = 1.0 * random.randint(3, size=200)
SHARES = softmax(np.eye(3)[CLASSES.astype(int)] + random.normal(size=(200, 3)), axis=1)
AMOUNTS = random.gamma(2, 10, 200)
GUESSES = (AMOUNTS * random.uniform(0.5, 1.5, 200))[:, None]

CASES = [
    ("auc", BINARY, CHANCES, reference.roc_auc_score),
    ("gini", BINARY, CHANCES, lambda y, p, **k: 2 * reference.roc_auc_score(y, p, **k) - 1),
    ("ks", BINARY, CHANCES, lambda y, p, **k: np.max(np.diff(reference.roc_curve(y, p, **k)[:2], axis=0))),
    ("average_precision", BINARY, CHANCES, reference.average_precision_score),
    ("logloss", BINARY, CHANCES, reference.log_loss),
    ("accuracy", BINARY, CHANCES, lambda y, p, **k: reference.accuracy_score(y, p > 0.5, **k)),
    ("f1", BINARY, CHANCES, lambda y, p, **k: reference.f1_score(y, p > 0.5, **k)),
    ("auc", CLASSES, SHARES, lambda y, p, **k: reference.roc_auc_score(y, p, multi_class="ovr", **k)),
    ("logloss", CLASSES, SHARES, reference.log_loss),
    ("accuracy", CLASSES, SHARES, lambda y, p, **k: reference.accuracy_score(y, p.argmax(1), **k)),
    ("f1", CLASSES, SHARES, lambda y, p, **k: reference.f1_score(y, p.argmax(1), average="macro", **k)),
    ("rmse", AMOUNTS, GUESSES, reference.root_mean_squared_error),
    ("rmsle", AMOUNTS, GUESSES, reference.root_mean_squared_log_error),
    ("mae", AMOUNTS, GUESSES, reference.mean_absolute_error),
    (
        "smape",
        AMOUNTS,
        GUESSES,
        lambda y, p, sample_weight: np.average(2 * abs(y - p) / (y + p), weights=sample_weight),
    ),
]


@pytest.mark.parametrize(("metric", "labels", "predictions", "expected"), CASES)
def test_score_and_influence(metric, labels, predictions, expected):
    score, influence = measure(metric, labels, predictions, WEIGHTS)
    assert score == pytest.approx(expected(labels, predictions.squeeze(), sample_weight=WEIGHTS))
    for row in range(10):
        heavier = WEIGHTS * np.where(np.arange(200) == row, 1 + 1e-6, 1)
        moved = (measure(metric, labels, predictions, heavier)[0] - score) / 1e-6
        assert influence[row] == pytest.approx(moved, abs=1e-6)


def test_ks_is_the_two_sample_statistic():
    expected = ks_2samp(CHANCES[BINARY == 1, 0], CHANCES[BINARY == 0, 0]).statistic
    assert measure("ks", BINARY, CHANCES, np.ones(200))[0] == pytest.approx(expected)


def error(labels, first, second, clusters):
    rows = np.arange(len(labels))
    scored = [score_folds("auc", [[Fold(rows, rows)]], p[None], labels, np.ones(len(rows))) for p in (first, second)]
    return paired_error(*scored, clusters)[0]


OTHER = CHANCES + random.normal(0, 0.2, (200, 1))


def test_the_paired_error_of_auc_is_delongs():
    wins = [np.heaviside(p[BINARY == 1] - p[BINARY == 0].T, 0.5) for p in (CHANCES, OTHER)]
    by_positive, by_negative = (wins[0] - wins[1]).mean(axis=1), (wins[0] - wins[1]).mean(axis=0)
    delong = np.sqrt(by_positive.var(ddof=1) / len(by_positive) + by_negative.var(ddof=1) / len(by_negative))
    assert error(BINARY, CHANCES, OTHER, np.arange(200)) == pytest.approx(delong, rel=0.01)


def test_copies_of_a_customer_are_no_more_evidence():
    copies = np.repeat(np.arange(200), 4)
    alone = error(BINARY, CHANCES, OTHER, np.arange(200))
    assert error(BINARY[copies], CHANCES[copies], OTHER[copies], copies) == pytest.approx(alone)
    assert error(BINARY[copies], CHANCES[copies], OTHER[copies], np.arange(800)) == pytest.approx(alone / 2, rel=0.01)
