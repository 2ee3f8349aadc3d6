"""Problems that wrap a user's value and gradient functions."""

from collections.abc import Callable, Sequence
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.arrays import as_array_like

from .base import Problem, check_layers


class Objective(Problem):
    """Your own loss, from two functions of one point: `value(w)` and `gradient(w)`.

    They get w in the shape of the run's `w0`: a vector or a matrix.

    Args:
        layers: If a vector w holds several matrices, row by row, their shapes [(m, n), ...].

    Example:
        >>> import lecture_utils as lu
        >>> quartic = lu.Objective(lambda w: w[0] ** 4, lambda w: 4 * w**3)
        >>> lu.run(lu.SGD(lr=0.125), quartic, [1], steps=1).loss
        array([1.    , 0.0625])
    """

    _matrix_shape: tuple[int, ...] | None = None

    def __init__(
        self,
        value: Callable[..., ArrayLike],
        gradient: Callable[..., ArrayLike],
        *,
        layers: Sequence[Sequence[int]] | None = None,
    ) -> None:
        for name, function in ("value", value), ("gradient", gradient):
            if not callable(function):
                raise ValueError(f"{name} must be a function, not {function!r}")
        self._value = value
        self._gradient = gradient
        if layers is not None:
            self.layers = check_layers(layers)

    @override
    def bind_shape(self, shape: tuple[int, ...]) -> Self:
        problem = super().bind_shape(shape)
        if len(shape) == 2:
            problem._matrix_shape = shape
        return problem

    @override
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        values = _map_over_points("value", self._call_value, np.asarray(w), draw, 1)
        return values[..., 0][()]  # `[()]` turns a 0-D array into a scalar.

    @override
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        return _map_over_points(
            "gradient", self._call_gradient, np.asarray(w), draw, np.shape(w)[-1]
        )

    @override
    def compute_point_gradient(self, w: Array, draw: Array | None) -> ScalarOrArray:
        if type(self).gradient is not Objective.gradient:  # A subclass overrides it.
            return self.gradient(w, draw)
        g = self._call_gradient(w, None if draw is None else draw.tolist())
        return np.ravel(as_array_like(g, w))

    def _check_gradient(self, g: ArrayLike) -> ArrayLike:
        """Reject a transposed matrix, whose entries would update the wrong weights."""
        if self._matrix_shape and getattr(g, "ndim", 0) == 2:
            shape = getattr(g, "shape", None)
            if shape != self._matrix_shape:
                raise ValueError(
                    f"gradient must return the shape {self._matrix_shape}, not {shape}"
                )
        return g

    def _reshape_point(self, w: Array) -> Array:
        return w if self._matrix_shape is None else w.reshape(self._matrix_shape)

    def _call_value(self, w: Array, draw: Any) -> ArrayLike:
        return self._value(self._reshape_point(w))

    def _call_gradient(self, w: Array, draw: Any) -> ArrayLike:
        return self._check_gradient(self._gradient(self._reshape_point(w)))


class OnlineObjective(Objective):
    """Your own sequence of losses, from `value(w, k)` and `gradient(w, k)` for k = 1, 2, ...

    A function with a `seed` parameter receives the run's seed. To draw a minibatch, use
    `np.random.default_rng([seed, k])`, so that the run can be replayed.

    Args:
        full_loss: A function of w alone. Give it if the rounds are samples of one loss, and
            `Run.loss` and `tune` will use it. Without it, a run of T steps asks for the value at
            k = T + 1, as the loss of its last point.
        layers: As for `Objective`.

    Example:
        >>> import lecture_utils as lu
        >>> chase = lu.OnlineObjective(lambda w, k: (w[0] - k) ** 2 / 2, lambda w, k: w - k)
        >>> lu.run(lu.SGD(lr=1), chase, [0], steps=3).w[:, 0]
        array([0., 1., 2., 3.])
    """

    def __init__(
        self,
        value: Callable[..., ArrayLike],
        gradient: Callable[..., ArrayLike],
        full_loss: Callable[..., ArrayLike] | None = None,
        *,
        layers: Sequence[Sequence[int]] | None = None,
    ) -> None:
        super().__init__(value, gradient, layers=layers)
        self._full_loss = full_loss
        self.online = full_loss is None
        self._value_takes_seed = "seed" in validation.get_argument_names(value)
        self._gradient_takes_seed = "seed" in validation.get_argument_names(gradient)

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array:
        takes_seed = self._value_takes_seed or self._gradient_takes_seed
        return np.stack(np.broadcast_arrays(k, seed) if takes_seed else [k], axis=-1)

    @override
    def _call_value(self, w: Array, draw: Any) -> ArrayLike:
        if draw is None and self._full_loss is not None:
            return self._full_loss(self._reshape_point(w))
        return _call_with_draw(self._value, self._reshape_point(w), draw, self._value_takes_seed)

    @override
    def _call_gradient(self, w: Array, draw: Any) -> ArrayLike:
        g = _call_with_draw(self._gradient, self._reshape_point(w), draw, self._gradient_takes_seed)
        return self._check_gradient(g)


def _call_with_draw(
    function: Callable[..., ArrayLike], w: Array, draw: Any, takes_seed: bool
) -> ArrayLike:
    """Call a user's function of (w, k), given `draw` = [k] or [k, seed]."""
    if draw is None:
        raise ValueError("an OnlineObjective needs a round, as in value(w, problem.draw(k))")
    return function(w, draw[0], seed=draw[1]) if takes_seed else function(w, draw[0])


def _map_over_points(
    name: str, function: Callable[..., ArrayLike], w: Array, draw: Array | None, size: int
) -> Array:
    """Call `function` on a copy of each finite point. The other points' results are NaN."""
    points = w.astype(float).reshape(-1, w.shape[-1])
    draws: list[Any] = [None] * len(points)
    if draw is not None:
        broadcast = np.broadcast_to(draw, (*w.shape[:-1], draw.shape[-1]))
        draws = broadcast.reshape(len(points), -1).tolist()
    results = np.full((len(points), size), np.nan)
    for i in np.flatnonzero(np.isfinite(points).all(axis=1)).tolist():
        try:
            result = function(points[i], draws[i])
        except OverflowError:  # The math module raises this where NumPy returns inf.
            continue
        array = np.asarray(result)
        if array.dtype == object:  # A table with columns of several types gives this.
            array = np.array(array.tolist())
        if array.size != size or array.dtype.kind not in "biuf" or np.ma.is_masked(result):
            raise ValueError(f"{name} must return {size} real number(s), but returned {result!r}")
        results[i] = array.ravel()
    return results.reshape(*w.shape[:-1], size)
