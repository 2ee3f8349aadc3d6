"""`records.json`: the results of every download so far, and the rules for merging a new one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Literal

import pydantic

from lecture_grader.migrations import grades
from lecture_grader.model.results import UNASSIGNED_PLATFORM, Fault, Result, combine_results
from lecture_grader.model.rosters import Roster
from lecture_utils.course import CourseError
from lecture_utils.course.files import compute_sha256, write_atomically

type FileRow = tuple[str, str, str]  # The file's path, its student's label and its status.


@dataclass(frozen=True)
class Rubric:
    """The HTML that a marker needs for a question: its text with the rubric, and a model answer."""

    prompt: str
    model: str


@dataclass
class Records:
    """Every result so far, without the marks, which are in `marks.csv`. The fields are stored.

    Attributes:
        version: The format's version. Version 2, the first with this file, wrote 1.
        results: Sorted by `Result.id`.
        guides: The rubrics by assignment, then by question.
        files: The rows of `files.csv`, by download.
        tables: The checksum of each CSV report as it was written, to detect manual edits.
        terms: The term of each assignment for which one was given.
        rosters: For each assignment, the students of every gradebook that was given, oldest first.
            Typed ids are compared with all of them, so a run without a gradebook clears no review.
    """

    version: Literal[1, 3] = 3
    results: list[Result] = field(default_factory=list)
    guides: dict[str, dict[str, Rubric]] = field(default_factory=dict)
    files: dict[str, list[FileRow]] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)
    rosters: dict[str, list[Roster]] = field(default_factory=dict)

    def get_results(self, assignment: str) -> list[Result]:
        """Return the results for `assignment`."""
        return [result for result in self.results if result.assignment == assignment]

    def update_results(self, results: Sequence[Result]) -> None:
        """Replace each stored result by the one in `results` with the same `id`, if any."""
        results_by_id = {result.id: result for result in results}
        self.results = [results_by_id.get(result.id, result) for result in self.results]

    def merge_results(self, new_results: Sequence[Result]) -> list[str]:
        """Merge one download's results, and return a line for each submission that they replace.

        The results of other students and other assignments are kept.
        """
        superseded_ids = {old.id for old in _find_superseded_results(self.results, new_results)}
        results_by_id = {old.id: old for old in self.results if old.id not in superseded_ids}
        latest_assignment = max((old.assignment for old in self.results), default="")
        replacements = []
        for new in new_results:
            old = results_by_id.get(new.id)
            if old is None:
                results_by_id[new.id] = new
                continue
            match _select_merge_action(old, new, new.assignment < latest_assignment):
                case _MergeAction.KEEP_OLD:
                    merged = old
                case _MergeAction.COMBINE:
                    merged = replace(combine_results([old, new]), is_merged=True)
                case _MergeAction.REFRESH:
                    was_due = new.was_due or old.was_due
                    merged = replace(new, replaced=old.replaced, was_due=was_due)
                    merged = grades.copy_version_2_keys(old, merged)
                case _MergeAction.REPLACE:
                    merged = new
                    if old.answers:
                        merged = replace(new, replaced=[*old.replaced, *old.digests])
                        scores = f"{old.auto_score:g} by {new.auto_score:g}"
                        replacements.append(f"{new.student.label} ({scores})")
            results_by_id[new.id] = merged
        self.results = [results_by_id[result_id] for result_id in sorted(results_by_id)]
        return replacements

    def add_roster(self, assignment: str, roster: Roster) -> None:
        """Store `roster` as the newest of `assignment`, replacing any with the same people."""
        stored_rosters = self.rosters.get(assignment, [])
        duplicates = [other for other in stored_rosters if other.people == roster.people]
        has_typed_ids = any(duplicate.has_typed_ids for duplicate in [*duplicates, roster])
        self.rosters[assignment] = [
            *(other for other in stored_rosters if other.people != roster.people),
            replace(roster, has_typed_ids=has_typed_ids),
        ]

    def add_file_rows(self, download_name: str, rows: list[FileRow]) -> None:
        """Store a download's `rows`, replacing any earlier download whose paths they include."""
        paths = {path for path, _, _ in rows}
        self.files = {
            name: stored_rows
            for name, stored_rows in self.files.items()
            if not {path for path, _, _ in stored_rows} <= paths
        }
        self.files[f"{download_name} {compute_sha256(repr(sorted(paths)))[:6]}"] = rows


