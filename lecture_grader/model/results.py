"""A student's result on one assignment, question by question.

`records.json` stores these classes, so a field may be added with a default, but not renamed. The
values of the enums are stored too.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from markupsafe import escape

from lecture_grader.parsing.notebooks import remove_whitespace
from lecture_utils.course.errors import NOT_ANSWERED
from lecture_utils.course.files import compute_sha256

UNASSIGNED_PLATFORM = "nobody"  # The platform of a file that the download assigns to no student.


class ReviewKind(StrEnum):
    """The `Answer.question` of a review that the grader adds to an assignment's own questions."""

    SUBMISSION = "hand_in"  # The submitted files as a whole.
    IDENTITY = "typed_id"  # The id and the term in the notebook.


class Fault(StrEnum):
    """Why a result has no graded notebook. Only `NONE` is falsy."""

    NONE = ""
    MISSING = "missing"
    UNREADABLE = "unreadable"
    OTHER_EDITION = "other edition"


class Status(StrEnum):
    """The `status` column of `grades.csv`."""

    GRADED = "graded"
    AWAITING_MARKS = "awaiting marks"
    NEEDS_ATTENTION = "needs attention"
    MISSING = Fault.MISSING.value
    UNREADABLE = Fault.UNREADABLE.value
    OTHER_EDITION = Fault.OTHER_EDITION.value


@dataclass(frozen=True)
class Student:
    """The author of a submission.

    Attributes:
        label: The name in the tables. It is unique, even for two students of the same name.
        id: The platform's id.
        return_to: The path prefix under which the platform reads their feedback from a zip.
        group: The label of a shared submission, or "". Each member has a result for it, and they
            share its marks.
    """

    label: str
    platform: str
    id: str = ""
    name: str = ""
    email: str = ""
    return_to: str = field(default="", compare=False)
    group: str = field(default="", compare=False)

    @property
    def submitter_label(self) -> str:
        """The label of the student's group, or their own if they submitted alone."""
        return self.group or self.label


class Mark(NamedTuple):
    """The points and comment that a marker has entered for an answer.

    Attributes:
        review_reason: Why the mark must be reviewed before it is final, or "".
    """

    points: float | None = None
    comment: str = ""
    review_reason: str = ""


@dataclass
class Answer:
    """The answer to one question.

    Attributes:
        question: The question's id, or a `ReviewKind`.
        points: The automatic score, or None if the answer can only be graded manually.
        mistake: The kind of error, which is the same text for every student who makes it.
        detail: The values that are specific to this student's error.
        doubt: Why the answer needs a manual review, or "".
        text: The answer as plain text, with a checksum for each picture.
        html: The answer as sanitized HTML.
        beside: Sanitized HTML of other submitted content that may belong to this answer.
        sketch: The fingerprint of a design. Similar designs have similar fingerprints.
        version_1: The text by which format version 1 keyed the mark.
        grown: Whether the answer has content that `version_1` lacks.
        mark: Set by `Marks.apply_marks`, and not stored in the records.
        work: A checksum of the student's work behind the answer. It is part of the mark's key.
        attachments: The part of `beside` that shows the files submitted with the notebook.
        previous_key: The mark's key in format version 2, during migration. It is not stored.
    """

    question: str
    title: str
    max_points: float
    points: float | None
    is_written: bool = False
    mistake: str = ""
    detail: str = ""
    doubt: str = ""
    text: str = ""
    html: str = ""
    beside: str = ""
    sketch: list[float] = field(default_factory=list)
    version_1: str = ""
    grown: bool = False
    mark: Mark = Mark()
    work: str = ""
    attachments: str = ""
    previous_key: str = ""

    @property
    def is_coding(self) -> bool:
        """Whether it answers a coding question, as opposed to a written one or a review."""
        return not self.is_written and self.question not in ReviewKind

    @property
    def needs_manual_grade(self) -> bool:
        return self.points is None or bool(self.doubt)

    @property
    def is_final(self) -> bool:
        if self.mark.review_reason:
            return False
        return self.mark.points is not None or not self.needs_manual_grade

    @property
    def is_overruled(self) -> bool:
        return self.is_overruled_by(self.mark)

    def is_overruled_by(self, mark: Mark) -> bool:
        """Return True if `mark` changes an automatic score that needed no review."""
        return not self.needs_manual_grade and mark.points not in (None, self.points)

    @property
    def score(self) -> float | None:
        return self.points if self.mark.points is None else self.mark.points

    @property
    def verdict(self) -> str:
        """The autograder's message, regardless of the mark."""
        default = "Correct." if self.points == self.max_points else ""
        return f"{self.mistake} {self.detail}".strip() or default

    @property
    def is_unanswered(self) -> bool:
        return self.mistake == NOT_ANSWERED or (self.is_written and bool(self.mistake))

    @property
    def upheld_verdict(self) -> str:
        """The verdict, or "" if the mark contradicts it."""
        has_full_points = self.score == self.max_points
        if not self.mistake:
            return self.verdict if has_full_points and self.is_final else ""
        is_contradicted = has_full_points or (bool(self.score) and self.is_unanswered)
        return "" if is_contradicted else self.verdict

    @property
    def feedback(self) -> str:
        comment = self.mark.comment
        if not comment and not self.is_final:
            comment = "Awaiting a person."
        return f"{self.upheld_verdict} {comment}".strip()


