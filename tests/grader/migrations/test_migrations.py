"""Grades in earlier formats keep every mark. `../stored/README.md` describes the fixtures."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from lecture_grader.pipeline import assessment
from support.sessions import open_session
from support.students import copy_with_id, make_notebook, save_notebook

pytestmark = pytest.mark.usefixtures("shared_cache")

VERSION_2 = Path(__file__).parents[1] / "stored" / "version_2"
DOWNLOAD = VERSION_2 / "download.zip"


def read_scores(grader):
    """Return every student's score and status, and the points of every question."""
    grades = {
        row["student"]: (row["score"], row["status"])
        for row in grader.read_table("grades.csv")
        if row["assignment"] == "assignment_3_adam"
    }
    points = {
        (row["student"], row["question"]): row["points"]
        for row in grader.read_table("questions.csv")
        if row["assignment"] == "assignment_3_adam"
    }
    return grades, points


def read_points(grader):
    """Return the points of every row of `questions.csv`, by student and question."""
    rows = grader.read_table("questions.csv")
    return {(row["student"], row["question"]): row["points"] for row in rows}


@pytest.fixture
def stored_scores(grader):
    shutil.unpack_archive(VERSION_2 / "grades.zip", grader.output_directory)
    questions = {row["question"] for row in grader.read_table("marks.csv")}
    assert questions > {"hand_in", "typed_id", "moving_variance", "long_step", "longest_step"}
    return read_scores(grader)


@pytest.mark.exhaustive
def test_version_2_marks_survive_regrading_with_reworded_messages(
    grader, stored_scores, monkeypatch
):
    marks = {row["key"]: row["points"] for row in grader.read_table("marks.csv")}
    monkeypatch.setattr(assessment, "_OTHER_EDITION_REASON", "A reworded message.")
    for _ in range(2):
        grader.run_grade(download=DOWNLOAD)
        assert read_scores(grader) == stored_scores
        assert "match no" not in grader.output and "edited" not in grader.output
    migrated = {row["key"]: row["points"] for row in grader.read_table("marks.csv")}
    assert list(migrated.values()) == list(marks.values()) and not migrated.keys() & marks.keys()

    # The new keys are in marks.csv itself, so they need neither the records nor the history.
    for name in "records.json", "marks-history.jsonl":
        (grader.output_directory / name).unlink()
    grader.run_grade(download=DOWNLOAD)
    assert read_scores(grader) == stored_scores


@pytest.mark.exhaustive
def test_version_2_marks_apply_without_their_download(grader, stored_scores):
    items = [
        item for queue in open_session(grader.output_directory).queues.values() for item in queue
    ]
    assert len(items) >= 26 and all(item.answer.is_final for item in items)
    grader.submit("007", make_notebook(4))
    grader.run_grade()
    assert read_scores(grader) == stored_scores
    grader.run_grade(download=DOWNLOAD)
    assert read_scores(grader) == stored_scores


@pytest.mark.exhaustive
def test_stale_spreadsheet_with_version_2_keys_loses_no_mark(grader, stored_scores):
    before = (grader.output_directory / "marks.csv").read_bytes()
    grader.run_grade(download=DOWNLOAD)
    (grader.output_directory / "marks.csv").write_bytes(before)
    grader.run_grade(download=DOWNLOAD)
    assert read_scores(grader) == stored_scores and len(grader.read_table("marks.csv")) == 26

    shutil.copy(
        grader.output_directory / "marks-before-marking.csv", grader.output_directory / "marks.csv"
    )
    grader.run_grade(download=DOWNLOAD, status=3)
    restored = [row for row in grader.read_table("marks.csv") if row["points"]]
    assert [row["comment"] for row in restored] == ["On the screen"] * 13


@pytest.mark.exhaustive
def test_version_1_marks_all_apply(grader):
    """The archive has a course, a download and its marked grades, as commit 5f0e4dd left them."""
    shutil.unpack_archive(
        VERSION_2.with_name("version_1") / "assignment_5.zip", grader.root_directory
    )
    shutil.copytree(grader.root_directory / "grades", grader.output_directory, dirs_exist_ok=True)
    stored = read_points(grader)
    options = "--course", grader.root_directory / "course", "--timeout", "300"
    assert grader.get_scores(*options, download=grader.root_directory / "download", status=3) == {
        "007": (88, "graded"),
        "slip": (74, "graded"),
        "copies": (92 - 14, "needs attention"),  # Version 1 took the better copy without review.
        "empty": (0, "missing"),
        "truncated": (0, "unreadable"),
    }
    points = read_points(grader)
    changed = [key for key in points.keys() & stored.keys() if points[key] != stored[key]]
    assert changed == [("copies", "leaky_amsgrad")] and "match no" not in grader.output


def test_canvas_attempt_selected_by_version_2_is_kept(grader):
    later = copy_with_id(make_notebook(3, {"long_step": "long_step = [1]"}), "ann")
    save_notebook(grader.download_directory, later, "ann_1_100_work-1.ipynb")
    grader.run_grade()
    records = json.loads((grader.output_directory / "records.json").read_bytes())
    records["results"][0]["attempt"] = 2
    for answer in records["results"][0]["answers"]:
        answer |= {"work": "", "points": 0}  # The copy must still be graded again.
    (grader.output_directory / "records.json").write_text(json.dumps(records | {"version": 1}))
    save_notebook(
        grader.download_directory, copy_with_id(make_notebook(3), "ann"), "ann_1_99_work.ipynb"
    )
    for _ in range(2):
        assert grader.get_scores() == {"ann_1": (72, "awaiting marks")}


def test_version_2_mark_does_not_apply_to_changed_work(grader, stored_scores):
    with zipfile.ZipFile(DOWNLOAD) as archive:
        archive.extractall(grader.download_directory)
    for student, old, new in ("007", "Cauchy", "Hoelder"), ("package", "absent", "lacking"):
        path = grader.download_directory / student / "work.ipynb"
        path.write_text(path.read_text().replace(old, new))
    (grader.download_directory / "photo" / "notes.md").write_text("Other notes.")
    grades = grader.run_grade(status=3)
    assert {
        student: row["status"] for student, row in grades.items() if row["status"] != "graded"
    } == {
        "007": "awaiting marks",
        "package": "needs attention",
        "photo": "awaiting marks",
    }
    unchanged = "007", "step_repaired"
    assert read_scores(grader)[1][unchanged] == stored_scores[1][unchanged]
