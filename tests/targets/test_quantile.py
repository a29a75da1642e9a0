import numpy as np
import pytest

from mvda.targets._conformal import upper_quantile


@pytest.mark.parametrize(("count", "rank"), [(9, 9), (19, 18), (100, 90.9), (8, np.inf)])
def test_the_quantile_is_the_textbook_order_statistic(count, rank):
    assert upper_quantile(np.arange(count, 0, -1.0), np.ones(count), 0.9) == pytest.approx(rank)


@pytest.mark.parametrize("count", [3, 6, 14])
def test_a_new_exponential_error_stays_under_it_as_often_as_stated(count):
    draws = np.random.default_rng(0).exponential(2, (2000, count))
    bounds = np.array([upper_quantile(errors, np.ones(count), 0.9, tail=2) for errors in draws])
    assert np.mean(1 - np.exp(-bounds / 2)) == pytest.approx(0.9, abs=0.015)


def test_two_rows_give_no_bound():
    assert upper_quantile(np.arange(2.0), np.ones(2), 0.9, tail=1) == np.inf
