"""The last lines that `grade` prints: what was done, what needs attention, and the next step."""

from collections import Counter

from lecture_grader.model.results import Fault, Result, ReviewKind
from lecture_grader.storage.grade_directory import GradeDirectory

from .grading import GradingResult

_MAX_REVIEW_LINES = 15


def describe_progress(grading: GradingResult, directory: GradeDirectory) -> list[str]:
    """Return lines with the counts of files, students and statuses, and any unusual events."""
    results = grading.results
    student_count = len({result.student.label for result in results})
    status_counts = Counter(result.status for result in results).most_common()
    statuses = ", ".join(f"{count} {status}" for status, count in status_counts)
    lines = [
        f"{directory.files_table_path}: {grading.file_count} files of {student_count} students "
        f"({grading.platform}).",
        f"{directory.grades_table_path}: {statuses}.",
    ]
    blank_labels = dict.fromkeys(
        result.student.label for result in results if result.fault == Fault.MISSING and result.note
    )
    if blank_labels:
        lines.append(f"Submitted only a blank notebook: {'; '.join(blank_labels)}.")
    if grading.replacements:
        lines.append(
            f"New submissions replace the code's points of: {'; '.join(grading.replacements)}."
        )
    if grading.unused_marks:
        lines.append(
            f"{len(grading.unused_marks)} mark(s) in {directory.marks_path} match no present "
            f"answer and do not count: {', '.join(grading.unused_marks)}."
        )
    return lines


def describe_gaps(grading: GradingResult) -> list[str]:
    """Return lines about what a run with a gradebook has not verified or not uploaded."""
    lines = [
        f"The ids typed in {name} were not verified: the gradebook has no logins or student "
        "numbers, and most typed none of its other ids."
        for name in grading.unverified_assignments
    ]
    assignments = {result.assignment for result in grading.results}
    if not_due := sorted(assignments - {"", *grading.due_assignments}):
        lines.append(f"Not due, so not uploaded without --assignment: {', '.join(not_due)}.")
    return lines


def list_review_reasons(
    grading: GradingResult, gradebook_problems: list[str], has_gradebook: bool
) -> list[str]:
    """Return a heading and a line for each open review, or an empty list if there is none.

    An earlier download's result is listed again if it is excluded from an upload, or if its typed
    id needs a review, which this download may have caused.
    """
    new_ids = {result.id for result in grading.results}
    lines = []
    for result in _select_current_results(grading):
        if has_gradebook or result.id in new_ids or _has_open_identity_review(result):
            lines += [f"{result.student.label}: {reason}" for reason in result.review_reasons]
    omitted_count = len(lines) - _MAX_REVIEW_LINES
    if omitted_count > 0:
        lines[_MAX_REVIEW_LINES:] = [f"and {omitted_count} more, which summary.html lists"]
    lines += [f"not in the gradebook: {problem}" for problem in gradebook_problems]
    if all(result.fault == Fault.MISSING for result in grading.results):
        lines.append("nobody has submitted any work. Is this the right download?")
    if not lines:
        return []
    return ["Needs attention:", *(f"  {line}" for line in lines)]


def describe_next_step(
    grading: GradingResult,
    directory: GradeDirectory,
    *,
    needs_review: bool,
    is_upload_complete: bool,
) -> str:
    """Return what the instructor should do now.

    Args:
        needs_review: Whether `list_review_reasons` returned any line.
        is_upload_complete: False if a gradebook was given, and the upload omits anything.
    """
    open_answers = {
        (result.student.submitter_label, result.assignment, answer.question)
        for result in _select_current_results(grading)
        for answer in result.answers
        if not answer.is_final
    }
    if open_answers:
        return (
            f"{len(open_answers)} answer(s) await a person. "
            f"Run lecture-utils mark {directory.path}, then this again."
        )
    if needs_review:
        return "See to the lines above."
    if grading.unused_marks or not is_upload_complete:
        return "No answer awaits a person. The lines above say what was left out."
    return "Every score is final."


def print_lines(*lines: str) -> None:
    """Print `lines` without control characters, so that a name cannot inject terminal escapes."""
    for line in lines:
        print("".join(character if character.isprintable() else " " for character in line))


def _has_open_identity_review(result: Result) -> bool:
    return any(
        answer.question == ReviewKind.IDENTITY and not answer.is_final for answer in result.answers
    )


def _select_current_results(grading: GradingResult) -> list[Result]:
    """Return this download's results, and those of earlier downloads for the due assignments."""
    new_ids = {result.id for result in grading.results}
    return [
        result
        for result in grading.all_results
        if result.id in new_ids or result.assignment in grading.due_assignments
    ]
