"""Turn one student's submission into results: run the code, render the answers, and add reviews.

The bracketed tokens and the messages in `Answer.text` are stored in `marks.csv`, where they match
a mark to its answer after a student is renamed. Rewording one breaks that match for stored marks.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape

from lecture_grader.authoring.source_notebooks import Question, SourceNotebook
from lecture_grader.execution.autograder import Autograder
from lecture_grader.execution.session import Outcome, has_definition
from lecture_grader.migrations import grades
from lecture_grader.model.results import (
    UNASSIGNED_PLATFORM,
    Answer,
    Fault,
    Result,
    ReviewKind,
    Student,
    combine_results,
)
from lecture_grader.parsing.notebooks import Cell, remove_whitespace
from lecture_grader.rendering import AnswerRenderer
from lecture_grader.storage.file_store import FileStore
from lecture_grader.submissions.collection import (
    MAX_COPY_COUNT,
    Submission,
    SubmittedNotebook,
)
from lecture_grader.submissions.file_statuses import FileStatus
from lecture_grader.submissions.identification import ParsedNotebook
from lecture_grader.submissions.layouts import Upload
from lecture_grader.submissions.written_answers import is_possible_reference
from lecture_utils.course.files import compute_sha256

# Prose outside every question that has at most this many characters is a name or a date.
_MAX_IGNORED_TEXT_LENGTH = 40
_MAX_NAMES_IN_REASON = 5
_MAX_LISTED_PATHS = 20
_OTHER_EDITION_REASON = (
    "It is another edition of the assignment, and was not graded. Grade it again with the copy of "
    "the course that it was released from, as --course."
)
_UNASSIGNED_REASON = "The download does not say whose file this is. Put it in its student's place."


@dataclass(frozen=True)
class _FilesReview:
    """A problem with a student's files as a whole, which a marker must review."""

    reason: str
    checksum: str
    paths: list[str]
    attachments_html: str

    def build_answer(self, max_points: float) -> Answer:
        """Return the review as an answer, for which a marker may give up to `max_points`."""
        advice = "Give the whole score" if max_points else "Enter 0 once you have looked into it"
        listing = "".join(f"<li>{escape(path)}</li>" for path in self.paths[:_MAX_LISTED_PATHS])
        work = self.checksum[:16]
        return Answer(
            ReviewKind.SUBMISSION,
            "The files",
            max_points,
            points=None,
            doubt=self.reason,
            text=f"{self.reason}\n\n[all the files {work}]",
            html=f"<p>{advice}.</p><ul>{listing}</ul>{self.attachments_html}",
            work=work,
        )


@dataclass(frozen=True)
class Assessment:
    """The outcome of grading one student's files.

    Attributes:
        results: One for each assignment that could be graded.
        file_statuses: What was done with each file, by its path in the download.
        files_review: The review of the files as a whole, if they need one.
        missing_note: The note for an assignment that has no result.
    """

    student: Student
    uploads: list[Upload]
    results: list[Result]
    file_statuses: dict[str, str]
    files_review: _FilesReview | None
    missing_note: str

    def build_placeholder_result(self, source_notebook: SourceNotebook | None) -> Result:
        """Return the result for an assignment of which no notebook was graded.

        Args:
            source_notebook: The assignment, or None if it is unknown.
        """
        name = source_notebook.name if source_notebook else ""
        if self.files_review is None or self.results:
            return Result(self.student, name, fault=Fault.MISSING, note=self.missing_note)

        has_student = self.student.platform != UNASSIGNED_PLATFORM
        max_points = _compute_max_points(source_notebook) if source_notebook and has_student else 0
        answer = self.files_review.build_answer(max_points)
        if has_student and source_notebook is None:
            advice = "To score it, say which it is for with --assignment."
            answer = replace(answer, doubt=f"{answer.doubt} {advice}")
        return Result(
            self.student,
            name,
            [answer],
            fault=Fault.UNREADABLE,
            file=self.uploads[0].file.path,
            note=self.files_review.reason,
            late=any(upload.late for upload in self.uploads),
            order=max(upload.order for upload in self.uploads),
            digests=[self.files_review.checksum],
        )


