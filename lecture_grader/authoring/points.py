"""Keep the points that an assignment's text states equal to those of its graded cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import isclose
from typing import Any

from markdown_it import MarkdownIt
from nbgrader.utils import compute_checksum

_NUMBER = r"\d+(?:\.\d+)?"
_HEADING_POINTS = re.compile(rf"\(({_NUMBER}) points?\)", re.I)
_TOTAL = re.compile(rf"(\bworth\s+[*_]*){_NUMBER}([*_]*\s+)points?(?![a-z])")
_SENTENCE_END = re.compile(r"[.!?]\s|\n\n")
_PART_WORDS = re.compile(r"\b(each|every|question|part)\b", re.I)


@dataclass
class _Section:
    """A heading that states points, and the sum of the graded cells under it, if there are any."""

    cell_number: int
    level: int
    heading: str
    stated_points: float
    graded_points: float | None = None


def update_total(notebook: Any) -> None:
    """Write the sum of the graded cells' points into "worth N points" in the first cell.

    A sentence about a part, such as "Each question is worth 10 points", is left unchanged.
    """
    intro = notebook.cells[0]
    if intro.cell_type != "markdown":
        return
    total = sum(_get_points(cell) or 0 for cell in notebook.cells)
    for match in _TOTAL.finditer(intro.source):
        before, after = intro.source[: match.start()], intro.source[match.end() :]
        if not _PART_WORDS.search(_SENTENCE_END.split(before)[-1]):
            unit = "point" if total == 1 else "points"
            intro.source = f"{before}{match[1]}{total:g}{match[2]}{unit}{after}"
            if "checksum" in intro.metadata.get("nbgrader", {}):
                intro.metadata.nbgrader.checksum = compute_checksum(intro)
            return


def find_heading_errors(notebook: Any) -> list[str]:
    """Return a message for each heading whose "(N points)" is not the sum of the cells under it."""
    sections: list[_Section] = []
    open_sections: list[_Section] = []
    for cell_number, cell in enumerate(notebook.cells, start=1):
        if (points := _get_points(cell)) is not None:
            for section in open_sections:
                section.graded_points = (section.graded_points or 0) + points
        elif cell.cell_type == "markdown":
            for level, heading in _parse_headings(cell.source):
                stated = _HEADING_POINTS.search(heading)
                # A heading such as "Hints" may come between a question and its graded cell.
                open_sections = [
                    section
                    for section in open_sections
                    if section.level < level or (section.graded_points is None and not stated)
                ]
                if stated:
                    sections.append(_Section(cell_number, level, heading, float(stated[1])))
                    open_sections.append(sections[-1])
    return [
        f'cell {section.cell_number}: the heading "{section.heading}" states '
        f"{section.stated_points:g} points, but the nbgrader points of the graded cells under it "
        f"are {section.graded_points or 0:g}"
        for section in sections
        if not isclose(section.stated_points, section.graded_points or 0)
    ]


def _get_points(cell: Any) -> float | None:
    metadata = cell.metadata.get("nbgrader", {})
    return float(metadata["points"]) if metadata.get("grade") else None


def _parse_headings(source: str) -> Iterator[tuple[int, str]]:
    """Yield the level and the text of each heading."""
    for opening, inline in pairwise(MarkdownIt().parse(source)):
        if opening.type == "heading_open":
            yield int(opening.tag[1]), inline.content
