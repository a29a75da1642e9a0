"""Stand-ins: rows that are like the samples, and of which none is a sample.

The samples are put in *fives* of near neighbours (microaggregation; Domingo-Ferrer and Mateo-Sanz
2002). A stand-in is the mean of a five, plus noise like that within all fives. The noise has a rank
of a fifth of the samples at most, so all stand-ins together do not span the samples. The seed is
no secret: with it a reader gets the means and the directions of the noise, and nothing more.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_random_state

from mvda._stored import stored
from mvda._types import Array, Matrix, Seed
from mvda.data import Views, ranks_within
from mvda.kernels import compare, squared_norms, unit_rows
from mvda.statistics import Moments, fit_scaling, signed_root

#: The number of subjects in a mean, and the fewest if the others lack the cell. Three is the
#: customary threshold in statistical disclosure control.
FIVE, FEWEST = 5, 3
#: The size of the noise, beside that of the samples about their fives' means. Measured by the
#: accuracy of kernel ridge regression on the stand-ins.
_SPREAD = 0.7
#: The highest rank of the noise, which bounds its cost.
_MOST_DIRECTIONS = 128
#: A member lies at most this many times as far from the centre as its five's median member. So
#: it makes up at most 0.3 of the squared length of a mean of five unrelated rows.
_FARTHEST = 1.3
#: Fives are sought among this many rows at a time, so that the cost is linear in the rows.
_MOST_COMPARED = 2000
#: From this width, rows are compared in single precision. They are never close to a tie.
_WIDE = 1000


@stored("StandInRows")
@dataclass
class StandInRows:
    """The stand-ins of one view, stored as the few vectors that they are made of."""

    #: For each stand-in, its row of `means`.
    fives: Array
    #: By five, and by direction of the noise. Both are in units of `unit`, from `centre`.
    means: Matrix
    directions: Array
    centre: Array
    unit: Array
    #: The columns in which no sample is negative.
    non_negative: Array
    #: Whether all of the above describe the square roots of the values.
    rooted: bool
    seed: int

    def take(self, numbers: Array) -> Matrix:
        """Return these stand-ins in the view's own units. They have no gaps."""
        rows = self.means[self.fives[numbers]]
        if issparse(rows):
            return rows
        draws = np.random.RandomState(self.seed).standard_normal(
            (numbers.max(initial=0) + 1, _MOST_DIRECTIONS)
        )
        # Of one length, or among many draws of a low rank some would point at a sample.
        rows = unit_rows(draws[numbers, : len(self.directions)]) @ self.directions + rows
        rows *= self.unit
        rows += self.centre
        np.maximum(rows, np.where(self.non_negative, 0, -np.inf), out=rows)
        return np.square(rows, out=rows) if self.rooted else rows


@dataclass
class Microaggregation:
    """Stand-ins, and how they came from the samples. Store its `rows` or `views`, never itself."""

    samples: Views
    #: For each view of features, all stand-ins. Each has values in every view.
    rows: dict[str, StandInRows]
    #: For each stand-in, the position of a member of its five, whose target it may take.
    sources: Array
    #: For each sample, the number of its five; -1 if it has no weight.
    fives: Array

    @cached_property
    def complete_views(self) -> Views:
        """The stand-ins with every view of features. Any first part of them is a fair sample."""
        numbers, tables = np.arange(len(self.sources)), {}
        for name, rows in self.rows.items():
            seen = np.ones(len(numbers), bool)
            tables[name] = replace(
                self.samples.table(name), values=rows.take(numbers), observed=seen
            )
        return Views.from_tables(tables, pd.RangeIndex(len(numbers)), False)

    @property
    def views(self) -> Views:
        """The stand-ins, each with only the views that its source has."""
        return self.complete_views.keep(
            {name: self.samples.table(name).observed[self.sources] for name in self.rows}
        )


