"""Leases, which keep two markers from being sent to the same answer.

A lease is a file under `cache/markers/` that contains an answer's key, so several servers can
share the leases of one output directory. Deleting the files loses no mark.
"""

import contextlib
import time
import uuid

from lecture_grader.storage.grade_directory import GradeDirectory

LEASE_TIMEOUT_SECONDS = 30  # A lease expires only if its server was killed and cannot renew it.


class Lease:
    """One page's advisory claim on the answer that it has open."""

    def __init__(self, directory: GradeDirectory) -> None:
        self._directory = directory.leases_directory
        self._path = self._directory / uuid.uuid4().hex

    def acquire_key(self, key: str) -> None:
        """Lease the answer `key` instead of the previous one, or renew the lease if it is held."""
        self._directory.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            if self._path.read_text() == key:
                self._path.touch()
                return
        self._path.write_text(key)

    def release_key(self) -> None:
        """Delete the lease, if one is held."""
        self._path.unlink(missing_ok=True)

    def read_other_keys(self) -> set[str]:
        """Return the keys that other pages have leased, and delete the expired leases."""
        keys = set()
        for path in self._directory.glob("*"):
            with contextlib.suppress(OSError):  # The owner may delete the file concurrently.
                age_seconds = time.time() - path.stat().st_mtime
                if age_seconds > LEASE_TIMEOUT_SECONDS:
                    path.unlink()
                elif path != self._path:
                    keys.add(path.read_text())
        return keys
