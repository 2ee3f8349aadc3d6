"""A student's feedback page explains every lost point, and shows only what is theirs to see."""

import re
import zipfile
from dataclasses import replace

import pytest
from nbformat.v4 import new_markdown_cell

from lecture_grader.model.results import (
    Answer,
    Fault,
    Mark,
    Result,
    ReviewKind,
    Student,
)
from lecture_grader.reports import writer
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_grader.storage.records import Records, Rubric
from lecture_utils.course.errors import NOT_ANSWERED
from support.students import add_below, get_solution, make_notebook, make_picture

BOB = Student("Bob Stone_12", "Moodle", "12", "Bob Stone", return_to="bob/")
RUBRICS = {
    "q": Rubric("<h3>Title</h3><p>RUBRIC</p>", "<p>MODEL</p>"),
    ReviewKind.SUBMISSION: Rubric("", ""),
}
WRITTEN = Answer("q", "Title", 6, None, is_written=True, text="x", html="<p>x</p>")
BLANK = Answer("q", "Title", 6, 0, is_written=True, mistake="Not answered.")
PASSED = Answer("q", "Title", 6, 6)
FAILED = Answer("q", "Title", 6, 0, mistake="MISTAKE")
IN_REVIEW = replace(FAILED, doubt="DOUBT")


@pytest.fixture
def render_page(tmp_path):
    """Return a function that gives Bob's page for one answer with one mark."""

    directory = GradeDirectory(tmp_path)

    def render_answer(answer, mark, **result_fields):
        answer = replace(answer)
        results = [Result(BOB, "a", [answer], **result_fields)]
        with directory.open_marks() as marks:
            marks.apply_marks(results)
        answer.mark = mark
        writer.write_pages(Records(results=results, guides={"a": RUBRICS}), [], marks, directory)
        return read_body(tmp_path / "feedback" / f"{BOB.label}.html")

    return render_answer


def read_body(path):
    return path.read_text(encoding="utf-8").partition("</style>")[2]


@pytest.mark.parametrize(
    ("answer", "mark", "expected"),
    [
        (WRITTEN, Mark(0), "no comment, RUBRIC"),
        (WRITTEN, Mark(4, "COMMENT"), "COMMENT, RUBRIC"),
        (WRITTEN, Mark(6), ""),
        (WRITTEN, Mark(), "Awaiting"),
        (WRITTEN, Mark(4, "COMMENT", "QUERY"), "Awaiting, COMMENT"),
        (BLANK, Mark(), "Not answered, RUBRIC"),
        (BLANK, Mark(3, "COMMENT"), "from 0 to 3, COMMENT, RUBRIC"),
        (PASSED, Mark(), "Correct"),
        (PASSED, Mark(0, "COMMENT"), "from 6 to 0, COMMENT, RUBRIC"),
        (PASSED, Mark(3, "COMMENT"), "from 6 to 3, COMMENT, RUBRIC"),
        (FAILED, Mark(), "MISTAKE"),
        (FAILED, Mark(3, "COMMENT"), "MISTAKE, from 0 to 3, COMMENT, RUBRIC"),
        (FAILED, Mark(6, "COMMENT"), "from 0 to 6, COMMENT"),
        (replace(FAILED, mistake=NOT_ANSWERED), Mark(), "Not answered, RUBRIC"),
        (IN_REVIEW, Mark(), "MISTAKE, Awaiting"),
        (IN_REVIEW, Mark(0), "MISTAKE, reviewed, RUBRIC"),
        (IN_REVIEW, Mark(6), "reviewed"),
        (
            Answer(ReviewKind.SUBMISSION, "The files", 100, None, doubt="DOUBT"),
            Mark(60),
            "whole, RUBRIC",
        ),
        (
            Answer(ReviewKind.IDENTITY, "The id", 0, None, doubt="DOUBT"),
            Mark(0, "COMMENT"),
            "COMMENT",
        ),
    ],
)
def test_each_lost_point_is_explained_without_contradiction(render_page, answer, mark, expected):
    phrases = r"[A-Z]{5,}|Correct|Not answered|Awaiting|no comment|from \d to \d|reviewed|whole"
    assert ", ".join(re.findall(phrases, render_page(answer, mark))) == expected


def test_other_edition_page_has_no_instructor_advice(render_page):
    answer = Answer(ReviewKind.SUBMISSION, "The edition", 100, None, doubt="Use --course")
    page = render_page(answer, Mark(70), fault=Fault.OTHER_EDITION, note="Use --course")
    assert "another edition" in page and "--course" not in page


def test_comment_has_rendered_formulas_and_escaped_text(render_page, tmp_path):
    page = render_page(WRITTEN, Mark(1, "Need $x^2<1$.\n- *a* <b>c</b>"))
    assert "<msup>" in page and "</math>.\n- *a* &lt;b&gt;c&lt;/b&gt;" in page
    with zipfile.ZipFile(tmp_path / "moodle-feedback-a.zip") as archive:
        assert archive.read("bob/feedback.html").decode().endswith(page)


@pytest.mark.usefixtures("shared_cache")
def test_page_shows_everything_the_marker_saw_once(grader):
    grader.submit("beside", make_notebook(1, {"limit_proved": "See the photo."}, solved=False))
    grader.submit("beside", make_picture(1), "proof.png")
    grader.submit("beside", b"Typed in a text file.", "notes.txt")
    grader.submit("beside", b"%PDF-1.4", "scan.pdf")
    grader.submit(
        "linked", make_notebook(1, {"limit_proved": "![](p.png) ![](p.png)"}, solved=False)
    )
    grader.submit("linked", make_picture(2), "p.png")
    misplaced_cell = new_markdown_cell(
        "The recurrence has two roots, and both lie in the unit circle."
    )
    grader.submit(
        "misplaced",
        add_below(make_notebook(1, solved=False), "speed_limit_check", misplaced_cell),
    )
    grader.submit("photo", make_picture(3), "all.png")
    grader.run_grade(status=3)
    grader.edit_marks(lambda row: {"points": "1"})
    grader.run_grade()

    def read_pages():
        return {path.stem: read_body(path) for path in grader.output_directory.glob("feedback/*")}

    pages = read_pages()
    picture_counts = {name: page.count('<img src="data:image/png') for name, page in pages.items()}
    assert picture_counts == {"beside": 1, "linked": 1, "misplaced": 0, "photo": 1}
    assert pages["beside"].count("Typed in a text file.") == pages["beside"].count(".pdf file") == 1
    assert pages["misplaced"].count("two roots, and both") == 1
    assert "Give the whole score" not in pages["photo"]
    model_phrase = max(re.findall(r"[a-z ]+", get_solution(1, "limit_proved")), key=len).strip()
    directory = GradeDirectory(grader.output_directory)
    (rubrics,) = directory.load_records().guides.values()
    assert model_phrase in rubrics["limit_proved"].model
    for page in pages.values():
        assert page.count("Rubric:") == 2 and model_phrase not in page and "files/" not in page

    records = directory.load_records()
    for result in records.results:
        for answer in result.answers:
            answer.attachments = ""  # As in a record from before this field existed.
    directory.save_records(records)
    records = directory.load_records()
    with directory.open_marks() as marks:
        marks.apply_marks(records.results)
    writer.write_pages(records, [], marks, directory)
    assert read_pages() == pages
