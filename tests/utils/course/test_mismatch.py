"""A failed case is shown with its input, the expected result and the actual one."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from lecture_utils.course import cases, mismatch, selfcheck
from lecture_utils.course.errors import AnswerError, InconclusiveError
from support.students import ASSIGNMENTS, get_solution

FUNCTION_QUESTIONS = [
    (number, question.name)
    for number, assignment in enumerate(ASSIGNMENTS, start=1)
    for question in assignment.questions
    if "selfcheck.check(" in (question.test or "")
]


def capture_error(check: Callable[..., object], *arguments: Any, **keywords: Any) -> AnswerError:
    with pytest.raises(AnswerError) as caught:
        check(*arguments, **keywords)
    return caught.value


def load_solution(number: int, name: str) -> Any:
    namespace = {"np": np}
    exec(get_solution(4, "settled_moments"), namespace)  # Question 4.4 calls it.
    exec(get_solution(number, name), namespace)
    return namespace[name]


def test_the_first_failing_case_is_shown() -> None:
    (k,), _ = selfcheck.example("safe_leak", 3)
    error = capture_error(selfcheck.check, "safe_leak", lambda x: 7 if x == k else 1 - 1 / x)
    assert str(error) == (
        "Your answer gives a wrong result. The check does not recognise the mistake. "
        "It fails 1 of 16 cases.\nCase 3 is safe_leak(k=167).\nExpected 0.994012, got 7.\n"
        'selfcheck.example("safe_leak", 3) returns the exact input and expected result.'
    )


@pytest.mark.parametrize(("number", "name"), FUNCTION_QUESTIONS)
def test_the_input_has_the_parameter_names_of_the_question(number: int, name: str) -> None:
    solution = load_solution(number, name)
    error = capture_error(selfcheck.check, name, lambda *arguments: solution(*arguments) + 0.123)
    assert re.findall(r"(\w+)=", error.detail) == list(inspect.signature(solution).parameters)
    assert len(error.detail) < 1000


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (lambda k: 7, lambda k: 8, "Expected 0.994118, got 7."),
        (lambda k: np.nan, lambda k: -np.inf, "Expected 0.994118, got nan."),
        (
            lambda k: [1, 2],
            lambda k: np.eye(9),
            "Expected the single number 0.994118, "
            "got an array of shape (2,) with the entries [1, 2].",
        ),
        (lambda k: [][k], lambda k: ()[k], "The error is: list index out of range"),
    ],
)
def test_values_are_in_the_detail_and_not_in_the_kind(
    first: Callable[[int], Any], second: Callable[[int], Any], expected: str
) -> None:
    error, other = (capture_error(selfcheck.check, "safe_leak", f) for f in (first, second))
    assert f"Case 1 is safe_leak(k=170).\n{expected}" in error.detail
    assert error.kind == other.kind and error.detail != other.detail


def test_no_hidden_case_is_shown() -> None:
    visible_inputs = {np.random.default_rng(seed).random() for seed in cases.VISIBLE_SEEDS}
    error = capture_error(
        selfcheck.compare,
        "identity",
        lambda x: x if x in visible_inputs else 1 / int(x > 0.5),
        lambda x, slip: x,
        lambda rng: [rng.random()],
    )
    assert isinstance(error, InconclusiveError) and not re.search(r"\d", str(error))


def test_a_reference_without_parameter_names_gives_a_positional_call() -> None:
    def compute_sum(*terms: float, slip: str | None) -> float:
        return sum(terms)

    error = capture_error(selfcheck.compare, "add", max, compute_sum, lambda rng: (1, 2.5))
    assert "Case 1 is add(1, 2.5).\nExpected 3.5, got 2.5." in error.detail


@pytest.mark.parametrize(
    ("actual", "expected", "text"),
    [
        (9.000012, 9.0, "Expected 9, got 9.00001."),
        (0.1000004, 0.1000001, "Expected 0.1000001, got 0.1000004."),
        (
            [[0.5], [0.1000004]],
            [0.5, 0.1000001],
            "Expected [0.5, 0.1000001], got [0.5, 0.1000004]. "
            "The first entry that differs is at index [1].",
        ),
        (
            [5, np.inf],
            [1, 2],
            "Expected [1, 2], got [5, inf]. The first entry that is not finite is at index [1].",
        ),
        (
            np.diag([1, 1, 2.5, 3]),
            np.eye(4),
            "The first entry that differs is at index [2, 2]: expected 1, got 2.5.",
        ),
        (
            np.ones((7, 2)),
            np.ones((2, 7)),
            "Expected an array of shape (2, 7), got an array of shape (7, 2).",
        ),
        ([], 1.5, "Expected the single number 1.5, got an array of shape (0,)."),
    ],
)
def test_format_difference_shows_the_differing_digits(
    actual: Any, expected: Any, text: str
) -> None:
    assert mismatch.format_difference(np.array(actual, float), np.array(expected, float)) == text


def test_an_input_is_compact_and_never_rounded_to_an_integer() -> None:
    arguments = [1 - 1e-7, 10**7 + 1, np.ones((5, 3)), [[1], [1, 2]], True]
    assert mismatch.format_call("f", "abcde", arguments) == (
        "f(a=0.9999999, b=10000001, c=<array of shape (5, 3)>, d=<2 items>, e=True)"
    )
    assert len(mismatch.format_call("f", [], [np.full(12, np.pi)] * 100)) < 510


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (
            lambda: selfcheck.goal(False, "every entry is positive", "-1"),
            'Your answer does not meet the requirement "every entry is positive". '
            "Result for your answer: -1.",
        ),
        (
            lambda: selfcheck.target(1.0000002, 1, "the level", within=1e-7),
            "Your answer misses the target for the level. "
            "Expected 1 to within 1e-05%, got 1.0000002.",
        ),
        (
            lambda: selfcheck.target(np.nan, 2, "the level"),
            "Your answer misses the target for the level. Expected 2 to within 0.2%, got nan. "
            "Look for an overflow or a division by zero.",
        ),
        (
            lambda: selfcheck.table([0, -1.00000001], 2, bound=1),
            "Your answer has an entry that exceeds the question's limit. "
            "The limit is 1 in absolute value. The entry at index [1] is -1.00000001.",
        ),
        (
            lambda: selfcheck.table([0, np.nan], 2),
            "Your answer has an entry that is not finite. The entry at index [1] is nan.",
        ),
    ],
)
def test_a_failed_design_reports_the_violated_requirement(
    check: Callable[[], object], expected: str
) -> None:
    assert str(capture_error(check)) == expected


@pytest.mark.parametrize(
    ("divisor", "expected"),
    [
        (-2, "Your rule returns a negative A. In round 2, m is 5 and A is -2."),
        (np.inf, "that is not finite. In round 2, m is 5 and A is inf."),
    ],
)
def test_an_invalid_rule_is_shown_with_its_round(divisor: float, expected: str) -> None:
    class Rule:
        def start(self, w: Any) -> None:
            return None

        def update(self, state: None, g: Any, k: int) -> tuple[None, Any, float]:
            return state, g, divisor if k == 2 else 1

    assert expected in str(capture_error(selfcheck.directions, Rule, np.array([4.0, 5, 6])))
