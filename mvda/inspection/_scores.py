"""Scores of pooled held-out predictions, and their intervals.

Each model predicts once. The scorer is then shown any subset or resample of those predictions.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags

from mvda._types import Array
from mvda.data._messages import listed
from mvda.data._views import Views
from mvda.inspection._folds import Folds

_RESAMPLES = 300
#: With fewer independent units, a bootstrap interval is far too narrow.
_FEWEST_UNITS = 10
#: The usual scores for unequal classes, from `_class_counts`. On a resample, a scorer spends
#: far longer checking the labels than scoring them.
_BY_CLASS: dict[str, Callable[[Array, Array, Array], Any]] = {
    "balanced_accuracy": lambda hits, true, _: np.mean(hits[true > 0] / true[true > 0]),
    "f1_macro": lambda hits, true, said: np.mean(2 * hits / (true + said)),
    "f1_weighted": lambda hits, true, said: np.average(2 * hits / (true + said), weights=true),
}


@dataclass
class Entries:
    """Stands in for X. It is no array, so a scorer cannot mistake it for data."""

    positions: Array


class Replay:
    """Stands in for the estimator, and answers from the predictions of the folds' models."""

    def __init__(self, parts: list[tuple[Any, Views]]) -> None:
        self._parts, self._model = parts, parts[0][0]
        self._outputs: dict[str, Array] = {}

    @cached_property
    def classes_(self) -> Array:
        return np.unique(np.concatenate([model.classes_ for model, _ in self._parts]))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)

    def __getattr__(self, method: str) -> Callable[..., Array]:
        if method not in ("predict", "predict_proba", "decision_function"):
            raise AttributeError(f"A scorer may only ask for predictions here, not for {method}.")
        getattr(self._model, method)

        def respond(X: Entries) -> Array:
            if method not in self._outputs:
                outputs = [self._output(*part, method) for part in self._parts]
                self._outputs[method] = np.concatenate(outputs)
            return self._outputs[method][X.positions]

        respond.__name__ = method
        return respond

    def _output(self, model: Any, views: Views, method: str) -> Array:
        output = np.asarray(getattr(model, method)(views))
        if method == "predict" or len(model.classes_) == len(self.classes_):
            return output
        known = np.isin(self.classes_, model.classes_)
        if method == "decision_function":
            raise ValueError(
                f"A training fold lacks the class {listed(self.classes_[~known])}, so it has no "
                "decision score for it. Use stratified folds, or a scoring of predicted labels."
            )
        probabilities = np.zeros((len(output), len(known)))
        probabilities[:, known] = output
        return probabilities


class Outcome:
    """What the folds' models predict for their test rows, in each of some versions of the data."""

    def __init__(self, folds: Folds, scoring: Any, versions: Sequence[Views] = ()) -> None:
        versions = versions or [folds.views]
        self.rows = np.tile(folds.rows, len(versions))
        #: What is independent: a group, or else a sample, however often it was predicted.
        self.units = self.rows if folds.groups is None else folds.groups[self.rows]
        self._y, self._scorer = folds.y[self.rows], get_scorer(scoring)
        self._replay = Replay(
            [
                (model, views[test])
                for views in versions
                for model, (_, test) in zip(folds.models, folds.splits, strict=True)
                if len(test)
            ]
        )
        everything = Entries(np.arange(len(self.rows)))
        self._correct = None
        if scoring == "accuracy" and is_classifier(folds.estimator):
            self._correct = self._replay.predict(everything) == self._y
        self._by_class, self._codes = None, np.empty((2, 0), int)
        if isinstance(scoring, str) and scoring in _BY_CLASS and is_classifier(folds.estimator):
            labels = np.concatenate([self._y, self._replay.predict(everything)])
            self._by_class = _BY_CLASS[scoring]
            self._codes = np.unique(labels, return_inverse=True)[1].reshape(2, -1)
        try:
            self.overall = float(self._scorer(self._replay, everything, self._y))
        except (AttributeError, ValueError) as error:
            name = type(folds.estimator).__name__
            cause = str(error).replace(Replay.__name__, name)
            raise ValueError(f"Cannot score {name} by {scoring!r}: {cause}") from error

    def score(self, positions: Array) -> float:
        """The score of some entries; NaN where it is undefined, as an AUC is on one class."""
        if self._correct is not None:
            return float(self._correct[positions].mean())
        if self._by_class is not None:
            return float(self._by_class(*_class_counts(*self._codes[:, positions])))
        with warnings.catch_warnings(action="ignore"):
            try:
                return float(self._scorer(self._replay, Entries(positions), self._y[positions]))
            except ValueError:
                return np.nan

    def summary(self, positions: Array, confidence: float, seed: int) -> dict[str, float]:
        """The count of samples, the score and its interval."""
        units = self.units[positions]
        if self._correct is not None:
            low, high = wilson(self._correct[positions], units, confidence)
        else:
            low, high = bootstrap(
                lambda drawn: self.score(positions[drawn]), units, confidence, seed
            )
            if low == high:  # resamples of faultless predictions say nothing of the risk of a fault
                low = high = np.nan
        count = len(np.unique(self.rows[positions]))
        return {"n_samples": count, "score": self.score(positions), "low": low, "high": high}

    def loss_to(self, other: "Outcome", confidence: float, seed: int) -> tuple[float, float, float]:
        """How much lower `other` scores on the same rows, with a paired interval."""
        interval = bootstrap(
            lambda at: self.score(at) - other.score(at), self.units, confidence, seed
        )
        return self.overall - other.overall, *interval


def _class_counts(true: Array, predicted: Array) -> Array:
    """For each class that occurs: how often it is rightly predicted, is true, and is predicted."""
    size = max(true.max(), predicted.max()) + 1
    parts = true[true == predicted], true, predicted
    counts = np.array([np.bincount(codes, minlength=size) for codes in parts])
    return counts[:, counts.any(axis=0)]


def wilson(correct: Array, units: Array, confidence: float) -> tuple[float, float]:
    """Wilson's interval of a share, for the number of independent trials the units are worth."""
    codes = np.unique(units, return_inverse=True)[1]
    share, count = correct.mean(), codes.max() + 1
    variance = np.sum(np.bincount(codes, correct - share) ** 2) / len(correct) ** 2
    n = min(share * (1 - share) / variance, len(correct)) if variance > 1e-20 else count
    z2 = ndtri((1 + confidence) / 2) ** 2
    centre, reach = n * share + z2 / 2, np.sqrt(z2 * (n * share * (1 - share) + z2 / 4))
    low, high = (centre - reach) / (n + z2), (centre + reach) / (n + z2)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def bootstrap(
    statistic: Callable[[Array], float], units: Array, confidence: float, seed: int
) -> tuple[float, float]:
    """The percentile interval of a statistic of positions, resampling whole units."""
    codes = np.unique(units, return_inverse=True)[1]
    count, rng = codes.max() + 1, np.random.default_rng(seed)
    if count < _FEWEST_UNITS:
        return np.nan, np.nan
    draws = (
        np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES)
    )
    values = np.array(
        [statistic(np.repeat(np.arange(len(codes)), times[codes])) for times in draws]
    )
    if np.isnan(values).mean() > 0.2:
        return np.nan, np.nan
    low, high = np.nanquantile(values, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)
