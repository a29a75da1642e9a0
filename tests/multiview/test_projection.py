import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, scale

from mvda import MVLSVM, LandmarkProjection, Precomputed, Views, kernels
from mvda.adaptation import SubspaceAlignment
from mvda.datasets import make_views

FULL, Y = make_views(60, (4, 3), noise=0.1, random_state=0)
X = FULL.hide(0.3, random_state=0)
A = FULL["view0"]


def project(views, n_landmarks=10, **options):
    return LandmarkProjection(n_landmarks, random_state=0, **options).fit_transform(views, Y)


@pytest.mark.parametrize("store", [np.asarray, csr_array])
@pytest.mark.parametrize("kernel", kernels.__all__)
def test_with_all_rows_as_landmarks_products_are_the_centred_kernel(kernel, store):
    rows, bandwidth = np.abs(A), () if kernel in ("linear", "cosine") else (2,)
    features = project(store(rows), 60, kernel=kernel, bandwidth=2, scale=False, selection="random")
    expected = KernelCenterer().fit_transform(getattr(kernels, kernel)(rows, rows, *bandwidth))
    assert_allclose(features @ features.T, expected, atol=1e-5)


def test_raw_features_are_similarities_at_the_median_distance():
    model = LandmarkProjection(60, kernel={"view1": "linear"}, whiten=False, selection="random")
    features, rows = model.fit_transform(FULL), scale(A)
    assert model.bandwidths_["view0"] == pytest.approx(np.median(pdist(rows)), rel=1e-3)
    landmarks = rows[model.landmark_indices_["view0"]]
    expected = np.exp(-cdist(rows, landmarks, "sqeuclidean") / 2 / model.bandwidths_["view0"] ** 2)
    assert_allclose(features[:, model.view_slices_["view0"]], expected - expected.mean(axis=0))
    assert model.get_feature_names_out()[[0, 60]].tolist() == ["view0_0", "view1_0"]


@pytest.mark.parametrize("selection", ["uniform", "stratified", "k-means++"])
@pytest.mark.parametrize("reconstruction", ["covariance", "published", "mean"])
def test_missing_blocks_are_filled_from_landmarks_that_have_the_view(selection, reconstruction):
    model = LandmarkProjection(
        9, selection=selection, reconstruction=reconstruction, random_state=0
    )
    assert_allclose(model.fit_transform(X, Y), model.fit(X, Y).transform(X), atol=1e-9)
    for rows, seen in zip(model.landmark_indices_.values(), X.observed.T, strict=True):
        assert len(set(rows)) == 9 and seen[rows].all()
    true, guess = model.transform(FULL), model.transform(FULL.select("view0"))
    kept, lost = model.view_slices_.values()
    assert_array_equal(guess[:, kept], true[:, kept])
    if reconstruction == "mean":
        assert not guess[:, lost].any()
    else:
        assert np.linalg.norm((guess - true)[:, lost]) < 0.7 * np.linalg.norm(true[:, lost])


def test_rare_classes_and_rare_complete_samples_are_found():
    rows = np.arange(5000)
    values, rare = np.random.default_rng(0).normal(size=5000), rows % 1700 == 0
    views = Views([values, values], observed=np.c_[rare | (rows % 2 == 0), rare | (rows % 2 == 1)])
    with pytest.warns(UserWarning, match="Only 3 samples have every view"):
        published = LandmarkProjection(5, reconstruction="published", random_state=0).fit(views)
    assert sorted(published.landmark_indices_["view1"]) == [0, 1700, 3400]
    stratified = LandmarkProjection(5, selection="stratified", random_state=0).fit(views, rows == 7)
    assert 7 in stratified.landmark_indices_["view1"]


@pytest.mark.parametrize(
    ("kernel", "offset", "unit"),
    [("linear", 1e4, 1), ("laplacian", 1e4, 1), ("gaussian", 0, 1e-25), ("gaussian", 0, 1e25)],
)
def test_unscaled_single_precision_holds_in_any_unit(kernel, offset, unit):
    single = (offset + unit * A).astype(np.float32)
    features = project(single, kernel=kernel, scale=False)
    expected = project((single.astype(float) - offset) / unit, kernel=kernel, scale=False)
    assert features.dtype == np.float32
    assert_allclose(
        pdist(features) / (unit if kernel == "linear" else 1), pdist(expected), atol=1e-3
    )


@pytest.mark.parametrize("kind", ["kernel", "distance"])
def test_a_precomputed_view_survives_splitting_and_missing_rows(kind):
    matrix = kernels.gaussian(A, A, 2) if kind == "kernel" else cdist(A, A)
    seen = X.observed[:, 0]
    given = Precomputed(np.where(np.outer(seen, seen), matrix, np.nan), kind)
    model = LandmarkProjection(10, bandwidth=2, scale=False, selection="random", random_state=0)
    expected = model.fit(X[20:]).transform(X[:20])
    views = Views({"view0": given, "view1": X["view1"]})
    model.set_params(kernel={"view0": "precomputed"})
    assert_allclose(model.fit(views[20:]).transform(views[:20]), expected, atol=1e-7)


def test_a_precomputed_table_is_matched_by_ids_on_both_axes():
    ids = [f"s{i:03}" for i in range(60)]
    table = pd.DataFrame(cdist(A, A), ids, ids)
    model = LandmarkProjection(10, random_state=0).fit(Precomputed(table.iloc[:, ::-1], "distance"))
    assert_allclose(
        model.transform(Precomputed(table[:5], "distance")),
        project(A, scale=False, selection="random")[:5],
    )


SQUARE = cdist(A, A)


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        (X, {"n_landmarks": 0}, "n_landmarks"),
        (X, {"selection": "best"}, "selection"),
        (X, {"bandwidth": {"view1": -1}}, "bandwidth of view 'view1'"),
        (X, {"kernel": {"typo": "linear"}}, "'typo'"),
        (X, {"kernel": ["linear"]}, "1 entries for 2 views"),
        (X, {"kernel": "chi_squared"}, "'view0' has negative"),
        (X, {"kernel": "precomputed"}, "Wrap view 'view0'"),
        (FULL.hide(1, 0), {"reconstruction": "published"}, "found none"),
        ([A] * 200, {"n_landmarks": 60}, "at most 50"),
        ([Precomputed(SQUARE, "distance")], {"kernel": "linear"}, "holds distances"),
        ([Precomputed(SQUARE[:, :9])], {}, "a column for each training sample"),
        ([Precomputed(SQUARE[::-1])], {}, "not symmetric"),
        ([Precomputed(np.where(SQUARE, SQUARE, np.nan))], {}, "has NaN between"),
    ],
)
def test_bad_settings_are_named(views, options, message):
    with pytest.raises(ValueError, match=message):
        project(views, **options)


@pytest.mark.parametrize("step", [LandmarkProjection(10, random_state=0), SubspaceAlignment()])
def test_pandas_output_keeps_the_ids_that_the_next_step_matches_labels_by(step):
    views, labels = make_views(60, class_sep=4, random_state=0)
    ids = 2 * np.arange(60)
    views = Views({name: views[name] for name in views.names}, ids=ids)
    model = make_pipeline(step, MVLSVM(10, random_state=0))
    expected = model.fit(views, labels).decision_function(views)
    model.set_output(transform="pandas").fit(views, pd.Series(labels, ids))
    assert_allclose(model.decision_function(views), expected, atol=1e-6)
    assert model[0].transform(views).index.tolist() == ids.tolist()
