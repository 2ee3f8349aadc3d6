"""Marks are never lost, and never pass to an answer that no marker has seen."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell

from lecture_grader.manual_grading.session import EditConflictError
from lecture_utils.course import CourseError
from support import downloads
from support.sessions import open_session
from support.students import (
    ASSIGNMENTS,
    add_below,
    copy_with_id,
    find_cell,
    make_notebook,
    make_photo_cell,
    make_picture,
    save_notebook,
)

pytestmark = pytest.mark.usefixtures("shared_cache")

VERSION_1 = Path(__file__).parents[1] / "stored" / "version_1"
PROOF = "longest_step"  # Question 3.9, worth 10. The other written question is worth 6.


def assign_five_points(row):
    return {"points": "5", "comment": "Très bien"}


def test_marks_survive_spreadsheet_reformatting_and_regrading(grader):
    grader.submit("007", make_notebook(3))
    grader.run_grade()
    marks_path = grader.output_directory / "marks.csv"
    rows = grader.read_table("marks.csv")

    def save_marks(first_points):
        rows[0].update(student="7", points=first_points, comment="Très bien")
        rows[1].update(student="7", points="6")
        with marks_path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0])[::-1], delimiter=";")
            writer.writeheader()
            writer.writerows(rows)

    for invalid_points, message in [
        ("eight", "not a number"),
        ("nan", "not a number"),
        ("11", "0 and 10"),
    ]:
        save_marks(invalid_points)
        grader.run_grade(status=1)
        assert message in grader.output
    save_marks("7,5")
    saved = marks_path.read_bytes()
    (grader.output_directory / "grades.csv").write_text("my own notes")
    grader.submit("late", make_notebook(3))
    assert grader.get_scores() == {"007": (97.5, "graded"), "late": (84, "awaiting marks")}
    assert marks_path.read_bytes().startswith(saved)
    assert "Très bien" in grader.read_text("feedback/007.html")
    assert next(grader.output_directory.glob("grades-edited-*")).read_text() == "my own notes"

    grader.submit("007", make_notebook(3, {PROOF: "Second thoughts."}))
    assert grader.get_scores()["007"] == (90, "awaiting marks")
    assert "1 mark(s)" in grader.output and marks_path.read_bytes().startswith(saved)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.exhaustive
def test_marks_survive_libreoffice_round_trip(grader):
    special_characters = '=1+1, "η" ≤ $\\frac12$;\n\n- next line'
    for student in "007", "1e5", "Zoë":
        grader.submit(student, make_notebook(3, {PROOF: special_characters}))
    grader.run_grade()
    session = open_session(grader.output_directory)
    for _ in range(3):
        session.save_mark(session.key, "7.5", "-2 for η, as in 1/2")
        session.move_to("unmarked")
    grader.edit_marks(lambda row: {"points": row["points"] or "6"})
    before = grader.get_scores()
    assert set(before.values()) == {(97.5, "graded")}

    soffice_command = [
        "soffice",
        f"-env:UserInstallation={(grader.root_directory / 'office').as_uri()}",
        "--headless",
    ]
    filter_options = "44,34,76"
    for arguments in (
        [f"--infilter=CSV:{filter_options}", "--convert-to", "ods", "marks.csv"],
        ["--convert-to", f"csv:Text - txt - csv (StarCalc):{filter_options}", "marks.ods"],
    ):
        subprocess.run(
            [*soffice_command, *arguments],
            cwd=grader.output_directory,
            check=True,
            capture_output=True,
        )
    assert {row["student"] for row in grader.read_table("marks.csv")} & {"007", "1e5"} == set()
    assert grader.get_scores() == before
    assert "-2 for η, as in 1/2" in grader.get_feedback("007", PROOF)


@pytest.mark.exhaustive
def test_marks_survive_whitespace_changes_and_directory_renames(grader):
    for student in "spaced", "old name", "commented":
        grader.submit(student, make_notebook(3, {PROOF: f"By Cauchy-Schwarz, says {student}."}))
    grader.run_grade()
    grader.edit_marks(
        lambda row: (
            {"comment": "See me"} if row["student"] == "commented" else assign_five_points(row)
        )
    )
    grader.submit("spaced", make_notebook(3, {PROOF: "By  Cauchy-Schwarz, says spaced. \n"}))
    (grader.download_directory / "old name").rename(grader.download_directory / "new name")
    # Only the proof is copied. An answer shared with the renamed student would be marked again.
    answers = {q.name: "My own." for q in ASSIGNMENTS[2].questions if not q.test}
    answers[PROOF] = "By Cauchy-Schwarz, says spaced."
    grader.submit("same text", make_notebook(3, answers))
    for _ in range(2):
        assert grader.get_scores() == {
            **dict.fromkeys(["spaced", "new name"], (94, "graded")),
            **dict.fromkeys(["commented", "same text"], (84, "awaiting marks")),
        }
    assert grader.get_feedback("commented", PROOF) == "See me"
    page_names = sorted(path.stem for path in grader.output_directory.glob("feedback/*"))
    assert page_names == sorted(grader.run_grade())


def test_mark_of_renamed_student_is_not_given_to_new_student_with_same_text(grader):
    notebook = make_notebook(3, {PROOF: "By Cauchy-Schwarz."})
    grader.submit("old name", notebook)
    grader.run_grade()
    grader.edit_marks(assign_five_points)
    (grader.download_directory / "old name").rename(grader.download_directory / "new name")
    grader.submit("a newcomer", notebook)  # This label sorts before the renamed student's.
    for _ in range(2):
        assert grader.get_scores() == dict.fromkeys(
            ["a newcomer", "new name"], (84, "awaiting marks")
        )


@pytest.mark.exhaustive
def test_changed_photo_with_same_name_needs_new_mark(grader):
    def submit_photos(seed):
        grader.submit(
            "attached",
            add_below(make_notebook(3), PROOF, make_photo_cell(make_picture(seed))),
        )
        grader.submit("beside", make_notebook(3))
        grader.submit("beside", make_picture(seed), "proof.png")

    submit_photos(1)
    grader.run_grade()
    grader.edit_marks(assign_five_points)
    assert set(grader.get_scores().values()) == {(94, "graded")}
    submit_photos(2)
    assert grader.get_scores() == {
        "attached": (89, "awaiting marks"),
        "beside": (84, "awaiting marks"),
    }


@pytest.mark.exhaustive
def test_changed_max_points_require_review(grader):
    course = grader.root_directory / "course" / "notebooks" / "assignments"
    course.mkdir(parents=True)
    source_notebook = nbformat.read(ASSIGNMENTS[2].path, as_version=4)
    find_cell(source_notebook, PROOF).metadata.nbgrader.points = 20
    nbformat.write(source_notebook, course / ASSIGNMENTS[2].path.name)
    for student in "marked", "unmarked":
        grader.submit(student, make_notebook(3))
    grader.run_grade()
    grader.edit_marks(lambda row: assign_five_points(row) if row["student"] == "marked" else None)

    grades = grader.run_grade("--course", grader.root_directory / "course", status=3)
    assert "marked out of 10, and is now worth 20" in grades["marked"]["note"]
    assert grader.find_rows("marks.csv", "unmarked", PROOF)[0]["max_points"] == "20"
    grader.edit_marks(
        lambda row: {"points": "15", "max_points": "20"} if row["question"] == PROOF else None
    )
    scores = grader.get_scores("--course", grader.root_directory / "course")
    assert scores["marked"] == (104, "graded")


def assert_version_1_table_unchanged(grader):
    expected = (VERSION_1 / "grades" / "grades.csv").read_bytes()
    assert (grader.output_directory / "grades.csv").read_bytes() == expected


def test_version_1_marks_are_applied(grader):
    """`version_1/` holds a source notebook and a marked class, as version 1 left them."""
    course = grader.root_directory / "course" / "notebooks" / "assignments"
    course.mkdir(parents=True)
    shutil.copy(VERSION_1 / "master_3.json", course / "assignment_3_adam.ipynb")
    shutil.copytree(VERSION_1 / "grades", grader.output_directory, dirs_exist_ok=True)
    work = nbformat.read(VERSION_1 / "work.json", as_version=4)
    grader.submit("Zoë", work)
    grader.submit("Ann Smith_12_assignsubmission_file", work)
    grader.submit("more", add_below(work, PROOF, new_markdown_cell("And what was never seen.")))
    before = (grader.output_directory / "marks.csv").read_bytes()
    grader.run_grade(status=1)
    assert "another edition" in grader.output and "--course" in grader.output
    assert_version_1_table_unchanged(grader)
    options = "--course", grader.root_directory / "course"
    for _ in range(2):
        assert grader.get_scores(*options, status=3) == {
            "Zoë": (84 + 9 + 4, "graded"),
            "Ann Smith_12_assignsubmission_file": (84 + 8 + 4, "graded"),
            "more": (84 + 7 + 4, "needs attention"),
        }
        assert "edited" not in grader.output and "match no" not in grader.output
    assert (grader.output_directory / "marks.csv").read_bytes().startswith(before)

    for student in "Zoë", "more":  # What is left is a Moodle download, which has other labels.
        shutil.rmtree(grader.download_directory / student)
    assert grader.get_scores(*options)["Ann Smith_12"] == (84 + 8 + 4, "graded")


@pytest.mark.exhaustive
def test_version_1_reports_are_not_overwritten_by_another_assignment(grader):
    shutil.copytree(VERSION_1 / "grades", grader.output_directory, dirs_exist_ok=True)
    grader.submit("Zoë", make_notebook(4))
    grader.run_grade(status=1)
    assert "holds the grades of assignment_3_adam" in grader.output
    assert_version_1_table_unchanged(grader)


@pytest.mark.exhaustive
def test_next_assignment_keeps_earlier_grades(grader):
    for student in "a", "b", "c", "d":
        grader.submit(student, make_notebook(3))
    grader.run_grade()
    grader.edit_marks(assign_five_points)
    shutil.rmtree(grader.output_directory / "cache")
    for student in "a", "b", "c":
        grader.submit(student, make_notebook(4))
    # A changed notebook of the earlier assignment.
    grader.submit("d", make_notebook(3, {"long_step": "long_step = [1]"}))
    grader.run_grade(status=3)
    assert "edited" not in grader.output
    rows = [
        (row["student"], row["assignment"].split("_")[1], row["status"])
        for row in grader.read_table("grades.csv")
    ]
    assert rows[:2] == [("a", "3", "graded"), ("a", "4", "awaiting marks")]
    assert rows[6:] == [("d", "3", "needs attention"), ("d", "4", "missing")]
    page = grader.read_text("feedback/a.html")
    assert "3.9 The longest possible step" in page and "4.8 Line 5" in page

    late = grader.root_directory / "late"
    save_notebook(late / "e", copy_with_id(make_notebook(4), "e"))
    assert list(grader.run_grade(download=late)) == ["a", "b", "c", "d", "e"]


@pytest.mark.exhaustive
def test_concurrent_runs_are_serialized(grader):
    processes = []
    for student in "a", "b":
        grader.submit(f"{student}/{student}", make_notebook(3, {PROOF: f"Written by {student}."}))
        command = grader.build_arguments(download=grader.download_directory / student)
        script = "import sys; from lecture_utils.course.cli import main; sys.exit(main())"
        processes.append(subprocess.Popen([sys.executable, "-c", script, *command]))
    assert [process.wait() for process in processes] == [0, 0]
    assert len(grader.read_table("marks.csv")) == 4 and len(grader.read_table("grades.csv")) == 2
    for student in "a", "b":
        assert f"Written by {student}." in grader.read_text(f"feedback/{student}.html")


@pytest.fixture
def sessions(grader):
    for student in "ann", "bob", "cy":
        grader.submit(student, make_notebook(3))
    grader.run_grade()
    return open_session(grader.output_directory), open_session(grader.output_directory)


def test_two_markers_get_different_answers_and_conflicts_are_detected(sessions, grader):
    first, second = sessions
    assert first.key != second.key and first.get_view()["studentLabels"] == ""
    assert not {"ann", "bob", "cy"} & set(str(first.get_view()).split("'"))
    first.save_mark(first.key, "7,5", "Good")
    with pytest.raises(EditConflictError, match="7.5 points. Good"):
        second.save_mark(first.key, "3", "")
    second.save_mark(first.key, "3", "", force=True)
    for invalid_points in "11", "-1", "x":
        with pytest.raises(CourseError, match="from 0 to 10"):
            second.save_mark(second.key, invalid_points, "")
    assert [row["points"] for row in grader.read_table("marks.csv") if row["points"]] == ["3"]


def test_stale_spreadsheet_does_not_overwrite_screen_marks(sessions, grader):
    session = sessions[0]
    marks_path = grader.output_directory / "marks.csv"
    keys = [item.key for item in session.queues[session.question_id]]
    session.save_mark(keys[0], "1", "")
    stale = marks_path.read_bytes()
    for key, points in zip(keys, "789", strict=True):
        session.save_mark(key, points, "")
    marks_path.write_bytes(stale)
    grader.edit_marks(
        lambda row: {"points": "2"} if row["key"] == keys[2] or row["max_points"] == "6" else None
    )
    assert sorted(grader.get_scores(status=3).values()) == [
        (84 + 2 + 2, "needs attention"),
        (84 + 7 + 2, "graded"),
        (84 + 8 + 2, "graded"),
    ]
    assert "both in a spreadsheet and, with 9 points, on the screen" in grader.output
    # An edit of the restored file takes effect.
    grader.edit_marks(lambda row: {"points": "1"} if row["key"] == keys[0] else None)
    assert (84 + 1 + 2, "graded") in grader.get_scores(status=3).values()


def write_moodle_download(grader, name, **files):
    """Write a Moodle download, with a file for each student whose name is one letter."""
    paths = {
        f"{student}_{ord(student)}_assignsubmission_file/{file_name}": copy_with_id(work, student)
        for student, (file_name, work) in files.items()
    }
    (grader.root_directory / name).write_bytes(downloads.make_zip(paths))
    return grader.root_directory / name


@pytest.mark.exhaustive
def test_older_download_does_not_replace_late_submission(grader):
    incorrect = "w.ipynb", make_notebook(3, {"long_step": "x = 1"})
    correct = "w.ipynb", make_notebook(3)
    main = write_moodle_download(grader, "main.zip", a=incorrect, b=correct)
    late = write_moodle_download(grader, "late.zip", a=correct, c=correct)
    grader.run_grade(download=main)
    grader.run_grade(download=late)
    assert "a_97 (72 by 84)" in grader.output
    grader.edit_marks(assign_five_points)
    people = [downloads.Person(name, "", ord(name), []) for name in "abc"]
    downloads.write_gradebook("Moodle", people, grader.root_directory / "sheet.csv")
    grader.run_grade("--gradebook", grader.root_directory / "sheet.csv", download=main)
    assert [row["Bewertung"] for row in grader.read_table("gradebook.csv")] == ["94"] * 3

    grader.run_grade(
        download=write_moodle_download(grader, "main.zip", b=("w.ipynb", make_notebook(4)))
    )
    # A worse notebook for a past assignment may be the wrong file.
    grader.run_grade(download=write_moodle_download(grader, "late.zip", c=incorrect), status=3)
    assert [row["status"] for row in grader.read_table("grades.csv")][-1] == "needs attention"


def test_manual_score_stays_with_its_unreadable_file(grader):
    grader.run_grade(
        "--assignment",
        "3",
        download=write_moodle_download(grader, "s.zip", a=("w.ipynb", b"{cut")),
        status=3,
    )
    grader.edit_marks(lambda row: {"points": "70"})
    grader.run_grade("--assignment", "3", download=grader.root_directory / "s.zip")
    other = write_moodle_download(grader, "s.zip", b=("w.ipynb", b"{short"))
    scores = grader.get_scores("--assignment", "3", download=other, status=3)
    assert scores == {"a_97": (70, "graded"), "b_98": (0, "unreadable")}
    assert len(grader.read_table("files.csv")) == 2


def test_late_copy_is_not_treated_as_renamed_directory(grader):
    grader.submit("ann", make_notebook(3))
    grader.submit("bob", make_notebook(3, {PROOF: "My own."}))
    grader.run_grade()
    grader.edit_marks(assign_five_points)
    (grader.download_directory / "ann").rename(grader.download_directory / "dan")
    shutil.rmtree(grader.download_directory / "bob")
    scores = grader.get_scores(status=3)  # The copy has Ann's id in it.
    assert list(scores) == ["ann", "bob", "dan"] and scores["bob"] == (94, "graded")
    assert scores["ann"][0] == 94 and scores["dan"] == (84, "needs attention")
