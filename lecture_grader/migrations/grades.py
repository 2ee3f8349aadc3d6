"""Read the grades and marks that earlier formats stored. The current format is version 3.

Version 1 had no `records.json`, and keyed a mark by the student's directory and the text of the
answer's own cell. Those keys depend on the student's work alone, so their rows keep them.

Version 2 keyed a mark by `Answer.text`, which includes the grader's messages. Its rows get their
current key as soon as that is known: some when the records are loaded, and the others when the
notebook is graded again.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lecture_grader.model.keys import compute_answer_key, compute_identity_checksum, compute_key
from lecture_grader.model.results import Answer, Mark, Result, ReviewKind
from lecture_grader.parsing import csv_io
from lecture_grader.parsing.notebooks import remove_whitespace
from lecture_grader.submissions.collection import Submission
from lecture_grader.submissions.file_statuses import FileStatus
from lecture_utils.course import CourseError

# Version 1


def check_version_1_table(path: Path, results: Sequence[Result]) -> None:
    """Raise `CourseError` if the `grades.csv` at `path` has grades that `results` would drop.

    Version 1 kept no records, so its reports are the only copy of an earlier assignment's grades.
    """
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.get("file") and row.get("assignment")]
    regraded = {(csv_io.escape_cell(result.folder), result.assignment) for result in results}
    incomplete_assignments = {
        row["assignment"] for row in rows if (row.get("student"), row["assignment"]) not in regraded
    }
    # If there are as many results as rows, the absent students may have been renamed, and their
    # marks are then found by the text of their answers.
    result_counts = Counter(result.assignment for result in results)
    lost_assignments = [name for name in incomplete_assignments if result_counts[name] < len(rows)]
    if lost_assignments:
        raise CourseError(
            f"{path.parent} holds the grades of {', '.join(sorted(lost_assignments))}, but no "
            "records of them. Grade that download into it once more, or choose another --out"
        )


def read_version_1_checksum(cache_directory: Path, table_name: str) -> str | None:
    """Return the checksum that version 1 saved when it wrote the report `table_name`, if any."""
    path = cache_directory / f"{table_name}.sha256"
    return path.read_text() if path.exists() else None


def add_version_1_text(answer: Answer, version_1_text: str, current_text: str) -> Answer:
    """Return `answer` with the text that version 1 extracted, where today's is `current_text`."""
    has_new_content = remove_whitespace(version_1_text) != remove_whitespace(current_text)
    return replace(answer, version_1=version_1_text, grown=has_new_content)


def select_version_1_texts(combined: Result, copies: Sequence[Result]) -> Result:
    """Return `combined`, whose answers under review have the `version_1` of the best of `copies`.

    Version 1 graded only that copy, so its marks are keyed by that copy's text.
    """

    def rank_copy(copy: Result) -> tuple[float, int]:
        return copy.auto_score, sum(len(answer.version_1) for answer in copy.answers)

    texts = {answer.question: answer.version_1 for answer in max(copies, key=rank_copy).answers}
    answers = [
        replace(answer, version_1=texts[answer.question]) if answer.doubt else answer
        for answer in combined.answers
    ]
    return replace(combined, answers=answers)


def list_valid_version_1_keys(result: Result, answer: Answer) -> list[str]:
    """Return the version 1 key of `answer` if a marker of that version saw all of its content."""
    if answer.version_1 and not answer.grown:
        return [_compute_version_1_key(result, answer)]
    return []


def apply_version_1_marks(results: Sequence[Result], get_mark: Callable[[str], Mark]) -> set[str]:
    """Set a queried mark on each unmarked answer of which a version 1 marker saw only a part.

    Args:
        get_mark: Returns the mark that is stored under a key.

    Returns:
        The version 1 keys of all answers in `results`.
    """
    keys = set()
    for result in results:
        for answer in result.answers:
            if not answer.version_1:
                continue
            key = _compute_version_1_key(result, answer)
            keys.add(key)
            mark = get_mark(key)
            if mark.points is not None and answer.grown and answer.mark.points is None:
                review_reason = "Its marker saw only some of these cells, pictures or copies."
                answer.mark = Mark(min(mark.points, answer.max_points), mark.comment, review_reason)
    return keys


