"""Products of weights with a table: dense or sparse, shared or one minibatch for each point."""

from typing import Any

import numpy as np

from lecture_utils.array_types import Array


class SparseStack:
    """A stack of sparse matrices of one shape, stored as the blocks of a block-diagonal matrix."""

    ndim = 3
    __array_ufunc__ = None  # NumPy then leaves `array @ self` to `__rmatmul__`.

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def __rmatmul__(self, stack: Array) -> Array:
        count, height, _ = stack.shape
        product: Array = stack.swapaxes(0, 1).reshape(height, -1) @ self.matrix
        return product.reshape(height, count, -1).swapaxes(0, 1)


def take_rows(X: Any, index: Array) -> Any:
    """Return `X[index]` for a matrix of row indices: a stack with one table for each point."""
    if isinstance(X, np.ndarray):
        return X[index]
    rows = X[index.ravel()]
    column_count = X.shape[1]
    offsets = np.repeat(np.arange(len(index)) * column_count, index.shape[1])
    columns = rows.indices + np.repeat(offsets, np.diff(rows.indptr))
    shape = index.size, len(index) * column_count
    return SparseStack(type(rows)((rows.data, columns, rows.indptr), shape))


def transpose_table(X: Any) -> Any:
    """Return the transpose of a table, or of each table in a stack."""
    if isinstance(X, SparseStack):
        return SparseStack(X.matrix.T)
    return X.T if X.ndim == 2 else X.mT


def multiply_table(stack: Array, X: Any) -> Array:
    """Return stack @ X, as one large product if the whole stack shares X, which is faster."""
    if X.ndim > 2:
        product: Array = stack @ X
        return product
    flat_product: Array = stack.reshape(-1, X.shape[0]) @ X
    return flat_product.reshape(*stack.shape[:-1], X.shape[1])
