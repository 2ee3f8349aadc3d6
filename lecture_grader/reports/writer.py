"""Write the CSV tables, a feedback page per student, a page per answer, and the summary."""

import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from lecture_grader.model.results import Result, Status
from lecture_grader.parsing.csv_io import format_csv
from lecture_grader.storage.file_store import FileStore
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_grader.storage.marks import Marks
from lecture_grader.storage.records import Records
from lecture_grader.storage.row_matching import get_answer_id
from lecture_utils.course.files import compute_sha256, write_atomically

from .feedback import build_feedback
from .similarity import SimilarityGroup, find_similar_answers

_GRADE_COLUMNS = (
    "student assignment score max_score status auto_score auto_max file note "
    "id late attempt submitted typed_id"
).split()
_QUESTION_COLUMNS = "student assignment question points max_points feedback title".split()
_FILE_COLUMNS = "download file student fate".split()
_TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "templates"
_MAX_PAGE_STEM_LENGTH = 60


def write_tables(records: Records, directory: GradeDirectory) -> None:
    """Write `grades.csv`, `questions.csv` and `files.csv`, and put their checksums in `records`."""
    grade_rows = map(_build_grade_row, records.results)
    question_rows = _iter_question_rows(records.results)
    file_rows = ([download, *row] for download, rows in records.files.items() for row in rows)
    for path, text in (
        (directory.grades_table_path, format_csv([_GRADE_COLUMNS, *grade_rows])),
        (directory.questions_table_path, format_csv([_QUESTION_COLUMNS, *question_rows])),
        (directory.files_table_path, format_csv([_FILE_COLUMNS, *file_rows])),
    ):
        directory.write_table(path, text, records)


def _build_grade_row(result: Result) -> list[object]:
    """Return the cells of `result` in the order of `_GRADE_COLUMNS`."""
    notes = [result.note]
    if not result.fault:  # Otherwise the note already gives the reason.
        notes += result.review_reasons
    return [
        result.student.label,
        result.assignment,
        result.score,
        result.max_score,
        result.status,
        result.auto_score,
        result.auto_max,
        result.file,
        "; ".join(filter(None, notes)),
        result.student.id,
        "yes" if result.late else "",
        result.attempt or "",
        result.submitted,
        result.typed_id or "",
    ]


def _iter_question_rows(results: Sequence[Result]) -> Iterator[list[object]]:
    """Yield the cells of each answer in the order of `_QUESTION_COLUMNS`."""
    for result in results:
        for answer in result.answers:
            yield [
                result.student.label,
                result.assignment,
                answer.question,
                answer.score,
                answer.max_points,
                answer.feedback,
                answer.title,
            ]


def write_pages(
    records: Records, previous_results: Sequence[Result], marks: Marks, directory: GradeDirectory
) -> None:
    """Write the feedback pages, the answer pages, the summary and Moodle's feedback zips.

    Args:
        previous_results: The results before this run. Their pages are deleted if no longer used.
        marks: The marks, after `apply_marks(records.results)`.
    """
    writer = _PageWriter(records, directory)
    writer.remove_stale_feedback(previous_results)
    writer.write_feedback_pages()
    writer.write_answer_pages(marks)
    assignments = sorted({result.assignment for result in records.results})
    writer.write_summary(assignments)
    for assignment in assignments:
        writer.write_moodle_feedback(assignment)


