"""The layout of Classroom 50's downloads."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import override

from lecture_grader.model.results import Student

from .base import EntryMatch, Layout
from .entries import Entries, Entry, find_files, read_text

_SCORES_FILE = "scores.csv"
_SCORES_HEADER = "username,first_name,last_name,email,"
_DEFAULT_DIRECTORY_NAME = re.compile(r"(?P<assignment>.+)_submissions_\d{4}[\d_T]+(\.zip)?")


class Classroom50Layout(Layout):
    """Repositories named `{prefix}{username}`. `scores.csv` adds names and email addresses."""

    platform = "Classroom 50"
    example = "cs1-homework_submissions_2025_10_10_T_10_22_00/cs1-homework-asmith/..."
    index_files = (*Layout.index_files, _SCORES_FILE)
    result_files = ("result.json", "results.json")

    def __init__(self, entries: Entries, directory_name: str) -> None:
        super().__init__(entries, directory_name)
        self._rows_by_username = _read_scores(entries)
        self._prefix = self._infer_prefix()

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        has_prefix = self._prefix and entry.name.lower().startswith(self._prefix.lower())
        if not has_prefix or not entry.is_directory:
            return
        username = entry.name[len(self._prefix) :]
        row = self._rows_by_username.get(username.lower(), {})
        name = f"{row.get('first_name', '')} {row.get('last_name', '')}".strip()
        yield EntryMatch(Student(entry.name, self.platform, username, name, row.get("email", "")))

    def _infer_prefix(self) -> str:
        """Return the text before the username in each repository's name, or "" if unknown."""
        if match := _DEFAULT_DIRECTORY_NAME.fullmatch(self.directory_name):
            return f"{match['assignment']}-"
        # The directory has another name if it was downloaded with --dir.
        prefix_counts = Counter(
            name[: -len(username)]
            for name in self.entries
            for username in self._rows_by_username
            if name.lower().endswith(f"-{username}")
        )
        return max(prefix_counts, key=prefix_counts.__getitem__, default="")


def _read_scores(entries: Entries) -> dict[str, dict[str, str]]:
    """Return the rows of `scores.csv` by lowercase username, or {} if there is no such file."""
    rows_by_username: dict[str, dict[str, str]] = {}
    for file in find_files(entries, _SCORES_FILE):
        text = read_text(file)
        if text.startswith(_SCORES_HEADER):
            reader = csv.DictReader(io.StringIO(text, newline=""), restval="")
            rows_by_username = {row["username"].lower(): row for row in reader}
    return rows_by_username
