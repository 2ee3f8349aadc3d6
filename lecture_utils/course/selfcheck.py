"""The functions that an assignment's cells call to check a student's answers.

A function question calls `check`, and `compare` in its hidden tests. A design question, whose
answer is data, validates it with `table`, tests it with `goal`, `target` or `false_line`, and ends
with `passed`. A failed check raises `AnswerError`, whose message is the student's feedback.
"""

# Released notebooks call these functions, and an edition's checksum covers the calls. Renaming a
# function therefore makes every released copy of an assignment "another edition".

import builtins
import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.proofs import Claim, check_proof
from lecture_utils.runs import Run

from . import cases, invocation, mismatch
from .errors import NOT_ANSWERED, AnswerError
from .student_random import StudentRandom, normalize_student_id

_MISSING_ID = (
    "Your notebook has no student id. "
    "Type your id between the quotes near the top, and run that cell and the next again."
)


@dataclass
class _NotebookState:
    """What `begin` and `keep` have recorded. A source notebook and the grader call neither.

    Attributes:
        results_checksum: The part of the edition that `examples.json` must list.
        variables: The notebook's `globals()`.
        protected_values: The original value of each name that the checks depend on.
    """

    results_checksum: str | None = None
    variables: dict[str, Any] = field(default_factory=dict)
    protected_values: dict[str, Any] = field(default_factory=dict)


_notebook = _NotebookState()


def begin(variables: dict[str, Any], edition: str, uses: str) -> None:
    """Initialize the checks. `lecture-utils release` adds this call to the first setup cell.

    Args:
        variables: The notebook's `globals()`.
        edition: The checksums of the expected results and of the given code, joined by "-".
        uses: The names to pass to `keep`.

    Raises:
        AnswerError: If the installed package has no examples for `edition`.
    """
    _notebook.results_checksum = edition.partition("-")[0]
    _notebook.variables = variables
    keep(uses)
    _verify_edition()


def keep(uses: str) -> None:
    """Record the values of the space-separated names in `uses`, so that `ready` detects a change.

    `lecture-utils release` adds this call to each setup cell after the first.
    """
    for name in uses.split():
        value = (vars(builtins) | _notebook.variables)[name]
        if isinstance(value, np.ndarray):  # An array can also be modified in place.
            value = copy.copy(value)
        _notebook.protected_values[name] = value


def _verify_edition() -> None:
    checksum = _notebook.results_checksum
    if checksum is not None and checksum not in cases.load_examples()["editions"]:
        raise AnswerError(
            "This notebook and the installed lecture_utils are of different editions.",
            "Upgrade to the package that came with the notebook, and restart the kernel.",
        )


def numbers(student_id: object, term: str, draw: Callable[[StudentRandom], dict[str, Any]]) -> Any:
    """Return one student's parameters for the design questions, as attributes of a namespace.

    Call it in a setup cell below the one that sets `student_id`.

    Args:
        student_id: The notebook's `student_id`. Whitespace and letter case are ignored.
        term: The notebook's `TERM`, which `lecture-utils release --term` sets.
        draw: A function from a `StudentRandom` to the parameters by name.

    Raises:
        AnswerError: If `student_id` is empty.

    >>> mine = numbers("123", "autumn", lambda dice: {"level": dice.number(0, 1)})
    >>> mine.level
    0.0141
    """
    if not normalize_student_id(student_id):
        raise AnswerError(_MISSING_ID)
    return SimpleNamespace(**draw(StudentRandom(student_id, term)))


def ready() -> None:
    """Check a design question's preconditions. Call it before using the student's parameters.

    Raises:
        AnswerError: If `student_id` is empty, or if the student's code has changed a name that a
            setup cell defines and the checks use.
    """
    variables = _notebook.variables
    if "student_id" in variables and not normalize_student_id(variables["student_id"]):
        raise AnswerError(_MISSING_ID)
    for name, original in _notebook.protected_values.items():
        current: Any = variables.get(name, vars(builtins).get(name))
        if isinstance(original, np.ndarray):
            is_unchanged = np.array_equal(current, original)
        else:
            is_unchanged = current is original
        if not is_unchanged:
            raise AnswerError(
                f"Your code has changed `{name}`, which the checks need.",
                "Give your variable another name, then restart the kernel and run all cells.",
            )


def check(name: str, function: Any) -> None:
    """Test a function on the 16 cases that it is graded on, and call `passed` if it is right.

    This is the visible test of a function question. `make notebooks` stores its cases in the
    package, from the `compare` call in the same cell.

    Args:
        name: The question's name, which is the nbgrader id of its answer cell.
        function: The student's function.

    Raises:
        AnswerError: With the message of a known error, or else with the first failed case.
    """
    _verify_edition()
    cases.check_examples(name, function, cases.load_examples()["questions"][name])
    passed(name)


