"""Bounds on the rounding error in the numbers that a run records."""

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.caching import cache_weakly
from lecture_utils.optimizers import AdaGrad, Metric, Muon, RMSProp, Shampoo
from lecture_utils.optimizers.metric import RANK_TOLERANCE
from lecture_utils.runs.loop import Trajectory

from .record import Record

EPSILON = float(np.finfo(float).eps)
LOCAL_ERROR = 8 * EPSILON  # The relative error of a few floating-point operations.
UNDERFLOW_ERROR = 1e-292  # The smallest normal number over ε: an underflow, scaled up afterwards.
SQUARE_UNDERFLOW_ERROR = 1e-158  # The absolute error of √(x²) when x² underflows.
_MAX_MAGNITUDE = 1e150  # The product of two larger numbers may overflow.
_PROJECTION_ERROR = 4e-13  # Of the iterative projection for a full A, relative to its length.


@cache_weakly
def compute_relative_error(t: Record) -> Array:
    """Return the relative error of a value at step k that is computed without cancellation.

    It has a constant part, one ε for each term of a sum over the steps so far, and the error of
    the bias correction 1 - β₂ᵏ.
    """
    beta2 = getattr(t.rule, "beta2", 0.0)
    correction = 4 / (1 - beta2) if isinstance(beta2, float) and 0 < beta2 < 1 else 0
    return EPSILON * (1024 + correction + t.k)


@cache_weakly
def detect_overflow(t: Record) -> Array:
    """Return, for each step, whether a recorded value or a product of two has overflowed so far."""

    def compute_magnitude(k: Array, step: Trajectory) -> Array:
        values = np.hstack([step.w, step.g, step.m, step.A.values, step.v])
        return np.asarray(abs(values).max(axis=1))

    magnitudes = t.measure(compute_magnitude)
    return np.asarray(~(np.maximum.accumulate(magnitudes) < _MAX_MAGNITUDE))


def compute_eigenvalue_error(t: Record, A: Metric, *, with_truncation: bool = True) -> Array:
    """Return a bound on the error of each eigenvalue of a stack of full matrices A.

    A is usually the p-th root of a matrix G whose eigenvalues are known to ε times the largest.
    So the error is near ε ‖A‖ in well-conditioned directions, and grows in the others.

    Args:
        with_truncation: Whether to count the eigenvalues of G that were set to 0 for being below
            `RANK_TOLERANCE` times the largest. Otherwise those are taken as exact.
    """
    is_built_in = isinstance(t.rule, AdaGrad | RMSProp | Shampoo | Muon)
    p = 4 if isinstance(t.rule, Shampoo) and t.rule.variant == "two_sided" else 2
    roots = np.maximum(A.values - (getattr(t.rule, "eps", 0) if is_built_in else 0), 0)
    largest = np.maximum(_compute_layer_maxima(A, roots), SQUARE_UNDERFLOW_ERROR)
    is_in_range = np.asarray(True if A.range_mask is None else A.range_mask, bool)
    resolution = LOCAL_ERROR * np.sqrt(t.plan.dim)

    error_of_G = resolution + (SQUARE_UNDERFLOW_ERROR / largest) ** 2
    if is_built_in:
        error_of_G = error_of_G + np.where(is_in_range, 0, RANK_TOLERANCE)
    ratios = roots / largest
    error = largest * np.maximum((ratios**p + error_of_G) ** (1 / p) - ratios, 0)
    if not is_built_in:
        # Unless A is a matrix root, an eigenvalue's error comes only from the coordinates
        # in its eigenvector.
        squared = A.map_arrays(np.square)
        diagonal = squared.to_eigenbasis(squared.from_eigenbasis(A.values))
        is_root = _is_gradient_sum_root(t) & (diagonal != A.values)
        error = np.where(is_root, error, np.minimum(error, np.sqrt(resolution) * diagonal))
        error += np.where(is_in_range, 0, RANK_TOLERANCE * largest)
    error += resolution * _compute_layer_maxima(A, A.values)
    return np.asarray(np.where(is_in_range | with_truncation, error, 0))


