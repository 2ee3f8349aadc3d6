"""Select the gradebook column that receives an assignment's scores."""

import re

from lecture_grader.model.rosters import normalize_text
from lecture_utils.course import CourseError

from .formats.base import Export, parse_points

_NUMBERED_ASSIGNMENT_PATTERN = re.compile(r"assignment[ _#]*0*(\d+)")
_HOMEWORK_TITLE_PATTERN = re.compile(r"\b(?:assignment|homework|hw)[ _#]*0*(?P<number>\d*)")


def select_column(
    export: Export, assignment: str, column_query: str, is_only_assignment: bool
) -> int:
    """Return the index of the column for `assignment`.

    Args:
        column_query: The value of `--column`: all or part of a title. If it is empty, the column
            is inferred from the number in `assignment`.
        is_only_assignment: Whether the run uploads no other assignment.

    Raises:
        CourseError: Unless exactly one column matches.
    """
    normalized_query = normalize_text(column_query)
    if normalized_query:
        columns = _find_columns_by_title(export, normalized_query)
    else:
        columns = _infer_columns(export, assignment, is_only_assignment)
    if len(columns) != 1:
        title_list = "".join(f"\n  {export.header[column]}" for column in export.grade_columns)
        raise CourseError(
            f"the gradebook was not filled in. Select the column for {assignment} with --column, "
            f"and use --assignment if there are several. {export.path} has these columns:"
            f"{title_list or ' none'}"
        )
    return columns[0]


def _find_columns_by_title(export: Export, query: str) -> list[int]:
    """Return the columns whose title equals `query` or, if there are none, contains it."""
    titles = export.normalized_titles
    exact_matches = [column for column in export.grade_columns if titles[column] == query]
    return exact_matches or [column for column in export.grade_columns if query in titles[column]]


def _infer_columns(export: Export, assignment: str, is_only_assignment: bool) -> list[int]:
    """Return the columns titled with the number in `assignment`, or else a safe only column."""
    number_match = re.search(r"\d+", assignment)
    assignment_number = number_match[0] if number_match else None
    numbered_columns = [
        column
        for column in export.grade_columns
        if _NUMBERED_ASSIGNMENT_PATTERN.findall(export.normalized_titles[column])
        == [assignment_number]
    ]
    if numbered_columns:
        return numbered_columns
    if is_only_assignment and len(export.grade_columns) == 1:
        [column] = export.grade_columns
        if _is_safe_default(export, column, assignment_number):
            return [column]
    return []


def _is_safe_default(export: Export, column: int, assignment_number: str | None) -> bool:
    """Return True if `column`, the only grade column, can be filled in without `--column`."""
    if export.is_per_assignment:
        return True
    if match := _HOMEWORK_TITLE_PATTERN.search(export.normalized_titles[column]):
        return match["number"] in ("", assignment_number)
    # Under any other title, such as "Midterm", no existing grade may be replaced.
    return all(parse_points(row.cells[column]) is None for row in export.student_rows)
