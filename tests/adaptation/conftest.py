import numpy as np
import pytest

from mvda import Views
from mvda.datasets import make_views


@pytest.fixture(scope="session")
def domains():
    """One table for each domain; the target's has another gain and offset."""
    X, y = make_views(160, (6,), class_sep=3, random_state=0)
    X = X["view0"]
    return X[:80], y[:80], 2 * X[80:] + 9, y[80:]


@pytest.fixture(scope="session")
def view_domains():
    """Three views, with three in ten hidden; the target's have offsets."""
    X, y = make_views(160, (5, 4, 3), class_sep=3, random_state=0)
    target = Views({name: X[name][80:] + np.linspace(-9, 9, X[name].shape[1]) for name in X.names})
    return X[:80].hide(0.3, random_state=0), y[:80], target.hide(0.3, random_state=1), y[80:]
