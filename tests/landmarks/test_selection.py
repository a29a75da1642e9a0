import numpy as np
from hypothesis import given, strategies as st

from mvda.landmarks._selection import spread_out, stratified


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(4, 50))
def test_stratified_landmarks_hold_every_class_near_its_share(sizes, count):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    chosen = stratified(codes, count)
    counts = np.bincount(codes[chosen], minlength=len(sizes))
    assert len(set(chosen)) == min(count, len(codes)) and counts.min() >= 1
    assert np.abs(counts - len(chosen) * np.divide(sizes, len(codes))).max() < len(sizes)


def test_spread_out_landmarks_find_small_distant_clusters():
    rows = np.append(np.random.default_rng(0).random(200), [1e4, -1e4])[:, None]
    assert {200, 201} < set(spread_out(rows, 3, 0))
    assert len(spread_out(rows, 500, 0)) == 202
