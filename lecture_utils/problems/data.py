"""Losses that are a mean over the rows of a data set (X, y), with optional minibatches."""

import copy
from abc import abstractmethod
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.arrays import as_array, is_tracer, take_rows_at

from . import tables
from .base import Problem
from .randomness import generate_uniforms
from .tiling import Kernel, evaluate_in_tiles


class DataProblem(Problem):
    """The mean of a loss over examples, plus (l2 / 2) ‖w‖². A draw is a minibatch's row indices."""

    _unit_count = 1  # The number of activations for one point and one example.

    def __init__(self, X: Any, y: ArrayLike, l2: float, batch_size: int | None) -> None:
        self._store_features(X, y)
        self._store_labels(y)
        self._store_targets(y)
        self._column_names = tables.get_column_names(X)
        self.dim = self.X.shape[1]
        self.l2 = validation.check_non_negative("l2", l2)
        if batch_size is not None:
            self.batch_size = validation.check_integer("batch_size", batch_size)
        if self.batch_size > len(self.y):
            raise ValueError(f"batch_size must be at most X's {len(self.y)} rows, not {batch_size}")

    def on(self, X: Any, y: ArrayLike) -> Self:
        """Return the same model on other examples, without the penalty: a held-out loss.

        If both X and the training examples are DataFrames, their columns are matched by name.
        """
        other = copy.copy(self)
        other._store_features(tables.align_columns(X, self._column_names), y)
        if other.X.shape[1] != self.X.shape[1]:
            raise ValueError("X must have the same columns as the examples that were trained on")
        other._store_targets(y)
        other.l2 = 0.0
        return other

    def _store_features(self, X: Any, y: ArrayLike) -> None:
        """Store X, and check that y has the same rows before any of y is read."""
        self.X = self._convert_features(X)
        row_count = self.X.shape[0]
        self.batch_size = row_count
        shape = validation.get_shape(y)
        if shape not in ((row_count,), (row_count, 1)):
            raise ValueError(f"y must have an entry for each of X's {row_count} rows, not {shape}")
        tables.check_row_indexes(X, y)

    def _store_labels(self, y: ArrayLike) -> None:
        """Store the distinct labels of the training examples, if this is a classifier."""

    def _store_targets(self, y: ArrayLike) -> None:
        self.y = validation.make_read_only(self._convert_targets(y).flatten())

    def _convert_features(self, X: Any) -> Any:
        return tables.check_table(X)

    def _convert_targets(self, y: ArrayLike) -> Array:
        return validation.check_array("y", y)

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array | None:
        if self.batch_size == len(self.y):
            return None
        return np.asarray(generate_uniforms(k, seed, self.batch_size) * len(self.y), dtype=np.intp)

    @override
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        w = np.asarray(w, dtype=float)
        return self._compute_batch_mean(self._compute_loss, w, draw) + self._compute_penalty(w)

    @override
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        point = as_array(w)
        mean = self._compute_batch_mean(self._compute_gradient, point, draw, point.shape[-1:])
        return mean + self.l2 * point

    @abstractmethod
    def _compute_loss(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        """Return the total loss of the examples (X, y) at each point, divided by `batch_size`."""

    @abstractmethod
    def _compute_gradient(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        """Return the gradient of `_compute_loss` at each point."""

    def _compute_batch_mean(
        self, kernel: Kernel, w: Array, draw: Array | None, shape: tuple[int, ...] = ()
    ) -> ScalarOrArray:
        """Return the mean of `kernel` over a batch. Its result for one point has this `shape`."""
        validation.check_last_axis("w", w, self.dim)
        if not is_tracer(w):
            return evaluate_in_tiles(kernel, w, self.X, self.y, draw, self._unit_count, shape)
        X, y = self.X, self.y
        if draw is not None:
            X, y = take_rows_at(X, draw), take_rows_at(y, draw)
        return kernel(w, X, y, len(y))

    def _compute_penalty(self, w: Array) -> ScalarOrArray:
        return self.l2 / 2 * np.vecdot(w, w) if self.l2 else 0.0

    @override
    def estimate_workspace(self, is_full_objective: bool) -> int:
        if is_full_objective:  # `value` bounds its own temporary arrays.
            return super().estimate_workspace(is_full_objective)
        return int(self.batch_size * (self._unit_count + self.X.size // len(self.y)))
