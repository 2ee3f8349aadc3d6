"""Models of Canvas's and Moodle's gradebook importers, written from reading their source."""

import csv
import io
import re
from dataclasses import dataclass, field
from datetime import datetime


@dataclass
class CanvasImporter:
    """Based on `lib/gradebook_importer.rb`, and `grade_student` for groups.

    Attributes:
        scores: By user id and assignment id, after the late deduction.
        deductions: The late deduction in points, by user id.
        groups: The user ids of each group's members.
    """

    scores: dict[tuple[int, int], float] = field(default_factory=dict)
    deductions: dict[int, float] = field(default_factory=dict)
    groups: list[set[int]] = field(default_factory=list)

    def import_file(self, content: bytes) -> None:
        header, *rows = csv.reader(io.StringIO(content.decode()))
        assert len(header) > 3
        assert "Student" in header[0]
        assert "ID" in header[1]
        section_index = 2 + header[2:4].count("SIS User ID") + header[2:4].count("SIS Login ID")
        assert "Section" in header[section_index]
        for row in rows:
            assert "Points Possible" not in row[0], "this would set the assignments' points"
            for title, cell in zip(
                header[section_index + 1 :], row[section_index + 1 :], strict=True
            ):
                match = re.fullmatch(r".* \((?P<assignment_id>\d+)\)", title)
                assert match, "a title without an id would create an assignment"
                score = float(cell) if cell else None
                self._set_score(int(row[1]), int(match["assignment_id"]), score)

    def _set_score(self, user_id: int, assignment_id: int, score: float | None) -> None:
        if score == self.scores.get((user_id, assignment_id)):
            return
        member_ids = next((group for group in self.groups if user_id in group), {user_id})
        for member_id in member_ids:
            if score is None:  # An empty cell is a change too.
                self.scores.pop((member_id, assignment_id), None)
            else:
                self.scores[member_id, assignment_id] = score - self.deductions.get(member_id, 0)


@dataclass
class MoodleImporter:
    """Based on `mod/assign/feedback/offline`, for a user whose language is English.

    The keys of each mapping, and the elements of `locked`, are participant numbers.
    """

    grades: dict[int, float] = field(default_factory=dict)
    last_modified: dict[int, datetime] = field(default_factory=dict)
    comments: dict[int, str] = field(default_factory=dict)
    locked: set[int] = field(default_factory=set)
    max_points: float = 100

    def import_file(self, content: bytes) -> None:
        for row in csv.DictReader(io.StringIO(content.decode())):
            participant = int(row["Identifier"][len("Participant ") :])
            exported_date = _parse_date(row["Last modified (grade)"])
            current_date = self.last_modified.get(participant, exported_date)
            if (current_date - exported_date).total_seconds() > 60:
                continue  # The row has changed since the export.
            if "Feedback comments" in row:
                self.comments[participant] = row["Feedback comments"]
            grade = re.match(r"[\d.]+", row["Grade"])  # PHP stops at a comma.
            if grade and participant not in self.locked and float(grade[0]) <= self.max_points:
                self.grades[participant] = float(grade[0])


def _parse_date(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%A, %d %B %Y, %I:%M %p")
    except ValueError:
        return datetime(1970, 1, 1)
