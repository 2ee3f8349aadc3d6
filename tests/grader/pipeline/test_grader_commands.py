"""`lecture-utils` has the instructor's subcommands only where `lecture_grader` is present."""

import os
import shutil
import site
import subprocess
import sys

import pytest

from lecture_utils.course import cli
from support.students import COURSE_DIRECTORY

RUN_ALL_COMMANDS = """
from lecture_utils.course.cli import main

print("statuses", [
    main(["start", "lectures", "--no-launch"]),
    main(["release", "out"]),
    main(["grade", "--out", "out", "download.zip"]),
    main(["mark", "out"]),
])
"""


def run_python(source, directory):
    """Run `source` in `directory`, with the installed libraries but no editable install."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(site.getsitepackages())}
    command = [sys.executable, "-S", "-c", source]  # -S skips the .pth files.
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, encoding="utf-8"
    )
    assert process.returncode == 0, process.stderr
    return process


def copy_student_files(directory):
    shutil.copytree(COURSE_DIRECTORY / "lecture_utils", directory / "lecture_utils")
    (directory / "notebooks").mkdir()
    for path in COURSE_DIRECTORY.glob("notebooks/*.ipynb"):
        shutil.copy(path, directory / "notebooks")


def write_release(directory):
    assert cli.main(["release", str(directory), "--assignment", "1"]) == 0


@pytest.mark.parametrize(
    "populate_directory",
    [copy_student_files, pytest.param(write_release, marks=pytest.mark.exhaustive)],
)
def test_released_directory_runs_start_and_rejects_instructor_commands(
    tmp_path, populate_directory
):
    populate_directory(tmp_path)
    process = run_python(RUN_ALL_COMMANDS, tmp_path)
    assert "statuses [0, 1, 1, 1]" in process.stdout
    assert len(list(tmp_path.glob("lectures/*.ipynb"))) == 6
    errors = [line for line in process.stderr.splitlines() if line.startswith("lecture-utils:")]
    assert [error.split()[1] for error in errors] == ["release", "grade", "mark"]
    for error in errors:
        assert "instructor's copy" in error and "wheel" in error


def test_importing_grader_cli_loads_only_the_standard_library():
    source = """
import sys
import lecture_grader.cli

print(*sorted(name for name in sys.modules if name.split(".")[0] not in sys.stdlib_module_names))
"""
    modules = run_python(source, COURSE_DIRECTORY).stdout.split()
    assert modules == ["__main__", "lecture_grader", "lecture_grader.cli"]


@pytest.mark.parametrize("value", ["0", "-1", "two"])
def test_job_count_must_be_a_positive_integer(value, capsys):
    with pytest.raises(SystemExit) as exit_info:
        cli.main(["grade", "in", "--out", "out", "--jobs", value])
    assert exit_info.value.code == 2
    assert f"--jobs: expected a positive integer, not {value!r}" in capsys.readouterr().err
