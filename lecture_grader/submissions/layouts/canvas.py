"""The layout of Canvas's downloads."""

import re
from collections.abc import Iterator
from typing import override

from lecture_grader.model.results import Student

from .base import EntryMatch, Layout
from .entries import Entry

_SUFFIX = r"_(?:(?P<attachment_id>[0-9]+)_(?P<file_name>.+)|(?P<text_entry>text\.html|link\.html))"
# Canvas keeps combining marks in a name, which Python's \w does not match.
_NAMED_FILE = re.compile(
    r"(?P<name>[\w\x80-\U0010ffff]*?)(?P<late>_LATE)?_(?P<id>[0-9]+)" + _SUFFIX
)
_ANONYMOUS_FILE = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[^\W_]+)" + _SUFFIX)


class CanvasLayout(Layout):
    """Files named `{name}_{user id}_{attachment id}_{file name}`, with no directories."""

    platform = "Canvas"
    example = "smithann_1234_56789_work.ipynb"

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        match = _ANONYMOUS_FILE.fullmatch(entry.name) or _NAMED_FILE.fullmatch(entry.name)
        if not match or match["name"] != match["name"].lower() or entry.is_directory:
            return
        student_id = match["id"]
        if match["name"] == "anon":
            student_id = entry.name[: match.end("id")].removeprefix("LATE_")
        attachment_id = match["attachment_id"] or ""
        # A download holds one attempt, so each file is a series of its own. The attachment id
        # only orders the attempts of two downloads.
        yield EntryMatch(
            Student(f"{match['name']}_{match['id']}", self.platform, id=student_id),
            file_name=match["file_name"] or match["text_entry"],
            order=int(attachment_id or 0),
            series=attachment_id,
            late=bool(match["late"]),
            shared_id=attachment_id,
        )
