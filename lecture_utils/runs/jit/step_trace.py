"""Trace one step of a run."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lecture_utils.arrays import flatten_tree, unflatten_tree
from lecture_utils.runs import step
from lecture_utils.runs.config import RunConfig
from lecture_utils.runs.saved_config import SavedConfig
from lecture_utils.tracing.nodes import DTYPES, ELEMENTWISE_FLOAT_OPS
from lecture_utils.tracing.slots import (
    DRAW_ROW,
    DRAW_TABLE,
    GRADIENT,
    RATE,
    SEED,
    STEP_NUMBER,
    VALID,
    WEIGHTS,
    Role,
    Slot,
    get_slot,
)
from lecture_utils.tracing.tape import Tape, TracingError
from lecture_utils.tracing.tracer import TRACEABLE_NUMPY, Tracer

from .cache import GRADIENT_ENTRY_POINT, RULE_ENTRY_POINT, analyze_entry_point
from .step_inputs import CONSTANT_ROLES, StepInputs

_MAX_GRADIENT_OPERAND_SIZES = {"matmul": 2**16, "take": 2**22}  # Above these, BLAS is faster.
_MAX_ATTEMPT_COUNT = 4
_NAN_PRODUCING_OPS = "divide", "sqrt", "log", "power"

type StateSignature = list[tuple[Slot, type, Any, Any]]


class AuxOutputs(NamedTuple):
    """The fields of `Trajectory` that a step outputs besides w. One that is not needed is None.

    In a `StepTrace`, each array of this tree is replaced by its `Slot`.
    """

    g: Any = None
    m: Any = None
    A: Any = None
    v: Any = None


@dataclass
class StepTrace:
    """A step as a tape, whose slots are w, the state and the hyperparameters.

    It is cached, so it must not refer to the problem, which may hold a data set.

    Attributes:
        state_signature: The result of `get_state_signature` for the initial state.
        is_initial_state_varying: Whether the initial state may depend on a swept hyperparameter.
        has_guards: Whether the tape has the slot `VALID`, which the loop must check.
        may_mask_errors: As in `Loop`.
        needs_comparison: Whether it holds a user's code, and has not yet been compared with NumPy.
    """

    tape: Tape
    aux_outputs: AuxOutputs
    state_signature: StateSignature
    is_initial_state_varying: bool
    has_guards: bool
    may_mask_errors: bool
    needs_comparison: bool

    @property
    def nbytes(self) -> int:
        """The size of the tape's constants, which counts toward the cache's limit."""
        return sum(constant.nbytes for constant in self.tape.constants.values())


def trace_step(saved: SavedConfig, inputs: StepInputs, records_trajectory: bool) -> StepTrace:
    """Return the trace of one step, or raise `TracingError`.

    Args:
        records_trajectory: Whether all `AuxOutputs` are needed.
    """
    return _StepRecorder(saved, inputs, records_trajectory).build_trace()


def flatten_to_slots(tree: Any, role: Role) -> dict[Slot, Any]:
    """Return the leaves of `tree`, by their slots."""
    return {get_slot(role, path): leaf for path, leaf in flatten_tree(tree, "")}


def get_state_signature(leaves: Mapping[Slot, Any]) -> StateSignature:
    """Return the slot, type, shape and dtype of each leaf of a state."""
    return [
        (slot, type(leaf), getattr(leaf, "shape", ()), getattr(leaf, "dtype", None))
        for slot, leaf in leaves.items()
    ]


class _StepRecorder:
    """Traces a restored copy of the user's code, so no tracer can reach the user's variables."""

    def __init__(self, saved: SavedConfig, inputs: StepInputs, records_trajectory: bool) -> None:
        config = saved.restore({"numpy": TRACEABLE_NUMPY}, read_only=True)
        self._config = config
        self._parameters = saved.parameters
        self._inputs = inputs
        self._records_trajectory = records_trajectory
        self._is_update_only = GRADIENT in inputs.examples
        self._analyses = [analyze_entry_point(config, saved, RULE_ENTRY_POINT)]
        if not self._is_update_only:
            self._analyses.append(analyze_entry_point(config, saved, GRADIENT_ENTRY_POINT))
        self._initial_state = step.init_state(config, config.get_optimizer(0))
        self._check_unchanged()
        # Each traced path updates these.
        self._aux_outputs = AuxOutputs()
        self._may_mask_errors = False
        self._is_state_aliased = _has_aliased_leaves(self._initial_state)

    def build_trace(self) -> StepTrace:
        state_signature = get_state_signature(flatten_to_slots(self._initial_state, Role.STATE))
        is_initial_state_varying = _is_initial_state_varying(self._config)
        tape = self._trace_until_stable(self._inputs.bounded_slots)
        if tape.has_unsafe_running_power():
            tape = self._trace_until_stable(bounded_slots=None)
        return StepTrace(
            tape=tape,
            aux_outputs=unflatten_tree(self._aux_outputs, "", partial(get_slot, Role.AUX_OUTPUT)),
            state_signature=state_signature,
            is_initial_state_varying=is_initial_state_varying,
            has_guards=VALID in tape.inputs,
            may_mask_errors=self._may_mask_errors,
            needs_comparison=any(analysis.has_user_code for analysis in self._analyses),
        )

    def _trace_until_stable(self, bounded_slots: Collection[Slot] | None) -> Tape:
        """Return a tape whose new state has the same shapes and dtypes as its old one.

        A leaf may start as a plain 0. Then the step is traced again with the leaf's new shape.
        """
        state = flatten_to_slots(self._initial_state, Role.STATE)
        earlier_tapes: list[Tape] = []
        for _ in range(_MAX_ATTEMPT_COUNT):
            tape = self._record_tape(state, bounded_slots)
            old = {slot: tape.nodes[tape.inputs[slot]] for slot in state}
            new = {slot: tape.nodes[tape.outputs[slot]] for slot in state}
            changed_slots = [
                slot
                for slot in state
                if new[slot].shape != old[slot].shape or new[slot].kind != old[slot].kind
            ]
            if not changed_slots and tape.ragged_slots.isdisjoint(state):
                if all(_is_same_computation(earlier, tape) for earlier in earlier_tapes):
                    return tape
                break
            if any(old[slot].shape not in ((), new[slot].shape) for slot in changed_slots):
                break
            earlier_tapes.append(tape)
            state = {
                slot: np.broadcast_to(DTYPES[node.kind](0), node.shape)
                for slot, node in new.items()
            }
        raise TracingError("its state changes its shape or type")

    def _record_tape(self, state: dict[Slot, Any], bounded_slots: Collection[Slot] | None) -> Tape:
        tape = Tape(Tracer, bounded_slots)
        examples = self._inputs.examples | {STEP_NUMBER: 1, WEIGHTS: self._config.w0} | state
        for slot, example in examples.items():
            is_loop_invariant = slot.role in (Role.HYPERPARAMETER, Role.SEED)
            tape.add_input(slot, example, is_loop_invariant)
        tape.record_step(self._compute_outputs)
        return tape

    def _compute_outputs(self, tracers: dict[Slot, Any]) -> dict[Slot, Any]:
        """Take one step on the inputs' `tracers`, along one path through the branches."""
        tape = tracers[WEIGHTS].tape
        if self._is_update_only:
            config = self._config
            g = tracers[GRADIENT]
        else:
            config = self._bind_named_constants(tape)
            g = _trace_gradient(config.problem, tracers)
        update = self._trace_update(config, tracers, g)
        if self._records_trajectory:
            self._aux_outputs = AuxOutputs(g, update.m, update.A, update.v)
        elif self._is_update_only and config.domain is not None:
            self._aux_outputs = AuxOutputs(A=update.A)  # NumPy's projection needs it.
        if self._is_update_only:
            w_next = update.v
        else:
            w_next = step.project_update(config, update.v, update.A)
        self._check_unchanged()
        return {
            WEIGHTS: w_next,
            **flatten_to_slots(update.state, Role.STATE),
            **flatten_to_slots(self._aux_outputs, Role.AUX_OUTPUT),
        }

    def _bind_named_constants(self, tape: Tape) -> RunConfig:
        """Return the config with named constants as the numbers of its problem and domain.

        A later run with other numbers can then use the same tape.
        """
        config = copy.copy(self._config)
        for part, role in CONSTANT_ROLES.items():
            owner = copy.copy(getattr(config, part))
            for name, value in self._parameters[part].items():
                slot = get_slot(role, name)
                vars(owner)[name] = tape.add_node("constant", (), np.shape(value), "f", slot)
            vars(config)[part] = owner
        return config

    def _trace_update(self, config: RunConfig, tracers: dict[Slot, Any], g: Any) -> Any:
        """Return the result of `step.apply_update`, or abort if its state cannot be compiled."""
        w = tracers[WEIGHTS]
        tape = w.tape
        hyperparameters = {
            slot.name: tracer
            for slot, tracer in tracers.items()
            if slot.role is Role.HYPERPARAMETER
        }
        rule = config.optimizer.replace_unchecked(**hyperparameters)
        state = unflatten_tree(
            self._initial_state, "", lambda path: tracers[get_slot(Role.STATE, path)]
        )
        first_index = len(tape.nodes)
        k = tracers[STEP_NUMBER]
        update = step.apply_update(config, rule, state, w, g, k, tracers.get(RATE, 1))
        tape.per_member_nodes.update(range(first_index, len(tape.nodes)))
        self._check_new_state(tape, update.state)
        # The step itself has one division. Any other, or a root, may turn finite numbers into NaN.
        nan_source_count = sum(node.op in _NAN_PRODUCING_OPS for node in tape.nodes[first_index:])
        self._may_mask_errors |= nan_source_count > 1 or not _is_literal_one(tape, update.A.values)
        return update

    def _check_new_state(self, tape: Tape, state: Any) -> None:
        if _get_tree_structure(state) != _get_tree_structure(self._initial_state):
            tape.abort_trace("its state changes its structure")
        for _, leaf in flatten_tree(state, ""):
            if not isinstance(leaf, Tracer):
                tape.get_kind(leaf)  # It aborts on an unsupported type.
        self._is_state_aliased |= _has_aliased_leaves(state)
        if self._is_state_aliased and any(slot.role is Role.STATE for slot in tape.mutated_slots):
            tape.abort_trace("it changes in place a part of its state that may have another name")

    def _check_unchanged(self) -> None:
        for analysis in self._analyses:
            analysis.check_unchanged()


