"""The growth of A_k/η_k from step to step, and its rounding error in each direction."""

from typing import NamedTuple

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.caching import cache_weakly

from .record import Record
from .rounding import compute_eigenvalue_error, compute_relative_error


class Estimate(NamedTuple):
    """A computed value for each step, and a bound on its rounding error."""

    value: Array
    error: Array


@cache_weakly
def compute_growth(t: Record) -> Estimate:
    """Return λ_min(A_k/η_k - A_{k-1}/η_{k-1}) at each step, and its rounding error. A_0 is 0.

    For a diagonal A each entry has its own error. If an entry decreases by more than that, the
    result is that entry's, even if a larger entry decreases further within its error.
    """
    growths, errors = [], []
    previous_scaled: ScalarOrArray = 0
    for k, step in t.pieces():
        eta = t.eta[k - 1, None]
        relative_error = compute_relative_error(t)[k - 1, None]
        A = step.A.as_full(t.plan.dim) if t.form == "full" else step.A
        scaled = A._replace(values=A.values / eta).to_matrix()
        if t.form == "diagonal":
            scaled = np.broadcast_to(scaled, step.w.shape)
        change = np.diff(scaled, axis=0, prepend=np.broadcast_to(previous_scaled, scaled[:1].shape))
        previous_scaled = scaled[-1]
        if t.form == "full":
            eigenvalue_error = compute_eigenvalue_error(t, step.A) + relative_error * A.values
            error_matrices = A._replace(values=eigenvalue_error / eta).to_matrix()
            growth, error = estimate_smallest_eigenvalues(change, error_matrices)
        else:
            growth, error = _select_worst_entry(change, relative_error * scaled)
        growths.append(growth)
        errors.append(error)
    return Estimate(np.concatenate(growths), np.concatenate(errors))


def _select_worst_entry(change: Array, error: Array) -> Estimate:
    """Return the smallest change in each row, among those below -error if any, and its error."""
    is_decreasing = change < -error
    is_ignored = is_decreasing.any(axis=1, keepdims=True) & ~is_decreasing
    index = np.arange(len(change)), np.where(is_ignored, np.inf, change).argmin(axis=1)
    return Estimate(change[index], error[index])


def estimate_smallest_eigenvalues(matrices: Array, errors: Array) -> Estimate:
    """Return each symmetric matrix's smallest eigenvalue, and how far its error can raise that.

    Args:
        errors: Positive semidefinite bounds on the errors. A matrix is semidefinite up to rounding
            if its sum with its error is, so the tolerance is separate for each direction.
    """
    smallest = _compute_smallest_eigenvalues(matrices)
    error = np.zeros(len(matrices))
    is_near_zero = smallest < np.einsum("kii->k", errors)
    raised = _compute_smallest_eigenvalues(matrices[is_near_zero] + errors[is_near_zero])
    error[is_near_zero] = raised - smallest[is_near_zero]
    return Estimate(smallest, error)


def _compute_smallest_eigenvalues(matrices: Array) -> Array:
    """Return each symmetric matrix's smallest eigenvalue, or NaN if it has overflowed."""
    is_finite = np.isfinite(matrices).all(axis=(1, 2))
    smallest = np.full(len(matrices), np.nan)
    smallest[is_finite] = np.linalg.eigvalsh(matrices[is_finite])[:, 0]
    return smallest
