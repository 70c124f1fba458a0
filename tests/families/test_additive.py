"""The additive family on simulated rows whose shapes and pair are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from simulated import flat

from runner.families import additive
from runner.families.training import Training

ROWS = 3000
WAVE, LEFT, RIGHT, KIND, STEPS, CONSTANT, FLAG = range(7)


def true_margin(matrix):
    wave = np.where(matrix[:, FLAG] == 1, -2, np.nan_to_num(np.sin(2 * matrix[:, WAVE]), nan=2))
    pair = np.sign(matrix[:, LEFT]) * np.sign(matrix[:, RIGHT])
    return wave + pair + 0.5 * matrix[:, LEFT] + (matrix[:, KIND] == 1) + 1.5 * (matrix[:, STEPS] == 2)


def simulated_matrix(seed):
    random = np.random.RandomState(seed)
    wave, left, right = random.uniform(-2, 2, size=(3, ROWS))
    kind, steps = random.randint(0, 3, size=(2, ROWS))
    chance = random.rand(ROWS)
    wave[chance < 0.2] = np.nan
    return np.column_stack([wave, left, right, kind, steps, np.ones(ROWS), chance < 0.1]).astype(np.float32)


def training(directions=None, **settings):
    matrix = simulated_matrix(0)
    return Training(
        matrix=matrix,
        categorical=[KIND],
        labels=100 + true_margin(matrix) + np.random.RandomState(1).normal(0, 0.3, ROWS),
        weights=np.ones(ROWS),
        validation_sets=[np.arange(ROWS) % 5 == 0],
        problem="regression",
        outputs=1,
        absolute=False,
        params=additive.FAMILY.defaults(ROWS) | settings,
        monotone=[(directions or {}).get(position, 0) for position in range(FLAG + 1)],
        seed=0,
        flagged=[WAVE],
    )


def bin_of(axis, row, position):
    """Find a row's bin by the words of `InputBins`, one comparison at a time."""
    values = axis["levels"] if "levels" in axis else len(axis["edges"]) + 1
    for number, flag in enumerate(axis.get("flags", [])):
        if row[flag]:
            return values + 1 + number
    if np.isnan(row[position]):
        return values
    return min(int(row[position]), values) if "levels" in axis else sum(row[position] > edge for edge in axis["edges"])


def looked_up(term, matrix):
    cells = [tuple(map(bin_of, term["axes"], [row, row], term["positions"])) for row in matrix.tolist()]
    worth = np.array(term["worth"])
    return np.array([worth[cell][0] for cell in cells]), np.array(cells)


@pytest.fixture(scope="module")
def state():
    return additive.fit(training())


def test_it_finds_the_shapes_and_the_pair_and_repeats_itself(state):
    matrix = simulated_matrix(2)
    assert np.std(additive.predict(state, matrix)[:, 0] - true_margin(matrix)) < 0.35
    terms = {tuple(term["positions"]): term for term in state["terms"]}
    assert (LEFT, RIGHT) in terms and len(terms) <= 7
    low, middle, top, _blank = np.ravel(terms[STEPS,]["worth"])
    assert (middle - low, top - middle) == pytest.approx((0, 1.5), abs=0.1)
    *values, blank, code = np.ravel(terms[WAVE,]["worth"])
    assert blank - code == pytest.approx(4, abs=0.2)
    assert np.abs(np.diff(values)).max() < 0.4
    assert [gain > 0 for gain in state["gains"]] == [True] * 5 + [False] * 2
    assert json.loads(json.dumps(state)) == state == additive.fit(training())
    assert all(len(term["positions"]) == 1 for term in additive.fit(training(pairs=0))["terms"])


