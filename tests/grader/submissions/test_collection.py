"""Collection of each student's files by `grade`: archives, copies and unreadable files."""

import io
import json
import sys
import tarfile
import zipfile

import pytest

from lecture_grader.parsing import archives
from lecture_utils.course import cli
from support import downloads
from support.downloads import Person, make_zip
from support.students import ASSIGNMENTS, copy_with_id, make_notebook, make_picture

AWAITING_MARKS = "awaiting marks"
WRONG_ANSWERS = {
    "moving_variance": "moving_variance = None"
}  # This loses 10 of the 84 autograded points.


def make_tar(member_name, content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo(member_name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def make_truncated_notebook():
    return json.dumps(make_notebook(3)).encode()[:900]


def write_download(grader, files):
    """Write `files` to a zip file, and return its path."""
    path = grader.root_directory / "class.zip"
    path.write_bytes(make_zip(files))
    return path


@pytest.mark.exhaustive
def test_students_in_a_wrapper_directory_are_graded_separately(grader):
    grader.submit("class/ann", make_notebook(3))
    grader.submit("class/bob", make_notebook(3, WRONG_ANSWERS))
    assert grader.get_scores() == {"ann": (84, AWAITING_MARKS), "bob": (74, AWAITING_MARKS)}


@pytest.mark.exhaustive
def test_sibling_section_directories_are_flagged(grader):
    for index, student in enumerate(["a/1", "a/2", "a/3", "b/4", "b/5"]):
        grader.submit(student, make_notebook(3, {"moving_variance": f"x = {index}"}))
    grades = grader.run_grade(status=3)
    assert grades["a"]["status"] == "unreadable" and "several students" in grades["a"]["note"]
    assert grades["b"]["status"] == "needs attention"


@pytest.mark.exhaustive
def test_nested_notebooks_are_graded_and_blank_notebooks_count_as_missing(grader):
    for student in "zip", "tar", "blank":
        grader.submit(student, make_notebook(3, solved=False))
    inner_zip = make_zip({"a/work.ipynb": make_notebook(3)})
    grader.submit("zip", make_zip({"inner.zip": inner_zip}), "all.ZIP")
    content = json.dumps(copy_with_id(make_notebook(3), "tar")).encode()
    grader.submit("tar", make_tar("hw/work.ipynb", content), "all.tar.gz")
    grader.submit("venv", b"home = /usr", "pyvenv.cfg")
    grader.submit("venv", b"#!/bin/sh", "bin/activate")
    grader.submit("venv", make_notebook(3))
    grader.submit(
        "venv", make_notebook(3, WRONG_ANSWERS), ".ipynb_checkpoints/work-checkpoint.ipynb"
    )
    assert cli.main(["release", str(grader.download_directory / "release")]) == 0
    grader.submit("release", make_notebook(3), f"notebooks/assignments/{ASSIGNMENTS[2].path.name}")
    (grader.download_directory / "empty").mkdir()

    expected = dict.fromkeys(["zip", "tar", "venv", "release"], (84, AWAITING_MARKS))
    expected |= dict.fromkeys(["blank", "empty"], (0, "missing"))
    assert grader.get_scores() == expected
    assert len(grader.read_table("grades.csv")) == 6
    assert "only a blank notebook: blank" in grader.output
    statuses = {row["file"]: row["fate"] for row in grader.read_table("files.csv")}
    paths_on_disk = [
        path.relative_to(grader.download_directory).as_posix()
        for path in grader.download_directory.rglob("*")
        if path.is_file()
    ]
    assert set(paths_on_disk) <= set(statuses) and "shown to the marker" not in statuses.values()
    assert statuses["zip/all.ZIP/inner.zip/a/work.ipynb"] == "graded as assignment_3_adam"


def test_copies_of_unknown_order_are_both_shown(grader):
    unanswered = dict.fromkeys(["longest_step", "step_repaired"], "YOUR ANSWER HERE")
    grader.submit("a", make_notebook(3, unanswered), "draft.ipynb")
    grader.submit("a", make_notebook(3, WRONG_ANSWERS), "final.ipynb")
    grader.submit("b", make_notebook(3, {"longest_step": "A long and mistaken answer."}), "1.ipynb")
    grader.submit("b", make_notebook(3, {"longest_step": "Corrected."}), "2.ipynb")
    for name in "work.ipynb", "work (1).ipynb":
        grader.submit("same", make_notebook(3), name)
    assert grader.get_scores(status=3) == {
        "a": (74, "needs attention"),
        "b": (84, "needs attention"),
        "same": (84, AWAITING_MARKS),
    }
    page = grader.read_answer_page("a", "moving_variance")
    assert page.index("draft.ipynb") < page.index("10 points") < page.index("final.ipynb")
    assert "Cauchy" in grader.read_answer_page("a", "longest_step")
    page = grader.read_answer_page("b", "longest_step")
    assert "mistaken" in page and "Corrected" in page
    grader.edit_marks(lambda row: {"points": "5"})
    assert grader.get_scores()["a"] == (74 + 15, "graded")


@pytest.mark.exhaustive
def test_canvas_files_of_one_download_are_one_attempt(grader):
    files = {
        "ann_1_99_work.ipynb": make_notebook(3),
        "ann_1_100_work-1.ipynb": copy_with_id(make_notebook(3, WRONG_ANSWERS), "ann"),
        "ann_1_101_page-1.png": make_picture(1),
        "ann_1_102_page-2.png": make_picture(2),
        "bob_2_5_final.ipynb": make_notebook(3),
        "bob_2_6_draft.ipynb": make_notebook(3, WRONG_ANSWERS),
        "notes.txt": "Whose am I?",
    }
    download = write_download(grader, files)
    scores = grader.get_scores(download=download, status=3)
    assert scores["ann_1"] == scores["bob_2"] == (74, "needs attention")
    assert grader.read_answer_page("ann_1", "longest_step").count("<img") == 2
    assert "notes.txt: The files: " in grader.output and "whose file" in grader.output


@pytest.mark.exhaustive
def test_unreadable_attempt_is_flagged_only_if_it_is_the_latest(grader):
    truncated = make_truncated_notebook()
    people = [
        Person("A", "Corrupted", 1, [{"w.ipynb": make_notebook(3)}, {"w.ipynb": truncated}]),
        Person("B", "Repaired", 2, [{"w.ipynb": truncated}, {"w.ipynb": make_notebook(3)}]),
    ]
    download = write_download(grader, downloads.make_download("Blackboard", people))
    scores = grader.get_scores(download=download, status=3)
    assert scores == {"a_corrupted1": (84, "needs attention"), "b_repaired2": (84, AWAITING_MARKS)}


@pytest.mark.skipif(sys.platform == "win32", reason="creates a symbolic link")
@pytest.mark.exhaustive
def test_unreadable_files_report_a_reason_and_can_be_graded_manually(grader):
    files = {
        "json": (make_truncated_notebook(), "truncated"),
        "pdf": (b"%PDF\xff", "not valid"),
        "list": (b"[1]", "format 4"),
        "other": ({"cells": [{"cell_type": "code", "source": "1 + 1"}]}, "not one of"),
    }
    for name, (content, _) in files.items():
        grader.submit(name, content)
    grader.submit("good", make_notebook(3))
    (grader.download_directory / "link").mkdir()
    (grader.download_directory / "link" / "work.ipynb").symlink_to(ASSIGNMENTS[2].path)
    grades = grader.run_grade(status=3)
    for name, (_, reason) in (files | {"link": (None, "link")}).items():
        assert grades[name]["status"] == "unreadable" and reason in grades[name]["note"]
    grader.edit_marks(lambda row: {"points": "60" if row["question"] == "hand_in" else "1"})
    assert grader.get_scores()["pdf"] == (60, "graded")


def test_archive_limits_are_enforced_and_nothing_is_extracted(grader, monkeypatch):
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 200_000)
    nested_zip = make_zip({"b.zip": make_zip({"c.zip": make_zip({"w.ipynb": make_notebook(3)})})})
    bzip2_buffer = io.BytesIO()
    with zipfile.ZipFile(bzip2_buffer, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("w.ipynb", json.dumps(make_notebook(3)))
    files = {
        "bomb/a.zip": make_zip({"w.ipynb": b" " * 300_000}),
        "deep/a.zip": nested_zip,
        "damaged/a.zip": nested_zip[:-30],
        "bzip2/a.zip": bzip2_buffer.getvalue(),
        "traversal/a.zip": make_zip({"../../../escaped.ipynb": make_notebook(3)}),
        "traversal/../bomb/planted.ipynb": make_notebook(3, WRONG_ANSWERS),
    }
    download = write_download(grader, files)
    grades = grader.run_grade(download=download, status=3)
    reasons = {
        "bomb": "larger than",
        "deep": "2 archives",
        "damaged": "damaged",
        "bzip2": "unusual",
    }
    for student, reason in reasons.items():
        assert grades[student]["status"] == "unreadable" and reason in grades[student]["note"]
    assert grades["traversal"]["score"] == "84"
    assert not list(grader.root_directory.parent.rglob("escaped.ipynb"))

    monkeypatch.setattr(archives, "MAX_FILE_COUNT", 3)
    grader.run_grade(download=download, status=1)
    assert "more than 3 files" in grader.output


def test_download_with_only_blank_notebooks_needs_attention(grader):
    grader.submit("a", make_notebook(3, solved=False))
    grader.run_grade(status=3)
    assert "nobody has submitted" in grader.output
