"""Write the upload files, and rename those of earlier runs so that none is uploaded by mistake."""

from pathlib import Path

from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_utils.course import CourseError
from lecture_utils.course.files import write_atomically

_OUTDATED_SUFFIX = ".outdated"


def invalidate_uploads(directory: GradeDirectory, export_path: Path | None) -> list[Path]:
    """Append ".outdated" to the name of each earlier upload file, and return the new paths.

    Raises:
        CourseError: If `export_path` is one of those files.
    """
    upload_paths = directory.list_upload_paths()
    if export_path and export_path.resolve() in map(Path.resolve, upload_paths):
        raise CourseError(
            f"{export_path} is the path of the file to upload. Pass --gradebook the export "
            "itself, under another name or from another directory"
        )
    if not directory.has_records:
        return []  # No earlier run is recorded, so the files are the user's own.
    return [path.replace(f"{path}{_OUTDATED_SUFFIX}") for path in upload_paths]


def write_upload(directory: GradeDirectory, assignment: str, suffix: str, content: bytes) -> Path:
    """Write an upload file, delete its outdated version, and return its path.

    Args:
        assignment: The assignment's name, or "" if the run uploads only one assignment.
        suffix: The file extension, which `GradeDirectory.list_upload_paths` must recognize.
    """
    path = directory.get_upload_path(assignment, suffix)
    write_atomically(path, content)
    Path(f"{path}{_OUTDATED_SUFFIX}").unlink(missing_ok=True)
    return path