class _PageWriter:
    """Renders the templates for one set of records."""

    def __init__(self, records: Records, directory: GradeDirectory) -> None:
        self._records = records
        self._directory = directory
        self._page_names = _assign_page_names(records.results)
        environment = _create_environment(directory.file_store)
        environment.filters["page_name"] = self._page_names.get
        self._feedback_template = environment.get_template("feedback.html")
        self._answer_template = environment.get_template("answer.html")
        self._summary_template = environment.get_template("summary.html")

    def remove_stale_feedback(self, previous_results: Sequence[Result]) -> None:
        """Delete the pages of `previous_results` whose names no current student has."""
        previous_names = set(_assign_page_names(previous_results).values())
        for name in previous_names - set(self._page_names.values()):
            (self._directory.feedback_directory / name).unlink(missing_ok=True)

    def write_feedback_pages(self) -> None:
        """Write one page per student, with all their assignments."""
        groups = itertools.groupby(self._records.results, lambda result: result.student.label)
        for label, results in groups:
            path = self._directory.feedback_directory / self._page_names[label]
            write_atomically(path, self._render_feedback(list(results)))

    def write_answer_pages(self, marks: Marks) -> None:
        """Write one page per row of `marks.csv` in use, for markers who work in a spreadsheet."""
        for result in self._records.results:
            for answer in result.answers:
                key = marks.keys[get_answer_id(result, answer)]
                if key in marks.rows:
                    page = self._answer_template.render(title=answer.title, key=key, answer=answer)
                    write_atomically(self._directory.answers_directory / f"{key}.html", page)

    def write_summary(self, assignments: Sequence[str]) -> None:
        """Write `summary.html`, with a section for each of `assignments`."""
        summaries = [
            _summarize_assignment(name, self._records.get_results(name)) for name in assignments
        ]
        page = self._summary_template.render(title="The class", assignments=summaries)
        write_atomically(self._directory.summary_path, page)

    def write_moodle_feedback(self, assignment: str) -> None:
        """Write a zip of the final feedback, if the results of `assignment` came from Moodle."""
        results = [
            result for result in self._records.get_results(assignment) if result.student.return_to
        ]
        if not results:
            return
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for result in results:
                if result.status == Status.GRADED:
                    page = self._render_feedback([result])
                    archive.writestr(f"{result.student.return_to}feedback.html", page)
        write_atomically(self._directory.get_moodle_feedback_path(assignment), buffer.getvalue())

    def _render_feedback(self, results: Sequence[Result]) -> str:
        """Return one student's page. It is self-contained: no links, and inlined pictures."""
        student = results[0].student
        assignments = [
            build_feedback(result, self._records.guides.get(result.assignment, {}))
            for result in results
        ]
        page = self._feedback_template.render(
            title=student.name or student.label, assignments=assignments
        )
        page = re.sub(r"<a href=[^>]*>", "<a>", page)
        return self._directory.file_store.inline_unique_pictures(page)


def _assign_page_names(results: Sequence[Result]) -> dict[str, str]:
    """Return each label's feedback file name. They differ even on a case-insensitive disk."""
    labels = {result.student.label for result in results}
    casefolded_counts = Counter(label.casefold() for label in labels)
    names = {}
    for label in labels:
        stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.', "_", label)[:_MAX_PAGE_STEM_LENGTH]
        if stem != label or casefolded_counts[label.casefold()] > 1:
            stem += f"-{compute_sha256(label)[:8]}"
        names[label] = f"{stem}.html"
    return names


def _create_environment(store: FileStore) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY)
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.globals["Status"] = Status
    environment.filters |= {
        "number": "{:g}".format,
        "heading": lambda name: re.sub(r"^assignment_(\d+).*", r"Assignment \1", name),
        # A browser may break a line at the minus sign in "1e-05".
        "with_unbroken_numbers": lambda text: Markup(
            re.sub(r"\b\d[\d.]*e-\d+", r'<span class="number">\g<0></span>', escape(text))
        ),
        # An answer's HTML is already sanitized.
        "with_pictures": lambda html: Markup(store.inline_pictures(html)),
    }
    return environment


@dataclass(frozen=True)
class _AssignmentSummary:
    """One assignment's section of `summary.html`.

    Attributes:
        review_reasons: Pairs of a student's label and a reason.
        mistake_counts: By question title and kind of mistake, most frequent first.
    """

    name: str
    status_counts: list[tuple[Status, int]]
    review_reasons: list[tuple[str, str]]
    submission_count: int
    mistake_counts: list[tuple[tuple[str, str], int]]
    similarity_groups: list[SimilarityGroup]


def _summarize_assignment(name: str, results: Sequence[Result]) -> _AssignmentSummary:
    mistake_counts = Counter(
        (answer.title, answer.mistake)
        for result in results
        for answer in result.coding_answers
        if answer.mistake
    )
    return _AssignmentSummary(
        name=name,
        status_counts=Counter(result.status for result in results).most_common(),
        review_reasons=[
            (result.student.label, reason) for result in results for reason in result.review_reasons
        ],
        submission_count=sum(not result.fault for result in results),
        mistake_counts=mistake_counts.most_common(),
        similarity_groups=find_similar_answers(results),
    )
