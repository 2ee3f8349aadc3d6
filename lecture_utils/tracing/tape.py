"""The record of one step: a list of operations, each of which refers to earlier ones."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from lecture_utils.array_types import Array

from .nodes import DTYPES, MAX_INTEGER, Node
from .slots import VALID, Role, Slot

# Tracing is aborted at any of these limits, each of which takes up to about 0.1 s to reach.
_MAX_NODE_COUNT = 1000
_MAX_CALL_COUNT = 10_000
_MAX_BRANCH_COUNT = 64
_MAX_ENTRY_COUNT = 2**23  # In all constants and rearranged arrays together.

_MAX_JACOBI_SIZE = 12  # LAPACK is faster for a single larger matrix.
_PYTHON_SCALAR_TYPES = bool, int, float

type StepFunction = Callable[[dict[Slot, Any]], Mapping[Slot, Any]]


class TracingError(Exception):
    """The code is not known to behave the same when compiled. The message goes to `why_slow`."""


class Tape:
    """A step that reads some slots and computes their next values.

    Args:
        tracer_type: The class of the objects that represent nodes in the traced code.
        bounded_slots: The inputs that lie in [-1, 1]. For those, and for such constants, base ** k
            is traced as a running power, which takes one product per step. None disables running
            powers.

    Attributes:
        inputs, outputs: For each slot, the index of the node that reads it or replaces it.
        constants: The values of the constant nodes that have no slot, by node index.
        mutated_slots: The inputs that the code changes in place.
        per_member_nodes: The nodes that the NumPy loop computes for each member in turn.
        ragged_slots: The outputs whose shape or dtype depends on a branch.
        abort_reason: The argument of the last call to `abort_trace`, or "".
    """

    def __init__(
        self, tracer_type: Callable[..., Any], bounded_slots: Collection[Slot] | None
    ) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[int, Array] = {}
        self.inputs: dict[Slot, int] = {}
        self.outputs: dict[Slot, int] = {}
        self.mutated_slots: set[Slot] = set()
        self.per_member_nodes: set[int] = set()
        self.ragged_slots: set[Slot] = set()
        self.abort_reason = ""
        self.branch_count = 0
        self._tracer_type = tracer_type
        self._bounded_slots = bounded_slots
        self._call_count = 0
        self._entry_count = 0
        self._node_indices: dict[Node, int] = {}
        self._constant_indices: dict[int, int] = {}  # By the id of the value.
        self._constant_references: list[Any] = []  # They keep those ids from being reused.
        # The state of the path through the branches that is being traced.
        self._decisions: dict[int, bool] = {}
        self._forced_decisions: list[bool] = []
        self._is_valid: Any = None

    def add_input(self, slot: Slot, example: Any, is_loop_invariant: bool = False) -> None:
        """Declare an input with the shape and dtype of `example`."""
        shape = np.shape(example)
        kind = self.get_kind(example)
        self.inputs[slot] = self.add_node("input", (), shape, kind, slot, is_loop_invariant).index

    def record_step(self, step: StepFunction) -> None:
        """Trace `step`, which maps the inputs' tracers to the outputs, along all its branches."""
        self.add_input(VALID, True)
        try:
            self.outputs |= self._explore_branches(step, [])
        except Exception as error:  # A real error is raised again when NumPy runs the same code.
            self.abort_trace(self.abort_reason or f"it raised {error!r} when it was traced")
        if self.abort_reason:
            self.abort_trace(self.abort_reason)
        if self.outputs[VALID] == self.inputs[VALID]:  # There is no guard.
            del self.outputs[VALID], self.inputs[VALID]
        self._discard_unused_constants()
        self._constant_indices.clear()
        self._constant_references.clear()

    def _discard_unused_constants(self) -> None:
        """Replace them by literals, so that the size of an unused table does not affect the run."""
        used_indices = set(self.outputs.values())
        for node in self.nodes:
            used_indices.update(node.args)
        for index, node in enumerate(self.nodes):
            if node.op == "constant" and index not in used_indices:
                self.nodes[index] = Node("literal", (), (), "i", 0)
                self.constants.pop(index, None)

    def _explore_branches(self, step: StepFunction, prefix: list[bool]) -> dict[Slot, int]:
        """Trace every path whose first decisions are `prefix`, and merge the outputs by `where`."""
        outputs = self._trace_path(step, prefix)
        conditions = list(self._decisions)
        for depth in reversed(range(len(prefix), len(conditions))):
            false_prefix = prefix + [True] * (depth - len(prefix)) + [False]
            false_outputs = self._explore_branches(step, false_prefix)
            if false_outputs.keys() != outputs.keys():
                self.abort_trace("its branches return different structures")
            condition = self._tracer_type(self, conditions[depth])
            for slot, if_true in outputs.items():
                if_false = self._tracer_type(self, false_outputs[slot])
                if (if_false.shape, if_false.kind) != (if_true.shape, if_true.kind):
                    self.ragged_slots.add(slot)
                if if_false.index != if_true.index:
                    outputs[slot] = np.where(condition, if_true, if_false)
        return {slot: output.index for slot, output in outputs.items()}

    def _trace_path(self, step: StepFunction, prefix: list[bool]) -> dict[Slot, Any]:
        """Call `step` once. Its first conditions have the values `prefix`, and the rest True."""
        self._forced_decisions = prefix
        self._decisions = {}
        inputs = {}
        for slot, index in self.inputs.items():
            # A scalar slot may hold a Python number, as k and the hyperparameters always do.
            inputs[slot] = self._tracer_type(self, index, may_be_python=True)
            inputs[slot].slot = slot
        self._is_valid = inputs.pop(VALID)
        outputs = {slot: self.as_tracer(value) for slot, value in step(inputs).items()}
        outputs[VALID] = self._is_valid
        return outputs

    def choose_branch(self, condition_index: int) -> bool:
        """Return the truth value of the node `condition_index` on the current path."""
        if condition_index not in self._decisions:
            self.branch_count += 1
            if self.branch_count > _MAX_BRANCH_COUNT:
                self.abort_trace(
                    "it has too many branches, or a loop whose length depends on numbers"
                )
            depth = len(self._decisions)
            is_forced = depth < len(self._forced_decisions)
            self._decisions[condition_index] = self._forced_decisions[depth] if is_forced else True
        return self._decisions[condition_index]

    def add_guard(self, condition: Any) -> None:
        """Have the run check, on this path, a `condition` without which NumPy's result differs."""
        if condition.ndim:
            condition = np.all(condition)
        if self._is_valid is not None:
            self._is_valid = np.logical_and(self._is_valid, condition)

    def abort_trace(self, reason: str) -> NoReturn:
        """Raise `TracingError`. `reason` is also stored, in case a library catches the error."""
        self.abort_reason = reason
        raise TracingError(reason)

    def add_node(
        self,
        op: str,
        args: Sequence[Any],
        shape: tuple[int, ...],
        kind: str,
        params: Any = None,
        is_loop_invariant: bool = True,
    ) -> Any:
        """Return the tracer of an operation on the tracers `args`. An equal node is reused."""
        self._call_count += 1
        if len(self.nodes) >= _MAX_NODE_COUNT or self._call_count > _MAX_CALL_COUNT:
            self.abort_trace(
                f"a step has over {_MAX_NODE_COUNT:,} operations, as a Python loop may make"
            )
        if 0 in shape:
            self.abort_trace("it uses an empty array")
        is_inexact = op == "input" and params.role is Role.RUNNING_POWER
        for arg in args:
            is_loop_invariant &= arg.node.is_loop_invariant
            is_inexact |= arg.node.is_inexact
        arg_indices = tuple([arg.index for arg in args])
        node = Node(op, arg_indices, shape, kind, params, is_loop_invariant, is_inexact)
        index = self._node_indices.setdefault(node, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
        return self._tracer_type(self, index)

    def get_kind(self, value: Any) -> str:
        """Return the key in `DTYPES` of a number or array, or abort if it cannot be compiled."""
        if type(value) not in (*_PYTHON_SCALAR_TYPES, *DTYPES.values(), np.ndarray):
            self.abort_trace(f"it computes with a value of the type {type(value).__name__}")
        dtype = np.dtype(int) if type(value) is int else np.asarray(value).dtype
        if dtype != DTYPES.get(dtype.kind, bool):
            self.abort_trace(f"it uses numbers of the type {dtype}")
        if dtype.kind == "i" and not np.all((value >= -MAX_INTEGER) & (value <= MAX_INTEGER)):
            self.abort_trace("it uses an integer above 2⁵²")
        return dtype.kind

    def as_tracer(self, value: Any) -> Any:
        """Return the tracer of a number, an array, or a list that may hold tracers."""
        if type(value) is self._tracer_type:
            return value
        if type(value) in (list, tuple):
            return np.stack([self.as_tracer(item) for item in value])
        if type(value) is int and -1 <= value <= 2:  # A literal lets LLVM drop a division by 1.
            index = self.add_node("literal", (), (), "i", value).index
        elif value is np.nan or value is np.inf:
            index = self.add_node("literal", (), (), "f", str(value)).index
        else:
            index = self._add_constant(value)
        return self._tracer_type(self, index, type(value) in _PYTHON_SCALAR_TYPES)

    def _add_constant(self, value: Any) -> int:
        """Return the index of a node for `value`. A mutable array is copied at each use."""
        is_mutable = isinstance(value, np.ndarray) and (
            value.flags.writeable or value.base is not None
        )
        if is_mutable or id(value) not in self._constant_indices:
            shape = np.shape(value)
            kind = self.get_kind(value)
            self._count_entries(math.prod(shape))
            index = self.add_node("constant", (), shape, kind, len(self.nodes)).index
            self.constants[index] = np.array(value, copy=is_mutable or None, order="C")
            self._constant_indices[id(value)] = index
            self._constant_references.append(value)
        return self._constant_indices[id(value)]

    def _count_entries(self, entry_count: int) -> None:
        self._entry_count += entry_count
        if self._entry_count > _MAX_ENTRY_COUNT:
            self.abort_trace("its arrays are so large that NumPy is as fast")

    def trace_shape_op(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Trace a `function` that only rearranges entries, by calling it on their flat indices."""
        sources = [self.as_tracer(operand) for operand in operands]
        source_indices = []
        size = 0
        for source in sources:
            self._count_entries(source.size)
            source_indices.append(np.arange(size, size + source.size).reshape(source.shape))
            size += source.size
        result = function(*source_indices)
        indices = np.asarray(result)
        base = sources[0]
        if len(sources) > 1:
            dtype = np.result_type(*(DTYPES[source.kind] for source in sources))
            base = self.add_node("join", sources, (size,), dtype.kind)
        is_view = len(sources) == 1 and np.may_share_memory(indices, source_indices[0])
        if is_view or indices.size == 1 or np.array_equal(indices.ravel(), np.arange(size)):
            byte_strides = (indices if is_view else np.empty_like(indices, order="C")).strides
            strides = tuple([stride // indices.itemsize for stride in byte_strides])
            params = indices.item(0), strides
            tracer = self.add_node("view", [base], indices.shape, base.kind, params)
            if is_view:
                base.is_aliased = tracer.is_aliased = True
        else:
            tracer = self.trace_take(np.ravel(np.copy(base)), indices)
        tracer.may_be_array = isinstance(result, np.ndarray)
        return tracer

    def trace_take(self, table: Any, index: Any) -> Any:
        """Trace `table[index]`. The integers in `index` must be in range."""
        table = self.as_tracer(table)
        index = self.as_tracer(index)
        return self.add_node("take", [table, index], index.shape + table.shape[1:], table.kind)

    def trace_increasing_loop(self, improve: Callable[[Any], Any], x: Any) -> Any:
        """Trace `arrays.iterate_while_increasing` for an `x` with one entry."""
        current = self.add_node(
            "loop_begin", [x], x.shape, "f", len(self.nodes), is_loop_invariant=False
        )
        return self.add_node("loop_end", [current, improve(current)], x.shape, "f")

    def trace_eigh(self, matrix: Any, *, in_any_order: bool = False) -> tuple[Any, Any]:
        """Trace np.linalg.eigh, for a finite square `matrix`."""
        dim = len(matrix)
        op = "jacobi" if in_any_order and dim <= _MAX_JACOBI_SIZE else "eigh"
        rows = self.add_node(op, [matrix], (dim + 1, dim), "f")
        return rows[-1], rows[:-1].T

    def get_step_outputs(self) -> dict[Slot, int]:
        """Return `outputs` without the slots that the tape has added for its own use."""
        return {
            slot: index
            for slot, index in self.outputs.items()
            if slot.role not in (Role.VALID, Role.RUNNING_POWER)
        }

    def is_bounded(self, x: Any) -> bool:
        """Return True if `x` is a float scalar that may be the base of a running power."""
        if self._bounded_slots is None or x.ndim or x.kind != "f":
            return False
        if x.index in self.constants:
            return abs(float(self.constants[x.index])) <= 1
        return x.node.params in self._bounded_slots

    def add_running_power(self, base: Any) -> tuple[Any, Any]:
        """Return base ** (k - 1) and base ** k. A power below `FLUSH_THRESHOLD` becomes 0."""
        is_input = base.node.op == "input"
        name = base.node.params.name if is_input else f"{self.constants[base.index]}"
        slot = Slot(Role.RUNNING_POWER, name)
        self.add_input(slot, 1.0)
        previous = self._tracer_type(self, self.inputs[slot])
        current = previous * base
        self.outputs[slot] = self.add_node("flush", [current], (), "f").index
        return previous, current

    def has_unsafe_running_power(self) -> bool:
        """Return True if a running power is used where its rounding or flush to 0 could matter.

        It is safe as a factor of a term that is added to another term, as in 1 - βᵏ.
        """
        # The nodes that have a running power as a factor.
        products = {index for slot, index in self.inputs.items() if slot.role is Role.RUNNING_POWER}
        for index, node in enumerate(self.nodes):
            is_product = [arg in products for arg in node.args]
            if not any(is_product) or node.op == "flush":
                continue
            is_numerator = node.op == "divide" and not is_product[1]
            is_selected = node.op == "where" and not is_product[0]
            is_sum = node.op in ("add", "subtract")
            if is_numerator or is_selected or node.op in ("multiply", "negative", "view"):
                products.add(index)
            elif not is_sum or all(is_product):
                return True
        return any(
            index in products for slot, index in self.outputs.items() if slot.role is Role.STATE
        )
