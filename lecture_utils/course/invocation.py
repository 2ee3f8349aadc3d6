"""Call a student's code, and convert its results to arrays and its exceptions to `AnswerError`.

In a notebook the call runs in the same process. Under `lecture-utils grade` the student's function
is a `Remote`: the call runs in the sandbox, and only JSON data is returned to the test.
"""

import copy
import dis
import itertools
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum, auto
from types import FrameType, TracebackType
from typing import Any, NamedTuple

import numpy as np

from lecture_utils.array_types import Array

from .errors import COMMON_ERROR_MESSAGES, NOT_ANSWERED, AnswerError, InconclusiveError

RAISED_PREFIX = "Your code raised"
_FORBIDDEN_PACKAGES = ("lecture_utils", "torch", "optax", "keras")


class Request(StrEnum):
    """The operations that the grader can request from the worker in the sandbox."""

    SPLIT_CELL = auto()
    RUN_STATEMENT = auto()
    FETCH_ANSWER = auto()
    CALL_FUNCTION = auto()
    ADVANCE_OPTIMIZER = auto()


@dataclass(frozen=True)
class Remote:
    """A proxy for a function or class in the sandbox.

    Attributes:
        name: Its name in the student's namespace.
        send: Sends a `Request` with its arguments to the worker, and returns the reply.
    """

    name: str
    send: Callable[..., Any]


class CallResult(NamedTuple):
    """A function's return value, and the first floating-point error during the call.

    Attributes:
        float_error: A clause that completes "Your answer is not finite: ...", or "".
        counter_was_zero: Whether that error was a division on a line with a step counter of 0.
    """

    value: Array
    float_error: str = ""
    counter_was_zero: bool = False


