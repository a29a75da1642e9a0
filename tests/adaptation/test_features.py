import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize, scale

from mvda import adaptation as da
from mvda.adaptation import _landmark_alignment
from mvda.landmarks import overlap

RNG = np.random.default_rng(0)
X, X_TARGET = RNG.normal(size=(40, 5)) @ RNG.normal(size=(5, 5)), RNG.normal(3, 2, size=(30, 5))


def on_sphere(rows):
    rows = rows - rows.mean(axis=0)
    height = np.sqrt((rows**2).sum(axis=1).mean()) * 4 / 5
    return normalize(np.column_stack([rows, np.full(len(rows), height)]))


def test_subspace_alignment_follows_its_formula():
    source, target = PCA(2).fit(X), PCA(2).fit(X_TARGET)
    adapter = da.SubspaceAlignment(2, rescale=False)
    expected = source.transform(X) @ source.components_ @ target.components_.T
    assert_allclose(adapter.fit_transform(X, X_target=X_TARGET), expected, atol=1e-9)
    assert_allclose(adapter.transform(X_TARGET), target.transform(X_TARGET), atol=1e-9)


@pytest.mark.parametrize("onto, rows", [("source", X), ("target", X_TARGET)])
def test_projection_is_pca_of_one_domain(onto, rows):
    adapter = da.SubspaceProjection(2, onto=onto, scale=True).fit(X, X_target=X_TARGET)
    expected = PCA(2).fit(scale(rows)).transform(scale(X_TARGET))
    assert_allclose(adapter.transform(X_TARGET), expected, atol=1e-9)


def test_a_weight_counts_as_so_many_copies():
    counts = np.arange(40) % 3
    weighted = da.SubspaceAlignment(2, scale=True).fit(X, None, X_TARGET, sample_weight=counts)
    repeated = da.SubspaceAlignment(2, scale=True).fit(X.repeat(counts, 0), X_target=X_TARGET)
    assert_allclose(weighted.transform(X, "source"), repeated.transform(X, "source"), atol=1e-9)
    adapter = da.LandmarkAlignment(2, selection="all")
    features = adapter.fit_transform(X, None, X_TARGET, sample_weight=counts)
    assert_allclose(counts @ features, 0, atol=1e-9)
    assert counts[adapter.source_landmarks_].all()


@pytest.mark.parametrize("adapter", [da.GeodesicFlowKernel(2), da.LandmarkAlignment(4)])
def test_pandas_output_keeps_ids_and_names_the_features(adapter):
    source, target = (pd.DataFrame(x).rename(index="s{}".format) for x in (X, X_TARGET))
    adapter.set_output(transform="pandas")
    for frame, given in [
        (adapter.fit_transform({"a": source}, X_target={"a": target}), source),
        (adapter.transform({"a": target}), target),
    ]:
        assert list(frame.index) == list(given.index)
        assert list(frame) == list(adapter.get_feature_names_out())
        assert frame.columns[3] == f"{type(adapter).__name__.lower()}3"


def test_uniform_is_another_word_for_random():
    first, second = (
        da.LandmarkAlignment(2, n_landmarks=9, selection=word, random_state=0).fit_transform(X)
        for word in ("random", "uniform")
    )
    assert_allclose(first, second, atol=1e-10)


def test_many_subspaces_approach_the_kernel():
    kernel, steps = (
        pdist(adapter.fit_transform(X, X_target=X_TARGET))
        for adapter in (da.GeodesicFlowKernel(2), da.GeodesicFlowSubspaces(2, n_steps=500))
    )
    assert_allclose(steps, kernel, rtol=0.01)


def test_landmark_alignment_is_subspace_alignment_of_the_similarities():
    adapter = da.LandmarkAlignment(3, n_landmarks=12, random_state=0).fit(X, X_target=X_TARGET)
    source, target = on_sphere(X), on_sphere(X_TARGET)
    landmarks = np.vstack([source[adapter.source_landmarks_], target[adapter.target_landmarks_]])
    bandwidth = np.median(pdist(np.vstack([source, target])))
    features = [np.exp(-((cdist(x, landmarks) / bandwidth) ** 2) / 2) for x in (source, target)]
    expected = da.SubspaceAlignment(3).fit_transform(features[0], X_target=features[1])
    assert_allclose(adapter.transform(X, domain="source"), expected, atol=1e-7)


def test_landmarks_are_the_rows_of_highest_overlap_without_themselves():
    every = da.LandmarkAlignment(2, selection="all").fit(X, X_target=X_TARGET)
    source, target = on_sphere(X), on_sphere(X_TARGET)
    expected = overlap(source[:1], source[1:], target, every.landmark_scales_[:1])
    assert every.landmark_overlaps_[0] == pytest.approx(expected.item(), abs=1e-4)
    threshold = np.sort(every.landmark_overlaps_)[-20]
    best = da.LandmarkAlignment(2, threshold=threshold).fit(X, X_target=X_TARGET)
    chosen = np.append(best.source_landmarks_, 40 + best.target_landmarks_)
    assert_array_equal(chosen, np.flatnonzero(every.landmark_overlaps_ >= threshold))


def test_landmarks_of_a_subsample_are_numbered_as_in_the_input(monkeypatch):
    monkeypatch.setattr(_landmark_alignment, "_MAX_ROWS", 15)
    adapter = da.LandmarkAlignment(
        2, n_landmarks=9, selection="random", bandwidth=1, random_state=0
    )
    adapter.fit(X, X_target=X_TARGET)
    rows = [
        (X - X.mean(0))[adapter.source_landmarks_],
        (X_TARGET - X_TARGET.mean(0))[adapter.target_landmarks_],
    ]
    assert_allclose(normalize(adapter.landmarks_[:, :-1]), normalize(np.vstack(rows)))


@pytest.mark.parametrize(
    "adapter, message",
    [
        (da.SubspaceAlignment(6), "too many components.*5 direction"),
        (da.LandmarkAlignment(30), "too many components: the target, with 30 sample"),
        (da.SubspaceAlignment("most"), "n_components"),
        (da.SubspaceAlignment(0), "n_components"),
        (da.SubspaceProjection(onto="both"), "onto"),
        (da.GeodesicFlowSubspaces(n_steps=1), "n_steps"),
        (da.LandmarkAlignment(threshold=1.5), "Lower the threshold"),
    ],
)
def test_bad_parameters(adapter, message):
    with pytest.raises(ValueError, match=message):
        adapter.fit(X, X_target=X_TARGET)
