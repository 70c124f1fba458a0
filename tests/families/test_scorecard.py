"""The scorecard's bins, its choice of inputs and its points, each against a calculation that shares no code with it."""

import itertools
import math

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from runner.families import scorecard
from runner.models.learning import ModelSpec, fit_model

ROWS = 4000
PER_LOG_ODDS = 20 / math.log(2)


def table_of(*columns):
    arrays = [column if column.dtype.kind in "UO" else column.astype(np.float32) for column in map(np.asarray, columns)]
    return pa.table({str(place): pa.array(array, from_pandas=True) for place, array in enumerate(arrays)})


def fit(columns, labels, rules=(), weights=None, monotone=None, problem="binary"):
    spec = ModelSpec(
        family="scorecard",
        params=scorecard.FAMILY.defaults(ROWS),
        steps=[],
        monotone=monotone or [0] * len(columns),
        problem=problem,
        outputs=3 if problem == "multiclass" else 1,
        metric="rmse" if problem == "regression" else "logloss",
        seed=0,
        card_rules=None if rules is None else dict(rules),
    )
    weights = np.ones(len(labels)) if weights is None else weights
    return fit_model(spec, table_of(*columns), labels.astype(float), weights, [])


def draw(margins, seed=1):
    return np.random.RandomState(seed).rand(len(margins)) < expit(margins)


def woe_and_iv(bins, is_bad, weights):
    bad, good = (np.bincount(bins, weights * side) / (weights * side).sum() for side in (is_bad, ~is_bad))
    return np.log(good / bad), (good - bad) @ np.log(good / bad)


@pytest.fixture
def random():
    return np.random.RandomState(0)


def test_no_monotone_binning_within_the_limits_has_more_information(random):
    x = random.randint(0, 12, ROWS)
    is_bad = draw(0.25 * x + 0.3 * np.sin(2 * x) - 2.5)
    weights = random.uniform(0.1, 3, ROWS) * np.where(is_bad, 0.2, 1)
    ivs = {}
    for edges in itertools.chain(*(itertools.combinations(range(11), count) for count in (1, 2, 3))):
        bins = np.searchsorted(edges, x)
        woe, iv = woe_and_iv(bins, is_bad, weights)
        if (np.diff(woe) < 0).all() and np.bincount(bins, weights).min() >= 0.15 * weights.sum():
            ivs[edges] = iv
    first, second = (fit([x], is_bad, {"max_bins": 4, "min_bin_share": 0.15}, weights).learned for _ in range(2))
    assert tuple(first["cards"][0]["edges"]) == max(ivs, key=ivs.get)
    assert first["cards"][0]["iv"] == pytest.approx(max(ivs.values()))
    assert first == second


def test_proportional_points_are_a_logistic_regression_on_the_woe_rounded(random):
    columns = random.normal(size=(2, ROWS)).astype(np.float32)
    is_bad = draw(columns[0] - 0.6 * columns[1] - 1.5)
    weights = random.uniform(0.5, 1.5, ROWS)
    weights /= weights.mean()
    rules = {"points": "proportional", "base_score": 500, "base_odds": 20, "points_to_double": 40}
    model = fit(columns, is_bad, rules, weights)
    cards = model.learned["cards"]
    bins = [np.searchsorted(card["edges"], column) for card, column in zip(cards, columns, strict=True)]
    woes = [woe_and_iv(of_input, is_bad, weights)[0] for of_input in bins]
    design = np.column_stack([woe[of_input] for woe, of_input in zip(woes, bins, strict=True)])
    slopes = LogisticRegression(C=0.5, tol=1e-8).fit(design, ~is_bad, weights).coef_[0]
    for card, woe, slope in zip(cards, woes, slopes, strict=True):
        assert card["points"][:-1] == pytest.approx(2 * PER_LOG_ODDS * slope * woe, abs=0.6)

    totals = model.learned["base_points"] + sum(
        np.take(card["points"], of) for card, of in zip(cards, bins, strict=True)
    )
    predictions = model.predict(table_of(*columns), ROWS)[:, 0]
    assert predictions == pytest.approx(1 / (1 + 20 * 2 ** ((totals - 500) / 40)), rel=1e-12)
    assert len(set(predictions)) == len(set(totals))
    assert np.average(predictions, weights=weights) == pytest.approx(np.average(is_bad, weights=weights), abs=0.002)
    worth = sum(np.array(card["worth"])[of, 0] for card, of in zip(cards, bins, strict=True))
    assert model.learned["intercept"] + worth == pytest.approx(logit(predictions))

    parts = scorecard.contributions(model.learned, columns.T)
    assert parts.sum(axis=1) == pytest.approx(logit(predictions))
    assert weights @ parts[:, :-1] == pytest.approx(0, abs=1e-8)


def test_weak_collinear_and_wrongly_signed_inputs_leave_and_only_they_have_no_importance(random):
    x, other, noise, shadow = random.normal(size=(4, ROWS))
    twin = x + random.normal(0, 0.15, ROWS)
    # Alone it goes with the risk, as `x` does, and beside `x` it goes against it.
    misleading = x + 1.2 * shadow
    many_values = random.randint(0, 70, ROWS).astype(str)
    is_bad = draw(1.6 * x - 0.3 * misleading + 0.7 * other - 1)
    model = fit([x, twin, other, noise, misleading, many_values], is_bad)
    cards = model.learned["cards"]
    reasons = [card.get("left", {}).get("why") for card in cards]
    assert set(reasons[:2]) == {None, "collinear"} and reasons[2:] == [None, "weak", "sign", "chance"]
    assert [share > 0 for share in model.importances()] == [reason is None for reason in reasons]

    bins = [
        np.searchsorted(card["edges"], column.astype(np.float32))
        for card, column in zip(cards, (x, twin), strict=False)
    ]
    woes = [woe_and_iv(of_input, is_bad, np.ones(ROWS))[0][of_input] for of_input in bins]
    left = cards[reasons.index("collinear")]
    assert left["left"]["correlation"] == pytest.approx(np.corrcoef(woes)[0, 1])
    assert left["iv"] < cards[left["left"]["rival"]]["iv"]
    for card in cards:
        assert (np.diff(np.take(card["points"], np.argsort(np.ravel(card["evidence"])))) <= 0).all()


