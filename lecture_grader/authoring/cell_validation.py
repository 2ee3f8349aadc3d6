"""Validate a source notebook's cells. nbgrader accepts most of these errors, and leaks answers."""

import difflib
import re
from typing import Any

HIDDEN_REGION = re.compile(
    r"BEGIN (SOLUTION|HIDDEN TESTS).*?\n(?P<content>.*?)^[^\n]*END \1", re.S | re.M
)
_MARKERS = ["BEGIN SOLUTION", "END SOLUTION", "BEGIN HIDDEN TESTS", "END HIDDEN TESTS"]
_REFERENCE_CODE = re.compile(r"selfcheck\.compare\(|def reference\(")


def find_cell_error(cell: Any) -> str:
    """Return a message if `cell` has invalid markers or an unsupported type, or else ""."""
    return _find_marker_error(cell) or _find_type_error(cell)


def _find_type_error(cell: Any) -> str:
    metadata = cell.metadata.get("nbgrader", {})
    is_manually_graded = metadata.get("grade") and metadata.get("solution")
    if metadata.get("task") or (is_manually_graded and cell.cell_type == "code"):
        return (
            "task cells and manually graded code cells are not supported. Make it a manually "
            "graded Markdown cell: the marker sees any code that a student adds below one"
        )
    return ""


def _find_marker_error(cell: Any) -> str:
    markers = []
    for line in cell.source.splitlines():
        words = " ".join(re.findall(r"[A-Za-z]+", line)).upper()
        line_markers = [marker for marker in _MARKERS if marker in line]
        if not line_markers and difflib.get_close_matches(words, _MARKERS, cutoff=0.8):
            return f"{line.strip()!r} looks like a misspelt marker"
        markers += line_markers
    opening_markers, closing_markers = markers[::2], markers[1::2]
    expected_markers = [marker.replace("BEGIN", "END") for marker in opening_markers]
    if closing_markers != expected_markers or any("END" in marker for marker in opening_markers):
        return f"its markers do not pair up: {', '.join(markers)}"
    is_solution = bool(cell.metadata.get("nbgrader", {}).get("solution"))
    if is_solution != ("BEGIN SOLUTION" in markers):
        return "a solution cell, and only a solution cell, has BEGIN SOLUTION and END SOLUTION"
    if _REFERENCE_CODE.search(HIDDEN_REGION.sub("", cell.source)):
        return "the reference solution must be between BEGIN HIDDEN TESTS and END HIDDEN TESTS"
    return ""
