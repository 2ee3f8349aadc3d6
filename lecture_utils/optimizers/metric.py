"""The matrix A_k, stored as eigenvalues and eigenvectors, which give its roots and inverse."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.arrays import compute_eigenpairs, flatten_tree, unflatten_tree

RANK_TOLERANCE = 1e-13  # An eigenvalue below this fraction of the largest is rounding error.


def square_gradient(g: Array, variant: str) -> Array:
    """Return Q(g): ‖g‖² for "scalar", each entry's square for "diagonal", and g gᵀ for "full"."""
    if variant == "full":
        return np.outer(g, g)
    return g * g if variant == "diagonal" else np.sum(g * g)


def compute_root(G: Array, eps_root: ScalarOrArray, eps: ScalarOrArray) -> "Array | Metric":
    """Return A = (G + ε_root)^½ + ε. For a matrix G, the formula applies to each eigenvalue."""
    if np.ndim(G) < 2:
        A: Array = np.sqrt(G + eps_root) + eps
        return A
    metric = Metric.from_matrix(G)
    return metric._replace(values=np.sqrt(metric.values + eps_root) + eps)


def compute_power(G: Array, exponent: float, eps_root: ScalarOrArray = 0) -> "Metric":
    """Return (G + ε_root I)^exponent, for a positive semidefinite matrix G."""
    metric = Metric.from_matrix(G)
    return metric._replace(values=(metric.values + eps_root) ** exponent)


def divide_or_zero(m: ScalarOrArray, A: Array) -> Array:
    """Return m / A, or 0 where A is 0.

    Where A is negative or has overflowed, return NaN. Otherwise the run would silently reverse its
    direction, or stop moving.
    """
    is_valid = (A >= 0) & (np.inf > A)
    return np.where(is_valid, np.where(A == 0, 0, m / A), np.nan)


class Kronecker(NamedTuple):
    """The matrix A that acts on a layer's weights W as `left @ W @ right`. It is never formed.

    Each factor is a symmetric positive semidefinite matrix, a `Metric`, or None for the identity.
    """

    left: Any = None
    right: Any = None


