"""Emit a matrix product, one tile at a time, so that the tile's sums stay in registers."""

import itertools
import math
from typing import Any

from .arithmetic import INT64, call_intrinsic, get_vector_type
from .kernel_builder import MIN_SPAN_WIDTH, Buffer, Index, KernelBuilder, Span, compute_strides

_MAX_TILE_SPAN_COUNT = 12


def emit_matmul(kernel: KernelBuilder, left: Buffer, right: Buffer, out: Buffer) -> None:
    """Emit out = left @ right. Each operand is a vector or a matrix."""
    left = left._replace(shape=(1, *left.shape)[-2:], strides=(0, *left.strides)[-2:])
    right = right._replace(shape=(*right.shape, 1)[:2], strides=(*right.strides, 0)[:2])
    if right.shape[1] == 1:  # A column is computed as a row, along which vectors can run.
        left, right = _swap_axes(right), _swap_axes(left)
    row_count = left.shape[0]
    column_count = right.shape[1]
    shape = row_count, column_count
    product = out._replace(shape=shape, strides=compute_strides(shape))

    accumulator_count = 3 * kernel.native_width  # Three quarters of the vector registers.
    span_width = 1
    if kernel.has_member_lanes(out.is_varying):
        accumulator_count //= max(1, kernel.lane_count // kernel.native_width)
    elif column_count >= MIN_SPAN_WIDTH and (right.strides[1] == 1 or row_count >= MIN_SPAN_WIDTH):
        if right.strides[1] != 1:
            right = kernel.copy_buffer(right, right.is_varying)
        span_width = min(kernel.native_width, 2 ** int(math.log2(column_count)))

    span_count = -(-column_count // span_width)
    tile_height = _choose_tile_length(row_count, accumulator_count // 5 + 1)
    max_tile_span_count = min(_MAX_TILE_SPAN_COUNT, accumulator_count // tile_height)
    tile_span_count = _choose_tile_length(span_count, max_tile_span_count)
    tile_width = min(column_count, tile_span_count * span_width)
    columns: list[Any] = list(range(tile_span_count))
    if span_width > 1:  # The last span may overlap the previous one, as the last tile may.
        last_start = column_count - span_width
        columns = [Span(min(j * span_width, last_start), span_width) for j in columns]

    tile_counts = -(-row_count // tile_height), -(-span_count // tile_span_count)
    for tile_row, tile_column in kernel.emit_index_loops(tile_counts, max_unroll_count=1):
        first_row = _emit_tile_start(kernel, tile_row, tile_height, row_count)
        first_column = _emit_tile_start(kernel, tile_column, tile_width, column_count)
        origin = first_row, first_column
        _emit_tile(kernel, left, right, product, origin, range(tile_height), columns)


def _emit_tile(
    kernel: KernelBuilder,
    left: Buffer,
    right: Buffer,
    product: Buffer,
    origin: Index,
    rows: range,
    columns: list[Any],
) -> None:
    """Emit the entries of `product` in `rows` and `columns`, which are relative to `origin`."""
    builder = kernel.builder
    first_row, first_column = origin
    width = kernel.get_access_width(product, (0, columns[0]))
    accumulators = {
        index: kernel.allocate_variable(get_vector_type(width)(0))
        for index in itertools.product(rows, columns)
    }
    max_unroll_count = 4 if len(accumulators) <= 4 else 1
    for (k,) in kernel.emit_index_loops(left.shape[1:], max_unroll_count):
        left_column = kernel.slice_buffer(left, (first_row, k))
        right_row = kernel.slice_buffer(right, (k, first_column))
        x = {i: kernel.splat_scalar(kernel.load_entry(left_column, (i, 0)), width) for i in rows}
        y = {j: kernel.splat_scalar(kernel.load_entry(right_row, (0, j)), width) for j in columns}
        for (i, j), accumulator in accumulators.items():
            total = call_intrinsic(builder, "fmuladd", x[i], y[j], builder.load(accumulator))
            builder.store(total, accumulator)
    tile = kernel.slice_buffer(product, origin)
    for index, accumulator in accumulators.items():
        kernel.store_entry(tile, index, builder.load(accumulator))


def _emit_tile_start(kernel: KernelBuilder, tile_index: Any, tile_length: int, length: int) -> Any:
    """Emit a tile's first index along an axis. The last tile is moved back to end at `length`."""
    if isinstance(tile_index, int):  # It is the only tile.
        return 0
    builder = kernel.builder
    start = builder.mul(tile_index, INT64(tile_length))
    last_start = INT64(length - tile_length)
    return builder.select(builder.icmp_signed(">", start, last_start), last_start, start)


def _swap_axes(matrix: Buffer) -> Buffer:
    return matrix._replace(shape=matrix.shape[::-1], strides=matrix.strides[::-1])


def _choose_tile_length(length: int, max_tile_length: int) -> int:
    """Return the length of the fewest tiles that cover `length`, with the least overlap."""
    tile_count = -(-length // max_tile_length)
    return -(-length // tile_count)
