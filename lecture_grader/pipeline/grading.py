"""Grade a class: the stages from the download to the reports, in order."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from lecture_grader.authoring import source_notebooks
from lecture_grader.authoring.source_notebooks import SourceNotebook
from lecture_grader.execution import sandbox
from lecture_grader.execution.autograder import Autograder
from lecture_grader.migrations import grades
from lecture_grader.migrations.submissions import enable_earlier_releases
from lecture_grader.model.results import UNASSIGNED_PLATFORM, Fault, Result, Student
from lecture_grader.model.rosters import Roster
from lecture_grader.parsing import archives
from lecture_grader.reports import writer
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_grader.storage.records import FileRow, Records
from lecture_grader.submissions import collection, layouts
from lecture_utils.course import CourseError

from .assessment import Assessment, assess_submission
from .identities import check_identities, resolve_canvas_ids
from .rubrics import render_rubrics


@dataclass(frozen=True)
class ExecutionOptions:
    """How student code runs. The timeout is per cell and question, the memory per notebook."""

    job_count: int
    cpu_timeout_seconds: float
    memory_limit_mb: int
    use_sandbox: bool


@dataclass(frozen=True)
class GradingResult:
    """The outcome of one run of `grade`.

    Attributes:
        results: Those of the students in this download, for the assignments that it holds.
        all_results: Those of every download so far.
        replacements: A line for each student whose earlier submission this download has replaced.
        unused_marks: The keys in `marks.csv` whose points belong to no current answer.
        unverified_assignments: The due assignments whose typed ids no gradebook has verified.
    """

    platform: str
    due_assignments: list[str]
    file_count: int
    results: list[Result]
    all_results: list[Result]
    replacements: list[str]
    unused_marks: list[str]
    unverified_assignments: list[str]


def grade_class(
    course_directory: Path,
    download_path: Path,
    directory: GradeDirectory,
    options: ExecutionOptions,
    *,
    assignment: str = "",
    term: str = "",
    roster: Roster | None = None,
) -> GradingResult:
    """Grade the students in `download_path`, and update the records and reports in `directory`.

    Args:
        assignment: The name or number of the one that was due. By default, what most submitted.
        term: The term that it was released for. By default, what most notebooks say.
        roster: The students of a gradebook, whose ids are compared with those in the notebooks.
    """
    absolute_path = download_path.resolve()
    if directory.path.resolve().is_relative_to(absolute_path):
        raise CourseError("--out must be outside the submissions, which are never modified")
    assignments = source_notebooks.load_assignments(course_directory)
    enable_earlier_releases(assignments)
    requested = [source_notebooks.find_assignment(assignments, assignment)] if assignment else []

    with archives.open_download(download_path) as files:
        download = layouts.group_files_by_student(files, absolute_path.name)
        with directory.lock_for_grading():
            # Load first, so that invalid records or marks raise before any notebook runs.
            records = _load_records(directory)
            previous_results = records.results

            # Assess the download.
            private_paths = [course_directory / "notebooks", download_path, directory.path]
            limits = _build_limits(options, private_paths)
            assessments = _assess_students(
                download, assignments, previous_results, directory, limits, options.job_count
            )
            due = requested or _infer_due_assignments(assessments, assignments)
            new_results = _collect_results(assessments, due, absolute_path)
            file_rows = _list_file_rows(download, assessments)
            _check_edition(new_results)
            directory.check_version_1_reports(new_results)

            # Merge it into the records.
            replacements = records.merge_results(new_results)
            records.add_file_rows(download_path.name, file_rows)
            _record_terms_and_rosters(records, due, term, roster)
            for source_notebook in _select_affected_assignments(assignments, new_results):
                _update_rubrics(records, source_notebook, directory)
                records.update_results(_check_assignment_identities(records, source_notebook.name))
            new_ids = {result.id for result in new_results}
            merged_results = [result for result in records.results if result.id in new_ids]

            # Apply the marks, save, and write the reports.
            with directory.open_marks() as marks:
                unused_marks = marks.apply_marks(records.results, new_results=merged_results)
                writer.write_tables(records, directory)
                directory.save_records(records)
            writer.write_pages(records, previous_results, marks, directory)

    due_names = [source_notebook.name for source_notebook in due]
    return GradingResult(
        platform=download.platform,
        due_assignments=due_names,
        file_count=len(file_rows),
        results=merged_results,
        all_results=records.results,
        replacements=replacements,
        unused_marks=unused_marks,
        unverified_assignments=[name for name in due_names if _has_unverified_ids(records, name)],
    )


def _load_records(directory: GradeDirectory) -> Records:
    """Return the stored records, after binding the rows of `marks.csv` to their answers."""
    with directory.open_marks() as marks:
        records = directory.load_records()
        marks.assign_keys(records.results)
    return records


def _build_limits(options: ExecutionOptions, private_paths: Sequence[Path]) -> sandbox.Limits:
    """Return the limits for student code. The sandbox hides `private_paths` from it."""
    command = sandbox.build_sandbox_command(private_paths) if options.use_sandbox else ()
    return sandbox.Limits(options.cpu_timeout_seconds, options.memory_limit_mb, command)


def _assess_students(
    download: layouts.Download,
    assignments: Sequence[SourceNotebook],
    stored_results: Sequence[Result],
    directory: GradeDirectory,
    limits: sandbox.Limits,
    job_count: int,
) -> list[Assessment]:
    """Assess each student in `download`, with `job_count` threads."""
    autograder = Autograder(limits, directory.cache_directory)

    def assess_student(student: Student) -> Assessment:
        uploads = download.uploads[student]
        submission = collection.collect_submission(uploads, assignments)
        own_results = [result for result in stored_results if result.student.label == student.label]
        grades.restore_selected_attempt(submission, own_results)
        return assess_submission(student, uploads, submission, autograder, directory.file_store)

    with closing(autograder), ThreadPoolExecutor(job_count) as pool:
        try:
            assessments = pool.map(assess_student, download.uploads)
            student_count = len(download.uploads)
            return list(tqdm(assessments, total=student_count, unit=" students", disable=None))
        finally:
            limits.interrupted.set()
            pool.shutdown(cancel_futures=True)


def _infer_due_assignments(
    assessments: Sequence[Assessment], assignments: Sequence[SourceNotebook]
) -> list[SourceNotebook]:
    """Return the assignments with at least half as many results as the most frequent one."""
    counts = Counter(
        result.assignment for assessment in assessments for result in assessment.results
    )
    if not counts:
        return []
    max_count = max(counts.values())
    return [notebook for notebook in assignments if 2 * counts[notebook.name] >= max_count]


def _collect_results(
    assessments: Sequence[Assessment], due: Sequence[SourceNotebook], download_path: Path
) -> list[Result]:
    """Return the graded results, and a placeholder for each due assignment that a student lacks."""
    results = [result for assessment in assessments for result in assessment.results]
    for assessment in assessments:
        graded_names = {result.assignment for result in assessment.results}
        if assessment.student.platform != UNASSIGNED_PLATFORM and due:
            for source_notebook in due:
                if source_notebook.name not in graded_names:
                    results.append(assessment.build_placeholder_result(source_notebook))
        elif not graded_names:
            results.append(assessment.build_placeholder_result(None))
    due_names = {source_notebook.name for source_notebook in due}
    return [
        replace(result, download=str(download_path), was_due=result.assignment in due_names)
        for result in results
    ]


def _list_file_rows(download: layouts.Download, assessments: Sequence[Assessment]) -> list[FileRow]:
    """Return a row of `files.csv` for each file in `download`, sorted by path."""
    rows = [(file.path, "", status) for file, status in download.ignored_files]
    for assessment in assessments:
        label = assessment.student.label
        rows += [(path, label, status) for path, status in assessment.file_statuses.items()]
    return sorted(rows)


def _check_edition(results: Sequence[Result]) -> None:
    """Raise `CourseError` if there are notebooks, but all are of another edition."""
    faults = {result.fault for result in results}
    if Fault.OTHER_EDITION in faults and Fault.NONE not in faults:
        raise CourseError(
            "every notebook here is of another edition than this course's, so nothing was graded. "
            "Give the copy of the course that they were released from, as --course"
        )


def _record_terms_and_rosters(
    records: Records, due: Sequence[SourceNotebook], term: str, roster: Roster | None
) -> None:
    """Store `term` and `roster`, where given, for each assignment in `due`."""
    for source_notebook in due:
        if term:
            records.terms[source_notebook.name] = term
        if roster:
            records.add_roster(source_notebook.name, roster)


def _select_affected_assignments(
    assignments: Sequence[SourceNotebook], new_results: Sequence[Result]
) -> list[SourceNotebook]:
    names = {result.assignment for result in new_results}
    return [source_notebook for source_notebook in assignments if source_notebook.name in names]


def _update_rubrics(
    records: Records, source_notebook: SourceNotebook, directory: GradeDirectory
) -> None:
    """Store the current rubrics, and keep those that only an earlier edition's results need."""
    rubrics = records.guides.setdefault(source_notebook.name, {})
    rubrics.update(render_rubrics(source_notebook, directory.file_store))


def _check_assignment_identities(records: Records, assignment: str) -> list[Result]:
    """Return all results for `assignment`, with their ids checked against every roster."""
    results = records.get_results(assignment)
    rosters = records.rosters.get(assignment, [])
    for roster in rosters:
        results = resolve_canvas_ids(results, roster)
    return check_identities(results, records.terms.get(assignment, ""), rosters)


def _has_unverified_ids(records: Records, assignment: str) -> bool:
    """Return True if students typed ids, and no roster of `assignment` has that kind of id."""
    if not any(result.typed_id for result in records.get_results(assignment)):
        return False
    return not any(roster.has_typed_ids for roster in records.rosters.get(assignment, []))