def microaggregate(
    samples: Views,
    *,
    strata: Array | None = None,
    groups: Array | None = None,
    weights: Array | None = None,
    count: int | None = None,
    random_state: Seed = None,
) -> Microaggregation:
    """Return `count` stand-ins for coded views in memory; by default one for each sample.

    A five lies within one of the `strata`, and its members are of different `groups`. Both are
    numbers from 0 up. Samples without weight are left out, and all others count alike, since a
    heavy one would show. Precomputed views have no stand-ins.
    """
    rng = check_random_state(random_state)
    used = np.arange(len(samples)) if weights is None else np.flatnonzero(weights > 0)
    views = samples if len(used) == len(samples) else samples[used]
    subjects = subjects_of(np.arange(len(used)) if groups is None else groups[used])
    strata = pooled_strata(np.zeros(len(used), int) if strata is None else strata[used], subjects)
    names = [name for name, table in views.tables.items() if table.kind == "features"]
    parts = {name: _Standardised(views, name) for name in sorted(names)}
    fives = _find_fives(list(parts.values()), strata, subjects)

    shuffled = rng.permutation(len(used))
    turns = ranks_within(fives[shuffled]) + rng.random(fives.max() + 1)[fives[shuffled]]
    sources = np.resize(shuffled[np.argsort(turns)], count or len(used))
    signs = rng.randint(2, size=(_MOST_DIRECTIONS, len(used))).astype(np.int8) * 2 - 1
    seed = int(rng.randint(2**31 - 1))
    summaries = {name: part.summary(fives, strata, subjects, signs) for name, part in parts.items()}
    stratum_of = np.zeros(fives.max() + 1, int)
    stratum_of[fives] = strata
    donors = _donors(summaries, stratum_of)
    rows = {
        name: parts[name].stand_ins(summaries[name], donors[name][fives[sources]], seed)
        for name in names
    }
    all_fives = np.full(len(samples), -1)
    all_fives[used] = fives
    return Microaggregation(samples, rows, used[sources], all_fives)


def subjects_of(groups: Array) -> Array:
    """Return each row's subject, from 0 up. Under five groups are taken for sites, not people."""
    subjects = np.unique(groups, return_inverse=True)[1]
    return subjects if subjects.max(initial=0) + 1 >= FIVE else np.arange(len(groups))


def pooled_strata(strata: Array, subjects: Array) -> Array:
    """Return the strata, with those of under five subjects merged.

    If together they still have too few, they join the largest. To leave them out would not hide
    them: their sum is the difference between that of all rows and those of the other strata.
    """
    sizes = np.bincount(np.unique(np.stack([strata, subjects]), axis=1)[0])
    if not (tiny := sizes[strata] < FIVE).any():
        return strata
    enough = len(np.unique(subjects[tiny])) >= FIVE
    return np.where(tiny, strata[tiny].min() if enough else sizes.argmax(), strata)


@dataclass
class _Summary:
    """What may be told of one view's samples."""

    means: Matrix
    directions: Array
    #: The fives in which enough members have the view.
    known: Array


