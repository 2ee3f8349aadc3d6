"""Add a review to each submission whose typed id or term may not be its student's own."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from lecture_grader.model.keys import compute_identity_checksum
from lecture_grader.model.matching import match_results
from lecture_grader.model.results import (
    UNASSIGNED_PLATFORM,
    Answer,
    Fault,
    Result,
    ReviewKind,
    Student,
)
from lecture_grader.model.rosters import Roster, compute_name_key, normalize_id
from lecture_utils.course.errors import NOT_ANSWERED
from lecture_utils.course.student_random import normalize_student_id

_ADVICE = (
    "<p>Enter 0 once you have looked into it. To overrule a design, open it among the student's "
    "answers.</p>"
)


@dataclass
class _Identity:
    """What the download and the gradebooks establish about the author of one result.

    Attributes:
        typed_id: The id in the notebook, in canonical form.
        own_ids: The ids of the student, or of every known member of their group.
        team: The same text for all results of one shared submission.
        is_in_gradebook: Whether a gradebook with the kind of id that students type has their row.
        is_representative: Whether it is a Canvas group, of which only one member is known.
    """

    result: Result
    typed_id: str
    own_ids: set[str]
    team: str
    is_in_gradebook: bool = False
    is_representative: bool = False

    @property
    def is_established(self) -> bool:
        return self.typed_id in self.own_ids


@dataclass
class _Owners:
    """The owner of each known id.

    Attributes:
        labels: The owner's label, by id.
        submitter_ids: The ids of the students who are known to have a submission.
        download_ids: The ids that are known without a gradebook.
    """

    labels: dict[str, str] = field(default_factory=dict)
    submitter_ids: set[str] = field(default_factory=set)
    download_ids: set[str] = field(default_factory=set)


def resolve_canvas_ids(results: Sequence[Result], roster: Roster) -> list[Result]:
    """Return `results` with each Canvas id from `roster`. A file name may hold two candidates."""
    resolved_results = []
    for result, match in zip(results, match_results(results, roster), strict=True):
        if result.student.platform == "Canvas" and match.indexes:
            student = replace(result.student, id=roster.people[match.indexes[0]].id)
            result = replace(result, student=student)
        resolved_results.append(result)
    return resolved_results


def check_identities(
    results: Sequence[Result], term: str = "", rosters: Sequence[Roster] = ()
) -> list[Result]:
    """Return one assignment's `results`, each with an identity review only if it now needs one.

    Args:
        term: The term that the assignment was released for. By default, what most notebooks say.
        rosters: Those of every gradebook so far. `has_typed_ids` is set on each that has the ids
            of at least half of the notebooks.
    """
    identities, owners = _resolve_identities(results, rosters)
    personalized = [identity for identity in identities if identity.result.typed_id is not None]
    expected_term = term or _infer_term(identity.result for identity in personalized)
    # The platform may identify students by other ids than those that they were told to type.
    known_count = sum(identity.typed_id in owners.download_ids for identity in personalized)
    are_most_known = 2 * known_count > len(personalized)
    identities_by_typed_id = defaultdict(list)
    for identity in personalized:
        identities_by_typed_id[identity.result.typed_id].append(identity)

    reviewed_results = []
    for identity in identities:
        result = identity.result
        if result.typed_id is not None:
            same_id = identities_by_typed_id[result.typed_id]
            duplicates = [other for other in same_id if other.team != identity.team]
            id_reasons = list(_iter_id_problems(identity, duplicates, owners, are_most_known))
            result = _replace_review(result, id_reasons, expected_term)
        reviewed_results.append(result)
    return reviewed_results


def _infer_term(results: Iterable[Result]) -> str:
    """Return the most frequent term in `results`, or "" if there is none or a tie."""
    term_counts = Counter(result.term for result in results)
    max_count = max(term_counts.values(), default=0)
    terms = [term for term, count in term_counts.items() if count == max_count]
    return terms[0] if len(terms) == 1 else ""


def _replace_review(result: Result, id_reasons: list[str], expected_term: str) -> Result:
    """Return `result` without its earlier identity review, and with a new one if it needs one."""
    answers = [answer for answer in result.answers if answer.question != ReviewKind.IDENTITY]
    reasons = list(id_reasons)
    has_other_term = result.term != expected_term
    if has_other_term:
        contrast = f"not {expected_term!r}" if expected_term else "and other hand-ins name another"
        reasons.append(f"The notebook is for the term {result.term!r}, {contrast}.")
    if reasons:
        reason = " ".join(reasons)
        review = Answer(
            ReviewKind.IDENTITY,
            "The id",
            max_points=0,
            points=None,
            doubt=reason,
            text=reason,
            html=_ADVICE,
            work=compute_identity_checksum(result, bool(id_reasons) and has_other_term),
        )
        answers.append(review)
    return replace(result, answers=answers)


def _iter_id_problems(
    identity: _Identity, duplicates: Sequence[_Identity], owners: _Owners, are_most_known: bool
) -> Iterator[str]:
    """Yield each reason to review a typed id. `duplicates` are other teams' with the same id."""
    result = identity.result
    owner = owners.labels.get(identity.typed_id)
    if not result.typed_id:
        if any(answer.mistake != NOT_ANSWERED for answer in result.coding_answers):
            yield "No id is typed in the notebook, so its designs were tried on nobody's numbers."
        return
    if identity.is_established:
        duplicates = [other for other in duplicates if other.is_established]
    elif owner:
        may_be_member = identity.is_representative and identity.typed_id not in owners.submitter_ids
        if duplicates or not may_be_member:
            yield f"The id {result.typed_id!r} belongs to {owner}."
    elif identity.is_in_gradebook:
        yield f"The id {result.typed_id!r} is no student's in the gradebook."
    elif are_most_known and not duplicates:
        yield f"The id {result.typed_id!r} is not the platform's, though most students' are."
    if duplicates:
        labels = ", ".join(other.result.student.label for other in duplicates[:5])
        yield f"The id {result.typed_id!r} is also typed in the hand-in of {labels}."


