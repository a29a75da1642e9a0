import re
import sys
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from mvda.drawing import name_rows
from mvda.drawing._axes import short_names
from mvda.report import Page

MARKUP = '<b id="x">{{ 1 + 1 }}</b>'


def cells(html):
    return [unescape(text) for text in re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", html)]


def test_text_is_never_markup():
    frame = pd.DataFrame({MARKUP: [MARKUP]}, pd.Index([MARKUP], name=MARKUP))
    page = Page(MARKUP, MARKUP).section(MARKUP).text(MARKUP).warning(MARKUP).bullets([MARKUP])
    page.headline([(MARKUP,) * 3]).table(frame, MARKUP).figure(lambda ax: None, MARKUP)
    html = page.to_html()
    assert "<b " not in html and unescape(html).count(MARKUP) == 16
    assert unescape(re.search('srcdoc="([^"]*)"', page._repr_html_())[1]) == html


def test_cells_are_formatted_by_type_and_column():
    index = pd.MultiIndex.from_tuples([("rna", 7), ("rna", 8)], names=["view", None])
    frame = pd.DataFrame({"n": [1234, 5], "p": [0.25, np.nan], "x": 1 / 3, "ok": [True, False]})
    html = Page("").table(frame.set_axis(index), formats={"p": ".0%"}).to_html()
    assert cells(html) == [
        *["view", "", "n", "p", "x", "ok"],
        *["rna", "7", "1234", "25%", "0.333", "yes"],
        *["rna", "8", "5", "–", "0.333", "no"],
    ]


def test_a_figure_is_an_svg_in_the_page_and_leaves_pyplot_alone():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    before = pyplot.get_fignums(), dict(pyplot.rcParams)
    first, second = (Page("").figure(lambda ax: ax.set_title("基因 <1>"), "") for _ in range(2))
    svg = b64decode(re.search('base64,([^"]*)', first.to_html())[1])
    assert "基因 <1>" in ElementTree.fromstring(svg).itertext()
    assert first.to_html() == second.to_html()
    assert (pyplot.get_fignums(), dict(pyplot.rcParams)) == before


def test_without_matplotlib_the_page_is_written_and_says_what_it_lacks(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.warns(UserWarning, match="pip install"):
        Page("é").figure(print, "A curve").to_html(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<h1>é" in html and "A curve" in html and "matplotlib was not installed" in html


def test_a_table_too_wide_for_paper_is_cut_between_columns():
    wide = pd.DataFrame([np.arange(30) + 1520.0], ["row"], [f"column{j}" for j in range(30)])
    html = Page("Wide").table(wide).to_html()
    assert "Part 4 of 4" in html and html.count(">row<") == 4 and "Scroll sideways" in html
    assert all(html.count(f">{1520 + j:,}<") == 1 for j in range(30))


def test_a_figures_alternative_text_gives_its_values():
    def draw(ax):
        ax.barh([0, 1], [0.25, 1520])
        name_rows(ax, ["rna", "protein"])
        ax.set_xlabel("cost")

    html = Page("Cost").figure(draw, "A caption.").to_html()
    assert 'alt="Chart of cost. rna: 0.25; protein: 1,520"' in html


@given(st.lists(st.text("ab", max_size=40), max_size=8))
def test_shortened_names_differ_where_the_names_do(middles):
    names = [f"{'x' * 20}{middle}{'y' * 20}" for middle in middles]
    labels = short_names(names, 20)
    assert len(set(labels)) == len(set(names)) and all(len(label) <= 23 for label in labels)
