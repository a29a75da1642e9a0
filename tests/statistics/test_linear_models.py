import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from mvda.statistics import Discriminant

RNG = np.random.default_rng(0)
CODES = np.arange(300) % 3
ROWS = (RNG.normal(size=(300, 4)) + 2 * np.eye(4)[CODES]) @ RNG.normal(size=(4, 4))


@pytest.mark.parametrize("seen", [[0, 1, 2, 3], [0, 2]])
def test_the_discriminant_is_scikit_learns_on_the_features_that_a_row_has(seen):
    rows = np.where(np.isin(range(4), seen), ROWS, np.nan)
    evidence = Discriminant.fit(ROWS, np.eye(3)[CODES], 0).evidence(rows)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(ROWS[:, seen], CODES)
    assert_allclose(softmax(evidence, axis=1), peer.predict_proba(ROWS[:, seen]), atol=1e-6)


def test_a_weight_counts_as_so_many_rows():
    repeats = RNG.integers(0, 3, 300)
    weighted = Discriminant.fit(ROWS, np.eye(3)[CODES] * repeats[:, None], 0.1)
    repeated = Discriminant.fit(ROWS.repeat(repeats, 0), np.eye(3)[CODES.repeat(repeats)], 0.1)
    assert_allclose(weighted.evidence(ROWS), repeated.evidence(ROWS))
