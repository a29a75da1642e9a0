"""The remedy for a regressor with labels: a linear model of its errors at the new site."""

from itertools import product
from typing import Any

import numpy as np
from scipy.special import softmax

from mvda._types import Array
from mvda.messages import counted, listed, warn
from mvda.shift._given_labels import Labels, label_numbers
from mvda.shift._refit import Rows
from mvda.shift._remedy import Remedy, SiteCandidate, scored
from mvda.shift._site import LinearTerm, Validation
from mvda.statistics import Fences

#: The prior variances that are tried, for standardised targets: of the offset, of the slopes on
#: the committee's predictions, and of the sum over the features.
_VARIANCES = ((0, 0.1, 10), (0, 0.3, 3), (0, 0.1, 3, 100))
#: The noise variances that are tried, as multiples of the held-out squared error in training.
_NOISES = 3.0 ** np.arange(-1, 9)
#: In nats: what a term costs before the labels speak for it, and a step away from the old noise.
_TERM_COST, _NOISE_COST = 2.0, 0.5
#: A refitted committee must cut the held-out squared error to this share.
_REFIT_MARGIN = 0.95
#: A wild target is this many times as far from the labels' median as three quarters of them.
_WILD = 20


class ForNumbers(Remedy):
    """Learns an offset, new slopes and a linear term from the labels, as far as they show them."""

    def with_labels(self) -> Any:
        study, target = self.study, self.model.target_
        labels = Labels(study.labels.rows, label_numbers(study.labels.y, target.n_outputs))
        labels = labels[~self._wild(labels)]
        candidates = [SiteCandidate(self.model, self.evidence)]
        candidates += self.refits(Rows.kept_by(self.model), labels, alone=True)
        labels = labels[scored(candidates, labels)]
        fits = [self._corrected(candidate, labels) for candidate in candidates]
        errors = np.array(
            [np.mean(((found - labels.y) / target.units()[1]) ** 2) for _, found in fits]
        )
        errors[0] *= _REFIT_MARGIN
        chosen, (coef, held_out) = candidates[errors.argmin()], fits[errors.argmin()]

        site, size = study.site, target.n_outputs
        site.mixing, site.features = np.eye(size) + coef[1 : 1 + size], self.features.new_maps
        site.linear = LinearTerm(coef[1 + size :], coef[0])
        study.notes += [chosen.note] if chosen.note else []
        study.notes.append(
            f"Added a linear model of the errors on {counted(len(labels), 'label')}."
        )
        before = self.untouched(labels.rows).reshape(labels.y.shape)
        scores = (np.sqrt(np.mean((x - labels.y) ** 2, axis=0)).mean() for x in (before, held_out))
        site.validation = Validation("RMSE", len(labels), *map(float, scores))
        return chosen.model

    def _wild(self, labels: Labels) -> Array:
        """Which targets lie far from both those of training and the site's others. Warns of them.

        The whole site may have another level or unit, so the training range alone cannot tell.
        """
        study, old = self.study, self.model.record_.stand_ins.y
        low, high = Fences.of(
            np.random.default_rng(0).permutation(old.reshape(len(old), -1))
        ).limits()
        distances = np.abs(labels.y - np.median(labels.y, axis=0))
        usual = np.quantile(distances, 0.75, axis=0, method="higher")
        apart = (distances > _WILD * usual) & (usual > 0)
        if (wild := (apart & ((labels.y < low) | (labels.y > high))).any(axis=1)).any():
            ids = study.views.ids[study.rows[labels.rows[wild]]]
            warn(
                "The targets of samples {ids} lie far outside all others, so they are left out. "
                "Correct them, or set them to NaN if they are unknown.",
                ids=listed(ids),
            )
        return wild

    def _corrected(self, candidate: SiteCandidate, labels: Labels) -> tuple[Array, Array]:
        """The coefficients of a committee's errors, and its held-out predictions with them."""
        model, evidence = candidate.model, candidate.evidence[labels.rows]
        target, reference = model.target_, model.record_.stand_ins
        old = model.record_.held_out.fused(self.study.in_use)
        noise = np.mean((old - target.encode(reference.y)) ** 2, axis=0) + 1e-6
        features = np.nan_to_num(self.features.new)
        terms = [np.ones((len(labels), 1)), evidence, features[labels.rows]]
        sizes = [1, evidence.shape[1], max(np.sum(np.var(features, axis=0)), 1)]
        errors = target.encode(labels.y) - evidence
        held_out = evidence.copy()
        for out in labels.folds(labels.y[:, 0]):
            coef = averaged_regression([x[~out] for x in terms], sizes, errors[~out], noise)
            held_out[out] += np.hstack(terms)[out] @ coef
        predictions = target.predict(held_out).reshape(labels.y.shape)
        return averaged_regression(terms, sizes, errors, noise), predictions


def averaged_regression(terms: list[Array], sizes: list[Any], Y: Array, noise: Array) -> Array:
    """The posterior mean of the coefficients of Y on the columns of all `terms`.

    The coefficients of term t have the prior N(0, v_t / sizes[t]). Each column of Y averages over
    the grid of v and over multiples of its `noise`, by their marginal likelihood.
    """
    widths = [term.shape[1] for term in terms]
    if not len(Y):
        return np.zeros((sum(widths), Y.shape[1]))
    basis, design = np.linalg.qr(np.hstack(terms))
    targets, noises = basis.T @ Y, np.outer(_NOISES, noise)
    outside = np.maximum(np.sum(Y**2, axis=0) - np.sum(targets**2, axis=0), 0)
    base = outside / noises + (len(Y) - len(targets)) * np.log(noises)
    base += 2 * _NOISE_COST * np.abs(np.log(_NOISES) / np.log(3))[:, None]
    coefs, logs = [], []
    for variances in product(*_VARIANCES):
        prior = np.repeat(np.divide(variances, sizes), widths)
        values, vectors = np.linalg.eigh((design * prior) @ design.T)
        rotated, totals = vectors.T @ targets, np.maximum(values, 0)[:, None] + noises[:, None]
        misfit = np.sum(rotated**2 / totals + np.log(totals), axis=1) + base
        logs.append(-misfit / 2 - _TERM_COST * np.count_nonzero(variances))
        coefs.append((prior[:, None] * design.T) @ (vectors @ (rotated / totals)))
    weights = softmax(np.concatenate(logs), axis=0)
    return np.einsum("mk,mjk->jk", weights, np.concatenate(coefs))
