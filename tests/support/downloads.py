"""Build synthetic downloads and gradebook exports in the format of each platform."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import yaml

from support.students import copy_with_id

type Content = dict | str | bytes  # A dict is a notebook, which is saved as JSON.
type Files = dict[str, Content]  # By path.

# The platforms whose downloads omit earlier attempts.
LATEST_ATTEMPT_ONLY = ["Canvas", "Moodle", "Classroom 50"]


class Person(NamedTuple):
    """A synthetic student. Each attempt maps the names of its files to their content."""

    first: str
    last: str
    number: int
    attempts: list[dict[str, dict | bytes]]
    late: bool = False

    @property
    def full_name(self) -> str:
        return f"{self.first} {self.last}"

    @property
    def username(self) -> str:
        return f"{self.first[0]}_{self.last}{self.number}".lower()

    @property
    def student_number(self) -> str:
        return f"00{self.number}"

    @property
    def email(self) -> str:
        return f"{self.number}@example.edu"


class _Attempt(NamedTuple):
    """One attempt by `person`, where `attempt_index` is 0 for the first.

    `time` and `upload_id` are chosen so that the second attempt sorts before the first as text.
    """

    person: Person
    attempt_index: int

    @property
    def time(self) -> datetime:
        return datetime(2025, 10, 9, 9, 5) + timedelta(hours=25 * self.attempt_index)

    @property
    def upload_id(self) -> str:
        return f"{self.person.number}{99 + self.attempt_index}"

    def build_files(self, prefix: str) -> Files:
        """Return the files with `prefix` before each name, and the username as the typed id."""
        files = self.person.attempts[self.attempt_index]
        return {
            prefix + name: set_typed_id(content, self.person.username)
            for name, content in files.items()
        }


def set_typed_id(notebook: dict | bytes, typed_id: str) -> dict | bytes:
    """Return a copy of a notebook from `make_notebook`, with exactly `typed_id` as its id."""
    notebook = copy_with_id(notebook, typed_id)
    if not isinstance(notebook, dict):
        return notebook
    old, new = repr(f"id of {typed_id}"), repr(typed_id)
    cells = [{**cell, "source": cell["source"].replace(old, new)} for cell in notebook["cells"]]
    return {**notebook, "cells": cells}


def make_zip(files: Files) -> bytes:
    """Return the content of a zip file that holds `files`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content) if isinstance(content, dict) else content)
    return buffer.getvalue()


def make_download(platform: str, people: list[Person]) -> Files:
    """Return the files that `platform` would offer as the download of the work of `people`."""
    return _DOWNLOAD_BUILDERS[platform](people)


def _iter_attempts(people: list[Person]) -> Iterator[_Attempt]:
    for person in people:
        for attempt_index in range(len(person.attempts)):
            yield _Attempt(person, attempt_index)


def _iter_latest_attempts(people: list[Person]) -> Iterator[_Attempt]:
    for person in people:
        if person.attempts:
            yield _Attempt(person, len(person.attempts) - 1)


def _build_canvas_download(people: list[Person]) -> Files:
    files: Files = {}
    for attempt in _iter_latest_attempts(people):
        person = attempt.person
        late_flag = "_LATE" if person.late else ""
        name = f"{person.last}{person.first}".lower()
        prefix = f"{name}{late_flag}_{person.number}_{attempt.upload_id}_"
        for file_name, content in attempt.build_files(prefix="").items():
            if attempt.attempt_index:  # Canvas renames a file that is uploaded again.
                file_name = file_name.replace(".", f"-{attempt.attempt_index}.")
            files[prefix + file_name] = content
    return files


def _build_moodle_download(people: list[Person]) -> Files:
    files: Files = {}
    for attempt in _iter_latest_attempts(people):
        person = attempt.person
        files |= attempt.build_files(f"{person.full_name}_{person.number}_assignsubmission_file/")
    return files


def _build_blackboard_download(people: list[Person]) -> Files:
    files: Files = {}
    for attempt in _iter_attempts(people):
        person = attempt.person
        stem = f"Home_work 3_{person.username}_attempt_{attempt.time:%Y-%m-%d-%H-%M-%S}"
        files |= attempt.build_files(f"{stem}_")
        files[f"{stem}.txt"] = (
            f"Name: {person.full_name} ({person.username})\nAssignment: Home_work 3\n\n"
            "Submission Field:\nThere is no student submission text data for this one.\n\n"
            "Comments:\nThere are no student comments for this assignment.\n\nFiles:\n"
        )
    return files


def _build_brightspace_download(people: list[Person]) -> Files:
    files: Files = {}
    for attempt in _iter_attempts(people):
        person, time = attempt.person, attempt.time
        timestamp = f"Oct {time.day}, 2025 {time.hour}{time:%M} AM"
        files |= attempt.build_files(f"{person.number}-777 - {person.full_name} - {timestamp}/")
    files["index.html"] = "<html></html>"
    return files


