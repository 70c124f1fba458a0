"""One suite over every metric, on simulated predictions. A metric that is added is tested without a change here."""

import re

import numpy as np
import polars as pl
import pytest
from projects import REPOSITORY
from scipy.special import softmax
from scipy.stats import ks_2samp
from simulated import SIGNAL
from sklearn import metrics as reference

from runner.data.folds import Fold
from runner.fitting.scoring import paired_error, score_folds
from runner.metrics.registry import DEVIANCES, METRICS, builtin_metric, guide_for

random = np.random.RandomState(0)
WEIGHTS = random.uniform(0.5, 2, 200)
BINARY = 1.0 * (random.rand(200) < 0.3)
CHANCES = np.clip(0.3 * BINARY + 0.7 * random.rand(200), 0.01, 0.99).round(2)[:, None]
CLASSES = 1.0 * random.randint(3, size=200)
SHARES = softmax(np.eye(3)[CLASSES.astype(int)] + random.normal(size=(200, 3)), axis=1)
AMOUNTS = random.gamma(2, 10, 200)
GUESSES = (AMOUNTS * random.uniform(0.5, 1.5, 200))[:, None]

REFERENCES = [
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
    ("mcc", BINARY, CHANCES, lambda y, p, **k: reference.matthews_corrcoef(y, p > 0.5, **k)),
    ("mcc", CLASSES, SHARES, lambda y, p, **k: reference.matthews_corrcoef(y, p.argmax(1), **k)),
    ("r2", AMOUNTS, GUESSES, reference.r2_score),
    ("mape", AMOUNTS, GUESSES, reference.mean_absolute_percentage_error),
    ("pinball:0.9", AMOUNTS, GUESSES, lambda y, p, **k: reference.mean_pinball_loss(y, p, alpha=0.9, **k)),
    ("poisson", AMOUNTS, GUESSES, reference.mean_poisson_deviance),
    ("tweedie:1.3", AMOUNTS, GUESSES, lambda y, p, **k: reference.mean_tweedie_deviance(y, p, power=1.3, **k)),
    (
        "qwk",
        CLASSES,
        1.0 * SHARES.argmax(axis=1)[:, None],
        lambda y, p, **k: reference.cohen_kappa_score(y, p, weights="quadratic", **k),
    ),
    ("mae", AMOUNTS, GUESSES, reference.mean_absolute_error),
    (
        "smape",
        AMOUNTS,
        GUESSES,
        lambda y, p, sample_weight: np.average(2 * abs(y - p) / (y + p), weights=sample_weight),
    ),
]


KINDS = {"two classes": (BINARY, CHANCES), "three classes": (CLASSES, SHARES), "amounts": (AMOUNTS, GUESSES)}


def kinds_of_target(metric):
    if metric.task == "amounts":
        return ["amounts"]
    return ["two classes"] if metric.stray_label_share == 1 else ["two classes", "three classes"]


every_metric = pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
every_case = pytest.mark.parametrize(
    ("metric", "labels", "predictions"),
    [
        pytest.param(metric, *KINDS[kind], id=f"{name} on {kind}")
        for name, metric in METRICS.items()
        for kind in kinds_of_target(metric)
    ],
)


@pytest.mark.parametrize(("name", "labels", "predictions", "reference_score"), REFERENCES)
def test_the_score_is_scikit_learns(name, labels, predictions, reference_score):
    expected = reference_score(labels, predictions.squeeze(), sample_weight=WEIGHTS)
    assert builtin_metric(name).measure(labels, predictions, WEIGHTS).value == pytest.approx(expected)


@every_case
def test_a_rows_influence_is_how_the_score_moves_with_its_weight(metric, labels, predictions):
    score = metric.measure(labels, predictions, WEIGHTS)
    for row in range(10):
        heavier = WEIGHTS * np.where(np.arange(200) == row, 1 + 1e-6, 1)
        moved = (metric.measure(labels, predictions, heavier).value - score.value) / 1e-6
        assert score.influence[row] == pytest.approx(moved, abs=1e-6)


