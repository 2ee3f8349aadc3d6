"""Detect the files that tools and operating systems create."""

import re

_IGNORED_NAMES = {"__MACOSX", "__pycache__", "site-packages", "Thumbs.db", "desktop.ini"}


def is_ignored_path(parts: list[str]) -> bool:
    """Return True if a tool or an operating system created the path with components `parts`."""
    *directories, name = parts
    # A leading "." is not enough: a student who has only one name may have "." as the other.
    if any(re.fullmatch(r"\.[\w-]+", directory) for directory in directories):
        return True
    if name.startswith("._"):
        return True
    if re.match(r"\.\w", name) and not name.endswith(".ipynb"):
        return True
    return not _IGNORED_NAMES.isdisjoint(parts)
