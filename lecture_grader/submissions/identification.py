"""Identify a notebook's assignment from its content, and select the code to run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lecture_grader.authoring.released_cells import ReleasedCode, get_released_code
from lecture_grader.authoring.source_notebooks import INSTALLER_FIRST_LINE, SourceNotebook
from lecture_grader.parsing.notebooks import Cell
from lecture_grader.parsing.python_syntax import parse_statements, trace_constants
from lecture_utils.course.files import compute_sha256
from lecture_utils.course.student_random import normalize_student_id

from .written_answers import WrittenAnswers, extract_written_answers

_EDITION_STATEMENT = re.compile(r"selfcheck\.begin\(.*edition='\w+-(?P<questions_checksum>\w+)'")
# A notebook is identified by an assignment's title, or by the names of two coding questions.
_MIN_MATCH_SCORE = 2


@dataclass(frozen=True)
class ParsedNotebook:
    """The parts of a student's notebook that are graded.

    Attributes:
        code: The cells to run, in the notebook's order. A cell with a check's id and no source
            marks the position of that test.
        student_cells: The cells that contain code written by the student.
        code_checksum: A checksum of all the notebook's code, independent of `source_notebook`.
        passed_self_checks: The questions whose self-check passes in the saved outputs.
        is_blank: Whether the student has added nothing to the released notebook.
        student_id, term: The values that the notebook assigns, or "".
        is_other_edition: Whether its questions or checks differ from those of `source_notebook`.
    """

    source_notebook: SourceNotebook
    code: list[Cell]
    student_cells: list[Cell]
    code_checksum: str
    passed_self_checks: list[str]
    written_answers: WrittenAnswers
    is_blank: bool
    student_id: str
    term: str
    is_other_edition: bool


class _Identity(NamedTuple):
    student_id: str = ""
    term: str = ""


def identify_assignment(
    cells: Sequence[Cell], source_notebooks: Sequence[SourceNotebook]
) -> ParsedNotebook | None:
    """Parse `cells` as a copy of one of `source_notebooks`. Return None if none matches."""
    source_notebook = _match_source_notebook(cells, source_notebooks)
    if source_notebook is None:
        return None
    released_code = get_released_code(source_notebook)
    # A code cell whose type was changed by accident still has its id.
    code_cells = [cell for cell in cells if cell.is_code or cell.id in released_code.cell_ids]
    statements = [statement for cell in code_cells for statement in parse_statements(cell.source)]
    student_cells = [
        cell
        for cell in code_cells
        if cell.first_line != INSTALLER_FIRST_LINE
        and not released_code.contains_source(cell.source)
    ]
    passed_self_checks = _find_passed_self_checks(cells, source_notebook)
    written_answers = extract_written_answers(cells, source_notebook)
    has_written_work = written_answers.elsewhere or any(written_answers.answers.values())
    identity = _read_identity(statements)
    return ParsedNotebook(
        source_notebook=source_notebook,
        code=list(_select_code(code_cells, student_cells, released_code)),
        student_cells=student_cells,
        code_checksum=_compute_code_checksum(code_cells),
        passed_self_checks=passed_self_checks,
        written_answers=written_answers,
        is_blank=not (student_cells or passed_self_checks or has_written_work),
        student_id=identity.student_id,
        term=identity.term,
        is_other_edition=_is_other_edition(statements, source_notebook, released_code),
    )


def _match_source_notebook(
    cells: Sequence[Cell], source_notebooks: Sequence[SourceNotebook]
) -> SourceNotebook | None:
    words = _find_words(cells)
    first_lines = {cell.first_line for cell in cells}

    def compute_match_score(candidate: SourceNotebook) -> int:
        has_title = candidate.cells[0].source.partition("\n")[0] in first_lines
        name_count = sum(
            question.name in words for question in candidate.questions if question.test
        )
        return _MIN_MATCH_SCORE * has_title + name_count

    best_match = max(source_notebooks, key=compute_match_score)
    return best_match if compute_match_score(best_match) >= _MIN_MATCH_SCORE else None


def _compute_code_checksum(cells: Sequence[Cell]) -> str:
    """Return a checksum that ignores blank lines and trailing whitespace. Mark keys contain it."""
    lines = [line.rstrip() for cell in cells for line in cell.source.split("\n") if line.strip()]
    return compute_sha256("\n".join(lines))


def _find_passed_self_checks(cells: Sequence[Cell], source_notebook: SourceNotebook) -> list[str]:
    """Return each NAME with "✓ NAME is right" in the saved outputs. An editor may corrupt the ✓."""
    text = "".join(output.get("text/plain", "") for cell in cells for output in cell.outputs)
    names = [question.name for question in source_notebook.questions]
    return [name for name in names if f" {name} is right" in text]


def _read_identity(statements: Sequence[str]) -> _Identity:
    """Return the id and term at the last `selfcheck.numbers` call, or else their final values."""
    at_last_call = current = _Identity()
    for statement, variables in trace_constants(statements):
        current = _Identity(
            student_id=normalize_student_id(variables.get("student_id", "")),
            term=str(variables.get("TERM", "")),
        )
        if current.student_id and "selfcheck.numbers(" in statement:
            at_last_call = current
    return _Identity(
        student_id=at_last_call.student_id or current.student_id,
        term=at_last_call.term or current.term,
    )


def _is_other_edition(
    statements: Sequence[str], source_notebook: SourceNotebook, released_code: ReleasedCode
) -> bool:
    for statement in statements:
        if match := _EDITION_STATEMENT.match(statement):
            return match["questions_checksum"] != source_notebook.questions_checksum

    # The notebook predates the questions' checksum, or its first cell was deleted. A student may
    # have edited one `selfcheck.table` check, but then the others still equal the released ones.
    if not _has_table_check(statements):
        return False
    statement_set = set(statements)
    table_checks = filter(_has_table_check, released_code.checks.values())
    return not any(statement_set.issuperset(check) for check in table_checks)


def _has_table_check(statements: Sequence[str]) -> bool:
    return any("selfcheck.table(" in statement for statement in statements)


def _find_words(cells: Sequence[Cell]) -> set[str]:
    return {word for cell in cells for word in re.findall(r"\w+", f"{cell.id} {cell.source}")}


def _select_code(
    cells: Sequence[Cell], student_cells: Sequence[Cell], released_code: ReleasedCode
) -> Iterator[Cell]:
    """Yield the cells to run, and after each check a cell that marks the position of its test."""
    # The tests run outside the sandbox. The student's copy of a check is run as well only if
    # `student_cells` may use one of its variables.
    student_words = _find_words(student_cells)
    skippable_statements = {
        statement
        for check in released_code.checks.values()
        if student_words.isdisjoint(_find_assigned_names(check))
        for statement in check
    }
    for cell in cells:
        statements = parse_statements(cell.source)
        is_stub = "NotImplementedError" in cell.source and released_code.contains_code(cell.source)
        if not is_stub and not skippable_statements.issuperset(statements):
            answer_id = "" if cell.id in released_code.checks else cell.id
            yield Cell(True, cell.source, answer_id, execution_count=cell.execution_count)
        for check_id, check in released_code.checks.items():
            has_last_statement = bool(check) and check[-1] in statements
            is_edited_check = (
                cell.id == check_id
                and "selfcheck." in cell.source
                and not released_code.contains_code(cell.source)
            )
            if has_last_statement or is_edited_check:
                yield Cell(True, "", check_id, execution_count=cell.execution_count)


def _find_assigned_names(statements: Sequence[str]) -> list[str]:
    """Return the names that `statements` bind with a top-level `def` or assignment."""
    targets = re.findall(r"^(?:def (\w+)|([\w, ()]+) = )", "\n".join(statements), re.M)
    return re.findall(r"\w+", " ".join(map("".join, targets)))
