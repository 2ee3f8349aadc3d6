"""Apply a `by_layer` rule to each weight matrix, and join the results as one block-diagonal A."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.optimizers import Kronecker, Metric, Optimizer

from .config import RunConfig
from .rule_calls import Preconditioner, call_update, make_return_error


def update_layers(
    config: RunConfig, rule: Optimizer, states: Any, w: Array, g: Array, k: int, eta: ScalarOrArray
) -> tuple[list[Any], Array, Metric]:
    """Return each layer's new state, and m_k and A_k for the entire vector `w`."""
    layers = zip(states, config.split_layers(w), config.split_layers(g), strict=True)
    new_states, directions, blocks = [], [], []
    for state, layer_w, layer_g in layers:
        state, m, A = call_update(rule, state, layer_w, layer_g, k, eta)
        new_states.append(state)
        directions.append(m)
        blocks.append(A)
    metric = _combine_blocks(rule, blocks, [m.shape for m in directions])
    return new_states, _concatenate_entries(directions), metric


def _combine_blocks(
    rule: Optimizer, blocks: list[Preconditioner], shapes: list[tuple[int, ...]]
) -> Metric:
    """Return the block-diagonal metric for layers with these `shapes`."""
    # A diagonal metric is far faster to project with, so eigenvectors are kept only if needed.
    needs_vectors = any(map(_has_matrix_factor, blocks, shapes))
    values, range_masks, eigenvectors = [], [], []
    for A, shape in zip(blocks, shapes, strict=True):
        factors = A if isinstance(A, Kronecker) else Kronecker()
        left_values, left_vectors, left_mask = _expand_factor(
            rule, factors.left, shape[0], needs_vectors
        )
        right_values, right_vectors, right_mask = _expand_factor(
            rule, factors.right, shape[1], needs_vectors
        )
        if isinstance(A, Kronecker):
            A = np.outer(left_values, right_values)
        elif isinstance(A, Metric) or np.broadcast_shapes(A.shape, shape) != shape:
            raise make_return_error(
                rule, f"A as a number, a Kronecker or an array of shape {shape}"
            )
        values.append(np.broadcast_to(A, shape))
        range_masks.append(np.outer(left_mask, right_mask))
        if left_vectors is not None and right_vectors is not None:
            eigenvectors.append((left_vectors, right_vectors))
    if not needs_vectors:
        return Metric(_concatenate_entries(values))
    range_mask = _concatenate_entries(range_masks)
    return Metric(_concatenate_entries(values), None, range_mask, tuple(eigenvectors))


def _has_matrix_factor(A: Preconditioner, shape: tuple[int, ...]) -> bool:
    """Return True if `A` is a `Kronecker` with a factor larger than 1 × 1."""
    if not isinstance(A, Kronecker):
        return False
    return any(factor is not None and size > 1 for factor, size in zip(A, shape, strict=True))


def _expand_factor(
    rule: Optimizer, factor: Any, size: int, needs_vectors: bool
) -> tuple[Array, Array | None, Array]:
    """Return the eigenvalues, eigenvectors and range mask of one factor of a `Kronecker`."""
    if factor is None:
        factor = Metric(np.ones(size))
    elif not isinstance(factor, Metric):
        if np.shape(factor) != (size, size):
            raise make_return_error(
                rule, f"a factor of shape {(size, size)}, not {np.shape(factor)}"
            )
        factor = Metric.from_matrix(factor)
    vectors = np.eye(size) if factor.vectors is None and needs_vectors else factor.vectors
    range_mask = np.ones(size, bool) if factor.range_mask is None else factor.range_mask
    return factor.values, vectors, range_mask


def _concatenate_entries(matrices: Iterable[Array]) -> Array:
    return np.concatenate([np.ravel(matrix) for matrix in matrices])
