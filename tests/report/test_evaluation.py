import re
import sys
from dataclasses import replace
from html import unescape

import pytest

import mvda


def test_the_page_has_every_part_and_no_markup_or_id_from_the_data(evaluation, markup, tmp_path):
    evaluation.to_html(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<i>" not in html and markup in unescape(html) and "patient-" not in html
    assert len(re.findall("<h2>", html)) == 8 and html.count('<img src="data:') == 6
    accuracy = evaluation.scores.loc["accuracy"]
    assert "{score:.3f} ({low:.3f}\xa0to\xa0{high:.3f})".format(**accuracy) in html
    assert evaluation.methods in unescape(html)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.warns(UserWarning, match="matplotlib is not installed"):
        yield


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.1, 0.2, "is better than"),
        (-0.2, -0.1, "is worse than"),
        (-0.1, 0.1, "cannot be told apart from"),
    ],
)
def test_the_verdict_follows_the_paired_interval(evaluation, no_figures, low, high, verdict):
    html = replace(
        evaluation, comparison=evaluation.comparison.assign(low=low, high=high)
    ).to_html()
    assert f"The model {verdict} the best constant guess" in html
    assert ("may all be noise" in html) == (low < 0)


def test_a_few_numbers_in_one_table_get_a_page_in_a_notebook(no_figures):
    X, _, latent = mvda.datasets.make_views(60, (3,), return_latent=True, random_state=0)
    model = mvda.LandmarkRegressor(experts=["linear"]).fit(X["view0"][8:], latent[8:, :2])
    frame = mvda.evaluate(model, X["view0"][:8], latent[:8, :2])._repr_html_()
    assert (
        frame.startswith("<iframe") and "Mean true against" in frame and "interval unknown" in frame
    )