class _Standardised:
    """The rows that have one view: centred and scaled unless sparse, and with zeros for gaps."""

    def __init__(self, views: Views, name: str) -> None:
        self.rows, values = views.observed_rows(name)
        self.seen, self.sparse = views.table(name).observed, issparse(values)
        self.gaps, self.rooted, self.non_negative = None, False, np.zeros(0, bool)
        if self.sparse:
            self.points, self.centre, self.unit = values.astype(float), np.zeros(0), np.zeros(0)
            return
        moments = Moments.of(values)
        self.non_negative = np.fmin.reduce(values, initial=0) >= 0
        # Normal noise suits counts and concentrations only after a root.
        skewed = np.sqrt(moments.variance) > moments.mean / 2
        self.rooted = bool(self.non_negative.all() and skewed.mean() > 0.5)
        if self.rooted:
            values = signed_root(values)
            moments = Moments.of(values)
        if (moments.count < len(values)).any():
            self.gaps = np.isnan(values)
        sources = views.table(name).sources
        scaling = fit_scaling(moments, standardise=True, centre=True, sources=sources)
        self.points = scaling.apply(values, np.float32 if len(sources) >= _WIDE else np.float64)
        self.centre = np.where(moments.count >= FEWEST, moments.mean, 0)
        self.unit = np.divide(1, scaling.factor, np.zeros(len(sources)), where=scaling.factor > 0)
        self.unit *= moments.count >= FEWEST

    @cached_property
    def squares(self) -> Array:
        return squared_norms(self.points)

    def add_distances(self, rows: Array, total: Array) -> None:
        """Add the squared distances among these rising rows of all, on a scale common to views.

        A row that lacks the view is as far from one that has it as unrelated rows are.
        """
        seen = self.seen[rows]
        points = self.points[self.rows.searchsorted(rows[seen])]
        distances = compare(points, points, "squared_euclidean")
        distances /= self.squares.sum() / max(len(self.rows), 1) or 1
        if seen.all():
            total += distances
        else:
            total += 2 * (seen[:, None] != seen)
            total[np.ix_(seen, seen)] += distances

    def summary(self, fives: Array, strata: Array, subjects: Array, signs: Array) -> _Summary:
        """Return the means of the fives, and random mixtures of the rows' residuals."""
        n_fives, dtype = fives.max() + 1, self.points.dtype
        fives, strata, subjects = fives[self.rows], strata[self.rows], subjects[self.rows]
        pairs = np.unique(fives * len(self.seen) + subjects, return_inverse=True)[1]
        shares = (1 / np.bincount(pairs)[pairs]).astype(dtype)  # a subject counts once
        members = _indicator(fives, n_fives, shares)
        sizes = members.sum(axis=1)
        pulled = _shrinkage(self.squares, fives).astype(dtype)
        sums = _indicator(fives, n_fives, shares * pulled) @ self.points
        known = sizes > FEWEST - 0.5
        if self.sparse:  # a cell that only one member has would show that member's pattern
            shared = (members @ (self.points != 0).astype(dtype)) > 1.5
            means = csr_array(sums.multiply(shared).multiply((known / sizes.clip(1))[:, None]))
            return _Summary(means, np.zeros((0, 0)), known)
        counts = sizes[:, None] if self.gaps is None else members @ ~self.gaps
        means = sums / counts.clip(1) * (enough := counts > FEWEST - 0.5)

        residuals = self.points * pulled[:, None]
        residuals -= means[fives]
        if self.gaps is not None:
            residuals[self.gaps] = 0
        weights = known[fives] * _shrinkage(squared_norms(residuals), np.zeros_like(fives))
        # Two less, since among very few samples a mixture is too like one of them.
        rank = int(np.clip(self._n_distinct(subjects) / FIVE - 2, 0, _MOST_DIRECTIONS))
        weights *= _SPREAD / (np.count_nonzero(weights) or 1) ** 0.5
        directions = (signs[:rank, self.rows] * weights).astype(dtype) @ residuals

        # Each stratum keeps its mean. Else the difference would be what was taken off an outlier.
        strata = np.unique(pooled_strata(strata, subjects), return_inverse=True)[1]
        by_stratum = _indicator(strata, strata.max(initial=0) + 1, np.ones(len(strata), dtype))
        stratum_of = np.zeros(n_fives, int)
        stratum_of[fives] = strata
        cells = by_stratum.sum(axis=1)[:, None] if self.gaps is None else by_stratum @ ~self.gaps
        wanted = (by_stratum @ self.points) / cells.clip(1) * (cells >= FEWEST)
        means = np.where(enough, means, wanted[stratum_of])
        tally = by_stratum @ _indicator(fives, n_fives, np.ones(len(fives), dtype)).T
        means += (wanted - tally @ means / tally.sum(axis=1).clip(1)[:, None])[stratum_of]
        return _Summary(means, directions, known)

    def _n_distinct(self, subjects: Array) -> float:
        """Return the number of rows, counting a subject's further ones by how much they differ."""
        subjects = np.unique(subjects, return_inverse=True)[1]
        if len(sizes := np.bincount(subjects)) == len(subjects):
            return len(subjects)
        between = squared_norms(
            _indicator(subjects, len(sizes), sizes[subjects] ** -0.5) @ self.points
        )
        within = 1 - between.sum() / (self.squares.sum() or 1)
        return len(sizes) + (len(subjects) - len(sizes)) * within

    def stand_ins(self, summary: _Summary, fives: Array, seed: int) -> StandInRows:
        needed, fives = np.unique(fives, return_inverse=True)
        means = summary.means[needed]
        return StandInRows(
            fives.astype(np.int32),
            means if self.sparse else means.astype(np.float32),
            summary.directions.astype(np.float32),
            self.centre,
            self.unit,
            self.non_negative,
            self.rooted,
            seed,
        )


