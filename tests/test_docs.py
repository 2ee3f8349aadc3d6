"""The manual's examples run, and the mathematics imports no interface library."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.course import selfcheck

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/extending.md"])
def test_the_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert any("assert" in block for block in blocks)
    exec("\n".join(blocks), {"__name__": "__main__"})


def test_the_mathematics_imports_no_plotting_widget_or_grading_library():
    script = """import sys, lecture_utils as lu
lu.check_proof(lu.run(lu.AdaGrad(), lu.LinearLosses([1]), [0], 3, domain=lu.Ball(1)))
assert not {"matplotlib", "ipywidgets", "IPython", "nbgrader"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("module", [lu, views, selfcheck], ids=lambda module: module.__name__)
def test_the_api_page_lists_every_public_function_and_class(module):
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    directives = re.findall(r"(?:auto\w+::|:members:) (.*)", page)
    listed_names = set(re.findall(r"\w+", " ".join(directives)))
    public_names = {
        name
        for name, value in vars(module).items()
        if callable(value) and name[0] != "_" and value.__module__.startswith(module.__name__)
    }
    assert public_names and not public_names - listed_names
