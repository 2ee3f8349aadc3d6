"""The self-check's exceptions, and the messages for common errors. None reveals an answer."""

import traceback

NOT_ANSWERED = "Not answered yet."

# Source notebooks pass these keys to `selfcheck.compare`. `examples.json` stores the messages, so
# run `make notebooks` after changing one. Each message has the answer as its subject, so that none
# can be read as a statement of fact.
COMMON_ERROR_MESSAGES = {
    "eps_side": (
        "Your answer adds ε at the wrong position. "
        "Check whether it belongs inside or outside the square root."
    ),
    "no_root": "Your answer leaves out a square root.",
    "count_from_zero": "Your answer uses k = 0 at the first step, but the first step is k = 1.",
    "count_from_two": (
        "Your answer uses k = 2 at the first step, but the first step is k = 1. "
        "Does your counter start at 1 and increase before it is used?"
    ),
    "no_correction": "Your answer leaves out the bias correction.",
    "folded_correction": (
        "Your answer adds ε before the bias correction instead of after it. "
        "Moving the corrections into the step size has this effect."
    ),
    "stored_correction": (
        "Your answer overwrites each moving average with its corrected value, "
        "so later steps correct it again."
    ),
    "power_outside": "Your answer uses (1 - β)ᵏ in the bias correction instead of 1 - βᵏ.",
    "no_return": "Your function returns None. Is `return` missing?",
    "no_one_minus_beta": "Your answer leaves out a factor (1 - β).",
    "euclidean": "Your answer projects in the Euclidean norm instead of the weighted A-norm.",
    "max_order": "Your answer takes the maximum and the bias correction in the wrong order.",
    "in_place": (
        "Your function changes one of its arguments, which it must not do. "
        "Look for -=, or for an assignment to an entry of an argument."
    ),
    "library": (
        "Your answer calls lecture_utils or another optimization library, which is not allowed "
        "in this question. Write the code yourself, with NumPy and SciPy."
    ),
}


class AnswerError(AssertionError):
    """A student's answer has failed its check.

    Attributes:
        kind: A short description, the same for every student who makes this error.
        detail: The values that are specific to this answer, or "".
    """

    def __init__(self, kind: str, detail: str = "") -> None:
        super().__init__(f"{kind} {detail}".strip())
        self.kind = kind
        self.detail = detail

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython displays: the student's own frames, then the message."""
        frames = traceback.extract_tb(self.__cause__.__traceback__) if self.__cause__ else []
        locations = [
            f"in {frame.name}, line {frame.lineno}: {frame.line}"
            for frame in frames
            if not frame.filename.endswith("invocation.py")
        ]
        return [*locations, f"✗ {self}"]


class InconclusiveError(AnswerError):
    """A failure that the environment may have caused. The grader queues it for manual review."""
