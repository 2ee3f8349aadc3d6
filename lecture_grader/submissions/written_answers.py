"""Extract everything that a student put under each written question.

The cells are scanned in order. Each question's prompt, and each heading such as **Answer 1.8**,
sets the question to which the following cells belong. Cell metadata is used, but not required.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lecture_grader.authoring.released_cells import ReleasedProse, get_released_code
from lecture_grader.authoring.source_notebooks import Question, SourceNotebook, get_grade_id
from lecture_grader.parsing.notebooks import Cell, remove_whitespace
from lecture_utils.course.files import compute_sha256

_ANSWER_PLACEHOLDER = "YOUR ANSWER HERE"
_MAX_REFERENCE_LENGTH = 150  # Characters, without whitespace.

type _HeadingPatterns = Mapping[str, re.Pattern[str]]  # By question name.


@dataclass(frozen=True)
class WrittenAnswers:
    """A student's prose, images and supporting code.

    Attributes:
        answers: For each written question, the cells under it.
        elsewhere: The prose and images that are under no written question.
        checksums: For each written question, a checksum of the cells that manual grading may show.
            It covers the notebook's own copy of the prompt, so rewording the source notebook does
            not change it. Mark keys contain it.
        version_1: Each answer's text as version 1 of `marks.csv` stored it, to find its marks.
    """

    answers: dict[str, list[Cell]]
    elsewhere: list[Cell]
    checksums: dict[str, str]
    version_1: dict[str, str]


class _Segment(NamedTuple):
    """A cell, or the part of a cell under one heading.

    Attributes:
        question: The name of the question that it is under, or "".
        is_prompt: Whether its cell contains that question's prompt.
        student_content: What the student has added to the released text, or None.
    """

    question: str
    cell: Cell
    is_prompt: bool
    student_content: Cell | None


class _Heading(NamedTuple):
    """An answer heading, at index `start` of a cell's source."""

    start: int
    question: str


def extract_written_answers(
    cells: Sequence[Cell], source_notebook: SourceNotebook
) -> WrittenAnswers:
    """Assign a notebook's `cells` to the written questions of `source_notebook`."""
    answers: dict[str, list[Cell]] = {
        question.name: [] for question in _list_written_questions(source_notebook)
    }
    unassigned_cells: list[Cell] = []
    segments = list(_split_notebook(cells, source_notebook))
    for segment in segments:
        destination = answers.get(segment.question, unassigned_cells)
        if segment.student_content and segment.student_content not in destination:
            destination.append(segment.student_content)
    return WrittenAnswers(
        answers=answers,
        elsewhere=unassigned_cells,
        checksums=_compute_answer_checksums(segments, answers.keys()),
        version_1=_extract_version_1_texts(cells, source_notebook),
    )


def is_possible_reference(cells: Sequence[Cell]) -> bool:
    """Return True if an answer is so short that it may be a reference, such as "See photo"."""
    length = sum(len(remove_whitespace(cell.source)) for cell in cells)
    return length <= _MAX_REFERENCE_LENGTH and not any(cell.attachments for cell in cells)


def _list_written_questions(source_notebook: SourceNotebook) -> list[Question]:
    return [question for question in source_notebook.questions if not question.test]


def _split_notebook(cells: Sequence[Cell], source_notebook: SourceNotebook) -> Iterator[_Segment]:
    """Yield the prose, and the code that may belong to a written answer."""
    written_questions = _list_written_questions(source_notebook)
    written_names = {question.name for question in written_questions}
    heading_patterns = {
        question.name: _compile_heading_pattern(question.heading)
        for question in written_questions
        if question.heading
    }
    released_prose = ReleasedProse(source_notebook, cells)
    released_code = get_released_code(source_notebook)
    released_sources = {
        remove_whitespace(cell.source)
        for cell in source_notebook.release_notebook.cells
        if get_grade_id(cell) in released_code.cell_ids
    }
    unseen_code_ids = set(released_code.cell_ids)
    current_question = ""
    for cell in cells:
        # The first cell with a released code cell's id is that cell. A second is a student's copy.
        if cell.id in unseen_code_ids:
            unseen_code_ids.remove(cell.id)
            has_heading = any(pattern.search(cell.source) for pattern in heading_patterns.values())
            if not has_heading and not _has_loaded_image(cell):
                continue
        is_answer_cell = cell.id in written_names
        if is_answer_cell:
            current_question = cell.id
        if _is_prose_in_code_cell(cell, is_answer_cell):
            cell = Cell(False, cell.source, cell.id)
        is_released = cell.is_code and cell.source and released_code.contains_source(cell.source)
        if is_released or remove_whitespace(cell.source) in released_sources:
            continue

        prompt_question = "" if cell.is_code else released_prose.find_question(cell)
        is_prompt = bool(prompt_question)
        current_question = prompt_question or current_question
        for heading_question, part in _split_at_headings(cell, heading_patterns):
            current_question = heading_question or current_question
            is_unrelated_code = (
                part.is_code
                and current_question not in written_names
                and not _has_loaded_image(part)
            )
            if is_unrelated_code or not _has_content(part, heading_patterns):
                continue
            additions = replace(part, source=released_prose.remove_given_lines(part.source))
            has_additions = _has_content(additions, heading_patterns)
            student_content = None
            if is_prompt and has_additions:
                student_content = _clear_instance_fields(additions)
            elif not is_prompt and (has_additions or is_answer_cell):
                # An answer in a cell of its own keeps any line that it quotes from the prompt.
                student_content = _clear_instance_fields(part)
            yield _Segment(current_question, part, is_prompt, student_content)


