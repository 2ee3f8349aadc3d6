"""Match results to gradebook rows. A match by id is accepted only if the name or group agrees."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from .results import UNASSIGNED_PLATFORM, Result
from .rosters import Roster, compute_name_key, normalize_id, normalize_text

# The ids in these platforms' downloads are valid only in the same platform's gradebook.
_PLATFORMS_WITH_INTERNAL_IDS = ("Canvas", "Moodle", "Brightspace")
# These importers find a row by a username or student number, which may have leading zeros.
_PLATFORMS_WITH_ZERO_PADDED_IDS = ("Blackboard", "Brightspace")
_CANVAS_ANONYMOUS_ID_PREFIX = "anon_"
_NO_ROW_MESSAGE = "no row has their id"
_MULTIPLE_ROWS_MESSAGE = "another student has the same name or id"
_DROPPED_ZEROS_TEMPLATE = (
    "the gradebook has their id as {row_id}, so a spreadsheet may have dropped its leading zeros. "
    "Use the export as it was downloaded"
)


@dataclass(frozen=True)
class Match:
    """The gradebook rows that receive one result's score.

    Attributes:
        indexes: The rows' indexes in `Roster.people`. A Moodle group has several.
        problem: The reason that `indexes` is empty, or "".
        is_representative: Whether the row represents a Canvas group, whose other members are
            unknown.
    """

    indexes: list[int] = field(default_factory=list)
    problem: str = ""
    is_representative: bool = False


def is_compatible(platform: str, roster: Roster) -> bool:
    """Return True if the ids in a download from `platform` can be looked up in `roster`."""
    return platform == roster.platform or platform not in _PLATFORMS_WITH_INTERNAL_IDS


def match_results(results: Sequence[Result], roster: Roster) -> list[Match]:
    """Return a match for each of one assignment's `results`. Two may match the same row."""
    matcher = _Matcher(results, roster)
    return [matcher.match_result(result) for result in results]


