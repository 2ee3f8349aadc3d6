"""Run an optimizer on a problem: once, as a sweep, to tune it, or against an adversary.

`step.py` has the course's generic method, and `loop.py` repeats it. `execute.py` executes a run,
`result.py` holds it, and `replay.py` recomputes what was not stored.
"""

from .adversary import adversary
from .execute import run
from .recording import ignore_float_errors
from .result import Run
from .tuning import Tuning, tune

__all__ = ["Run", "Tuning", "adversary", "ignore_float_errors", "run", "tune"]
