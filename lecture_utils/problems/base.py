"""The base class of problems: a sequence of losses, with their gradients."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray


class Problem(ABC):
    """A sequence of losses f_1, f_2, ...

    The data specific to round k (its noise, minibatch or linear loss) is called its draw.
    Given a draw, `value` and `gradient` are those of f_k. Without one they are those of the full
    objective. Both take one point or a stack of points, with the coordinates in the last axis.

    If w holds matrices, row by row, list their shapes in `layers`. `Shampoo` and `Muon` need them.
    """

    dim: int | None = None  # None if w may have any dimension.
    online = False  # True if the f_k are separate losses, not samples of one objective.
    convex = False
    layers: tuple[tuple[int, int], ...] = ()  # The shapes of the matrices in w, if any.

    @property
    def period(self) -> int | None:
        """The number of rounds after which the draws repeat, if they do."""
        return None

    def bind_shape(self, shape: tuple[int, ...]) -> Self:
        """Return a copy for an initial point w0 of this shape, with `layers` checked against it."""
        problem = copy.copy(self)
        layers = check_layers(self.layers)
        if len(shape) == 2 and layers not in ((), (shape,)):
            raise ValueError(f"w0 must be a vector that holds the layers {layers}, not {shape}")
        size = sum(rows * columns for rows, columns in layers)
        has_layer_size = shape == (size,) or (shape == () and size == 1)
        if layers and len(shape) < 2 and not has_layer_size:
            raise ValueError(f"w0 must be a vector of length {size}, but has shape {shape}")
        vars(problem)["layers"] = (shape,) if len(shape) == 2 else layers
        return problem

    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array | None:
        """Return a row for each round `k` and `seed`, or None if all rounds are identical."""
        return None

    @abstractmethod
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        """Return the loss at each point."""

    @abstractmethod
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        """Return the gradient at each point."""

    def compute_point_gradient(self, w: Array, draw: Array | None) -> ScalarOrArray:
        """Return the gradient at one point. This is the method that the JIT traces."""
        return self.gradient(w, draw)

    def estimate_workspace(self, is_full_objective: bool) -> int:
        """Return the approximate float count to evaluate f, or else one f_k, at one point."""
        return self.dim or 1

    def summarize_draws(self, draws: Array) -> Array:
        """Return a summary of `draws` that is additive over the rounds, their first axis."""
        return np.asarray(draws.sum(axis=0))

    def compute_mean_loss(self, w: Array, summary: Array | None) -> tuple[float, Array]:
        """Return the value and gradient of the mean f_k, given the mean summary of the rounds."""
        loss = cast(float, self.value(w, summary))  # w is one point.
        return loss, self.gradient(w, summary)


def check_layers(layers: Any) -> tuple[tuple[int, int], ...]:
    """Return `layers` as matrix shapes. A vector, such as a bias, counts as one column."""
    try:
        shapes = [(*shape, 1) if len(shape) == 1 else shape for shape in layers]
        return tuple(
            (validation.check_integer("m", m), validation.check_integer("n", n)) for m, n in shapes
        )
    except (TypeError, ValueError):
        raise ValueError(f"layers must be a list of shapes (m, n), not {layers!r}") from None
