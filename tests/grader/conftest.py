"""Fixtures that run the `grade` command in a temporary directory."""

import csv
import os
import shutil

import psutil
import pytest

from lecture_grader.execution import sandbox
from lecture_utils.course import CourseError, cli
from support import students
from support.shared_assignments import use_shared_assignments

# The limit is on each worker's command line, where it identifies this test process's workers.
MEMORY_LIMIT_MB = 2000 + os.getpid() % 1000


@pytest.fixture(scope="session")
def has_sandbox():
    try:
        return bool(sandbox.build_sandbox_command([]))
    except CourseError:
        if os.environ.get("REQUIRE_SANDBOX"):
            raise
        return False


class GraderDriver:
    """Writes submissions to `download_directory`, runs `grade`, and reads `output_directory`.

    Attributes:
        default_options: Options for every run of `grade`.
        output: The stdout and stderr of the last `run_grade`.
    """

    def __init__(self, root_directory, has_sandbox, capsys):
        self.root_directory = root_directory
        self.download_directory = root_directory / "in"
        self.output_directory = root_directory / "out"
        self.has_sandbox = has_sandbox
        self.capsys = capsys
        self.default_options = []
        self.output = ""

    def submit(self, student, work, name="work.ipynb"):
        """Save `work`, a notebook or bytes, as the file `name` of `student`."""
        path = self.download_directory / student / name
        students.save_notebook(path.parent, students.copy_with_id(work, student), path.name)

    def build_arguments(self, *options, download=None):
        """Return the command line of `grade`, with `options` at the end."""
        arguments = ["grade", download or self.download_directory, "--out", self.output_directory]
        arguments += ["--memory", MEMORY_LIMIT_MB, *self.default_options]
        if not self.has_sandbox:
            arguments.append("--no-sandbox")
        return [str(argument) for argument in (*arguments, *options)]

    def run_grade(self, *options, download=None, status=0):
        """Run `grade`, assert its exit `status`, and return the rows of `grades.csv` by student."""
        actual_status = cli.main(self.build_arguments(*options, download=download))
        self.output = "".join(self.capsys.readouterr())
        assert actual_status == status, self.output
        if status == 1:
            return {}
        return {row["student"]: row for row in self.read_table("grades.csv")}

    def get_scores(self, *options, **keywords):
        """Run `grade`, and return each student's score and status."""
        grades = self.run_grade(*options, **keywords)
        return {student: (float(row["score"]), row["status"]) for student, row in grades.items()}

    def read_text(self, relative_path):
        """Return the content of a file in the output directory."""
        return (self.output_directory / relative_path).read_text(encoding="utf-8")

    def read_table(self, name):
        """Return the rows of a CSV file in the output directory."""
        with (self.output_directory / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def find_rows(self, name, student, question):
        """Return the rows of the table `name` for one student and question."""
        rows = self.read_table(name)
        return [row for row in rows if (row["student"], row["question"]) == (student, question)]

    def get_feedback(self, student, question):
        """Return the feedback cell of `questions.csv` for one answer."""
        return self.find_rows("questions.csv", student, question)[0]["feedback"]

    def read_answer_page(self, student, question):
        """Return the page on which a marker sees the latest answer to a question."""
        return self.read_text(self.find_rows("marks.csv", student, question)[-1]["page"])

    def edit_marks(self, change):
        """Rewrite `marks.csv` as a spreadsheet does. `change(row)` returns new cells, or None."""
        rows = [row | (change(row) or {}) for row in self.read_table("marks.csv")]
        with (self.output_directory / "marks.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def list_workers(self):
        """Return the running worker processes that this test process started."""
        argument = str(MEMORY_LIMIT_MB * 2**20)
        processes = psutil.process_iter(["cmdline"])
        return [process for process in processes if argument in (process.info["cmdline"] or [])]


@pytest.fixture
def grader(tmp_path, has_sandbox, capsys):
    return GraderDriver(tmp_path, has_sandbox, capsys)


@pytest.fixture
def shared_cache(grader, tmp_path_factory, monkeypatch):
    """Reuse the parsed source notebooks, and the outcomes that earlier tests have cached.

    An outcome is keyed by the notebook's code and typed id, so tests that submit the same code
    under the same student name run it once. Do not use this fixture to test execution itself.
    """
    grader.default_options = ["--jobs", 1]  # Each job starts a sandbox of its own.
    use_shared_assignments(monkeypatch)
    session_cache = tmp_path_factory.getbasetemp() / "outcome-cache"
    session_cache.mkdir(exist_ok=True)
    test_cache = grader.output_directory / "cache"
    shutil.copytree(session_cache, test_cache)
    yield
    for path in test_cache.glob("*.json"):
        shutil.copy(path, session_cache)
