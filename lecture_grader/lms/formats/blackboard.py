"""Blackboard's Grade Center format, based on its help pages and published exports."""

import re
from collections.abc import Sequence
from typing import NamedTuple, override

from lecture_grader.model.rosters import Person, clean_id, normalize_text
from lecture_grader.parsing import csv_io

from .base import Export, Row, ScoreEntry, format_points

# For example, "Total [Total Pts: up to 1,499 Score] |3032234".
_GRADE_TITLE_PATTERN = re.compile(
    r".*\[(?P<label>[^\[:]*):(?P<qualifier>[^\d\]]*)(?P<maximum>\d(?:[\d.,]| \d{3}\b)*)?"
    r"(?P<display>[^\]]*)\] *\|\d+"
)
_DECIMAL_NUMBER_PATTERN = re.compile(r"\d+(?P<decimal_mark>[.,])\d\d?")
_THOUSANDS_COMMA_PATTERN = re.compile(r",(?=\d{3}(?!\d))")
_POINTS_DISPLAYS = ("", "score", "points", "punktzahl", "puntuación", "pontuação", "punteggio")


class _StudentColumns(NamedTuple):
    last_name: int | None
    first_name: int | None
    username: int


# In every language, an export starts with these columns.
_DEFAULT_STUDENT_COLUMNS = _StudentColumns(last_name=0, first_name=1, username=2)
_DEFAULT_STUDENT_NUMBER_COLUMN = 3


class BlackboardExport(Export):
    """The file from Work Offline → Download, with commas or tabs."""

    platform = "Blackboard"

    @staticmethod
    @override
    def is_header(cells: list[str], next_cells: list[str]) -> bool:
        titles = [normalize_text(cell) for cell in cells]
        has_username = "username" in titles or len(titles) > len(_DEFAULT_STUDENT_COLUMNS)
        return has_username and any(map(_GRADE_TITLE_PATTERN.fullmatch, titles))

    @override
    def find_grade_columns(self) -> list[int]:
        columns = []
        for column, title in enumerate(self.normalized_titles):
            if match := _GRADE_TITLE_PATTERN.fullmatch(title):
                # A calculated column has "up to" before its maximum.
                is_calculated = match["maximum"] and match["qualifier"].strip()
                if not is_calculated:
                    columns.append(column)
        return columns

    @override
    def read_person(self, row: Row) -> Person | None:
        columns = self._find_student_columns()
        username = self.read_id(row, columns.username)
        if not username:
            return None
        name = f"{row.get_cell(columns.first_name)} {row.get_cell(columns.last_name)}".strip()
        id_columns = [columns.username]
        is_translated = "username" not in self.normalized_titles
        if is_translated and _DEFAULT_STUDENT_NUMBER_COLUMN not in self.grade_columns:
            id_columns.append(_DEFAULT_STUDENT_NUMBER_COLUMN)
        return Person(username, name, self.read_other_ids(row, id_columns))

    @override
    def read_max_points(self, column: int) -> float:
        title = self._parse_title(column)
        display = title["display"].strip()
        if display not in _POINTS_DISPLAYS:
            self.reject_column(
                column,
                f"it is displayed as {display!r}, which is not known to be points. Set its "
                "primary display to Score, and export again in English",
            )
        maximum_text = title["maximum"] or ""
        if self._is_english(column):
            maximum_text = _THOUSANDS_COMMA_PATTERN.sub("", maximum_text)
        return self.parse_max_points(maximum_text, column)

    @override
    def format_upload(self, column: int, entries: Sequence[ScoreEntry]) -> bytes:
        last_name_column, first_name_column, username_column = self._find_student_columns()
        name_columns = [
            index for index in (last_name_column, first_name_column) if index is not None
        ]
        decimal_mark = self._detect_decimal_mark(column) or "."
        rows = [[self.header[index] for index in (*name_columns, username_column, column)]]
        for entry in entries:
            names = [csv_io.escape_cell(entry.row.cells[index]) for index in name_columns]
            username = clean_id(entry.row.cells[username_column])
            rows.append([*names, username, format_points(entry.score).replace(".", decimal_mark)])
        delimiter = "\t" if self.table.delimiter == "\t" else ","
        return csv_io.serialize_rows(rows, delimiter, quote_all=True).encode(self.table.encoding)

    @property
    @override
    def upload_suffix(self) -> str:
        # Blackboard itself gives a tab-separated export the extension ".xls".
        return ".xls" if self.table.delimiter == "\t" else ".csv"

    @override
    def list_upload_notes(self, column: int, entries: Sequence[ScoreEntry]) -> list[str]:
        if self._detect_decimal_mark(column) or all(entry.score.is_integer() for entry in entries):
            return []
        return ["The export shows no decimal mark, so a point is used. Check Blackboard's preview."]

    def _find_student_columns(self) -> _StudentColumns:
        """Find the columns by their English titles, or else return the default indexes."""
        username_column = self.find_column("username")
        if username_column is None:
            return _DEFAULT_STUDENT_COLUMNS
        return _StudentColumns(
            self.find_column("last name"), self.find_column("first name"), username_column
        )

    def _parse_title(self, column: int) -> re.Match[str]:
        match = _GRADE_TITLE_PATTERN.fullmatch(self.normalized_titles[column])
        assert match is not None
        return match

    def _is_english(self, column: int) -> bool:
        return self._parse_title(column)["label"].strip() == "total pts"

    def _detect_decimal_mark(self, column: int) -> str:
        """Return the decimal mark of the export's language, or "" if no number in it has one."""
        if self._is_english(column):
            return "."
        maximums = [self._parse_title(index)["maximum"] or "" for index in self.grade_columns]
        grades = [row.cells[index] for row in self.student_rows for index in self.grade_columns]
        for number_text in [*maximums, *grades]:
            if match := _DECIMAL_NUMBER_PATTERN.fullmatch(number_text):
                return match["decimal_mark"]
        return ""