def _compute_version_1_key(result: Result, answer: Answer) -> str:
    return compute_key(result.folder, result.assignment, answer.question, answer.version_1)


# Version 2

_FILES_CHECKSUM = re.compile(r"\[(?:all the files|the notebooks) (\w+)\]\Z")
# `Answer.beside` with attachments. The sanitizer removed any <details> that a student typed.
_ATTACHMENTS = re.compile(
    r"<h3>Handed in beside the notebook</h3>(?P<attachments>.*?)"
    r"(?:<details(?: open)?><summary>.*?</summary>.*</details>)?",
    re.S,
)


def migrate_results(results: Iterable[Result]) -> None:
    """Fill in `work` and `attachments` in place, wherever the stored fields determine them."""
    for result in results:
        for answer in result.answers:
            if not answer.work:
                _restore_work(result, answer)
            if not answer.attachments and (match := _ATTACHMENTS.fullmatch(answer.beside)):
                answer.attachments = match["attachments"]


def _restore_work(result: Result, answer: Answer) -> None:
    """Set `work` and `previous_key` on a review. Other answers must be graded again for that."""
    stored_key = compute_answer_key(result, answer)
    if answer.question == ReviewKind.IDENTITY:
        covers_id_and_term = ". The notebook is for the term " in answer.text
        answer.work = compute_identity_checksum(result, covers_id_and_term)
        answer.previous_key = stored_key
    elif answer.question == ReviewKind.SUBMISSION:
        match = _FILES_CHECKSUM.search(answer.text)
        if match:
            answer.work = match[1]
            answer.previous_key = stored_key


def copy_version_2_keys(stored: Result, regraded: Result) -> Result:
    """Return `regraded` with `previous_key` set from `stored`, if both are for the same files."""
    if stored.digests != regraded.digests:
        return regraded
    version_2_answers = {answer.question: answer for answer in stored.answers if not answer.work}
    answers = []
    for answer in regraded.answers:
        previous = version_2_answers.get(answer.question)
        if previous and _has_no_new_files(answer, previous):
            answer = replace(answer, previous_key=compute_answer_key(stored, previous))
        answers.append(answer)
    return replace(regraded, answers=answers)


def _has_no_new_files(answer: Answer, previous: Answer) -> bool:
    """Compare the attachments by HTML or, since rendering has changed, by text."""
    if answer.attachments in previous.beside:
        return True
    return all(
        paragraph in previous.text
        for paragraph in answer.text.split("\n\n")
        if not paragraph.startswith("[elsewhere ")
    )


def iter_key_migrations(results: Iterable[Result]) -> Iterator[tuple[str, str]]:
    """Yield each key under which version 2 may have stored a mark, with the current key."""
    for result in results:
        for answer in result.answers:
            old_keys = [answer.previous_key] if answer.previous_key else []
            # A written answer may be unchanged in a new notebook, or the records may be lost.
            if answer.is_written:
                old_keys.append(compute_answer_key(result, replace(answer, work="")))
            for old_key in old_keys:
                yield old_key, compute_answer_key(result, answer)


def restore_selected_attempt(submission: Submission, stored_results: Iterable[Result]) -> None:
    """Drop from `submission` the copies that version 2 classified as earlier attempts.

    Of `work.ipynb` and `work-1.ipynb` in one Canvas download, version 2 graded the later. That
    choice is kept as long as the files are the same.
    """
    for stored in stored_results:
        if stored.student.platform != "Canvas":
            continue
        for source_notebook, copies in submission.copies.items():
            selected = [
                copy
                for copy in copies
                if copy.upload.file.path == stored.file and [copy.digest] == stored.digests
            ]
            if not selected or stored.attempt != len(copies):
                continue
            for copy in copies:
                if copy is not selected[0]:
                    submission.file_statuses[copy.upload.file.path] = FileStatus.EARLIER_ATTEMPT
            submission.copies[source_notebook] = selected
            submission.attempts[source_notebook] = stored.attempt
