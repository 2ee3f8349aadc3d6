"""A marker can overrule any automatic score in `marks.csv`, and must give a reason."""

import csv
import shutil

import pytest
import yaml
from nbformat.v4 import new_code_cell

from lecture_grader.execution import session
from support.downloads import make_zip, set_typed_id
from support.sessions import open_session
from support.students import ASSIGNMENTS, add_below, copy_with_id, make_notebook

pytestmark = pytest.mark.usefixtures("shared_cache")

WRITTEN = {"longest_step", "step_repaired"}
UNWRITTEN = dict.fromkeys(WRITTEN, "YOUR ANSWER HERE")  # Then every score is automatic.


def append_row(grader, **cells):
    """Add a row to `marks.csv`, as a marker does in a spreadsheet."""
    path = grader.output_directory / "marks.csv"
    header = path.read_text(encoding="utf-8-sig").splitlines()[0].split(",")
    with path.open("a", encoding="utf-8", newline="") as file:
        csv.DictWriter(file, header).writerow(cells)


def save_screen_overrule(grader, student, question, points, reason):
    grading_session = open_session(grader.output_directory)
    items = grading_session.catalog.items_by_student[student]
    (item,) = (item for item in items if item.answer.question == question)
    grading_session.save_mark(item.key, points, reason)


def test_stale_spreadsheet_does_not_undo_overrule(grader):
    grader.submit("bob", make_notebook(3, UNWRITTEN))
    grader.run_grade()
    stale_copy = (grader.output_directory / "marks.csv").read_bytes()
    save_screen_overrule(grader, "bob", "long_step", "0", "Copied.")
    save_screen_overrule(grader, "bob", "longest_step", "8", "On paper.")
    (grader.output_directory / "marks.csv").write_bytes(stale_copy)
    assert grader.get_scores() == {"bob": (84 - 12 + 8, "graded")}


def test_review_mark_is_queried_when_automatic_score_differs(grader, monkeypatch):
    grader.submit("bob", make_notebook(3, UNWRITTEN))
    shutil.rmtree(grader.output_directory / "cache")  # The notebook must run under the patch.
    with monkeypatch.context() as patch:
        patch.setattr(session, "MAX_CRASH_COUNT", -1)  # Every answer needs a review.
        grader.run_grade(status=3)
    grader.edit_marks(
        lambda row: {"points": "0" if row["question"] == "long_step" else row["max_points"]}
    )
    assert grader.get_scores(status=3) == {"bob": (72, "needs attention")}
    assert "has come to give it 12 points" in grader.output
    append_row(grader, student="bob", question="long_step", points="0", comment="Copied.")
    assert grader.get_scores() == {"bob": (72, "graded")}
    save_screen_overrule(grader, "bob", "long_step", "6", "Half is copied.")
    assert grader.get_scores() == {"bob": (78, "graded")}


@pytest.mark.exhaustive
def test_group_marks_and_overrules_survive_new_member(grader):
    def grade_group(*names):
        submitters = [{":name": name, ":sid": name.lower()} for name in names]
        files = {
            "submission_1/work.ipynb": set_typed_id(make_notebook(3), "bob"),
            "submission_metadata.yml": yaml.dump({"submission_1": {":submitters": submitters}}),
        }
        (grader.root_directory / "class.zip").write_bytes(make_zip(files))
        return list(grader.get_scores(download=grader.root_directory / "class.zip").values())

    grade_group("Bob", "Cat")
    grader.edit_marks(lambda row: {"points": "5"})
    for student in "Cat_cat", "Bob_bob":
        append_row(grader, student=student, question="long_step", points="0", comment="Copied.")
    assert grade_group("Bob", "Cat") == [(82, "graded")] * 2
    for _ in range(2):
        assert grade_group("Ann", "Bob", "Cat") == [(82, "graded")] * 3

    shutil.rmtree(grader.output_directory)
    grade_group("Bob")
    grader.edit_marks(lambda row: {"points": "5"})
    save_screen_overrule(grader, "Bob_bob", "long_step", "0", "Copied.")
    assert grade_group("Bob", "Cat") == [(82, "graded")] * 2