def test_with_only_weak_inputs_every_row_gets_the_base_points(random):
    x = random.rand(ROWS)
    is_bad = random.rand(ROWS) < 0.2
    model = fit([x], is_bad)
    assert model.importances() == [0]
    assert model.learned["base_points"] == round(600 + 20 * math.log2((~is_bad).sum() / is_bad.sum() / 50))


@pytest.mark.parametrize("adverse", ["higher", "lower"])
def test_a_bad_rate_turns_only_where_it_is_freed_and_more_points_are_always_safer(random, adverse):
    age = random.randint(0, 5, ROWS)
    is_bad = draw(np.take([0.5, -1, -2, -1.3, -0.5], age))
    labels = is_bad if adverse == "higher" else ~is_bad

    def steps(rules, direction=0):
        model = fit([age], labels, rules | {"adverse": adverse}, monotone=[direction])
        points = scorecard.total_points(model.learned, np.arange(5, dtype=np.float32)[:, None])[:, 0]
        return np.sign(np.diff(points)).tolist()

    assert steps({}) == [1, 1, 0, 0]
    assert steps({"bins": {"0": {"shape": "valley"}}}) == [1, 1, -1, -1]
    assert steps({"bins": {"0": {"edges": [0, 1, 2, 3]}}}) == [1, 1, 0, 0]
    assert max(steps({}, direction=1 if adverse == "higher" else -1)) <= 0


def test_set_bins_are_kept_and_an_empty_one_is_neutral_or_keeps_the_order(random):
    x = random.rand(ROWS).round(1)
    kind = random.choice(["a", "b", "c", "d"], ROWS)
    is_bad = draw(2 * x + (kind == "a") - 2)
    bins = {"0": {"edges": [0.3, 0.7, 5]}, "1": {"groups": [["a", "never seen"], ["b"], ["alone"]]}}
    model = fit([x, kind], is_bad, {"bins": bins})
    assert model.learned["cards"][0]["rows"] == [
        (x <= 0.3).sum(),
        ((x > 0.3) & (x <= 0.7)).sum(),
        (x > 0.7).sum(),
        0,
        0,
    ]
    low, middle, high, beyond, blank = model.learned["cards"][0]["points"]
    assert low > middle > high == beyond and blank == 0
    values = ["a", "never seen", "b", "c", "d", "alone", "unknown"]
    a, never_seen, b, c, d, alone, unknown = model.predict(table_of([0.5] * 7, values), 7)[:, 0]
    assert a == never_seen > alone == unknown > c == d and b < alone


def test_categories_of_like_rates_are_grouped_and_blanks_stay_apart_however_few(random):
    level = random.randint(0, 9, ROWS)
    x = np.where(np.arange(ROWS) < 40, np.nan, random.rand(ROWS))
    is_bad = draw(1.5 * (level % 3) + np.nan_to_num(x, nan=3) - 3)
    model = fit([level.astype(str), x], is_bad, {"max_bins": 3, "min_bin_share": 0.1})
    of_levels, of_number = model.learned["cards"]
    assert of_levels["groups"] == [int(value) % 3 for value in model.encoding.columns[0]["categories"]]
    assert len(set(of_levels["points"][:-1])) == 3
    assert min(of_number["rows"][:-1]) >= 400 and of_number["rows"][-1] == 40
    assert of_number["points"][-1] < min(of_number["points"][:-1])


def test_an_input_that_parts_the_classes_wholly_is_kept(random):
    x = random.randint(0, 100, ROWS)
    x[:30] = 200
    is_bad = (x > 59) | ((x > 49) & (random.rand(ROWS) < 0.5))
    low, high = fit([x], is_bad, {"max_bins": 3, "min_bin_share": 0.08}).predict(table_of([10, 90]), 2)[:, 0]
    assert low < 0.01 and high > 0.99


@pytest.mark.parametrize("problem", ["regression", "multiclass"])
def test_amounts_and_many_classes_take_set_bins_and_keep_fractions_of_points(random, problem):
    x = random.rand(ROWS)
    model = fit([x, np.ones(ROWS)], np.floor(3 * x), {"bins": {"0": {"edges": [1 / 3, 2 / 3]}}}, problem=problem)
    predictions = model.predict(table_of([0.1, 0.5, 0.9], [1, 1, 1]), 3)
    assert predictions == pytest.approx(np.eye(3) if problem == "multiclass" else np.c_[[0, 1, 2]], abs=0.03)
    assert model.importances() == [1, 0] and "base_points" not in model.learned


def test_the_first_edition_keeps_its_free_bins_its_fractions_and_its_filled_blanks(random):
    age = random.randint(0, 5, ROWS)
    is_bad = draw(np.take([0.5, -1, -2, -1.3, -0.5], age))
    model = fit([age], is_bad, rules=None)
    *of_ages, of_a_blank = model.predict(table_of([0, 1, 2, 3, 4, np.nan]), 6)[:, 0]
    assert of_ages == pytest.approx([is_bad[age == value].mean() for value in range(5)], abs=0.003)
    assert of_a_blank == of_ages[2]
    assert "scale" not in model.learned and scorecard.contributions(model.learned, np.zeros((1, 1))) is None
