"""Detect which platform wrote a download, and which student owns each file.

Each platform is one subclass of `Layout`, in a module of its own. The patterns come from the
platform's source, or from tools that read its downloads; docs/platforms.md lists them.

To add a platform:

1. Subclass `Layout` in a new module. Set `platform` and `example`, and make `match_entry` yield
   an `EntryMatch` for each student who owns a top-level file or directory. For one directory per
   student, see `github_classroom.py`. For renamed files or several attempts, see `blackboard.py`.
2. Add the class to `LAYOUTS` in `registry.py`, before any layout that also matches its names.
3. If its student ids mean nothing in other platforms' gradebooks, add it to
   `_PLATFORMS_WITH_INTERNAL_IDS` in model/matching.py.
4. In tests/support/downloads.py, write a function that builds such a download, and add it to
   `_DOWNLOAD_BUILDERS`, and to `LATEST_ATTEMPT_ONLY` if the download omits earlier attempts.
   `pytest -n0 -m "" tests/grader -k NAME` then detects it, and grades it into a gradebook.
5. Add it to the first two tables of docs/platforms.md, and to the README's list.
"""

from .grouping import Download, Upload, group_files_by_student

__all__ = ["Download", "Upload", "group_files_by_student"]
