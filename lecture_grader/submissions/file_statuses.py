"""The classification of each file in a download."""

from enum import StrEnum


class FileStatus(StrEnum):
    """A status that has no variable part.

    The values are stored in `files.csv` and `records.json`, so they must not be reworded.
    A status with a variable part, such as "graded as NAME", is a plain string.
    """

    TOOL_ARTIFACT = "left by a tool"
    PLATFORM_INDEX = "the platform's index"
    PLATFORM_RESULTS = "the platform's own test results"
    PLATFORM_RECEIPT = "the platform's receipt"
    ARCHIVE = "an archive, whose files are listed too"
    RELEASE_FILE = "part of the released folder"
    LECTURE = "a lecture"
    BLANK = "a blank assignment"
    ATTACHMENT = "shown to the marker"
    TOO_MANY_COPIES = "one of too many copies"
    EARLIER_ATTEMPT = "an earlier attempt"
    DUPLICATE = "the same as another copy"
