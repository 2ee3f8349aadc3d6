"""Each common error is named, by a message that says what the answer does wrong."""

from functools import cache

import numpy as np
import pytest
import scipy.linalg

from lecture_utils.course import cases, selfcheck
from lecture_utils.course.errors import COMMON_ERROR_MESSAGES, AnswerError
from support.students import ASSIGNMENTS, get_solution
from support.wrong_answers import BODY, WRONG_ANSWERS, Row

ASSIGNMENT_NUMBERS = {
    question.name: number
    for number, assignment in enumerate(ASSIGNMENTS, start=1)
    for question in assignment.questions
}
QUESTIONS = cases.load_examples()["questions"]


@cache
def get_error_kind(name: str, row: Row) -> str:
    """Return the self-check's message for the model solution with the edits in `row`."""
    source = get_solution(ASSIGNMENT_NUMBERS[name], name)
    for old, new in zip(row[1::2], row[2::2], strict=True):
        assert old == BODY or old in source
        signature = source.partition("\n")[0]
        source = f"{signature}\n    {new}" if old == BODY else source.replace(old, new)
    namespace = {"np": np, "scipy": scipy}
    exec(get_solution(4, "settled_moments"), namespace)  # Question 4.4 calls it.
    exec(source, namespace)
    with pytest.raises(AnswerError) as caught:
        selfcheck.check(name, namespace[name])
    return caught.value.kind


@pytest.mark.parametrize(
    ("name", "row"),
    [(name, row) for name, rows in WRONG_ANSWERS.items() for row in rows],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_wrong_answer_gets_the_message_for_its_error(name: str, row: Row) -> None:
    assert row[0] in get_error_kind(name, row)


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_message_is_triggered_by_a_wrong_answer(name: str) -> None:
    triggered = {get_error_kind(name, row) for row in WRONG_ANSWERS[name]}
    assert triggered == {message for message, _ in QUESTIONS[name]["wrong"]}


def test_every_message_has_the_answer_as_its_subject() -> None:
    messages = [message for examples in QUESTIONS.values() for message, _ in examples["wrong"]]
    subjects = "Your answer ", "Your function "
    assert [
        text
        for text in [*messages, *COMMON_ERROR_MESSAGES.values()]
        if not text.startswith(subjects)
    ] == []


def test_public_common_error_keys_exist() -> None:
    keys = "eps_side no_root count_from_zero no_correction power_outside no_return"
    keys += " no_one_minus_beta euclidean max_order in_place library"
    assert set(keys.split()) <= set(COMMON_ERROR_MESSAGES)