def assess_submission(
    student: Student,
    uploads: list[Upload],
    submission: Submission,
    autograder: Autograder,
    store: FileStore,
) -> Assessment:
    """Grade each assignment in `submission`, and add a review if the files need one."""
    grader = _NotebookGrader(student, submission, autograder, store)
    reasons = list(_iter_file_problems(student, submission))
    file_statuses = dict(submission.file_statuses)
    results = []
    for source_notebook, copies in submission.copies.items():
        directories = {copy.upload.name.rpartition("/")[0] for copy in copies} - {""}
        if len(directories) > 1 or len(copies) > 2:
            reasons.append(
                f"There are {len(copies)} different copies of {source_notebook.name}. If they are "
                "several students' work, give each student a folder beside the others."
            )
        if len(copies) > MAX_COPY_COUNT or len(directories) > 2:
            file_statuses |= {copy.upload.file.path: FileStatus.TOO_MANY_COPIES for copy in copies}
            continue

        gradable = [copy for copy in copies if not copy.parsed_notebook.is_other_edition]
        for copy in copies:
            if copy.parsed_notebook.is_other_edition:
                file_statuses[copy.upload.file.path] = f"another edition of {source_notebook.name}"
                if gradable:  # Otherwise the result itself gives this reason.
                    reasons.append(f"{copy.upload.name}: {_OTHER_EDITION_REASON}")
        if gradable:
            result = grader.grade_copies(gradable)
        else:
            result = _build_other_edition_result(student, copies)
        results.append(replace(result, attempt=submission.attempts[source_notebook]))

    review = None
    if reasons:
        review = _FilesReview(
            reason=" ".join(reasons),
            checksum=_compute_files_checksum(submission),
            paths=[upload.file.path for upload in uploads],
            attachments_html=grader.attachments.html,
        )
        results = [_append_review(result, review) for result in results]
    is_blank = FileStatus.BLANK in submission.file_statuses.values()
    missing_note = "the notebook is still blank" if is_blank else ""
    return Assessment(student, uploads, results, file_statuses, review, missing_note)


def _iter_file_problems(student: Student, submission: Submission) -> Iterator[str]:
    """Yield the review reasons that concern no particular assignment."""
    for upload, error in submission.read_errors[:_MAX_NAMES_IN_REASON]:
        yield f"{upload.name}: {error}."
    if student.platform == UNASSIGNED_PLATFORM:
        yield _UNASSIGNED_REASON
    if submission.attachments and not submission.copies:
        names = [upload.name for upload, _ in submission.attachments[:_MAX_NAMES_IN_REASON]]
        yield f"{', '.join(names)}: not one of the assignments' notebooks."


def _compute_files_checksum(submission: Submission) -> str:
    """Return a checksum of all files. An unreadable file contributes its size."""
    sizes = [upload.file.size for upload, _ in submission.read_errors]
    return compute_sha256(repr([submission.digests, sizes]))


def _append_review(result: Result, review: _FilesReview) -> Result:
    """Return `result` with `review` out of 0 points, unless its fault already requires one."""
    if result.fault:
        return result
    return replace(result, answers=[*result.answers, review.build_answer(max_points=0)])


def _compute_max_points(source_notebook: SourceNotebook) -> float:
    return sum(question.points for question in source_notebook.questions)


def _build_result(student: Student, copy: SubmittedNotebook, answers: list[Answer]) -> Result:
    upload = copy.upload
    return Result(
        student,
        copy.parsed_notebook.source_notebook.name,
        answers,
        file=upload.file.path,
        late=upload.late,
        submitted=upload.submitted,
        folder=upload.directory,
        order=upload.order,
        digests=[copy.digest],
    )


def _build_other_edition_result(student: Student, copies: Sequence[SubmittedNotebook]) -> Result:
    """Return the result for notebooks of another edition, which a marker may score as a whole."""
    digests = [copy.digest for copy in copies]
    work = compute_sha256(repr(digests))[:16]
    review = Answer(
        ReviewKind.SUBMISSION,
        "The edition",
        _compute_max_points(copies[0].parsed_notebook.source_notebook),
        points=None,
        doubt=_OTHER_EDITION_REASON,
        text=f"{_OTHER_EDITION_REASON}\n\n[the notebooks {work}]",
        work=work,
    )
    result = _build_result(student, copies[0], [review])
    return replace(result, fault=Fault.OTHER_EDITION, note=_OTHER_EDITION_REASON, digests=digests)


