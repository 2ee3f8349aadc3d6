"""Brightspace's gradebook format, based on its help pages and published exports."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import override

from lecture_grader.model.rosters import Person, clean_id, normalize_text
from lecture_grader.parsing import csv_io
from lecture_utils.course import CourseError

from .base import Export, Row, ScoreEntry, format_points

_IMPORT_ID_TITLES = ("orgdefinedid", "username")  # The importer finds a row by either column.
_DISTINCTIVE_TITLE_PATTERN = re.compile("points grade|end-of-line indicator")
# For example, "<Numeric MaxPoints:10 Weight:5>".
_GRADE_ITEM_PATTERN = re.compile(r"<(?P<type>\w+) maxpoints: ?(?P<maximum>.*?)(?= [a-z]|>)")


class BrightspaceExport(Export):
    """The file from Grades → Export."""

    platform = "Brightspace"

    @staticmethod
    @override
    def is_header(cells: list[str], next_cells: list[str]) -> bool:
        titles = set(map(normalize_text, cells))
        has_id_column = not titles.isdisjoint(_IMPORT_ID_TITLES)
        return has_id_column and any(map(_DISTINCTIVE_TITLE_PATTERN.search, titles))

    @override
    def find_grade_columns(self) -> list[int]:
        columns = [
            column for column, title in enumerate(self.normalized_titles) if "points grade" in title
        ]
        if not columns:
            raise CourseError(f'{self.path} has no points. Export it with "Points grade" ticked')
        return columns

    @override
    def read_person(self, row: Row) -> Person | None:
        person_id = self.read_id(row, self._id_column)
        if not person_id:
            return None
        first_name = row.get_cell(self.find_column("first name"))
        last_name = row.get_cell(self.find_column("last name"))
        return Person(person_id, f"{first_name} {last_name}".strip(), self.read_other_ids(row))

    @override
    def read_max_points(self, column: int) -> float:
        grade_item = _GRADE_ITEM_PATTERN.search(self.normalized_titles[column])
        if grade_item is None:
            reason = "its title has no <Numeric MaxPoints:…>. Export again, and keep the titles"
            self.reject_column(column, reason)
        item_type = grade_item["type"]
        if item_type != "numeric":
            reason = f"its type is {item_type!r}. Use a Numeric grade item, and export again"
            self.reject_column(column, reason)
        return self.parse_max_points(grade_item["maximum"], column)

    @override
    def format_upload(self, column: int, entries: Sequence[ScoreEntry]) -> bytes:
        # Brightspace's help pages advise against importing the name columns.
        header = [self.header[self._id_column], self.header[column], "End-of-Line Indicator"]
        rows = [
            [clean_id(entry.row.cells[self._id_column]), format_points(entry.score), "#"]
            for entry in entries
        ]
        return csv_io.serialize_rows([header, *rows]).encode()

    @override
    def list_upload_notes(self, column: int, entries: Sequence[ScoreEntry]) -> list[str]:
        if any(entry.row.cells[self._id_column].isdigit() for entry in entries):
            return ["These ids have no # in front. Check that none has lost its leading zeros."]
        return []

    @cached_property
    def _id_column(self) -> int:
        """The id column with the fewest empty cells and, on a tie, the fewest numeric cells.

        A spreadsheet may have dropped the leading zeros of a numeric cell.
        """

        def count_unreliable_cells(column: int) -> tuple[int, int]:
            cells = [row.cells[column] for row in self.rows]
            empty_count = cells.count("")
            numeric_count = sum(map(str.isdigit, cells))
            return empty_count, numeric_count

        titles = self.normalized_titles
        columns = [titles.index(title) for title in _IMPORT_ID_TITLES if title in titles]
        return min(columns, key=count_unreliable_cells)
