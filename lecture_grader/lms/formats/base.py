"""The base class of the gradebook formats, and their shared parsing and formatting functions.

To add a platform's format:

1. Subclass `Export` in a new module of this package. Its docstring lists what to define, and
   `brightspace.py` is the shortest example.
2. Register the subclass in `EXPORT_FORMATS` in `lms/exports.py`, before `MoodleExport`, and add a
   line to `_SUPPORTED_FORMATS_MESSAGE` there.
3. Add a test to `tests/grader/lms/`, and a row to the table in `docs/platforms.md`.

`model/matching.py` matches a submission to a row through `Person.other_ids`, so it changes only if
the platform's download has ids of its own. The download's layout is parsed separately, in
`submissions/layouts/`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, NoReturn

from lecture_grader.model.results import Result
from lecture_grader.model.rosters import Person, Roster, normalize_id, normalize_text
from lecture_grader.parsing import csv_io
from lecture_utils.course import CourseError

# The titles of columns with the type of id that students type into their notebooks.
_ID_TITLES = ("sis user id", "sis login id", "username", "student id", "orgdefinedid", "id number")
_EMAIL_PATTERN = re.compile(r"\S+@\S+")
_SCIENTIFIC_NOTATION_PATTERN = re.compile(r"\d([.,]\d+)?e\+\d+", re.IGNORECASE)
# "1,000" or "1.000": the separator may be a decimal mark or a thousands separator.
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# "1,499.50" or "1.499,50": the decimal mark differs from the thousands separator.
_GROUPED_DECIMAL_PATTERN = re.compile(
    r"(?P<integer>\d{1,3}(?P<separator>[.,])\d{3}(?:(?P=separator)\d{3})*)"
    r"(?!(?P=separator))(?P<fraction>[.,]\d+)"
)
# The space or apostrophe in "1 499" or "1'499".
_DIGIT_GROUP_SEPARATOR_PATTERN = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


class Row(NamedTuple):
    """A row below the header, with one stripped cell per column."""

    line_number: int
    cells: list[str]

    def get_cell(self, column: int | None) -> str:
        """Return the cell at index `column`, or "" if `column` is None."""
        return "" if column is None else self.cells[column]


class ScoreEntry(NamedTuple):
    """The score of `result` for one row, scaled to the maximum of the gradebook's column."""

    row: Row
    score: float
    result: Result


