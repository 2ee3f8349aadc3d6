"""Random parameters for design questions, seeded by the student's id and the term's name."""

import math
import random
import unicodedata

from .files import compute_sha256


def normalize_student_id(student_id: object) -> str:
    """Return `student_id` in NFKC form, case-folded and without whitespace."""
    return "".join(unicodedata.normalize("NFKC", str(student_id)).casefold().split())


class StudentRandom:
    """The generator that `selfcheck.numbers` passes to `draw`. The assignments call it `dice`.

    The values depend on the id, the term and the order of the calls, so add a new call after the
    existing ones. They are the same on every machine: the only source is `random.random`, whose
    sequence for a given seed Python guarantees across versions.

    >>> dice = StudentRandom("s123", "autumn")
    >>> 1 <= dice.whole(1, 6) <= 6 and sorted(dice.order(3)) == [0, 1, 2]
    True
    """

    def __init__(self, student_id: object, term: str) -> None:
        seed = int(compute_sha256(f"{normalize_student_id(student_id)}\n{term}"), 16)
        self._draw_uniform = random.Random(seed).random

    def number(self, low: float, high: float, digits: int = 3) -> float:
        """Return a uniform float from `low` to `high`, rounded to `digits` significant digits."""
        value = low + (high - low) * self._draw_uniform()
        return float(f"{value:.{digits}g}")

    def size(self, low: float, high: float) -> float:
        """Return a log-uniform float from `low` > 0 to `high`, rounded to 3 significant digits."""
        value = low * math.exp(math.log(high / low) * self._draw_uniform())
        return float(f"{value:.3g}")

    def whole(self, low: int, high: int) -> int:
        """Return a uniform integer from `low` to `high`, both included."""
        return low + int((high - low + 1) * self._draw_uniform())

    def order(self, count: int) -> list[int]:
        """Return a random permutation of `range(count)`."""
        return sorted(range(count), key=lambda _: self._draw_uniform())
