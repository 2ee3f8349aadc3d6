"""Moodle's grading worksheet format, based on its `gradingtable.php` and `feedback/offline`.

The titles are in the user's language. English ones are looked up by name. In other languages the
columns are found by their order and content: identifier, name, other ids, status, group, markers,
grade, maximum, workflow state, whether the grade can be changed, and the two dates.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import override

from lecture_grader.model.rosters import Person, normalize_text
from lecture_grader.parsing import csv_io
from lecture_utils.course import CourseError

from .base import Export, Row, ScoreEntry, format_points, parse_points

# For example, "Participant 1234".
_IDENTIFIER_PATTERN = re.compile(r"(?P<prefix>[^\W\d][^\d@]*?)(?P<number>\d+)")
_ENGLISH_DATE_PATTERN = re.compile(
    r"(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day, (\d+ \w+|\w+ \d+,) \d{4}, \d+:\d\d( [AP]M)?",
    re.IGNORECASE,
)
_DATE_OR_DASH_PATTERN = re.compile(r"-|(?=.{8,80}$).*\d+\D+\d+\D+\d+.*")
_REQUIRED_ENGLISH_TITLES = {"identifier", "grade"}
_MIN_TRANSLATED_TITLE_COUNT = 4
_GROUP_TITLES = "group gruppe groupe grupo gruppo groep grup grupp grupa группа グループ".split()
_YES_WORDS = set("yes ja oui sí si sim bai tak да".split())
_NO_WORDS = set("no nein non nee nej nei não ez nie нет".split())
_DOWNLOAD_HINT = "Download the assignment's grading worksheet again, and use the file as it is"


class MoodleExport(Export):
    """The file from an assignment's Download grading worksheet."""

    platform = "Moodle"
    is_per_assignment = True

    @staticmethod
    @override
    def is_header(cells: list[str], next_cells: list[str]) -> bool:
        if _REQUIRED_ENGLISH_TITLES.issubset(map(normalize_text, cells)):
            return True
        # A translated header is a row without numbers, above a row with an identifier.
        if sum(map(bool, cells)) < _MIN_TRANSLATED_TITLE_COUNT:
            return False
        if any(csv_io.parse_number(cell) is not None for cell in cells):
            return False
        return any(
            _is_identifier(cell.strip()) and not _is_identifier(title.strip())
            for title, cell in zip(cells, next_cells, strict=False)
        )

    @override
    def find_grade_columns(self) -> list[int]:
        return [self._grade_column]

    @override
    def read_person(self, row: Row) -> Person | None:
        identifier = _IDENTIFIER_PATTERN.fullmatch(row.cells[self._identifier_column])
        if identifier is None:
            return None
        return Person(
            id=identifier["number"],
            name=row.get_cell(self._name_column),
            other_ids=self.read_other_ids(row, self._other_id_columns),
            group=row.get_cell(self._group_column),
            anonymous_name=identifier["prefix"].strip(),
        )

    @override
    def read_max_points(self, column: int) -> float:
        if "scale" in self.normalized_titles:
            self.reject_column(
                column,
                "it is graded on a scale, and Moodle skips a number there. Set the "
                "assignment's grade type to Point, and export again",
            )
        maximum_column = self.find_column("maximum grade") if self._is_english else column + 1
        if maximum_column is None:
            self.reject_column(column, f"there is no Maximum grade column. {_DOWNLOAD_HINT}")
        if self._last_modified_column is None:
            reason = f"Moodle needs its Last modified (grade) column. {_DOWNLOAD_HINT}"
            self.reject_column(column, reason)
        maximums = {
            self.parse_max_points(cell, column) for cell in self._list_student_cells(maximum_column)
        }
        if len(maximums) != 1:
            reason = f"the rows have {len(maximums)} different maximums. {_DOWNLOAD_HINT}"
            self.reject_column(column, reason)
        return maximums.pop()

    @override
    def format_upload(self, column: int, entries: Sequence[ScoreEntry]) -> bytes:
        # A feedback column would overwrite the comments. The importer reads a decimal point in
        # every language, but not a decimal comma, which a spreadsheet may have put in the export.
        identifier_column = self._identifier_column
        date_column = self._last_modified_column
        assert date_column is not None  # `read_max_points` has checked it.
        rows = [[self.header[identifier_column], self.header[column], self.header[date_column]]]
        for entry in entries:
            cells = entry.row.cells
            rows.append([cells[identifier_column], format_points(entry.score), cells[date_column]])
        return csv_io.serialize_rows(rows).encode()

    @override
    def find_rejection_reason(self, row: Row, column: int) -> str:
        if normalize_text(row.get_cell(self._editable_column)) in _NO_WORDS:
            return "the grade is locked or overridden in Moodle. Release it, and export again"
        return ""

    @override
    def list_warnings(self, column: int, entries: Sequence[ScoreEntry]) -> list[str]:
        # PHP's strtotime parses the date. If it fails, the row counts as changed since the export.
        warnings = []
        for entry in entries:
            date = entry.row.get_cell(self._last_modified_column)
            if date in ("", "-") or _ENGLISH_DATE_PATTERN.fullmatch(" ".join(date.split())):
                continue
            warnings.append(
                f"{entry.result.student.label} ({entry.score:g}): Moodle may skip line "
                f"{entry.row.line_number}, since it cannot be relied on to read the date {date!r}. "
                "Use a fresh export in English, or tick "
                '"Allow updating records that have been modified more recently"'
            )
        return warnings

    @override
    def list_upload_notes(self, column: int, entries: Sequence[ScoreEntry]) -> list[str]:
        if not entries:
            return []
        notes = [
            "Moodle skips a row that has changed since the export, even by an upload of scores or "
            "feedback. If any has, use a fresh export."
        ]
        if self._editable_column is None:
            notes.append("Moodle skips locked rows, and this worksheet's could not be identified.")
        return notes

    @cached_property
    def _is_english(self) -> bool:
        return _REQUIRED_ENGLISH_TITLES.issubset(self.normalized_titles)

    @cached_property
    def _identifier_column(self) -> int:
        if self._is_english:
            return self.normalized_titles.index("identifier")
        first_cells = self.rows[0].cells
        return next(column for column, cell in enumerate(first_cells) if _is_identifier(cell))

    @cached_property
    def _name_column(self) -> int | None:
        return self.find_column("full name") if self._is_english else self._identifier_column + 1

    @cached_property
    def _group_column(self) -> int | None:
        return self.find_column(*_GROUP_TITLES)

    @cached_property
    def _other_id_columns(self) -> list[int]:
        """The columns that may hold ids under a translated title: those with no repeated value."""
        if self._is_english:
            return []
        columns = []
        for column in range(self._identifier_column + 2, self._grade_column):
            values = [cell for cell in self._list_student_cells(column) if cell]
            if column != self._group_column and len(values) == len(set(values)):
                columns.append(column)
        return columns

    @cached_property
    def _grade_column(self) -> int:
        if self._is_english:
            return self.normalized_titles.index("grade")
        # Search from right to left for the maximum, which follows the grade.
        if self._editable_column:
            end = self._editable_column
            start = end - 2  # Only the workflow state can be between the two columns.
        else:
            end = self._last_modified_column or len(self.header)
            start = self._identifier_column + 3
        for column in reversed(range(max(start, 1), end)):
            if self._is_maximum_column(column):
                return column - 1
        raise CourseError(
            f"{self.path} looks like a Moodle worksheet, but has no maximum grade in points. "
            f"If the assignment is graded on a scale, set its grade type to Point. {_DOWNLOAD_HINT}"
        )

    @cached_property
    def _editable_column(self) -> int | None:
        if self._is_english:
            return self.find_column("grade can be changed")
        return self._find_last_column(lambda cell: normalize_text(cell) in _YES_WORDS | _NO_WORDS)

    @cached_property
    def _last_modified_column(self) -> int | None:
        if self._is_english:
            return self.find_column("last modified (grade)")
        return self._find_last_column(_DATE_OR_DASH_PATTERN.fullmatch)

    def _is_maximum_column(self, column: int) -> bool:
        """Return True if `column` holds one constant number, and follows a numeric column."""
        maximums = set(self._list_student_cells(column))
        if len(maximums) != 1 or "" in maximums:
            return False
        grades = self._list_student_cells(column - 1)
        return all(parse_points(cell) is not None for cell in [*maximums, *grades] if cell)

    def _find_last_column(self, predicate: Callable[[str], object]) -> int | None:
        """Return the last column after the identifier whose cells all satisfy `predicate`."""
        for column in reversed(range(self._identifier_column + 1, len(self.header))):
            if all(map(predicate, self._list_student_cells(column))):
                return column
        return None

    def _list_student_cells(self, column: int) -> list[str]:
        """Return the students' cells of `column`. It is called before `student_rows` is set."""
        return [
            row.cells[column]
            for row in self.rows
            if _is_identifier(row.cells[self._identifier_column])
        ]


def _is_identifier(cell: str) -> bool:
    return _IDENTIFIER_PATTERN.fullmatch(cell) is not None
