"""An in-memory index of the answers and their marks, reloaded only when the files change."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lecture_grader.model.results import Answer, Mark, Result
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_grader.storage.marks import Marks
from lecture_grader.storage.records import Records
from lecture_grader.storage.row_matching import get_answer_id
from lecture_utils.course import CourseError
from lecture_utils.course.files import compute_sha256


class _FileSignature(NamedTuple):
    """File metadata that changes whenever the file's content does."""

    mtime_ns: int
    size: int
    inode: int


@dataclass
class CatalogItem:
    """The answer that a mark's key identifies.

    Attributes:
        stored_mark: The mark in `marks.csv`. `answer.mark` may instead be a suggested mark.
        student_labels: The answer's students. The members of a group share one item.
    """

    key: str
    result: Result
    answer: Answer
    stored_mark: Mark
    student_labels: list[str] = field(default_factory=list)

    @property
    def question_id(self) -> str:
        return f"{self.result.assignment}/{self.answer.question}"

    @property
    def is_queued(self) -> bool:
        """Whether the answer needs a manual grade, or its mark must be confirmed."""
        return self.answer.needs_manual_grade or bool(self.answer.mark.review_reason)


class Catalog:
    """The answers in an output directory. All the sessions of one server share one instance.

    Attributes:
        items: Every answer, by key.
        queues: The answers that need a marker, by question id, in the order of the questions.
            Each queue is sorted by key, so that its order reveals nothing about the students.
        items_by_student: Every answer, by the student's label.
    """

    def __init__(self, directory: GradeDirectory) -> None:
        self.directory = directory
        self.records = Records()
        self.items: dict[str, CatalogItem] = {}
        self.queues: dict[str, list[CatalogItem]] = {}
        self.items_by_student: dict[str, list[CatalogItem]] = {}
        self._records_signature: _FileSignature | None = None
        self._marks_signatures: list[_FileSignature | None] | None = None

    @property
    def directory_id(self) -> str:
        """A checksum of the output directory's path, under which a page stores its drafts."""
        return compute_sha256(str(self.directory.path))[:16]

    def reload_if_stale(self) -> None:
        """Reload the files if `grade`, a spreadsheet or another server has changed them."""
        if self._is_stale():
            with self.directory.open_marks() as marks:
                self._load_index(marks)

    @contextmanager
    def lock_marks(self) -> Iterator[Marks]:
        """Acquire the marks' file lock, update this index, and yield the marks."""
        with self.directory.open_marks() as marks:
            if self._is_stale():
                self._load_index(marks)
            yield marks

    def get_item(self, key: str) -> CatalogItem:
        """Return the item with `key`, or raise `CourseError` if it no longer exists."""
        if key not in self.items:
            raise CourseError("This answer has been replaced by a newer submission.")
        return self.items[key]

    def write_mark(self, marks: Marks, item: CatalogItem, mark: Mark) -> None:
        """Save `mark` for `item`. `marks` must come from `lock_marks`."""
        marks.set_mark(item.key, mark, item.result, item.answer)
        if item.answer.needs_manual_grade and mark.points is not None:
            item.stored_mark = item.answer.mark = mark
            self._marks_signatures = self._read_marks_signatures()
        else:  # The answer may enter or leave a queue, or regain a suggested mark.
            self._load_index(marks)

    def _read_marks_signatures(self) -> list[_FileSignature | None]:
        paths = self.directory.marks_path, self.directory.history_path
        return [_read_signature(path) for path in paths]

    def _is_stale(self) -> bool:
        return (
            self._marks_signatures != self._read_marks_signatures()
            or self._records_signature != _read_signature(self.directory.records_path)
        )

    def _load_index(self, marks: Marks) -> None:
        self._marks_signatures = None  # The index stays stale if anything below raises.
        records_signature = _read_signature(self.directory.records_path)
        if records_signature != self._records_signature:
            self.records = self.directory.load_records()
            self._records_signature = records_signature
        marks.apply_marks(self.records.results)
        self._build_items(marks)
        self._build_queues()
        self._marks_signatures = self._read_marks_signatures()

    def _build_items(self, marks: Marks) -> None:
        self.items = {}
        self.items_by_student = {}
        for result in self.records.results:
            label = result.student.label
            student_items = self.items_by_student.setdefault(label, [])
            for answer in result.answers:
                key = marks.keys[get_answer_id(result, answer)]
                if key not in self.items:
                    stored_mark = marks.table.get_mark(key)
                    self.items[key] = CatalogItem(key, result, answer, stored_mark)
                item = self.items[key]
                item.student_labels.append(label)
                student_items.append(item)

    def _build_queues(self) -> None:
        queues: dict[str, list[CatalogItem]] = defaultdict(list)
        for item in self.items.values():
            if item.is_queued:
                queues[item.question_id].append(item)
        self.queues = {
            queue[0].question_id: sorted(queue, key=lambda item: item.key)
            for queue in sorted(queues.values(), key=self._compute_queue_sort_key)
        }

    def _compute_queue_sort_key(self, queue: list[CatalogItem]) -> tuple[str, int, str]:
        """Order by assignment, then by question. A question without a rubric comes first."""
        item = queue[0]
        questions = list(self.records.guides.get(item.result.assignment, ()))
        question = item.answer.question
        question_index = questions.index(question) if question in questions else -1
        return item.result.assignment, question_index, item.question_id


def _read_signature(path: Path) -> _FileSignature | None:
    """Return the signature of the file at `path`, or None if it does not exist."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _FileSignature(status.st_mtime_ns, status.st_size, status.st_ino)
