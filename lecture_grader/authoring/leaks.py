"""Check that no solution or hidden test appears in a release."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from lecture_utils.course import CourseError

from .source_notebooks import SourceNotebook

_MIN_MATCH_LENGTH = 30  # Characters, without whitespace. Shorter code may match by chance.
_ANSI_CODE_OR_WHITESPACE = re.compile(r"\x1b\[[0-9;]*m|\s")


def check_for_leaks(assignments: Sequence[SourceNotebook], release_directory: Path) -> None:
    """Raise `CourseError` if a hidden region is in an assignment's outputs or a released file."""
    texts_by_location = {}
    for assignment in assignments:
        outputs = [cell.get("outputs") for cell in assignment.cells]
        texts_by_location[f"an output of {assignment.path.name}"] = _flatten_text(outputs)
    for path in filter(Path.is_file, release_directory.rglob("*")):
        text = path.read_text(encoding="utf-8")
        content = nbformat.reads(text, as_version=4) if path.suffix == ".ipynb" else text
        location = f"the released {path.relative_to(release_directory)}"
        texts_by_location[location] = _flatten_text(content)

    for assignment in assignments:
        for region in assignment.hidden_regions:
            region_text = _flatten_text(region)
            if len(region_text) < _MIN_MATCH_LENGTH:
                continue
            for location, text in texts_by_location.items():
                if region_text in text:
                    excerpt = region.strip().splitlines()[0][:60]
                    raise CourseError(
                        f"{location} holds a solution from {assignment.path.name}: {excerpt}"
                    )


def _flatten_text(content: Any) -> str:
    """Concatenate the strings in a JSON value, without whitespace and ANSI colour codes."""
    if isinstance(content, dict):
        return "".join(map(_flatten_text, content.values()))
    if isinstance(content, list):
        return "".join(map(_flatten_text, content))
    if isinstance(content, str):
        return _ANSI_CODE_OR_WHITESPACE.sub("", content)
    return ""
