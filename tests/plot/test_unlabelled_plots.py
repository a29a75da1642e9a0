"""The plots and pages of clusters and factors."""

import numpy as np
import pandas as pd
import pytest

from mvda import LandmarkClustering, LandmarkFactors, Precomputed, plot
from mvda.datasets import make_views

Figure = pytest.importorskip("matplotlib.figure").Figure

X, Y = make_views(45, (4, 5), class_sep=5, random_state=0)
IDS = pd.Index([f"s{i}" for i in range(45)])
FRAMES = {
    "<b>rna": pd.DataFrame(X["view0"], IDS, ["$a^$", "b", "c", "d"]),
    "protein": pd.DataFrame(X["view1"], IDS),
}


@pytest.fixture(scope="module")
def clusters():
    return LandmarkClustering(max_clusters=4, random_state=0).fit(FRAMES)


@pytest.fixture(scope="module")
def factors():
    return LandmarkFactors(2).fit(FRAMES)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("ids", ["text", "shuffled numbers", "rows"])
def test_the_map_colours_each_point_by_its_id(ids, ax):
    numbers = np.random.default_rng(0).permutation(45)
    index = pd.Index([f"s{i}" for i in numbers] if ids == "text" else numbers)
    factors = LandmarkFactors(2).fit(pd.DataFrame(X["view0"], index))
    first = factors.embedding_["factor1"]
    first = first if ids == "rows" else first.set_axis(index)
    unknown, dots = plot.sample_map(factors, first[:4:-1], ax=ax).collections
    assert np.allclose(dots.get_array(), dots.get_offsets()[:, 0])
    assert np.allclose(np.sort(unknown.get_offsets()[:, 0]), np.sort(first[:5]))


def test_categories_have_the_colours_of_the_legend(factors, ax):
    side = np.where(factors.embedding_["factor1"] > 0, "right", "_left")
    (dots,) = plot.sample_map(factors, side, ax=ax).collections
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_left", "right"]
    assert np.array_equal(dots.get_facecolor()[:, 0] > 0.5, dots.get_offsets()[:, 0] > 0)


def test_tables_are_drawn_as_they_are(factors, clusters):
    a, b, c, d = Figure().subplots(4)
    shares = plot.variance_explained(factors, ax=a).images[0].get_array()
    assert np.allclose(shares, 100 * factors.explained_variance_ratio_)
    bars = plot.top_loadings(factors, "factor2", top=3, ax=b).patches
    largest = factors.loadings_["factor2"].abs().nlargest(3)
    assert np.allclose([abs(bar.get_width()) for bar in bars], largest)
    shown = plot.cluster_markers(clusters, top=1, ax=c).images[0].get_array()
    assert np.allclose(np.abs(shown).max(axis=0), clusters.markers_.abs().max())
    line = plot.cluster_stability(clusters, ax=d).lines[0]
    assert np.allclose(line.get_ydata(), clusters.stability_)


def test_mistakes_are_named(factors, clusters, ax):
    with pytest.raises(TypeError, match="plots a LandmarkFactors"):
        plot.variance_explained(clusters, ax=ax)
    with pytest.raises(ValueError, match="no 'factor9'"):
        plot.top_loadings(factors, "factor9", ax=ax)
    with pytest.raises(ValueError, match="45 samples, but there are 3"):
        plot.sample_map(factors, [1, 2, 3], ax=ax)
    with pytest.raises(ValueError, match="No training sample has.*'other'"):
        plot.sample_map(factors, {"other": 1}, ax=ax)
    kernel = LandmarkFactors(1).fit({"k": Precomputed(X["view0"] @ X["view0"].T)})
    with pytest.raises(ValueError, match="precomputed"):
        plot.top_loadings(kernel, ax=ax)


def test_pages_hold_the_figures_and_escape_names(factors, clusters, tmp_path):
    clusters.to_html(tmp_path / "clusters.html", color=pd.Series(Y, IDS))
    pages = (tmp_path / "clusters.html").read_text(encoding="utf-8"), factors.to_html()
    assert "Samples by cluster and colour" in pages[0]
    for page in pages:
        assert page.count("<img") == 4
        assert "&lt;b&gt;rna" in page
        assert "<b>rna" not in page
