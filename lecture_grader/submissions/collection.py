"""Read one student's files, including those in archives, and classify each of them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from lecture_grader.authoring.release import README, SETUP_FILES
from lecture_grader.authoring.source_notebooks import SourceNotebook
from lecture_grader.parsing import archives, notebooks
from lecture_grader.parsing.archives import UnreadableFileError
from lecture_grader.parsing.notebooks import Cell
from lecture_utils.course.files import compute_sha256
from lecture_utils.course.start import list_lectures

from .file_statuses import FileStatus
from .identification import ParsedNotebook, identify_assignment
from .ignored_paths import is_ignored_path
from .layouts import Upload
from .layouts.blackboard import extract_receipt_text

MAX_ARCHIVE_DEPTH = 2
MAX_COPY_COUNT = 4

_VENV_CONFIG = "pyvenv.cfg"
_VENV_DIRECTORIES = {"bin", "Scripts", "lib", "lib64", "Lib", "include", "Include", "share", "etc"}
_README_WORD_COUNT = 8  # The released README is recognized by this many leading words.


@dataclass(frozen=True)
class SubmittedNotebook:
    """An uploaded notebook that contains work on an assignment, and its SHA-256 digest."""

    upload: Upload
    parsed_notebook: ParsedNotebook
    digest: str


class Attachment(NamedTuple):
    """A file that is shown in manual grading: a photo, a text entry or another notebook."""

    upload: Upload
    content: bytes


class ReadFailure(NamedTuple):
    """A file that may contain work but is unreadable."""

    upload: Upload
    reason: str


@dataclass
class Submission:
    """All of one student's files, classified.

    Attributes:
        copies: For each assignment, the distinct notebooks that no later attempt supersedes.
        attempts: For each assignment, the attempt number of those notebooks, starting at 1.
        file_statuses: The status of each file, by its path in the download. See `FileStatus`.
        digests: The SHA-256 digest of each file that was read, except archives.
    """

    copies: dict[SourceNotebook, list[SubmittedNotebook]] = field(default_factory=dict)
    attempts: dict[SourceNotebook, int] = field(default_factory=dict)
    attachments: list[Attachment] = field(default_factory=list)
    read_errors: list[ReadFailure] = field(default_factory=list)
    file_statuses: dict[str, str] = field(default_factory=dict)
    digests: list[str] = field(default_factory=list)

    def set_status(self, upload: Upload, status: str) -> None:
        """Record `status` for the file of `upload`."""
        self.file_statuses[upload.file.path] = status


def collect_submission(
    uploads: Sequence[Upload], source_notebooks: Sequence[SourceNotebook]
) -> Submission:
    """Read and classify one student's `uploads`, and the members of any archives among them."""
    submission = Submission()
    remaining_bytes = archives.MAX_TOTAL_BYTES
    queue = deque((upload, 0) for upload in _filter_student_files(uploads, submission))
    while queue:
        upload, depth = queue.popleft()
        try:
            remaining_bytes -= min(upload.file.size, archives.MAX_FILE_BYTES)
            if remaining_bytes < 0:
                limit_mb = archives.MAX_TOTAL_BYTES // 2**20
                raise UnreadableFileError(f"the student's files pass {limit_mb} MB")
            if not upload.name.lower().endswith(archives.ARCHIVE_SUFFIXES):
                status = _add_file(upload, source_notebooks, submission)
            elif depth == MAX_ARCHIVE_DEPTH:
                raise UnreadableFileError(f"it is inside {depth} archives already")
            else:
                members = _filter_student_files(list(_iter_archive_members(upload)), submission)
                queue.extend((member, depth + 1) for member in members)
                status = FileStatus.ARCHIVE
        except UnreadableFileError as error:
            submission.read_errors.append(ReadFailure(upload, str(error)))
            status = f"unreadable: {error}"
        submission.set_status(upload, status)
    _drop_superseded_notebooks(submission)
    _drop_superseded_read_errors(submission)
    _drop_superseded_attachments(submission)
    return submission


def _iter_archive_members(archive: Upload) -> Iterator[Upload]:
    for file in archives.list_members(archive.file):
        if not file.is_directory:
            member_path = file.path.removeprefix(archive.file.path)
            yield replace(archive, file=file, name=archive.name + member_path)


def _filter_student_files(uploads: Sequence[Upload], submission: Submission) -> list[Upload]:
    """Return the `uploads` that the student may have written. Record the status of the others."""
    venv_prefixes = _find_venv_prefixes(uploads)
    student_files = []
    for upload in uploads:
        parts = upload.name.split("/")
        *directories, name = parts
        is_in_venv = name == _VENV_CONFIG or upload.name.startswith(venv_prefixes)
        is_package_file = "lecture_utils" in directories and not name.lower().endswith(".ipynb")
        if is_in_venv or is_ignored_path(parts):
            submission.set_status(upload, FileStatus.TOOL_ARTIFACT)
        elif is_package_file or name in SETUP_FILES:
            submission.set_status(upload, FileStatus.RELEASE_FILE)
        else:
            student_files.append(upload)
    return student_files


