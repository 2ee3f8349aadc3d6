"""Grade a class of 200 from a Canvas zip, beside `nbgrader autograde` on 40 of them.

Then grade it again while every core is busy, and see that no score changes.
Usage: python benchmarks/grading.py [ASSIGNMENT...]
"""

import csv
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nbgrader.api import Gradebook

from support import downloads, students

BIN = Path(sys.executable).parent
STUDENT_COUNT, SAMPLE_COUNT = 200, 40
os.environ["PATH"] += f"{os.pathsep}{BIN}"  # nbgrader calls alembic by its name.


def time_command(directory, *command):
    start = time.perf_counter()
    subprocess.run([BIN / command[0], *command[1:]], cwd=directory, check=True, capture_output=True)
    return time.perf_counter() - start


def time_grading(directory, output_name):
    seconds = time_command(directory, "lecture-utils", "grade", "class.zip", "--out", output_name)
    with open(directory / output_name / "grades.csv", encoding="utf-8") as file:
        return seconds, {r["id"]: (float(r["score"]), r["status"]) for r in csv.DictReader(file)}


def compare_with_nbgrader(directory, number):
    assignment, rng = students.ASSIGNMENTS[number - 1], random.Random(number)
    (directory / "source" / assignment.name).mkdir(parents=True)
    shutil.copy(assignment.path, directory / "source" / assignment.name)
    time_command(directory, "nbgrader", "generate_assignment", assignment.name)
    notebooks = [students.make_realistic_notebook(number, rng) for _ in range(STUDENT_COUNT)]
    people = [downloads.Person("A", "B", i, [{"work.ipynb": w}]) for i, w in enumerate(notebooks)]
    (directory / "class.zip").write_bytes(
        downloads.make_zip(downloads.make_download("Canvas", people))
    )
    for i, notebook in enumerate(notebooks[:SAMPLE_COUNT]):
        students.save_notebook(
            directory / "submitted" / str(i) / assignment.name,
            students.copy_with_id(notebook, people[i].username),
            assignment.path.name,
        )

    our_seconds, scores = time_grading(directory, "grades")
    rerun_seconds, _ = time_grading(directory, "grades")
    nbgrader_seconds = (
        time_command(directory, "nbgrader", "autograde", assignment.name)
        * STUDENT_COUNT
        / SAMPLE_COUNT
    )
    with Gradebook(f"sqlite:///{directory}/gradebook.db") as book:
        for id in map(str, range(SAMPLE_COUNT)):
            assert book.find_submission(assignment.name, id).score == scores[id][0], id

    busy_loop = [sys.executable, "-c", "while True: pass"]
    busy_processes = [
        subprocess.Popen(busy_loop, start_new_session=True) for _ in range(os.cpu_count())
    ]
    try:
        loaded_seconds, loaded_scores = time_grading(directory, "loaded")
    finally:
        for process in busy_processes:
            process.kill()
    assert len(scores) == STUDENT_COUNT and loaded_scores == scores
    size = (directory / "class.zip").stat().st_size / 1e6
    print(
        f"| {number} | {size:.0f} | {our_seconds:.0f} | {nbgrader_seconds:.0f} "
        f"| {nbgrader_seconds / our_seconds:.1f} | {loaded_seconds:.0f} | {rerun_seconds:.0f} |",
        flush=True,
    )


print("| Assignment | Zip, MB | Ours, s | nbgrader, s | Ratio | Fully loaded, s | Run again, s |")
print("|---" * 7 + "|")
for number in map(int, sys.argv[1:] or [3, 5]):
    with tempfile.TemporaryDirectory() as temporary_directory:
        compare_with_nbgrader(Path(temporary_directory), number)