def as_array(value: Any) -> Array:
    """Convert real numbers of any type, in any container, to floats, or raise `AnswerError`."""
    try:
        dense = value.toarray() if hasattr(value, "toarray") else value
        array = np.real_if_close(dense, tol=1e6)
        if value is None or np.iscomplexobj(array):
            raise TypeError
        return np.array(array, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise AnswerError(
            "Your answer is not a real number, or one array of real numbers."
        ) from None


def encode_json(data: Any) -> str:
    """Return `data` as JSON, with each array as `{"array": [...]}`."""

    def encode_array(value: Any) -> Any:
        is_numpy = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
        array = np.asarray(value) if is_numpy else as_array(value)
        return {"array": array.tolist()} if array.ndim else array.item()

    return json.dumps(data, default=encode_array)


def decode_json(text: str | bytes) -> Any:
    """Invert `encode_json`. Unlike unpickling, this cannot execute code."""

    def decode_array(fields: dict[str, Any]) -> Any:
        return np.array(fields["array"]) if "array" in fields else fields

    return json.loads(text, object_hook=decode_array)


def call_function(function: Any, arguments: list[Any]) -> CallResult:
    """Call `function` on copies of `arguments`.

    Raises:
        AnswerError: If it raises, modifies an argument, returns None or calls a forbidden package.
    """
    if isinstance(function, Remote):
        reply = function.send(Request.CALL_FUNCTION, function.name, arguments)
        value, float_error, counter_was_zero = reply
        return CallResult(as_array(value), str(float_error)[:100], bool(counter_was_zero))
    copies = copy.deepcopy(arguments)
    log = _FloatErrorLog()
    with _monitor_calls(), np.errstate(all="log", under="ignore", call=log):
        try:
            value = function(*copies)
        except ZeroDivisionError as error:  # NumPy would continue with a NaN, so do the same.
            innermost = _get_innermost_traceback(error)
            log.record_error("divide", innermost.tb_frame, innermost.tb_lineno)
            value = np.nan
        except ValueError:  # LAPACK rejects the matrix that a division by a zero counter produces.
            if not log.counter_was_zero:
                raise
            value = np.nan
    if not all(np.array_equal(old, new) for old, new in zip(arguments, copies, strict=True)):
        raise AnswerError(COMMON_ERROR_MESSAGES["in_place"])
    if value is None:
        raise AnswerError(COMMON_ERROR_MESSAGES["no_return"])
    return CallResult(as_array(value), log.description, log.counter_was_zero)


def _get_innermost_traceback(error: BaseException) -> TracebackType:
    entry = error.__traceback__
    assert entry is not None
    while entry.tb_next:
        entry = entry.tb_next
    return entry


class _FloatErrorLog:
    """The log object for `np.errstate`. It records the first error that it can describe."""

    def __init__(self) -> None:
        self.description = ""
        self.counter_was_zero = False

    def write(self, warning: str) -> None:
        """Receive a warning. NumPy calls this from the frame of the failing operation."""
        caller = sys._getframe(1)
        self.record_error(warning, caller, caller.f_lineno)

    def record_error(self, warning: str, frame: FrameType, line_number: int) -> None:
        if self.description:
            return
        if "overflow" in warning:
            self.description = "a number in it overflows"
        elif "divide" in warning:
            self.counter_was_zero = _has_zero_counter(frame, line_number)
            self.description = "it divides by zero"
        elif "sqrt" in warning or "power" in warning:
            self.description = "it takes the root of a negative number"


def _has_zero_counter(frame: FrameType, line_number: int) -> bool:
    """Return True if an integer variable equal to 0 is an exponent, divisor or radicand there."""
    instructions = [
        instruction
        for instruction in dis.get_instructions(frame.f_code)
        if instruction.positions and instruction.positions.lineno == line_number
    ]
    for load, use in itertools.pairwise(instructions):
        is_operand = use.argrepr in ("**", "/", "0.5") or use.opname == "CALL"
        if is_operand and load.opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
            name = str(np.atleast_1d(load.argval)[-1])  # One instruction may load two names.
            value = frame.f_locals.get(name)
            if isinstance(value, int | np.integer | np.ndarray):
                entries = np.ravel(value)
                if entries.dtype.kind == "i" and entries[:1].tolist() == [0]:
                    return True
    return False


# For each optimizer class passed to `advance_optimizer`, its instance and its latest state.
_optimizer_states: dict[Any, tuple[Any, Any]] = {}


def advance_optimizer(optimizer: Any, gradients: Array, first_step: int) -> tuple[Array, Array]:
    """Return the rows m_k and A_k of a student's `Optimizer`, one for each row of `gradients`.

    Args:
        optimizer: A class, an instance or a `Remote`.
        first_step: The k of the first gradient. At 1 the state is initialized, and otherwise it
            continues from the previous call.
    """
    if isinstance(optimizer, Remote):
        reply = optimizer.send(Request.ADVANCE_OPTIMIZER, optimizer.name, gradients, first_step)
        m_rows, A_rows = reply
        return as_array(m_rows), as_array(A_rows)
    if first_step == 1:
        try:
            instance = optimizer() if isinstance(optimizer, type) else optimizer
            _optimizer_states[optimizer] = instance, instance.start(np.zeros_like(gradients[0]))
        except Exception as error:
            raise to_answer_error(error) from error
    instance, state = _optimizer_states[optimizer]
    m_rows, A_rows = [], []
    with _monitor_calls():
        for k, g in enumerate(gradients, start=first_step):
            update = instance.update(state, g.copy(), k)
            if update is None:
                raise AnswerError(COMMON_ERROR_MESSAGES["no_return"])
            state, m, A = update
            m_rows.append(np.array(m))
            A_rows.append(np.array(A))
    _optimizer_states[optimizer] = instance, state
    if len({m.shape for m in m_rows}) > 1 or len({A.shape for A in A_rows}) > 1:
        # A rule may return a scalar in some rounds, and an array in others.
        return as_array(np.broadcast_arrays(*m_rows)), as_array(np.broadcast_arrays(*A_rows))
    return as_array(m_rows), as_array(A_rows)


@contextmanager
def _monitor_calls() -> Iterator[None]:
    """Raise `AnswerError` if the block raises an exception or calls a forbidden package."""
    called_modules: set[str | None] = set()

    def record_call(frame: FrameType, event: str, argument: Any) -> None:
        called_modules.add(frame.f_globals.get("__name__"))

    previous_tracer = sys.gettrace()
    sys.settrace(record_call)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except AnswerError:
        raise
    except Exception as error:
        sys.settrace(previous_tracer)
        _reject_forbidden_modules(called_modules)
        raise to_answer_error(error) from error
    finally:
        sys.settrace(previous_tracer)
    _reject_forbidden_modules(called_modules)


def _reject_forbidden_modules(called_modules: set[str | None]) -> None:
    for module in called_modules - {__name__}:
        if str(module).partition(".")[0] in _FORBIDDEN_PACKAGES:
            raise AnswerError(COMMON_ERROR_MESSAGES["library"])


def to_answer_error(error: BaseException) -> AnswerError:
    """Convert an exception from a student's code to an `AnswerError`."""
    if isinstance(error, AnswerError):
        return error
    if isinstance(error, NotImplementedError):
        return AnswerError(NOT_ANSWERED)
    if isinstance(error, MemoryError):
        return AnswerError("Your code used too much memory.")
    if isinstance(error, np.linalg.LinAlgError):
        hint = "Is the matrix singular, or does it hold a NaN, as after a division by zero?"
        return AnswerError(f"{RAISED_PREFIX} LinAlgError.", f"{str(error)[:100]}. {hint}")
    # The student's machine may have had the package, the file, the network or standard input.
    depends_on_environment = isinstance(error, ImportError | OSError | EOFError)
    error_type = InconclusiveError if depends_on_environment else AnswerError
    return error_type(f"{RAISED_PREFIX} {type(error).__name__}.", str(error)[:300])
