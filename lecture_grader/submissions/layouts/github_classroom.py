"""The layout of GitHub Classroom's downloads."""

import re
from collections.abc import Iterator
from typing import override

from lecture_grader.model.results import Student

from .base import EntryMatch, Layout
from .entries import Entry


class GitHubClassroomLayout(Layout):
    """Repositories named `{assignment}-{username}`, in `{assignment}-submissions`."""

    platform = "GitHub Classroom"
    example = ""  # The platform has closed, so the error message does not suggest it.

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        match = re.fullmatch(r"(?P<prefix>.+-)submissions(\.zip)?", self.directory_name)
        if match and entry.name.startswith(match["prefix"]):
            username = entry.name.removeprefix(match["prefix"])
            yield EntryMatch(Student(username, self.platform, id=username))
