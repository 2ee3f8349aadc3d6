"""List the files in a directory or an archive.

An archive's members are read into memory one at a time. Nothing is extracted to disk, so a member's
name cannot cause a write outside the archive.
"""

import io
import os
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from lecture_utils.course import CourseError

MAX_FILE_BYTES = 50 * 2**20
MAX_TOTAL_BYTES = 500 * 2**20  # The total that is read from one student's files and archives.
MAX_FILE_COUNT = 200_000
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")

_SPECIAL_FILE_ERROR = "it is a link or a special file, and those are not followed"
# zipfile raises RuntimeError for a password, and NotImplementedError for an unknown feature.
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
)


class UnreadableFileError(Exception):
    """A file cannot be read or parsed.

    The message is stored in `files.csv` and in `Answer.text`, which the keys of older marks hash.
    Rewording a message detaches those marks.
    """


@dataclass(frozen=True, eq=False)
class File:
    """A file that has not been read yet.

    Attributes:
        path: The path in the download, with "/" separators. A directory's path ends in "/".
        size: The uncompressed size in bytes, as the file system or the archive reports it.
        load: Returns the content. Call `read` instead, which enforces the limits.
        error: The reason why the file must not be read, or "".
    """

    path: str
    size: int
    load: Callable[[], bytes]
    error: str = ""

    @property
    def parts(self) -> list[str]:
        return self.path.split("/")

    @property
    def is_directory(self) -> bool:
        return not self.parts[-1]

    def read(self) -> bytes:
        """Return the content, or raise `UnreadableFileError`."""
        if self.error:
            raise UnreadableFileError(self.error)
        if self.size > MAX_FILE_BYTES:
            raise UnreadableFileError(f"it is larger than {MAX_FILE_BYTES // 2**20} MB")
        try:
            return self.load()
        except OSError as error:
            raise UnreadableFileError(f"it cannot be opened ({error.strerror})") from None
        except _ARCHIVE_ERRORS:
            raise UnreadableFileError("its archive is damaged, or needs a password") from None


@contextmanager
def open_download(download: Path) -> Iterator[list[File]]:
    """Yield the files and empty directories in `download`, which is a directory or a zip file."""
    try:
        if download.is_dir():
            yield _collect_files(_iter_directory(download))
        elif zipfile.is_zipfile(download):
            with zipfile.ZipFile(download) as archive:
                yield _collect_files(_iter_zip_members(archive, prefix=""))
        else:
            raise CourseError(f"{download} is not a directory or a complete zip file")
    except (UnreadableFileError, zipfile.BadZipFile) as error:
        raise CourseError(f"{download} cannot be read: {error}") from None


def list_members(file: File) -> list[File]:
    """Return the members of the archive `file`, or raise `UnreadableFileError`."""
    stream = io.BytesIO(file.read())
    prefix = f"{file.path}/"
    try:
        if file.path.lower().endswith(".zip"):
            return _collect_files(_iter_zip_members(zipfile.ZipFile(stream), prefix))
        archive = tarfile.open(fileobj=stream)  # noqa: SIM115 (Its members are read later.)
        return _collect_files(_iter_tar_members(archive, prefix))
    except (*_ARCHIVE_ERRORS, OSError):
        raise UnreadableFileError("it is a damaged archive") from None


def _collect_files(files: Iterator[File]) -> list[File]:
    """Return `files` sorted by path. Raise as soon as their number exceeds `MAX_FILE_COUNT`."""
    collected = list(islice(files, MAX_FILE_COUNT + 1))
    if len(collected) > MAX_FILE_COUNT:
        raise UnreadableFileError(f"it holds more than {MAX_FILE_COUNT:,} files")
    return sorted(collected, key=lambda file: file.path)


def _iter_directory(root: Path) -> Iterator[File]:
    def raise_error(error: OSError) -> None:
        raise error

    for directory_path, subdirectory_names, file_names in os.walk(root, onerror=raise_error):
        directory = Path(directory_path)
        link_names = [name for name in subdirectory_names if (directory / name).is_symlink()]
        for name in file_names + link_names:
            path = directory / name
            metadata = path.lstat()
            error = "" if stat.S_ISREG(metadata.st_mode) else _SPECIAL_FILE_ERROR
            relative_path = _normalize_path(path.relative_to(root))
            yield File(relative_path, metadata.st_size, path.read_bytes, error)
        if not subdirectory_names and not file_names and directory != root:
            yield File(f"{_normalize_path(directory.relative_to(root))}/", size=0, load=bytes)


def _iter_zip_members(archive: zipfile.ZipFile, prefix: str) -> Iterator[File]:
    def read_member(member: zipfile.ZipInfo) -> bytes:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)

    for member in archive.infolist():
        error = ""
        # Only with these two methods does zipfile stop at the size that the archive declares.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            error = "it is compressed by an unusual method"
        elif stat.S_ISLNK(member.external_attr >> 16):
            error = _SPECIAL_FILE_ERROR
        path = prefix + _normalize_path(member.filename)
        yield File(path, member.file_size, partial(read_member, member), error)


def _iter_tar_members(archive: tarfile.TarFile, prefix: str) -> Iterator[File]:
    def read_member(member: tarfile.TarInfo) -> bytes:
        stream = archive.extractfile(member)
        return stream.read() if stream else b""

    for member in archive:
        if member.offset_data + member.size > MAX_TOTAL_BYTES:
            raise UnreadableFileError(f"it unpacks to more than {MAX_TOTAL_BYTES // 2**20} MB")
        if not member.isdir():
            error = "" if member.isfile() else _SPECIAL_FILE_ERROR
            path = prefix + _normalize_path(member.name)
            yield File(path, member.size, partial(read_member, member), error)


def _normalize_path(path: Path | str) -> str:
    """Return `path` as a relative path in valid NFC Unicode, with "/" separators."""
    text = str(path).encode(errors="replace").decode().replace("\\", "/")
    return unicodedata.normalize("NFC", text.removeprefix("./").lstrip("/"))