class Metric(NamedTuple):
    """A positive semidefinite matrix, or a stack of them along the leading axes.

    Attributes:
        values: The eigenvalues: one for a multiple of the identity, and otherwise d.
        vectors: For a full matrix, the eigenvectors as columns.
        range_mask: False for the eigenvectors that are orthogonal to every gradient so far. The
            step along them is zero, since otherwise rounding error would be divided by ε.
        factors: In place of `vectors`, the eigenvectors of each layer's two `Kronecker` factors.
    """

    values: Array
    vectors: Array | None = None
    range_mask: Array | None = None
    factors: tuple[tuple[Array, Array], ...] = ()

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Metric":
        """Decompose a matrix. Unless it is finite, symmetric and semidefinite, `values` is NaN."""
        scale = np.max(np.abs(matrix))
        is_valid = (np.max(np.abs(matrix - matrix.T)) <= 1e-8 * scale) & (scale < np.inf)
        values, vectors = compute_eigenpairs(np.where(is_valid, matrix, 0))
        is_valid = is_valid & (values.min() >= -1e-8 * values.max())
        range_mask = values > RANK_TOLERANCE * values.max()
        values = np.where(range_mask, values, 0)
        return cls(np.where(is_valid, values, np.nan), vectors, range_mask)

    @classmethod
    def stack(cls, metrics: Sequence["Metric"]) -> "Metric":
        """Join metrics along a new first axis, converting them to a common form if they differ."""
        if len({(metric.is_diagonal, metric.range_mask is None) for metric in metrics}) > 1:
            d = max(metric.values.shape[-1] for metric in metrics)
            metrics = [metric.as_full(d) for metric in metrics]
        arrays_by_path = [dict(flatten_tree(metric, "A")) for metric in metrics]

        def stack_arrays(path: str) -> Array:
            return np.array(np.broadcast_arrays(*(arrays[path] for arrays in arrays_by_path)))

        stacked: Metric = unflatten_tree(metrics[0], "A", stack_arrays)
        return stacked

    @property
    def is_diagonal(self) -> bool:
        """Whether the eigenvectors are the coordinate axes."""
        return self.vectors is None and not self.factors

    def map_arrays(self, function: Callable[[Array], Array]) -> "Metric":
        """Return the metric with `function` applied to each of its arrays."""
        arrays = dict(flatten_tree(self, "A"))
        mapped: Metric = unflatten_tree(self, "A", lambda path: function(arrays[path]))
        return mapped

    def select_entries(self, index: Any) -> "Metric":
        """Index the leading axes with any NumPy `index`."""
        return self.map_arrays(lambda array: array[index])

    def as_full(self, d: int) -> "Metric":
        """Return the same d × d matrix with explicit `vectors` and `range_mask`."""
        values = self.values + np.zeros(d)
        # A new axis lets each matrix of the stack transform all d coordinate axes at once.
        expanded = self.map_arrays(lambda array: np.expand_dims(array, self.values.ndim - 1))
        vectors = expanded.from_eigenbasis(np.eye(d) + np.zeros((*values.shape, d))).mT
        range_mask = values >= 0 if self.range_mask is None else self.range_mask
        return Metric(values, vectors, range_mask)

    def to_eigenbasis(self, x: Array) -> Array:
        """Return the coordinates of x along the eigenvectors."""
        if self.factors:
            return _transform_layers(x, [(U.mT, V) for U, V in self.factors])
        return x if self.vectors is None else (x[..., None, :] @ self.vectors)[..., 0, :]

    def from_eigenbasis(self, x: Array) -> Array:
        """Invert `to_eigenbasis`."""
        if self.factors:
            return _transform_layers(x, [(U, V.mT) for U, V in self.factors])
        return x if self.vectors is None else (self.vectors @ x[..., None])[..., 0]

    def solve(self, m: Array) -> Array:
        """Return A⁻¹ m, with the pseudo-inverse where A is singular."""
        m = self.to_eigenbasis(m)
        if self.range_mask is not None:
            m = m * self.range_mask
        return self.from_eigenbasis(divide_or_zero(m, self.values))

    def multiply_vector(self, x: Array) -> Array:
        """Return A x."""
        return self.from_eigenbasis(self.values * self.to_eigenbasis(x))

    def compute_squared_norm(self, x: Array) -> Array:
        """Return xᵀ A x."""
        squared_norm: Array = np.einsum("...i,...i", self.values, self.to_eigenbasis(x) ** 2)
        return squared_norm

    def to_matrix(self) -> Array:
        """Return a scalar or diagonal A as its entries, and any other as a matrix."""
        if self.is_diagonal:
            return self.values
        vectors = self.as_full(self.values.shape[-1]).vectors if self.factors else self.vectors
        assert vectors is not None
        return np.asarray((vectors * self.values[..., None, :]) @ vectors.mT)

    def compute_inverse_diagonal(self) -> Array:
        """Return the diagonal of A⁻¹."""
        inverses = divide_or_zero(1.0 if self.range_mask is None else self.range_mask, self.values)
        return self.map_arrays(lambda array: array**2).from_eigenbasis(inverses)


def _transform_layers(x: Array, factors: Sequence[tuple[Array, Array]]) -> Array:
    """Replace each layer W of the vector x by `left @ W @ right`."""
    products = []
    start = 0
    for left, right in factors:
        row_count, column_count = left.shape[-1], right.shape[-1]
        end = start + row_count * column_count
        layer = x[..., start:end].reshape(*x.shape[:-1], row_count, column_count)
        product = left @ layer @ right
        products.append(product.reshape(*product.shape[:-2], -1))
        start = end
    return np.concatenate(products, axis=-1)
