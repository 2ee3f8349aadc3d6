"""Evaluate many points on many examples in tiles, so that temporary arrays stay small.

A tile has a row for each of some points, and a column for each of some examples.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray

from .products import take_rows

type Kernel = Callable[[Array, Any, Array, int], ScalarOrArray]

_TILE_SIZE = 2**18  # The number of activations in a tile: 2 MiB stays in the cache.
_MAX_COPY_SIZE = 2**21  # The number of entries of w, or of X, that a tile may copy.
_DENSE_HEIGHT = 128  # A product with a dense X is efficient with this many rows of weights.
_SPARSE_HEIGHT = 64  # The same for a sparse X.
_MIN_PARALLEL_SIZE = 2**22  # With fewer activations in total, threads cost more than they save.


def evaluate_in_tiles(
    kernel: Kernel,
    w: Array,
    X: Any,
    y: Array,
    draw: Array | None,
    unit_count: int,
    shape: tuple[int, ...],
) -> ScalarOrArray:
    """Return `kernel(w, X[draw], y[draw], batch_size)`, which must be a sum over the examples.

    Args:
        draw: None for all the rows of X, one minibatch, or minibatches that broadcast with w.
        unit_count: The number of activations for one point and one example.
        shape: The shape of the kernel's result for one point.
    """
    dim = w.shape[-1]
    batch_size = len(y) if draw is None else draw.shape[-1]
    is_shared = draw is None or draw.ndim == 1  # Whether all points use the same examples.
    is_dense = isinstance(X, np.ndarray)
    row_size = 1 + X.size // len(y)
    if is_shared and w.size // dim * batch_size * unit_count <= _TILE_SIZE:
        if draw is None:
            return kernel(w, X, y, batch_size)
        if batch_size * row_size <= _MAX_COPY_SIZE:
            return kernel(w, X[draw], y[draw], batch_size)

    stack_shape = np.broadcast_shapes(w.shape[:-1], () if draw is None else draw.shape[:-1])
    point_count = math.prod(stack_shape)
    validation.check_memory_limit(point_count * math.prod(shape), "evaluate fewer points at a time")
    result = np.zeros((point_count, *shape))

    # A point with its own minibatch also has its own copy of each row of X.
    cell_size = unit_count if is_shared else unit_count + row_size
    efficient_height = _DENSE_HEIGHT if is_dense else _SPARSE_HEIGHT
    height = efficient_height // unit_count if is_shared else 1
    height = max(height, _TILE_SIZE // (batch_size * cell_size))
    height = max(1, min(height, _MAX_COPY_SIZE // dim, point_count))
    # A tile's product should cost at least as much as reading its points' coordinates.
    width = max(_TILE_SIZE // (height * cell_size), dim // (cell_size * row_size))
    if draw is not None or not is_dense:
        width = min(width, _MAX_COPY_SIZE // row_size)

    def accumulate_tile(tile: slice) -> None:
        # Without Fortran order, SciPy would transpose the points in every product.
        points = np.asarray(_select_rows(w, stack_shape, tile), order="C" if is_dense else "F")
        for examples in _split_range(batch_size, width):
            index: Any = examples if draw is None else draw[..., examples]
            if is_shared:
                table = X[index]
            else:
                index = _select_rows(index, stack_shape, tile)
                table = take_rows(X, index)
            result[tile] += kernel(points, table, y[index], batch_size)

    tiles = _split_range(point_count, height)
    if len(tiles) > 1 and point_count * batch_size * cell_size >= _MIN_PARALLEL_SIZE:
        _run_in_threads(accumulate_tile, tiles)
    else:
        for tile in tiles:
            accumulate_tile(tile)
    return result.reshape((*stack_shape, *shape))[()]


def _split_range(length: int, max_length: int) -> list[slice]:
    """Return slices of nearly equal length that cover range(length)."""
    count = -(-length // max(1, max_length))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def _select_rows(array: Array, stack_shape: tuple[int, ...], rows: slice) -> Array:
    """Return some rows of a broadcast and flattened stack, without copying the others."""
    if array.ndim == 2 and array.shape[:1] == stack_shape:
        return array[rows]
    stack_shape = stack_shape or (1,)
    index = np.unravel_index(np.arange(rows.start, rows.stop), stack_shape)
    return np.broadcast_to(array, (*stack_shape, array.shape[-1]))[index]


def _run_in_threads(function: Callable[[slice], None], tiles: Sequence[slice]) -> None:
    """Call `function` on each tile, in threads that replace those of BLAS.

    BLAS would run the dense products in parallel, but not `exp`, `tanh` or the sparse products.
    """
    blas = _get_blas_controller()
    context = copy_context()  # The context holds `np.errstate`.
    thread_count = min((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(thread_count) as pool:
        list(pool.map(lambda tile: context.copy().run(function, tile), tiles))


@cache
def _get_blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
