"""View a flat list of files as the entries of one directory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lecture_grader.parsing.archives import File, UnreadableFileError


class EntryFile(NamedTuple):
    """A file and its path relative to an entry. The path is "" for the entry itself."""

    file: File
    relative_path: str


@dataclass
class Entry:
    """A file or subdirectory of a directory, with all the files under it."""

    name: str
    files: list[EntryFile]

    @property
    def is_directory(self) -> bool:
        return any(relative_path or file.is_directory for file, relative_path in self.files)


type Entries = Mapping[str, Entry]  # The entries of one directory, by name.


def list_entries(files: Iterable[EntryFile]) -> Entries:
    """Group `files` by the first component of their relative paths."""
    entries: dict[str, Entry] = {}
    for file, path in files:
        if ".." in file.parts:  # Such a path does not identify the directory that contains it.
            name, relative_path = path, ""
        else:
            name, _, relative_path = path.partition("/")
        if not name:
            continue
        if name not in entries:
            entries[name] = Entry(name, [])
        entries[name].files.append(EntryFile(file, relative_path))
    return entries


def find_files(entries: Entries, name: str) -> list[File]:
    """Return the files of the entry called `name`, or [] if there is no such entry."""
    return [file for file, _ in entries[name].files] if name in entries else []


def read_text(file: File) -> str:
    """Return the content of `file` decoded as UTF-8, or "" if it is unreadable."""
    try:
        return file.read().decode(errors="replace")
    except UnreadableFileError:
        return ""
