"""The gradebook upload, the feedback pages and the summary."""

import csv
import re
import zipfile

import pytest

from lecture_utils.course.errors import COMMON_ERROR_MESSAGES
from support import downloads, students
from support.downloads import Person
from support.students import (
    add_below,
    copy_with_id,
    get_solution,
    make_notebook,
    make_photo_cell,
    make_picture,
)

pytestmark = pytest.mark.usefixtures("shared_cache")


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "platform",
    [
        pytest.param(name, marks=() if name == "Moodle" else pytest.mark.exhaustive)
        for name in downloads.PLATFORMS
    ],
)
def test_zip_download_is_graded_into_gradebook(grader, platform):
    correct = {"w.ipynb": make_notebook(3)}
    incorrect = {"w.ipynb": make_notebook(3, {"long_step": "x = 1"})}
    people = [
        Person("Zoë", "Müller", 11, [correct], late=True),
        Person("Bo", "Better", 12, [incorrect, correct]),
        Person("Wu", "Worse", 13, [correct, incorrect]),
        Person("Una", "Unmarked", 14, [correct]),
        Person("Abe", "Absent", 15, []),
    ]
    unenrolled = Person("Sam", "Stranger", 16, [correct])
    download = grader.root_directory / "download.zip"
    export_path = grader.root_directory / "export.csv"
    download.write_bytes(
        downloads.make_zip(downloads.make_download(platform, [*people, unenrolled]))
    )
    title = downloads.write_gradebook(platform, people, export_path)
    exported = read_rows(export_path)
    grades = grader.run_grade(download=download)
    assert f"5 students ({platform})" in grader.output

    def find_row(student_id):
        return next(row for row in grades.values() if str(student_id) in row["id"])

    assert find_row(11)["late"] == ("yes" if platform == "Canvas" else "")
    assert find_row(13)["attempt"] == ("1" if platform in downloads.LATEST_ATTEMPT_ONLY else "2")
    grader.edit_marks(lambda row: None if "14" in row["student"] else {"points": "5.25"})
    grader.run_grade("--gradebook", export_path, download=download, status=3)

    header, *rows = read_rows(grader.output_directory / "gradebook.csv")
    assert [row[header.index(title)] for row in rows] == [
        "82.5" if "13" in "".join(row) else "94.5" for row in rows
    ]
    uploaded_ids = [
        number for row in rows for number in range(11, 17) if str(number) in "".join(row)
    ]
    assert sorted(uploaded_ids) == [11, 12, 13]
    assert read_rows(export_path) == exported
    notes, _, review_lines = grader.output.lower().partition("needs attention")
    assert "absent" in notes.partition("no submission")[2]
    assert re.search(r"16\S* \(94.5, graded\): no row", review_lines)
    if platform == "Moodle":
        with zipfile.ZipFile(
            grader.output_directory / "moodle-feedback-assignment_3_adam.zip"
        ) as archive:
            assert len(archive.namelist()) == 4
            assert (
                "82.5 of 100"
                in archive.read("Wu Worse_13_assignsubmission_file/feedback.html").decode()
            )


def test_names_and_answers_are_escaped_and_common_errors_are_summarized(grader):
    _, name, source = students.make_wrong_answer("eps_side")
    answers = {name: source, "longest_step": "=1+1 <script>alert(1)</script>"}
    files = {
        f"{label}/w.ipynb": copy_with_id(make_notebook(3, answers), label.encode().hex())
        for label in ("=SUM(A1)", "<img src=x>", "Ann", "ann")
    }
    (grader.root_directory / "class.zip").write_bytes(downloads.make_zip(files))
    grades = grader.run_grade(download=grader.root_directory / "class.zip")
    assert set(grades) == {"'=SUM(A1)", "<img src=x>", "Ann", "ann"}
    assert grader.read_table("marks.csv")[0]["answer"].startswith("'=1+1")
    pages = list((grader.output_directory / "feedback").iterdir())
    assert len({path.name.lower() for path in pages}) == 4  # Some disks ignore case.
    for page in (path.read_text(encoding="utf-8") for path in pages):
        assert "<script" not in page and "<img" not in page and "&lt;script&gt;" in page
    summary = grader.read_text("summary.html")
    assert "4 of 4" in summary
    assert COMMON_ERROR_MESSAGES["eps_side"] in summary
    assert "<img" not in summary


def test_summary_lists_similar_answers_without_changing_scores(grader):
    proof = get_solution(3, "longest_step")
    other_proof = (
        "Unroll both recursions into weighted sums of the past gradients. Then the inequality of "
        "Cauchy and Schwarz bounds the first by the root of the second, times a geometric series."
    )
    proofs = {
        "a": proof,
        "b": f"I think so. {proof.replace('Write', 'Put')}",
        "c": other_proof,
        "d": "No.",
    }
    first_steps = {"a": 0.3, "b": 0.28, "c": 0.32, "d": 0.32001}
    shared_photo = make_picture(0)
    for student, text in proofs.items():
        answers = {
            "longest_step": text,
            "step_repaired": "The moments are.",
            "my_schedule": f"my_schedule = np.geomspace({first_steps[student]}, 0.002, 300)",
        }
        photo = make_photo_cell(shared_photo if student in "ad" else make_picture(ord(student)))
        answers["my_schedule"] = answers["my_schedule"].replace("300)", "mine.steps) * mine.scale")
        work = add_below(make_notebook(3, answers), "step_repaired", photo)
        grader.submit(student, copy_with_id(work, "one id for all"))
    assert set(grader.get_scores(status=3).values()) == {(84, "needs attention")}
    summary = grader.read_text("summary.html").partition("are alike")[2]
    groups = [
        (row.split()[0], "".join(label for label in "abcd" if f">{label}</a>" in row))
        for row in summary.split("<tr><td>")[1:]
    ]
    assert groups == [
        ("3.5", "cd"),
        ("3.9", "ab"),
        ("3.11", "ad"),
        ("3.4", "abcd"),
        ("3.10", "abcd"),
    ]
