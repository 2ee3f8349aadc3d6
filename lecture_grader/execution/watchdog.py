"""Send requests to one worker, and kill it when it exceeds a limit.

The timeout counts CPU time, not wall time, so that a busy or suspended machine changes no score.
"""

import contextlib
import threading
import time
from typing import Any, NamedTuple

import psutil

from lecture_utils.course import CourseError, invocation
from lecture_utils.course.errors import AnswerError, InconclusiveError

from .sandbox import Sandbox

INVALID_REPLY = "The result is too large or garbled."
_RESOURCES_EXCEEDED = "The code used too much memory, or too many processes."
_POLL_INTERVAL_SECONDS = 0.1
_MAX_REPLY_BYTES = 4 * 2**20
_MAX_MESSAGE_LENGTH = 300
_MAX_PROCESS_COUNT = 32
_MIN_CPU_UTILIZATION = 0.75  # If a worker gets less of a core, the machine counts as busy.
_SIGKILL_EXIT_CODE = -9


class CrashError(AnswerError):
    """The worker has exited, so the variables that the student's cells defined are lost."""


class InconclusiveCrashError(CrashError, InconclusiveError):
    """A crash that the grading machine may have caused."""


class _Usage(NamedTuple):
    """One sample of a worker and its descendants."""

    exceeds_limits: bool  # On memory, or on the number of processes.
    is_idle: bool


class Worker:
    """The grader's handle on the process that runs one student's code.

    Attributes:
        crash: The reason why the process has exited, or None.
        cpu_seconds: The CPU time that it and its descendants have used since it was ready.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self.crash: CrashError | None = None
        self.cpu_seconds = 0.0
        self._sandbox = sandbox
        self._limits = sandbox.limits
        self._startup_cpu_seconds = 0.0
        self._is_request_pending = False
        self._process_tree: set[psutil.Process] = set()
        self._closed = threading.Event()
        self._requests, self._replies = sandbox.start_worker()
        if not self._replies.readline():  # No student code has run, so this is not an AnswerError.
            raise CourseError(f"Python does not start within --memory: {sandbox.read_stderr()}")
        self._measure_usage()
        self._startup_cpu_seconds = self.cpu_seconds
        self.cpu_seconds = 0.0
        self.reset_timeout()
        self._watchdog = threading.Thread(target=self._monitor_processes, daemon=True)
        self._watchdog.start()

    def reset_timeout(self) -> None:
        """Restart the timeout, for the next cell or question."""
        self._reset_time = time.monotonic()
        self._cpu_seconds_at_reset = self.cpu_seconds
        self._idle_seconds = 0.0

    def send_request(self, request: invocation.Request, *arguments: Any) -> Any:
        """Return the worker's reply to `request`.

        Raises:
            AnswerError: If the student's code raises an exception.
            CrashError: If the worker exits, or its reply is invalid.
        """
        if self._closed.is_set() and self.crash:
            raise self.crash
        self._is_request_pending = True
        with contextlib.suppress(OSError):  # If the worker has exited, the reply pipe gives EOF.
            self._requests.write(invocation.encode_json([request, *arguments]).encode() + b"\n")
            self._requests.flush()
        line = self._replies.readline(_MAX_REPLY_BYTES)
        self._is_request_pending = False
        try:
            reply = invocation.decode_json(line)
            if "value" in reply:
                return reply["value"]
            kind, detail, is_inconclusive = reply["error"]
        except (ValueError, TypeError, LookupError, RecursionError, OverflowError):
            raise self._classify_exit(has_invalid_reply=bool(line)) from None
        error_type = InconclusiveError if is_inconclusive else AnswerError
        raise error_type(str(kind)[:_MAX_MESSAGE_LENGTH], str(detail)[:_MAX_MESSAGE_LENGTH])

    def check_child_processes(self) -> None:
        """Raise `CrashError` now if a limit is exceeded, so that the next cell is not blamed."""
        if self.crash or self._measure_usage().exceeds_limits:
            self.crash = self.crash or CrashError(_RESOURCES_EXCEEDED)
            self.close()
            raise self.crash

    def close(self) -> int | None:
        """Kill the worker and its descendants, and return its exit code if that is known."""
        if self._closed.is_set():
            return None
        self._closed.set()
        self._watchdog.join()
        for pipe in self._requests, self._replies:
            with contextlib.suppress(OSError):
                pipe.close()
        return self._sandbox.wait_for_worker()

    def _classify_exit(self, has_invalid_reply: bool) -> CrashError:
        """Close the worker after a missing or invalid reply, and set and return `crash`."""
        if not has_invalid_reply and not self.crash:
            # Let the process exit by itself, so that the exit code is not that of our SIGKILL.
            self._watchdog.join(timeout=3 * _POLL_INTERVAL_SECONDS)
        exit_code = self.close()
        if self.crash:
            return self.crash
        if has_invalid_reply:
            self.crash = CrashError(INVALID_REPLY)
        elif exit_code in (_SIGKILL_EXIT_CODE, None):
            self.crash = InconclusiveCrashError("Python was stopped from outside.")
        else:
            self.crash = CrashError("The code crashed Python.")
        return self.crash

    def _monitor_processes(self) -> None:
        """Poll until a limit is exceeded or the worker is closed, then kill its processes."""
        while not self._closed.wait(_POLL_INTERVAL_SECONDS):
            if self._limits.interrupted.is_set():
                break
            usage = self._measure_usage()
            if usage.is_idle and self._is_request_pending:
                self._idle_seconds += _POLL_INTERVAL_SECONDS
            if violation := self._find_violation(usage):
                self.crash = violation
            if self.crash or not self._process_tree:
                break
        self._measure_usage()
        for process in list(self._process_tree):
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _find_violation(self, usage: _Usage) -> CrashError | None:
        """Return the error for the limit that has been exceeded since `reset_timeout`, if any."""
        if usage.exceeds_limits:
            return CrashError(_RESOURCES_EXCEEDED)
        timeout = self._limits.cpu_timeout_seconds
        cpu_seconds = self.cpu_seconds - self._cpu_seconds_at_reset
        if cpu_seconds > timeout:
            wall_seconds = time.monotonic() - self._reset_time
            if cpu_seconds > _MIN_CPU_UTILIZATION * wall_seconds:
                return CrashError(f"The code ran for over {timeout:g} seconds.")
            return InconclusiveCrashError(
                f"The code ran for over {timeout:g} seconds on a busy machine."
            )
        if self._idle_seconds > timeout:
            return InconclusiveCrashError(f"The code stood still for over {timeout:g} seconds.")
        return None

    def _measure_usage(self) -> _Usage:
        """Sample the worker and its descendants, and update `cpu_seconds`."""
        self._process_tree.update(self._sandbox.list_processes())
        memory_bytes = 0
        cpu_seconds = 0.0
        is_idle = True
        for process in list(self._process_tree):
            try:
                with process.oneshot():
                    memory_bytes += process.memory_info().rss
                    # These are the user and system times of the process and its reaped children.
                    cpu_seconds += sum(process.cpu_times()[:4])
                    is_idle &= process.status() != psutil.STATUS_RUNNING
            except psutil.Error:
                self._process_tree.discard(process)
        self.cpu_seconds = max(self.cpu_seconds, cpu_seconds - self._startup_cpu_seconds)
        exceeds_limits = (
            memory_bytes > self._limits.memory_limit_bytes
            or len(self._process_tree) > _MAX_PROCESS_COUNT
        )
        return _Usage(exceeds_limits, is_idle)