def test_predictions_and_contributions_are_the_tables_looked_up(state):
    matrix = simulated_matrix(2)[:300]
    matrix[:4, [LEFT, KIND]] = [[np.nan, 0], [1e30, np.nan], [0, 9], [state["terms"][LEFT]["axes"][0]["edges"][5], 2]]
    expected = np.zeros((len(matrix), FLAG + 2))
    expected[:, -1] = state["intercept"][0]
    for term in state["terms"]:
        for position in term["positions"]:
            expected[:, position] += looked_up(term, matrix)[0] / len(term["positions"])
    assert additive.contributions(state, matrix) == pytest.approx(expected, abs=1e-12)
    assert additive.predict(state, matrix)[:, 0] == pytest.approx(expected.sum(axis=1), abs=1e-12)


def test_under_weights_each_term_is_centred_and_a_pair_holds_nothing_that_one_input_does_alone():
    rows = training()
    weights = np.where(rows.matrix[:, RIGHT] > 0, 1.8, 0.2)
    state = additive.fit(replace(rows, weights=weights))
    assert state["intercept"][0] == pytest.approx(np.average(rows.labels, weights=weights), abs=0.02)
    assert [LEFT, RIGHT] in [term["positions"] for term in state["terms"]]
    for term in state["terms"]:
        added, cells = looked_up(term, rows.matrix)
        assert np.average(added, weights=weights) == pytest.approx(0, abs=1e-9)
        for bins in cells.T if len(term["positions"]) == 2 else ():
            assert np.bincount(bins, weights * added) / ROWS == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("directions", [{LEFT: 1, WAVE: -1}, {LEFT: 1, RIGHT: -1}])
def test_every_term_keeps_its_directions_against_the_data(directions):
    rows = training(directions)
    labels = np.random.RandomState(3).rand(ROWS) < expit(2 * true_margin(rows.matrix) - 2)
    state = additive.fit(replace(rows, labels=labels.astype(float), problem="binary"))
    assert np.ptp(additive.predict(state, rows.matrix)) > 0.5
    for term in state["terms"]:
        for side, (position, axis) in enumerate(zip(term["positions"], term["axes"], strict=True)):
            if position in directions:
                ordered = np.moveaxis(term["worth"], side, 0)[: len(axis["edges"]) + 1]
                assert (directions[position] * np.diff(ordered, axis=0) >= 0).all()
    assert additive.predict(state, rows.matrix).mean() == pytest.approx(labels.mean(), abs=0.01)


def test_a_pair_that_agrees_with_its_directions_is_still_learned():
    rows = training({LEFT: 1, RIGHT: -1})
    truth = 3.0 * ((rows.matrix[:, LEFT] > 0) & (rows.matrix[:, RIGHT] < 0))
    state = additive.fit(replace(rows, labels=truth + np.random.RandomState(3).normal(0, 0.5, ROWS)))
    # Shapes alone cannot come closer than 0.75.
    assert np.std(additive.predict(state, rows.matrix)[:, 0] - truth) < 0.45
    (pair,) = (term for term in state["terms"] if term["positions"] == [LEFT, RIGHT])
    ordered = np.array(pair["worth"])[:-1, :-1]
    assert (np.diff(ordered, axis=0) >= 0).all() and (np.diff(ordered, axis=1) <= 0).all()


def test_an_absolute_error_gives_the_median_and_it_fits_without_validation_sets():
    rows = training(pairs=1)
    wild = rows.labels + 30 * (np.arange(ROWS) % 10 == 1)
    state = additive.fit(replace(rows, labels=wild, absolute=True, validation_sets=[]))
    assert np.median(additive.predict(state, rows.matrix)[:, 0] - rows.labels) == pytest.approx(0, abs=0.2)


def test_a_nudge_for_a_glass_box_is_answered_with_one(project):
    flat(project, rows=400)
    project.amend(evaluation={"folds": 2}).drop("n.md", "Try a glass box, please").start(1, agent="builtin")
    assert project.events("nudge")[-1]["matched"] == ["idea additive"]
    answer = project.rounds()[1]
    assert (answer["models"], answer["answers"]) == (["additive"], [1])
