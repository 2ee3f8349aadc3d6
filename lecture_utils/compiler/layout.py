"""Lay out a member's slots in memory, and find the nodes that differ between members."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lecture_utils.tracing.nodes import Node
from lecture_utils.tracing.slots import (
    DRAW_ROW,
    DRAW_TABLE,
    RATE,
    STEP_NUMBER,
    WEIGHTS,
    Role,
    Slot,
)
from lecture_utils.tracing.tape import Tape

_LOOP_INPUTS = STEP_NUMBER, RATE, DRAW_ROW, DRAW_TABLE  # The kernel's loop supplies these.


class SlotLayout(NamedTuple):
    """How a kernel stores one slot.

    Attributes:
        span: Its entries among those of one member.
        input_index: The node that reads it, or None if it is only an output.
        output_index: The node that replaces it, or None if a step does not change it.
        is_varying: Whether its initial value may differ between members.
        is_recorded: Whether the kernel copies it to the `RecordBuffer`.
    """

    span: slice
    shape: tuple[int, ...]
    input_index: int | None
    output_index: int | None
    is_varying: bool
    is_recorded: bool


def compute_layouts(tape: Tape, varying_slots: Collection[Slot]) -> dict[Slot, SlotLayout]:
    """Return the layout of each stored slot, in memory order. The recorded slots come first."""
    recorded_slots = [WEIGHTS, *(slot for slot in tape.outputs if slot.role is Role.AUX_OUTPUT)]
    node_indices = tape.outputs | tape.inputs
    layouts = {}
    offset = 0
    for slot in dict.fromkeys([*recorded_slots, *tape.inputs]):
        if slot in _LOOP_INPUTS:
            continue
        input_index = tape.inputs.get(slot)
        output_index = tape.outputs.get(slot)
        shape = tape.nodes[node_indices[slot]].shape
        layouts[slot] = SlotLayout(
            span=slice(offset, offset + math.prod(shape)),
            shape=shape,
            input_index=input_index,
            output_index=None if output_index == input_index else output_index,
            is_varying=slot in varying_slots or slot in recorded_slots,
            is_recorded=slot in recorded_slots,
        )
        offset = layouts[slot].span.stop
    return layouts


def find_varying_nodes(nodes: Sequence[Node], layouts: Collection[SlotLayout]) -> set[int]:
    """Return the nodes whose values may differ between members. The rest are computed once."""
    varying: set[int] = set()
    inputs = {x.input_index: x for x in layouts if x.input_index is not None}
    pending = {index for index, layout in inputs.items() if layout.is_varying}
    while pending:
        varying |= pending
        for index, node in enumerate(nodes):
            if node.op == "loop_begin" or not varying.isdisjoint(node.args):
                varying.add(index)
        # An input varies if the node that replaces it does.
        pending = {index for index, layout in inputs.items() if layout.output_index in varying}
        pending -= varying
    return varying
