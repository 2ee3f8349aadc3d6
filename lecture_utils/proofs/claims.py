"""`Claim`, and its evaluation on a record within a rounding tolerance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray

from .ledger import Line
from .perturbation import ErrorEstimator
from .record import Record, TruncatedRecord
from .rounding import UNDERFLOW_ERROR, compute_relative_error, detect_overflow
from .validation import check_rows, check_sides, check_step_axis, check_symbols, check_truth_value

type Conditions = Mapping[str, Callable[[Record], Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Claim:
    """A statement that one side is at most the other, at every step of a run.

    Each entry's tolerance is its own rounding error at that step: about 1e-12 of its sides or,
    where terms cancel, the change in the claim when the record is perturbed by a few ulps.
    An infinite bound holds. NaN does not, and nor does an infinity in a run that has overflowed.

    Args:
        sides: A function from a `Record` to the left and the right side. Each is a number or has
            a row for each step. Rows with several entries are compared entry by entry.
        formula: The claim in LaTeX, or a function from the record to that.
        conditions: When the claim applies: predicates of the record, keyed by description.
        symbols: A short definition of each symbol in `formula`, keyed by its LaTeX. A definition
            is plain text with `$...$` formulas. The subscript `k` in a key matches any step.
        rests_on: The names of the claims that its proof uses.
        label: Its number or letter in the proof. The default is its position.
        equality: Whether the two sides are claimed to be equal.
        every: With 3, say, the sides have a row for every third step only.
        terms: Other terms in the claim, which may be far larger than its sides. Each counts
            towards the tolerance of its own step and entry.
        rounding: An additional absolute tolerance.
        estimate_rounding: Whether `sides` is called again, on perturbed records, if the violation
            exceeds the tolerance from `terms` and `rounding`.
        slack: A function from the record and `rhs - lhs` to this claim's contribution to the
            gap between the regret and its bound.

    Example:
        >>> import lecture_utils as lu
        >>> short = lu.Claim("short steps", lambda t: (abs(t.w_next - t.w), t.eta))
        >>> for rule in lu.AdaGrad(0.1), lu.RMSProp(0.1):
        ...     run = lu.run(rule, lu.LinearLosses([3, -1]), [0], steps=9)
        ...     print(lu.check_proof(run, claims=[short])["short steps"].verdict)
        holds
        FAILS, first at step 1
    """

    name: str
    sides: Callable[[Record], tuple[ScalarOrArray, ScalarOrArray]]
    formula: str | Callable[[Record], str] = ""
    conditions: Conditions = field(default_factory=dict)
    _: KW_ONLY
    symbols: Mapping[str, str] = field(default_factory=dict)
    rests_on: Sequence[str] = ()
    label: str = ""
    equality: bool = False
    every: int = 1
    terms: Callable[[Record], Sequence[ScalarOrArray]] = lambda t: ()
    rounding: Callable[[Record], ScalarOrArray] = lambda t: 0
    estimate_rounding: bool = True
    slack: Callable[[Record, Array], Array] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.sides):
            raise ValueError('a claim needs a name and a function: Claim("name", lambda t: ...)')
        conditions = self.conditions
        if not isinstance(conditions, Mapping) or not all(map(callable, conditions.values())):
            raise ValueError('conditions must be like {"a constant step": lambda t: ...}')
        check_symbols(self.symbols)
        for name in "terms", "rounding":
            if not callable(value := getattr(self, name)):
                raise ValueError(f"{name} must be a function of the record, not {value!r}")
        object.__setattr__(self, "every", validation.check_integer("every", self.every))

    def __repr__(self) -> str:
        return f"<Claim {self.name!r}>"

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some arguments changed."""
        return replace(self, **changes)

    def evaluate(
        self, record: Record, position: int = 1, estimator: ErrorEstimator | None = None
    ) -> Line:
        """Return both sides and the verdict at each step.

        Args:
            position: The claim's 1-based position in its proof, which is the default label.
            estimator: An estimator for `record`, which the claims of one proof can share.
        """
        label = str(self.label or position)
        make_line = partial(Line, self.name, label, self.rests_on, self.equality)
        for description, condition in self.conditions.items():
            subject = f"condition {description!r} of {self.name!r}"
            if not check_truth_value(subject, condition(record)):
                return make_line(reason=f"needs {description}", is_applicable=False)
        rows = np.s_[self.every - 1 :: self.every]
        k = record.k[rows]
        if not len(k):
            return make_line(reason=f"needs at least {self.every:,} steps")
        lhs, rhs = self._compute_sides(record, len(k))

        def compute_gap(perturbed: Record) -> Array:
            gap: Array = np.subtract(*check_sides(self.name, self.sides(perturbed), len(k)))
            return gap

        gap = lhs - rhs
        violation = self._compute_violation(record, rows, gap)
        tolerance = self._compute_tolerance(record, rows, np.maximum(abs(lhs), abs(rhs)))
        excess = violation - tolerance
        if self.estimate_rounding and excess.max() > 0:
            error = (estimator or ErrorEstimator(record)).estimate_error(compute_gap, gap, excess)
            tolerance = tolerance + error
            excess = excess - error

        # A line stores one entry per step: the one with the largest excess.
        worst = np.s_[:, 0] if gap.shape[1] == 1 else (np.arange(len(k)), excess.argmax(axis=1))
        return make_line(
            formula=self.formula(record) if callable(self.formula) else self.formula,
            symbols=self.symbols,
            k=k,
            lhs=lhs[worst],
            rhs=rhs[worst],
            ok=excess[worst] <= 0,
            tolerance=tolerance[worst],
        )

    def _compute_sides(self, record: Record, row_count: int) -> tuple[Array, Array]:
        """Return the validated sides, each shaped (row_count, entry count)."""
        sides = self.sides(record)
        lhs, rhs = check_sides(self.name, sides, row_count)
        if row_count == record.plan.dim > 1:
            truncated = TruncatedRecord(record, len(record.k) - self.every)
            check_step_axis(self.name, sides, row_count, lambda: self.sides(truncated))
        return lhs, rhs

    def _compute_violation(self, record: Record, rows: slice, gap: Array) -> Array:
        """Return the amount by which each entry violates the claim, given `gap` = lhs - rhs.

        A non-finite gap is an infinite violation, unless it is an infinite bound with no overflow.
        """
        violation = abs(gap) if self.equality else gap
        if np.isfinite(gap).all():
            return violation
        is_infinite_bound = (violation == -np.inf) & ~detect_overflow(record)[rows, None]
        return np.where(np.isfinite(gap) | is_infinite_bound, violation, np.inf)

    def _compute_tolerance(self, record: Record, rows: slice, magnitude: Array) -> Array:
        """Return the finite tolerance of each entry, given max(|lhs|, |rhs|) as `magnitude`."""

        def check_entries(argument: str, value: ScalarOrArray) -> Array:
            description = f"`{argument}` of claim {self.name!r}"
            entries = check_rows(description, value, len(magnitude))
            if magnitude.shape[1] == 1 < entries.shape[1]:
                return np.asarray(abs(entries).max(axis=1, keepdims=True))
            if entries.shape[1] not in (1, magnitude.shape[1]):
                raise ValueError(
                    f"{description} must have 1 or {magnitude.shape[1]} entries for each step, "
                    f"not {entries.shape[1]}"
                )
            return entries

        for term in self.terms(record):
            magnitude = np.maximum(magnitude, abs(check_entries("terms", term)))
        tolerance = compute_relative_error(record)[rows, None] * magnitude + UNDERFLOW_ERROR
        tolerance += check_entries("rounding", self.rounding(record))
        return np.asarray(np.where(np.isfinite(tolerance), tolerance, 0))


def add_conditions(conditions: Conditions, claims: Sequence[Claim]) -> list[Claim]:
    """Return copies of `claims` that check `conditions` before their own."""
    return [claim.replace(conditions={**conditions, **claim.conditions}) for claim in claims]
