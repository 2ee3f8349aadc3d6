"""Run `lecture-utils grade` on a platform's download and gradebook, and read the upload files."""

import csv
import functools

from support.downloads import make_zip, set_typed_id
from support.students import ASSIGNMENTS, make_notebook

_CODE_ANSWERS_BY_SCORE = {84: {}, 74: {"moving_variance": "moving_variance = None"}}


@functools.cache
def create_notebook(typed_id, score=84, assignment=3, has_written_answers=False):
    """Return a notebook with an automatic `score` of 84 or 74.

    The score is final unless `has_written_answers` is true. The first grading of each distinct
    `typed_id`, `score` and `assignment` runs a sandbox, so reuse a combination where possible.
    """
    answers = dict(_CODE_ANSWERS_BY_SCORE[score])
    if not has_written_answers:
        for question in ASSIGNMENTS[assignment - 1].questions:
            if not question.test:
                answers[question.name] = "YOUR ANSWER HERE"
    return set_typed_id(make_notebook(assignment, answers), typed_id)


class LmsDriver:
    """Adds a zipped download and a gradebook export to the `grader` fixture."""

    def __init__(self, grader):
        self.grader = grader
        self.output_directory = grader.output_directory
        self.download_path = grader.root_directory / "download.zip"
        self.export_path = grader.root_directory / "export.csv"

    @property
    def output(self):
        """The standard output and standard error of the last run."""
        return self.grader.output

    def set_download(self, files):
        self.download_path.write_bytes(make_zip(files))

    def run_grade(self, export=None, *options, status=0):
        """Run `grade`, assert its exit `status`, and return the rows of grades.csv by student.

        `export` is the content of the gradebook, or None for a run without `--gradebook`.
        """
        if export is not None:
            self.export_path.write_bytes(export if isinstance(export, bytes) else export.encode())
            options = ("--gradebook", self.export_path, *options)
        return self.grader.run_grade(*options, download=self.download_path, status=status)

    def list_uploads(self):
        paths = self.output_directory.glob("gradebook*")
        return sorted(path.name for path in paths if path.suffix != ".outdated")

    def read_upload(self, name="gradebook.csv"):
        return (self.output_directory / name).read_bytes()

    def read_upload_rows(self):
        return list(csv.reader(self.read_upload().decode("utf-8-sig").splitlines()))
