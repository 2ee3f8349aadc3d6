"""Find the row of `marks.csv` that belongs to each answer. This module modifies nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from lecture_grader.migrations import grades
from lecture_grader.model.keys import compute_answer_key
from lecture_grader.model.results import Answer, Mark, Result
from lecture_grader.parsing.notebooks import remove_whitespace
from lecture_utils.course.files import compute_sha256

from .marks_table import MarksTable, Row, normalize_label

# A spreadsheet's cell holds little more. The answer's page has the full text.
_MAX_ANSWER_LENGTH = 30_000

type AnswerId = tuple[str, str, str]  # The student's label, the assignment and the question.
type Answers = list[tuple[Result, Answer]]
type _TextId = tuple[str, str, str]  # The assignment, the question and the text without whitespace.


def get_answer_id(result: Result, answer: Answer) -> AnswerId:
    """Return the id of `answer` in the result of `match_keys`."""
    return result.student.label, result.assignment, answer.question


def describe_answer(result: Result, answer: Answer) -> dict[str, object]:
    """Return the cells of a new row for `answer`."""
    cells: dict[str, object] = {
        "student": result.student.submitter_label,
        "assignment": result.assignment,
        "question": answer.question,
        "max_points": answer.max_points,
        "answer": _truncate_text(answer.text),
    }
    return cells if answer.needs_manual_grade else cells | {"auto_points": answer.points}


def match_keys(table: MarksTable, results: Sequence[Result]) -> dict[AnswerId, str]:
    """Return for each answer the key of its row, or the key that a new row should have.

    The members of a group share a row, unless they have rows of their own.
    """
    answers_by_shared_key: dict[str, Answers] = defaultdict(list)
    for result in results:
        for answer in result.answers:
            shared_key = compute_answer_key(result, answer, result.student.group)
            answers_by_shared_key[shared_key].append((result, answer))
    keys = {}
    answers_without_row = []
    for shared_key, answers in answers_by_shared_key.items():
        own_keys = [_find_own_key(table, result, answer) for result, answer in answers]
        default_key = shared_key
        if shared_key not in table.rows:
            default_key = _select_unanimous_key(table, list(filter(None, own_keys))) or shared_key
            if not any(own_keys):
                answers_without_row.append(answers)
        for (result, answer), key in zip(answers, own_keys, strict=True):
            keys[get_answer_id(result, answer)] = key or default_key
    unused_keys = _collect_unused_keys(table, set(keys.values()))
    claimants_by_text: dict[_TextId, list[Answers]] = defaultdict(list)
    for answers in answers_without_row if unused_keys else ():
        if (text_id := _compute_text_id(*answers[0])) in unused_keys:
            claimants_by_text[text_id].append(answers)
    for text_id, claimants in claimants_by_text.items():
        for key, answers in _pair_rows(table, unused_keys[text_id], claimants, results):
            keys |= {get_answer_id(result, answer): key for result, answer in answers}
    return keys


def find_named_answers(table: MarksTable, row: Row, results: Sequence[Result]) -> Answers:
    """Return the answers that the student, assignment and question cells of `row` name."""
    student = table.get_cell(row, "student")
    assignment = table.get_cell(row, "assignment")
    question = table.get_cell(row, "question")
    return [
        (result, answer)
        for result in results
        if assignment in ("", result.assignment) and _is_named(result, student)
        for answer in result.answers
        if question in (answer.question, answer.title)
    ]


def is_row_of_renamed_student(table: MarksTable, key: str, answers: Answers) -> bool:
    """Return True if only its text ties the row with `key` to `answers`."""
    if _names_any(table, key, (result for result, _ in answers)):
        return False
    result, answer = answers[0]
    shared_key = compute_answer_key(result, answer, result.student.group)
    return key not in [shared_key, *(_find_own_key(table, *pair) for pair in answers)]


def _find_own_key(table: MarksTable, result: Result, answer: Answer) -> str:
    """Return the key of a row for this student and this exact work, or ""."""
    keys = [table.history.resolve_key(compute_answer_key(result, answer))]
    keys += grades.list_valid_version_1_keys(result, answer)
    return next((key for key in keys if key in table.rows), "")


def _select_unanimous_key(table: MarksTable, keys: list[str]) -> str:
    """Return the first of `keys` if all their rows have the same mark, or else ""."""
    return keys[0] if len({table.rows[key].mark for key in keys}) == 1 else ""


def _compute_text_id(result: Result, answer: Answer) -> _TextId:
    return result.assignment, answer.question, remove_whitespace(_truncate_text(answer.text))


def _collect_unused_keys(table: MarksTable, used_keys: set[str]) -> dict[_TextId, list[str]]:
    """Index the rows that have a mark and an answer, and whose key is not in `used_keys`."""
    index: dict[_TextId, list[str]] = defaultdict(list)
    for key, row in table.rows.items():
        if key in used_keys or row.mark == Mark():
            continue
        if text := table.get_cell(row, "answer"):
            assignment = table.get_cell(row, "assignment")
            index[assignment, table.get_cell(row, "question"), remove_whitespace(text)].append(key)
    return index


def _pair_rows(
    table: MarksTable, keys: list[str], claimants: list[Answers], results: Sequence[Result]
) -> Iterator[tuple[str, Answers]]:
    """Pair the unused rows with `keys` with the `claimants`, which have no row but the same text.

    A row goes to the student that it names. One that names no student in `results` is that of a
    renamed student. If there are more claimants than such rows, the text cannot tell a renamed
    student from a new one, and nobody gets them.
    """
    remaining_claimants = []
    for answers in claimants:
        own_keys = [
            key for key in keys if _names_any(table, key, (result for result, _ in answers))
        ]
        if not own_keys:
            remaining_claimants.append(answers)
        elif key := _select_unanimous_key(table, own_keys):
            keys = [other for other in keys if other != key]
            yield key, answers
    assignment = claimants[0][0][0].assignment
    students = [result for result in results if result.assignment == assignment]
    orphan_keys = [key for key in keys if not _names_any(table, key, students)]
    if len(remaining_claimants) <= len(orphan_keys) and _select_unanimous_key(table, orphan_keys):
        yield from zip(orphan_keys, remaining_claimants, strict=False)


def _names_any(table: MarksTable, key: str, results: Iterable[Result]) -> bool:
    """Return True if the student cell of the row with `key` names one of `results`."""
    student = table.get_cell(table.rows[key], "student")
    return any(_is_named(result, student) for result in results)


def _is_named(result: Result, student_cell: str) -> bool:
    """Return True if the cell is the student's label or directory, or a group with that label."""
    label = result.student.label
    own_names = normalize_label(label), normalize_label(result.folder or label)
    return normalize_label(student_cell) in own_names or f", {label}, " in f", {student_cell}, "


def _truncate_text(text: str) -> str:
    if len(text) <= _MAX_ANSWER_LENGTH:
        return text
    checksum = compute_sha256(remove_whitespace(text))[:16]
    return f"{text[:_MAX_ANSWER_LENGTH]}\n\n[and more {checksum}]"
