"""The code in the README, the manual and the examples runs."""

import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numba
import pytest

from mvda.cli._parser import parser

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: These cross-validate the default model, which takes too long for a test.
SLOW = {"heart_report.py", "own_tables.py"}
EXAMPLES = sorted(script for script in ROOT.glob("examples/*.py") if script.name not in SLOW)


def code_of(page):
    return "\n".join(PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")))


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_a_page_runs_without_warnings(page, recwarn):
    if "MVDA_DATA" in code_of(page) and "MVDA_DATA" not in os.environ:
        pytest.skip("needs the real data")
    exec(compile(code_of(page), str(page), "exec"), {"__name__": "page"})
    assert [str(w.message) for w in recwarn if w.category in (UserWarning, RuntimeWarning)] == []


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="the examples are too large to interpret")
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.name)
def test_an_example_saves_a_picture(script, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert (tmp_path / f"{script.stem}.png").stat().st_size > 5000


def test_the_api_page_is_up_to_date():
    written = runpy.run_path(str(ROOT / ".ci/api_page.py"))["page"]()
    stored = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert stored.splitlines() == written.splitlines(), "Run `python .ci/api_page.py`."


def test_the_commands_in_the_manual_have_valid_arguments():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = re.findall(r"^mvda (.*)", "\n".join(SHELL_BLOCK.findall(text)), re.MULTILINE)
    assert commands
    for words in map(shlex.split, commands):
        assert parser().parse_args(words).command == words[0]


def test_ci_runs_the_test_command_of_the_readme():
    lines = (ROOT / "README.md").read_text(encoding="utf-8").splitlines()
    (command,) = (line for line in lines if "bin/pytest" in line)
    assert command in (ROOT / ".ci/run").read_text(encoding="utf-8")
