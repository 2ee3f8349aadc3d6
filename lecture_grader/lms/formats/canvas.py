"""Canvas's gradebook format, based on its `gradebook_exporter.rb` and `gradebook_importer.rb`."""

import re
from collections.abc import Sequence
from typing import override

from lecture_grader.model.rosters import Person, normalize_text
from lecture_grader.parsing import csv_io

from .base import Export, Row, ScoreEntry, format_points, parse_points

_ASSIGNMENT_ID_PATTERN = re.compile(r"\(\d+\)$")
_RESERVED_TITLE_PATTERN = re.compile(r"(Current|Final) (Score|Points|Grade)|Override (Score|Grade)")
_NAME_TITLES = ("student", "lastname", "firstname")
_UNGRADED_VALUES = ("", "-", "ex", "n/a")


class CanvasExport(Export):
    """The file from Grades → Export."""

    platform = "Canvas"

    @staticmethod
    @override
    def is_header(cells: list[str], next_cells: list[str]) -> bool:
        titles = set(map(normalize_text, cells))
        return {"student", "id"} <= titles or {"lastname", "firstname", "id"} <= titles

    @override
    def find_grade_columns(self) -> list[int]:
        # Without an assignment id in the title, the importer would create another assignment.
        return [
            column
            for column, title in enumerate(self.normalized_titles)
            if _ASSIGNMENT_ID_PATTERN.search(title) and not self._is_total(column)
        ]

    @override
    def read_person(self, row: Row) -> Person | None:
        user_id = self.read_id(row, self.find_column("id"))
        if not user_id:
            return None
        return Person(user_id, self._read_name(row), self.read_other_ids(row))

    @override
    def read_max_points(self, column: int) -> float:
        if match := _RESERVED_TITLE_PATTERN.search(self.header[column]):
            reason = f"Canvas ignores a column with {match[0]!r} in its title. Rename it there"
            self.reject_column(column, reason)
        maximums = self._read_points_possible(column)
        if len(maximums) != 1:
            reason = "the export needs one Points Possible row. Export it again, and keep that row"
            self.reject_column(column, reason)
        for row in self.student_rows:
            cell = row.cells[column]
            if cell.casefold() not in _UNGRADED_VALUES and parse_points(cell) is None:
                self.reject_column(
                    column,
                    f"line {row.line_number} has the grade {cell!r}, which is not points. "
                    "Set Display Grade as to Points in Canvas, and export again",
                )
        return self.parse_max_points(maximums.pop(), column)

    @override
    def format_upload(self, column: int, entries: Sequence[ScoreEntry]) -> bytes:
        # The importer requires the first three titles, but reads only the ID. It accepts a decimal
        # point in every locale. A Points Possible row would overwrite the assignment's maximum.
        rows = [["Student", "ID", "Section", self.header[column]]]
        id_column = self.find_column("id")
        for entry in entries:
            name = csv_io.escape_cell(self._read_name(entry.row))
            rows.append([name, self.read_id(entry.row, id_column), "", format_points(entry.score)])
        return csv_io.serialize_rows(rows).encode()

    @override
    def find_rejection_reason(self, row: Row, column: int) -> str:
        if row.cells[column].casefold() == "n/a":
            return "Canvas has N/A: it is not assigned to them, or is anonymous and not yet posted"
        return ""

    @override
    def list_upload_notes(self, column: int, entries: Sequence[ScoreEntry]) -> list[str]:
        """Explain the late deduction: Canvas exports a score after it, and imports one before."""
        late_entries = {entry.result.student.label: entry for entry in entries if entry.result.late}
        if not late_entries:
            return []
        notes = [
            "Canvas applies its late policy to an uploaded score, and exports what is left. "
            f"Late: {'; '.join(late_entries)}."
        ]
        unchanged_scores = [
            f"{label} ({entry.score:g})"
            for label, entry in late_entries.items()
            if parse_points(entry.row.cells[column]) == entry.score
        ]
        if unchanged_scores:
            notes.append(
                "Canvas would treat these late scores as unchanged. If it deducts points, enter "
                f"them manually: {'; '.join(unchanged_scores)}."
            )
        return notes

    def _read_name(self, row: Row) -> str:
        name_parts = [row.get_cell(self.find_column(title)) for title in _NAME_TITLES]
        return ", ".join(filter(None, name_parts))

    def _read_points_possible(self, column: int) -> set[str]:
        """Return the distinct cells of `column` in the Points Possible rows."""
        return {
            row.cells[column]
            for row in self.rows
            if normalize_text(self._read_name(row)) == "points possible"
        }

    def _is_total(self, column: int) -> bool:
        """Return True if the maximum of `column` is "(read only)", in any language."""
        return any(cell.startswith("(") for cell in self._read_points_possible(column))
