"""Give each answer its mark from `marks.csv`, and decide which marks are final.

An answer that needs a manual grade always has a row. An automatic score has one only if a marker
has overruled it, and that row's `auto_points` holds the score that was overruled.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from lecture_grader.migrations import grades
from lecture_grader.model.results import Answer, Mark, Result
from lecture_utils.course import CourseError

from .marks_table import MarksTable, Row, normalize_label
from .row_matching import (
    AnswerId,
    Answers,
    describe_answer,
    find_named_answers,
    get_answer_id,
    is_row_of_renamed_student,
    match_keys,
)

_REASON_REQUIRED = "Overruling an automatic score needs a reason. Give it as the comment."


class Marks:
    """The manual marks of a class. `GradeDirectory.open_marks` creates it under the marks lock.

    Attributes:
        rows: By key.
        keys: After `apply_marks`, the key of every answer. That of an automatic score may have no
            row, and the members of a group may share one.
    """

    def __init__(self, table: MarksTable) -> None:
        self.table = table
        self.rows = table.rows
        self.keys: dict[AnswerId, str] = {}

    def set_mark(self, key: str, mark: Mark, result: Result, answer: Answer) -> None:
        """Save a mark from the screen. Raise `CourseError` for an overrule without a comment."""
        if answer.is_overruled_by(mark) and not mark.comment:
            raise CourseError(_REASON_REQUIRED)
        if not answer.needs_manual_grade:
            self.table.record_row(key, describe_answer(result, answer))
        self.table.set_mark(key, mark)
        self.table.set_cells(self.rows[key], max_points=answer.max_points)
        self.table.save()

    def assign_keys(self, results: Sequence[Result]) -> None:
        """Migrate the stored keys of `results`, and assign a key to each keyless row.

        Call it before a download replaces `results`, which are the work that the marker has seen.
        """
        self._migrate_keys(results)
        self._assign_keyless_rows(results)
        self.table.save()

    def apply_marks(
        self, results: Sequence[Result], new_results: Sequence[Result] | None = None
    ) -> list[str]:
        """Set `mark` on each answer of `results`, add the missing rows, and return the unused keys.

        Args:
            new_results: The subset of `results` that has not been through `assign_keys`, and whose
                keys may therefore need migration. By default, all of them.
        """
        self._migrate_keys(results if new_results is None else new_results)
        self._assign_keyless_rows(results)
        self.table.save()  # The history already has these keys, even if a check below raises.
        self._reject_unmatched_rows(results)
        self.keys = match_keys(self.table, results)
        answers_by_key: dict[str, Answers] = defaultdict(list)
        for result in results:
            for answer in result.answers:
                key = self.keys[get_answer_id(result, answer)]
                if key not in self.rows and answer.needs_manual_grade:
                    self.table.add_row(key, describe_answer(result, answer))
                row = self.rows.get(key)
                answer.mark = self._read_mark(row, result, answer) if row else Mark()
                answers_by_key[key].append((result, answer))
        self._record_renames(answers_by_key)
        version_1_keys = grades.apply_version_1_marks(results, self.table.get_mark)
        used_keys = answers_by_key.keys() | version_1_keys
        self._propagate_overrules(answers_by_key, results)
        self.table.save()
        return self._list_unused_marks(used_keys)

    def _record_renames(self, answers_by_key: dict[str, Answers]) -> None:
        """Write each renamed student's label to their rows, so that nobody else can claim those."""
        for key, answers in answers_by_key.items():
            if key in self.rows and is_row_of_renamed_student(self.table, key, answers):
                result, _ = answers[0]
                self._update_student_cell(self.rows[key], result.student.submitter_label)

    def _migrate_keys(self, results: Sequence[Result]) -> None:
        for old_key, new_key in grades.iter_key_migrations(results):
            if old_key in self.rows and new_key not in self.rows:
                self.table.rename_key(old_key, new_key)

    def _assign_keyless_rows(self, results: Sequence[Result]) -> None:
        """Assign a key to each keyless row whose cells name the answers of exactly one key."""
        if not self.table.keyless_rows:
            return
        keys = match_keys(self.table, results)
        for row in list(self.table.keyless_rows):
            matches = find_named_answers(self.table, row, results)
            matched_keys = {keys[get_answer_id(*match)] for match in matches}
            if len(matched_keys) == 1:
                self.table.assign_key(row, matched_keys.pop(), describe_answer(*matches[0]))

    def _reject_unmatched_rows(self, results: Sequence[Result]) -> None:
        """Raise `CourseError` for a remaining keyless row, unless it is a total or a note."""
        for row in self.table.keyless_rows:
            student = self.table.get_cell(row, "student")
            question = self.table.get_cell(row, "question")
            is_known_question = any(
                answer.question == question for result in results for answer in result.answers
            )
            if is_known_question or (student and row.mark.comment):
                match_count = len(find_named_answers(self.table, row, results))
                raise CourseError(
                    f"{self.table.path}, line {row.line}: student {student!r} and question "
                    f"{question!r} match {match_count} answers, and must match one. Copy student, "
                    "assignment and question from questions.csv"
                )

    def _list_unused_marks(self, used_keys: Collection[str]) -> list[str]:
        """Return the key, or else the line number, of each row whose points count for no answer."""
        unused_keys = [
            key
            for key, row in self.rows.items()
            if key not in used_keys and row.mark.points is not None
            # A row out of 0 points only records that a review took place.
            if self.table.get_number(row, "max_points") != 0
        ]
        return unused_keys + [f"line {row.line}" for row in self.table.keyless_rows]

    def _read_mark(self, row: Row, result: Result, answer: Answer) -> Mark:
        """Return the mark in `row`, with a review reason if it cannot be final for `answer`."""
        points, comment, review_reason = row.mark
        max_points = answer.max_points
        row_max_points = self.table.get_number(row, "max_points")
        overruled_points = self.table.get_number(row, "auto_points")
        has_max_changed = row_max_points not in (None, max_points)
        if points is None:
            if has_max_changed:
                self.table.set_cells(row, max_points=max_points)
            # The reason for an overrule that was undone must not reach the student.
            return row.mark if overruled_points is None else Mark(review_reason=review_reason)
        is_overrule = answer.is_overruled_by(row.mark)
        if has_max_changed:
            review_reason = (
                f"It was marked out of {row_max_points:g}, and is now worth {max_points:g}. Mark "
                f"it again, or set its max_points to {max_points:g}."
            )
        elif not 0 <= points <= max_points:
            raise CourseError(
                f"{self.table.path}, line {row.line}: {result.student.label}'s {answer.question} "
                f"has {points:g} points, which is not between 0 and {max_points:g}"
            )
        elif is_overrule and overruled_points != answer.points:
            review_reason = (
                f"Since it was marked, the grader has come to give it {answer.points:g} points. "
                f"Enter {answer.points:g}, or overrule that with a reason."
            )
        elif is_overrule and not comment:
            review_reason = review_reason or _REASON_REQUIRED
        return Mark(min(points, max_points), comment, review_reason)

    def _propagate_overrules(
        self, answers_by_key: dict[str, Answers], results: Sequence[Result]
    ) -> None:
        """Flag an automatic score if a marker has overruled another version of that answer."""
        for key, row in list(self.rows.items()):
            if row.mark.points is None or self.table.get_number(row, "auto_points") is None:
                continue
            if answers := answers_by_key.get(key):
                result, _ = answers[0]
                self._update_student_cell(row, result.student.submitter_label)
            matches = find_named_answers(self.table, row, results)
            for other_key in {self.keys[get_answer_id(*match)] for match in matches} - {key}:
                self._apply_earlier_overrule(row.mark, other_key, answers_by_key[other_key])

    def _update_student_cell(self, row: Row, label: str) -> None:
        """Write `label` to `row` if its student or group has been renamed."""
        if normalize_label(self.table.get_cell(row, "student")) != normalize_label(label):
            self.table.set_cells(row, student=label)

    def _apply_earlier_overrule(self, overrule: Mark, key: str, answers: Answers) -> None:
        """Suggest `overrule` for review on each unmarked answer whose automatic score differs."""
        for result, answer in answers:
            points = min(overrule.points or 0, answer.max_points)
            if answer.mark.points is None and answer.is_final and answer.points != points:
                if key not in self.rows:
                    self.table.add_row(key, describe_answer(result, answer))
                review_reason = (
                    f"A person gave an earlier version {points:g} points, and the grader gives "
                    f"this one {answer.points:g}. Give the points that should count."
                )
                answer.mark = Mark(points, overrule.comment, review_reason)