@dataclass
class Result:
    """A graded submission, or the record that there is none.

    Attributes:
        folder: The student's directory in the download, by which format version 1 keyed marks.
        order: The platform's sequence number of this attempt, or 0.
        digests: The checksums of the graded notebooks, or else of the submitted files.
        replaced: The `digests` of the submissions that this one has superseded.
        is_merged: Whether it combines the submissions of two downloads.
        download: The absolute path of the download.
        was_due: Whether this assignment was due in that download.
        typed_id, term: As given in the notebook. The id is None if the assignment asks for none.
    """

    student: Student
    assignment: str
    answers: list[Answer] = field(default_factory=list)
    fault: Fault = Fault.NONE
    file: str = ""
    note: str = ""
    late: bool = False
    attempt: int = 0
    submitted: str = ""
    folder: str = ""
    order: int = 0
    digests: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    is_merged: bool = False
    download: str = ""
    was_due: bool = True
    typed_id: str | None = None
    term: str = ""

    @property
    def id(self) -> tuple[str, str]:
        """The student's label and the assignment. The records hold one result for each."""
        return self.student.label, self.assignment

    @property
    def coding_answers(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.is_coding]

    @property
    def auto_score(self) -> float:
        return sum(answer.points or 0 for answer in self.coding_answers)

    @property
    def auto_max(self) -> float:
        return sum(answer.max_points for answer in self.coding_answers)

    @property
    def score(self) -> float:
        return sum(answer.score or 0 for answer in self.answers)

    @property
    def max_score(self) -> float:
        return sum(answer.max_points for answer in self.answers)

    @property
    def review_reasons(self) -> list[str]:
        """A line for each open review. An unmarked written answer is not a review."""
        reasons = []
        for answer in self.answers:
            reason = answer.mark.review_reason or answer.doubt
            if reason and not answer.is_final:
                reasons.append(f"{answer.title}: {reason}")
        return reasons

    @property
    def status(self) -> Status:
        if self.review_reasons:
            return Status(self.fault) if self.fault else Status.NEEDS_ATTENTION
        if self.fault == Fault.MISSING:
            return Status.MISSING
        if all(answer.is_final for answer in self.answers):
            return Status.GRADED
        return Status.AWAITING_MARKS


class _AnswerCopy(NamedTuple):
    """One copy's answer to a question, with the heading under which a marker sees it."""

    heading: str
    answer: Answer


def combine_results(copies: list[Result]) -> Result:
    """Return one result for `copies` of unknown order. Answers that differ need a review."""
    if len(copies) == 1:
        return copies[0]
    copies_by_question: dict[str, list[_AnswerCopy]] = {}
    for number, copy in enumerate(copies, start=1):
        heading = f"Copy {number}, {copy.file.rpartition('/')[2]}"
        for answer in copy.answers:
            copies_by_question.setdefault(answer.question, []).append(_AnswerCopy(heading, answer))
    return replace(
        copies[0],
        answers=[
            replace(_combine_answers(answer_copies), work=_combine_work(answer_copies))
            for answer_copies in copies_by_question.values()
        ],
        file="; ".join(copy.file for copy in copies),
        note=f"{len(copies)} copies, and the platform does not say which is the latest",
        late=any(copy.late for copy in copies),
        digests=[digest for copy in copies for digest in copy.digests],
    )


def _combine_work(copies: list[_AnswerCopy]) -> str:
    """Return the `work` of all `copies`. If they agree, it is that of a single copy."""
    checksums = sorted({copy.answer.work for copy in copies})
    return checksums[0] if len(checksums) == 1 else compute_sha256(" ".join(checksums))


def _combine_answers(copies: list[_AnswerCopy]) -> Answer:
    """Return one answer if `copies` agree, or else a review that shows them all."""
    answers = [copy.answer for copy in copies]
    first = answers[0]
    if not first.is_coding:
        answers_by_text = {
            remove_whitespace(answer.text): answer
            for answer in answers
            if answer.needs_manual_grade
        }
        if len(answers_by_text) <= 1:
            return next(iter(answers_by_text.values()), first)
    elif all(answer.points == first.points and not answer.doubt for answer in answers):
        return first
    return replace(
        min(answers, key=lambda answer: (not answer.needs_manual_grade, answer.points or 0)),
        doubt="The copies differ here. Give the points of the one that should count. If they are "
        "different students' work, give each student a folder instead.",
        text="\n\n".join(sorted(answer.text for answer in answers)),
        html="".join(map(_render_copy, copies)),
        grown=True,
    )


def _render_copy(copy: _AnswerCopy) -> str:
    answer = copy.answer
    verdict = "" if answer.points is None else f"{answer.points:g} points. {answer.feedback}"
    return f"<h3>{escape(copy.heading)}</h3><p>{escape(verdict)}</p>{answer.html}"
