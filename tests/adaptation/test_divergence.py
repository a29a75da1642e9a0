from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.tree import DecisionTreeClassifier

from mvda import MVLSVM, adaptation as da

X, X_NEW = np.random.default_rng(0).normal(size=(2, 200, 3))


def naive_mmd(first, second):
    within = [rbf_kernel(x, gamma=0.5)[~np.eye(len(x), dtype=bool)].mean() for x in (first, second)]
    return sum(within) - 2 * rbf_kernel(first, second, gamma=0.5).mean()


def test_mmd_and_its_p_value_agree_with_enumeration():
    rows = np.vstack([X[:5], X_NEW[:6] + 0.7])
    dealt = [naive_mmd(rows[list(c)], np.delete(rows, c, 0)) for c in combinations(range(11), 5)]
    result = da.mmd(
        rows[:5], rows[5:], n_permutations=5000, bandwidth=1, scale=False, random_state=0
    )
    assert result.statistic == pytest.approx(dealt[0])
    assert result.p_value == pytest.approx(np.mean(np.array(dealt) >= dealt[0]), abs=0.02)


def test_the_proxy_distance_nears_that_of_the_best_classifier():
    linear = LogisticRegression()
    distance = da.proxy_a_distance(X, X_NEW + [2, 0, 0], estimator=linear, random_state=0)
    assert distance == pytest.approx(2 * (1 - 2 * norm.cdf(-1)), abs=0.2)
    assert da.proxy_a_distance(X, X_NEW[:60], estimator=linear, random_state=0) < 0.4


def test_the_default_judge_sees_a_change_of_spread():
    assert da.proxy_a_distance(X[:80], 4 * X_NEW[:80], random_state=0) > 1.2


@pytest.mark.parametrize("storage", [np.asarray, csr_array])
def test_flipped_labels_show_in_the_joint_error_only(storage):
    arguments = LogisticRegression(), storage(X[:80]), X[:80, 0] > 0, X_NEW[:80]
    blind = da.adaptation_bound(*arguments, random_state=0)
    informed = da.adaptation_bound(*arguments, X_NEW[:80, 0] < 0, random_state=0)
    assert blind.joint_error is None and blind.bound < 0.35 and "left out" in str(blind)
    assert informed.joint_error > 0.8
    assert informed.bound == pytest.approx(blind.bound + informed.joint_error)


def opposite_diagonals(rng, shifted):
    """Two of 40 columns both follow the class in the source; in the target one opposes it."""
    y, X = np.arange(200) % 2, rng.normal(size=(200, 40))
    X[:, :2] = 0.3 * X[:, :2] + np.outer(2 * y - 1, [1, -1 if shifted else 1])
    return X, y


def interleaved_combs(rng, shifted):
    """The class alternates between 12 teeth, and the target lies between them."""
    teeth = rng.integers(12, size=200)
    X = (teeth + 0.5 * shifted + rng.uniform(0, 0.1, 200))[:, None] + 0.1 * shifted
    return X, teeth % 2


@pytest.mark.parametrize(
    "make, estimator",
    [(opposite_diagonals, LogisticRegression()), (interleaved_combs, DecisionTreeClassifier())],
)
def test_the_bound_sees_a_shift_that_only_the_estimator_feels(make, estimator):
    rng = np.random.default_rng(0)
    (source, y), (target, y_target) = make(rng, False), make(rng, True)
    error = 1 - estimator.fit(source, y).score(target, y_target)
    assert error > 0.35
    assert da.adaptation_bound(estimator, source, y, target, random_state=0).bound > error
    assert (
        da.adaptation_bound(estimator, source, y, make(rng, False)[0], random_state=0).bound < 0.2
    )


def test_settings_for_the_real_classes_do_not_stop_the_bound(domains, recwarn):
    weighted = LogisticRegression(class_weight={"a": 1, "b": 2, "c": 1})
    source, y, target, _ = domains
    assert da.adaptation_bound(weighted, source, np.array(list("abc"))[y], target).divergence == 2
    assert not recwarn
    with pytest.warns(UserWarning, match="rests on the other judges"):
        da.adaptation_bound(LinearDiscriminantAnalysis(n_components=2), source, y, target)


def test_views_with_holes(view_domains):
    source, y, target, y_target = view_domains
    result = da.adaptation_bound(MVLSVM(20), source, y, target, y_target, random_state=0)
    assert result.source_error < 0.15 and result.divergence > 1.8
    assert "says nothing" in str(da.AdaptationBound(0.1, 2.0, 0.0))
    assert da.mmd(source, target, n_permutations=99, random_state=0).p_value == 0.01


def test_bad_input():
    with pytest.raises(ValueError, match="no classifier"):
        da.adaptation_bound(Ridge(), X, X[:, 0], X_NEW)
    with pytest.raises(ValueError, match="none of which is in y"):
        da.adaptation_bound(LogisticRegression(), X, np.arange(200) % 2, X_NEW, ["0", "1"] * 100)
    with pytest.raises(ValueError, match="2 sample"):
        da.mmd(X, X_NEW[:2])
