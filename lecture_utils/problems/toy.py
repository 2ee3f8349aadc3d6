"""Synthetic problems: quadratics, the Rosenbrock function, and linear losses."""

import math
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.arrays import as_array

from .base import Problem
from .randomness import generate_uniforms

_MAX_LINEAR_SEARCH_ROWS = 8  # With more rows, `RandomLinearLosses.draw` uses a binary search.


class Quadratic(Problem):
    """The quadratic f(w) = ½ wᵀ H w.

    Args:
        H: A symmetric matrix, or a vector for a diagonal one, which takes O(d) time and memory.
        noise: The standard deviation of normal noise ξ_k in each coordinate of the gradient.
            Round k's loss is f(w) + ⟨ξ_k, w⟩.

    Example:
        >>> Quadratic([[100, 0], [0, 1]]).gradient([1, 1])
        array([100.,   1.])
    """

    def __init__(self, H: ArrayLike, noise: float = 0.0) -> None:
        self.H = H
        self.noise = validation.check_non_negative("noise", noise)

    @property
    def H(self) -> Array:
        """The Hessian as a dense matrix. A diagonal one is built on each access."""
        if self._hessian.ndim == 2:
            return self._hessian
        validation.check_memory_limit(self._hessian.size**2, "use the vector of its diagonal", "H")
        return validation.make_read_only(np.diag(self._hessian))

    @H.setter
    def H(self, H: ArrayLike) -> None:
        validation.check_memory_limit(
            math.prod(validation.get_shape(H)), "use fewer coordinates", "H"
        )
        hessian = validation.check_symmetric("H", H)
        self._hessian = hessian
        self.dim = len(hessian)
        eigenvalues = np.linalg.eigvalsh(hessian) if hessian.ndim == 2 else hessian
        self.convex = bool(eigenvalues.min() >= -1e-12 * eigenvalues.max())

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array | None:
        if not self.noise:
            return None
        from scipy.special import ndtri

        return np.asarray(self.noise * ndtri(generate_uniforms(k, seed, len(self._hessian))))

    @override
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        w = np.asarray(w)
        slope = self._apply_hessian(w) / 2
        loss: ScalarOrArray = np.einsum("...i,...i", w, slope if draw is None else slope + draw)
        return loss

    @override
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        g = self._apply_hessian(as_array(w))
        return g if draw is None else g + draw

    def _apply_hessian(self, w: Array) -> Array:
        validation.check_last_axis("w", w, self.dim)
        return w @ self._hessian if self._hessian.ndim == 2 else w * self._hessian


class Rosenbrock(Problem):
    """The function f(x, y) = (1 - x)² + 100 (y - x²)², with its minimum at (1, 1).

    Example:
        >>> float(Rosenbrock().value([0, 1]))
        101.0
    """

    dim = 2

    @override
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        x, y = np.moveaxis(np.asarray(w, dtype=float), -1, 0)
        loss: ScalarOrArray = (1 - x) ** 2 + 100 * (y - x * x) ** 2
        return loss

    @override
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        points = as_array(w)
        x, y = points[..., 0], points[..., 1]
        residual = y - x * x
        return np.stack([2 * (x - 1) - 400 * x * residual, 200 * residual], axis=-1)


class LinearLosses(Problem):
    """The losses f_k(w) = ⟨g_k, w⟩, which cycle through the rows of `gradients`.

    A flat list makes a one-dimensional problem. With a matrix for each round, w is a matrix too.

    Example:
        >>> LinearLosses([3, -1, -1]).draw(k=[1, 2, 3, 4])[:, 0]
        array([ 3., -1., -1.,  3.])
    """

    online = True
    convex = True

    def __init__(self, gradients: ArrayLike) -> None:
        rows = validation.check_array("gradients", gradients)
        if rows.ndim not in (1, 2, 3):
            raise ValueError(
                "gradients must be a flat list, or have a row or a matrix for each round, "
                f"but has shape {rows.shape}"
            )
        self.gradients = rows.reshape(len(rows), -1)
        self.dim = self.gradients.shape[1]
        self.layers = ((rows.shape[1], rows.shape[2]),) if rows.ndim == 3 else ()
        self.mean = validation.make_read_only((self.gradients / len(rows)).sum(axis=0))

    @property
    @override
    def period(self) -> int | None:
        return len(self.gradients) if type(self).draw is LinearLosses.draw else None

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array:
        return np.asarray(self.gradients.take((np.asarray(k) - 1) % len(self.gradients), axis=0))

    @override
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        g = self.mean if draw is None else draw
        loss: ScalarOrArray = np.einsum("...i,...i", np.asarray(w), g)
        return loss

    @override
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        g = self.mean if draw is None else draw
        return g.copy() if np.shape(w) == g.shape else np.zeros(np.shape(w)) + g


class RandomLinearLosses(LinearLosses):
    """Linear losses, each a row of `gradients` drawn independently with these `probabilities`.

    By default the rows are equally likely.

    Example:
        >>> RandomLinearLosses([1010, -10], probabilities=[0.01, 0.99]).gradient([0])
        array([0.2])
    """

    def __init__(self, gradients: ArrayLike, probabilities: ArrayLike | None = None) -> None:
        super().__init__(gradients)
        row_count = len(self.gradients)
        if probabilities is None:
            probabilities = np.full(row_count, 1 / row_count)
        self.probabilities = validation.check_vector("probabilities", probabilities, row_count)
        if self.probabilities.min() < 0 or abs(self.probabilities.sum() - 1) > 1e-6:
            raise ValueError(f"probabilities must be at least 0 and sum to 1, not {probabilities}")
        self.mean = validation.make_read_only(self.probabilities @ self.gradients)
        self.thresholds = validation.make_read_only(np.cumsum(self.probabilities[:-1]))

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array:
        samples = generate_uniforms(k, seed, 1)
        if not 1 < len(self.gradients) <= _MAX_LINEAR_SEARCH_ROWS:
            return np.asarray(self.gradients[np.searchsorted(self.thresholds, samples[..., 0])])
        g: Array = self.gradients[0]
        for threshold, row in zip(self.thresholds, self.gradients[1:], strict=True):
            g = np.where(threshold < samples, row, g)
        return g
