"""Select what a student's feedback page says, so that it explains every lost point.

A page never includes a model answer, or the reason for a review, which can name other students.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from markupsafe import Markup

from lecture_grader.model.results import Answer, Fault, Result, ReviewKind
from lecture_grader.rendering import render_plain_text
from lecture_grader.storage.records import Rubric

# The structure of `Answer.beside`. The sanitizer removes any <details> that a student types.
_CONTEXT_PATTERN = re.compile(
    r"(?:<h3>Handed in beside the notebook</h3>.*?)?"
    r"(?:<details(?P<is_open> open)?><summary>.*?</summary>(?P<elsewhere>.*)</details>)?",
    re.S,
)
_LEADING_HEADING = re.compile(r"\A<h3>.*?</h3>")


@dataclass(frozen=True)
class QuestionFeedback:
    """One question's section. Each `Markup` is sanitized, and links its pictures in `files/`.

    Attributes:
        decision: What a marker did, or that the answer awaits one.
        prompt: The question with its rubric, if the verdict alone does not explain a loss.
        answer_html: The student's own cells, for a written answer.
        elsewhere: The cells that were marked instead, if there is nothing under the question.
        is_elsewhere_repeated: Whether an earlier section already shows those cells.
    """

    answer: Answer
    decision: str
    comment: Markup
    prompt: Markup
    answer_html: Markup
    elsewhere: Markup
    is_elsewhere_repeated: bool


@dataclass(frozen=True)
class AssignmentFeedback:
    """One assignment's part of a page.

    Attributes:
        note: Why no notebook was graded, if none was.
        attachments: The files that were submitted with the notebook, or instead of one.
    """

    result: Result
    note: str
    questions: list[QuestionFeedback]
    attachments: Markup


def build_feedback(result: Result, rubrics: Mapping[str, Rubric]) -> AssignmentFeedback:
    """Return the feedback on `result`. `rubrics` are those of its assignment, by question."""
    questions: list[QuestionFeedback] = []
    for answer in result.answers:
        if answer.max_points or answer.mark.comment:
            questions.append(_build_question_feedback(answer, rubrics, questions))
    attachments = dict.fromkeys(map(_get_attachments, result.answers))
    return AssignmentFeedback(
        result, _describe_fault(result), questions, Markup("".join(attachments))
    )


def _build_question_feedback(
    answer: Answer, rubrics: Mapping[str, Rubric], previous_questions: list[QuestionFeedback]
) -> QuestionFeedback:
    context = _CONTEXT_PATTERN.fullmatch(answer.beside)
    elsewhere = Markup(context["elsewhere"] if context and context["is_open"] else "")
    return QuestionFeedback(
        answer=answer,
        decision=_describe_decision(answer),
        comment=Markup(render_plain_text(answer.mark.comment) if answer.mark.comment else ""),
        prompt=Markup(_select_prompt(answer, rubrics)),
        answer_html=Markup(answer.html if answer.is_written else ""),
        elsewhere=elsewhere,
        is_elsewhere_repeated=any(
            question.elsewhere == elsewhere for question in previous_questions
        ),
    )


def _describe_fault(result: Result) -> str:
    if result.fault == Fault.OTHER_EDITION:  # Its note is an instruction to the instructor.
        return "The notebook is another edition of the assignment, so the tests were not run."
    if result.fault == Fault.UNREADABLE:
        return f"No notebook could be graded. {result.note}"
    return result.note if result.fault else ""


def _describe_decision(answer: Answer) -> str:
    if not answer.is_final:
        return "Awaiting a person."
    if answer.is_overruled:
        return f"A person changed the automatic score from {answer.points:g} to {answer.score:g}."
    if answer.mark.points is None or not answer.max_points:
        return ""
    if answer.question == ReviewKind.SUBMISSION:
        return "A person gave the score for the whole assignment."
    if answer.is_written:
        is_unexplained = answer.mark.points < answer.max_points and not answer.mark.comment
        return "The marker left no comment." if is_unexplained else ""
    return "A person reviewed this answer, and gave these points."


def _select_prompt(answer: Answer, rubrics: Mapping[str, Rubric]) -> str:
    """Return the question with its rubric, or every question if the assignment has one score."""
    if not answer.is_final or (answer.score or 0) >= answer.max_points:
        return ""
    if answer.question == ReviewKind.SUBMISSION:
        return "".join(rubric.prompt for rubric in rubrics.values())
    is_explained_by_verdict = answer.mark.points is None and not answer.is_unanswered
    if is_explained_by_verdict or answer.question not in rubrics:
        return ""
    return _LEADING_HEADING.sub("", rubrics[answer.question].prompt)


def _get_attachments(answer: Answer) -> str:
    """Return the HTML of the files that were submitted with the notebook, or instead of one."""
    if answer.question != ReviewKind.SUBMISSION:
        return answer.attachments
    # The files follow advice to the marker and a list of paths. A combination of several results
    # starts with a heading instead, repeats that advice, and is omitted.
    return answer.html.partition("</ul>")[2] if answer.html.startswith("<p>") else ""
