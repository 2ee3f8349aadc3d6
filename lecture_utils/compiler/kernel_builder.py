"""Emit buffers, loads, stores and loops in a kernel's LLVM function.

The members of a sweep are processed one block at a time, with one member in each vector lane.
Where all members share a value, or a block is one member, the vectors run along the last axis
instead. Every entry is rounded the same way in both cases.

The `emit_*_loop` and `emit_*_loops` methods are generators. The body of a Python `for` statement
over one of them emits the body of the LLVM loop.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from .arithmetic import DOUBLE, INT64, get_vector_type, get_width

FUNCTION_NAME = "loop"
MIN_SPAN_WIDTH = 4
_MAX_UNROLL_COUNT = 4
_MAX_STACK_BUFFER_SIZE = 256


class KernelArguments(NamedTuple):
    """The arguments of a kernel's function, in order: the pointers, then the integers."""

    memory: ir.Argument  # The slots, with the axes block, entry and lane.
    scratch: ir.Argument
    constant_addresses: ir.Argument
    draw_table: ir.Argument
    rates: ir.Argument
    records: ir.Argument

    start_block: ir.Argument
    stop_block: ir.Argument
    first_k: ir.Argument
    step_count: ir.Argument
    first_row: ir.Argument  # The row of `draw_table` advances by `row_stride`, modulo `row_count`.
    row_stride: ir.Argument
    row_count: ir.Argument
    record_interval: ir.Argument
    record_stride: ir.Argument  # The length of the member axis of `records`.


POINTER_ARGUMENT_COUNT = KernelArguments._fields.index("start_block")
INTEGER_ARGUMENT_COUNT = len(KernelArguments._fields) - POINTER_ARGUMENT_COUNT


class Buffer(NamedTuple):
    """An array in memory. `strides` and `offset` count entries.

    Attributes:
        is_varying: Whether it differs between members, so that each entry is a vector.
        is_overwritten: Whether it belongs to a slot that the end of the step overwrites.
    """

    pointer: ir.Value
    shape: tuple[int, ...]
    is_varying: bool
    strides: tuple[int, ...]
    offset: int = 0
    is_overwritten: bool = False


class Span(NamedTuple):
    """Consecutive indices along the last axis, whose entries form one vector."""

    start: Any
    width: int


# Each item is a Python integer or an LLVM integer. The last may be a `Span`.
type Index = Sequence[Any]


def compute_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the strides of a C-contiguous array, in entries."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def make_contiguous_buffer(
    pointer: ir.Value, shape: tuple[int, ...], is_varying: bool, offset: int = 0
) -> Buffer:
    """Return the buffer of a C-contiguous array at `pointer`."""
    return Buffer(pointer, shape, is_varying, compute_strides(shape), offset)


