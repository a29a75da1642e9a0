import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import laplacian as scipy_laplacian
from scipy.spatial.distance import cdist

from mvda.adaptation._graph import diffused, laplacian, mutual_average, nearest, purity

ROWS = np.random.default_rng(0).normal(size=(30, 3))
RANKS = cdist(ROWS, ROWS).argsort(axis=1).argsort(axis=1)
LINKS = (RANKS >= 1) & (RANKS <= 4)


def test_the_laplacian_is_scipys_normalised_one():
    expected = scipy_laplacian((LINKS | LINKS.T).astype(float), normed=True)
    assert_allclose(laplacian(nearest(ROWS, 4)).toarray(), expected, atol=1e-12)


def test_diffusion_nears_its_fixed_point():
    joined = (LINKS & LINKS.T) + np.eye(30)
    expected = np.linalg.solve(np.eye(30) - joined / joined.sum(axis=1)[:, None] / 2, ROWS / 2)
    assert_allclose(diffused(ROWS, mutual_average(nearest(ROWS, 4)), 0.5), expected, atol=1e-5)


def test_purity_counts_neighbours_of_the_same_class():
    codes = np.arange(30) % 2
    assert purity(ROWS + 100 * codes[:, None], codes) == 1
    expected = (codes == codes[:, None])[(RANKS >= 1) & (RANKS <= 3)].mean()
    assert purity(ROWS, codes) == pytest.approx(expected)
