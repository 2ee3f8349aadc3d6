"""Test submissions from several threads, and cache the outcomes that need no review."""

import contextlib
import json
import threading
from pathlib import Path

from lecture_grader.submissions.identification import ParsedNotebook
from lecture_utils.course.files import compute_sha256, write_atomically

from .sandbox import PACKAGE_DIRECTORIES, Limits, Sandbox
from .session import Outcome, run_tests


class Autograder:
    """Owns one sandbox for each thread. It caches outcomes at once, so that a run can resume."""

    def __init__(self, limits: Limits, cache_directory: Path) -> None:
        self._limits = limits
        self._cache_directory = cache_directory
        self._sandboxes_by_thread: dict[int, Sandbox] = {}
        self._validation_lock = threading.Lock()
        paths = sorted(path for root in PACKAGE_DIRECTORIES for path in root.rglob("*.py"))
        self._packages_checksum = compute_sha256(b"".join(path.read_bytes() for path in paths))

    def get_outcomes(self, submission: ParsedNotebook) -> dict[str, Outcome]:
        """Return the outcome of each coding question, by name."""
        cache_path = self._cache_directory / f"{self._compute_cache_key(submission)}.json"
        with contextlib.suppress(FileNotFoundError):
            cached = json.loads(cache_path.read_bytes())
            return {name: Outcome(*fields) for name, fields in cached.items()}
        with self._validation_lock:
            # This raises `CourseError` if the source notebook fails its own tests.
            submission.source_notebook.examples  # noqa: B018
        sandbox = self._sandboxes_by_thread.setdefault(threading.get_ident(), Sandbox(self._limits))
        outcomes = run_tests(submission, sandbox)
        needs_review = any(outcome.review_reason for outcome in outcomes.values())
        if not needs_review and not self._limits.interrupted.is_set():
            write_atomically(cache_path, json.dumps(outcomes))
        return outcomes

    def close(self) -> None:
        """Terminate the sandboxes."""
        for sandbox in self._sandboxes_by_thread.values():
            sandbox.close()

    def _compute_cache_key(self, submission: ParsedNotebook) -> str:
        """Return a checksum of everything that the outcomes depend on."""
        inputs = [
            [(cell.id, cell.source, cell.execution_count) for cell in submission.code],
            submission.passed_self_checks,
            submission.student_id,
            submission.term,
        ]
        environment = [
            submission.source_notebook.checksum,
            self._packages_checksum,
            self._limits.cpu_timeout_seconds,
            self._limits.memory_limit_mb,
            bool(self._limits.sandbox_command),
        ]
        return compute_sha256(json.dumps([inputs, environment]))
