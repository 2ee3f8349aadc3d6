"""Generate the test cases of a function question, and check a student's function on them."""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from lecture_utils.array_types import Array

from . import invocation, mismatch
from .errors import COMMON_ERROR_MESSAGES, AnswerError, InconclusiveError

EXAMPLES_PATH = Path(__file__).with_name("examples.json")
# The self-check and the grade use the same cases. The hidden ones only detect a lookup table.
VISIBLE_SEEDS = [*range(4), *range(100, 112)]
HIDDEN_SEEDS = range(200, 212)
WRONG_SHAPE = "Your answer has the wrong shape."

type Reference = Callable[..., Any]
type CaseGenerator = Callable[[np.random.Generator], Sequence[Any]]


class Examples(TypedDict):
    """The cases of one question, as `examples.json` stores them.

    Attributes:
        parameters: The names of the function's parameters.
        arguments: The arguments of each case.
        right: The expected result of each case.
        wrong: For each known error, the pair of its message and its result on each case.
    """

    parameters: list[str]
    arguments: list[list[Any]]
    right: list[Array]
    wrong: Iterable[list[Any]]


@cache
def load_examples() -> Any:
    """Return `examples.json`: a list of "editions", and the `Examples` of the "questions"."""
    return invocation.decode_json(EXAMPLES_PATH.read_bytes())


def make_examples(seeds: Iterable[int], reference: Reference, make_case: CaseGenerator) -> Examples:
    """Return a case for each seed, with its expected result and no known errors."""
    arguments = [list(make_case(np.random.default_rng(seed))) for seed in seeds]
    parameters = [
        parameter.name
        for parameter in inspect.signature(reference).parameters.values()
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD and parameter.name != "slip"
    ]
    return {
        "parameters": parameters,
        "arguments": arguments,
        "right": _compute_results(reference, arguments, None),
        "wrong": [],
    }


def iter_known_errors(
    reference: Reference,
    arguments: list[list[Any]],
    common_error_keys: Iterable[str],
    custom_messages: Mapping[str, str],
) -> Iterator[list[Any]]:
    """Yield the message of each known error, paired with its results for `arguments`."""
    messages = {key: COMMON_ERROR_MESSAGES[key] for key in common_error_keys}
    for key, message in (messages | dict(custom_messages)).items():
        yield [message, _compute_results(reference, arguments, key)]


def _compute_results(
    reference: Reference, arguments: list[list[Any]], error_key: str | None
) -> list[Array]:
    with np.errstate(all="ignore"):
        return [np.array(reference(*case, slip=error_key), dtype=float) for case in arguments]


def is_close(actual: Any, expected: Any) -> bool:
    """Return True if the squeezed shapes are equal, and `mismatch.match_entries` is all True."""
    actual, expected = np.squeeze(actual), np.squeeze(expected)
    return actual.shape == expected.shape and bool(mismatch.match_entries(actual, expected).all())


def check_examples(name: str, function: Any, examples: Examples) -> None:
    """Raise `AnswerError` with a known error's message, or else with the first failed case."""
    case_count = len(examples["arguments"])
    calls = [_run_case(name, function, examples, index) for index in range(case_count)]
    failed_indexes = [
        index
        for index, call in enumerate(calls)
        if not is_close(call.value, examples["right"][index])
    ]
    if not failed_indexes:
        return
    _raise_known_error(calls, examples)

    index = failed_indexes[0]
    actual, expected = calls[index].value, examples["right"][index]
    if not np.isfinite(actual).all():
        cause = calls[index].float_error
        kind = f"Your answer is not finite: {cause}." if cause else "Your answer is not finite."
    elif np.squeeze(actual).shape != np.squeeze(expected).shape:
        kind = WRONG_SHAPE
    else:
        kind = "Your answer gives a wrong result. The check does not recognise the mistake."
    raise AnswerError(
        kind,
        f"It fails {len(failed_indexes)} of {case_count} cases.\n"
        f"{_format_case(name, examples, index)}\n{mismatch.format_difference(actual, expected)}\n"
        f'selfcheck.example("{name}", {index + 1}) returns the exact input and expected result.',
    )


def check_hidden_cases(function: Any, reference: Reference, make_case: CaseGenerator) -> None:
    """Raise `InconclusiveError` if `function` fails over half of the hidden cases."""
    examples = make_examples(HIDDEN_SEEDS, reference, make_case)
    pass_count = 0
    for arguments, expected in zip(examples["arguments"], examples["right"], strict=True):
        with contextlib.suppress(AnswerError):
            pass_count += is_close(invocation.call_function(function, arguments).value, expected)
    if pass_count < len(HIDDEN_SEEDS) / 2:
        raise InconclusiveError(
            "Your answer is right on the self-check's cases, but wrong on most others like them."
        )


def _raise_known_error(calls: Sequence[invocation.CallResult], examples: Examples) -> None:
    """Raise `AnswerError` for the first known error that explains all of `calls`, if any does."""
    values = [call.value for call in calls]
    counts_from_zero = all(call.counter_was_zero for call in calls)
    for message, wrong_values in examples["wrong"]:
        # Many errors give NaN, so a match counts only if it includes a finite number.
        is_match = all(map(is_close, values, wrong_values))
        if is_match and any(np.isfinite(value).any() for value in wrong_values):
            raise AnswerError(message)
        if counts_from_zero and message == COMMON_ERROR_MESSAGES["count_from_zero"]:
            raise AnswerError(message)


def _run_case(name: str, function: Any, examples: Examples, index: int) -> invocation.CallResult:
    """Call `function` on one case. If it raises an exception, add the input to the error."""
    try:
        return invocation.call_function(function, examples["arguments"][index])
    except InconclusiveError:
        raise
    except AnswerError as error:
        if not error.kind.startswith(invocation.RAISED_PREFIX):
            raise
        detail = _format_case(name, examples, index)
        if error.detail:
            detail += f"\nThe error is: {error.detail}"
        raise AnswerError(error.kind, detail) from error.__cause__


def _format_case(name: str, examples: Examples, index: int) -> str:
    call = mismatch.format_call(name, examples["parameters"], examples["arguments"][index])
    return f"Case {index + 1} is {call}."