def _resolve_identities(
    results: Sequence[Result], rosters: Sequence[Roster]
) -> tuple[list[_Identity], _Owners]:
    """Return the identity of each of `results`, in order, and the owners of all known ids."""
    identities = []
    owners = _Owners()
    for result in results:
        student = result.student
        own_ids = _expand_ids(student.platform, student.id, _list_download_ids(student))
        typed_id = _compute_id_key(result.typed_id or "")
        identities.append(_Identity(result, typed_id, own_ids, student.submitter_label))
        if student.platform != UNASSIGNED_PLATFORM:
            owners.labels |= dict.fromkeys(own_ids, student.label)
    owners.download_ids = set(owners.labels)
    for roster in rosters:
        _apply_roster(roster, identities, owners)
    team_ids: dict[str, set[str]] = defaultdict(set)
    for identity in identities:
        team_ids[identity.team] |= identity.own_ids
        if identity.result.fault != Fault.MISSING:
            owners.submitter_ids |= identity.own_ids
    for identity in identities:
        identity.own_ids = team_ids[identity.team]
    return identities, owners


def _apply_roster(roster: Roster, identities: Sequence[_Identity], owners: _Owners) -> None:
    """Add what one gradebook establishes to `identities` and `owners`."""
    ids_by_index = [
        _expand_ids(roster.platform, person.id, person.other_ids) for person in roster.people
    ]
    for person, ids in zip(roster.people, ids_by_index, strict=True):
        owners.labels |= dict.fromkeys(ids, person.label)
    known_ids = set().union(*ids_by_index)
    typed_ids = [identity.typed_id for identity in identities if identity.typed_id]
    known_count = sum(typed_id in known_ids for typed_id in typed_ids)
    if typed_ids and 2 * known_count >= len(typed_ids):
        roster.has_typed_ids = True
    matches = match_results([identity.result for identity in identities], roster)
    for identity, match in zip(identities, matches, strict=True):
        identity.is_representative |= match.is_representative
        if not match.indexes and (name_key := compute_name_key(identity.result.student.name)):
            # Nothing is uploaded without a match, so a row with the same name may be their own.
            for person, ids in zip(roster.people, ids_by_index, strict=True):
                if identity.typed_id in ids and compute_name_key(person.name) == name_key:
                    identity.own_ids.add(identity.typed_id)
        for index in match.indexes:
            identity.own_ids |= ids_by_index[index]
            identity.is_in_gradebook |= roster.has_typed_ids
            if identity.result.student.platform == "Moodle" and roster.people[index].group:
                identity.team = f"group {roster.people[index].group}"


def _list_download_ids(student: Student) -> list[str]:
    """Return the ids that a download gives besides `student.id`."""
    first_word = student.name.partition(" ")[0]
    has_number = student.platform == "Brightspace" and any(map(str.isdigit, first_word))
    return [student.email, student.label, first_word if has_number else ""]


def _expand_ids(platform: str, platform_id: str, other_ids: Iterable[str]) -> set[str]:
    """Return the key of each id, and of the part of each email address before the `@`."""
    # Moodle's number is a group's, or a participant's in one assignment. No student knows it.
    ids = other_ids if platform == "Moodle" else [platform_id, *other_ids]
    forms = [form for full_id in ids for form in (full_id, full_id.partition("@")[0])]
    return set(map(_compute_id_key, forms)) - {""}


def _compute_id_key(student_id: str) -> str:
    """Return an id in canonical form. Spreadsheets and students both drop leading zeros."""
    key = normalize_student_id(normalize_id(student_id))
    return key.lstrip("0") or key
