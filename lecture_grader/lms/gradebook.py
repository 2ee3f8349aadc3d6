"""Decide which cells of a platform's gradebook to fill in, and write only those for upload."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from lecture_grader.model.matching import Match, is_compatible, match_results
from lecture_grader.model.results import UNASSIGNED_PLATFORM, Fault, Result, Status
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_utils.course import CourseError

from .column_selection import select_column
from .formats.base import Export, ScoreEntry, parse_points
from .upload_files import write_upload

_EXCUSED_GRADES = ("ex", "excused", "exempt")


class _NoteHeading(StrEnum):
    """The start of a report line that lists students."""

    UNASSIGNED = "Assigned to no student, so not uploaded"
    NO_SUBMISSION = "No submission, left as it was"
    NO_OWN_SUBMISSION = (
        "No submission of their own, so left as it was unless they are in such a group"
    )
    NOT_FINAL = "Not final, so not uploaded"
    EXCUSED = "Excused, left as it was"
    CANVAS_GROUP = "Taken for groups, whose score Canvas gives to every member"
    REPLACED_GRADE = "Replaces another grade"


@dataclass
class FillResult:
    """The report of `fill_gradebook`.

    Attributes:
        notes: Informational lines for the instructor.
        problems: A line with the reason for each score that was not uploaded, or that the
            importer may skip.
        is_complete: False if a student or a submission was omitted for a reason in `notes`.
    """

    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    is_complete: bool = True


def fill_gradebook(
    export: Export,
    results: Sequence[Result],
    assignments: Sequence[str],
    directory: GradeDirectory,
    column_query: str,
) -> FillResult:
    """Write an upload file for each of `assignments` that has a new score.

    Each assignment has its own file. In a shared file, a student with only one final score would
    have an empty cell, and Canvas would delete the grade in that column.

    Args:
        column_query: The value of `--column`, or "" to infer each assignment's column.

    Raises:
        CourseError: If `export` does not fit `assignments`. No file has been written then.
    """
    _check_export(export, results, assignments, column_query)
    is_only_assignment = len(assignments) == 1
    columns = {
        assignment: select_column(export, assignment, column_query, is_only_assignment)
        for assignment in assignments
    }
    max_points_by_column = {column: export.read_max_points(column) for column in columns.values()}

    report = FillResult()
    for assignment, column in columns.items():
        assignment_results = [result for result in results if result.assignment == assignment]
        filler = _ColumnFiller(export, column, max_points_by_column[column], report)
        changed_entries = filler.fill_column(assignment_results)
        if not changed_entries:
            report.notes.append(f"There is nothing to upload for {assignment}.")
            continue
        path = write_upload(
            directory,
            "" if is_only_assignment else assignment,
            export.upload_suffix,
            export.format_upload(column, changed_entries),
        )
        report.notes.append(f"Upload {path} to {export.platform}.")
    return report


def _check_export(
    export: Export, results: Sequence[Result], assignments: Sequence[str], column_query: str
) -> None:
    """Raise `CourseError` if `export` cannot receive the scores of `assignments`."""
    if not assignments:
        raise CourseError("the gradebook was not filled in, since no assignment was graded")
    if len(assignments) > 1 and (column_query or export.is_per_assignment):
        raise CourseError(f"select with --assignment which to fill in: {', '.join(assignments)}")
    platforms = {result.student.platform for result in results if result.assignment in assignments}
    for platform in platforms:
        if not is_compatible(platform, export.roster):
            raise CourseError(
                f"the download is from {platform}, but {export.path} is from "
                f"{export.platform}, which has other ids"
            )


class _ColumnFiller:
    """Computes the entries of one column, and appends its notes and problems to `report`."""

    def __init__(self, export: Export, column: int, max_points: float, report: FillResult) -> None:
        self._export = export
        self._column = column
        self._max_points = max_points
        self._report = report
        self._entries: list[ScoreEntry] = []
        self._labels_by_heading: dict[_NoteHeading, list[str]] = defaultdict(list)

    def fill_column(self, results: Sequence[Result]) -> list[ScoreEntry]:
        """Return the entries that change a cell. `results` are those of one assignment."""
        self._collect_entries(results)
        changed_entries = []
        for entry in self._entries:
            old_cell = entry.row.cells[self._column]
            old_score = parse_points(old_cell)
            if old_score == entry.score:
                continue  # Uploading it would undo any change made since the export.
            changed_entries.append(entry)
            if old_score is not None:
                description = f"{entry.result.student.label} ({old_cell} by {entry.score:g})"
                self._add_note(_NoteHeading.REPLACED_GRADE, description)
        assignment_points = max((result.max_score for result in results), default=0)
        self._report_summary(changed_entries, assignment_points)
        return changed_entries

    def _collect_entries(self, results: Sequence[Result]) -> None:
        """Add an entry for each row that can receive a final score, and report every other."""
        matches = match_results(results, self._export.roster)
        submission_counts = _count_submissions_by_row(results, matches)
        conflicting_labels = _find_group_conflicts(results, matches)
        for result, match in zip(results, matches, strict=True):
            label = result.student.label
            if result.student.platform == UNASSIGNED_PLATFORM:
                self._report_omission(_NoteHeading.UNASSIGNED, label)
            elif _is_missing(result):
                if not match.indexes:  # Otherwise it is listed below, under the gradebook's name.
                    self._report_omission(_NoteHeading.NO_SUBMISSION, label)
            elif label in conflicting_labels:
                self._reject_result(result, "its group has another submission, with another score")
            elif any(submission_counts[index] > 1 for index in match.indexes):
                self._reject_result(result, "another submission has the same name or id")
            elif match.problem:
                self._reject_result(result, match.problem)
            elif result.status != Status.GRADED:
                self._report_omission(_NoteHeading.NOT_FINAL, label)
            else:
                for person_index in match.indexes:
                    self._add_entry(result, match, person_index)

        has_groups = any(match.is_representative for match in matches)
        heading = _NoteHeading.NO_OWN_SUBMISSION if has_groups else _NoteHeading.NO_SUBMISSION
        for person_index, person in enumerate(self._export.roster.people):
            if not submission_counts[person_index]:
                self._report_omission(heading, person.label)

    def _add_entry(self, result: Result, match: Match, person_index: int) -> None:
        """Add the score of `result` for one matched row, unless that cell cannot receive it."""
        row = self._export.student_rows[person_index]
        person = self._export.roster.people[person_index]
        score = round(result.score * self._max_points / result.max_score, 2)
        label = result.student.label
        row_label = f"{person.label} of {label}" if len(match.indexes) > 1 else label

        is_excused = row.cells[self._column].casefold() in _EXCUSED_GRADES
        if is_excused and not match.is_representative:
            self._report_omission(_NoteHeading.EXCUSED, row_label)
            return
        if is_excused:
            rejection_reason = f"{person.label} is excused. Enter it for another member"
        else:
            rejection_reason = self._export.find_rejection_reason(row, self._column)
        if rejection_reason:
            self._report.problems.append(f"{row_label} ({score:g}): {rejection_reason}")
            return

        self._entries.append(ScoreEntry(row, score, result))
        if match.is_representative:
            self._add_note(_NoteHeading.CANVAS_GROUP, f"{label} (in the row of {person.label})")

    def _add_note(self, heading: _NoteHeading, label: str) -> None:
        self._labels_by_heading[heading].append(label)

    def _report_omission(self, heading: _NoteHeading, label: str) -> None:
        self._add_note(heading, label)
        self._report.is_complete = False

    def _reject_result(self, result: Result, reason: str) -> None:
        description = f"{result.student.label} ({result.score:g}, {result.status})"
        self._report.problems.append(f"{description}: {reason}")

    def _report_summary(self, changed_entries: list[ScoreEntry], assignment_points: float) -> None:
        warnings = self._export.list_warnings(self._column, changed_entries)
        self._report.problems += warnings

        notes = self._report.notes
        filled_count = len(changed_entries) - len(warnings)
        summary = f'Filled in {filled_count} scores under "{self._export.header[self._column]}"'
        if self._max_points != assignment_points:
            summary += f", scaled from {assignment_points:g} points to its {self._max_points:g}"
        notes.append(f"{summary}.")
        if unchanged_count := len(self._entries) - len(changed_entries):
            notes.append(f"The gradebook already has {unchanged_count} score(s).")
        for heading, labels in self._labels_by_heading.items():
            unique_labels = dict.fromkeys(labels)
            notes.append(f"{heading}: {'; '.join(unique_labels)}.")
        notes += self._export.list_upload_notes(self._column, self._entries)


def _is_missing(result: Result) -> bool:
    return result.fault == Fault.MISSING


def _count_submissions_by_row(results: Sequence[Result], matches: Sequence[Match]) -> Counter[int]:
    """Return the number of submissions that match each index of `Roster.people`."""
    counts: Counter[int] = Counter()
    for result, match in zip(results, matches, strict=True):
        if not _is_missing(result):
            counts.update(match.indexes)
    return counts


def _find_group_conflicts(results: Sequence[Result], matches: Sequence[Match]) -> set[str]:
    """Return the labels of Canvas groups that have different scores under different members."""
    results_by_group_name = defaultdict(list)
    for result, match in zip(results, matches, strict=True):
        student = result.student
        if match.is_representative and not student.group and not _is_missing(result):
            group_name = student.label.removesuffix(f"_{student.id}")
            results_by_group_name[group_name].append(result)

    labels: set[str] = set()
    for group_results in results_by_group_name.values():
        if len({result.score for result in group_results}) > 1:
            labels.update(result.student.label for result in group_results)
    return labels
