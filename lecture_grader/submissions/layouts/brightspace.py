"""The layout of Brightspace's downloads."""

import re
from collections.abc import Iterator
from typing import override

from lecture_grader.model.results import Student

from .base import EntryMatch, Layout, parse_attempt_time
from .entries import Entry

# An unzip program may replace the colon in `time` with "_". `suffix` holds any " AM" or " PM",
# and then " - {file name}" if the entry is a file.
_ENTRY_NAME = re.compile(
    r"(?P<id>\d+-\d+) ?- (?P<name>.+?) ?- (?P<date>.+?\d{4},? )(?P<time>\d[\d_:]+)(?P<suffix>.*)"
)
_TIME_FORMATS = [
    f"{date_format} {time_format}"
    for date_format in ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
    for time_format in ("%I%M %p", "%H%M")
]


class BrightspaceLayout(Layout):
    """Directories, or file name prefixes, of the form `{id} - {name} - {date} {time}`."""

    platform = "Brightspace"
    example = "1234-5678 - Ann Smith - Oct 10, 2025 1022 AM/work.ipynb"

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        match = _ENTRY_NAME.fullmatch(entry.name)
        if not match:
            return
        student_id, name = match.group("id", "name")
        am_or_pm, _, file_name = match["suffix"].partition(" - ")
        date = match["date"].replace(",", "")
        time_digits = re.sub("[_:]", "", match["time"])
        timestamp = f"{date}{time_digits:0>4}{am_or_pm}".replace("Sept ", "Sep ")
        time = parse_attempt_time(timestamp, *_TIME_FORMATS)
        yield EntryMatch(
            Student(f"{name}_{student_id}", self.platform, id=student_id, name=name),
            file_name=file_name,
            order=time.order,
            submitted=time.submitted,
        )
