"""What must hold for the default models on any data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import mvda

N = 45
few = settings(max_examples=4, derandomize=True, deadline=None, database=None)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@st.composite
def studies(draw):
    """An estimator, tables with ids, categories, gaps and missing views, and their targets."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    ids, signal = pd.Index([f"s{i}" for i in range(N)]), rng.normal(size=N)
    tables = {}
    for name in "abc"[: draw(st.integers(2, 3))]:
        values = rng.normal(size=(N, draw(st.integers(2, 12)))) + signal[:, None]
        values[rng.random(values.shape) < draw(st.sampled_from([0, 0.05]))] = np.nan
        tables[name] = pd.DataFrame(values, ids).add_prefix(name)[rng.random(N) < 0.85]
    tables["a"] = tables["a"].reindex(ids).assign(ward=rng.choice(list("xyz"), N))
    kind, y = draw(
        st.sampled_from(
            [
                (mvda.LandmarkClassifier, pd.Series(np.digitize(signal, [-0.4, 0.4]), ids)),
                (mvda.LandmarkRegressor, pd.Series(signal, ids)),
                (
                    mvda.LandmarkSurvival,
                    pd.DataFrame({"event": rng.random(N) < 0.8, "time": np.exp(-signal)}, ids),
                ),
            ]
        )
    )
    return kind(experts=["kernel", "linear"], random_state=0), tables, y, rng


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@few
@given(studies())
def test_the_order_of_views_columns_and_rows_changes_nothing(study):
    model, tables, y, rng = study
    X = mvda.Views(tables)
    expected = outputs(model.fit(tables, y), X)
    shuffled = {
        name: table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])]
        for name, table in reversed(tables.items())
    }
    np.testing.assert_allclose(outputs(model.fit(shuffled, y), X), expected, atol=1e-4)


@few
@given(studies())
def test_a_prediction_depends_on_neither_its_batch_nor_a_trip_through_a_file(
    tmp_path_factory, study
):
    model, tables, y, rng = study
    X = mvda.Views(tables)
    expected = outputs(model.fit(X, y), X)
    for rows in ([rng.integers(N)], rng.permutation(N)[:7]):
        np.testing.assert_allclose(outputs(model, X[rows]), expected[rows], atol=1e-7)
    mvda.save(model, file := tmp_path_factory.mktemp("laws") / "model.mvda")
    np.testing.assert_allclose(outputs(mvda.load(file), X), expected, atol=1e-9)


@few
@given(studies(), st.floats(0, 1))
def test_probabilities_add_up_to_one_for_any_pattern_of_views(study, rate):
    _, tables, _, rng = study
    X = mvda.Views(tables)
    model = mvda.LandmarkClassifier(random_state=0).fit(X, X["b"][:, 0] > 0)
    probabilities = model.predict_proba(X.hide(rate, rng.integers(100)))
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