def _find_superseded_results(
    old_results: Sequence[Result], new_results: Sequence[Result]
) -> Iterator[Result]:
    """Yield the `old_results` whose files `new_results` give to another student or assignment."""
    new_labels = {new.student.label for new in new_results}
    new_assignments = {new.assignment for new in new_results}
    missing_ids = {new.id for new in new_results if new.fault == Fault.MISSING}
    labels_by_digest = {digest: new.student.label for new in new_results for digest in new.digests}

    def has_new_owner(old: Result) -> bool:
        label = old.student.label
        return any(labels_by_digest.get(digest, label) != label for digest in old.digests)

    absent_results = [
        old
        for old in old_results
        if old.student.platform == "Folders"
        and old.assignment in new_assignments
        and old.student.label not in new_labels
    ]
    # If the download is the entire class again, directories were renamed. If it is not, a file
    # with a new owner may be a late student's copy of someone else's work.
    is_entire_class = all(
        has_new_owner(old) or old.fault == Fault.MISSING for old in absent_results
    )
    if is_entire_class and any(map(has_new_owner, absent_results)):
        yield from absent_results

    for old in old_results:
        is_regraded = old.download == new_results[0].download and (
            not old.assignment or old.assignment in new_assignments
        )
        was_unassigned = old.student.platform == UNASSIGNED_PLATFORM
        has_gained_student = was_unassigned and (is_regraded or has_new_owner(old))
        has_gained_assignment = not old.assignment and old.student.label in new_labels
        had_wrong_student = old.id in missing_ids and has_new_owner(old)
        if has_gained_student or has_gained_assignment or had_wrong_student:
            yield old


class _MergeAction(Enum):
    """What to do with a stored result and a new one that have the same `id`."""

    KEEP_OLD = auto()
    REFRESH = auto()  # Take the new one, which has the same files or fills in a missing one.
    REPLACE = auto()  # Take the new one, which is a later submission.
    COMBINE = auto()  # Show both to a marker.


def _select_merge_action(old: Result, new: Result, is_past_assignment: bool) -> _MergeAction:
    """Choose between two results. `is_past_assignment` is True if a later one has been graded."""
    old_digests, new_digests = set(old.digests), set(new.digests)
    if new.fault == Fault.OTHER_EDITION and not old.fault and old_digests <= new_digests:
        return _MergeAction.KEEP_OLD  # It has been graded against its own edition.
    if new.digests == old.digests or old.fault == Fault.MISSING:
        return _MergeAction.REFRESH

    is_earlier_attempt = old.order > new.order > 0
    was_replaced = old.download != new.download and new_digests <= set(old.replaced)
    is_already_combined = old.is_merged and new_digests < old_digests
    if new.fault == Fault.MISSING or is_earlier_attempt or was_replaced or is_already_combined:
        return _MergeAction.KEEP_OLD

    # Last week's notebook in this week's download may be a second attempt, or the wrong file.
    is_no_longer_due = old.was_due and not new.was_due
    is_late_and_worse = is_past_assignment and new.auto_score < old.auto_score
    if (is_no_longer_due or is_late_and_worse) and not old.fault and not new.fault:
        return _MergeAction.COMBINE
    return _MergeAction.REPLACE


_ADAPTER = pydantic.TypeAdapter(Records)


def read_records(path: Path) -> Records:
    """Parse the file at `path`. `GradeDirectory.load_records` also migrates its results."""
    try:
        records = _ADAPTER.validate_json(path.read_bytes())
    except pydantic.ValidationError:
        raise CourseError(
            f"{path} is damaged, or from a newer version. Move it away and grade each download "
            "again: the marks are safe in marks.csv"
        ) from None
    return replace(records, version=3)


def write_records(records: Records, path: Path) -> None:
    """Write `records` to `path`, without the answers' transient fields."""
    transient_fields = {"results": {"__all__": {"answers": {"__all__": {"mark", "previous_key"}}}}}
    write_atomically(path, _ADAPTER.dump_json(records, exclude=transient_fields))
