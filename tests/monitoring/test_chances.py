"""The tests against chance, held to SciPy's and to simulation."""

import numpy as np
import pytest
from scipy import stats

from runner.monitoring.chances import chance_of_bins, chance_of_rise
from runner.serving.tallies import Tally


def test_the_chance_of_bins_is_that_of_the_g_test():
    counts = [(500, 300, 200), (80, 70, 50)]
    expected = stats.chi2_contingency(counts, lambda_="log-likelihood").pvalue
    assert chance_of_bins(*(Tally(counts=one) for one in counts), are_ordered=False) == pytest.approx(expected)


def test_the_chance_of_a_rise_is_that_of_fishers_test():
    expected = stats.fisher_exact([[12, 188], [20, 980]], alternative="greater").pvalue
    assert chance_of_rise(0.02, 1000, 0.06, 200) == pytest.approx(expected)


def test_copies_of_a_row_count_as_one():
    places = np.random.RandomState(0).randint(10, size=300)
    assert Tally.of(np.repeat(places, 5), np.repeat(np.arange(300), 5)).draws == pytest.approx(300)


def test_rows_of_one_customer_give_no_more_small_p_values_than_they_should():
    random = np.random.RandomState(0)
    edges = stats.norm.ppf(np.arange(1, 10) / 10)

    def tally(customers):
        customer = np.repeat(np.arange(customers), 8)
        values = 0.8 * random.normal(size=customers)[customer] + 0.6 * random.normal(size=len(customer))
        return Tally.of(np.searchsorted(edges, values), customer)

    chances = np.array([chance_of_bins(tally(400), tally(60), are_ordered=True) for _ in range(300)])
    assert 0 < np.mean(chances < 0.05) <= 0.05