def _find_venv_prefixes(uploads: Iterable[Upload]) -> tuple[str, ...]:
    """Return the standard subdirectories of each virtual environment, whose root may hold work."""
    roots = [
        upload.name.removesuffix(_VENV_CONFIG)
        for upload in uploads
        if upload.name.rpartition("/")[2] == _VENV_CONFIG
    ]
    return tuple(f"{root}{directory}/" for root in roots for directory in _VENV_DIRECTORIES)


def _add_file(
    upload: Upload, source_notebooks: Sequence[SourceNotebook], submission: Submission
) -> str:
    """Add `upload` to `submission` if it may contain work, and return its status."""
    content = upload.file.read()
    submission.digests.append(compute_sha256(content))
    if upload.is_receipt:
        content = extract_receipt_text(content)
        if not content:
            return FileStatus.PLATFORM_RECEIPT
    if _is_released_readme(upload, content):
        return FileStatus.RELEASE_FILE

    cells = _try_read_cells(upload, content)
    notebook = identify_assignment(cells, source_notebooks)
    has_lecture_title = bool(cells) and cells[0].first_line in _load_lecture_titles()
    if has_lecture_title and not (notebook and notebook.passed_self_checks):
        return FileStatus.LECTURE
    if notebook is None:
        submission.attachments.append(Attachment(upload, content))
        return FileStatus.ATTACHMENT
    if notebook.is_blank:
        return FileStatus.BLANK
    copies = submission.copies.setdefault(notebook.source_notebook, [])
    copies.append(SubmittedNotebook(upload, notebook, compute_sha256(content)))
    return f"graded as {notebook.source_notebook.name}"


def _is_released_readme(upload: Upload, content: bytes) -> bool:
    if not upload.name.endswith("README.md"):
        return False
    return content.split()[:_README_WORD_COUNT] == README.encode().split()[:_README_WORD_COUNT]


def _try_read_cells(upload: Upload, content: bytes) -> list[Cell]:
    """Return the cells in `content`, or [] if it is not a notebook and is not named as one."""
    try:  # Browsers and mail clients change a notebook's suffix, so every file is tried.
        return notebooks.read_cells(content)
    except UnreadableFileError:
        if upload.name.lower().endswith(".ipynb"):
            raise
        return []


@cache
def _load_lecture_titles() -> set[str]:
    return {notebooks.read_cells(path.read_bytes())[0].first_line for path in list_lectures()}


def _is_later_attempt(upload: Upload, other: Upload) -> bool:
    """Return True if the platform records that `upload` was submitted after `other`."""
    return upload.series == other.series and upload.order > other.order > 0


def _drop_superseded_notebooks(submission: Submission) -> None:
    """Drop earlier attempts and exact duplicates from `submission.copies`, and count attempts."""
    for source_notebook, copies in submission.copies.items():
        copies_by_digest: dict[str, SubmittedNotebook] = {}
        for copy in copies:
            if any(_is_later_attempt(other.upload, copy.upload) for other in copies):
                submission.set_status(copy.upload, FileStatus.EARLIER_ATTEMPT)
            elif copy.digest in copies_by_digest:
                submission.set_status(copy.upload, FileStatus.DUPLICATE)
            else:
                copies_by_digest[copy.digest] = copy
        latest_copies = list(copies_by_digest.values())
        earlier_orders = {
            copy.upload.order
            for copy in copies
            if _is_later_attempt(latest_copies[0].upload, copy.upload)
        }
        submission.copies[source_notebook] = latest_copies
        submission.attempts[source_notebook] = len(earlier_orders) + 1


def _drop_superseded_read_errors(submission: Submission) -> None:
    """Drop the read error of each file that is older than a readable notebook."""
    graded_uploads = [copy.upload for copies in submission.copies.values() for copy in copies]
    submission.read_errors = [
        failure
        for failure in submission.read_errors
        if not any(_is_later_attempt(upload, failure.upload) for upload in graded_uploads)
    ]


def _drop_superseded_attachments(submission: Submission) -> None:
    """Drop each attachment, except a receipt, that a later file of the same name replaces."""
    uploads = [attachment.upload for attachment in submission.attachments]
    latest_by_name = {
        upload.name: upload for upload in sorted(uploads, key=lambda upload: upload.order)
    }
    for upload in uploads:
        if _is_later_attempt(latest_by_name[upload.name], upload) and not upload.is_receipt:
            submission.set_status(upload, FileStatus.EARLIER_ATTEMPT)
    submission.attachments = [
        attachment
        for attachment in submission.attachments
        if submission.file_statuses[attachment.upload.file.path] != FileStatus.EARLIER_ATTEMPT
    ]
