"""The output directory of `grade`: its layout, its locks and its migrations."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from lecture_grader.migrations import grades
from lecture_grader.model.results import Result
from lecture_utils.course.files import compute_sha256, write_atomically

from .file_store import FileStore
from .history import History
from .marks import Marks
from .marks_table import MarksTable
from .records import Records, read_records, write_records

_UPLOAD_NAME = re.compile(r"gradebook(-upload-.+)?\.(csv|tsv|txt|xls)", re.I)


class GradeDirectory:
    """The directory that `grade --out` writes and `mark` reads. Constructing it does no I/O.

    There are two locks. `grade` holds the grading lock for its entire run. The marks lock is held
    only briefly, so that markers can work during a run. Acquire the grading lock first.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

        # Primary data, which cannot be regenerated.
        self.records_path = path / "records.json"
        self.marks_path = path / "marks.csv"
        self.history_path = path / "marks-history.jsonl"
        self.file_store = FileStore(path)

        # Reports, which every run of `grade` rewrites.
        self.grades_table_path = path / "grades.csv"
        self.questions_table_path = path / "questions.csv"
        self.files_table_path = path / "files.csv"
        self.summary_path = path / "summary.html"
        self.feedback_directory = path / "feedback"
        self.answers_directory = path / "answers"

        # Deleting the cache loses no score and no mark.
        self.cache_directory = path / "cache"
        self.leases_directory = self.cache_directory / "markers"
        self.mark_authors_directory = self.cache_directory / "mark-authors"
        self.replaced_marks_directory = self.cache_directory / "replaced-marks"

    @property
    def has_records(self) -> bool:
        return self.records_path.exists()

    def get_moodle_feedback_path(self, assignment: str) -> Path:
        """Return the path of the zip of feedback pages that Moodle imports for `assignment`."""
        return self.path / f"moodle-feedback-{assignment}.zip"

    def get_upload_path(self, assignment: str, suffix: str) -> Path:
        """Return the path of a gradebook upload. `assignment` is "" if there is only one."""
        stem = f"gradebook-upload-{assignment}" if assignment else "gradebook"
        return self.path / f"{stem}{suffix}"

    def list_upload_paths(self) -> list[Path]:
        """Return the existing files that are named like a gradebook upload, in sorted order."""
        return sorted(path for path in self.path.glob("*") if _UPLOAD_NAME.fullmatch(path.name))

    @contextmanager
    def lock_for_grading(self) -> Iterator[None]:
        """Create the directory, and hold the lock that serializes runs of `grade`."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".grading.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            print(f"Waiting for another run of grade to finish with {self.path}.", file=sys.stderr)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def open_marks(self) -> Iterator[Marks]:
        """Read the marks and yield them, while holding the marks lock."""
        with filelock.FileLock(self.path / ".marks.lock"):
            yield Marks(MarksTable(self.marks_path, History(self.history_path)))

    def load_records(self) -> Records:
        """Return the records in the current format. They are empty before the first `grade`."""
        if not self.has_records:
            return Records()
        records = read_records(self.records_path)
        grades.migrate_results(records.results)
        return records

    def save_records(self, records: Records) -> None:
        """Replace the stored records."""
        write_records(records, self.records_path)

    def check_version_1_reports(self, results: Sequence[Result]) -> None:
        """Raise `CourseError` if reports of `results` would overwrite grades without records."""
        if not self.has_records and self.grades_table_path.exists():
            grades.check_version_1_table(self.grades_table_path, results)

    def write_table(self, path: Path, text: str, records: Records) -> None:
        """Replace the report at `path` with `text`, and put its checksum in `records.tables`.

        A file that has been edited since it was written is renamed instead of overwritten.
        """
        new_checksum = compute_sha256(text)
        if path.exists():
            stored_checksum = records.tables.get(path.name) or grades.read_version_1_checksum(
                self.cache_directory, path.name
            )
            actual_checksum = compute_sha256(path.read_bytes())
            if actual_checksum not in (stored_checksum, new_checksum):
                backup = path.replace(path.with_stem(f"{path.stem}-edited-{actual_checksum[:8]}"))
                verb = "had" if stored_checksum else "may have"
                message = f"{path.name} {verb} been edited, and is kept as {backup.name}."
                print(message, file=sys.stderr)
        write_atomically(path, text)
        records.tables[path.name] = new_checksum
