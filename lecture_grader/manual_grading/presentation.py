"""Serialize answers, marks and progress to the JSON objects that the marking screen renders."""

import json
import re
from collections import Counter
from typing import Any

from lecture_grader.model.results import Answer, Mark
from lecture_grader.parsing import csv_io
from lecture_grader.storage.records import Rubric
from lecture_utils.course.files import compute_sha256

from .authorship import Replacement
from .catalog import Catalog, CatalogItem

type JsonObject = dict[str, Any]


def compute_version(mark: Mark) -> str:
    """Return a checksum of `mark`, which a page sends back to identify the mark that it showed."""
    return compute_sha256(json.dumps([csv_io.escape_cell(mark.points), mark.comment]))[:16]


def format_mark(mark: Mark) -> str:
    """Return `mark` as text, such as "5 points. Good"."""
    points = csv_io.escape_cell(mark.points) or "no"
    unit = "point" if mark.points == 1 else "points"
    return f"{points} {unit}. {mark.comment}".strip()


def serialize_progress(catalog: Catalog) -> list[JsonObject]:
    """Return the number of marked answers and of all answers in each queue."""
    return [
        {
            "questionId": question_id,
            "title": _format_title(catalog, queue[0]),
            "markedCount": sum(item.answer.is_final for item in queue),
            "answerCount": len(queue),
        }
        for question_id, queue in catalog.queues.items()
    ]


def serialize_answer(catalog: Catalog, item: CatalogItem, shows_name: bool) -> JsonObject:
    """Return an answer with its mark and rubric.

    The fields whose names end in "Html" are sanitized HTML. Every other string is plain text.
    Unless `shows_name` is true, no field identifies the student.
    """
    answer = item.answer
    rubrics = catalog.records.guides.get(item.result.assignment, {})
    rubric = rubrics.get(answer.question, Rubric("", ""))
    inline_pictures = catalog.directory.file_store.inline_pictures
    return {
        "key": item.key,
        "questionId": item.question_id,
        "title": _format_title(catalog, item),
        "studentLabels": ", ".join(item.student_labels) if shows_name else "",
        "isLate": item.result.late and shows_name,
        "reviewReason": f"{answer.mark.review_reason} {answer.doubt}".strip(),
        "answerHtml": inline_pictures(answer.html + answer.beside),
        "answerText": answer.text,
        "promptHtml": inline_pictures(rubric.prompt),
        "modelAnswerHtml": inline_pictures(rubric.model),
        "maxPoints": answer.max_points,
        "isAutomatic": not answer.needs_manual_grade,
        "isFinal": answer.is_final,
        "isOverruled": answer.is_overruled,
        "automaticPoints": csv_io.escape_cell(answer.points),
        "verdict": answer.verdict,
        "points": csv_io.escape_cell(answer.mark.points),
        "comment": answer.mark.comment,
        "version": compute_version(item.stored_mark),
        "reusableComments": _list_comment_lines(catalog, item.question_id),
    }


def serialize_answer_summary(catalog: Catalog, item: CatalogItem) -> JsonObject:
    """Return an answer's entry in the list of one student's answers."""
    return {
        "key": item.key,
        "title": _format_title(catalog, item),
        "scoreText": _format_score(item.answer),
    }


def serialize_replacement(catalog: Catalog, replacement: Replacement) -> JsonObject:
    """Return the notification for a marker whose mark another marker has replaced."""
    item = catalog.items.get(replacement.key)
    return {
        "key": replacement.key,
        "title": _format_title(catalog, item) if item else "an earlier submission",
        "oldMarkText": format_mark(replacement.old_mark),
        "newMarkText": format_mark(replacement.new_mark),
    }


def _format_title(catalog: Catalog, item: CatalogItem) -> str:
    """Return a question's title, with its assignment unless a number such as 3.2 implies it."""
    title = item.answer.title
    assignment = item.result.assignment
    has_several_assignments = len(catalog.records.guides) > 1
    if assignment and has_several_assignments and not re.match(r"\d+\.\d", title):
        return f"{title} ({assignment})"
    return title


def _format_score(answer: Answer) -> str:
    if not answer.is_final:
        return "unmarked"
    if answer.is_overruled:
        source = "overruled"
    elif answer.needs_manual_grade:
        source = "marked"
    else:
        source = "automatic"
    return f"{answer.score:g} of {answer.max_points:g}, {source}"


def _list_comment_lines(catalog: Catalog, question_id: str) -> list[str]:
    """Return the distinct lines of the comments for `question_id`, most frequent first."""
    lines = []
    for item in catalog.items.values():
        comment = item.answer.mark.comment
        if comment and item.question_id == question_id:
            lines += comment.splitlines()
    return [line for line, _ in Counter(lines).most_common() if line]