def compare(
    name: str,
    function: Any,
    reference: Callable[..., Any],
    case: Callable[[np.random.Generator], Sequence[Any]],
    slips: Iterable[str] = (),
    **custom_messages: str,
) -> None:
    """Compare a function with a reference solution. This is a function question's hidden test.

    The function must match on all 16 visible cases, with rtol=1e-6 and atol=1e-7, and on half of
    12 hidden ones. It may not modify its arguments, or call lecture_utils, torch, optax or keras.

    Args:
        name: The question's name, as passed to `check`.
        function: The student's function.
        reference: A solution with the question's parameters and one more, `slip`. It returns the
            right result for `slip=None`, and makes a known error when `slip` is that error's key.
            Its parameter names label the input of a failed case.
        case: A function from a NumPy generator to one case's arguments: numbers or arrays.
        slips: The keys of `errors.COMMON_ERROR_MESSAGES` that `reference` implements.
        custom_messages: The keys and messages of errors that are specific to this question. Start
            each message with "Your answer".

    Raises:
        AnswerError: As `check` does.
        InconclusiveError: If only the hidden cases fail, which sends the answer to manual review.

    >>> def reference(G, slip):
    ...     return G if slip == "no_root" else np.sqrt(G)
    >>> compare("root", np.sqrt, reference, lambda rng: [rng.random(3)], ["no_root"])
    """
    examples = cases.make_examples(cases.VISIBLE_SEEDS, reference, case)
    # The iterator is lazy, so the known errors cost nothing for a right answer.
    examples["wrong"] = cases.iter_known_errors(
        reference, examples["arguments"], slips, custom_messages
    )
    cases.check_examples(name, function, examples)
    cases.check_hidden_cases(function, reference, case)


def example(name: str, number: int = 1) -> tuple[list[Any], Array]:
    """Return copies of the arguments and the expected result of a case, for a student to debug.

    Args:
        name: The name of a function question.
        number: The case's number in the message of `check`, from 1 to 16.
    """
    questions = cases.load_examples()["questions"]
    case_count = len(cases.VISIBLE_SEEDS)
    if name not in questions or number not in range(1, case_count + 1):
        raise ValueError(
            f"give the name of a function that is asked for, and a case from 1 to {case_count}"
        )
    examples = copy.deepcopy(questions[name])
    return examples["arguments"][number - 1], examples["right"][number - 1]


def passed(name: str) -> None:
    """Print that the answer to the question `name` is right. End a design's check with this call.

    The grader looks for the line in the saved notebook. If it is there and the answer fails the
    grader's test, the answer goes to manual review.
    """
    print(f"✓ {name} is right.")


def table(answer: Any, *shape: int | range, bound: float = np.inf) -> Array:
    """Call `ready`, then validate a design and return it as an array of floats.

    Args:
        answer: The student's value. None means that the question is not answered.
        shape: For each axis, its length or the range of its allowed lengths.
        bound: The largest allowed absolute value of an entry.

    Raises:
        AnswerError: If the shape is wrong, or an entry is not finite or exceeds `bound`.

    >>> table([1, -2, 3], range(1, 6), bound=10)
    array([ 1., -2.,  3.])
    """
    ready()
    if answer is None:
        raise AnswerError(NOT_ANSWERED)
    array = invocation.as_array(answer)
    _check_shape(array, shape)
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        detail = f"The entry at index {index} is {array[*index]}."
        raise AnswerError("Your answer has an entry that is not finite.", detail)
    if (np.abs(array) > bound).any():
        index = np.argwhere(np.abs(array) > bound)[0].tolist()
        digits = mismatch.count_digits(abs(array[*index]), bound)
        entry = mismatch.format_value(array[*index], digits)
        detail = f"The limit is {bound:g} in absolute value. The entry at index {index} is {entry}."
        raise AnswerError("Your answer has an entry that exceeds the question's limit.", detail)
    return array


def _check_shape(array: Array, shape: Sequence[int | range]) -> None:
    axes = [range(axis, axis + 1) if isinstance(axis, int) else axis for axis in shape]
    if array.ndim == len(axes) and all(
        length in axis for length, axis in zip(array.shape, axes, strict=True)
    ):
        return
    expected = " × ".join(
        f"{axis[0]}" if len(axis) == 1 else f"({axis[0]} to {axis[-1]})" for axis in axes
    )
    actual = " × ".join(map(str, array.shape)) or "a single number"
    raise AnswerError(cases.WRONG_SHAPE, f"Expected {expected} numbers, got {actual}.")


