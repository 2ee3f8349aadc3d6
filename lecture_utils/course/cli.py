"""The `lecture-utils` command: `start`, and the subcommands of `lecture_grader` if present."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from . import CourseError

_GRADER_COMMANDS = ("release", "grade", "mark")
_EXIT_ERROR = 1
_EXIT_INTERRUPTED = 130


def _run_start(options: argparse.Namespace) -> int:
    from .start import copy_lectures, list_lectures

    print(*copy_lectures(options.dir), sep="\n")
    if not options.no_launch:
        from jupyterlab.labapp import main as launch_jupyterlab

        print("Opening JupyterLab. Ctrl+C stops it.", flush=True)
        os.chdir(options.dir)
        # In a container, root is often the only user.
        launch_jupyterlab(["--allow-root", list_lectures()[0].name])
    return 0


def _add_start_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("start", help="copy the lectures to a directory and open JupyterLab")
    parser.add_argument("dir", nargs="?", type=Path, default="lectures", help="default: lectures")
    parser.add_argument("--no-launch", action="store_true", help="only copy them")
    parser.set_defaults(command=_run_start)


def _add_grader_commands(add_parser: Callable[..., argparse.ArgumentParser]) -> bool:
    """Add the instructor's subcommands. Return False if `lecture_grader` is absent."""
    try:
        from lecture_grader.cli import add_commands
    except ModuleNotFoundError as error:
        if error.name not in ("lecture_grader", "lecture_grader.cli"):
            raise
        return False
    add_commands(add_parser)
    return True


def _parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Return the options. Raise `CourseError` for a subcommand that a release leaves out."""
    parser = argparse.ArgumentParser(prog="lecture-utils", description="Run the course.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_start_command(subparsers.add_parser)
    has_grader = _add_grader_commands(subparsers.add_parser)
    if not has_grader and arguments and arguments[0] in _GRADER_COMMANDS:
        raise CourseError(
            f"{arguments[0]} needs the package lecture_grader, which a released directory does not "
            "include. Run it from the instructor's copy of the course, or install the wheel"
        )
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line `arguments`, by default `sys.argv[1:]`, and return the exit status."""
    try:
        options = _parse_arguments(sys.argv[1:] if arguments is None else arguments)
        # The terminal's encoding may lack characters of a student's name.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return int(options.command(options))
    except ModuleNotFoundError as error:
        print(f'lecture-utils: {error}. Run: pip install -e ".[instructor]"', file=sys.stderr)
        return _EXIT_ERROR
    except (CourseError, OSError) as error:
        print(f"lecture-utils: {error}", file=sys.stderr)
        return _EXIT_ERROR
    except KeyboardInterrupt:
        print("lecture-utils: interrupted. Run the same command to resume.", file=sys.stderr)
        return _EXIT_INTERRUPTED
