"""The `release`, `grade` and `mark` subcommands of `lecture-utils`.

Every invocation of `lecture-utils` imports this module, with or without the `instructor` extra.
Each command therefore imports its implementation only when it runs.
"""

import argparse
import os
from collections.abc import Callable
from datetime import date
from pathlib import Path

EXIT_NEEDS_ATTENTION = 3  # 1 is an error, and 2 is a usage error.
_MAX_DEFAULT_JOB_COUNT = 8


def add_commands(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Add the subcommands with `add_parser`, the method of argparse's subparsers action.

    Each sets `command` to a function that takes the parsed options and returns the exit status.
    """
    _configure_release(add_parser("release", help="write the directory that students get"))
    _configure_grade(add_parser("grade", help="grade a class"))
    _configure_mark(add_parser("mark", help="mark the written answers in a browser"))


def _configure_release(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, help="a new or empty directory")
    parser.add_argument(
        "--package-url", default="", help="where notebooks install the package from"
    )
    parser.add_argument(
        "--term",
        default=f"{date.today():%Y-%m}",
        help="changes every student's numbers (%(default)s)",
    )
    parser.add_argument(
        "--assignment",
        action="append",
        default=[],
        help="the number of one to include; default: all",
    )
    _add_course_option(parser)
    parser.set_defaults(command=_run_release)


def _configure_grade(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("download", type=Path, help="the platform's zip, or a directory")
    parser.add_argument("--out", type=Path, required=True, help="the directory for the results")
    for flag, default, description in (
        ("--jobs", min(os.process_cpu_count() or 1, _MAX_DEFAULT_JOB_COUNT), "notebooks at once"),
        ("--timeout", 30, "seconds of processor time for each cell and each question"),
        ("--memory", 2048, "megabytes for each notebook"),
    ):
        parser.add_argument(
            flag, type=_parse_positive_integer, default=default, help=f"{description} ({default})"
        )
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run student code with your own rights and files"
    )
    parser.add_argument(
        "--gradebook", type=Path, help="the platform's export, to make an upload for"
    )
    parser.add_argument("--column", default="", help="part of the title of its column to fill in")
    parser.add_argument("--assignment", default="", help="the number of the one that was due")
    parser.add_argument("--term", default="", help="as given to release; default: what most say")
    _add_course_option(parser)
    parser.set_defaults(command=_run_grade)


def _configure_mark(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, help="the --out of grade")
    parser.add_argument(
        "--port", type=_parse_positive_integer, default=8866, help="the first port to try (8866)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.set_defaults(command=_run_mark)


def _add_course_option(parser: argparse.ArgumentParser) -> None:
    checkout = Path(__file__).resolve().parents[1]
    parser.add_argument(
        "--course",
        type=Path,
        default=checkout if (checkout / "pyproject.toml").exists() else Path(),
        help="the instructor's copy of the course (%(default)s)",
    )


def _parse_positive_integer(text: str) -> int:
    error = argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    try:
        value = int(text)
    except ValueError:
        raise error from None
    if value < 1:
        raise error
    return value


def _run_release(options: argparse.Namespace) -> int:
    from .authoring.release import write_release

    write_release(
        options.course, options.out, options.term, options.package_url, options.assignment
    )
    print(f"Wrote the students' directory to {options.out}, for the term {options.term!r}.")
    return 0


def _run_grade(options: argparse.Namespace) -> int:
    from .lms import exports, gradebook, upload_files
    from .pipeline import console_summary
    from .pipeline.console_summary import print_lines
    from .pipeline.grading import ExecutionOptions, grade_class
    from .storage.grade_directory import GradeDirectory

    directory = GradeDirectory(options.out)
    outdated_paths = upload_files.invalidate_uploads(directory, options.gradebook)
    export = exports.read_export(options.gradebook) if options.gradebook else None
    grading = grade_class(
        options.course,
        options.download,
        directory,
        ExecutionOptions(
            job_count=options.jobs,
            cpu_timeout_seconds=options.timeout,
            memory_limit_mb=options.memory,
            use_sandbox=not options.no_sandbox,
        ),
        assignment=options.assignment,
        term=options.term,
        roster=export.roster if export else None,
    )
    print_lines(*console_summary.describe_progress(grading, directory))

    fill_result = gradebook.FillResult()
    gaps = []
    try:
        if export:
            fill_result = gradebook.fill_gradebook(
                export, grading.all_results, grading.due_assignments, directory, options.column
            )
            gaps = console_summary.describe_gaps(grading)
    finally:  # The review reasons are printed even if the gradebook cannot be filled in.
        renames = [f"An earlier upload is now {path}." for path in outdated_paths if path.exists()]
        review_lines = console_summary.list_review_reasons(
            grading, fill_result.problems, has_gradebook=export is not None
        )
        print_lines(*renames, *fill_result.notes, *gaps, *review_lines)

    next_step = console_summary.describe_next_step(
        grading,
        directory,
        needs_review=bool(review_lines),
        is_upload_complete=fill_result.is_complete and not gaps,
    )
    print_lines(next_step)
    return EXIT_NEEDS_ATTENTION if review_lines else 0


def _run_mark(options: argparse.Namespace) -> int:
    from .manual_grading.server import serve_screen
    from .storage.grade_directory import GradeDirectory

    serve_screen(GradeDirectory(options.dir), options.port, open_browser=not options.no_browser)
    return 0
