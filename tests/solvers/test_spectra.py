import numpy as np
import pytest
from numpy.testing import assert_allclose

from mvda.solvers._spectra import top_eigenpairs, whitener

BASIS = np.linalg.qr(np.random.default_rng(0).normal(size=(80, 80)))[0]
VALUES = 0.7 ** np.arange(80)


@pytest.mark.parametrize("exact_up_to", [10, 1000])
def test_the_top_eigenpairs_are_found_either_way(exact_up_to, monkeypatch):
    monkeypatch.setattr("mvda.solvers._spectra._EXACT_UP_TO", exact_up_to)
    signed = np.append(VALUES[:-1], -2)
    values, vectors = top_eigenpairs(BASIS * signed @ BASIS.T, 5)
    assert_allclose(values, VALUES[:5])
    assert_allclose(np.abs(vectors), np.abs(BASIS[:, :5]), atol=1e-8)


def test_whitening_reproduces_a_singular_kernel():
    gram = BASIS[:, :4] * VALUES[:4] @ BASIS[:, :4].T
    features = gram @ whitener(gram)
    assert features.shape == (80, 4)
    assert_allclose(features @ features.T, gram, atol=1e-12)
    assert not whitener(np.zeros((3, 3))).any()
