"""The interface that each platform's layout implements."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, NamedTuple

from lecture_grader.model.results import Student

from .entries import Entries, Entry


@dataclass(frozen=True)
class EntryMatch:
    """An owner of an entry, and the platform's metadata for the entry's files.

    Attributes:
        file_name: The student's name for the file, if the entry is a single file that the
            platform has renamed. None means the entry's name.

    The remaining attributes are copied to each file's `Upload`, which describes them.
    """

    student: Student
    file_name: str | None = None
    order: int = 0
    series: str = ""
    submitted: str = ""
    late: bool = False
    is_receipt: bool = False
    shared_id: str = ""


class Layout(ABC):
    """One platform's naming convention, applied to one directory of a download.

    A layout is instantiated for each directory that may hold the class, whichever platform wrote
    it. A subclass that reads an index file, or compares the entries' names, does so in `__init__`.

    Attributes:
        platform: The platform's name. It is stored in `records.json` as `Student.platform`.
        example: A typical path for the "unknown layout" error, or "" to omit the platform there.
        index_files: The entries that are ignored as the platform's index if they have no owner.
        result_files: The paths, relative to an entry, that are ignored as the output of the
            platform's own autograder.
        entries: The files and subdirectories of the directory.
        directory_name: The name of the directory, or of the zip file.
    """

    platform: ClassVar[str]
    example: ClassVar[str]
    index_files: ClassVar[tuple[str, ...]] = ("index.html", "submission_metadata.yml")
    result_files: ClassVar[tuple[str, ...]] = ()

    def __init__(self, entries: Entries, directory_name: str) -> None:
        self.entries = entries
        self.directory_name = directory_name

    @abstractmethod
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        """Yield a match for each owner of `entry`, and none if it does not follow this layout."""


class AttemptTime(NamedTuple):
    """The `order` and `submitted` fields of an `EntryMatch`."""

    order: int
    submitted: str


def parse_attempt_time(text: str, *time_formats: str) -> AttemptTime:
    """Parse `text` with the first of `time_formats` that fits. If none does, `order` is 0."""
    for time_format in time_formats:
        with contextlib.suppress(ValueError):
            time = datetime.strptime(text, time_format)
            return AttemptTime(int(time.timestamp()), f"{time:%Y-%m-%d %H:%M:%S}")
    return AttemptTime(0, text)
