"""Generate and verify `examples.json`, the test cases that the students' self-check reads."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lecture_utils.course import CourseError, cases, invocation
from lecture_utils.course.files import compute_sha256

from .source_notebooks import SourceNotebook


def compute_results_checksum(assignment: SourceNotebook) -> str:
    """Return the first part of the edition: a checksum of the expected results.

    The results are rounded, so that every machine computes the same checksum.
    """
    rounded_results = {}
    for name, examples in assignment.examples.items():
        rounded_results[name] = [
            f"{entry:.4g}"
            for result in examples["right"]
            for entry in np.ravel(result).round(5) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        ]
    return compute_sha256(repr(rounded_results))[:8]


def write_examples(assignments: Sequence[SourceNotebook]) -> None:
    """Regenerate the package's `examples.json`, with one line for each question."""
    questions = [item for assignment in assignments for item in assignment.examples.items()]
    if len(dict(questions)) < len(questions):
        raise CourseError("two questions have the same name")
    lines = ",\n".join(
        f'"{name}": {invocation.encode_json(examples)}' for name, examples in questions
    )
    editions = invocation.encode_json(list(map(compute_results_checksum, assignments)))
    text = f'{{"editions": {editions}, "questions": {{\n{lines}\n}}}}\n'
    cases.EXAMPLES_PATH.write_text(text, encoding="utf-8")


def verify_examples(assignments: Iterable[SourceNotebook], path: Path) -> None:
    """Raise `CourseError` if an assignment fails its own tests, or differs from the file `path`."""
    stored = invocation.decode_json(path.read_bytes())
    for assignment in assignments:
        is_listed = compute_results_checksum(assignment) in stored.get("editions", ())
        if not is_listed or not _is_stored(assignment.examples, stored["questions"]):
            raise CourseError(
                f"{assignment.path.name} has changed since {path} was made. "
                "In that copy of the course, run: make notebooks"
            )


def _is_stored(value: Any, stored: Any) -> bool:
    """Compare recursively, within tolerance. A dictionary in `stored` may have additional keys."""
    if isinstance(value, dict):
        return isinstance(stored, dict) and all(
            _is_stored(item, stored.get(key)) for key, item in value.items()
        )
    if isinstance(value, list):
        return (
            isinstance(stored, list)
            and len(value) == len(stored)
            and all(map(_is_stored, value, stored))
        )
    if isinstance(value, str):
        return bool(value == stored)
    return cases.is_close(value, stored)
