"""Notebooks that are already released must still match the source notebooks."""

import pytest

from lecture_grader.authoring.release import build_student_notebook
from support.students import ASSIGNMENTS

# A change to one of these makes each released copy of that assignment "another edition".
EDITIONS = [
    "4efb99b3-cc316e",
    "2ac2c525-40a7a2",
    "00482737-23bb16",
    "e6c99a2e-2cf834",
    "182bcf4e-41ee14",
    "f09d049a-9e4bf4",
]


@pytest.mark.parametrize(("index", "expected"), list(enumerate(EDITIONS)))
def test_the_edition_is_unchanged(index: int, expected: str) -> None:
    assert f'edition="{expected}"' in build_student_notebook(ASSIGNMENTS[index]).cells[1].source
