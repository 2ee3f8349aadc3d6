"""The fallback layout: one directory for each student, named by their id."""

from collections.abc import Iterator
from typing import override

from lecture_grader.model.results import Student

from .base import EntryMatch, Layout
from .entries import Entry


class DirectoryLayout(Layout):
    """Matches every directory, so it is used only if no layout in `LAYOUTS` is detected."""

    platform = "Folders"
    example = "a directory for each student, with their files anywhere in it"

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        if entry.is_directory:
            yield EntryMatch(Student(entry.name, self.platform, id=entry.name))
