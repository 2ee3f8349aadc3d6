"""Edit a notebook as students and their editors do. Each function modifies `cells` in place."""

import ast
import contextlib
import copy
import random
import subprocess
import sys

import black
from nbformat.v4 import new_code_cell, new_markdown_cell

from lecture_grader.authoring.source_notebooks import get_grade_id

COLAB_BADGE = (
    '<a href="https://colab.research.google.com/github/a/b/blob/main/c.ipynb" target="_parent">'
    '<img src="https://colab.research.google.com/assets/colab-badge.svg" alt="Open In Colab"/></a>'
)
DEEPNOTE_FOOTER = (
    "<a style='text-decoration:none;line-height:16px;display:flex;color:#5B5B62;' "
    "href='https://deepnote.com?utm_source=created-in-deepnote-cell&projectId=1' "
    'target="_blank">\n'
    "<img alt='Created in deepnote.com' style='display:inline;' "
    "src='data:image/svg+xml;base64,PHN2Zy8+' > </img>\n"
    "Created in <span style='font-weight:600;margin-left:4px;'>Deepnote</span></a>"
)
_MAGICS = [
    "%matplotlib inline",
    "%load_ext autoreload\n%autoreload 2",
    "%config InlineBackend.figure_format = 'retina'",
    "%precision 3",
    "%time pass",
    "!echo hello",
    "%who",
    "%%time",
    "%%capture",
]
_EXPERIMENTS = [
    "import math\nprint(math.pi)",
    "k = w = g = 3",
    "undefined_name",
    "def unfinished(:",
    "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
    "np.random.seed(0)",
    "# To do",
    "len?",
]


def _list_code_cells(cells: list) -> list:
    return [cell for cell in cells if cell.cell_type == "code"]


def run_black(cells: list, rng: random.Random) -> None:
    mode = black.Mode(line_length=rng.choice([60, 79, 88]))
    for cell in _list_code_cells(cells):
        with contextlib.suppress(black.InvalidInput):  # A cell with a magic stays as it is.
            cell.source = black.format_str(cell.source, mode=mode).rstrip()


def run_ruff(cells: list, rng: random.Random) -> None:
    options = ["--config", f"line-length={rng.choice([50, 88, 120])}"]
    options += ["--config", f"format.quote-style='{rng.choice(['single', 'double'])}'"]
    for cell in _list_code_cells(cells):
        command = [sys.executable, "-m", "ruff", "format", "--isolated", *options, "-"]
        process = subprocess.run(command, input=cell.source.encode(), capture_output=True)
        if process.returncode == 0:
            cell.source = process.stdout.decode().rstrip()


def add_reset(cells: list, rng: random.Random) -> None:
    cells.insert(cells.index(_list_code_cells(cells)[0]), new_code_cell("%reset -f"))


def add_import(cells: list, rng: random.Random) -> None:
    setup = next(cell for cell in cells if "import numpy as np" in cell.source)
    setup.source = rng.choice(["import math\n{}", "{}\nimport math"]).format(setup.source)


def add_magics(cells: list, rng: random.Random) -> None:
    for cell in rng.sample(_list_code_cells(cells), 4):
        if not cell.source.startswith("%%"):
            cell.source = f"{rng.choice(_MAGICS)}\n{cell.source}"


def add_cells(cells: list, rng: random.Random) -> None:
    for source in rng.sample(_EXPERIMENTS, 3):
        cells.insert(rng.randrange(1, len(cells)), new_code_cell(source))


def compute_id(cells: list, rng: random.Random) -> None:
    template = rng.choice(
        ["student_id = str({})", "student_id: int = {}", "n = {}\nstudent_id = n"]
    )
    for cell in (cell for cell in cells if cell.source.startswith("student_id")):
        cell.source = template.format(rng.randrange(10**8))


def split_cells(cells: list, rng: random.Random) -> None:
    for cell in rng.sample(_list_code_cells(cells), 8):
        with contextlib.suppress(SyntaxError, IndexError):
            line_index = rng.choice(ast.parse(cell.source).body[1:]).lineno - 1
            lines = cell.source.split("\n")
            cell.source = "\n".join(lines[:line_index])
            metadata = copy.deepcopy(rng.choice([cell.metadata, {}]))
            second = new_code_cell("\n".join(lines[line_index:]), metadata=metadata)
            cells.insert(cells.index(cell) + 1, second)


def merge_cells(cells: list, rng: random.Random) -> None:
    for _ in range(8):
        index = rng.randrange(1, len(cells) - 1)
        if cells[index].cell_type == cells[index + 1].cell_type:
            cells[index].source += f"\n\n{cells.pop(index + 1).source}"


def move_cells(cells: list, rng: random.Random) -> None:
    for _ in range(3):
        cell = cells.pop(cells.index(rng.choice(_list_code_cells(cells))))
        cells.insert(rng.randrange(1, len(cells)), cell)


def move_checks_to_end(cells: list, rng: random.Random) -> None:
    cells.sort(key=lambda cell: get_grade_id(cell).endswith("_check"))


def save_in_hosted_editor(cells: list, rng: random.Random) -> None:
    for cell in cells:
        cell.metadata = {}
    cells[:] = new_markdown_cell(COLAB_BADGE), *cells, new_markdown_cell(DEEPNOTE_FOOTER)


def delete_answer(cells: list, rng: random.Random) -> None:
    """Delete a cell that defines a function. The saved outputs still show that its check passed."""
    function_cells = [cell for cell in _list_code_cells(cells) if '"""Return' in cell.source]
    cells.remove(rng.choice(function_cells[-2:]))


BEFORE_RUNNING = [add_reset, add_import, compute_id, add_magics, add_cells, split_cells]
BEFORE_RUNNING += [merge_cells, move_checks_to_end, run_black, run_ruff]
AFTER_RUNNING = [run_black, run_ruff, move_cells, save_in_hosted_editor]