class _NotebookGrader:
    """Grades the notebooks of one student.

    Attributes:
        attachments: The student's other files, rendered. Any of them may hold a written answer.
    """

    def __init__(
        self, student: Student, submission: Submission, autograder: Autograder, store: FileStore
    ) -> None:
        self._student = student
        self._autograder = autograder
        self.attachments = AnswerRenderer(store)
        contents_by_name = {}
        for upload, content in submission.attachments:
            self.attachments.add_file(upload.name, content)
            contents_by_name[upload.name.rpartition("/")[2]] = content
        self._empty_renderer = AnswerRenderer(store, contents_by_name)
        checksums = sorted(compute_sha256(content) for _, content in submission.attachments)
        self._attachments_checksum = compute_sha256(repr(checksums))

    def grade_copies(self, copies: Sequence[SubmittedNotebook]) -> Result:
        """Return one result for the `copies` of one assignment."""
        results = [self._grade_notebook(copy) for copy in copies]
        if len(results) == 1:
            return results[0]
        return grades.select_version_1_texts(combine_results(results), results)

    def _grade_notebook(self, copy: SubmittedNotebook) -> Result:
        notebook = copy.parsed_notebook
        outcomes = self._autograder.get_outcomes(notebook)
        answers = []
        for question in notebook.source_notebook.questions:
            if question.test:
                answer = self._build_coding_answer(question, notebook, outcomes[question.name])
            else:
                answer = self._build_written_answer(question, notebook)
            answers.append(answer)
        result = _build_result(self._student, copy, answers)
        if notebook.source_notebook.is_personal:
            return replace(result, typed_id=notebook.student_id, term=notebook.term)
        return result

    def _render_cells(self, cells: Sequence[Cell]) -> AnswerRenderer:
        return self._empty_renderer.create_sibling().add_cells(cells)

    def _build_coding_answer(
        self, question: Question, notebook: ParsedNotebook, outcome: Outcome
    ) -> Answer:
        """Return an answer that shows its defining cells, and all the code if it needs a review."""
        points, error_kind, detail, review_reason, fingerprint = outcome
        cells = [Cell(True, cell.source) for cell in notebook.student_cells]
        definition = self._render_cells(
            [cell for cell in cells if has_definition(cell, question.name)]
        )
        context_html = ""
        if review_reason:
            code_html = self._render_cells(cells).html
            context_html = (
                f"<details><summary>All the student's code</summary>{code_html}</details>"
            )
        return Answer(
            question.name,
            question.title,
            question.points,
            points,
            mistake=error_kind,
            detail=detail,
            doubt=review_reason,
            text=f"{definition.text}\n\n[all the code {notebook.code_checksum[:16]}]",
            html=definition.html,
            beside=context_html,
            sketch=fingerprint,
            # A mark on code stays valid until any of the notebook's code changes.
            work=notebook.code_checksum,
        )

    def _build_written_answer(self, question: Question, notebook: ParsedNotebook) -> Answer:
        """Return a written answer. It scores 0 automatically only if it cannot be anywhere else."""
        written_answers = notebook.written_answers
        work = compute_sha256(written_answers.checksums[question.name] + self._attachments_checksum)
        own = self._render_cells(written_answers.answers[question.name])
        elsewhere = self._render_other_cells(question, notebook, has_own_text=bool(own.text))

        elsewhere_text = ""
        context_html = ""
        if self.attachments.html:
            context_html += f"<h3>Handed in beside the notebook</h3>{self.attachments.html}"
        if len(elsewhere.text) > _MAX_IGNORED_TEXT_LENGTH or "<img " in elsewhere.html:
            if own.text:
                checksum = compute_sha256(remove_whitespace(elsewhere.text))[:16]
                elsewhere_text = f"[elsewhere {checksum}]"
                start_tag = "<details>"
            else:
                elsewhere_text = elsewhere.text
                start_tag = "<details open>"
            context_html += (
                f"{start_tag}<summary>Elsewhere in the notebook</summary>{elsewhere.html}</details>"
            )
        text = "\n\n".join(filter(None, [own.text, elsewhere_text, self.attachments.text]))

        answer = Answer(
            question.name, question.title, question.points, points=None, is_written=True, work=work
        )
        if not text:
            # This token matches a mark to the answer after the student's directory is renamed.
            checksum = compute_sha256(work + notebook.code_checksum)[:16]
            return replace(
                answer, points=0, mistake="Not answered.", text=f"[no answer {checksum}]"
            )
        answer = replace(
            answer, text=text, html=own.html, beside=context_html, attachments=self.attachments.html
        )
        version_1_text = written_answers.version_1.get(question.name, "")
        return grades.add_version_1_text(answer, version_1_text, own.text)

    def _render_other_cells(
        self, question: Question, notebook: ParsedNotebook, *, has_own_text: bool
    ) -> AnswerRenderer:
        """Render the cells that are not under `question`, but may hold its answer."""
        written_answers = notebook.written_answers
        rendered = self._render_cells(written_answers.elsewhere)
        if not is_possible_reference(written_answers.answers[question.name]):
            return rendered
        # One photo or one cell under another question may hold both answers.
        number, _, name = map(re.escape, question.title.partition(" "))
        mention = re.compile(rf"\[picture |(?<![\d.]){number}(?!\d)|{name or number}", re.I)
        for other_name, cells in written_answers.answers.items():
            if other_name == question.name:
                continue
            has_extra_cells = len(cells) > 1 and not has_own_text
            if has_extra_cells or mention.search(self._render_cells(cells).text):
                rendered.add_cells(cells)
        return rendered