def test_overrule_requires_reason_and_can_be_undone(grader):
    for student in "007", "ann":
        grader.submit(student, make_notebook(3, UNWRITTEN))
    assert grader.get_scores() == dict.fromkeys(["007", "ann"], (84, "graded"))
    append_row(grader, student="7", question="long_step", points="0")
    assert grader.get_scores(status=3)["007"] == (72, "needs attention")
    assert "needs a reason" in grader.output

    grader.edit_marks(lambda row: {"comment": "Copied from a friend."})
    append_row(grader, student="ann", question="longest_step", points="7,5", comment="On paper.")
    assert grader.get_scores() == {"007": (72, "graded"), "ann": (91.5, "graded")}
    assert grader.get_feedback("007", "long_step") == "Copied from a friend."
    assert "Copied from a friend." in grader.read_text("feedback/007.html")
    assert [row["auto_points"] for row in grader.read_table("marks.csv")] == ["12", "0"]

    (grader.download_directory / "007").rename(grader.download_directory / "bond")
    (grader.download_directory / "ann").rename(grader.download_directory / "anna")
    assert grader.get_scores() == {"bond": (72, "graded"), "anna": (91.5, "graded")}
    assert [row["student"] for row in grader.read_table("marks.csv")] == ["bond", "anna"]

    grader.edit_marks(lambda row: {"points": ""})
    assert grader.get_scores() == dict.fromkeys(["bond", "anna"], (84, "graded"))
    assert grader.get_feedback("bond", "long_step") == "Correct."


def test_new_submission_gets_earlier_overrule_as_query(grader):
    grader.submit("bob", make_notebook(3, UNWRITTEN))
    grader.run_grade()
    append_row(grader, student="bob", question="long_step", points="0", comment="Copied.")
    stale_copy = (grader.output_directory / "marks.csv").read_bytes()
    grader.submit("bob", add_below(make_notebook(3, UNWRITTEN), "setup", new_code_cell("# Again")))
    assert grader.get_scores(status=3) == {"bob": (72, "needs attention")}
    assert "an earlier version 0 points" in grader.output
    (grader.output_directory / "marks.csv").write_bytes(stale_copy)  # Its row has no key yet.
    assert grader.get_scores(status=3) == {"bob": (72, "needs attention")}
    grader.edit_marks(lambda row: None if row["points"] else {"points": "12"})
    assert grader.get_scores() == {"bob": (84, "graded")}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"student": "bobby", "question": "long_step"}, "'bobby'"),
        # A spreadsheet turns question 3.10 into 3.1, so a number must never name a question.
        ({"student": "bob", "question": "3.1"}, "match 0 answers"),
        ({"student": "bob", "question": "long_step", "points": "13"}, "between 0 and 12"),
        ({"student": "bob", "question": "long_step", "key": "copied"}, "leave key empty"),
    ],
)
def test_invalid_added_row_is_an_error(grader, cells, message):
    grader.submit("bob", make_notebook(3))
    grader.run_grade()
    copied = {"key": grader.read_table("marks.csv")[0]["key"]} if "key" in cells else {}
    append_row(grader, **{"points": "0", "comment": "Copied."} | cells | copied)
    grader.run_grade(status=1)
    assert message in grader.output


@pytest.mark.exhaustive
def test_copied_designs_are_listed_whether_or_not_they_pass(grader):
    namespace = ASSIGNMENTS[2].build_namespace("id of ann")
    for question in ASSIGNMENTS[2].questions:
        if question.name in ("long_step", "rising"):
            exec(question.model, namespace)
    pasted = {
        "long_step": f"long_step = {namespace['long_step'].tolist()}",
        "rising": f"rising = 2, {namespace['rising'][1].round(6).tolist()}",
    }
    grader.submit("ann", make_notebook(3, UNWRITTEN))
    grader.submit("own id", make_notebook(3, UNWRITTEN | pasted))
    grader.submit("her id", copy_with_id(make_notebook(3, UNWRITTEN | pasted), "ann"))
    grader.submit("honest", make_notebook(3, UNWRITTEN))
    assert grader.get_scores(status=3)["own id"] == (68, "graded")
    summary = grader.read_text("summary.html").partition("are alike")[2]
    labels = "ann", "own id", "her id", "honest"
    groups = {
        row.split()[0]: [label for label in labels if f">{label}</a>" in row]
        for row in summary.split("<tr><td>")[1:]
    }
    assert groups["3.4"] == groups["3.10"] == ["ann", "own id", "her id"]

    for question in pasted:
        append_row(grader, student="her id", question=question, points="0", comment="Copied.")
    grader.edit_marks(lambda row: {"points": "0"})
    assert grader.get_scores()["her id"] == (68, "graded")
