"""One marker's position among the answers, and the conflict rules for saving a mark."""

import uuid
from enum import StrEnum

from lecture_grader.model.results import Mark
from lecture_grader.parsing import csv_io
from lecture_utils.course import CourseError

from . import presentation
from .authorship import AuthorshipStore
from .catalog import Catalog, CatalogItem
from .leases import Lease
from .presentation import JsonObject


class MoveTarget(StrEnum):
    """A destination relative to the open answer. The page sends these values.

    Attributes:
        NEXT, PREVIOUS: The adjacent answer in the queue or of the browsed student, wrapping around.
        CURRENT: The open answer, reloaded.
        UNMARKED: The queue's next unmarked answer, preferably one that no other marker has leased.
            It ends the browsing of a student.
        AVAILABLE: Like `UNMARKED`, but the open answer stays if other markers have leased every
            unmarked one, or while a student is browsed.
    """

    NEXT = "next"
    PREVIOUS = "previous"
    CURRENT = "current"
    UNMARKED = "unmarked"
    AVAILABLE = "available"


_INDEX_OFFSETS: dict[str, int] = {MoveTarget.NEXT: 1, MoveTarget.PREVIOUS: -1}


class EditConflictError(CourseError):
    """Saving would replace a mark that another marker saved.

    Attributes:
        version: The version of that mark. To replace the mark, pass it to
            `GradingSession.save_mark` with `force`.
    """

    def __init__(self, mark: Mark) -> None:
        super().__init__(f"Another marker has given this {presentation.format_mark(mark)}")
        self.version = presentation.compute_version(mark)


