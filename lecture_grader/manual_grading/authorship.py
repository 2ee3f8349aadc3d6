"""Record which marker saved each mark, and which marks another marker has since replaced.

The records are JSON files under `cache/`, so they survive a restart and several servers can share
them. Deleting the files loses no mark. Each is named by the SHA-256 of an answer's key:

    mark-authors/HASH                [marker_id, points, comment, review_reason]
    replaced-marks/MARKER_ID/HASH    [key, old_mark, new_mark]
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lecture_grader.model.results import Mark
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_utils.course.files import compute_sha256, write_atomically


class Replacement(NamedTuple):
    """A notification that another marker replaced `old_mark` with `new_mark` for answer `key`."""

    key: str
    old_mark: Mark
    new_mark: Mark


class AuthorshipStore:
    """The authorship records, as the marker `marker_id` reads and writes them."""

    def __init__(self, directory: GradeDirectory, marker_id: str) -> None:
        self._marker_id = marker_id
        self._authors_directory = directory.mark_authors_directory
        self._replacements_directory = directory.replaced_marks_directory

    def find_other_author(self, key: str, mark: Mark) -> str | None:
        """Return the id of the other marker who saved `mark` for the answer `key`.

        Return None if `mark` is empty, is this marker's, or was entered outside the marking screen.
        """
        try:
            author_id, *mark_fields = json.loads(self._get_author_path(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if author_id == self._marker_id or Mark(*mark_fields) != mark or mark == Mark():
            return None
        return str(author_id)

    def record_mark(self, key: str, old_mark: Mark, new_mark: Mark) -> None:
        """Record this marker as the author of `new_mark`, and notify the author of `old_mark`."""
        if author_id := self.find_other_author(key, old_mark):
            replacement = Replacement(key, old_mark, new_mark)
            write_atomically(self._get_replacement_path(author_id, key), json.dumps(replacement))
        write_atomically(self._get_author_path(key), json.dumps([self._marker_id, *new_mark]))
        self.dismiss_replacement(key)

    def read_replacements(self) -> Iterator[Replacement]:
        """Yield this marker's notifications, except those dismissed."""
        directory = self._replacements_directory / self._marker_id
        for path in sorted(directory.glob("[!.]*")):  # A temporary file's name starts with a dot.
            with contextlib.suppress(FileNotFoundError, ValueError):
                key, old_fields, new_fields = json.loads(path.read_bytes())
                yield Replacement(key, Mark(*old_fields), Mark(*new_fields))

    def dismiss_replacement(self, key: str) -> None:
        """Delete this marker's notification for the answer `key`, if there is one."""
        self._get_replacement_path(self._marker_id, key).unlink(missing_ok=True)

    def _get_author_path(self, key: str) -> Path:
        return self._authors_directory / compute_sha256(key)

    def _get_replacement_path(self, marker_id: str, key: str) -> Path:
        return self._replacements_directory / marker_id / compute_sha256(key)
