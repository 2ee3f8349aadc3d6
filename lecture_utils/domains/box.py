"""A box, and the projection onto it."""

from typing import override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.arrays import require_values
from lecture_utils.optimizers.metric import RANK_TOLERANCE, Metric

from .base import Domain


class Box(Domain):
    """The points with lo ≤ w ≤ hi. Each bound is a number or a vector, and may be infinite.

    Example:
        >>> Box(-1, 1).project([2, 0], A=[[2, 1], [1, 2]])
        array([1. , 0.5])
    """

    def __init__(self, lo: ArrayLike, hi: ArrayLike) -> None:
        self.lo = validation.check_array("lo", lo, finite=False)
        self.hi = validation.check_array("hi", hi, finite=False)
        lengths = {self.lo.size, self.hi.size} - {1}
        if max(self.lo.ndim, self.hi.ndim) > 1 or len(lengths) > 1:
            raise ValueError(
                "lo and hi must be numbers or vectors of one length, "
                f"but have shapes {self.lo.shape} and {self.hi.shape}"
            )
        if np.any(self.lo >= self.hi):
            raise ValueError(f"lo must be below hi in every coordinate, but this is {self}")
        self.dim = lengths.pop() if lengths else None

    def __repr__(self) -> str:
        return f"Box({self.lo.tolist()}, {self.hi.tolist()})"

    @override
    def project_batch(self, v: Array, A: Metric) -> Array:
        x: Array = np.minimum(np.maximum(v, self.lo), self.hi)
        if A.is_diagonal:  # The coordinates are independent, so clipping is exact.
            return x
        require_values(v, "the projection onto a box for a full matrix needs SciPy")
        if A.factors:
            A = A.as_full(v.shape[1])
        assert A.vectors is not None
        values = np.broadcast_to(A.values, v.shape)
        vectors = np.broadcast_to(A.vectors, (*v.shape, v.shape[1]))
        is_outside = (x != v).any(axis=1) & np.isfinite(v).all(axis=1)
        for row in np.flatnonzero(is_outside):
            x[row] = _project_point(v[row], values[row], vectors[row], self.lo, self.hi)
        return x

    @override
    def contains(self, w: Array) -> bool:
        return bool(np.maximum(self.lo - w, w - self.hi).max() <= 1e-12 * np.abs(w).max())

    @override
    def diameter(self, dim: int, norm: float = 2) -> float:
        return float(np.linalg.norm(np.broadcast_to(self.hi - self.lo, dim), norm))

    @override
    def minimize_linear(self, slope: Array) -> Array:
        nearest_to_origin = np.clip(0.0, self.lo, self.hi)
        return np.where(slope > 0, self.lo, np.where(slope < 0, self.hi, nearest_to_origin))


def _project_point(v: Array, values: Array, vectors: Array, lo: Array, hi: Array) -> Array:
    """Return the projection of v for the full matrix A with these eigenvalues and eigenvectors.

    With A = RᵀR this is least squares with bounds: minimise ‖R(x - v)‖ over the box.
    """
    from scipy.optimize import lsq_linear

    x = np.clip(v, lo, hi)
    in_range = values > RANK_TOLERANCE * values.max()
    if not in_range.any():
        return np.asarray(x)
    # Solve for the change from the clipped point, in units of the distance that was clipped.
    scale = np.abs(v - x).max()
    R = np.sqrt(values[in_range] / values.max())[:, None] * vectors[:, in_range].T
    bounds = (lo - x) / scale, (hi - x) / scale
    fit = lsq_linear(R, R @ (v - x) / scale, bounds, "bvls", tol=1e-15, max_iter=20 * len(v))
    x = np.clip(x + scale * fit.x, lo, hi)
    return x if in_range.all() else _find_nearest_minimizer(x, v, vectors[:, ~in_range], lo, hi)


def _find_nearest_minimizer(x: Array, v: Array, null_basis: Array, lo: Array, hi: Array) -> Array:
    """Return the point of the box nearest to v among x + span(`null_basis`).

    With y the nearest point without the bounds, this is the least-norm z that satisfies
    lo ≤ y + null_basis z ≤ hi. Lawson and Hanson (Solving Least Squares Problems, chapter 23)
    reduce that to non-negative least squares.
    """
    from scipy.optimize import lsq_linear

    y = x + null_basis @ (null_basis.T @ (v - x))
    scale = np.linalg.norm(y - x)
    if scale == 0:
        return x
    # Often x is the only feasible point. A slack of 1e-13 keeps it feasible after rounding.
    margins = np.concatenate([lo - x, x - hi]) / scale
    offsets = margins + np.concatenate([x - y, y - x]) / scale - 1e-13
    normals = np.hstack([null_basis.T, -null_basis.T])
    system = np.vstack([normals, offsets])[:, offsets > -2]
    target = np.eye(len(system))[-1]
    if system.size:
        fit = lsq_linear(system, target, (0, np.inf), "bvls", tol=1e-15, max_iter=30 * len(v))
        active = system[:, fit.active_mask == 0]
        y = y + scale * null_basis @ np.linalg.lstsq(active[:-1].T, active[-1])[0]
    return np.asarray(np.clip(y, lo, hi))
