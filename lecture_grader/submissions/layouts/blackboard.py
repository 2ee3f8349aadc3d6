"""The layout of Blackboard's downloads, and the format of its receipts."""

import itertools
import re
from collections.abc import Iterator
from typing import override

from lecture_grader.model.results import Student

from .base import EntryMatch, Layout, parse_attempt_time
from .entries import Entries, Entry, read_text

# `prefix` is "{title}_{username}". A receipt has no `file_name`.
_ENTRY_NAME = re.compile(
    r"(?P<prefix>.+_.+)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file_name>.+)|\.txt)"
)
_TIME_FORMAT = "%Y-%m-%d-%H-%M-%S"


class BlackboardLayout(Layout):
    """Files named `{title}_{username}_attempt_{time}_{file name}`, and a receipt per attempt."""

    platform = "Blackboard"
    example = "Homework 1_asmith_attempt_2025-10-10-10-22-00_work.ipynb"

    def __init__(self, entries: Entries, directory_name: str) -> None:
        super().__init__(entries, directory_name)
        matches = [match for match in map(_ENTRY_NAME.fullmatch, entries) if match]
        # The title and the username may both contain "_". A receipt states the username.
        # Without one, the title is the leading words that all the prefixes share.
        self._title = _find_common_words([match["prefix"] for match in matches])
        self._usernames_by_prefix: dict[str, str] = {}
        for match in matches:
            if match["file_name"]:
                continue
            username = _read_receipt_username(entries[match.string])
            if username and match["prefix"].endswith(f"_{username}"):
                self._usernames_by_prefix[match["prefix"]] = username
                self._title = match["prefix"].removesuffix(username)

    @override
    def match_entry(self, entry: Entry) -> Iterator[EntryMatch]:
        match = _ENTRY_NAME.fullmatch(entry.name)
        if not match:
            return
        prefix = match["prefix"]
        username = self._usernames_by_prefix.get(prefix, prefix.removeprefix(self._title))
        time = parse_attempt_time(match["time"], _TIME_FORMAT)
        yield EntryMatch(
            Student(username, self.platform, id=username),
            file_name=match["file_name"] or "receipt.txt",
            order=time.order,
            submitted=time.submitted,
            is_receipt=not match["file_name"],
        )


def extract_receipt_text(content: bytes) -> bytes:
    """Return the text that a student typed into the submission and comment fields of a receipt."""
    match = re.search(rb"^Submission Field:(.*?)(^Files:|\Z)", content, re.S | re.M)
    if not match:
        return b""
    return re.sub(rb"(?m)^(Comments:|There (is|are) no .*)", b"", match[1]).strip()


def _read_receipt_username(receipt: Entry) -> str:
    """Return the username in parentheses at the end of the first line of `receipt`, or ""."""
    first_line = read_text(receipt.files[0].file).partition("\n")[0]
    match = re.search(r"\(([^()]+)\)\s*$", first_line)
    return match[1] if match else ""


def _find_common_words(prefixes: list[str]) -> str:
    """Return the leading words that all `prefixes` share, each with the "_" that follows it."""
    columns = zip(*(prefix.split("_")[:-1] for prefix in prefixes), strict=False)
    common_columns = itertools.takewhile(lambda words: len(set(words)) == 1, columns)
    return "".join(f"{words[0]}_" for words in common_columns)
