"""Each student is graded on their own numbers and edition, and doubtful ids get a review."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest

from support.students import ASSIGNMENTS, copy_with_id, make_notebook

pytestmark = pytest.mark.usefixtures("shared_cache")

VERSION_1 = Path(__file__).parents[1] / "stored" / "version_1"
FULL_SCORE = (84, "awaiting marks")


def replace_text(work, old, new):
    assert json.dumps(old)[1:-1] in json.dumps(work)
    return json.loads(json.dumps(work).replace(json.dumps(old)[1:-1], json.dumps(new)[1:-1]))


def test_design_for_another_id_or_term_fails(grader):
    def make_pasted_design(student_id, term):
        namespace = ASSIGNMENTS[2].build_namespace(student_id, term)
        models = {question.name: question.model for question in ASSIGNMENTS[2].questions}
        exec(models["rising"], namespace)
        return make_notebook(3, {"rising": f"rising = 2, {namespace['rising'][1].tolist()}"})

    grader.submit("ann", make_pasted_design("id of ann", ""))
    grader.submit("bo", make_pasted_design("id of ann", ""))
    grader.submit("cy", make_pasted_design("id of cy", "last year"))
    reduced_score = (80, "awaiting marks")
    assert grader.get_scores() == {"ann": FULL_SCORE, "bo": reduced_score, "cy": reduced_score}


@pytest.mark.exhaustive
def test_shared_id_needs_review_across_downloads_until_corrected(grader):
    grader.submit("ann", copy_with_id(make_notebook(3), "Ann"))
    assert grader.get_scores() == {"ann": FULL_SCORE}
    shutil.rmtree(grader.download_directory)
    grader.submit("bo", copy_with_id(make_notebook(3), "  ANN"))
    grades = grader.run_grade(status=3)
    assert [row["status"] for row in grades.values()] == ["needs attention"] * 2
    assert "hand-in of bo" in grades["ann"]["note"] and grades["bo"]["typed_id"] == "idofann"
    assert "hand-in of" not in grader.read_text("feedback/bo.html")
    grader.submit("bo", make_notebook(3))
    assert grader.get_scores() == {"ann": FULL_SCORE, "bo": FULL_SCORE}


def test_missing_id_unknown_id_and_other_term_need_review(grader):
    unsigned = 'student_id = "unsigned"'
    for student in "101", "102", "103", "104":
        grader.submit(
            student, replace_text(make_notebook(3), unsigned, f"student_id = {student}  # mine")
        )
    grader.submit("105", replace_text(make_notebook(3), unsigned, "student_id = input()"))
    grader.submit("106", replace_text(make_notebook(3), unsigned, "student_id = 'made up'"))
    old = replace_text(make_notebook(3), "TERM = ''", "TERM = 'last year'")
    grader.submit("107", replace_text(old, unsigned, "student_id = '107'"))
    notes = {
        student: row["note"] for student, row in grader.run_grade(status=3).items() if row["note"]
    }
    assert list(notes) == ["105", "106", "107"]
    assert "No id" in notes["105"] and "platform's" in notes["106"] and "last year" in notes["107"]
    grader.edit_marks(lambda row: {"points": "0"} if row["question"] == "typed_id" else None)
    assert grader.get_scores()["107"] == FULL_SCORE
    assert "not 'this year'" in grader.run_grade("--term", "this year", status=3)["101"]["note"]


@pytest.mark.exhaustive
def test_two_editions_are_each_graded_against_their_own_course(grader):
    old = grader.root_directory / "old" / "notebooks" / "assignments"
    old.mkdir(parents=True)
    shutil.copy(VERSION_1 / "master_3.json", old / "assignment_3_adam.ipynb")
    grader.submit("new", make_notebook(3))
    grader.submit("old", nbformat.read(VERSION_1 / "work.json", as_version=4))
    assert grader.get_scores(status=3) == {"new": FULL_SCORE, "old": (0, "other edition")}
    scores = grader.get_scores("--course", grader.root_directory / "old")
    assert scores == {"new": FULL_SCORE, "old": FULL_SCORE}
    assert grader.get_scores() == {"new": FULL_SCORE, "old": FULL_SCORE}


def test_accepting_term_does_not_accept_id_of_another_student(grader):
    with_id_of_ann = replace_text(make_notebook(3), 'student_id = "unsigned"', "student_id = 'ann'")
    grader.submit("bob", replace_text(with_id_of_ann, "TERM = ''", "TERM = 'last year'"))
    grader.run_grade("--term", "this year", status=3)
    grader.edit_marks(lambda row: {"points": "0"} if row["question"] == "typed_id" else None)
    assert grader.get_scores() == {"bob": FULL_SCORE}
    grader.submit("ann", replace_text(with_id_of_ann, "TERM = ''", "TERM = 'this year'"))
    grades = grader.run_grade(status=3)
    assert "belongs to ann" in grades["bob"]["note"] and not grades["ann"]["note"]
