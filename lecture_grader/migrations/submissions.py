"""Grade notebooks that an earlier version released.

| Released by | The notebook has | To grade it |
|---|---|---|
| Version 1 | `selfcheck.rule` in assignment 5's check | the function is added to `selfcheck` |
| Up to 0.5 | `assert hasattr(selfcheck, ...)` in a setup cell | the line counts as given code |

Submissions are never rewritten, since code checksums and mark keys depend on their exact text.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.course import invocation, selfcheck
from lecture_utils.optimizers import Optimizer

if TYPE_CHECKING:  # The sandbox's worker imports this module, and must not load nbgrader.
    from lecture_grader.authoring.source_notebooks import SourceNotebook

_OBSOLETE_STATEMENT_PREFIXES = ("assert hasattr(selfcheck, ",)


def enable_earlier_releases(assignments: Iterable["SourceNotebook"]) -> None:
    """Prepare to grade any release of `assignments`. Call this before reading a submission."""
    restore_removed_functions()
    for assignment in assignments:
        assignment.obsolete_statement_prefixes = _OBSOLETE_STATEMENT_PREFIXES


def restore_removed_functions() -> None:
    """Add the removed functions to `selfcheck`, for the rest of this process.

    The grader needs them for the source notebook's tests, and the worker for the student's cells.
    """
    vars(selfcheck)["rule"] = wrap_student_optimizer


def wrap_student_optimizer(optimizer_class: Any, **hyperparameters: Any) -> Optimizer:
    """Return an `Optimizer` that delegates `update` to a student's class: `selfcheck.rule`.

    It sends one request to the sandbox in each round, so it is much slower to grade than
    `selfcheck.directions`, which has replaced it.

    Args:
        hyperparameters: The question's `lr` and `schedule`.
    """
    selfcheck.ready()

    class Yours(Optimizer):  # The class's name appears in error messages to the student.
        def update(self, state: Any, g: Array, k: int) -> tuple[Any, Array, Any]:
            m_rows, A_rows = invocation.advance_optimizer(optimizer_class, np.array([g]), k)
            return state, m_rows[0], A_rows[0]

    return Yours(**hyperparameters)
