"""The layout of Moodle's downloads."""

import re
from collections.abc import Iterator
from typing import override

from lecture_grader.model.results import Student

from .base import EntryMatch, Layout
from .entries import Entries, Entry

_ENTRY_NAME = re.compile(
    r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]+(?P<underscore>_?)(?P<file_name>.*)"
)


class MoodleLayout(Layout):
    """Directories, or file name prefixes, of the form `{name}_{id}_assignsubmission_{plugin}`."""

    platform = "Moodle"
    example = "Ann Smith_1234_assignsubmission_file/work.ipynb"

    def __init__(self, entries: Entries, directory_name: str) -> None:
        super().__init__(entries, directory_name)
        # Before 4.1, a directory's name ends in "_", and each member of a group has a copy of its
        # files under "Group-Full Name".
        self._has_group_prefixes = all(
            "-" in match["name"] and match["underscore"] and not match["file_name"]
            for match in map(_ENTRY_NAME.fullmatch, entries)
            if match
        )

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        match = _ENTRY_NAME.fullmatch(entry.name)
        if not match:
            return
        name, student_id, file_name = match.group("name", "id", "file_name")
        label = f"{name}_{student_id}"
        # Moodle expects feedback under the same name, whether it is a directory's or a prefix.
        feedback_prefix = f"{label}_assignsubmission_file{match['underscore']}"
        if not file_name:
            feedback_prefix += "/"
        yield EntryMatch(
            Student(label, self.platform, id=student_id, name=name, return_to=feedback_prefix),
            file_name=file_name,
            shared_id=name.rpartition("-")[0] if self._has_group_prefixes else "",
        )
