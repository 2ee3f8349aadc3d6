"""Emit the code of each node of a tape."""

import math
from collections.abc import Sequence

from llvmlite import ir

from lecture_utils.tracing.nodes import Node
from lecture_utils.tracing.slots import DRAW_TABLE, Slot

from .arithmetic import (
    DOUBLE,
    INT64,
    emit_avx512_sqrt,
    emit_elementwise,
    get_vector_type,
    get_width,
)
from .eigensolvers import emit_eigh, emit_jacobi
from .kernel_builder import Buffer, Index, KernelBuilder, compute_strides, make_contiguous_buffer
from .matmul import emit_matmul

_REDUCTION_IDENTITIES = {
    "add": 0,
    "multiply": 1,
    "maximum": -math.inf,
    "minimum": math.inf,
    "logical_and": 1,
    "logical_or": 0,
}


class NodeEmitter:
    """Emits a node's code, given the buffers of the earlier nodes that are materialized.

    Args:
        varying_nodes: The indices of the nodes whose values differ between members.

    Attributes:
        buffers: The buffer of each node that has been materialized, by node index.
        loop_inputs: The current values of the scalar inputs that the loop over steps supplies.
    """

    def __init__(
        self, kernel: KernelBuilder, nodes: Sequence[Node], varying_nodes: set[int]
    ) -> None:
        self.buffers: dict[int, Buffer] = {}
        self.loop_inputs: dict[Slot, ir.Value] = {}
        self._kernel = kernel
        self._nodes = nodes
        self._varying_nodes = varying_nodes
        self._loop_header: ir.Block = None  # The block that the last "loop_begin" started.

    def emit_entry(self, node_index: int, index: Index, emitted: dict[int, ir.Value]) -> ir.Value:
        """Emit one entry of a node, with NumPy's broadcasting.

        `emitted` caches the entries of the fused nodes at this `index`.
        """
        kernel = self._kernel
        node = self._nodes[node_index]
        if node_index in self.buffers:
            trailing_index = index[len(index) - len(node.shape) :]
            return kernel.load_entry(self.buffers[node_index], trailing_index)
        if node.op == "literal":
            return DOUBLE(float(node.params))
        if node_index not in emitted:
            args = kernel.match_widths([self.emit_entry(arg, index, emitted) for arg in node.args])
            if node.op == "sqrt" and self._should_use_avx512_sqrt(node_index, get_width(args[0])):
                emitted[node_index] = emit_avx512_sqrt(kernel.builder, *args)
            else:
                emitted[node_index] = emit_elementwise(kernel.builder, node.op, node.params, args)
        return emitted[node_index]

    def _should_use_avx512_sqrt(self, node_index: int, width: int) -> bool:
        """Its latency exceeds the sqrt instruction's, so it needs several independent vectors."""
        kernel = self._kernel
        lane_count = kernel.lane_count if node_index in self._varying_nodes else 1
        has_several_vectors = self._nodes[node_index].size * lane_count >= 2 * kernel.native_width
        return kernel.native_width == 8 and width in (8, 16, 32, 64) and has_several_vectors

    def emit_node(self, node_index: int) -> Buffer:
        """Emit all entries of a node, and return the buffer that holds them."""
        kernel = self._kernel
        node = self._nodes[node_index]
        match node.op:
            case "input":
                return self._emit_loop_input(node)
            case "view":
                return self._emit_view(node)
            case "eigh":
                return emit_eigh(kernel, self.buffers[node.args[0]])
            case "jacobi":
                return emit_jacobi(kernel, self.buffers[node.args[0]])
            case "loop_begin":
                return self._emit_loop_begin(node)
            case "loop_end":
                return self._emit_loop_end(node)
        out = kernel.allocate_buffer(node.shape, node_index in self._varying_nodes)
        match node.op:
            case "join":
                self._emit_join(node, out)
            case "take":
                self._emit_take(node, out)
            case "reduce":
                self._emit_reduce(node, out)
            case "matmul":
                left, right = (self.buffers[arg] for arg in node.args)
                emit_matmul(kernel, left, right, out)
            case _:
                self._fill_buffer(node_index, out)
        return out

    def _fill_buffer(self, node_index: int, out: Buffer) -> None:
        for index in self._kernel.emit_vector_loops(out.shape, out.is_varying):
            self._kernel.store_entry(out, index, self.emit_entry(node_index, index, {}))

    def _emit_loop_input(self, node: Node) -> Buffer:
        if node.params == DRAW_TABLE:
            pointer = self._kernel.arguments.draw_table
        else:
            pointer = self._kernel.allocate_variable(self.loop_inputs[node.params])
        return make_contiguous_buffer(pointer, node.shape, False)

    def _emit_view(self, node: Node) -> Buffer:
        base = self.buffers[node.args[0]]
        offset, strides = node.params
        # The tape's offset and strides assume a contiguous base.
        axes = zip(base.shape, base.strides, compute_strides(base.shape), strict=True)
        if any(length > 1 and stride != expected for length, stride, expected in axes):
            base = self._kernel.copy_buffer(base, base.is_varying)
        return base._replace(shape=node.shape, strides=strides, offset=base.offset + offset)

    def _emit_join(self, node: Node, out: Buffer) -> None:
        offset = 0
        for arg in node.args:
            source = self._nodes[arg]
            part = make_contiguous_buffer(out.pointer, source.shape, out.is_varying, offset)
            self._fill_buffer(arg, part)
            offset += source.size

    def _emit_take(self, node: Node, out: Buffer) -> None:
        kernel = self._kernel
        table, row_indices = (self.buffers[arg] for arg in node.args)
        # The number of rows may be unknown. Any length above 1 keeps the axis from broadcasting.
        table = table._replace(shape=(2, *table.shape[1:]))
        is_gather = kernel.has_member_lanes(row_indices.is_varying)
        for lane in kernel.emit_loop(INT64(kernel.lane_count)) if is_gather else [None]:
            for outer in kernel.emit_index_loops(row_indices.shape):
                row = kernel.builder.fptosi(kernel.load_entry(row_indices, outer, lane), INT64)
                for inner in kernel.emit_vector_loops(table.shape[1:], out.is_varying):
                    entry = kernel.load_entry(table, (row, *inner), lane)
                    kernel.store_entry(out, (*outer, *inner), entry, lane)

    def _emit_reduce(self, node: Node, out: Buffer) -> None:
        kernel = self._kernel
        builder = kernel.builder
        op, axes = node.params
        shape = self._nodes[node.args[0]].shape
        outer_shape = tuple(1 if axis in axes else length for axis, length in enumerate(shape))
        inner_shape = tuple(length if axis in axes else 1 for axis, length in enumerate(shape))
        totals = out._replace(shape=outer_shape, strides=compute_strides(outer_shape))
        for outer in kernel.emit_vector_loops(outer_shape, out.is_varying):
            real = get_vector_type(kernel.get_access_width(totals, outer))
            accumulator = kernel.allocate_variable(real(_REDUCTION_IDENTITIES[op]))
            for inner in kernel.emit_index_loops(inner_shape):
                index = [inner[axis] if axis in axes else outer[axis] for axis in range(len(shape))]
                operands = builder.load(accumulator), self.emit_entry(node.args[0], index, {})
                total = emit_elementwise(builder, op, None, kernel.match_widths(operands))
                builder.store(total, accumulator)
            kernel.store_entry(totals, outer, builder.load(accumulator))

    def _emit_loop_begin(self, node: Node) -> Buffer:
        builder = self._kernel.builder
        current = self._kernel.copy_buffer(self.buffers[node.args[0]], True)
        self._loop_header = builder.append_basic_block()
        builder.branch(self._loop_header)
        builder.position_at_end(self._loop_header)
        return current

    def _emit_loop_end(self, node: Node) -> Buffer:
        """Keep the larger value in each lane, and repeat the loop if any lane has increased."""
        kernel = self._kernel
        builder = kernel.builder
        current = self.buffers[node.args[0]]
        index = (0,) * len(node.shape)
        old, new = (kernel.load_entry(self.buffers[arg], index) for arg in node.args)
        has_increased = builder.fcmp_ordered(">", new, old)
        exit_block = builder.append_basic_block()
        kernel.store_entry(current, index, builder.select(has_increased, new, old))
        builder.cbranch(kernel.emit_any(has_increased), self._loop_header, exit_block)
        builder.position_at_end(exit_block)
        return current
