"""Find the directory of a download that holds the class, and assign its files to students."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lecture_grader.model.results import UNASSIGNED_PLATFORM, Student
from lecture_grader.parsing.archives import File
from lecture_grader.submissions.file_statuses import FileStatus
from lecture_grader.submissions.ignored_paths import is_ignored_path
from lecture_utils.course import CourseError
from lecture_utils.course.files import compute_sha256

from .base import EntryMatch, Layout
from .directories import DirectoryLayout
from .entries import Entries, Entry, EntryFile, list_entries, read_text
from .registry import detect_layout, format_layout_examples


@dataclass(frozen=True)
class Upload:
    """A student's file, with the platform's metadata.

    Attributes:
        name: The path that the student gave the file.
        directory: The name of the entry, in the class's directory, that is or contains the file.
        order: Larger for a later attempt, and 0 if the platform does not record it.
        series: The `order` of two uploads is comparable only if their `series` is equal.
        submitted: The submission time for display, or "".
        late: Whether the platform flags the submission as late.
        is_receipt: Whether the file is Blackboard's record of an attempt.
        shared_id: Equal for files that the platform may have copied to each member of a group.
    """

    file: File
    name: str
    directory: str
    order: int = 0
    series: str = ""
    submitted: str = ""
    late: bool = False
    is_receipt: bool = False
    shared_id: str = ""


class IgnoredFile(NamedTuple):
    """A file that a tool or the platform created, and its `FileStatus`."""

    file: File
    status: str


@dataclass
class Download:
    """The files of a class.

    Attributes:
        uploads: Each student's files. An entry with no owner is listed under a `Student` whose
            platform is `UNASSIGNED_PLATFORM`.
        ignored_files: The files that no student submitted.
    """

    platform: str
    uploads: dict[Student, list[Upload]] = field(default_factory=dict)
    ignored_files: list[IgnoredFile] = field(default_factory=list)


def group_files_by_student(files: list[File], download_name: str) -> Download:
    """Assign each of `files` to its student, or raise `CourseError` if the layout is unknown."""
    ignored_files, relevant_files = [], []
    for file in files:
        if not is_ignored_path(file.parts):
            relevant_files.append(EntryFile(file, file.path))
        elif not file.is_directory:
            ignored_files.append(IgnoredFile(file, FileStatus.TOOL_ARTIFACT))
    layout, outer_entries = _find_class_directory(list_entries(relevant_files), download_name)

    download = Download(layout.platform, ignored_files=ignored_files)
    for entry in layout.entries.values():
        _add_entry(download, layout, entry, list(layout.match_entry(entry)))
    for entry in outer_entries:
        _add_entry(download, layout, entry, matches=[])
    download.uploads = _assign_groups(download.uploads)
    return download


def _find_class_directory(entries: Entries, directory_name: str) -> tuple[Layout, list[Entry]]:
    """Descend through wrapper directories. Return the layout, and the entries outside it."""
    outer_entries: list[Entry] = []
    while True:
        if layout := detect_layout(entries, directory_name):
            return layout, outer_entries
        wrapper = _find_wrapper_directory(entries)
        if wrapper is None:
            break
        outer_entries += [entry for entry in entries.values() if entry is not wrapper]
        entries = list_entries(wrapper.files)
        directory_name = wrapper.name

    if not any(entry.is_directory for entry in entries.values()):
        first_names = ", ".join(list(entries)[:3]) or "nothing"
        raise CourseError(
            f"the layout of the download is unknown. It contains {first_names}. "
            f"Expected one of these, as a zip file or a directory:\n{format_layout_examples()}"
        )
    return DirectoryLayout(entries, directory_name), outer_entries


def _find_wrapper_directory(entries: Entries) -> Entry | None:
    """Return the only directory in `entries`, if it holds a class and not one student's files."""
    directories = [entry for entry in entries.values() if entry.is_directory]
    if len(directories) != 1:
        return None
    [directory] = directories
    children = list_entries(directory.files)
    names_with_notebooks = [
        name for name, child in children.items() if _contains_notebook_or_zip(child)
    ]
    is_class = (
        detect_layout(children, directory.name)
        or len(names_with_notebooks) > 1
        or _find_wrapper_directory(children)
    )
    is_release = "assignments" in names_with_notebooks or "lecture_utils" in children
    return directory if is_class and not is_release else None


def _contains_notebook_or_zip(entry: Entry) -> bool:
    return any(path.lower().endswith((".ipynb", ".zip")) for _, path in entry.files)


def _add_entry(
    download: Download, layout: Layout, entry: Entry, matches: Sequence[EntryMatch]
) -> None:
    """Add the files of `entry` to `download`, once for each owner in `matches`."""
    if not matches and entry.name in layout.index_files:
        download.ignored_files += [
            IgnoredFile(file, FileStatus.PLATFORM_INDEX) for file, _ in entry.files
        ]
        return
    for match in matches or [EntryMatch(Student(entry.name, UNASSIGNED_PLATFORM))]:
        # A student whose directory is empty is listed too.
        uploads = download.uploads.setdefault(match.student, [])
        for file, relative_path in entry.files:
            if relative_path in layout.result_files:
                download.ignored_files.append(IgnoredFile(file, FileStatus.PLATFORM_RESULTS))
            elif not file.is_directory:
                uploads.append(_create_upload(file, relative_path, entry, match))


def _create_upload(file: File, relative_path: str, entry: Entry, match: EntryMatch) -> Upload:
    file_name = entry.name if match.file_name is None else match.file_name
    return Upload(
        file,
        name=relative_path or file_name,
        directory=entry.name,
        order=match.order,
        series=match.series,
        submitted=match.submitted,
        late=match.late,
        is_receipt=match.is_receipt,
        shared_id=match.shared_id,
    )


def _assign_groups(
    uploads_by_student: Mapping[Student, list[Upload]],
) -> dict[Student, list[Upload]]:
    """Set `group` on students whose latest files have the same `shared_id` and content."""
    files_by_shared_id: dict[str, dict[Student, File]] = defaultdict(dict)
    for student, uploads in uploads_by_student.items():
        latest = max(uploads, key=lambda upload: (upload.order, upload.name), default=None)
        if latest and latest.shared_id:
            files_by_shared_id[latest.shared_id][student] = latest.file

    group_names: dict[Student, str] = {}
    for files_by_student in files_by_shared_id.values():
        for members in _find_equal_file_owners(files_by_student):
            group_name = ", ".join(sorted(member.label for member in members))
            group_names |= dict.fromkeys(members, group_name)
    return {
        replace(student, group=group_names.get(student, "")): uploads
        for student, uploads in uploads_by_student.items()
    }


def _find_equal_file_owners(files_by_student: Mapping[Student, File]) -> list[list[Student]]:
    """Return each set of two or more students whose files have equal content."""
    if len(files_by_student) < 2:  # The usual case, in which no file has to be read.
        return []
    students_by_checksum = defaultdict(list)
    for student, file in files_by_student.items():
        students_by_checksum[compute_sha256(read_text(file))].append(student)
    return [students for students in students_by_checksum.values() if len(students) > 1]
