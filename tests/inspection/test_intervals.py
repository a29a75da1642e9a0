import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest, ttest_1samp

from mvda.inspection._intervals import Estimate, Intervals

INTERVALS = Intervals(0.95, 0)
VALUES = np.random.default_rng(0).normal(size=400)
EACH = np.arange(400)
ANYWHERE = (-np.inf, np.inf)


def interval(estimate, bounds=ANYWHERE):
    return np.array(INTERVALS.around(estimate, bounds, "values", 0.8))


def mean_of(values, units):
    return INTERVALS.bootstrap(lambda at: values[at].mean(), units)


def test_intervals_count_groups_rather_than_their_copies():
    values, units = VALUES[:100], np.tile(np.arange(100), 4)
    expected = ttest_1samp(values, 0).confidence_interval()
    assert_allclose(interval(mean_of(values[units], units)), expected, atol=0.02)
    for correct in (values > 0, values > -9):
        expected = binomtest(correct.sum(), 100).proportion_ci(method="wilson")
        share = Estimate.of_share(1.0 * correct[units], EACH, units)
        assert_allclose(interval(share, (0, 1)), expected, atol=0.003)
    assert np.isnan(interval(mean_of(VALUES, EACH[:9]))).all()


@pytest.mark.parametrize("bounds", [(0, 1), (0, np.inf), (-np.inf, 1)])
def test_an_interval_stays_within_what_the_score_can_be(bounds):
    low, high = interval(Estimate(0.3, np.full(20, 0.1), 20), bounds)
    assert bounds[0] < low < 0.3 < high < bounds[1]


def test_a_model_that_half_the_data_would_change_gets_a_wider_interval():
    errors, others = VALUES[:200] / 200, VALUES[200:] / 200

    def with_halves(value, their_errors):
        return interval(Estimate(0, errors, 200, of_halves=Estimate(value, their_errors, 200)))

    plain = interval(Estimate(0, errors, 200))
    assert_allclose(with_halves(0, errors), plain)
    assert (with_halves(0, others) / plain > 1.5).all()
    assert (with_halves(np.nan, errors * np.nan) / plain > 1.5).all()
    # Errors of 1 / √n: at 0.4 n and 0.8 n they are known, and at n the score may be higher.
    step = 0.1 * (0.4**-0.5 - 0.8**-0.5)
    assert_allclose(with_halves(-step, errors) - plain, [0, 0.1 * (0.8**-0.5 - 1)], atol=1e-12)
