"""`marks.csv`, as a spreadsheet or the screen last saved it. A mark's row is never removed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from lecture_grader.model.results import Mark
from lecture_grader.parsing import csv_io
from lecture_utils.course import CourseError
from lecture_utils.course.files import write_atomically

from .history import History

_COLUMNS = "key student assignment question max_points points comment answer page revision".split()


@dataclass
class Row:
    """A row of the file.

    Attributes:
        cells: The table's own list, so a change to it is saved.
        line: The line number in the file, or 0 for a row that has just been added.
        revision: The number of history entries for its key that `mark` takes into account.
    """

    cells: list[str]
    line: int = 0
    mark: Mark = Mark()
    revision: int = 0


def _find_header(rows: list[list[str]]) -> int | None:
    for index, row in enumerate(rows):
        if {"key", "points"} <= {cell.strip().lower() for cell in row}:
            return index
    return None


def _read_table(path: Path) -> csv_io.Table:
    """Return the table in `path`, or one with only the header if the file does not exist."""
    if not path.exists():
        return csv_io.Table([list(_COLUMNS)], [1], 0, "")
    table = csv_io.read_table(path, _find_header)
    if table is None:
        raise CourseError(f"{path} needs a header row with the columns key and points")
    return table


class MarksTable:
    """The rows of `marks.csv`, with any marks from the screen that a spreadsheet has overwritten.

    Attributes:
        rows: By key.
        keyless_rows: The rows that a marker has added with points and without a key.
    """

    def __init__(self, path: Path, history: History) -> None:
        self.path = path
        self.history = history
        table = _read_table(path)
        self._table = table
        self._is_edited = not table.text
        self._added_count = 0
        self._columns = [name.strip().lower() for name in table.header]
        self.rows: dict[str, Row] = {}
        self.keyless_rows: list[Row] = []
        for cells, line in list(zip(table.rows, table.lines, strict=True))[table.start + 1 :]:
            self._parse_row(Row(cells, line))
        self._restore_from_history()

    def _restore_from_history(self) -> None:
        """Undo the effects of saving a stale copy of the file from a spreadsheet.

        That copy lacks the keys since assigned to its keyless rows, and the marks and rows that
        the screen has since added.
        """
        for row in list(self.keyless_rows):
            if key := self.history.find_assigned_key(self._serialize_typed_cells(row)):
                self.keyless_rows.remove(row)
                self._bind_row(row, key, self.history.cells_by_key[key])
        for key, row in self.rows.items():
            self._replay_history(key, row)
        for key, description in self.history.cells_by_key.items():
            if key not in self.rows and self.history.get_marks(key):
                self.add_row(key, description)

    def get_cell(self, row: Row, column: str) -> str:
        """Return the text of `row` in `column`, or "" if there is no such cell."""
        index = self._columns.index(column) if column in self._columns else len(row.cells)
        return csv_io.unescape_cell(row.cells[index]) if index < len(row.cells) else ""

    def get_number(self, row: Row, column: str) -> float | None:
        """Return the number in `column` of `row`, or None if the cell does not hold one."""
        return csv_io.parse_number(self.get_cell(row, column))

    def get_mark(self, key: str) -> Mark:
        """Return the mark in the row with `key`, or an empty mark if there is no such row."""
        return self.rows[key].mark if key in self.rows else Mark()

    def set_cells(self, row: Row, **values: object) -> None:
        """Set cells of `row` by their columns' names, and add any column that is missing."""
        header = self._table.header
        for column, value in values.items():
            if column not in self._columns:
                width = max(map(len, self._table.rows))  # Past any column that has no heading.
                header.extend([""] * (width - len(header)) + [column])
                self._columns = [name.strip().lower() for name in header]
            row.cells.extend([""] * (len(header) - len(row.cells)))
            row.cells[self._columns.index(column)] = csv_io.escape_cell(value)
        self._is_edited = True

    def add_row(self, key: str, cells: Mapping[str, object]) -> Row:
        """Append a row with these `cells`, and with any mark that the history has for `key`."""
        values = {**cells, "key": key, "page": _format_page_path(key)}
        row = Row([csv_io.escape_cell(values.get(column)) for column in self._columns])
        self._table.rows.append(row.cells)
        self.rows[key] = row
        self._added_count += 1
        if "auto_points" in cells:  # Any other column that is missing was deleted on purpose.
            self.set_cells(row, auto_points=cells["auto_points"])
        self._replay_history(key, row)
        return row

    def record_row(self, key: str, cells: Mapping[str, object]) -> None:
        """Add or update a row, and log it so that it is restored if a stale copy lacks it."""
        self.history.add_row(key, cells)
        if key in self.rows:
            self.set_cells(self.rows[key], **cells)
        else:
            self.add_row(key, cells)

    def assign_key(self, row: Row, key: str, cells: Mapping[str, object]) -> None:
        """Give `key` and `cells` to one of `keyless_rows`."""
        self.keyless_rows.remove(row)
        typed_cells = self._serialize_typed_cells(row)
        self._bind_row(row, key, cells)
        self._replay_history(key, self.rows[key])
        self.history.add_row(key, cells, typed_cells)

    def rename_key(self, old_key: str, new_key: str) -> None:
        """Change a row's key. The history maps `old_key` in a stale copy to `new_key`."""
        self.history.add_rename(old_key, new_key)
        self.rows[new_key] = self.rows.pop(old_key)
        self._write_key(self.rows[new_key], new_key)

    def set_mark(self, key: str, mark: Mark) -> None:
        """Enter a mark from the screen, and record it in the history."""
        row = self.rows[key]
        revision = self.history.add_mark(key, mark, replaced_mark=row.mark)
        self._write_mark(row, mark, revision)

    def save(self) -> None:
        """Write the file if it has changed. When rows were only added, the old text is kept."""
        table = self._table
        if self._is_edited:
            text = table.format_rows(table.rows)
        elif self._added_count:
            line_break = "" if table.text.endswith(("\n", "\r")) else "\r\n"
            text = table.text + line_break + table.format_rows(table.rows[-self._added_count :])
        else:
            return
        # The byte-order mark tells Excel that this is UTF-8.
        write_atomically(self.path, f"\ufeff{text}")
        table.text = text
        self._is_edited = False
        self._added_count = 0

    def _parse_row(self, row: Row) -> None:
        key = self.get_cell(row, "key").lower()
        is_total_or_note = not key.startswith("k") and not self.get_cell(row, "question")
        is_repeated_header = key == "key"
        if is_total_or_note or is_repeated_header:
            return
        points_text = self.get_cell(row, "points")
        points = csv_io.parse_number(points_text)
        if points_text and points is None:
            raise CourseError(f"{self.path}, line {row.line}: {points_text!r} is not a number")
        row.mark = Mark(points, self.get_cell(row, "comment"))
        row.revision = int(self.get_number(row, "revision") or 0)
        if key:
            current_key = self.history.resolve_key(key)
            if current_key != key:
                self._write_key(row, current_key)
            self._check_copied_key(current_key, row)
            self._register_row(current_key, row)
        elif points is not None:
            self.keyless_rows.append(row)

    def _serialize_typed_cells(self, row: Row) -> str:
        """Return the text that identifies a keyless row in the history."""
        student = normalize_label(self.get_cell(row, "student"))
        assignment = self.get_cell(row, "assignment")
        question = self.get_cell(row, "question")
        return json.dumps([student, assignment, question, row.mark.points])

    def _bind_row(self, row: Row, key: str, cells: Mapping[str, object]) -> None:
        """Give `key` to a keyless row, or merge it into the row that has that key."""
        if existing := self.rows.get(key):
            self._check_same_points(key, row)
            self._table.rows = [other for other in self._table.rows if other is not row.cells]
            mark = Mark(row.mark.points, row.mark.comment or existing.mark.comment)
            self._write_mark(existing, mark, existing.revision)
        else:
            self.rows[key] = row
            row.revision = 0
            self._write_key(row, key)
        self.set_cells(self.rows[key], **cells)

    def _check_same_points(self, key: str, row: Row) -> None:
        """Raise `CourseError` if the row with `key` has other points than `row`."""
        existing = self.rows[key]
        if row.mark.points is not None and existing.mark.points not in (None, row.mark.points):
            raise CourseError(
                f"{self.path}, line {row.line}: {key} already has a different mark, on line "
                f"{existing.line}"
            )

    def _check_copied_key(self, key: str, row: Row) -> None:
        """Raise `CourseError` if `row` has the key of another student's or question's row."""
        existing = self.rows.get(key, row)
        for column in "student", "question":
            names = self.get_cell(row, column), self.get_cell(existing, column)
            if len(set(map(normalize_label, names)) - {""}) > 1:
                raise CourseError(
                    f"{self.path}, line {row.line}: line {existing.line} has the same key, "
                    f"{key}, and another {column}. In a row that you add, leave key empty"
                )

    def _register_row(self, key: str, row: Row) -> None:
        """Put `row` in `rows`. Of two rows with one key, the one with points counts."""
        existing = self.rows.setdefault(key, row)
        self._check_same_points(key, row)
        if existing is not row:
            kept, other = (existing, row) if row.mark.points is None else (row, existing)
            kept.mark = kept.mark._replace(comment=kept.mark.comment or other.mark.comment)
            self.rows[key] = kept

    def _replay_history(self, key: str, row: Row) -> None:
        """Restore the screen's latest mark if `row` is stale, or flag `row` if both changed."""
        screen_marks = self.history.get_marks(key)
        if row.revision >= len(screen_marks):
            return
        if row.mark in {*self.history.get_replaced_marks(key), *screen_marks, Mark()}:
            self._write_mark(row, screen_marks[-1], len(screen_marks))
        else:
            screen_points = f"{csv_io.escape_cell(screen_marks[-1].points) or 'no'} points"
            review_reason = (
                f"It was marked both in a spreadsheet and, with {screen_points}, on the screen. "
                f"Mark it again, or set its revision to {len(screen_marks)} to keep the "
                "spreadsheet's."
            )
            row.mark = row.mark._replace(review_reason=review_reason)

    def _write_mark(self, row: Row, mark: Mark, revision: int) -> None:
        row.mark = mark
        row.revision = revision
        self.set_cells(row, points=mark.points, comment=mark.comment, revision=revision)

    def _write_key(self, row: Row, key: str) -> None:
        self.set_cells(row, key=key, page=_format_page_path(key))


@lru_cache(maxsize=2**12)
def normalize_label(label: str) -> str | float:
    """Return a student's label in a form that survives a spreadsheet, which turns 007 into 7."""
    number = csv_io.parse_number(label)
    return label if number is None else number


def _format_page_path(key: str) -> str:
    return f"answers/{key}.html"
