"""A notebook that was formatted, rearranged or saved by another editor keeps its score."""

import json
import os
import random
import re

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from lecture_grader.parsing import notebooks
from lecture_grader.submissions import identification
from lecture_utils.course import cli
from support import edits
from support.shared_assignments import use_shared_assignments
from support.students import (
    ASSIGNMENTS,
    add_below,
    copy_with_id,
    find_cell,
    get_solution,
    make_notebook,
)

FULL_SCORE = (84, "awaiting marks")
# For a longer search: EDITED_NOTEBOOK_COUNT=120 pytest -k real_kernel
NOTEBOOK_COUNT = int(os.environ.get("EDITED_NOTEBOOK_COUNT", 12))


@pytest.fixture(autouse=True)
def shared_assignments(monkeypatch):
    use_shared_assignments(monkeypatch)


def apply_edits(notebook, *functions):
    for function in functions:
        function(notebook.cells, random.Random(0))
    return notebook


def parse_notebook(notebook):
    return identification.identify_assignment(
        notebooks.read_cells(json.dumps(notebook).encode()), ASSIGNMENTS
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("number", range(1, len(ASSIGNMENTS) + 1))
def test_a_check_passed_in_a_real_kernel_never_gets_a_final_zero(grader, number):
    passed_checks = set()  # Pairs of a student and a question.
    students_without_code = set()
    for seed in range(number - 1, NOTEBOOK_COUNT, len(ASSIGNMENTS)):
        rng = random.Random(seed)
        student = f"seed {seed}"
        notebook = nbformat.from_dict(copy_with_id(make_notebook(number), student))
        for edit in edits.BEFORE_RUNNING:
            if rng.random() < 0.6:
                edit(notebook.cells, rng)
        NotebookClient(notebook, timeout=300, allow_errors=True).execute(cwd=grader.root_directory)
        for edit in edits.AFTER_RUNNING:
            if rng.random() < 0.5:
                edit(notebook.cells, rng)
        if seed // len(ASSIGNMENTS) % 2:
            edits.delete_answer(notebook.cells, rng)
            students_without_code.add(student)
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        stdout = "".join(output.get("text", "") for output in outputs)
        passed_checks |= {(student, name) for name in re.findall(r"✓ (\w+) is right", stdout)}
        grader.submit(student, notebook)
    assert len(passed_checks) >= 4 * NOTEBOOK_COUNT / len(ASSIGNMENTS)

    assert cli.main(grader.build_arguments()) in (0, 3)
    statuses = {row["status"] for row in grader.read_table("grades.csv")}
    assert statuses <= {"awaiting marks", "needs attention"}
    rows = {(row["student"], row["question"]): row for row in grader.read_table("questions.csv")}
    failed = {key for key in passed_checks if rows[key]["points"] != rows[key]["max_points"]}
    assert failed <= {(row["student"], row["question"]) for row in grader.read_table("marks.csv")}
    # Manual review is needed only if the code that passed the check has been deleted.
    assert {student for student, _ in failed} <= students_without_code


@pytest.mark.exhaustive
def test_formatters_magics_and_computed_ids_keep_the_score(grader):
    submissions = {
        "reset": apply_edits(make_notebook(3), edits.add_reset),
        "import": apply_edits(make_notebook(3), edits.add_import, edits.run_ruff),
        "black": make_notebook(3),
        "id": apply_edits(make_notebook(3), edits.compute_id),
    }
    for name, notebook in submissions.items():
        grader.submit(
            name, apply_edits(nbformat.from_dict(copy_with_id(notebook, name)), edits.run_black)
        )
    for number in 1, 3:
        blank = apply_edits(make_notebook(number, solved=False), edits.run_ruff, edits.split_cells)
        grader.submit("blank", apply_edits(blank, edits.save_in_hosted_editor), f"{number}.ipynb")
    assert grader.get_scores() == dict.fromkeys(submissions, FULL_SCORE) | {"blank": (0, "missing")}


def test_a_passed_check_that_is_not_reproduced_needs_review(grader):
    name = "moving_variance"
    solution = get_solution(3, name)
    submissions = {
        "changed": make_notebook(3, {name: solution.replace("**2", "**3")}),
        "deleted": make_notebook(3, {name: ""}),
        "mistyped": make_notebook(3, {name: solution.replace("def ", "deff ")}),
        "blank": make_notebook(3, solved=False),
        "helper below": make_notebook(3, {name: solution.replace("np.array", "helper")}),
    }
    add_below(submissions["helper below"], "rising_check", new_code_cell("helper = np.array"))
    for student, notebook in submissions.items():
        find_cell(notebook, f"{name}_check").outputs = [
            new_output("stream", text=f"✓ {name} is right.\n")
        ]
        grader.submit(student, notebook)
    grades = grader.run_grade("--jobs", "1", status=3)
    assert grades.pop("helper below")["score"] == "84"
    assert all("shows a tick, but here" in row["note"] for row in grades.values())
    assert "def centred_rmsprop" in grader.read_answer_page("deleted", name)


@pytest.mark.exhaustive
def test_a_check_that_is_run_again_after_a_fix_counts(grader):
    name = "moving_variance"
    notebook = make_notebook(
        3, {name: "helper = len\n" + get_solution(3, name).replace("np.array", "helper")}
    )
    check_again = new_code_cell(find_cell(notebook, f"{name}_check").source)
    grader.submit(
        "a",
        add_below(notebook, "rising_check", new_code_cell("helper = list"), check_again),
    )
    assert grader.get_scores() == {"a": FULL_SCORE}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("student_id = str(1002)", "1002"),
        ("student_id: str = (\n    'A 12'\n)", "a12"),
        ("%time 1\nnumber = 12; student_id = f's{number}' + 'x'.upper()", "s12x"),
        ("%%time\nstudent_id = 'a'", "a"),
        ("student_id = 'a'\nname = Ann Smith", "a"),
        ('student_id = \'a\'\nx = %"""', "a"),
        ("student_id = 'a'\nstudent_id = input()", ""),
        ("a = 'xx'\n" + "a = a + a\n" * 100 + "student_id = a", ""),
        ("student_id = " + "(" * 500 + "1" + ")" * 500, ""),
    ],
)
def test_the_id_is_read_without_running_code(source, expected):
    notebook = make_notebook(3)
    id_cell = next(cell for cell in notebook.cells if cell.source.startswith("student_id"))
    id_cell.source = source
    assert parse_notebook(notebook).student_id == expected


def test_the_id_is_the_one_from_which_the_numbers_were_drawn():
    notebook = add_below(make_notebook(3), "rising_check", new_code_cell("student_id = 'another'"))
    assert parse_notebook(notebook).student_id == "unsigned"


@pytest.mark.parametrize(
    "markup",
    [
        edits.COLAB_BADGE,
        edits.DEEPNOTE_FOOTER,
        "[![Open In Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://a.b)",
        '<a href="https://www.kaggle.com/code/a"><img align="left" alt="Kaggle" '
        'src="https://kaggle.com/static/images/open-in-kaggle.svg"></a>',
    ],
)
def test_an_editors_cell_is_not_the_students_writing(markup):
    notebook = make_notebook(3, solved=False)
    notebook.cells = [new_markdown_cell(markup), *notebook.cells, new_markdown_cell(markup)]
    assert parse_notebook(notebook).is_blank
    notebook.cells[-1].source += "\n\nMy answer."
    (answer,) = parse_notebook(notebook).written_answers.answers["step_repaired"]
    assert answer.source.strip() == "My answer."
