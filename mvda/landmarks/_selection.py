"""Choosing landmarks among candidates that come in random order. Each returns positions."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from mvda._types import Array, Matrix, Seed
from mvda.data import ranks_within


def stratified(codes: Array, count: int, floor: int = 1) -> Array:
    """`floor` of each class first, then each class in proportion to its share.

    Any first part of the result is stratified too.
    """
    ranks = ranks_within(codes)
    turn = np.where(ranks < floor, ranks - floor, (ranks + 0.5) / np.bincount(codes)[codes])
    return np.argsort(turn, kind="stable")[:count]


def spread_out(rows: Matrix, count: int, random_state: Seed) -> Array:
    """k-means++ seeding: each landmark is likely to lie far from the earlier ones."""
    if count >= rows.shape[0]:
        return np.arange(rows.shape[0])
    return np.unique(kmeans_plusplus(rows, count, random_state=random_state, n_local_trials=1)[1])