class Export(ABC):
    """A gradebook that a platform exported. A parameter named `column` is a column index.

    A subclass must define `platform` and these methods, listed in the order of their calls:

    - `is_header` detects the format.
    - `find_grade_columns` and `read_person` parse the file. `__init__` calls them before it sets
      `student_rows` and `roster`, so they must use neither.
    - `read_max_points` validates the selected column.
    - `format_upload` builds the file for the platform's importer.

    It may override `is_per_assignment`, `upload_suffix`, `find_rejection_reason`, `list_warnings`
    and `list_upload_notes`. The other methods are helpers for subclasses.

    Attributes:
        platform: The platform's name. It is stored in `records.json`, and must equal the
            `Student.platform` of that platform's downloads.
        is_per_assignment: Whether the platform exports a separate file for each assignment.
        header: The column titles, stripped.
        normalized_titles: `header` after `normalize_text`.
        rows: The non-empty rows below the header.
        grade_columns: The result of `find_grade_columns`.
        student_rows: The row of each person in `roster.people`, in the same order.
    """

    platform: ClassVar[str]
    is_per_assignment: ClassVar[bool] = False

    def __init__(self, path: Path, table: csv_io.Table) -> None:
        self.path = path
        self.table = table
        self.header = [title.strip() for title in table.header]
        self.normalized_titles = [normalize_text(title) for title in self.header]
        self.rows = self._read_rows()
        self._id_columns = [
            column for column, title in enumerate(self.normalized_titles) if title in _ID_TITLES
        ]
        self.grade_columns = self.find_grade_columns()

        student_rows = []
        people = []
        for row in self.rows:
            if person := self.read_person(row):
                student_rows.append(row)
                people.append(person)
        has_ids = any(row.cells[column] for row in student_rows for column in self._id_columns)
        self.student_rows = student_rows
        self.roster = Roster(self.platform, people, has_typed_ids=has_ids)

    # Required methods

    @staticmethod
    @abstractmethod
    def is_header(cells: list[str], next_cells: list[str]) -> bool:
        """Return True if `cells` is this format's header. `next_cells` is the row below, or []."""

    @abstractmethod
    def find_grade_columns(self) -> list[int]:
        """Return the indexes of the columns that can receive an assignment's scores."""

    @abstractmethod
    def read_person(self, row: Row) -> Person | None:
        """Return the student in `row`, with normalized ids, or None if `row` is not a student's."""

    @abstractmethod
    def read_max_points(self, column: int) -> float:
        """Return the maximum points of `column`, or call `reject_column` if it is unusable."""

    @abstractmethod
    def format_upload(self, column: int, entries: Sequence[ScoreEntry]) -> bytes:
        """Return the upload file: the scores for `column`, and the cells that identify their rows.

        Any other cell in the file could overwrite a change made since the export.
        """

    # Optional overrides

    @property
    def upload_suffix(self) -> str:
        """The upload file's extension: one of those that `GradeDirectory` recognizes."""
        return ".csv"

    def find_rejection_reason(self, row: Row, column: int) -> str:
        """Return why the importer would reject a score in this cell, or "" if it would not."""
        return ""

    def list_warnings(self, column: int, entries: Sequence[ScoreEntry]) -> list[str]:
        """Return exactly one line for each of the uploaded `entries` that the importer may skip."""
        return []

    def list_upload_notes(self, column: int, entries: Sequence[ScoreEntry]) -> list[str]:
        """Return informational lines about the upload. `entries` includes the unchanged scores."""
        return []

    # Helpers for subclasses

    def find_column(self, *titles: str) -> int | None:
        """Return the index of the first of the normalized `titles` that is present, or None."""
        for title in titles:
            if title in self.normalized_titles:
                return self.normalized_titles.index(title)
        return None

    def read_id(self, row: Row, column: int | None) -> str:
        """Return a cell as a normalized id. Raise `CourseError` if a spreadsheet has rounded it."""
        cell = row.get_cell(column)
        if _SCIENTIFIC_NOTATION_PATTERN.fullmatch(cell):
            raise CourseError(
                f"{self.path}, line {row.line_number}: a spreadsheet has turned an id into {cell}. "
                "Export the gradebook again, and use the file as it was downloaded"
            )
        return normalize_id(cell)

    def read_other_ids(self, row: Row, extra_columns: Iterable[int] = ()) -> tuple[str, ...]:
        """Return the ids under `_ID_TITLES` and in `extra_columns`, and any email addresses."""
        email_columns = [
            column for column, cell in enumerate(row.cells) if _EMAIL_PATTERN.fullmatch(cell)
        ]
        columns = [*self._id_columns, *email_columns, *extra_columns]
        ids = {self.read_id(row, column) for column in columns}
        return tuple(sorted(ids - {""}))

    def parse_max_points(self, text: str, column: int) -> float:
        """Return `text` as a positive number, or raise `CourseError` for `column`."""
        if _AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
            self.reject_column(
                column,
                f"its maximum, {text}, may have a decimal mark or a thousands separator. "
                "Write it in the export without a separator, and with at most two decimals",
            )
        max_points = parse_points(text)
        if max_points is None or max_points <= 0:
            self.reject_column(
                column,
                f"its maximum is {text!r}, which is not a number of points above 0. "
                f"Give it points in {self.platform}, and export again",
            )
        return max_points

    def reject_column(self, column: int, reason: str) -> NoReturn:
        """Raise `CourseError` with the `reason` that `column` cannot be filled in."""
        raise CourseError(f'{self.path}: "{self.header[column]}" was not filled in: {reason}')

    def _read_rows(self) -> list[Row]:
        """Return the rows below the header, except empty rows and repetitions of the header."""
        column_count = len(self.header)
        first_index = self.table.start + 1
        line_numbers = self.table.lines[first_index:]
        rows = []
        for line_number, raw_cells in zip(line_numbers, self.table.rows[first_index:], strict=True):
            cells = [cell.strip() for cell in raw_cells]
            if any(cells[column_count:]):
                raise CourseError(
                    f"{self.path}, line {line_number}: the row has {len(cells)} cells, and the "
                    f"header {column_count}. Export the gradebook again, and use the file as it "
                    "was downloaded"
                )
            if any(cells) and cells != self.header:
                padded_cells = cells + [""] * column_count
                rows.append(Row(line_number, padded_cells[:column_count]))
        return rows


def parse_points(text: str) -> float | None:
    """Return the number in `text`, such as `1,499.50`, `1.499,50` or `1 499`, or None."""
    if match := _GROUPED_DECIMAL_PATTERN.fullmatch(text):
        text = match["integer"].replace(match["separator"], "") + match["fraction"]
    return csv_io.parse_number(_DIGIT_GROUP_SEPARATOR_PATTERN.sub("", text))


def format_points(points: float) -> str:
    """Return `points` with a decimal point and at most two decimals."""
    return f"{points:.2f}".rstrip("0").removesuffix(".")