def _get_tree_structure(tree: Any) -> Any:
    """Return the container types, the keys and the positions of None in `tree`."""
    if isinstance(tree, dict | tuple | list):
        if not isinstance(tree, tuple) and type(tree) not in (dict, list):
            raise TracingError(f"its state holds a {type(tree).__name__}")
        items = tree.items() if isinstance(tree, dict) else enumerate(tree)
        return type(tree), [(key, _get_tree_structure(item)) for key, item in items]
    return tree is None


def _trace_draw(problem: Any, tracers: dict[Slot, Any]) -> Any:
    """Return the tracer of this step's draw, or None if the problem is deterministic."""
    if DRAW_TABLE in tracers:
        row = tracers[DRAW_ROW]
        if SEED in tracers:
            row = row.tape.add_node("add", [row, tracers[SEED]], (), "i")
        draw = row.tape.trace_take(tracers[DRAW_TABLE], row)
        draw.is_aliased = True
        return draw
    if SEED in tracers:
        return problem.draw(tracers[STEP_NUMBER], tracers[SEED])
    return None


def _trace_gradient(problem: Any, tracers: dict[Slot, Any]) -> Any:
    w = tracers[WEIGHTS]
    tape = w.tape
    draw = _trace_draw(problem, tracers)
    g = tape.as_tracer(problem.compute_point_gradient(w.copy(), draw))
    for node in tape.nodes:
        max_size = _MAX_GRADIENT_OPERAND_SIZES.get(node.op, np.inf)
        if any(tape.nodes[arg].size > max_size for arg in node.args):
            tape.abort_trace("BLAS is faster on a problem of this size")
    if g.shape != w.shape:
        tape.abort_trace(f"its gradient has the shape {g.shape}")
    return g.astype(float)


