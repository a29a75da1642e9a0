import numpy as np

import mvda


def test_true_factors_are_stable_and_the_page_shows_all():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(200, 2)) * [2, 1]
    X = {name: latent @ rng.normal(size=(2, 15)) + rng.normal(size=(200, 15)) for name in "ab"}
    model = mvda.LandmarkFactors(7, random_state=0).fit(X)
    stability = model.stability(X)
    assert (stability[:2] > 0.9).all() and stability[2:].median() < 0.6
    page = model.to_html(stability=stability)
    assert "The top columns of factor7" in page and "would not give these factors" in page
