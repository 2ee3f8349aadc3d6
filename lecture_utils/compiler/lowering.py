"""Emit the loops over blocks of members and over steps, around the nodes of a tape.

An elementwise node is fused into the loop that uses it. Any other is materialized in a buffer.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from lecture_utils.tracing.nodes import ELEMENTWISE_FLOAT_OPS, ELEMENTWISE_UINT64_OPS, Node
from lecture_utils.tracing.slots import DRAW_ROW, RATE, STEP_NUMBER

from .arithmetic import DOUBLE, INT64
from .kernel_builder import MIN_SPAN_WIDTH, Buffer, KernelBuilder, make_contiguous_buffer
from .layout import SlotLayout, find_varying_nodes
from .operations import NodeEmitter

_FUSIBLE_OPS = {*ELEMENTWISE_FLOAT_OPS, *ELEMENTWISE_UINT64_OPS, "cast", "literal"}


class _SlotBuffers(NamedTuple):
    """A slot's buffer in the argument `memory`, and the one that the steps use, if it is a copy."""

    layout: SlotLayout
    persistent: Buffer
    working: Buffer


def emit_kernel(
    nodes: Sequence[Node], layouts: Sequence[SlotLayout], lane_count: int, native_width: int
) -> KernelBuilder:
    """Return a builder whose module holds the complete kernel."""
    kernel = KernelBuilder(lane_count, native_width)
    lowering = _Lowering(kernel, nodes, layouts)
    for block in kernel.emit_loop(kernel.arguments.stop_block, start=kernel.arguments.start_block):
        lowering.emit_block(block)
    kernel.close_function()
    return kernel