class KernelBuilder:
    """An LLVM module with one function, which takes the `KernelArguments`.

    Args:
        lane_count: The number of members in each block.
        native_width: The number of doubles in one of the processor's vector registers.

    Attributes:
        builder: The `IRBuilder` of the function's body.
        scratch_size: The number of doubles that the argument `scratch` must hold.
    """

    def __init__(self, lane_count: int, native_width: int) -> None:
        self.lane_count = lane_count
        self.native_width = native_width
        self.scratch_size = 0
        self.module = ir.Module()
        types = [DOUBLE.as_pointer()] * POINTER_ARGUMENT_COUNT + [INT64] * INTEGER_ARGUMENT_COUNT
        function = ir.Function(self.module, ir.FunctionType(ir.VoidType(), types), FUNCTION_NAME)
        for pointer in function.args[:POINTER_ARGUMENT_COUNT]:
            pointer.add_attribute("noalias")
        self.arguments = KernelArguments(*function.args)
        self._entry_builder = ir.IRBuilder(function.append_basic_block())  # For allocations.
        self._first_body_block = function.append_basic_block()
        self.builder = ir.IRBuilder(self._first_body_block)

    def close_function(self) -> None:
        """Terminate the body and the entry block. Nothing can be emitted afterwards."""
        self.builder.ret_void()
        self._entry_builder.branch(self._first_body_block)

    def is_stack_sized(self, shape: tuple[int, ...]) -> bool:
        """Return True if a varying buffer of this `shape` is allocated on the stack."""
        return math.prod(shape) * self.lane_count <= _MAX_STACK_BUFFER_SIZE

    def has_member_lanes(self, is_varying: bool) -> bool:
        """Return True if the vector lanes of such a value hold members, and not a `Span`."""
        return is_varying and self.lane_count > 1

    def allocate_buffer(self, shape: tuple[int, ...], is_varying: bool) -> Buffer:
        """Return an uninitialized buffer: on the stack if it is small, or else in `scratch`."""
        size = math.prod(shape) * (self.lane_count if is_varying else 1)
        if size <= _MAX_STACK_BUFFER_SIZE:
            array = self._entry_builder.alloca(ir.ArrayType(DOUBLE, size))
            array.align = 64
            pointer = self._entry_builder.bitcast(array, DOUBLE.as_pointer())
        else:
            pointer = self._entry_builder.gep(self.arguments.scratch, [INT64(self.scratch_size)])
            self.scratch_size += size + -size % 8  # The next buffer starts on a cache line.
        return make_contiguous_buffer(pointer, shape, is_varying)

    def allocate_variable(self, initial_value: ir.Value) -> ir.Value:
        """Return the pointer to a new stack variable, which is set to `initial_value` here."""
        pointer = self._entry_builder.alloca(initial_value.type)
        self.builder.store(initial_value, pointer)
        return pointer

    def copy_buffer(self, source: Buffer, is_varying: bool) -> Buffer:
        """Return a contiguous copy of `source`. Unless `is_varying`, only lane 0 is copied."""
        copy = self.allocate_buffer(source.shape, is_varying)
        lane = None if is_varying else INT64(0)
        for index in self.emit_vector_loops(source.shape, is_varying or source.is_varying):
            self.store_entry(copy, index, self.load_entry(source, index, lane))
        return copy

    def slice_buffer(self, buffer: Buffer, start: Index) -> Buffer:
        """Return the view of `buffer` whose first entry is at the index `start`."""
        return buffer._replace(pointer=self._emit_address(buffer, start, None), offset=0)

    def _emit_address(self, buffer: Buffer, index: Index, lane: ir.Value | None) -> ir.Value:
        entry_size = self.lane_count if buffer.is_varying else 1
        constant_offset = buffer.offset
        offsets = [lane] if lane is not None and buffer.is_varying else []
        for item, stride, length in zip(index, buffer.strides, buffer.shape, strict=True):
            if length <= 1:  # The axis is broadcast.
                continue
            i = item.start if isinstance(item, Span) else item
            if isinstance(i, int):
                constant_offset += i * stride
            elif stride * entry_size == 1:
                offsets.append(i)
            else:
                offsets.append(self.builder.mul(i, INT64(stride * entry_size)))
        if constant_offset:
            offsets.append(INT64(constant_offset * entry_size))
        pointer = buffer.pointer
        for offset in offsets:
            pointer = self.builder.gep(pointer, [offset], inbounds=True)
        return pointer

    def get_access_width(self, buffer: Buffer, index: Index, lane: ir.Value | None = None) -> int:
        """Return the number of doubles that a load or store with these arguments accesses."""
        if index and isinstance(index[-1], Span) and buffer.shape[-1] > 1:
            return index[-1].width
        return self.lane_count if buffer.is_varying and lane is None else 1

    def _cast_pointer(self, pointer: ir.Value, width: int) -> ir.Value:
        if width == 1:
            return pointer
        return self.builder.bitcast(pointer, get_vector_type(width).as_pointer())

    def load_entry(self, buffer: Buffer, index: Index, lane: ir.Value | None = None) -> ir.Value:
        """Load the entry at `index`: for one `lane`, or by default for all of them."""
        builder = self.builder
        pointer = self._emit_address(buffer, index, lane)
        width = self.get_access_width(buffer, index, lane)
        if width == 1 or self.has_member_lanes(buffer.is_varying) or buffer.strides[-1] == 1:
            return builder.load(self._cast_pointer(pointer, width), align=8)
        vector = get_vector_type(width)(ir.Undefined)  # Gather a span that is not contiguous.
        for i in range(width):
            entry = builder.load(builder.gep(pointer, [INT64(i * buffer.strides[-1])]), align=8)
            vector = builder.insert_element(vector, entry, INT64(i))
        return vector

    def store_entry(
        self, buffer: Buffer, index: Index, value: ir.Value, lane: ir.Value | None = None
    ) -> None:
        """Store `value`. If `index` ends in a `Span`, the buffer's last stride must be 1."""
        width = self.get_access_width(buffer, index, lane)
        pointer = self._cast_pointer(self._emit_address(buffer, index, lane), width)
        self.builder.store(self.splat_scalar(value, width), pointer, align=8)

    def splat_scalar(self, value: ir.Value, width: int) -> ir.Value:
        """Return a vector with `value` in each of `width` lanes. A vector is returned unchanged."""
        if width == 1 or value.type != DOUBLE:
            return value
        vector = self.builder.insert_element(get_vector_type(width)(ir.Undefined), value, INT64(0))
        zero_indices = ir.VectorType(ir.IntType(32), width)(None)
        return self.builder.shuffle_vector(vector, vector, zero_indices)

    def match_widths(self, values: Sequence[ir.Value]) -> list[ir.Value]:
        """Return `values`, with each scalar splatted to the width of the vectors among them."""
        width = max(map(get_width, values))
        return [self.splat_scalar(value, width) for value in values]

    def emit_any(self, condition: ir.Value) -> ir.Value:
        """Emit the test that `condition` is true in at least one lane."""
        mask_type = ir.IntType(get_width(condition))
        mask = self.builder.bitcast(condition, mask_type)
        return self.builder.icmp_unsigned("!=", mask, mask_type(0))

    def emit_vector_loops(self, shape: tuple[int, ...], is_varying: bool) -> Iterator[Index]:
        """Like `emit_index_loops`, but the index ends in a `Span` if the lanes are free for one."""
        if self.has_member_lanes(is_varying) or not shape or shape[-1] < MIN_SPAN_WIDTH:
            yield from self.emit_index_loops(shape)
            return
        width = self.native_width
        span_count, remainder = divmod(shape[-1], width)
        for outer in self.emit_index_loops(shape[:-1], _MAX_UNROLL_COUNT // (span_count + 1)):
            for (i,) in self.emit_index_loops((span_count,)):
                start = i * width if isinstance(i, int) else self.builder.mul(i, INT64(width))
                yield (*outer, Span(start, width))
            if remainder:
                yield (*outer, Span(shape[-1] - remainder, remainder))

    def emit_index_loops(
        self, shape: Sequence[int], max_unroll_count: int = _MAX_UNROLL_COUNT
    ) -> Iterator[Index]:
        """Yield each index of a small `shape`. For a large one, yield inside nested loops."""
        if math.prod(shape) <= max(1, max_unroll_count):
            yield from itertools.product(*map(range, shape))
            return
        first_indices = self.emit_loop(INT64(shape[0])) if shape[0] > 1 else [0]
        for first in first_indices:
            for rest in self.emit_index_loops(shape[1:], max_unroll_count):
                yield (first, *rest)

    def emit_loop(self, stop: ir.Value, start: ir.Value | None = None) -> Iterator[ir.Value]:
        """Yield the counter inside a loop that runs at least once.

        `stop` is an integer, or the pointer to a variable that the loop's body may change.
        """
        builder = self.builder
        counter = self.allocate_variable(INT64(0) if start is None else start)
        body_block = builder.append_basic_block()
        exit_block = builder.append_basic_block()
        builder.branch(body_block)
        builder.position_at_end(body_block)
        index = builder.load(counter)
        yield index
        next_index = builder.add(index, INT64(1), flags=["nsw"])
        builder.store(next_index, counter)
        limit = stop if stop.type == INT64 else builder.load(stop)
        builder.cbranch(builder.icmp_signed("<", next_index, limit), body_block, exit_block)
        builder.position_at_end(exit_block)
