"""Telling a shift of the measurements from another mix of the classes.

Both move the target's mean and spread, but only the first should be undone.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from mvda._types import Array
from mvda.adaptation._quadratic import redistribute
from mvda.landmarks import median_bandwidth, similarities

_STEPS = 5
_DIRECTIONS = 10
#: Another class mix is believed if it leaves less than this share of the discrepancy.
_EVIDENCE = 0.5
#: A discrepancy up to so many times that of sampling alone is no sign of a shift.
_CHANCE = 2.0


class Placement(NamedTuple):
    """The centred target, times `gain`, plus `offset`, lies like the source under some mix."""

    gain: Array
    offset: Array


def _class_averages(codes: Array) -> Array:
    """The matrix whose transpose takes rows to the mean of each class."""
    return np.eye(codes.max() + 1)[codes] / np.bincount(codes)


def place_target(
    source: Array,
    codes: Array,
    target: Array,
    displacement: Array,
    groups: Array,
    judged: tuple[Array, Array],
) -> Placement:
    """Give the target the mean and spread of the source, under a class mix that is estimated.

    Both domains are centred; `displacement` is how far the target's mean was from the source's.
    Columns of one group share a gain. Only the `judged` rows of each domain are compared.

    If some mix explains the target where it is, it stays there. Otherwise the shares
    that best match the kernel means depend on the placement, and it on them, so they
    alternate, from two starts: the target centred, and the target where it was.
    """
    averages = _class_averages(codes)
    means, squares = averages.T @ source, averages.T @ source**2
    spread = np.bincount(groups, np.mean(target**2, axis=0))
    source, target, members = (
        source[judged[0]],
        target[judged[1]],
        _class_averages(codes[judged[0]]),
    )
    top = randomized_svd(np.vstack([source, target]), _DIRECTIONS, n_iter=2, random_state=0)[2]
    basis = np.linalg.qr(np.vstack([means, displacement, top]).T)[0]
    known = source @ basis
    bandwidth = median_bandwidth(known) / 2
    gram = members.T @ similarities(known, known, bandwidth) @ members
    own_shares, edges = np.bincount(codes) / len(codes), np.array([0, len(gram)])

    def placed(shares: Array) -> Placement:
        offset = shares @ means
        wanted = np.bincount(groups, np.maximum(shares @ squares - offset**2, 0))
        return Placement(np.sqrt(wanted / np.where(spread > 0, spread, np.inf))[groups], offset)

    def matched(placement: Placement) -> tuple[float, Array]:
        """The squared discrepancy under the best shares, and those."""
        rows = target @ (placement.gain[:, None] * basis) + placement.offset @ basis
        linear = similarities(rows, known, bandwidth).mean(axis=0) @ members
        shares = redistribute(gram, linear, own_shares, edges, tol=1e-4, max_iter=100).x
        own = similarities(rows, rows, bandwidth).mean()
        return shares @ gram @ shares - 2 * shares @ linear + own, shares

    unmoved, best = Placement(np.ones(len(groups)), displacement), placed(own_shares)
    (as_given, mix), (centred, first) = matched(unmoved), matched(best)
    noise = (1 - mix @ gram @ mix) * (1 / len(target) + np.sum((members @ mix) ** 2))
    if as_given <= min(centred, _CHANCE * noise):
        return unmoved
    lowest = _EVIDENCE * centred
    for shares in (first, mix):
        for _ in range(_STEPS):
            discrepancy, shares = matched(placement := placed(shares))
            if discrepancy < lowest:
                best, lowest = placement, discrepancy
    return best
