"""Distinguish the released code and prose in a submission from the student's own.

An editor may have formatted, split or merged the given cells, and the instructor may have reworded
the source notebook since the release.
"""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from lecture_grader.parsing.notebooks import METADATA_KEY, Cell, remove_whitespace
from lecture_grader.parsing.python_syntax import parse_statements
from lecture_utils.course.files import compute_sha256

from .source_notebooks import SourceNotebook, get_grade_id

# The statements that `release` adds to the setup cells, in the form of `parse_statements`.
_RELEASE_STATEMENT_PREFIXES = ("selfcheck.begin(", "selfcheck.keep(")
_TERM_STATEMENT = re.compile(r"TERM = ['\"]")
_MAX_REWORDED_WORD_COUNT = 5
_MIN_REWORDED_SIMILARITY = 0.6


def label_given_prose(notebook: Any) -> None:
    """Store in each Markdown cell's metadata its lines' checksums, and the question below it."""
    question = ""
    for cell in reversed(notebook.cells):
        if cell.metadata.get("nbgrader", {}).get("grade"):
            question = get_grade_id(cell).removesuffix("_check")
        elif _is_given_prose(cell):
            checksums = " ".join(map(_compute_line_checksum, _split_lines(cell.source)))
            cell.metadata[METADATA_KEY] = {"lines": checksums, "question": question}


class ReleasedCode:
    """The code of a blank assignment, as canonical statements.

    Attributes:
        checks: The statements of each check cell, by its nbgrader id.
        cell_ids: The nbgrader ids of the code cells.
    """

    def __init__(self, assignment: SourceNotebook) -> None:
        cells = [cell for cell in assignment.release_notebook.cells if cell.cell_type == "code"]
        self.checks = {name: parse_statements(source) for name, source in assignment.checks.items()}
        self.cell_ids = {get_grade_id(cell) for cell in cells} - {""}
        self._assignment = assignment
        self._statements = {
            statement for cell in cells for statement in parse_statements(cell.source)
        }
        self._comments = {comment for cell in cells for comment in _find_comments(cell.source)}

    def is_release_statement(self, statement: str) -> bool:
        """Return True if `release`, in this version or an earlier one, adds `statement`."""
        prefixes = _RELEASE_STATEMENT_PREFIXES + self._assignment.obsolete_statement_prefixes
        return statement.startswith(prefixes)

    def contains_code(self, source: str) -> bool:
        """Return True if every statement in `source` was given."""
        return all(
            statement in self._statements
            or self.is_release_statement(statement)
            or _TERM_STATEMENT.match(statement)
            for statement in parse_statements(source)
        )

    def contains_source(self, source: str) -> bool:
        """Return True if every statement and every comment in `source` was given."""
        return self.contains_code(source) and _find_comments(source) <= self._comments


get_released_code = cache(ReleasedCode)


class ReleasedProse:
    """The Markdown that one student's notebook was released with."""

    def __init__(self, assignment: SourceNotebook, cells: Sequence[Cell]) -> None:
        given = [cell for cell in assignment.release_notebook.cells if _is_given_prose(cell)]
        self._questions_by_line: dict[str, str] = {}
        self._questions_by_uuid: dict[str, str] = {}
        for question in assignment.questions:
            for cell in (cell for cell in given if cell.source in question.prompts):
                lines = _split_lines(cell.source)
                headings = [*lines[:1], *(line for line in lines if line.startswith("#"))]
                self._questions_by_line |= dict.fromkeys(headings, question.name)
                self._questions_by_uuid[cell.get("id")] = question.name
        self._lines = {line for cell in given for line in _split_lines(cell.source)}
        self._checksums = {checksum for cell in cells for checksum in cell.line_checksums}
        if not self._checksums:
            self._add_reworded_lines(
                [cell.source for cell in given], [cell for cell in cells if not cell.is_code]
            )

    def find_question(self, cell: Cell) -> str:
        """Return the name of the question whose text `cell` holds, or ""."""
        lines = _split_lines(cell.source)
        names = [*map(self._questions_by_line.get, lines), self._questions_by_uuid.get(cell.uuid)]
        if any(_compute_line_checksum(line) in cell.line_checksums for line in lines):
            names.append(cell.question)
        return next(filter(None, names), "")

    def remove_given_lines(self, source: str) -> str:
        """Return `source` without the lines that were given."""
        return "\n".join(
            line for line in source.split("\n") if not self._is_given(remove_whitespace(line))
        )

    def _is_given(self, line: str) -> bool:
        return line in self._lines or _compute_line_checksum(line) in self._checksums

    def _add_reworded_lines(self, given: list[str], cells: list[Cell]) -> None:
        """For a notebook with no checksums, find the earlier wording of each line that it lacks."""
        present = _split_words(cell.source for cell in cells)
        candidates = {line: words for line, words in present.items() if line not in self._lines}
        for line, words in _split_words(given).items():
            if line in present:
                continue
            for candidate, candidate_words in candidates.items():
                if _is_rewording(candidate_words, words):
                    self._lines.add(candidate)
                    if line in self._questions_by_line:
                        self._questions_by_line[candidate] = self._questions_by_line[line]
                    break


def _is_rewording(words: list[str], given: list[str]) -> bool:
    """Return True if `words` differ little from `given`, and nothing seems typed at their end."""
    if len(words) > len(given) + _MAX_REWORDED_WORD_COUNT:
        return False
    if len(set(words).intersection(given)) < len(set(given)) / 3:  # Much faster than the diff.
        return False
    matcher = difflib.SequenceMatcher(None, words, given, autojunk=False)
    shared_count = sum(block.size for block in matcher.get_matching_blocks())
    _, start, end, given_start, given_end = matcher.get_opcodes()[-1]
    return (
        matcher.ratio() >= _MIN_REWORDED_SIMILARITY
        and len(words) - shared_count <= _MAX_REWORDED_WORD_COUNT
        and end - start <= given_end - given_start
        and not "".join(words).startswith("".join(given))
    )


def _is_given_prose(cell: Any) -> bool:
    is_answer = cell.metadata.get("nbgrader", {}).get("solution")
    return bool(cell.cell_type == "markdown" and not is_answer)


def _split_lines(source: str) -> list[str]:
    """Return the lines that are not blank, without their spaces."""
    return list(filter(None, map(remove_whitespace, source.split("\n"))))


def _split_words(sources: Iterable[str]) -> dict[str, list[str]]:
    lines = (line for source in sources for line in source.split("\n"))
    return {remove_whitespace(line): line.split() for line in lines if line.strip()}


def _compute_line_checksum(line: str) -> str:
    return compute_sha256(line)[:10]


def _find_comments(source: str) -> set[str]:
    return set(map(remove_whitespace, re.findall(r"#.*", source)))