def goal(met: Any, requirement: str, measured: str = "") -> None:
    """Raise `AnswerError` unless a design meets a requirement.

    Args:
        met: True if it does.
        requirement: What the message quotes, such as "a final loss below 0.01". The summary
            groups failures by this text, so keep the student's own values out of it.
        measured: The design's own result, formatted for the message.
    """
    if not met:
        raise AnswerError(
            f'Your answer does not meet the requirement "{requirement}".',
            f"Result for your answer: {measured}." if measured else "",
        )


def target(measured: float, expected: float, description: str, within: float = 0.002) -> None:
    """Raise `AnswerError` unless `measured` equals `expected` within a relative tolerance.

    Args:
        measured: The design's result. NaN fails.
        expected: The target, usually one of the student's parameters.
        description: The quantity's name in the message, such as "the last step's length".
        within: The tolerance, as a fraction of `abs(expected)`.
    """
    if not abs(measured - expected) <= within * abs(expected):
        digits = mismatch.count_digits(measured, expected)
        hint = "" if np.isfinite(measured) else " Look for an overflow or a division by zero."
        raise AnswerError(
            f"Your answer misses the target for {description}.",
            f"Expected {expected:.{digits}g} to within {100 * within:g}%, "
            f"got {measured:.{digits}g}.{hint}",
        )


def false_line(
    answer: Any, proof: Sequence[Claim], make_run: Callable[[Array], Run], gap: float, *shape: int
) -> None:
    """Check a counterexample to a false proof.

    Args:
        answer: The student's pair (line number, losses). That line must be the first to fail on
            those losses, and the proof's last line must fail too.
        proof: The lines of the proof, in order. Their numbers start at 1.
        make_run: A function from the losses, as an array, to the run on which `proof` is checked.
        gap: The `target` for the failing line's left side minus its right side, at the last step.
        shape: The shape of the losses. Their entries may be at most 1e6 in absolute value.

    Raises:
        AnswerError: If one of these conditions does not hold.
    """
    if answer is None:
        raise AnswerError(NOT_ANSWERED)
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2
    if not is_pair or np.ndim(answer[0]) or answer[0] not in range(1, len(proof) + 1):
        raise AnswerError(
            "Your answer is not a pair that starts with a line number.",
            f"Give the line's number, from 1 to {len(proof)}, and then your counterexample.",
        )
    line_number = int(answer[0])
    losses = invocation.as_array(answer[1])
    if losses.size == np.prod(shape):
        losses = losses.reshape(shape)
    ledger = check_proof(make_run(table(losses, *shape, bound=1e6)), claims=proof)
    goal(ledger.first_failure, "the counterexample must break a line", "every line holds")
    failed_line = ledger[str(ledger.first_failure)]
    if failed_line.label != str(line_number):
        raise AnswerError(
            "Your answer names a line that is not the first to fail on your counterexample.",
            "`lu.check_proof` shows which line fails first.",
        )
    last_line = ledger[proof[-1].name]
    outcome = f"the last line {last_line.reason or 'holds'}"
    goal(last_line.holds is False, "the counterexample must break the last line too", outcome)
    final_gap = failed_line.lhs[-1] - failed_line.rhs[-1]
    target(final_gap, gap, "the line's left side minus its right side, at the last step")


def directions(optimizer_class: Any, gradients: Array) -> Array:
    """Call `ready`, then return m_k / A_k of a student's rule for each of `gradients`.

    Gradient descent on `lu.LinearLosses` of the result takes the rule's own steps. Use that to
    test a class, since under the grader it is a proxy that `lu.run` cannot execute.

    Args:
        optimizer_class: The student's subclass of `lu.Optimizer`, constructed with no arguments.
        gradients: The gradients g_1, g_2, ... of a problem in one dimension.

    Returns:
        An array as long as `gradients`, with 0 where A_k is 0.

    Raises:
        AnswerError: If an m_k or an A_k is not one finite number, or an A_k is negative.
    """
    ready()
    m_rows, A_rows = invocation.advance_optimizer(
        optimizer_class, np.reshape(gradients, (-1, 1)), first_step=1
    )
    m, A = m_rows.ravel(), A_rows.ravel()
    if not len(m) == len(A) == len(gradients):
        raise AnswerError(
            "Your rule returns an m or an A of the wrong shape.",
            "Each must be one number, or an array of length 1.",
        )
    for is_invalid, kind in (
        (~(np.isfinite(m) & np.isfinite(A)), "Your rule returns an m or an A that is not finite."),
        (A < 0, "Your rule returns a negative A."),
    ):
        if is_invalid.any():
            index = is_invalid.argmax()
            raise AnswerError(
                kind, f"In round {index + 1}, m is {m[index]:g} and A is {A[index]:g}."
            )
    return np.divide(m, A, out=np.zeros_like(m), where=A > 0)
