"""Start isolated worker processes under bubblewrap, one notebook at a time."""

import contextlib
import os
import re
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import psutil

import lecture_grader
import lecture_utils
from lecture_utils.course import CourseError

PACKAGE_DIRECTORIES = [
    Path(package.__path__[0]).resolve() for package in (lecture_utils, lecture_grader)
]
_PYTHON = os.path.realpath(sys.executable)
_SITE_DIRECTORIES = [
    *site.getsitepackages(),
    *([site.getusersitepackages()] if site.ENABLE_USER_SITE else []),
]
# Windows needs the first of these, and some processors need the second.
_INHERITED_VARIABLES = ("SYSTEMROOT", "OPENBLAS_CORETYPE")
_TMPFS_SIZE_BYTES = 64 * 2**20
_INSTALL_ADVICE = (
    "Student code needs a sandbox: bubblewrap 0.8 or newer, on Linux or WSL 2 "
    "(sudo apt install bubblewrap). To run it with your own rights and files instead, "
    "pass --no-sandbox"
)
_APPARMOR_ADVICE = """On Ubuntu 24.04, AppArmor denies bubblewrap the user namespace that it needs.
Load Ubuntu's profile for it:
  sudo apt install apparmor-profiles
  sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""
_VERSION_ADVICE = (
    "This bubblewrap is older than 0.8 (Ubuntu 22.04 has 0.6.1). Put a newer bwrap on PATH, "
    "for example with: conda install -c conda-forge bubblewrap"
)


@dataclass(frozen=True)
class Limits:
    """The restrictions on student code.

    Attributes:
        cpu_timeout_seconds: The CPU time for each cell and each question.
        memory_limit_mb: The memory for each notebook.
        sandbox_command: The result of `build_sandbox_command`, or () to run without isolation.
        interrupted: Once it is set, every worker is killed and no outcome is cached.
    """

    cpu_timeout_seconds: float
    memory_limit_mb: int
    sandbox_command: tuple[str, ...]
    interrupted: threading.Event = field(default_factory=threading.Event, repr=False)

    @property
    def memory_limit_bytes(self) -> int:
        return self.memory_limit_mb * 2**20


def build_sandbox_command(private_paths: Iterable[Path]) -> tuple[str, ...]:
    """Return a command prefix under which only Python and the two packages exist, read-only.

    Args:
        private_paths: Files and directories to mask if they are inside a mounted directory.

    Raises:
        CourseError: If bubblewrap is missing, or cannot start Python.
    """
    program = shutil.which("bwrap")
    if program is None:
        raise CourseError(f"bwrap was not found. {_INSTALL_ADVICE}")

    command = [program, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    command += ["--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc"]
    command += ["--dev", "/dev", "--size", str(_TMPFS_SIZE_BYTES), "--tmpfs", "/tmp"]
    command += ["--chdir", "/tmp"]
    resolved_private_paths = [path.resolve() for path in private_paths]
    for path in _list_mounted_paths():
        command += ["--ro-bind-try", str(path), str(path)]
        for private_path in resolved_private_paths:
            command += _build_mask_options(private_path, path)
    for mount_point in "/proc", "/dev", "/":
        command += ["--remount-ro", mount_point]

    probe = subprocess.run([*command, _PYTHON, "-c", ""], capture_output=True, text=True)
    if probe.returncode:
        stderr = probe.stderr.strip()
        raise CourseError(f"the sandbox does not start ({stderr}). {_select_advice(stderr)}")
    return tuple(command)


def _list_mounted_paths() -> list[Path]:
    """Return the paths that Python and the packages need, without duplicates."""
    prefixes = ("/", "/usr", sys.base_prefix, os.path.realpath(sys.base_prefix))
    paths = [Path(prefix, name) for prefix in prefixes for name in ("bin", "lib", "lib64")]
    paths += [Path("/etc/ld.so.cache"), *map(Path, _SITE_DIRECTORIES), *PACKAGE_DIRECTORIES]
    return list(dict.fromkeys(paths))


def _build_mask_options(private_path: Path, mounted_path: Path) -> list[str]:
    """Return the options that make `private_path` empty, if it is inside `mounted_path`."""
    if not private_path.is_relative_to(mounted_path.resolve()):
        return []
    target = str(mounted_path / private_path.relative_to(mounted_path.resolve()))
    if private_path.is_dir():
        return ["--tmpfs", target, "--remount-ro", target]
    return ["--ro-bind", os.devnull, target]


def _select_advice(stderr: str) -> str:
    """Return the cause and the fix for what bubblewrap printed when it failed."""
    if "Unknown option" in stderr:
        return _VERSION_ADVICE
    if re.search(r"[ug]id map: Permission denied|RTM_NEW\w+: Operation not permitted", stderr):
        return _APPARMOR_ADVICE
    return _INSTALL_ADVICE


class Sandbox:
    """Runs workers one at a time: forked in bubblewrap, or else as ordinary subprocesses."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._process: subprocess.Popen[bytes] | None = None
        self._control_socket: socket.socket | None = None
        self._resources = contextlib.ExitStack()

    def start_worker(self) -> tuple[IO[bytes], IO[bytes]]:
        """Start a worker, and return its request pipe and its reply pipe."""
        if not self.limits.sandbox_command:
            process = self._launch_module("worker", stdin=subprocess.PIPE)
            assert process.stdin and process.stdout
            return process.stdin, process.stdout
        if self._control_socket is None:
            self._control_socket, server_socket = socket.socketpair()
            with server_socket:
                self._launch_module("fork_server", stdin=server_socket.fileno())
        request_read_fd, request_write_fd = os.pipe()
        reply_read_fd, reply_write_fd = os.pipe()
        with contextlib.suppress(OSError):  # If the server has exited, the reply pipe gives EOF.
            socket.send_fds(self._control_socket, [b"."], [request_read_fd, reply_write_fd])
        os.close(request_read_fd)
        os.close(reply_write_fd)
        return os.fdopen(request_write_fd, "wb"), os.fdopen(reply_read_fd, "rb")

    def list_processes(self) -> list[psutil.Process]:
        """Return the worker and its descendants."""
        assert self._process is not None
        try:
            root = psutil.Process(self._process.pid)
            descendants: list[psutil.Process] = root.children(recursive=True)
        except psutil.Error:
            return []
        if self.limits.sandbox_command:
            return descendants[1:]  # The root is bubblewrap, and its child is the fork server.
        return [root, *descendants]

    def wait_for_worker(self) -> int | None:
        """Return the worker's exit code, or None if the fork server has exited too."""
        assert self._process is not None
        exit_code = None
        if self._control_socket is None:
            exit_code = self._process.wait()
        else:
            with contextlib.suppress(OSError, ValueError):
                return int(self._control_socket.recv(16))
        self.close()
        return exit_code

    def read_stderr(self) -> str:
        """Kill a process that has failed to start, and return the end of its standard error."""
        assert self._process is not None
        self._process.kill()
        _, stderr = self._process.communicate()
        return (stderr or b"").decode(errors="replace").strip()[-500:]

    def close(self) -> None:
        """Kill the sandbox's processes. `start_worker` can still be called afterwards."""
        if self._control_socket is not None:
            self._control_socket.close()
        if self._process is not None:
            is_running = self._process.poll() is None
            children = psutil.Process(self._process.pid).children() if is_running else []
            self._process.kill()
            psutil.wait_procs(children, timeout=1)
        with contextlib.suppress(OSError):
            self._resources.close()
        self._process = None
        self._control_socket = None

    def _launch_module(self, module: str, stdin: int) -> subprocess.Popen[bytes]:
        """Run a module of this package, with the memory limit in bytes as its argument."""
        working_directory = self._resources.enter_context(
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        )
        home_directory = "/tmp" if self.limits.sandbox_command else working_directory
        arguments = ["-m", f"{__package__}.{module}", str(self.limits.memory_limit_bytes)]
        self._process = subprocess.Popen(
            [*self.limits.sandbox_command, _PYTHON, *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=working_directory,
            env=_build_environment(home_directory),
            start_new_session=True,
        )
        return self._resources.enter_context(self._process)


def _build_environment(home_directory: str) -> dict[str, str]:
    """Return a worker's environment variables. The instructor's own may hold secrets."""
    return {
        **{name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
        **dict.fromkeys(["HOME", "USERPROFILE", "IPYTHONDIR"], home_directory),
        **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
        "PYTHONPATH": os.pathsep.join([*_SITE_DIRECTORIES, str(PACKAGE_DIRECTORIES[0].parent)]),
        "MPLBACKEND": "agg",
        "PYTHONUTF8": "1",  # On Windows, printing β would otherwise be an error.
    }
