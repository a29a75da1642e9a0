import numpy as np
import pytest
from scipy.sparse import csr_array

import mvda
from mvda.kernels import dense
from mvda.landmarks._stand_ins import microaggregate, pooled_strata


def likeness(vectors, rows):
    """The highest correlation of any vector with any row."""
    vectors = dense(vectors)
    vectors = vectors[np.ptp(vectors, axis=1) > 0]
    return np.abs(np.corrcoef(vectors, rows)[: len(vectors), len(vectors) :]).max()


def wide(n=60):
    return np.random.default_rng(0).normal(size=(n, 600))


def test_neither_an_outlier_nor_a_tiny_class_shows():
    X, strata = wide(), np.r_[2, 3, 3, np.arange(57) % 2]
    X[5] *= 4
    rows = microaggregate(mvda.Views([X]), strata=strata, random_state=0).rows["view0"]
    assert likeness(np.vstack([rows.take(np.arange(60)), rows.means, rows.directions]), X) < 0.7


def test_stand_ins_do_not_span_the_samples():
    made = microaggregate(mvda.Views([wide()]), count=200, random_state=0).views["view0"]
    assert np.linalg.matrix_rank(made, 1e-3) <= 2 * 60 // 5 + 1


def test_the_repeated_rows_of_a_subject_count_once():
    subjects, groups = wide(20), np.repeat(np.arange(20), 6)
    X = subjects[groups] + 0.05 * wide(120)[::-1]
    made = microaggregate(mvda.Views([X]), groups=groups, random_state=0)
    assert all(len(set(groups[made.fives == five])) >= 5 for five in set(made.fives))
    assert likeness(made.views["view0"], subjects) < 0.7


def test_a_sparse_cell_that_one_member_has_is_dropped():
    X = (wide() > 1.3) * 1.0
    made = microaggregate(mvda.Views([csr_array(X)]), random_state=0)
    for row, source in zip(made.views["view0"].toarray(), made.sources, strict=True):
        members = X[made.fives == made.fives[source]]
        np.testing.assert_array_equal(row > 0, members.sum(axis=0) > 1)


def test_missing_views_and_gaps():
    X = wide(100)
    X[np.random.default_rng(1).random(X.shape) < 0.2] = np.nan
    views = mvda.Views({"a": X[:, :300], "b": X[:, 300:]}).hide(0.5, random_state=0)
    made = microaggregate(views, strata=np.arange(100) % 3, random_state=0)
    np.testing.assert_array_equal(made.views.observed, views.observed[made.sources])
    assert likeness(made.complete_views["a"], np.nan_to_num(X[:, :300])) < 0.7


@pytest.mark.parametrize("transform", [np.positive, np.exp])
def test_stand_ins_are_like_the_samples_of_their_stratum(transform):
    strata = np.arange(600) % 2
    X = transform(np.random.default_rng(0).normal(size=(600, 3)) / 2 + 2 * strata[:, None])
    made = microaggregate(mvda.Views([X]), strata=strata, random_state=0)
    for stratum in (0, 1):
        own, real = made.views["view0"][strata[made.sources] == stratum], X[strata == stratum]
        np.testing.assert_allclose(own.mean(axis=0), real.mean(axis=0), atol=0.15 * real.std())
        np.testing.assert_allclose(own.std(axis=0), real.std(axis=0), rtol=0.25)


def test_a_sample_without_weight_is_left_out():
    X, weights = wide(), np.arange(60) >= 10
    left_out = microaggregate(mvda.Views([X]), weights=weights, random_state=0)
    absent = microaggregate(mvda.Views([X[10:]]), random_state=0)
    np.testing.assert_allclose(left_out.views["view0"], absent.views["view0"])


def test_tiny_strata_are_pooled():
    def pooled(sizes):
        strata = np.repeat(np.arange(len(sizes)), sizes)
        return np.bincount(pooled_strata(strata, np.arange(len(strata)))).tolist()

    assert pooled([2, 6, 9]) == [0, 6, 11]
    assert pooled([2, 6, 3]) == [5, 6]
