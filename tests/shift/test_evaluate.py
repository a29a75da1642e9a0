import numpy as np
import pytest

import mvda


def test_each_held_out_site_is_also_scored_after_adapt():
    X, y = mvda.datasets.make_views(240, (6, 6), n_classes=2, class_sep=2, random_state=0)
    sites = np.arange(240) // 80
    gaps = {name: X[name][y == 1].mean(axis=0) - X[name][y == 0].mean(axis=0) for name in X.names}
    X = mvda.Views({name: X[name] + 3 * gap * (sites == 2)[:, None] for name, gap in gaps.items()})
    model = mvda.LandmarkClassifier(experts=["linear"], random_state=0)
    options = {"sites": sites, "scoring": "accuracy", "baselines": False}
    result = mvda.evaluate(model, X, y, cv="sites", **options)
    new = sites == 2
    model.fit(X[~new], y[~new], sites=sites[~new])
    row = result.by_site.loc[2]
    assert row["adapted"] == pytest.approx(mvda.adapt(model, X[new]).score(X[new], y[new]))
    assert row["adapted"] > row["score"] + 0.1 and "after adapting" in result.to_html().lower()
    assert "adapted" not in mvda.evaluate(model, X, y, **options).by_site