class _Matcher:
    """Lookup tables for one roster, and the matching rule for each platform's download."""

    def __init__(self, results: Sequence[Result], roster: Roster) -> None:
        self._roster = roster
        self._people = roster.people
        self._indexes_by_id: dict[str, list[int]] = defaultdict(list)
        self._indexes_by_other_id: dict[str, list[int]] = defaultdict(list)
        self._indexes_by_name: dict[str, list[int]] = defaultdict(list)
        self._indexes_by_group: dict[str, list[int]] = defaultdict(list)
        for index, person in enumerate(self._people):
            self._indexes_by_id[person.id].append(index)
            self._indexes_by_name[normalize_text(person.name)].append(index)
            for other_id in person.other_ids:
                self._indexes_by_other_id[other_id].append(index)
            if person.group:
                self._indexes_by_group[_normalize_group_name(person.group)].append(index)
        self._name_keys = {compute_name_key(person.name) for person in self._people} - {""}

        canvas_names = [
            _get_canvas_name(result) for result in results if result.student.platform == "Canvas"
        ]
        self._canvas_name_counts = Counter(canvas_names)
        # Canvas's export lists no groups, so infer them: most file names have no student's name.
        unknown_name_count = sum(not self._is_roster_name(name) for name in canvas_names)
        self._is_canvas_group_assignment = 2 * unknown_name_count > len(canvas_names)

    def match_result(self, result: Result) -> Match:
        platform = result.student.platform
        if platform == UNASSIGNED_PLATFORM or not is_compatible(platform, self._roster):
            return Match(problem=_NO_ROW_MESSAGE)
        if platform == "Canvas":
            return self._match_canvas(result)
        if platform == "Moodle":
            return self._match_moodle(result)
        if platform == "Brightspace":
            return self._match_brightspace(result)
        return self._match_any_id(result)

    def _match_canvas(self, result: Result) -> Match:
        name = _get_canvas_name(result)
        user_ids = _list_canvas_ids(result)
        indexes = [index for user_id in user_ids for index in self._indexes_by_id[user_id]]
        if not indexes:
            if result.student.id.startswith(_CANVAS_ANONYMOUS_ID_PREFIX):
                return Match(problem="an anonymous download has no ids")
            return Match(problem=_NO_ROW_MESSAGE)
        if len({self._people[index].id for index in indexes}) < len(indexes):
            return Match(problem=_MULTIPLE_ROWS_MESSAGE)
        for index in self._indexes_by_id[user_ids[0]]:
            if self._has_name(index, name):
                return Match([index])
        if self._is_roster_name(name):
            return self._reject_name(indexes[0])
        return self._match_canvas_group(result, user_ids, indexes)

    def _match_canvas_group(self, result: Result, user_ids: list[str], indexes: list[int]) -> Match:
        """Match a group's file, whose name has the group's name and one member's id.

        Args:
            user_ids: The one or two candidates for that id.
            indexes: The rows that have one of `user_ids`.
        """
        is_shared_name = self._canvas_name_counts[_get_canvas_name(result)] > 1
        if len(user_ids) > 1 and is_shared_name and self._is_canvas_group_assignment:
            # With both team_1 and team_2 present, the first number is part of the group's name.
            indexes = self._indexes_by_id[user_ids[1]]
        confirmed_indexes = [index for index in indexes if self._has_typed_id(index, result)]
        if confirmed_indexes:
            indexes = confirmed_indexes
        elif not self._is_canvas_group_assignment:
            return self._reject_name(indexes[0])
        if not indexes:
            return Match(problem=_NO_ROW_MESSAGE)
        if len(indexes) > 1:
            first_id, second_id = user_ids
            return Match(problem=f"the file name may be that of user {first_id} or {second_id}")
        return Match(indexes, is_representative=True)

    def _match_moodle(self, result: Result) -> Match:
        student = result.student
        # Since Moodle 4.1, a group's directory has the group's name and the group's id.
        if member_indexes := self._indexes_by_group.get(_normalize_group_name(student.name)):
            if len({self._people[index].group for index in member_indexes}) > 1:
                return Match(problem="two groups have this name")
            return Match(member_indexes)

        indexes = self._indexes_by_id[student.id]
        if not indexes:
            return Match(problem="no row has their id or their group's name")
        if len(indexes) > 1:
            return Match(problem=_MULTIPLE_ROWS_MESSAGE)
        person = self._people[indexes[0]]
        # Before 4.1, each member's directory has the group's name before the member's.
        accepted_keys = {
            compute_name_key(prefix + name)
            for prefix in ("", person.group)
            for name in (person.name, person.anonymous_name)
        }
        if compute_name_key(student.name) in accepted_keys - {""}:
            return Match(indexes)
        if person.group:
            return Match(problem="no row has their group's name")
        return self._verify_name(indexes[0], result)

    def _match_brightspace(self, result: Result) -> Match:
        name = normalize_text(result.student.name)
        last_name, _, first_name = name.partition(", ")
        indexes = (
            self._indexes_by_name[name]
            or self._indexes_by_name[f"{first_name} {last_name}"]
            or self._find_by_id_and_name(name)
        )
        if not indexes:
            return Match(
                problem="no row has their First Name and Last Name, or their number and name"
            )
        if len(indexes) > 1:
            return Match(problem=_MULTIPLE_ROWS_MESSAGE)
        return self._detect_dropped_zeros(indexes[0], result) or Match(indexes)

    def _find_by_id_and_name(self, text: str) -> list[int]:
        """Return the rows for `text`: a student number or username, then all or part of a name.

        Some Brightspace sites name a student's directory in this way.
        """
        student_id, *name_words = text.replace(",", " ").split() or [""]
        id_has_digit = any(map(str.isdigit, student_id))
        indexes = []
        for index in self._indexes_by_other_id[student_id]:
            row_words = normalize_text(self._people[index].name).split()
            is_full_name = sorted(name_words) == sorted(row_words)
            is_partial_name = id_has_digit and set(name_words) <= set(row_words)
            if is_full_name or is_partial_name or not row_words:
                indexes.append(index)
        return indexes

    def _match_any_id(self, result: Result) -> Match:
        """Match by login, student number or email address, in any platform's gradebook."""
        student = result.student
        student_id = normalize_id(student.id)
        email = normalize_id(student.email)
        indexes = {*self._indexes_by_other_id[student_id], *self._indexes_by_other_id[email]}
        if self._roster.platform == "Canvas" and student.platform == "Folders":
            indexes.update(self._indexes_by_id[student_id])
        if not indexes:
            unpadded_id = student_id.lstrip("0")
            if self._indexes_by_other_id[unpadded_id]:
                return Match(problem=_DROPPED_ZEROS_TEMPLATE.format(row_id=unpadded_id))
            return Match(problem=_NO_ROW_MESSAGE)
        if len(indexes) > 1:
            return Match(problem=_MULTIPLE_ROWS_MESSAGE)

        [index] = indexes
        person = self._people[index]
        if person.id != student_id and (rejection := self._detect_dropped_zeros(index, result)):
            return rejection
        if not student.name or email in person.other_ids:
            return Match([index])
        return self._verify_name(index, result)

    def _verify_name(self, index: int, result: Result) -> Match:
        """Accept row `index` if it has the student's name or, after a name change, the typed id."""
        name = result.student.name
        if self._has_name(index, name):
            return Match([index])
        if not self._is_roster_name(name) and self._has_typed_id(index, result):
            return Match([index])
        return self._reject_name(index)

    def _reject_name(self, index: int) -> Match:
        name = self._people[index].label
        return Match(problem=f"the row with their id has another name, {name!r}")

    def _detect_dropped_zeros(self, index: int, result: Result) -> Match | None:
        """Return a failed match if the id in row `index` is the student's without leading zeros."""
        if self._roster.platform not in _PLATFORMS_WITH_ZERO_PADDED_IDS:
            return None
        row_id = self._people[index].id
        for student_id in (result.typed_id or "", result.student.id):
            if student_id != row_id and student_id.lstrip("0") == row_id:
                return Match(problem=_DROPPED_ZEROS_TEMPLATE.format(row_id=row_id))
        return None

    def _is_roster_name(self, name: str) -> bool:
        return compute_name_key(name) in self._name_keys

    def _has_name(self, index: int, name: str) -> bool:
        return compute_name_key(name) == compute_name_key(self._people[index].name)

    def _has_typed_id(self, index: int, result: Result) -> bool:
        return normalize_id(result.typed_id or "") in self._people[index].other_ids


def _get_canvas_name(result: Result) -> str:
    """Return the name in a Canvas file name: `Student.label` without its final number."""
    return result.student.label.rpartition("_")[0]


def _list_canvas_ids(result: Result) -> list[str]:
    """Return the one or two numbers in a Canvas file name that may be the user id.

    `team_1_4321_98_work.ipynb` is `work.ipynb` of the group `team_1` and user 4321, or else
    `98_work.ipynb` of user 1.
    """
    student = result.student
    file_name = result.folder or result.file.rpartition("/")[2]
    pattern = rf"{re.escape(student.label)}_(?P<user_id>\d+)_(\d+_.+|text\.html|link\.html)"
    match = re.fullmatch(pattern, file_name)
    if match and not student.id.startswith(_CANVAS_ANONYMOUS_ID_PREFIX):
        return [student.label.rpartition("_")[2], match["user_id"]]
    return [student.id]


def _normalize_group_name(name: str) -> str:
    """Return `name` without the characters that Moodle removes from a file name."""
    return re.sub(r"""&?amp;|[\s_&<>"`|':\\/]""", "", normalize_text(name))
