"""The layout of Gradescope's downloads."""

from collections.abc import Iterator
from typing import Any, NamedTuple, override

import yaml

from lecture_grader.model.results import Student
from lecture_grader.parsing.archives import File
from lecture_utils.course import CourseError

from .base import EntryMatch, Layout, parse_attempt_time
from .entries import Entries, Entry, find_files, read_text

_TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_TIME_LENGTH = len("2025-10-10 10:22:00")  # Fractions of a second and a time zone follow.


class _SubmissionMetadata(NamedTuple):
    submitters: list[Any]
    created_at: str


class GradescopeLayout(Layout):
    """Directories named `submission_{id}`, whose owners are in `submission_metadata.yml`."""

    platform = "Gradescope"
    example = "submission_1234/work.ipynb, with submission_metadata.yml"

    def __init__(self, entries: Entries, directory_name: str) -> None:
        super().__init__(entries, directory_name)
        self._metadata_by_name: dict[str, _SubmissionMetadata] = {}
        for file in find_files(entries, "submission_metadata.yml"):
            self._metadata_by_name = _read_metadata(file)

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        metadata = self._metadata_by_name.get(entry.name)
        if metadata is None:
            return
        for submitter in metadata.submitters:
            name = submitter.get(":name", "")
            email = submitter.get(":email", "")
            student_id = submitter.get(":sid", "") or email
            time = parse_attempt_time(metadata.created_at[:_TIME_LENGTH], _TIME_FORMAT)
            yield EntryMatch(
                Student(f"{name}_{student_id}", self.platform, student_id, name, email),
                order=time.order,
                submitted=time.submitted,
                shared_id=entry.name,
            )


def _read_metadata(file: File) -> dict[str, _SubmissionMetadata]:
    """Return the metadata in `file` by directory name, or raise `CourseError`."""
    try:
        # This loader builds only strings, lists and mappings, so it preserves an id such as 007.
        document = yaml.load(read_text(file), Loader=yaml.BaseLoader)
        return {
            name: _SubmissionMetadata(list(fields[":submitters"]), fields.get(":created_at", ""))
            for name, fields in document.items()
        }
    except (yaml.YAMLError, AttributeError, TypeError, KeyError, ValueError):
        raise CourseError(f"{file.path} is not in Gradescope's format") from None