def _indicator(codes: Array, count: int, values: Array) -> Matrix:
    """Return the matrix that adds up the rows of each code, times their `values`."""
    return csr_array((values, (codes, np.arange(len(codes)))), (count, len(codes)))


def _shrinkage(squares: Array, codes: Array) -> Array:
    """Return the factors that leave no row much longer than the median one of its code."""
    most = _FARTHEST**2 * pd.Series(squares).groupby(codes).transform("median").to_numpy(float)
    return np.sqrt(np.divide(most, squares, np.ones(len(most)), where=squares > most))


def _find_fives(parts: list[_Standardised], strata: Array, subjects: Array) -> Array:
    """Return the number of each row's five."""
    fives, count = np.zeros(len(strata), int), 0
    for stratum in np.unique(strata):
        own = np.flatnonzero(strata == stratum)
        # A subject's rows go to the pieces in turn, so each piece has many subjects.
        own, n_pieces = (
            own[np.argsort(subjects[own], kind="stable")],
            -(-len(own) // _MOST_COMPARED),
        )
        for rows in (np.sort(own[start::n_pieces]) for start in range(n_pieces)):
            distances = np.zeros((len(rows),) * 2)
            for part in parts:
                part.add_distances(rows, distances)
            # Rounded, so that the order of the columns does not decide among equal distances.
            fives[rows] = count + _partition(distances.round(7, distances), subjects[rows])
            count = fives.max() + 1
    return fives


def _partition(distances: Array, subjects: Array) -> Array:
    """Return each row's five. The remotest free row takes its nearest free ones of other subjects.

    The rows that are left over join the five of their nearest neighbour.
    """
    fives, count = np.full(len(subjects), -1), 0
    for row in np.argsort(-distances.mean(axis=1).round(5), kind="stable"):
        if fives[row] >= 0:
            continue
        free, members = np.where(fives < 0, distances[row], np.inf), [row]
        while len(members) < FIVE:
            free[subjects == subjects[members[-1]]] = np.inf
            if free[nearest := free.argmin()] == np.inf:
                break
            members.append(nearest)
        if len(members) < FIVE:
            break
        fives[members], count = count, count + 1
    if not count:
        return np.zeros_like(fives)
    left = fives < 0
    fives[left] = fives[~left][distances[np.ix_(left, ~left)].argmin(axis=1)]
    return fives


def _donors(summaries: dict[str, _Summary], strata: Array) -> dict[str, Array]:
    """Return for each view and five, itself if it has the view, or else the nearest that has."""
    own = np.arange(len(strata))
    donors = dict.fromkeys(summaries, own)
    for name, summary in summaries.items():
        if summary.known.all() or not summary.known.any():
            continue
        lacking, having = own[~summary.known], own[summary.known]
        distances = 1e6 * (strata[lacking, None] != strata[having])
        for other in summaries.values():
            apart = compare(other.means[lacking], other.means[having], "squared_euclidean")
            distances += other.known[lacking, None] * apart / (apart.mean() or 1)
        donors[name] = own.copy()
        donors[name][lacking] = having[distances.round(5).argmin(axis=1)]
    return donors
