"""Fitting the planned kernel experts on all rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from mvda._types import Array
from mvda.data import Views, float_type, map_blocks, rows_with
from mvda.kernels import add_submatrix, compare, row_blocks, threaded
from mvda.landmarks import FIVE, Landmarks, Microaggregation, make_landmarks, refuse_asymmetric
from mvda.learner._labelled import Labelled
from mvda.learner._training import Training
from mvda.learner.experts._expert import Candidate
from mvda.learner.experts.kernel._expert import JointKernel, KeptLandmarks, KernelExpert, ScaledView
from mvda.learner.experts.kernel._plans import (
    KernelPlan,
    ScalingPlan,
    cross_fitted,
    held_out_outputs,
    least_precision,
)
from mvda.learner.experts.kernel._products import WIDE, wide_precision
from mvda.learner.experts.kernel._transfer import transferred
from mvda.learner.experts.kernel._tuning import Tuner
from mvda.solvers import RegressionSums, RidgeFit, exact_ridge, kernel_spread, landmark_ridge

#: An exact fit moves to at most this many stand-ins. Moving then costs less than fitting.
_MOST_STAND_INS = 2000
#: On wide rows a kernel is so nearly linear that it needs no more stand-ins than their rank, two
#: for each five. It gets more while they fit in this many cells.
_CHEAP_CELLS = 2**20
#: An exact fit of more rows than this takes single precision if it may, which halves its time.
_MANY_ROWS = 500
#: Narrow rows are compared this many at a time, so that the results stay in the cache.
_BLOCK_ROWS = 128
#: With more rows than landmarks, groups or sites are held out in this many folds.
_GROUP_FOLDS = 3
#: The sums of one pass. Experts beyond that wait for the next one.
_PASS_BYTES = 2**26
#: Sums are noisy to about this many machine epsilons of their diagonal, over √blocks.
_SUM_NOISE = 250


class Kernels:
    """The kind of expert that "kernel" names."""

    def fit_all(self, training: Training, rivals: Sequence[Candidate]) -> list[Candidate]:
        """Tune and fit. Kernels come first in a contest, so there are no rivals to beat."""
        plans = Tuner(training).plan()
        small = [plan for plan in plans if training.all_are_landmarks(plan.view_names)]
        large = [plan for plan in plans if not training.all_are_landmarks(plan.view_names)]
        exact, moved = _jobs(training, small, None), _jobs(training, small, training.stand_ins)
        fits = threaded(
            lambda pair: pair[0].fit_exactly(pair[1]), [*zip(exact, moved, strict=True)]
        )
        found = dict(zip(exact, fits, strict=True))
        jobs = _jobs(training, large, training.blind_stand_ins) if large else []
        summed = {job: job.summation() for job in jobs}
        for batch in _batches(summed):
            sums = training.sum_over_rows(partial(_block_sums, [summed[job] for job in batch]))
            work = [
                partial(j.fit_from_sums, summed[j], s) for j, s in zip(batch, sums, strict=True)
            ]
            found.update(zip(batch, threaded(lambda fit: fit(), work), strict=True))
        by_plan = {id(job.plan): candidate for job, candidate in found.items()}
        return [by_plan[id(plan)] for plan in plans]


@dataclass
class _Summation:
    """What a pass over all rows needs to know of one expert."""

    kernel: JointKernel
    #: Some rows' mean similarities, in the precision that the sums need.
    centre: Array
    n_folds: int
    by_site: bool

    def folds(self, data: Labelled) -> Array:
        return (
            data.sites if self.by_site and data.sites is not None else data.groups
        ) % self.n_folds


@dataclass(eq=False)
class _Job:
    """An expert about to be fitted."""

    training: Training
    plan: KernelPlan
    kernel: JointKernel
    #: The rows of the sample that have all its views, and those behind its landmarks.
    rows: Array
    landmarks: Array
    #: The distances between all the landmarks of wide views, which the jobs share.
    shared: dict[tuple[ScaledView, ScaledView], Array]

    def fit_exactly(self, moved: Self) -> Candidate:
        """Fit with every row as a landmark, and move the fit to the stand-ins of another job.

        Weighted columns are validated by a fit per fold.
        """
        dtype = _precision([self.plan]) if len(self.rows) > _MANY_ROWS else np.float64
        among = self._distances_to(self, dtype=dtype)
        data, ridge, scaling = self._data(), self.plan.ridge, self.plan.scalings[0]
        fit = _solve_exact(lambda: self.kernel.similarities(among.copy()), data, ridge)
        if scaling.relevance_power:
            rows = scaling.scaled_rows(data)
            for distances, held in scaling.folds(data, rows, scaling.fold_shares(data, rows)):
                gram = self.kernel.similarities(distances.astype(dtype, copy=False))
                refit = _solve_exact(gram.copy, data, ridge)
                fit = cross_fitted([(fit, slice(None)), (refit, held)])
        expert = KernelExpert(self.kernel, fit.coef, fit.intercept)
        outputs = held_out_outputs(fit, data)
        if not self.training.fences.keys().isdisjoint(self.plan.view_names):
            apart = among, moved._distances_to(moved), self._distances_to(moved)
            explained = data.share_explained(data.loss(outputs))
            expert = transferred(expert, ridge, moved.kernel, data, apart, explained)
        return Candidate(expert, self.rows, outputs)

    def summation(self) -> _Summation:
        """Single precision is twice as fast, but loses the weakest directions. They matter when
        the kernel's spectrum falls fast and the targets have so little noise that the ridge is
        small."""
        first_rows = self._gram(self.rows[:256])
        spectrum = np.linalg.eigvalsh(self.kernel.similarities(self._distances_to(self, 256)))
        delicate = self.plan.ridge < 0.01 and np.median(spectrum) < 2e-5 * spectrum.sum()
        centre = first_rows.mean(axis=0).astype(np.float64 if delicate else np.float32)
        by_site = self._data().holds_out_sites
        grouped = by_site or self.training.targets.groups is not None
        return _Summation(self.kernel, centre, _GROUP_FOLDS if grouped else 1, by_site)

    def fit_from_sums(self, summation: _Summation, sums: list[RegressionSums]) -> Candidate:
        data, centre = self._data(), summation.centre
        own = self._gram(self.rows, centre.dtype.type)
        gram = self.kernel.similarities(self._distances_to(self))
        own -= centre
        fit = _solve_sums(sums, gram, own, data, summation.folds(data), self.plan.ridge)
        fit.intercept -= centre @ fit.coef
        expert = KernelExpert(self.kernel, fit.coef, fit.intercept)
        return Candidate(expert, self.rows, held_out_outputs(fit, data))

    def _data(self) -> Labelled:
        return self.training.sample_with(self.plan.view_names)

    def _distances_to(
        self, other: Self, most: int | None = None, dtype: type = np.float64
    ) -> Array:
        """The squared distances to the landmarks of a job with this plan; or of the first few."""
        distances: Array = np.zeros(
            (len(self.landmarks[:most]), len(other.landmarks[:most])), dtype
        )
        for (own, rows, factor), (scaled, columns, _) in zip(
            self.kernel.terms, other.kernel.terms, strict=True
        ):
            first, second = own.landmarks, scaled.landmarks
            rows, columns = rows[:most], columns[:most]
            if not (isinstance(first, Landmarks) and isinstance(second, Landmarks)):
                values = self.training.sample.views[first.view][self.landmarks[:most]]
                distances += factor * second.compare(values)[:, columns]
            elif first.points.shape[1] < min(len(first), WIDE):  # cheaper to repeat than to keep
                points, others = own.points(rows), scaled.points(columns)
                for block in row_blocks(len(rows), _BLOCK_ROWS):
                    part = compare(points[block], others, first.metric, second.norms[columns])
                    distances[block] += np.multiply(part, factor, out=part)
            else:
                if (own, scaled) not in self.shared:
                    others = second.points.astype(first.points.dtype, copy=False)
                    self.shared[own, scaled] = compare(first.points, others, first.metric)
                add_submatrix(distances, self.shared[own, scaled], rows, columns, factor)
        return distances

    def _gram(self, rows: Array, dtype: type = np.float64) -> Array:
        """The similarities of these rows of the sample to the landmarks."""

        def block(views: Views) -> Array:
            distances = self.kernel.distances(views, np.arange(len(views)), dtype, {})
            return self.kernel.similarities(distances)

        views = self.training.sample.views.select(*self.plan.view_names)[rows]
        return map_blocks(block, views, row_bytes=self.kernel.row_bytes * len(self.plan.scalings))


def _jobs(training: Training, plans: list[KernelPlan], made: Microaggregation | None) -> list[_Job]:
    """Choose the landmarks, among these stand-ins or else among the samples.

    Experts under one scaling share one `ScaledView`, with all theirs.
    """
    views = training.sample.views
    sources = np.arange(len(views)) if made is None else made.sources
    landmarks = [_landmark_numbers(training, plan.view_names, made) for plan in plans]
    pools, scaled = {}, {}
    for key, scaling in {id(x): x for plan in plans for x in plan.scalings}.items():
        users = [i for i, plan in enumerate(plans) if key in map(id, plan.scalings)]
        pools[key] = np.unique(np.concatenate([landmarks[i] for i in users]))
        dtype = _precision([plans[i] for i in users])
        scaled[key] = _scaled_view(training, scaling, made, pools[key], dtype)
    jobs = []
    shared: dict[tuple[ScaledView, ScaledView], Array] = {}
    for plan, numbers in zip(plans, landmarks, strict=True):
        keys = [id(scaling) for scaling in plan.scalings]
        columns = [pools[key].searchsorted(numbers) for key in keys]
        kernel = JointKernel([scaled[key] for key in keys], columns, plan.kernel, plan.bandwidth)
        rows = rows_with(views, plan.view_names)
        jobs.append(_Job(training, plan, kernel, rows, sources[numbers], shared))
    return jobs


def _precision(plans: list[KernelPlan]) -> type:
    """The least precision that suits all these plans."""
    return np.result_type(*(least_precision(x.kernel, x.bandwidth, x.ridge) for x in plans)).type


def _landmark_numbers(training: Training, names: list[str], made: Microaggregation | None) -> Array:
    """The first stand-ins or samples with these views. A joint expert keeps near its views' own."""
    views, most = training.sample.views.select(*names), training.settings.n_landmarks
    if made is None:
        return rows_with(views, names)
    seen = views.observed[made.sources]
    numbers = made.distinct(names, np.asarray(seen.all(axis=1)))
    if training.all_are_landmarks(names):
        width = sum(views[name].shape[1] for name in names if not issparse(views[name]))
        enough = max(2 * len(numbers) // FIVE, _CHEAP_CELLS // (width + 1), 1)
        return numbers[: min(enough, _MOST_STAND_INS)]
    last = max(np.flatnonzero(own)[:most][-1] for own in seen.T)
    return numbers[: max(np.clip(np.count_nonzero(numbers <= last), most // 2, most), 1)]


def _scaled_view(
    training: Training,
    plan: ScalingPlan,
    made: Microaggregation | None,
    numbers: Array,
    dtype: type,
) -> ScaledView:
    """In a precomputed view, a stand-in's landmark is the column of its source.

    Samples as landmarks serve only the fit, and are scaled to `dtype` if they are wide.
    """
    name, median = plan.view, plan.median_squared_distance
    if made is not None and name in made.rows:
        source = KeptLandmarks(name, plan.scaling, made.rows[name], numbers)
        return ScaledView(source, median, training.fences[name])
    table = training.sample.views.table(name)
    if made is not None or len(numbers) < len(training.sample):
        table = table.take(numbers if made is None else made.sources[numbers])
    if table.kind == "features":
        dtype = wide_precision(table.values, plan.scaling, dtype)
        samples = Landmarks.of(name, plan.metric, plan.scaling, table.values, dtype=dtype)
        return ScaledView(samples, median)
    landmarks = make_landmarks(name, table, plan.metric, plan.scaling)
    refuse_asymmetric(name, landmarks.compare(table.values))
    return ScaledView(landmarks, median)


def _batches(summed: dict[_Job, _Summation]) -> Iterator[list[_Job]]:
    """The jobs of each pass."""
    batch: list[_Job] = []
    for job in sorted(summed, key=lambda job: summed[job].centre.itemsize):
        batch.append(job)
        if sum(8 * summed[x].n_folds * len(x.kernel) ** 2 for x in batch) >= _PASS_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def _block_sums(summations: list[_Summation], block: Labelled) -> list[list[RegressionSums]]:
    """For each expert, the sums of each of its folds."""
    dtype, sums = float_type(*(summation.centre for summation in summations)), []
    shared: dict[Any, Any] = {}
    weights = None if (block.weights == 1).all() else block.weights
    for done, summation in enumerate(summations, 1):
        kernel = summation.kernel
        rows = rows_with(block.views, kernel.view_names)
        X = kernel.similarities(kernel.distances(block.views, rows, dtype, shared))
        X -= summation.centre
        needed = {view for later in summations[done:] for view in later.kernel.scaled_views}
        shared = {key: distances for key, distances in shared.items() if key[0] in needed}
        folds: list[Any] = [slice(None)]
        if summation.n_folds > 1:
            folds = [summation.folds(block)[rows] == fold for fold in range(summation.n_folds)]
        sums.append(
            [
                RegressionSums.of(
                    X[f], block.Y[rows[f]], None if weights is None else weights[rows[f]]
                )
                for f in folds
            ]
        )
    return sums


def _solve_exact(gram: Callable[[], Array], data: Labelled, ridge: float) -> RidgeFit:
    """Solve, and raise the ridge if the kernel is too indefinite for it on this many rows."""
    while True:
        K = gram()
        try:
            return exact_ridge(
                K, data.Y, data.weights, data.held_together, ridge * kernel_spread(K)
            )
        except np.linalg.LinAlgError:
            if not (ridge := 10 * ridge) < 1e20:
                raise


def _solve_sums(
    sums: list[RegressionSums], gram: Array, X: Array, data: Labelled, folds: Array, ridge: float
) -> RidgeFit:
    """Solve, and raise the ridge while that helps: few landmarks may want more than tuning's."""
    weight = sum(part.weight for part in sums)
    diagonal = sum(part.xx.trace() for part in sums) / len(gram)
    noise = (
        _SUM_NOISE * float(np.finfo(X.dtype).eps) * diagonal / max(weight / 4096, 1) ** 0.5 + 1e-12
    )
    gram = gram * kernel_spread(gram)
    fits: list[tuple[float, RidgeFit]] = []
    while len(fits) < 2 or (fits[-1][0] < 0.996 * fits[-2][0] and ridge < 1e3):
        try:
            penalty = ridge * gram + noise * np.eye(len(gram))
            fit = landmark_ridge(sums, penalty, X, data.Y, data.weights, folds)
        except np.linalg.LinAlgError:
            if not (noise := 10 * noise) < np.inf:
                raise
        else:
            fits.append((data.loss(held_out_outputs(fit, data)), fit))
            ridge = max(8 * ridge, 0.03)
    return min(fits, key=lambda entry: entry[0])[1]
