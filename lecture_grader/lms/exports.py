"""Detect which platform exported a gradebook, and parse it."""

from pathlib import Path
from typing import NamedTuple

from lecture_grader.parsing import csv_io
from lecture_utils.course import CourseError

from .formats.base import Export
from .formats.blackboard import BlackboardExport
from .formats.brightspace import BrightspaceExport
from .formats.canvas import CanvasExport
from .formats.moodle import MoodleExport

# The first format whose `is_header` accepts a row is used. Moodle must stay last: its titles may
# be in any language, so its test accepts the most.
EXPORT_FORMATS: list[type[Export]] = [
    CanvasExport,
    BlackboardExport,
    BrightspaceExport,
    MoodleExport,
]
_SUPPORTED_FORMATS_MESSAGE = """Expected a sheet exported from one of these:
  Canvas        the columns Student and ID
  Moodle        the grading worksheet, with identifiers such as "Participant 1234"
  Blackboard    a column such as "Homework 1 [Total Pts: 100] |664617"
  Brightspace   a column such as "Homework 1 Points Grade\""""
_MAX_HEADER_CANDIDATES = 10


class _Header(NamedTuple):
    row_index: int
    export_format: type[Export]


def read_export(path: Path) -> Export:
    """Parse the gradebook at `path`.

    Raises:
        CourseError: If the file has no supported format, or lists no students.
    """
    table = csv_io.read_table(path, _find_header_index)
    header = None if table is None else _find_header(table.rows)
    if table is None or header is None:
        raise CourseError(
            f"{path} is not a gradebook that can be filled in. {_SUPPORTED_FORMATS_MESSAGE}"
        )
    export = header.export_format(path, table)
    if not export.roster.people:
        raise CourseError(f"{path} lists no students. Export it again, without a filter")
    return export


def _find_header_index(rows: list[list[str]]) -> int | None:
    header = _find_header(rows)
    return None if header is None else header.row_index


def _find_header(rows: list[list[str]]) -> _Header | None:
    """Return the header's index in `rows` and its format, or None if no format accepts a row."""
    # Empty rows and captions, which have at most one non-empty cell, are skipped.
    row_indexes = [index for index, row in enumerate(rows) if sum(map(bool, row)) > 1]
    next_rows = [rows[index] for index in row_indexes[1:]]
    candidates = list(zip(row_indexes, [*next_rows, []], strict=False))
    for export_format in EXPORT_FORMATS:
        for row_index, next_row in candidates[:_MAX_HEADER_CANDIDATES]:
            if export_format.is_header(rows[row_index], next_row):
                return _Header(row_index, export_format)
    return None