class GradingSession:
    """The server's state for one page, which shows one question's queue or one student's answers.

    Args:
        marker_id: The marker's id in the authorship records. The default is a random id.
        catalog: The index that all sessions of one server share.

    Attributes:
        question_id: The id of the current queue. Browsing a student does not change it.
        key: The key of the open answer, or "" if there is none.
        browsed_student: The label of the student whose answers are browsed, or "".
        shows_names: Whether every answer is shown with its students' labels.
    """

    def __init__(self, catalog: Catalog, marker_id: str = "") -> None:
        self.catalog = catalog
        self.authorship = AuthorshipStore(catalog.directory, marker_id or uuid.uuid4().hex)
        self._lease = Lease(catalog.directory)
        self.key = ""
        self.browsed_student = ""
        self.shows_names = False
        self._queue_key = ""  # The answer to return to after browsing a student.
        self._revealed_student = ""  # The label that the marker searched for, which is not hidden.

        self.catalog.reload_if_stale()
        self.question_id = self._select_initial_question()
        self.move_to(MoveTarget.UNMARKED)

    @property
    def queues(self) -> dict[str, list[CatalogItem]]:
        return self.catalog.queues

    # Navigation

    def move_to(self, target: MoveTarget | str) -> None:
        """Open the answer at `target`: a `MoveTarget`, or the question id of a queue."""
        self.catalog.reload_if_stale()
        student_items = self.catalog.items_by_student.get(self.browsed_student, [])
        student_keys = [item.key for item in student_items]
        ends_browsing = target == MoveTarget.UNMARKED or target in self.queues
        if self.key in student_keys and not ends_browsing:
            self.key = _find_adjacent_key(student_keys, self.key, target)
        else:
            self._move_in_queue(target)
        self.renew_lease()

    def open_answer(self, key: str, student: str = "") -> None:
        """Browse a student's answers, starting at `key`.

        Args:
            student: The label of one of the answer's students, which is then shown. By default the
                student stays anonymous.
        """
        self.catalog.reload_if_stale()
        labels = self.catalog.get_item(key).student_labels
        if student in labels:
            self.browsed_student = student
            self._revealed_student = student
        elif self.browsed_student not in labels:
            self.browsed_student = labels[0]
        self.key = key
        self.renew_lease()

    def restore_position(self, key: str, is_browsing: bool) -> None:
        """Reopen the answer `key` after a page has reconnected, if that answer still exists."""
        item = self.catalog.items.get(key)
        if item is None:
            return
        if item.is_queued and not is_browsing:
            self.question_id = item.question_id
            self._queue_key = key
            self.move_to(MoveTarget.CURRENT)
        else:
            self.open_answer(key)

    def renew_lease(self) -> None:
        """Lease the open answer, so that other markers are not sent to it."""
        self._lease.acquire_key(self.key)

    def release_lease(self) -> None:
        """Make the open answer available to other markers."""
        self._lease.release_key()

    def _select_initial_question(self) -> str:
        """Return the first question with an unmarked answer, preferably an unleased one, or ""."""
        leased_keys = self._lease.read_other_keys()
        unmarked_items = [
            item for queue in self.queues.values() for item in queue if not item.answer.is_final
        ]
        available_items = [item for item in unmarked_items if item.key not in leased_keys]
        candidates = available_items or unmarked_items
        return candidates[0].question_id if candidates else ""

    def _move_in_queue(self, target: MoveTarget | str) -> None:
        was_browsing = bool(self.browsed_student)
        self.browsed_student = ""
        self._revealed_student = ""
        if target in self.queues:
            self.question_id = target
            self._queue_key = ""
            target = MoveTarget.UNMARKED
        if self.question_id not in self.queues:
            self.question_id = next(iter(self.queues), "")

        queue = self.queues.get(self.question_id, [])
        keys = [item.key for item in queue]
        if not queue:
            self.key = ""
        elif self._queue_key not in keys:
            self.key = self._find_unmarked_key(queue, allows_leased=True) or keys[0]
        elif target in (MoveTarget.UNMARKED, MoveTarget.AVAILABLE):
            # After browsing, the search includes the answer at which the marker left the queue.
            start = keys.index(self._queue_key) + (0 if was_browsing else 1)
            rotated_queue = queue[start:] + queue[:start]
            allows_leased = target == MoveTarget.UNMARKED
            self.key = self._find_unmarked_key(rotated_queue, allows_leased) or self._queue_key
        else:
            self.key = _find_adjacent_key(keys, self._queue_key, target)
        self._queue_key = self.key

    def _find_unmarked_key(self, items: list[CatalogItem], allows_leased: bool) -> str | None:
        """Return the key of the first of `items` that is neither marked nor leased.

        If there is none and `allows_leased` is true, return that of the first unmarked one.
        """
        unmarked_keys = [item.key for item in items if not item.answer.is_final]
        leased_keys = self._lease.read_other_keys()
        candidates = [key for key in unmarked_keys if key not in leased_keys]
        if allows_leased:
            candidates += unmarked_keys
        return candidates[0] if candidates else None

    # Saving

    def save_mark(
        self, key: str, points: str, comment: str, force: bool = False, version: str | None = None
    ) -> None:
        """Save a mark for the answer `key`. Empty `points` remove it, restoring an automatic score.

        Args:
            force: Whether the marker has agreed to replace another marker's mark.
            version: The version of the mark that the marker saw. The default is the version that
                the catalog last read or, with `force`, any version.

        Raises:
            EditConflictError: If the stored mark's version is not `version`, or if the mark is
                another marker's and `force` is false.
            CourseError: If the mark is invalid, or the answer no longer exists.
        """
        if version is None and not force:
            version = presentation.compute_version(self.catalog.get_item(key).stored_mark)
        with self.catalog.lock_marks() as marks:
            item = self.catalog.get_item(key)
            old_mark = item.stored_mark
            new_mark = _parse_mark(points, comment, item.answer.max_points)
            if new_mark == old_mark == item.answer.mark:
                return
            if version is not None and version != presentation.compute_version(old_mark):
                raise EditConflictError(old_mark)
            needs_consent = item.answer.is_final and not force
            if needs_consent and self.authorship.find_other_author(key, old_mark):
                raise EditConflictError(old_mark)
            self.catalog.write_mark(marks, item, new_mark)
            self.authorship.record_mark(key, old_mark, new_mark)

    # JSON for the page

    def get_view(self) -> JsonObject:
        """Return the open answer and its position, or {} if no answer is open."""
        if not self.key:
            return {}
        item = self.catalog.get_item(self.key)
        student_items = self.catalog.items_by_student.get(self.browsed_student)
        keys = [listed_item.key for listed_item in student_items or self.queues[self.question_id]]
        shows_name = self.shows_names or self._revealed_student in item.student_labels
        return presentation.serialize_answer(self.catalog, item, shows_name) | {
            "queueQuestionId": self.question_id,
            "isBrowsing": bool(self.browsed_student),
            "answerIndex": keys.index(self.key),
            "answerCount": len(keys),
        }

    def get_status(self) -> JsonObject:
        """Return the part of the page's state that other markers can change."""
        item = self.catalog.items.get(self.key)
        leased_keys = self._lease.read_other_keys()
        queue = self.queues.get(self.question_id, [])
        unmarked_keys = {queued.key for queued in queue if not queued.answer.is_final}
        are_all_unmarked_leased = (
            bool(unmarked_keys) and unmarked_keys <= leased_keys and self.key not in unmarked_keys
        )
        return {
            "key": self.key,
            "progress": presentation.serialize_progress(self.catalog),
            "isLeasedElsewhere": item is not None and self.key in leased_keys,
            "areAllUnmarkedLeased": are_all_unmarked_leased,
            "version": presentation.compute_version(item.stored_mark) if item else None,
            "markText": presentation.format_mark(item.stored_mark) if item else None,
            "replacements": [
                presentation.serialize_replacement(self.catalog, replacement)
                for replacement in self.authorship.read_replacements()
            ],
        }

    def list_answers(self, student: str = "") -> list[JsonObject]:
        """Return a summary of each answer of `student`, by default the open answer's student."""
        self.catalog.reload_if_stale()
        label = student or self.browsed_student or self.catalog.get_item(self.key).student_labels[0]
        items = self.catalog.items_by_student.get(label, [])
        return [presentation.serialize_answer_summary(self.catalog, item) for item in items]


def _find_adjacent_key(keys: list[str], current_key: str, target: MoveTarget | str) -> str:
    """Return the next or previous of `keys`, wrapping around. Other targets give `current_key`."""
    index = keys.index(current_key) + _INDEX_OFFSETS.get(target, 0)
    return keys[index % len(keys)]


def _parse_mark(points: str, comment: str, max_points: float) -> Mark:
    """Return the mark as it will be read back from `marks.csv`, or raise `CourseError`."""
    points = points.strip()
    number = csv_io.parse_number(points)
    is_in_range = number is not None and 0 <= number <= max_points
    is_incomplete = points.endswith((".", ","))
    if points and (not is_in_range or is_incomplete):
        raise CourseError(f"The points must be a number from 0 to {max_points:g}, not {points!r}.")
    return Mark(
        points=csv_io.parse_number(csv_io.escape_cell(number)),
        comment=csv_io.unescape_cell(csv_io.escape_cell(comment.strip())),
    )
