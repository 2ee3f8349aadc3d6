"""Build synthetic submissions from the source notebooks, for grading tests and benchmarks."""

import base64
import io
import json
import random
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from PIL import Image, ImageDraw

from lecture_grader.authoring import source_notebooks
from lecture_grader.authoring.release import build_student_notebook
from lecture_grader.authoring.source_notebooks import get_grade_id

COURSE_DIRECTORY = Path(__file__).parents[2]
ASSIGNMENTS = source_notebooks.load_assignments(COURSE_DIRECTORY)
_ID_PLACEHOLDER = 'student_id = "unsigned"'

# For each common error: an assignment number, a question, text in its solution, and the
# replacement text that introduces the error.
COMMON_ERRORS = {
    "eps_side": (3, "decaying_adam", "np.sqrt(G_hat) + eps", "np.sqrt(G_hat + eps)"),
    "no_root": (2, "group_adagrad", "np.sqrt(sums[groups])", "sums[groups]"),
    "count_from_zero": (3, "decaying_adam", ", start=1", ""),
    "no_correction": (3, "decaying_adam", "m / (1 - beta1**k), G / (1 - beta2**k)", "m, G"),
    "no_one_minus_beta": (3, "centred_rmsprop", "(1 - beta) * g**2", "g**2"),
    "euclidean": (2, "project_halfspace", "np.linalg.solve(A, c)", "c"),
    "max_order": (
        5,
        "leaky_amsgrad",
        "G / (1 - beta2**k))\n        w = w - eta * m / (1 - beta1**k) / (np.sqrt(peak)",
        "G)\n        w = w - eta * m / (1 - beta1**k) / (np.sqrt(peak / (1 - beta2**k))",
    ),
    "power_outside": (
        3,
        "decaying_adam",
        "(1 - beta1**k), G / (1 - beta2**k)",
        "(1 - beta1) ** k, G / (1 - beta2) ** k",
    ),
    "no_return": (3, "decaying_adam", "return w", "w"),
    "in_place": (1, "damped_descent", "w = w - ", "w -= "),
}


def get_solution(number: int, name: str) -> str:
    """Return the reference solution to question `name` of assignment `number`."""
    cells = ASSIGNMENTS[number - 1].cells
    source = next(cell.source for cell in cells if get_grade_id(cell) == name)
    return "\n".join(line for line in source.splitlines() if " SOLUTION" not in line)


def make_wrong_answer(error_name: str) -> tuple[int, str, str]:
    """Return (assignment number, question, source) for `COMMON_ERRORS[error_name]`."""
    number, question, correct_text, wrong_text = COMMON_ERRORS[error_name]
    solution = get_solution(number, question)
    assert correct_text in solution
    return number, question, solution.replace(correct_text, wrong_text)


@cache
def _serialize_blank_notebook(number: int) -> str:
    """Return a released assignment as JSON, which is much faster to parse than to build again."""
    return json.dumps(build_student_notebook(ASSIGNMENTS[number - 1]))


def make_notebook(
    number: int, answers: Mapping[str, str] | None = None, solved: bool = True
) -> dict:
    """Return assignment `number` with `answers`, and reference solutions elsewhere if `solved`."""
    notebook = nbformat.from_dict(json.loads(_serialize_blank_notebook(number)))
    for cell in notebook.cells:
        name = get_grade_id(cell)
        if cell.source.startswith("student_id") and (solved or answers):
            cell.source = _ID_PLACEHOLDER
        elif answers and name in answers:
            cell.source = answers[name]
        elif solved and cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = get_solution(number, name)
    return notebook


def copy_with_id(notebook: dict | bytes, student: str) -> dict | bytes:
    """Return a copy of a notebook from `make_notebook`, with an id that is unique to `student`."""
    if not isinstance(notebook, dict):
        return notebook
    id_statement = f"student_id = {'id of ' + student!r}"
    cells = [
        {**cell, "source": id_statement} if cell["source"] == _ID_PLACEHOLDER else cell
        for cell in notebook["cells"]
    ]
    return {**notebook, "cells": cells}


