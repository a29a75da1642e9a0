import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from mvda import LandmarkClassifier, LandmarkRegressor, Precomputed, Views, explain
from mvda.inspection import feature_importance
from mvda.inspection._stability import are_echoes, association
from mvda.targets._baselines import SideBySide

RNG = np.random.default_rng(0)
GENES, NOISE = RNG.normal(size=(200, 12)), RNG.normal(size=200)
RIDGE = make_pipeline(SideBySide(), Ridge())
LINEAR = {"experts": ["linear"], "scale": True, "random_state": 0}


def importance(model, X, y, **options):
    return feature_importance(model, X, y, **{"n_repeats": 1, "random_state": 0} | options)


def stable(table):
    return set(table.index[table["stable"]])


def test_planted_genes_are_found_among_correlated_ones_with_the_sizes_of_explain():
    genes = GENES + 1.5 * NOISE[:, None]
    X, y = {"rna": genes}, genes[:, 3] - genes[:, 7] + 0.3 * RNG.normal(size=200)
    table = importance(LandmarkRegressor(**LINEAR), X, y)
    assert stable(table) == set(table.index[:2]) == {("rna", 3), ("rna", 7)}
    assert_allclose(table["direction"]["rna"][[3, 7]], [1, -1], atol=0.01)
    values = explain(LandmarkRegressor(**LINEAR).fit(X, y), X).values
    assert_allclose(table["importance"], values.std(ddof=0)[table.index])


def test_each_class_has_its_markers_and_a_category_its_name():
    y = np.where(GENES[:, 0] > 0.5, "a", np.where(NOISE > 0, "b", "c"))
    ward = np.where(y == "c", "east", RNG.choice(["east", "west", "north", "south"], 200))
    kernel = Precomputed(GENES[:, 4:] @ GENES[:, 4:].T)
    X = {"rna": GENES[:, :4], "clinic": pd.DataFrame({"ward": ward}), "other": kernel}
    table = importance(LandmarkClassifier(experts=["kernel"], scale=True, random_state=0), X, y)
    assert stable(table) == {("rna", 0), ("clinic", "ward")} and len(table) == 6
    assert table.loc[("rna", 0), "target"] == "a" and table.loc[("rna", 0), "direction"] > 0.9
    assert table.loc[("clinic", "ward"), ["target", "category"]].tolist() == ["c", "east"]
    assert table.loc[("clinic", "ward"), "direction"] > 0.8


@pytest.mark.parametrize(
    "form", [np.asarray, csr_array, lambda x: pd.DataFrame(x, columns=["g"] * 3)]
)
def test_another_linear_model_has_its_coefficients_times_the_spread(form):
    values, slopes = GENES[:, :3], np.array([3.0, -2.0, 1.0])
    model = make_pipeline(FunctionTransformer(lambda X: X["a"]), LinearRegression())
    table = importance(model, {"a": form(values)}, values @ slopes)
    assert_allclose(table["importance"], np.abs(slopes) * values.std(axis=0), rtol=1e-3)
    assert_allclose(table["direction"], np.sign(slopes))


def test_a_window_is_stable_and_has_no_direction():
    model = make_pipeline(SideBySide(), DecisionTreeClassifier(max_depth=2, random_state=0))
    table = importance(model, {"lab": GENES[:, :4]}, np.abs(GENES[:, 2]) > 0.8)
    assert stable(table) == {("lab", 2)} and abs(table["direction"].iloc[0]) < 0.3


def test_what_only_the_site_or_the_lack_of_a_view_tells_is_not_stable():
    sites = np.arange(200) % 2
    X, y = {"a": GENES[:, :3] + 5 * np.outer(sites, [1, 0, 0])}, 3.0 * sites + NOISE
    assert stable(importance(RIDGE, X, y)) == {("a", 0)}
    assert not stable(importance(RIDGE, X, y, sites=sites))
    lacking = Views({"a": GENES[:, :2], "b": GENES[:, 2:4] + 9}, observed={"b": sites == 1})
    assert not stable(importance(RIDGE, lacking, y))


def test_copies_of_a_subject_confirm_nothing():
    groups = np.repeat(np.arange(12), 20)
    X, y = {"a": GENES[groups, :4]}, NOISE[groups]
    assert stable(importance(RIDGE, X, y)) and not stable(importance(RIDGE, X, y, groups=groups))


def test_the_tests_keep_their_level_for_rare_mutations_in_unequal_classes():
    rng, scores = np.random.default_rng(1), []
    for _ in range(100):
        columns, y = rng.random((100, 5)) < 0.1, rng.random(100) < 0.9
        scores.append(association(columns - columns.mean(axis=0), y - y.mean(), np.arange(100)))
    assert (np.mean(np.array(scores) > 2.33, axis=(0, 2)) <= 0.01).all()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ({"a": np.zeros((200, 2001))}, {}, "limit of 2000"),
        ({"a": GENES[:10]}, {}, "at least 20"),
        ({"a": GENES}, {"n_candidates": 0}, "n_candidates"),
        ({"a": GENES}, {"n_repeats": 0}, "n_repeats"),
    ],
)
def test_bad_input_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        importance(RIDGE, X, NOISE, **options)


def test_a_column_that_echoes_a_better_one_is_told_from_its_twin():
    marker, *noise = np.random.default_rng(0).normal(size=(4, 200))
    columns = np.c_[marker, marker + noise[0], marker + 0.01 * noise[1]]
    echoes = are_echoes(columns - columns.mean(axis=0), marker + noise[2], np.arange(200))
    assert echoes.tolist() == [False, True, False]
