"""The key that ties a row of `marks.csv` to one student's work on one question.

It hashes no message of the grader and no text of the source notebook, so rewording either detaches
no mark. The question's points are in the row's `max_points`, so a change to them causes a review.
"""

import json
from functools import lru_cache

from lecture_grader.parsing.notebooks import remove_whitespace
from lecture_utils.course.files import compute_sha256

from .results import Answer, Result


@lru_cache(maxsize=2**16)  # The marking screen requests every key at each reload.
def compute_key(owner: str, assignment: str, question: str, work: str) -> str:
    """Return a key. It starts with a letter, so that no spreadsheet parses it as a number."""
    return f"k{compute_sha256(json.dumps([owner, assignment, question, work]))[:12]}"


def compute_answer_key(result: Result, answer: Answer, owner: str = "") -> str:
    """Return the key of `answer` for `owner`, who is by default the student.

    An answer from format version 2 has no `work` until it is graded again, and keeps its key.
    """
    work = answer.work or remove_whitespace(answer.text)
    return compute_key(owner or result.student.label, result.assignment, answer.question, work)


def compute_identity_checksum(result: Result, covers_id_and_term: bool) -> str:
    """Return the `work` of the review of a notebook's typed id, its term, or both.

    `covers_id_and_term` is hashed, so that accepting one of the two does not accept both.
    """
    return compute_sha256(json.dumps([result.typed_id, result.term, covers_id_and_term]))
