"""A ball around the origin, and the projection onto it."""

from typing import override

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.arrays import is_known_zero, iterate_while_increasing
from lecture_utils.optimizers import Metric

from .base import Domain


class Ball(Domain):
    """The points with ‖w‖ ≤ radius.

    Example:
        >>> Ball(1).project([1.2, 1], A=[1, 4])
        array([0.6, 0.8])
    """

    def __init__(self, radius: float) -> None:
        value = validation.check_array("radius", radius)
        if value.ndim or value <= 0:
            raise ValueError(f"radius must be one positive number, not {radius!r}")
        self.radius = float(value)

    def __repr__(self) -> str:
        return f"Ball({self.radius})"

    @override
    def project_batch(self, v: Array, A: Metric) -> Array:
        """In A's eigenbasis, x_i = a_i v_i / (a_i + λ), for the λ ≥ 0 at which ‖x‖ = radius."""
        x = A.to_eigenbasis(v)  # A ball is the same in every orthonormal basis.
        a = A.values
        # Scale the coordinates so that no square overflows.
        scale = 1 / np.maximum(np.max(np.abs(x), axis=-1, keepdims=True), self.radius)
        squares = (x * scale) ** 2
        squared_radius = (self.radius * scale) ** 2
        in_range = a > 0  # The other coordinates span the null space of A.
        squared_range_norm = _sum_rows(np.where(in_range, squares, 0))
        squared_null_norm = _sum_rows(np.where(in_range, 0, squares))
        is_outside = squared_range_norm + squared_null_norm > squared_radius
        if is_known_zero(is_outside):
            return v
        numerators = a * (x * (1 / self.radius))

        def take_newton_step(lam: Array) -> Array:
            inverses = np.where(in_range, 1 / (a + lam), 0)
            terms = (numerators * inverses) ** 2
            norm = np.sqrt(_sum_rows(terms))  # This is ‖x‖ / radius.
            increment = (norm - 1) * (norm**2 / _sum_rows(terms * inverses))
            return np.where(norm > 1 + 1e-15, lam + increment, lam)

        # As 1/‖x‖ is concave in λ, Newton's method converges monotonically from a lower bound.
        smallest = np.min(np.where(in_range, a, np.inf), axis=-1, keepdims=True)
        lower_bound = smallest * (np.sqrt(squared_range_norm) / (self.radius * scale) - 1)
        lam = iterate_while_increasing(take_newton_step, np.where(lower_bound > 0, lower_bound, 0))
        # The component in the null space of A shrinks until the point is inside the ball.
        slack = np.maximum(squared_radius - squared_range_norm, 0)
        null_factor = np.sqrt(slack / np.where(squared_null_norm > 0, squared_null_norm, 1))
        projection = A.from_eigenbasis(x * np.where(in_range, a / (a + lam), null_factor))
        return np.where(is_outside, projection, v)

    @override
    def diameter(self, dim: int, norm: float = 2) -> float:
        return 2 * self.radius

    @override
    def minimize_linear(self, slope: Array) -> Array:
        norm = np.hypot.reduce(slope, axis=-1, keepdims=True, initial=0)
        return np.asarray(-self.radius * slope / np.where(norm > 0, norm, 1))


def _sum_rows(x: Array) -> Array:
    return np.sum(x, axis=-1, keepdims=True)
