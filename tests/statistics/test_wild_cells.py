import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from mvda import Views
from mvda.kernels._pairwise import dense
from mvda.statistics._wild_cells import Fences, fit_fences, tame

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("storage", [np.asarray, csr_array])
def test_wild_cells_go_to_the_edge_of_the_other_values(storage):
    clean = RNG.normal(10, 1, (300, 4))
    X, places = clean.copy(), ([3, 50, 250], [0, 0, 2])
    X[places] = 100, 1e5, -999
    clean[places] = np.nan
    fences = Fences.of(storage(X))
    edges = [fences.low, fences.high]
    np.testing.assert_allclose(edges, [np.nanmin(clean, 0), np.nanmax(clean, 0)], atol=1)
    assert not np.isin(edges, X).any()
    assert_array_equal(found := fences.wild(storage(X)), places)
    assert_array_equal(
        dense(fences.at_edge(storage(X), *found)), np.where(np.isnan(clean), np.clip(X, *edges), X)
    )
    assert X[3, 0] == 100


def test_heavy_tails_rare_values_and_gaps_are_not_wild():
    X = np.column_stack(
        [RNG.lognormal(0, 1.5, 500), RNG.random(500) < 0.01, np.ones(500), np.full(500, np.nan)]
    )
    assert len(Fences.of(X).wild(X, far_rows=False)[0]) == 0


def test_a_row_that_is_far_out_as_a_whole_is_left_alone():
    fences, new = Fences.of(RNG.normal(size=(300, 5))), np.full((2, 5), 40.0)
    new[1, 3] = 4e4
    assert_array_equal(fences.wild(new), [[1], [3]])
    assert len(fences.wild(new, far_rows=False)[0]) == 10


def test_the_warning_names_the_sample_and_the_column():
    frame = pd.DataFrame(RNG.normal(70, 5, (50, 2)), columns=["age", "pulse"]).rename("p{}".format)
    frame.loc["p7", "pulse"] = 700
    views = Views({"clinic": frame})
    with pytest.warns(UserWarning, match="700 in view 'clinic', column 'pulse', sample 'p7'"):
        tame(views, fit_fences(views))[1].warn()


def test_a_far_group_of_samples_is_not_wild():
    X = RNG.normal(size=(200, 1)) + 100 * (np.arange(200) % 20 == 0)[:, None]
    X[1] = 1e5
    assert_array_equal(Fences.of(X).wild(X), [[1], [0]])
