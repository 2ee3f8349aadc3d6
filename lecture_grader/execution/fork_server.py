"""Process 1 of a sandbox. It imports the libraries once, then forks a worker for each notebook.

Importing NumPy, SciPy and Matplotlib takes longer than grading a notebook does. This process never
receives a student's code. After each worker it kills every other process and empties /tmp. If any
other shared state has changed, it exits, and the grader starts a new sandbox.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

from . import worker

_PRELOADED_MODULES = "matplotlib.pyplot", "scipy.optimize", "sklearn.datasets"
_TEMPORARY_DIRECTORY = Path("/tmp")
_PR_SET_DUMPABLE = 4
_MAX_PROCESS_COUNT = 64  # The kernel's hard limit. The watchdog enforces a lower one.


def _import_libraries() -> None:
    for name in _PRELOADED_MODULES:
        importlib.import_module(name)
    with contextlib.suppress(ModuleNotFoundError):  # The JIT can be deleted from the package.
        importlib.import_module("lecture_utils.runs.jit.loops")


def _set_dumpable(is_dumpable: bool) -> None:
    """Allow or forbid other processes to read and write this process's memory."""
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, int(is_dumpable), 0, 0, 0)


def _capture_tree(path: Path) -> object:
    """Return the paths and modes under `path`, without entering mount points.

    If the course is installed under /tmp, the directories that lead to it are never deleted, so a
    worker could leave a file in one of them.
    """
    children = sorted(path.iterdir()) if path.is_dir() and not path.is_symlink() else []
    subtrees = [child if child.is_mount() else _capture_tree(child) for child in children]
    return path, path.lstat().st_mode, subtrees


def _capture_shared_state() -> object:
    """Return everything outside its own memory that a worker could leave changed."""
    kernel_paths = [Path("/proc/self/limits"), *sorted(Path("/proc/sysvipc").glob("*"))]
    kernel_state = [path.read_text() for path in kernel_paths]
    scheduling = os.nice(0), os.sched_getaffinity(0), os.sched_getscheduler(0)
    return kernel_state, _capture_tree(_TEMPORARY_DIRECTORY), scheduling


def _reset_sandbox(preserved_paths: set[Path]) -> None:
    """Kill and reap every other process, and delete all of /tmp except `preserved_paths`."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)  # Every process in the PID namespace but this one.
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    for path in set(_TEMPORARY_DIRECTORY.iterdir()) - preserved_paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def main(memory_limit_bytes: int) -> None:
    """Fork a worker for each pair of pipes received on standard input, and send its exit code."""
    if os.getpid() != 1:
        sys.exit("The fork server kills every other process, so it runs only as a sandbox's PID 1.")
    # The kernel drops a signal that a worker sends to PID 1, unless PID 1 has a handler for it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    preserved_paths = set(_TEMPORARY_DIRECTORY.iterdir())
    _import_libraries()
    shell = worker.create_shell()
    control_socket = socket.socket(fileno=os.dup(0))
    gc.freeze()  # The workers' garbage collectors then do not write to the shared pages.
    _set_dumpable(False)
    _reset_sandbox(preserved_paths)
    initial_state = _capture_shared_state()
    while True:
        _, descriptors, _, _ = socket.recv_fds(control_socket, 1, 2)
        if not descriptors:  # The grader has closed the socket.
            return
        request_fd, reply_fd = descriptors
        worker_pid = os.fork()
        if worker_pid == 0:
            try:
                control_socket.close()
                _set_dumpable(True)
                worker.serve_requests(
                    shell, request_fd, reply_fd, memory_limit_bytes, _MAX_PROCESS_COUNT
                )
            finally:
                os._exit(0)
        os.close(request_fd)
        os.close(reply_fd)
        _, wait_status = os.waitpid(worker_pid, 0)
        _reset_sandbox(preserved_paths)
        if _capture_shared_state() != initial_state:
            return
        control_socket.send(str(os.waitstatus_to_exitcode(wait_status)).encode())


if __name__ == "__main__":
    main(int(sys.argv[1]))