@every_case
def test_good_predictions_beat_shuffled_ones_by_its_direction_and_by_its_guide(metric, labels, predictions):
    shuffled = np.random.RandomState(1).permutation(predictions)
    for judge in (metric, guide_for(metric)):
        good, bad = (judge.measure(labels, each, WEIGHTS).value for each in (predictions, shuffled))
        assert judge.sign * (good - bad) > 0
    assert guide_for(metric).is_smooth


@every_case
def test_only_a_metric_of_labels_is_blind_to_all_but_the_chosen_class(metric, labels, predictions):
    chosen = predictions.round() if predictions.shape[1] == 1 else np.eye(3)[predictions.argmax(axis=1)]
    before, after = (metric.measure(labels, each, WEIGHTS).value for each in (predictions, chosen))
    assert (before == after) == (metric.predictions == "labels")


@every_metric
def test_several_targets_score_their_mean(metric):
    labels, predictions = KINDS[kinds_of_target(metric)[0]]
    each = [metric.measure(own, predictions, WEIGHTS).value for own in (labels, labels[::-1])]
    together = metric.measure(np.column_stack([labels, labels[::-1]]), np.hstack([predictions] * 2), WEIGHTS)
    assert together.value == pytest.approx(np.mean(each))


@every_metric
def test_its_name_is_in_at_most_three_source_files(metric):
    pattern = re.compile(rf"(?i)(?<![a-z0-9]){metric.name}(?![a-z0-9])")
    sources = [path for kind in ("py", "js", "html", "md") for path in (REPOSITORY / "runner").rglob(f"*.{kind}")]
    if metric in DEVIANCES:
        # The libraries of the families have a loss of this name too, and the name is a distribution's.
        pattern = re.compile(rf'"{metric.name}[":]')
        sources = [path for path in sources if path.parent.name != "families"]
    candidates = [path for path in sources if metric.name in path.read_text().lower()]
    naming = [path.name for path in candidates if pattern.search(path.read_text())]
    assert "registry.py" in naming and len(naming) <= 3, naming


@every_metric
def test_a_run_under_it_promotes_a_feature_that_holds_the_signal(project, metric):
    random = np.random.RandomState(0)
    x, signal, noise = random.normal(size=(3, 600))
    margin = 0.5 * x + signal + 0.8 * noise
    outcome = np.exp(margin / 3) if metric.task == "amounts" else (margin > 0.5).astype(int)
    if metric.task == "amounts" and metric.predictions == "labels":
        outcome = np.digitize(margin, [-1, 0, 1])
    project.amend(
        data={"id": "id", "tables": {"extra": {"path": "extra.csv", "key": "id"}}},
        evaluation={"metric": metric.name, "folds": 2},
    )
    project.write(
        train=pl.DataFrame({"id": range(600), "x": x, "bad": outcome}),
        extra=pl.DataFrame({"id": range(600), "signal": signal}),
    )
    round_ = project.judge(signal=SIGNAL)["signal"]
    assert round_["verdict"] == "promoted"
    assert metric.sign * (round_["score"] - project.rounds()[0]["score"]) == pytest.approx(round_["gain"])
    assert f"promoted · {metric.title} " in project.markdown


def test_ks_is_the_two_sample_statistic():
    expected = ks_2samp(CHANCES[BINARY == 1, 0], CHANCES[BINARY == 0, 0]).statistic
    assert METRICS["ks"].measure(BINARY, CHANCES, np.ones(200))[0] == pytest.approx(expected)


def error(labels, first, second, clusters):
    rows = np.arange(len(labels))
    scored = [
        score_folds(METRICS["auc"], [[Fold(rows, rows)]], p[None], labels, np.ones(len(rows))) for p in (first, second)
    ]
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
