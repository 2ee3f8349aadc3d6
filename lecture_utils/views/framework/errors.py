"""Describe an exception in one line, for the message over an explorer's picture."""

import sysconfig
import traceback
from pathlib import Path


def describe_error(error: BaseException) -> str:
    """Return the type and message of `error`, and the innermost line of user code that it left."""
    library_directories = (
        str(Path(__file__).parents[2]),
        *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    )
    description = f"{type(error).__name__}: {error}."
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(library_directories):
            return f"{description} In {frame.name}, line {frame.lineno}: {frame.line}"
    return description
