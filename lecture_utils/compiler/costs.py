"""Estimate from a tape whether compiling a run saves time.

The decision depends on the run alone, never on a clock or on what has been compiled before, so the
same call always rounds the same way. `benchmarks/compilation.py` checks the estimates at the
shortest runs that are compiled. The times are those of a slow processor.
"""

from typing import NamedTuple

from lecture_utils.caching import cache_weakly
from lecture_utils.tracing.nodes import Node
from lecture_utils.tracing.slots import GRADIENT
from lecture_utils.tracing.tape import Tape

_MIN_NUMPY_SECONDS = 1e-3  # Below this, even a cached kernel saves nothing.
# A compiled run may take this much longer than NumPy, so that a slider's short runs are compiled.
_ALLOWED_SECONDS = 0.08
_ALLOWED_RATIO = 1.8

_BASE_COMPILATION_SECONDS = 0.015
_SCIPY_IMPORT_SECONDS = 0.3
_UPDATE_CALL_SECONDS = 1e-5  # Python's time per step, if only the update is compiled.
_NUMPY_MEMBER_SECONDS = 2.5e-5  # The NumPy loop's overhead per member and step.
_ARRAY_CALL_SECONDS = 1.2e-6
_SCALAR_CALL_SECONDS = 5e-8


class _OpCost(NamedTuple):
    """The time to compile a node, and the time of each of its arithmetic operations."""

    compilation_seconds: float
    compiled_nanoseconds: float
    numpy_nanoseconds: float


class _TapeCost(NamedTuple):
    """The time to compile a tape, and the times of one step, in seconds."""

    compilation: float
    compiled_overhead: float
    compiled_per_member: float
    numpy_overhead: float
    numpy_per_member: float


_DEFAULT_COST = _OpCost(1.5e-4, 0.25, 0.6)
_OP_COSTS = {
    **dict.fromkeys(["input", "constant", "literal", "view", "cast"], _OpCost(1e-4, 0, 0)),
    **dict.fromkeys(["take", "join"], _OpCost(2.5e-3, 1, 0)),
    **dict.fromkeys(["exp", "tanh"], _OpCost(4e-3, 2, 1)),
    **dict.fromkeys(["log", "sin", "cos", "power"], _OpCost(3e-3, 15, 2)),
    "sqrt": _OpCost(3e-3, 1, 1),
    "reduce": _OpCost(3e-3, 1.4, 0.2),
    "matmul": _OpCost(1.6e-2, 0.06, 0.04),
    "eigh": _OpCost(1e-2, 0.03, 0.06),
    "jacobi": _OpCost(2e-2, 0.3, 0.8),
}


def count_operations(tape: Tape, node: Node) -> int:
    """Return the approximate number of arithmetic operations in `node`, for one member."""
    if node.op == "matmul":
        return node.size * tape.nodes[node.args[1]].shape[0]
    if node.op in ("eigh", "jacobi"):
        return 31 * node.size * min(node.shape[1], 64)  # Above 64, LAPACK works in blocks.
    if node.op == "reduce":
        return tape.nodes[node.args[0]].size
    return node.size if node.args and node.op != "view" else 0


@cache_weakly
def count_state_entries(tape: Tape) -> int:
    """Return the size of one member's outputs plus that of its largest temporary array."""
    output_size = sum(tape.nodes[index].size for index in tape.outputs.values())
    return output_size + max(node.size for node in tape.nodes if node.args)


def should_compile(tape: Tape, member_count: int, step_count: int) -> bool:
    """Return True if a run of this size should execute `tape` as machine code."""
    cost = _estimate_cost(tape)
    compiled_step_seconds = cost.compiled_overhead + member_count * cost.compiled_per_member
    numpy_step_seconds = cost.numpy_overhead + member_count * cost.numpy_per_member
    allowed_seconds = _ALLOWED_SECONDS + _ALLOWED_RATIO * step_count * numpy_step_seconds
    return (
        compiled_step_seconds < numpy_step_seconds
        and step_count * numpy_step_seconds > _MIN_NUMPY_SECONDS
        and cost.compilation + step_count * compiled_step_seconds < allowed_seconds
    )


@cache_weakly
def _estimate_cost(tape: Tape) -> _TapeCost:
    compilation = _BASE_COMPILATION_SECONDS
    if any(node.op == "eigh" for node in tape.nodes):
        compilation += _SCIPY_IMPORT_SECONDS
    compiled_overhead = _UPDATE_CALL_SECONDS if GRADIENT in tape.inputs else 0.0
    compiled_per_member = 0.0
    numpy_overhead = 0.0
    numpy_per_member = _NUMPY_MEMBER_SECONDS
    for index, node in enumerate(tape.nodes):
        cost = _OP_COSTS.get(node.op, _DEFAULT_COST)
        operation_count = count_operations(tape, node)
        unroll_count = 1 if node.op in _OP_COSTS else min(node.size, 4)
        compilation += cost.compilation_seconds * unroll_count
        compiled_per_member += 1e-9 * cost.compiled_nanoseconds * operation_count
        numpy_per_member += 1e-9 * cost.numpy_nanoseconds * operation_count
        if node.args:
            call_seconds = _ARRAY_CALL_SECONDS if node.shape else _SCALAR_CALL_SECONDS
            if index in tape.per_member_nodes:
                numpy_per_member += call_seconds
            else:
                numpy_overhead += call_seconds
    return _TapeCost(
        compilation, compiled_overhead, compiled_per_member, numpy_overhead, numpy_per_member
    )
