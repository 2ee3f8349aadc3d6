"""Logistic regression and least squares: convex losses of the prediction ⟨x, w⟩."""

from abc import abstractmethod
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array, ScalarOrArray

from .data import DataProblem
from .labels import encode_labels, find_labels
from .products import transpose_table


class LinearModel(DataProblem):
    """A convex loss of the prediction ⟨x, w⟩."""

    convex = True

    @abstractmethod
    def _compute_example_losses(self, prediction: Array, y: Array) -> Array:
        """Return each example's loss."""

    @abstractmethod
    def _compute_slopes(self, prediction: Array, y: Array) -> Array:
        """Return the derivative of each example's loss with respect to its prediction."""

    @override
    def _compute_gradient(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        slopes = self._compute_slopes(_compute_predictions(w, X), y) * (1 / batch_size)
        g: Array = slopes @ X if X.ndim == 2 else slopes[:, None] @ X
        return g.reshape(w.shape)

    @override
    def summarize_draws(self, draws: Array) -> Array:
        return np.bincount(draws.ravel(), minlength=len(self.y)) / self.batch_size

    @override
    def compute_mean_loss(self, w: Array, summary: Array | None) -> tuple[float, Array]:
        example_weights = np.full(len(self.y), 1 / len(self.y)) if summary is None else summary
        prediction = self.X @ w
        value = example_weights @ self._compute_example_losses(
            prediction, self.y
        ) + self._compute_penalty(w)
        return value, (
            example_weights * self._compute_slopes(prediction, self.y)
        ) @ self.X + self.l2 * w


class Logistic(LinearModel):
    """Logistic regression: the mean of log(1 + exp(-y ⟨x, w⟩)), plus (l2 / 2) ‖w‖².

    Args:
        X: A row per example: dense, SciPy-sparse or a DataFrame. No intercept is added.
        y: Any two labels. The one that sorts last counts as +1. An ordered categorical is sorted
            in its own order.
        batch_size: How many rows each round draws, with replacement. None, or the number of
            rows, gives the exact gradient.

    Example:
        >>> Logistic([[1, 0], [0, 2]], ["cat", "dog"]).gradient([0, 0])
        array([ 0.25, -0.5 ])
    """

    def __init__(self, X: Any, y: ArrayLike, l2: float = 0, batch_size: int | None = None) -> None:
        super().__init__(X, y, l2, batch_size)

    @override
    def _store_labels(self, y: ArrayLike) -> None:
        self.labels = find_labels(y)
        if len(self.labels) != 2:
            label_text = np.array2string(self.labels, threshold=10)
            raise ValueError(
                f"y must hold exactly two labels, not {len(self.labels)}: {label_text}"
            )

    @override
    def _convert_targets(self, y: ArrayLike) -> Array:
        return np.where(encode_labels(y, self.labels) == 1, 1.0, -1.0)

    @override
    def _compute_example_losses(self, prediction: Array, y: Array) -> Array:
        margin = y * prediction
        losses: Array = np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0)
        return losses

    @override
    def _compute_loss(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        # This in-place form takes half as long as `_compute_example_losses`,
        # which is needed only where exp overflows.
        terms = _compute_predictions(w, X)
        terms *= -y
        with np.errstate(over="ignore"):
            total: Array = np.log1p(np.exp(terms, out=terms), out=terms).sum(axis=-1)
        if np.isinf(total).any():
            total = self._compute_example_losses(_compute_predictions(w, X), y).sum(axis=-1)
        return total.reshape(w.shape[:-1]) / batch_size

    @override
    def _compute_slopes(self, prediction: Array, y: Array) -> Array:
        with np.errstate(over="ignore"):  # If exp overflows, the result 0 is correct.
            slopes: Array = -y / (1 + np.exp(y * prediction))
        return slopes


class LeastSquares(LinearModel):
    """Linear regression: the mean of ½ (⟨x, w⟩ - y)², with the arguments of `Logistic`.

    Example:
        >>> float(LeastSquares([[1], [2]], [1, 2]).value([0]))
        1.25
    """

    def __init__(self, X: Any, y: ArrayLike, l2: float = 0, batch_size: int | None = None) -> None:
        super().__init__(X, y, l2, batch_size)

    @override
    def _compute_example_losses(self, prediction: Array, y: Array) -> Array:
        losses: Array = (prediction - y) ** 2 / 2
        return losses

    @override
    def _compute_loss(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        residuals = _compute_predictions(w, X)
        residuals -= y
        total: Array = np.einsum("ij,ij->i", residuals, residuals)
        return total.reshape(w.shape[:-1]) / (2 * batch_size)

    @override
    def _compute_slopes(self, prediction: Array, y: Array) -> Array:
        slopes: Array = prediction - y
        return slopes


def _compute_predictions(w: Array, X: Any) -> Array:
    """Return ⟨x, w⟩ with a row for each point and a column for each example."""
    if X.ndim == 2:
        shared: Array = w.reshape(-1, w.shape[-1]) @ X.T
        return shared
    stacked: Array = w[:, None] @ transpose_table(X)  # Each point has its own minibatch.
    return stacked[:, 0]
