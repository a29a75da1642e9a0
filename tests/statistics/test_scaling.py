import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, issparse
from sklearn.preprocessing import StandardScaler, normalize

from mvda.kernels._pairwise import dense
from mvda.statistics._moments import Moments
from mvda.statistics._scaling import fit_scaling

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 4)) * (RNG.random((30, 4)) > 0.3)
GAPPY = np.where(RNG.random(X.shape) < 0.2, np.nan, X + 1e6)


@pytest.mark.parametrize("rows", [GAPPY, csr_array(X)])
@given(cut=st.integers(0, 30))
def test_moments_of_blocks_add_up_to_those_of_scikit_learn(rows, cut):
    weights = np.arange(30.0) % 4
    moments = Moments.of(rows[:cut], weights[:cut]) + Moments.of(rows[cut:], weights[cut:])
    expected = StandardScaler().fit(dense(rows), sample_weight=weights)
    assert_allclose(moments.mean, expected.mean_)
    assert_allclose(moments.variance, expected.var_)


def test_standardising_puts_gaps_at_the_mean_and_ignores_constant_columns():
    rows = np.column_stack([GAPPY, np.full(30, 0.1)])
    scaling = fit_scaling(
        Moments.of(rows[:7]) + Moments.of(rows[7:]), standardise=True, centre=True
    )
    expected = np.nan_to_num(StandardScaler().fit_transform(rows))
    assert_allclose(scaling.apply(rows + [0, 0, 0, 0, 5]), expected, atol=1e-8)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("store", [np.array, csr_array])
def test_rows_are_stored_as_in_training_however_they_come(sparse, store):
    options = {"standardise": False, "centre": False, "root": True, "unit_length": True}
    rows = store(X)
    scaled = fit_scaling(Moments.of(X), sparse=sparse, **options).apply(rows)
    assert issparse(scaled) == sparse and (dense(rows) == X).all()
    assert_allclose(dense(scaled), normalize(np.sign(X) * np.sqrt(np.abs(X))))