class _Lowering:
    """Decides which nodes to materialize, and emits the steps of one block of members."""

    def __init__(
        self, kernel: KernelBuilder, nodes: Sequence[Node], layouts: Sequence[SlotLayout]
    ) -> None:
        self._kernel = kernel
        self._nodes = nodes
        self._layouts = layouts
        self._varying_nodes = find_varying_nodes(nodes, layouts)
        self._emitter = NodeEmitter(kernel, nodes, self._varying_nodes)
        self._materialized_nodes: set[int] = set()
        # For each node, the shapes of the output loops that use it. Those loops end the step.
        self._output_loops: list[set[tuple[int, ...]]] = [set() for _ in nodes]
        self._select_materialized_nodes()

    def _select_materialized_nodes(self) -> None:
        """Fill `_materialized_nodes` and `_output_loops`, from the outputs backwards."""
        materialized = self._materialized_nodes
        output_loops = self._output_loops
        # For each node, the materialized nodes whose loops use it.
        node_loops: list[set[int]] = [set() for _ in self._nodes]
        for layout in self._layouts:
            if layout.output_index is not None:
                output_loops[layout.output_index].add(layout.shape)
        for index, node in reversed(list(enumerate(self._nodes))):
            loop_count = len(output_loops[index]) + len(node_loops[index])
            if not loop_count:  # It is dead code.
                continue
            if node.op not in _FUSIBLE_OPS or loop_count > 1:
                materialized.add(index)
            for arg in node.args:
                if index in materialized:
                    node_loops[arg].add(index)
                else:
                    node_loops[arg] |= node_loops[index]
                    output_loops[arg] |= output_loops[index]
                if not self._can_fuse(arg, index):
                    materialized.add(arg)

    def _can_fuse(self, operand_index: int, user_index: int) -> bool:
        """Return True if an operand may be computed inside the loop of the node that uses it."""
        operand = self._nodes[operand_index]
        user = self._nodes[user_index]
        # An array that the members share gets its own loop, whose vectors run along an axis.
        has_member_lanes = self._kernel.has_member_lanes(user_index in self._varying_nodes)
        is_shared = operand_index not in self._varying_nodes
        if has_member_lanes and is_shared and operand.size >= MIN_SPAN_WIDTH:
            return False
        if operand.is_loop_invariant and not user.is_loop_invariant and operand.args:
            return False  # It is hoisted out of the loop over steps.
        if user.op in ("reduce", "join"):
            return True
        return user.op in _FUSIBLE_OPS and operand.shape == user.shape

    def emit_block(self, block: ir.Value) -> None:
        """Emit all steps for the members of the block with the index `block`."""
        kernel = self._kernel
        builder = kernel.builder
        arguments = kernel.arguments
        slots = self._load_slots(block)
        steps_before = builder.sub(arguments.first_k, INT64(1))
        steps_since_record = builder.srem(steps_before, arguments.record_interval)
        first_countdown = builder.sub(arguments.record_interval, steps_since_record)
        row = kernel.allocate_variable(arguments.first_row)
        record_countdown = kernel.allocate_variable(first_countdown)
        recorded_entry_count = kernel.allocate_variable(INT64(0))
        self._emit_loop_invariants()
        for step_index in kernel.emit_loop(arguments.step_count):
            self._set_loop_inputs(step_index, row)
            self._emit_nodes()
            self._emit_output_loops(slots)
            self._advance_row(row)
            builder.store(builder.sub(builder.load(record_countdown), INT64(1)), record_countdown)
            with builder.if_then(
                builder.icmp_signed("==", builder.load(record_countdown), INT64(0))
            ):
                self._emit_record(slots, block, recorded_entry_count)
                builder.store(arguments.record_interval, record_countdown)
        self._store_slots(slots)

    def _load_slots(self, block: ir.Value) -> list[_SlotBuffers]:
        """Return the buffers of the slots of `block`, and bind the input nodes to them."""
        kernel = self._kernel
        block_size = self._layouts[-1].span.stop * kernel.lane_count
        block_offset = kernel.builder.mul(block, INT64(block_size))
        memory = kernel.builder.gep(kernel.arguments.memory, [block_offset])
        slots = []
        for layout in self._layouts:
            persistent = make_contiguous_buffer(memory, layout.shape, True, layout.span.start)
            is_varying = (
                layout.input_index is None
                or layout.input_index in self._varying_nodes
                or kernel.lane_count == 1
            )
            # A small slot is copied to the stack, from where LLVM promotes it to registers.
            # A slot that the members share is copied from the first lane only.
            working = persistent
            if not is_varying or kernel.is_stack_sized(layout.shape):
                working = kernel.copy_buffer(persistent, is_varying)
            working = working._replace(is_overwritten=layout.output_index is not None)
            if layout.input_index is not None:
                self._emitter.buffers[layout.input_index] = working
            slots.append(_SlotBuffers(layout, persistent, working))
        return slots

    def _store_slots(self, slots: list[_SlotBuffers]) -> None:
        """Write the working copies that the steps have changed back to `memory`."""
        kernel = self._kernel
        for _, persistent, working in slots:
            if working.is_overwritten and working.pointer is not persistent.pointer:
                for index in kernel.emit_vector_loops(persistent.shape, True):
                    kernel.store_entry(persistent, index, kernel.load_entry(working, index))

    def _emit_loop_invariants(self) -> None:
        kernel = self._kernel
        builder = kernel.builder
        addresses_type = DOUBLE.as_pointer().as_pointer()
        addresses = builder.bitcast(kernel.arguments.constant_addresses, addresses_type)
        constant_indices = itertools.count()
        for index, node in enumerate(self._nodes):
            if node.op == "constant":
                pointer = builder.load(builder.gep(addresses, [INT64(next(constant_indices))]))
                buffer = make_contiguous_buffer(pointer, node.shape, False)
                if node.size == 1:
                    buffer = kernel.copy_buffer(buffer, False)
                self._emitter.buffers[index] = buffer
            elif node.is_loop_invariant:
                self._emit_if_materialized(index)

    def _emit_if_materialized(self, index: int) -> None:
        if index in self._materialized_nodes and index not in self._emitter.buffers:
            self._emitter.buffers[index] = self._emitter.emit_node(index)

    def _set_loop_inputs(self, step_index: ir.Value, row: ir.Value) -> None:
        builder = self._kernel.builder
        arguments = self._kernel.arguments
        k = builder.add(arguments.first_k, step_index)
        row_index = builder.load(row)
        self._emitter.loop_inputs = {
            STEP_NUMBER: builder.sitofp(k, DOUBLE),
            DRAW_ROW: builder.sitofp(row_index, DOUBLE),
            RATE: builder.load(builder.gep(arguments.rates, [step_index])),
        }

    def _advance_row(self, row: ir.Value) -> None:
        builder = self._kernel.builder
        arguments = self._kernel.arguments
        next_row = builder.add(builder.load(row), arguments.row_stride)
        is_at_end = builder.icmp_signed("==", next_row, arguments.row_count)
        builder.store(builder.select(is_at_end, INT64(0), next_row), row)

    def _emit_nodes(self) -> None:
        """Emit the materialized nodes of one step."""
        buffers = self._emitter.buffers
        for index, node in enumerate(self._nodes):
            self._emit_if_materialized(index)
            # An output loop overwrites slots as it goes, so it may read a slot only at the index
            # that it writes. A slot that is read through a view or a broadcast is copied first.
            safe_shapes = set() if node.op == "view" else {node.shape}
            is_read_at_other_index = bool(self._output_loops[index] - safe_shapes)
            if is_read_at_other_index and index in buffers and buffers[index].is_overwritten:
                is_varying = index in self._varying_nodes
                buffers[index] = self._kernel.copy_buffer(buffers[index], is_varying)

    def _emit_output_loops(self, slots: list[_SlotBuffers]) -> None:
        """Overwrite the slots with their next values, in one loop for each shape."""
        kernel = self._kernel
        groups: dict[tuple[bool, tuple[int, ...]], list[tuple[int, Buffer]]] = {}
        for layout, _, working in slots:
            if layout.output_index is not None:
                group = groups.setdefault((working.is_varying, working.shape), [])
                group.append((layout.output_index, working))
        # The varying slots go first, because they may read the old values of the shared ones.
        for is_varying, shape in sorted(groups, key=lambda key: not key[0]):
            group = groups[is_varying, shape]
            for index in kernel.emit_vector_loops(shape, is_varying):
                emitted: dict[int, ir.Value] = {}
                values = [self._emitter.emit_entry(output, index, emitted) for output, _ in group]
                for (_, buffer), value in zip(group, values, strict=True):
                    kernel.store_entry(buffer, index, value)

    def _emit_record(
        self, slots: list[_SlotBuffers], block: ir.Value, entry_count: ir.Value
    ) -> None:
        """Append the recorded slots to `records`. The variable `entry_count` is the position."""
        kernel = self._kernel
        builder = kernel.builder
        for layout, _, working in slots:
            if not layout.is_recorded:
                continue
            for index in kernel.emit_index_loops(working.shape):
                row_offset = builder.mul(builder.load(entry_count), kernel.arguments.record_stride)
                offset = builder.add(row_offset, builder.mul(block, INT64(kernel.lane_count)))
                pointer = builder.gep(kernel.arguments.records, [offset])
                target = make_contiguous_buffer(pointer, (), True)
                kernel.store_entry(target, (), kernel.load_entry(working, index))
                builder.store(builder.add(builder.load(entry_count), INT64(1)), entry_count)
