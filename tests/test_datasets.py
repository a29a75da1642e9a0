import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

from mvda.datasets import load_digit_views, make_views


def test_each_descriptor_tells_the_digits_apart():
    X, y = load_digit_views()
    assert X.summary()["columns"].tolist() == [16, 24, 32, 32] and X.observed.all()
    ink = load_digits().data.sum(axis=1) / 16
    assert_allclose([X["fourier"][:, 0], X["profiles"].sum(axis=1) / 2], [ink, ink])
    for name in X.names:
        assert KNeighborsClassifier().fit(X[name][::2], y[::2]).score(X[name][1::2], y[1::2]) > 0.7


def test_made_views_are_noisy_linear_images_of_the_latent_factors():
    X, y, latent = make_views(900, (6, 2), noise=0.3, return_latent=True, random_state=0)
    assert np.bincount(y).tolist() == [300] * 3
    for name in X.names:
        residuals = X[name] - LinearRegression().fit(latent, X[name]).predict(latent)
        assert residuals.std() == pytest.approx(0.3, rel=0.05)
    assert_allclose(
        make_views(900, (6, 2), noise=0.3, random_state=0)[0]["view1"], X["view1"], atol=1e-10
    )
    with pytest.raises(ValueError, match="n_classes"):
        make_views(n_classes=0)
