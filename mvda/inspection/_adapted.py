"""What `mvda.adapt` would have gained at each held-out site."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mvda._pipelines import last_step
from mvda._progress import with_progress
from mvda.inspection._scores import HeldOut, Score
from mvda.learner import Learner
from mvda.shift import adapt


def adapted_scores(score: Score) -> pd.Series | None:
    """Return each site's score once its model is adapted to it, without labels.

    That is None unless the folds hold out one site each, and their models can be adapted.
    """
    folds = score.held_out.folds
    if folds.sites is None or not isinstance(last_step(folds.models[0]), Learner):
        return None
    sites = np.asarray(folds.sites)
    held = [np.unique(sites[test]) for _, test in folds.splits]
    pairs = zip(held, folds.splits, strict=True)
    if folds.splitter is None or any(
        len(own) != 1 or own[0] in sites[train] for own, (train, _) in pairs
    ):
        return None
    fitted = list(zip(folds.models, folds.splits, strict=True))
    models = [
        adapt(model, folds.views[test])
        for model, (_, test) in with_progress(fitted, "Adapting", folds.verbose)
    ]
    after = Score.if_defined(HeldOut(replace(folds, models=models)))
    if after is None:
        return None
    scored = sites[after.held_out.rows]
    return pd.Series({own[0]: after.of(np.flatnonzero(scored == own[0])) for own in held})
