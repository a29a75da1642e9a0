import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn import config_context

from mvda.landmarks import overlap
from mvda.landmarks._overlap import domain_overlap

RNG = np.random.default_rng(0)
SOURCE, TARGET = RNG.normal(size=(60, 5)), RNG.normal(0.3, 1.2, size=(50, 5))


def naive(candidate, source, target, scale):
    """The definition, with k scaled and shifted so that it neither underflows nor cancels."""
    distances = [cdist([candidate], x, "sqeuclidean")[0] for x in (source, target)]
    nearest = min(map(min, distances))
    s, t = (np.expm1((nearest - d) / (2 * scale**2)) for d in distances)
    with np.errstate(divide="ignore"):
        return np.exp(-((s.mean() - t.mean()) ** 2) / (2 * (s.var() + t.var())))


@pytest.mark.parametrize("scales", [[1, 3], [0.05, 0.3, 100, 1e4]])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        pytest.param(SOURCE, TARGET, id="plain"),
        pytest.param(SOURCE + 1e4, TARGET + 1e4, id="far from the origin"),
        pytest.param(SOURCE, TARGET + 1e4, id="far apart"),
        pytest.param(np.vstack([SOURCE, np.full(5, 1e6)]), TARGET, id="an outlier"),
        pytest.param(SOURCE * 1e-4, TARGET, id="a tight source"),
        pytest.param(np.full((9, 5), 0.3), TARGET, id="a constant source"),
    ],
)
def test_overlap_matches_its_definition(source, target, scales):
    candidates = np.vstack([source[:20], target[:20]])
    expected = [[naive(c, source, target, scale) for scale in scales] for c in candidates]
    with config_context(working_memory=0.01):
        assert_allclose(overlap(candidates, source, target, scales), expected, atol=5e-4)


@pytest.mark.parametrize("scale", [0.02, 0.3, 2])
def test_a_candidate_can_be_left_out_of_its_own_statistics(scale):
    both, rows = np.vstack([SOURCE, TARGET]), np.array([0, 59, 60, 109])
    expected = [
        naive(both[i], *np.split(np.delete(both, i, axis=0), [60 - (i < 60)]), scale) for i in rows
    ]
    result = domain_overlap(both[rows], SOURCE, TARGET, np.array([scale]), rows)
    assert_allclose(result.ravel(), expected, atol=1e-4)


def test_identical_points_overlap_fully():
    assert overlap([[1, 1]], np.ones((3, 2)), np.ones((2, 2)), 1).item() == 1


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="differ in width"):
        overlap(SOURCE[:, :2], SOURCE, TARGET, [1])
    with pytest.raises(ValueError, match="scales"):
        overlap(SOURCE, SOURCE, TARGET, [0])