def save_notebook(directory: Path, notebook: dict | bytes, name: str = "work.ipynb") -> None:
    """Write `notebook`, or any file's content, to `directory`, which is created if necessary."""
    directory.mkdir(parents=True, exist_ok=True)
    content = notebook if isinstance(notebook, bytes) else json.dumps(notebook).encode()
    (directory / name).write_bytes(content)


def find_cell(notebook: dict, name: str) -> dict:
    """Return the cell whose nbgrader id is `name`."""
    return next(cell for cell in notebook.cells if get_grade_id(cell) == name)


def find_cell_index(notebook: dict, name: str) -> int:
    """Return the index of the cell whose nbgrader id is `name`."""
    return notebook.cells.index(find_cell(notebook, name))


def add_below(notebook: dict, name: str, *cells: dict) -> dict:
    """Insert `cells` after the cell whose nbgrader id is `name`, and return `notebook`."""
    index = find_cell_index(notebook, name) + 1
    notebook.cells[index:index] = cells
    return notebook


def make_picture(seed: int, size: tuple[int, int] = (320, 120), image_format: str = "PNG") -> bytes:
    """Return an image of jagged lines on a noisy background, which compresses like a scan."""
    rng = random.Random(seed)
    width, height = size
    image = Image.effect_noise(size, 6).point(lambda level: level + 100).convert("RGB")
    draw = ImageDraw.Draw(image)
    for y in range(height // 12, height, height // 12):
        points = [(x, y + rng.uniform(-1, 1) * height / 50) for x in range(0, width, 15)]
        draw.line(points, fill="navy", width=1 + width // 600)
    buffer = io.BytesIO()
    image.save(buffer, image_format)
    return buffer.getvalue()


def make_photo_cell(content: bytes, text: str = "") -> dict:
    """Return a Markdown cell with `text`, and the image `content` as an attachment."""
    attachments = {"image.png": {"image/png": base64.b64encode(content).decode()}}
    return new_markdown_cell(f"{text}![image.png](attachment:image.png)", attachments=attachments)


def make_plot_cell(source: str, seed: int = 0) -> dict:
    """Return a code cell with `source`, and an image as its saved output."""
    bundle = {"image/png": base64.b64encode(make_picture(seed)).decode(), "text/plain": "<Figure>"}
    return new_code_cell(source, outputs=[new_output("display_data", bundle)])


_EXPERIMENT = """import matplotlib.pyplot as plt

tried = lu.run(lu.Adam(lr={lr}), lu.Quadratic([10, 1]), [1, 1], 500)
plt.semilogy(tried.k, tried.loss)
plt.show()"""


def make_realistic_notebook(number: int, rng: random.Random) -> dict:
    """Return a notebook with experiments and plots, and at random omissions, an error and a photo.

    The code differs on every call, so no result comes from the autograder's cache.
    """
    names = [question.name for question in ASSIGNMENTS[number - 1].questions]
    answers = {name: get_solution(number, name) for name in names if rng.random() < 0.9}
    wrong_answers = [
        (name, source)
        for assignment_number, name, source in map(make_wrong_answer, COMMON_ERRORS)
        if assignment_number == number
    ]
    if wrong_answers and rng.random() < 0.5:
        name, source = rng.choice(wrong_answers)
        answers[name] = source
    notebook = make_notebook(number, answers, solved=False)
    for name in names[0], names[-1]:  # A coding question and a written one.
        experiment = _EXPERIMENT.format(lr=rng.uniform(0.01, 0.1))
        add_below(notebook, name, make_plot_cell(experiment, rng.randrange(10**9)))
    if rng.random() < 0.25:
        photo = make_picture(rng.randrange(10**9), (3000, 4000), "JPEG")
        add_below(notebook, names[-2], make_photo_cell(photo, "The rest is on paper:\n\n"))
    return notebook
