"""The page in a real browser. Needs Chromium on PATH: `pytest tests/report/in_browser.py`."""

import json
import os
import re
import shutil
import subprocess
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest

import mvda

#: Measures the page in a frame of a given width, and writes the findings into its own document.
HARNESS = """<!DOCTYPE html><meta charset="utf-8"><pre id="found"></pre>
<iframe style="width: %dpx; height: 800px" srcdoc="%s"></iframe>
<script>
addEventListener("load", () => {
  const view = frames[0], page = view.document, all = name => [...page.querySelectorAll(name)];
  found.textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: all("img").map(image => image.naturalWidth > 0 && image.width > 250),
    requests: view.performance.getEntriesByType("resource").length,
    hidden: all(".scroll").filter(box => box.scrollWidth > box.clientWidth + 1
      && !box.parentNode.querySelector(".more")?.offsetHeight).length,
    cut: all("table").filter(table => table.getBoundingClientRect().right > view.innerWidth).length,
    injected: all("i, script").length,
    text: page.body.innerText,
  });
});
</script>"""


def chromium(folder, html, option):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Install Chromium to run this test."
    (folder / "page.html").write_text(html, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [program, *flags, f"--user-data-dir={folder / 'profile'}", option]
    command.append((folder / "page.html").as_uri())
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()


def measured(folder, html, width):
    shown = chromium(folder, HARNESS % (width, escape(html)), "--dump-dom")
    return json.loads(unescape(re.search('<pre id="found">(.*?)</pre>', shown, re.DOTALL)[1]))


@pytest.mark.parametrize("width", [360, 1200])
def test_the_page_fits_shows_its_pictures_and_loads_nothing(evaluation, markup, tmp_path, width):
    found = measured(tmp_path, evaluation.to_html(), width)
    assert markup in found["text"] and found["pictures"] == [True] * 6
    assert [found[name] for name in ("overflow", "hidden", "requests", "injected")] == [0] * 4


@pytest.fixture(scope="module", params=["classes", "targets", "survival"])
def crowded(request):
    """The page of a study with long names that are alike, and many views, classes or targets."""
    rng, long = np.random.default_rng(0), "a_long_name_that_differs_{}_only_in_its_middle".format
    values = rng.normal(size=(190, 24))
    views = {
        long(f"view{i}"): pd.DataFrame(values[:, 3 * i : 3 * i + 3], columns=[*map(long, range(3))])
        for i in range(8)
    }
    names, time = np.array([*map(long, range(19))]), 900 * rng.exponential(np.exp(values[:, 0]))
    kind, y = {
        "classes": (mvda.LandmarkClassifier, names[values[:, 0].argsort().argsort() // 10]),
        "targets": (
            mvda.LandmarkRegressor,
            pd.DataFrame(values[:, :5] + 0.3 * rng.normal(size=(190, 5)), columns=names[:5]),
        ),
        "survival": (
            mvda.LandmarkSurvival,
            pd.DataFrame({"event": time < 2000, "time": time.clip(0, 2000)}),
        ),
    }[request.param]
    parts = {"sites": names[np.arange(190) % 4], "subgroups": names[np.arange(190) % 3]}
    model = kind(experts=["linear"], random_state=0)
    return mvda.evaluate(
        model, views, y, 2, reference=long("view1"), random_state=0, **parts
    ).to_html()


@pytest.mark.parametrize("width", [360, 700, 1200])
def test_a_table_that_scrolls_says_so(crowded, tmp_path, width):
    found = measured(tmp_path, crowded, width)
    assert found["overflow"] == found["hidden"] == 0 and all(found["pictures"])
    assert not re.search(r"\de\+\d", found["text"])


def test_printing_cuts_off_no_column(crowded, tmp_path):
    """The print style is applied at the width of A4 within its margins."""
    on_paper = crowded.replace("@media screen", "@media speech").replace(
        "@media print", "@media all"
    )
    found = measured(tmp_path, on_paper, 673)
    assert found["overflow"] == found["cut"] == 0


def test_the_page_prints_on_a_few_sheets(evaluation, tmp_path):
    chromium(tmp_path, evaluation.to_html(), f"--print-to-pdf={tmp_path / 'page.pdf'}")
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 6
