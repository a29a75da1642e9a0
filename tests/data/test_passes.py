import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context

from mvda import Views
from mvda._extras import import_extra
from mvda._parameters import check_option, check_positive
from mvda.data._passes import map_blocks, sum_blocks
from mvda.data._sample import draw_sample, ranks_within
from mvda.messages._phrases import listed

VALUES = np.random.default_rng(0).normal(size=(200, 2))
X = Views({"a": VALUES, "b": VALUES}).hide(0.4, 0)


@pytest.mark.parametrize("row_bytes", [1, 2**20])
def test_passes_give_what_the_whole_table_gives(row_bytes):
    def sums(block, weights, nothing):
        return {"sums": (weights @ block["a"], len(block) + (nothing or 0))}

    whole, weights = Views({"a": VALUES}), np.arange(200.0)
    total, count = sum_blocks(sums, whole, weights, None, row_bytes=row_bytes)["sums"]
    assert_allclose([*total, count], [*weights @ VALUES, 200])
    assert_array_equal(map_blocks(lambda x: 2 * x["a"], whole, row_bytes=row_bytes), 2 * VALUES)


def test_a_sample_does_not_depend_on_the_blocks_and_holds_rare_classes():
    codes = (np.arange(200) == 77).astype(int)
    sample = draw_sample(X, 10, 0, codes, per_class=1)
    with config_context(working_memory=0.01):
        assert_array_equal(draw_sample(X, 10, 0, codes, per_class=1).rows, sample.rows)
    assert 77 in sample.rows and len(sample.rows) <= 21
    assert sample.observed.sum(axis=0).min() >= 10
    assert_array_equal(sample.observed, X.observed[sample.rows])


def test_a_sample_is_uniform_over_the_rows_of_positive_weight():
    views, weights = Views([np.ones(10)]), np.arange(10.0)
    firsts = [draw_sample(views, 1, seed, weights=weights).rows[0] for seed in range(450)]
    counts = np.bincount(firsts)
    assert counts[0] == 0 and 25 < counts[1:].min() and counts.max() < 75


@given(st.lists(st.integers(0, 3)))
def test_ranks_count_earlier_entries_of_the_same_code(codes):
    expected = [codes[:i].count(code) for i, code in enumerate(codes)]
    assert ranks_within(np.array(codes, int)).tolist() == expected


def test_messages_shorten_lists_and_say_how_to_install():
    assert listed([np.int64(7), "7", 1, 2], most=2) == "7, '7' and 2 more"
    with pytest.raises(ImportError, match=r'needs absent\. .*pip install "\.\[plot\]"'):
        import_extra("absent.module", "plot")


@pytest.mark.parametrize("value", [0, -1, 1.5, True, "3", None, np.nan, np.inf, [1]])
def test_parameters_are_checked(value):
    with pytest.raises(ValueError, match="count must be a positive integer"):
        check_positive("count", value, integer=True)
    with pytest.raises(ValueError, match="kind must be one of 'a'"):
        check_option("kind", value, ("a",))
