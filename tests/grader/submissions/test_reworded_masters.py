"""Rewording a source notebook after release changes no mark, and adds nothing to an answer."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from support.students import ASSIGNMENTS, add_below, find_cell_index, make_notebook

pytestmark = pytest.mark.exhaustive  # Each test grades a class two or three times.

PROOF_QUESTION = "longest_step"
UNANSWERED = dict.fromkeys([PROOF_QUESTION, "step_repaired"], "YOUR ANSWER HERE")
WORD_REPLACEMENTS = {
    "the inequality (4)": "the bound (4)",
    "Repair it": "Mend it",
    "to five": "to six",
}
LINE_REPLACEMENTS = {
    "*Rubric:* both averages": "Marking scheme. We expect, in any order, that you give averages",
    "The longest possible step": "How far can Adam move at once?",
    "## Find the false line": "## A proof with a mistake in it",
    "*Rubric:* the fault (2); the two conditions (2); the proof (2).": "",
}


def write_reworded_course(grader, replacements):
    """Write a course whose assignment 3 has `replacements` applied, and return its directory."""
    notebook = nbformat.read(ASSIGNMENTS[2].path, as_version=4)
    for old, new in replacements.items():
        [cell] = (cell for cell in notebook.cells if old in cell.source)
        cell.source = cell.source.replace(old, new)
    course_directory = grader.root_directory / "course"
    assignments_directory = course_directory / "notebooks" / "assignments"
    assignments_directory.mkdir(parents=True)
    nbformat.write(notebook, assignments_directory / ASSIGNMENTS[2].path.name)
    return course_directory


def submit_class(grader, has_checksums):
    """Submit notebooks that have either line checksums or cell ids to identify their prompts."""
    usual = make_notebook(3)
    # This cell is under the next question's heading.
    usual.cells.insert(find_cell_index(usual, "false_proof"), new_code_cell("play([1, 2])"))
    in_prompt = make_notebook(3, UNANSWERED)
    in_prompt.cells[find_cell_index(in_prompt, PROOF_QUESTION) - 1].source += " c = 7.27"
    misplaced = new_markdown_cell("By Cauchy-Schwarz on the two sums, c is about 7.27.")
    notebooks = {
        "usual": usual,
        "unwritten": make_notebook(3, UNANSWERED),
        "blank": make_notebook(3, solved=False),
        "in question": in_prompt,
        "elsewhere": add_below(make_notebook(3, UNANSWERED), "setup", misplaced),
    }
    for student, notebook in notebooks.items():
        for cell in notebook.cells:
            if has_checksums:
                del cell["id"]
            else:
                cell.metadata.pop("lecture_utils", None)
        grader.submit(student, notebook)


@pytest.mark.parametrize(
    ("replacements", "has_checksums"), [(WORD_REPLACEMENTS, False), (LINE_REPLACEMENTS, True)]
)
def test_rewording_preserves_scores_and_marks(grader, replacements, has_checksums):
    submit_class(grader, has_checksums)
    grader.run_grade()
    grader.edit_marks(lambda row: {"points": "5"})
    expected = grader.get_scores()
    marks = grader.read_table("marks.csv")
    assert expected == {
        **dict.fromkeys(["usual", "elsewhere"], (94, "graded")),
        "in question": (89, "graded"),
        "unwritten": (84, "graded"),
        "blank": (0, "missing"),
    }
    assert grader.get_scores("--course", write_reworded_course(grader, replacements)) == expected
    assert grader.read_table("marks.csv") == marks
    assert "Rubric" not in grader.read_answer_page("usual", PROOF_QUESTION)
    assert "7.27" in grader.read_answer_page("in question", PROOF_QUESTION)


def test_scores_are_preserved_if_the_released_wording_is_not_recognized(grader):
    submit_class(grader, has_checksums=False)
    grader.run_grade()
    grader.edit_marks(lambda row: {"points": "5"})
    expected = grader.get_scores()
    scores = grader.get_scores("--course", write_reworded_course(grader, LINE_REPLACEMENTS))
    assert [score for score, _ in scores.values()] == [score for score, _ in expected.values()]
    assert "match no" not in grader.output
