import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_wine, make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from mvda import adaptation as da
from mvda.adaptation import _discriminative
from mvda.adaptation._support_vectors import SupportVectors


def joint(**parameters):
    return da.JointAlignmentClassifier(n_landmarks=60, random_state=0, **parameters)


@pytest.mark.parametrize("offset, present", [(0, 2), (7, 3)])
def test_absent_classes_are_not_forced_on_the_target(offset, present):
    X, y = make_blobs(300, centers=[[0, 0], [7, 0], [0, 9], [12, 12]], random_state=1)
    target = 150 + np.flatnonzero(y[150:] < present)
    model = joint().fit(X[:150], y[:150], X[target] + offset)
    assert model.score(X[target] + offset, y[target]) > 0.95
    assert model.target_shares_[present:].sum() < 0.05


def test_another_class_mix_alone_does_not_move_the_target():
    X, y = load_breast_cancer(return_X_y=True)
    target = 1 + 2 * np.flatnonzero((y[1::2] == 0) | (np.arange(284) % 8 == 0))
    model = joint(scale=True).fit(X[::2], y[::2], X[target])
    as_source = model.decision_function(X[target], "source")
    assert_allclose(model.decision_function(X[target]), as_source, atol=0.15)


def test_a_rare_class_does_not_draw_in_the_others():
    X, y = load_breast_cancer(return_X_y=True)
    target = 1 + 2 * np.flatnonzero((y[1::2] == 0) | (np.arange(284) % 10 == 0))
    alone = joint(n_rounds=0).fit(X[::2], y[::2]).score(X[target], y[target])
    model = joint().fit(X[::2], y[::2], X[target])
    assert model.unadapted_weight_ > 0.4
    assert model.score(X[target], y[target]) > alone - 0.02


def test_the_unadapted_model_has_no_say_after_a_large_shift(domains):
    X, y, X_target, y_target = domains
    model = joint().fit(X, y, X_target + 50)
    assert model.unadapted_weight_ == 0
    assert model.score(X_target + 50, y_target) > 0.9


@pytest.mark.filterwarnings("ignore:.*wild cell")
def test_ageing_gas_sensors_with_another_mix_of_gases(data_dir):
    with np.load(data_dir / "gas.npz") as gas:
        X, y, X_target, y_target = gas["X1"], gas["y1"], gas["X2"][::2], gas["y2"][::2]
    model = da.JointAlignmentClassifier(n_landmarks=200, random_state=0)
    assert model.fit(X, y, X_target).score(X_target, y_target) > 0.83


@pytest.mark.parametrize(
    "model", [joint(), da.DiscriminativeLandmarkClassifier(C=1, random_state=0)]
)
def test_sample_weights(model, domains):
    X, y, X_target, _ = domains
    kept = (y != 0) & (np.arange(80) % 5 > 0)
    expected = model.fit(X[kept], y[kept], X_target).decision_function(X_target)
    model.fit(X, y, X_target, sample_weight=3.0 * kept)
    assert list(model.classes_) == [1, 2]
    assert np.corrcoef(model.decision_function(X_target), expected)[0, 1] > 0.999
    twice, contrary = np.vstack([X, X]), np.append(y == 0, y != 0)
    model.fit(twice, contrary, sample_weight=np.repeat([1, 0.05], 80))
    assert model.score(X, y == 0) > 0.9
    model.fit(twice, contrary, sample_weight=np.repeat([0.05, 1], 80))
    assert model.score(X, y != 0) > 0.9


@pytest.mark.parametrize("n_classes", [2, 4])
def test_support_vectors_score_as_scikit_learn_does(n_classes):
    X, y = make_blobs(80, centers=n_classes, cluster_std=4, random_state=0)
    svm = SVC(gamma=0.05).fit(X[:60], y[:60])
    assert_allclose(SupportVectors.of(svm).scores(X), svm.decision_function(X), atol=1e-8)


def test_columns_in_mixed_units_are_standardised():
    X, y = load_wine(return_X_y=True)
    X_target = X[1::2] * np.geomspace(0.1, 10, 13)
    model = joint().fit(X[::2], y[::2], X_target)
    assert model.scale_
    assert model.score(X_target, y[1::2]) > 0.9


def test_the_length_of_a_row_counts_in_few_dimensions():
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    assert joint().fit(X[:100], y[:100], X[100:] + 5).score(X[100:] + 5, y[100:]) > 0.95


def test_aligning_the_classes_follows_a_drift_that_centring_cannot():
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    X, X_target = rng.normal(0, 0.25, (2, 120, 2))
    X, X_target = X + np.outer(y, [2, 0]), X_target + np.outer(y, [0.5, 2])
    plain, aligned = (
        joint(**changes).fit(X, y, X_target).score(X_target, y)
        for changes in ({"n_rounds": 0, "smoothness": 0}, {})
    )
    assert aligned > max(0.95, plain)


def test_a_subsample_keeps_a_rare_class(domains):
    X, y, X_target, y_target = domains
    model = joint(max_samples=40, class_weight=None).fit(X, np.append(y[:-1], 3), X_target)
    probabilities = model.predict_proba(X_target)
    assert probabilities.shape == (80, 4)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X_target))
    assert model.score(X_target, y_target) > 0.9


def test_too_little_data_is_refused(domains):
    X, y, X_target, _ = domains
    with pytest.raises(ValueError, match="target has 3 sample"):
        joint().fit(X, y, X_target[:3])
    with pytest.raises(ValueError, match="All samples are the same"):
        joint().fit(np.ones((80, 2)), y)


def test_discriminative_landmarks_are_the_source_rows_like_the_target():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X, X_target = rng.normal(0, 0.2, (2, 80, 2)) + np.outer(y, [3, 0])
    X[40:, 1] += np.repeat([-4, 4], 20)
    model = da.DiscriminativeLandmarkClassifier().fit(X, y, X_target)
    assert np.mean(np.concatenate(model.landmarks_by_scale_) < 40) > 0.7
    assert_array_equal(
        model.source_landmarks_, np.unique(np.concatenate(model.landmarks_by_scale_))
    )
    assert len(model.scales_) == len(model.scale_weights_) == len(model.landmarks_by_scale_)
    assert model.scale_weights_.sum() == pytest.approx(1)
    assert model.predict(X_target[:0]).shape == (0,)


def test_without_landmarks_the_plain_flow_kernel_is_used(domains, monkeypatch):
    X, y, X_target, y_target = domains
    monkeypatch.setattr(_discriminative, "_SCALES", np.array([1e-6]))
    model = da.DiscriminativeLandmarkClassifier(2).fit(X, y, X_target)
    assert len(model.scales_) == len(model.source_landmarks_) == 0
    assert model.score(X_target, y_target) > 0.9


def test_stopping_short_warns(domains):
    with pytest.warns(ConvergenceWarning):
        da.DiscriminativeLandmarkClassifier(C=1, max_iter=1).fit(*domains[:3])
