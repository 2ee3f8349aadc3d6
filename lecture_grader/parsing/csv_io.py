"""Read and write CSV files as spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from lecture_utils.course import CourseError

csv.field_size_limit(2**24)  # A platform's export may hold an entire essay in one cell.
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]")


@dataclass
class Table:
    """The rows of a CSV file, and the details needed to write it back in the same format.

    Attributes:
        lines: The number of the line on which each row ends.
        start: The index of the header in `rows`.
        text: The decoded content of the file.
    """

    rows: list[list[str]]
    lines: list[int]
    start: int
    text: str
    encoding: str = "utf-8-sig"  # The byte-order mark tells Excel that this is UTF-8.
    delimiter: str = ","

    @property
    def header(self) -> list[str]:
        return self.rows[self.start]

    def format_rows(self, rows: Iterable[Iterable[object]]) -> str:
        """Return `rows` as CSV text with this file's delimiter, quoting and line terminator."""
        is_header_quoted = f'"{self.header[0]}"{self.delimiter}"' in self.text
        has_unix_newlines = self.text.endswith("\n") and not self.text.endswith("\r\n")
        return serialize_rows(
            rows,
            delimiter=self.delimiter,
            quote_all=is_header_quoted,
            line_terminator="\n" if has_unix_newlines else "\r\n",
        )


def read_table(path: Path, find_header: Callable[[list[list[str]]], int | None]) -> Table | None:
    """Parse `path` with the first delimiter for which `find_header` returns a row index.

    Return None if `find_header` returns None for every delimiter.
    """
    content = path.read_bytes()
    encoding = json.detect_encoding(content)  # UTF-8, or the UTF-16 of tab-separated exports.
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise CourseError(f'{path} is not UTF-8. Save it as "CSV UTF-8"') from None
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        rows, line_numbers = [], []
        try:
            for row in reader:
                rows.append(row)
                line_numbers.append(reader.line_num)
        except csv.Error as error:
            raise CourseError(f"{path}, line {reader.line_num}: {error}") from None
        header_index = find_header(rows)
        if header_index is not None:
            return Table(rows, line_numbers, header_index, text, encoding, delimiter)
    return None


def parse_number(text: str) -> float | None:
    """Parse `text` as a number with a decimal point or comma. Return None if it is not one."""
    text = text.strip().lstrip("'").replace(",", ".")
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) else None


def escape_cell(value: object) -> str:
    """Return `value` as cell text that a spreadsheet will not evaluate as a formula."""
    if isinstance(value, float | int):
        return f"{value:g}"
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA_PREFIX.match(text) else text


def unescape_cell(cell: str) -> str:
    """Invert `escape_cell` for text, and normalize surrounding whitespace and line endings."""
    cell = cell.strip().replace("\r\n", "\n")
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell[1:]) else cell


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return `rows` as the text of a new CSV file, with every cell escaped."""
    return serialize_rows(map(escape_cell, row) for row in rows)


def serialize_rows(
    rows: Iterable[Iterable[object]],
    delimiter: str = ",",
    *,
    quote_all: bool = False,
    line_terminator: str = "\r\n",
) -> str:
    """Return `rows` as CSV text. The caller must apply `escape_cell` to any untrusted text."""
    buffer = io.StringIO()
    writer = csv.writer(
        buffer,
        delimiter=delimiter,
        quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL,
        lineterminator=line_terminator,
    )
    writer.writerows(rows)
    return buffer.getvalue()
