import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad_vec
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from mvda.adaptation._principal_subspaces import (
    Geodesic,
    aligned_basis,
    disagreement,
    domain_bases,
    principal_directions,
)


def bases(seed, width, rank, count=2):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(count, width, rank)))[0]


def centred(seed, shape):
    rows = np.random.default_rng(seed).normal(size=shape)
    return rows - rows.mean(axis=0)


@pytest.mark.parametrize("shape", [(40, 8), (8, 40), (40, 30)])
def test_principal_directions_are_those_of_pca(shape):
    X = centred(0, shape)
    assert_allclose(principal_directions(X, 4), PCA(4).fit(X).components_.T, atol=1e-9)


@given(st.integers(0, 999), st.integers(1, 6))
def test_a_geodesic_joins_its_ends_at_constant_speed(seed, rank):
    first, second = bases(seed, 6, rank)
    path = Geodesic.between(first, second)
    assert_allclose(path.angles, subspace_angles(first, second)[::-1], atol=1e-7)
    for t in (0, 0.3, 1):
        basis = path.at(t)
        assert_allclose(basis.T @ basis, np.eye(rank), atol=1e-9)
        assert_allclose(subspace_angles(first, basis)[::-1], t * path.angles, atol=1e-7)
        assert_allclose(subspace_angles(second, basis)[::-1], (1 - t) * path.angles, atol=1e-7)


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_flow_kernel_is_the_integral_and_the_limit_of_many_steps(seed, rank):
    path = Geodesic.between(*bases(seed, 6, rank))
    integral = quad_vec(lambda t: path.at(t) @ path.at(t).T, 0, 1)[0]
    root, steps = path.kernel_root(), path.steps(300)
    assert_allclose(root @ root.T, integral, atol=1e-9)
    assert_allclose(steps @ steps.T, integral, atol=3e-3)


def test_alignment_is_the_least_squares_map_between_the_bases():
    source, target, (first, second) = centred(0, (30, 6)), centred(1, (20, 6)), bases(0, 6, 2)
    plain = aligned_basis(source, target, first, second, rescale=False)
    assert_allclose(plain, first @ np.linalg.lstsq(first, second)[0], atol=1e-12)
    rescaled = aligned_basis(source, target, first, second, rescale=True)
    assert (source @ rescaled).var() == pytest.approx((target @ second).var())


def test_orthogonal_subspaces_are_not_rescaled_into_noise():
    rows, basis = centred(0, (30, 6)), bases(0, 6, 4)[0]
    assert_allclose(aligned_basis(rows, rows, basis[:, :2], basis[:, 2:], True), 0, atol=1e-12)


def test_disagreement_is_the_mean_sine_of_the_widest_angles():
    source, target, joint = bases(0, 9, 4, count=3)
    widest = [subspace_angles(basis[:, :3], joint[:, :3]).max() for basis in (source, target)]
    assert disagreement([source, target], joint, 3) == pytest.approx(np.sin(widest).mean())


def test_auto_stops_where_the_subspaces_part():
    shared = np.r_[np.full(24, 30.0), np.ones(16)]
    source = centred(0, (900, 40)) * (shared + 5 * np.eye(40)[24] + 4 * np.eye(40)[26])
    target = centred(1, (900, 40)) * (shared + 5 * np.eye(40)[25] + 4 * np.eye(40)[26])
    assert domain_bases(source, target, "auto")[0].shape == (40, 25)
    assert domain_bases(source, source, "auto")[0].shape == (40, 40)