def _build_gradescope_download(people: list[Person]) -> Files:
    files: Files = {}
    metadata = {}
    for attempt in _iter_attempts(people):
        person = attempt.person
        directory = f"submission_{attempt.upload_id}"
        files |= attempt.build_files(f"assignment_5_export/{directory}/")
        metadata[directory] = {
            ":submitters": [
                {":name": person.full_name, ":sid": person.student_number, ":email": person.email}
            ],
            ":created_at": f"{attempt.time:%Y-%m-%d %H:%M:%S}.000000000 Z",
        }
    files["assignment_5_export/submission_metadata.yml"] = yaml.dump(metadata)
    return files


def _build_classroom_50_download(people: list[Person]) -> Files:
    root = "cs-hw-3_submissions_2025_10_10_T_10_22_00"
    files: Files = {}
    for attempt in _iter_latest_attempts(people):
        repository = f"{root}/cs-hw-3-gh-{attempt.person.number}"
        files |= attempt.build_files(f"{repository}/notebooks/")
        files[f"{repository}/result.json"] = "{}"
    lines = ["username,first_name,last_name,email,section,score\n"]
    for person in people:
        lines.append(f"gh-{person.number},{person.first},{person.last},{person.email},A,\n")
    files[f"{root}/scores.csv"] = "".join(lines)
    return files


# The keys are the values of `Layout.platform`.
_DOWNLOAD_BUILDERS: dict[str, Callable[[list[Person]], Files]] = {
    "Canvas": _build_canvas_download,
    "Moodle": _build_moodle_download,
    "Blackboard": _build_blackboard_download,
    "Brightspace": _build_brightspace_download,
    "Gradescope": _build_gradescope_download,
    "Classroom 50": _build_classroom_50_download,
}
PLATFORMS = list(_DOWNLOAD_BUILDERS)


class _Gradebook(NamedTuple):
    """An export's rows. `column_title` is the title of assignment 3's column."""

    column_title: str
    rows: list[list]
    quoting: int = csv.QUOTE_MINIMAL


def write_gradebook(platform: str, people: list[Person], path: Path) -> str:
    """Write a gradebook export to `path`, and return the title of assignment 3's column.

    A platform that has no gradebook format of its own gets Canvas's.
    """
    match platform:
        case "Moodle":
            gradebook = _build_moodle_gradebook(people)
        case "Brightspace":
            gradebook = _build_brightspace_gradebook(people)
        case "Blackboard":
            gradebook = _build_blackboard_gradebook(people)
        case _:
            gradebook = _build_canvas_gradebook(people, is_login_email=platform == "Classroom 50")
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=gradebook.quoting).writerows(gradebook.rows)
    return gradebook.column_title


def _build_canvas_gradebook(people: list[Person], is_login_email: bool) -> _Gradebook:
    title = "Assignment 3 (502)"
    rows = [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Midterm (501)", title],
        ["    Points Possible", "", "", "", "", "100.00", "100.00"],
    ]
    for person in people:
        login = person.email if is_login_email else person.username
        sis_id = person.username if is_login_email else person.student_number
        name = f"{person.last}, {person.first}"
        rows.append([name, person.number, sis_id, login, "=A", "71.50", ""])
    return _Gradebook(title, rows)


def _build_moodle_gradebook(people: list[Person]) -> _Gradebook:
    title = "Bewertung"
    header = ["ID", "Vollständiger Name", "Status", title, "Bestwertung"]
    header += ["Bewertung kann geändert werden", "Zuletzt geändert (Bewertung)"]
    rows = [
        [f"Teilnehmer/in{person.number}", person.full_name, "Abgegeben", "", "100,00", "Ja", "-"]
        for person in people
    ]
    return _Gradebook(title, [header, *rows])


def _build_brightspace_gradebook(people: list[Person]) -> _Gradebook:
    title = "Homework Points Grade <Numeric MaxPoints:100>"
    header = ["OrgDefinedId", "Username", "Last Name", "First Name", title, "End-of-Line Indicator"]
    rows = [
        [f"#{person.student_number}", f"#{person.username}", person.last, person.first, "", "#"]
        for person in people
    ]
    return _Gradebook(title, [header, *rows])


def _build_blackboard_gradebook(people: list[Person]) -> _Gradebook:
    title = "Homework [Total Pts: 100 Score] |664617"
    header = ["Last Name", "First Name", "Username", "Student ID", title]
    rows = [
        [person.last, person.first, person.username, person.student_number, "Needs Grading"]
        for person in people
    ]
    return _Gradebook(title, [header, *rows], csv.QUOTE_ALL)
