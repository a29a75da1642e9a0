"""Putting the target where the source is, without undoing another mix of the classes.

Both a shift of the measurements and another mix move the target's mean and spread.
"""

import numpy as np

from mvda._types import Array
from mvda.statistics import (
    ColumnMeans,
    Correction,
    MixPrior,
    Moments,
    Spread,
    StratumSpreads,
    column_redundancy,
    matching,
    mix_from_means,
)

#: Drift mimics another class mix so strongly, for each class but one. From the moves of five
#: public studies: less than for `mvda.adapt`, which has other evidence on the mix.
_MIMICRY = 2


def place_target(source: Array, codes: Array, target: Array, groups: Array) -> Correction:
    """Return the map that gives the target the source's mean and spread, under an estimated mix.

    Both domains are in the source's scaling, and columns of one of the `groups` share a gain. The
    mix is expected halfway between the source's and an even one, since a lopsided source, such as
    a small hospital's, says little of the target's.
    """
    old, new = StratumSpreads.of_rows(source, np.eye(codes.max() + 1)[codes]), Moments.of(target)
    usual = (np.bincount(codes) / len(codes) + 1 / len(old.means)) / 2
    means = ColumnMeans.of(old, usual, new, column_redundancy(source - old.means[codes]))
    mix = mix_from_means([means], MixPrior.about(usual, _MIMICRY * (len(usual) - 1)))[0]
    given, wanted = (
        Spread(mean, np.bincount(groups, variance)[groups])
        for mean, variance in (Spread.of(new), old.mixed(mix))
    )
    return matching(given, wanted)