def _clear_instance_fields(cell: Cell) -> Cell:
    """Return `cell` without the fields in which a duplicate of it would differ."""
    return replace(cell, uuid="", execution_count=None)


def _has_loaded_image(cell: Cell) -> bool:
    """Return True if `cell` loads and displays an image, as `Image("proof.jpg")` does."""
    has_image_output = any(
        media_type.startswith("image/") for output in cell.outputs for media_type in output
    )
    return has_image_output and bool(re.search(r"\bImage\b|\bimread\(", cell.source))


def _is_prose_in_code_cell(cell: Cell, is_answer_cell: bool) -> bool:
    """Return True if `cell` is a written answer whose type was changed to code by accident."""
    if not cell.is_code:
        return False
    return cell.first_line.startswith("**") or (is_answer_cell and not cell.outputs)


def _has_content(cell: Cell, heading_patterns: _HeadingPatterns) -> bool:
    """Return True if `cell` contains anything besides answer headings and the placeholder."""
    text = cell.source.replace(_ANSWER_PLACEHOLDER, "")
    for pattern in heading_patterns.values():
        text = pattern.sub("", text)
    return bool(text.strip() or cell.attachments or cell.outputs)


def _compile_heading_pattern(heading: str) -> re.Pattern[str]:
    """Return a pattern that matches `heading` at the start of a line, with any emphasis."""
    words = r"[ \t*_]*".join(map(re.escape, re.findall(r"[^\s*_#]+", heading)))
    return re.compile(rf"^[ \t#*_>]*{words}(?!\.?\d)[*_:.]*", re.M | re.I)


def _split_at_headings(
    cell: Cell, heading_patterns: _HeadingPatterns
) -> Iterator[tuple[str, Cell]]:
    """Yield (question name, part) for each part of `cell`. The name is "" before any heading."""
    headings = sorted(
        _Heading(match.start(), question)
        for question, pattern in heading_patterns.items()
        for match in pattern.finditer(cell.source)
    )
    if not headings:
        yield "", cell
        return
    has_only_leading_heading = len(headings) == 1 and not cell.source[: headings[0].start].strip()
    if cell.is_code or has_only_leading_heading:
        yield headings[0].question, cell
        return

    ends = [*(heading.start for heading in headings), len(cell.source)]
    for heading, end in zip([_Heading(0, ""), *headings], ends, strict=True):
        text = cell.source[heading.start : end]
        # An attachment belongs to the part that refers to it, or to every part if none does.
        attachments = {
            name: bundle
            for name, bundle in cell.attachments.items()
            if name in text or name not in cell.source
        }
        if text.strip():
            yield heading.question, replace(cell, source=text, attachments=attachments)


def _compute_answer_checksums(
    segments: Sequence[_Segment], written_names: Collection[str]
) -> dict[str, str]:
    """Return, for each of `written_names`, a checksum of the segments that may hold its answer."""
    segment_checksums = [_compute_cell_checksum(segment.cell) for segment in segments]
    answer_checksums = {}
    for name in written_names:
        answer_cells = [
            segment.cell
            for segment in segments
            if segment.question == name and not segment.is_prompt
        ]
        covers_all_segments = is_possible_reference(answer_cells)
        covered_checksums = []
        for segment, checksum in zip(segments, segment_checksums, strict=True):
            is_unassigned = segment.question not in written_names and not segment.is_prompt
            if covers_all_segments or segment.question == name or is_unassigned:
                covered_checksums.append(checksum)
        answer_checksums[name] = compute_sha256(repr(covered_checksums))
    return answer_checksums


def _compute_cell_checksum(cell: Cell) -> str:
    content = [remove_whitespace(cell.source), cell.attachments, cell.outputs]
    return compute_sha256(json.dumps(content, sort_keys=True))


def _extract_version_1_texts(
    cells: Sequence[Cell], source_notebook: SourceNotebook
) -> dict[str, str]:
    """Version 1 took the cells that had the answer's id, or exactly its heading as a first line."""
    names_by_heading = {
        question.heading: question.name for question in _list_written_questions(source_notebook)
    }
    released_sources = {
        " ".join(cell.source.split()) for cell in source_notebook.release_notebook.cells
    }
    sources_by_name: dict[str, list[str]] = {name: [] for name in names_by_heading.values()}
    for cell in cells:
        name = names_by_heading.get(cell.source.partition("\n")[0], cell.id)
        if name in sources_by_name and " ".join(cell.source.split()) not in released_sources:
            sources_by_name[name].append(cell.source.strip())
    return {name: "\n\n".join(dict.fromkeys(sources)) for name, sources in sources_by_name.items()}