def _is_literal_one(tape: Tape, values: Any) -> bool:
    """Return True if `values` is the literal 1, and so can be neither negative nor NaN."""
    node = tape.as_tracer(values).node
    while node.op in ("view", "cast"):
        node = tape.nodes[node.args[0]]
    return (node.op, node.params) == ("literal", 1)


def _is_initial_state_varying(config: RunConfig) -> bool:
    """Return True if `start` may read a swept hyperparameter. It is called with tracers to see."""
    swept_params = config.optimizer.get_swept_params()
    if not swept_params:
        return False
    tape = Tape(Tracer, bounded_slots=None)
    tracers = {name: tape.as_tracer(values.flat[0]) for name, values in swept_params.items()}
    try:
        state = step.init_state(config, config.optimizer.replace_unchecked(**tracers))
    except Exception:
        return True
    has_tracer = any(isinstance(leaf, Tracer) for _, leaf in flatten_tree(state, ""))
    return has_tracer or bool(tape.abort_reason or tape.branch_count)


def _has_aliased_leaves(state: Any) -> bool:
    """Return True if a leaf of `state` may share its memory with another leaf or variable."""
    owner_ids = []
    for _, leaf in flatten_tree(state, ""):
        if isinstance(leaf, Tracer) and (leaf.ndim or leaf.may_be_array):
            if not leaf.ndim or leaf.is_aliased:
                return True
            owner_ids.append(id(leaf))
        elif isinstance(leaf, np.ndarray):
            # The purity analysis has made every array of the user's variables read-only.
            if not leaf.ndim or not leaf.flags.writeable:
                return True
            owner_ids.append(id(leaf if leaf.base is None else leaf.base))
    return len(set(owner_ids)) < len(owner_ids)


def _is_same_computation(narrow: Tape, wide: Tape) -> bool:
    """Return True if `wide`, whose state has larger shapes, differs only in its broadcasting."""
    pending = [(index, wide.outputs[slot]) for slot, index in narrow.get_step_outputs().items()]
    compared = set()
    while pending:
        narrow_index, wide_index = pending.pop()
        if (narrow_index, wide_index) in compared:
            continue
        compared.add((narrow_index, wide_index))
        narrow_node = narrow.nodes[narrow_index]
        wide_node = wide.nodes[wide_index]
        if narrow_node.op != wide_node.op or len(narrow_node.args) != len(wide_node.args):
            return False
        arg_pairs = list(zip(narrow_node.args, wide_node.args, strict=True))
        if narrow_index in narrow.constants:
            wide_value = wide.constants.get(wide_index, np.empty(0))
            if not np.array_equal(narrow.constants[narrow_index], wide_value, equal_nan=True):
                return False
        elif narrow_node.op not in (*ELEMENTWISE_FLOAT_OPS, "loop_begin"):
            is_reshaped = any(narrow.nodes[i].shape != wide.nodes[j].shape for i, j in arg_pairs)
            if is_reshaped or narrow_node.params != wide_node.params:
                return False
        pending += arg_pairs
    return True