@cache_weakly
def _is_gradient_sum_root(t: Record) -> bool:
    """Return True if every A_k has the magnitude of a square root of Σ g gᵀ, as in AdaGrad."""
    eps = getattr(t.rule, "eps", 0.0)
    offset = eps if isinstance(eps, float) else 0.0
    with_eps = t.measure(lambda k, step: np.sum(step.A.values**2, axis=1))
    without_eps = t.measure(lambda k, step: np.sum((step.A.values - offset) ** 2, axis=1))
    total = np.cumsum(t.g_squared)
    return bool(np.all((0.99 * total <= with_eps) & (without_eps <= 2 * t.plan.dim * total)))


def _compute_layer_maxima(A: Metric, values: Array) -> Array:
    """Return, for each eigenvalue, the largest of `values` in its diagonal block of A."""
    sizes = [U.shape[-1] * V.shape[-1] for U, V in A.factors] or [values.shape[-1]]
    maxima = np.maximum.reduceat(values, np.cumsum([0, *sizes[:-1]]), axis=-1)
    return np.repeat(maxima, sizes, axis=-1)


@cache_weakly
def compute_trace_error(t: Record) -> Array:
    """Return the error that the eigendecomposition adds to Tr A_k: 0 unless A_k is full."""
    if t.form != "full":
        return np.zeros(len(t.k))
    return t.measure(lambda k, step: compute_eigenvalue_error(t, step.A).sum(axis=1))


def compute_projection_error(step: Trajectory) -> Array:
    """Return the error that the projection for a full A leaves in each entry of w_{k+1}."""
    length = np.linalg.norm(step.w_next - step.v, axis=1, keepdims=True)
    return np.asarray(_PROJECTION_ERROR * length)


def compute_truncated_direction(step: Trajectory) -> Array:
    """Return the part of m_k along the truncated eigenvectors, where the step is zero."""
    if step.A.range_mask is None or step.A.range_mask.all():
        return np.zeros_like(step.m)
    return step.A.from_eigenbasis(np.where(step.A.range_mask, 0, step.A.to_eigenbasis(step.m)))


@cache_weakly
def compute_distance_error(t: Record) -> Array:
    """Return the error in an A_k-norm distance that comes from the rounding of the points."""

    def compute_squared_error(k: Array, step: Trajectory) -> Array:
        error = 2 * LOCAL_ERROR * np.maximum(abs(step.v), abs(step.w))
        if step.A.is_diagonal:
            return np.asarray(step.A.compute_squared_norm(error))
        error += compute_projection_error(step)
        return np.asarray(step.A.map_arrays(abs).compute_squared_norm(error))

    return np.asarray(np.sqrt(t.measure(compute_squared_error)) + SQUARE_UNDERFLOW_ERROR)


def compute_squared_distance_error(t: Record) -> Array:
    """Return the error that `compute_distance_error` causes in a squared distance from u."""
    error = compute_distance_error(t)
    return np.asarray(error * (2 * np.sqrt(t.unprojected) + error))


@cache_weakly
def compute_expansion_error(t: Record) -> Array:
    """Return the error in the expansion of ‖w̃ - u‖², from the points and from truncation.

    A truncated eigenvalue of G_k is below `RANK_TOLERANCE` Σ ‖g‖², which bounds the part of m_k
    that truncation can drop. A singular A_k that drops more than that gets no additional tolerance.
    """
    error = compute_squared_distance_error(t)
    if t.form != "full":
        return error
    dropped = t.measure(lambda k, step: np.vecdot(compute_truncated_direction(step), step.w - t.u))
    distance = t.measure(lambda k, step: np.linalg.norm(step.w - t.u, axis=1))
    limit = 2 * np.sqrt(RANK_TOLERANCE * np.cumsum(t.g_squared)) * distance
    return np.asarray(error + 4 * t.eta * np.minimum(abs(dropped), limit))
