"""The compiled loops, and the choice among them. They give the results of `recording.Loop`.

The full step is compiled if possible. If the gradient or the projection cannot be traced, or is
large enough for BLAS to be faster, only the update is compiled, and NumPy does the rest.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, override

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.compiler import costs, llvm_backend
from lecture_utils.compiler.interface import (
    NO_DRAWS,
    DrawTable,
    InitialValues,
    RecordBuffer,
    TapeBackend,
)
from lecture_utils.compiler.llvm_backend import LLVMBackend
from lecture_utils.compiler.numpy_backend import NumPyBackend
from lecture_utils.optimizers import Metric
from lecture_utils.problems import LinearLosses
from lecture_utils.runs import step
from lecture_utils.runs.config import CHUNK_FLOAT_COUNT, RunConfig
from lecture_utils.runs.loop import Trajectory
from lecture_utils.runs.recording import Backend, GuardError, Loop
from lecture_utils.runs.saved_config import SavedConfig
from lecture_utils.tracing.nodes import MAX_INTEGER
from lecture_utils.tracing.slots import (
    DRAW_ROW,
    DRAW_TABLE,
    GRADIENT,
    RATE,
    SEED,
    VALID,
    WEIGHTS,
    Role,
    Slot,
)
from lecture_utils.tracing.tape import TracingError

from .cache import describe_failure, get_or_compute, get_purity_report
from .step_inputs import StepInputs, collect_inputs
from .step_trace import StepTrace, flatten_to_slots, get_state_signature, trace_step

_MAX_CHUNK_SIZE = 2**16
_MAX_CHUNK_OPERATION_COUNT = 2**30  # A call to a kernel cannot be interrupted.
_CONSTANT_RATES = np.ones(_MAX_CHUNK_SIZE)
_COMPARED_STEP_COUNT = 3
_GUARD_MESSAGE = (
    "the run is not compiled: it reaches an integer above 2⁵², or an operation that raises in "
    "Python or NumPy, such as a division of plain numbers by zero"
)


class _Attempt(NamedTuple):
    """A compiled loop, or else the reason for `why_slow`. A run that is too short has neither."""

    loop: Loop | None = None
    failure_reason: str = ""


def select_loop(config: RunConfig, saved: SavedConfig, backend: Backend | None) -> Loop:
    """Return the fastest loop that is known to give NumPy's result, or the loop of `backend`."""
    report = get_purity_report(saved)
    is_forced = backend is not None
    rule_reason = report.rule_reason or _find_derived_attribute(config)
    step_reason = rule_reason or report.gradient_reason or llvm_backend.UNAVAILABLE_REASON
    if not step_reason and backend is not Backend.UPDATE:
        loop, step_reason = _try_step_loop(config, saved, is_forced)
        if loop is not None:
            return loop
    why_slow = ""
    if step_reason:
        why_slow = f"the gradient and the projection are not compiled: {step_reason}"
    if not rule_reason:
        is_gradient_pure = not report.gradient_reason
        make_loop = partial(CompiledUpdateLoop, config, saved, why_slow, is_gradient_pure)
        loop, rule_reason = _try_loop(make_loop, is_forced)
        if loop is not None:
            return loop
    if rule_reason:
        why_slow = f"the rule is not compiled: {rule_reason}"
    return Loop(config, why_slow)


def _try_step_loop(config: RunConfig, saved: SavedConfig, is_forced: bool) -> _Attempt:
    """Compile the full step. With several seeds, first try to compile `problem.draw` as well."""
    seeds, _ = config.seeds
    if len(seeds) > 1 and not config.problem.period and seeds[-1] <= MAX_INTEGER:
        attempt = _try_loop(partial(CompiledStepLoop, config, saved, traces_draw=True), is_forced)
        if not attempt.failure_reason:
            return attempt
    return _try_loop(partial(CompiledStepLoop, config, saved, traces_draw=False), is_forced)


def _try_loop(make_loop: Callable[[], "CompiledLoop[Any]"], is_forced: bool) -> _Attempt:
    """Trace a loop, and compile it if `is_forced` or if that saves time."""
    try:
        loop = make_loop()
    except Exception as error:
        return _Attempt(failure_reason=describe_failure(error))
    trace = loop.step_trace
    config = loop.config
    config.check_state_size(costs.count_state_entries(trace.tape))  # This error is for the user.
    if not is_forced and not costs.should_compile(trace.tape, config.size, config.steps):
        return _Attempt()
    try:
        if trace.needs_comparison:
            loop.compare_with_numpy()
            trace.needs_comparison = False
        loop.start_backend()
    except Exception as error:
        return _Attempt(failure_reason=describe_failure(error))
    return _Attempt(loop)


def _find_derived_attribute(config: RunConfig) -> str:
    """Return a reason for `why_slow` if `__post_init__` sets an attribute per member, or ""."""
    if not config.has_custom_members:
        return ""
    shared_attributes = vars(config.optimizer)
    for index in range(config.size):
        for name, value in vars(config.get_optimizer(index)).items():
            is_swept = name in config.swept_params
            expected = (
                config.swept_params[name].item(index) if is_swept else shared_attributes.get(name)
            )
            is_number = type(value) is type(expected) and isinstance(value, int | float)
            if value is not expected and not (is_number and value == expected):
                return f"its __post_init__ derives {name} from a swept hyperparameter"
    return ""


class CompiledLoop[BackendType: TapeBackend](Loop):
    """A loop that executes a traced step. Nothing is compiled until `start_backend` is called."""

    _tape_backend: BackendType

    def __init__(
        self, config: RunConfig, saved: SavedConfig, inputs: StepInputs, why_slow: str
    ) -> None:
        # `Loop.__init__` is not called: it would create an optimizer and a state for each member.
        def try_trace() -> StepTrace | str:
            try:
                return trace_step(saved, inputs, config.records_trajectory)
            except Exception as error:  # The reason is cached, so that tracing is not repeated.
                return describe_failure(error)

        trace = get_or_compute(saved, inputs.cache_key, try_trace)
        if isinstance(trace, str):
            raise TracingError(trace)
        self.config = config
        self.why_slow = why_slow
        self.may_mask_errors = trace.may_mask_errors
        self.step_trace = trace
        self._inputs = inputs

    def start_backend(self) -> None:
        """Create the backend, with the values before the first step. It compiles a new tape."""
        raise NotImplementedError

    def _make_comparison_config(self) -> RunConfig:
        """Return the config of the steps that `compare_with_numpy` takes."""
        return replace(self.config, steps=min(_COMPARED_STEP_COUNT, self.config.steps))

    def _compute_initial_values(self) -> InitialValues:
        config = self.config
        inputs = self._inputs
        first_state = self._init_state(0)
        varying = inputs.varying
        if self.step_trace.is_initial_state_varying:
            tape = self.step_trace.tape
            states = [first_state, *map(self._init_state, range(1, config.size))]
            varying = varying.copy()
            for slot in first_state:
                shape = tape.nodes[tape.inputs[slot]].shape
                varying[slot] = np.array([np.broadcast_to(state[slot], shape) for state in states])
        return InitialValues(config.size, inputs.shared | first_state, varying)

    def _init_state(self, member_index: int) -> dict[Slot, Any]:
        """Return the leaves of a member's initial state. Raise if they do not fit the trace."""
        state = step.init_state(self.config, self.config.get_optimizer(member_index))
        leaves = flatten_to_slots(state, Role.STATE)
        if get_state_signature(leaves) != self.step_trace.state_signature:
            raise TracingError("the shape or type of its state depends on a hyperparameter")
        for leaf in leaves.values():
            self.step_trace.tape.get_kind(leaf)  # It raises on an integer above 2⁵².
        return leaves

    def _check_guards(self) -> None:
        if self.step_trace.has_guards and not self._tape_backend.read_slot(VALID).all():
            raise GuardError(_GUARD_MESSAGE)

    def compare_with_numpy(self) -> None:
        """Raise `TracingError` unless the first steps of the first and last member are NumPy's."""
        config = self._make_comparison_config()
        trial = copy.copy(self)
        trial.config = config
        trial.start_backend()
        if config.records_trajectory:
            actual = trial.record_trajectory(np.arange(1, config.steps + 1)).w_next
        else:
            actual = trial.record_points(1)[1:]
        for index in {0, config.size - 1}:
            try:
                expected = Loop(config.select_member(index)).record_points(1)[1:, 0]
            except Exception as error:
                raise TracingError(f"it raises {error!r} on NumPy") from None
            if not _is_same_path(actual[:, index], expected, config.w0):
                raise TracingError("its first steps differ from NumPy's when they are compiled")


class CompiledUpdateLoop(CompiledLoop[TapeBackend]):
    """A loop whose update is compiled, while NumPy computes the gradient and the projection.

    Args:
        is_gradient_pure: Whether the run may be repeated on NumPy if a guard fails.
    """

    backend = Backend.UPDATE

    def __init__(
        self, config: RunConfig, saved: SavedConfig, why_slow: str, is_gradient_pure: bool
    ) -> None:
        self.w = np.tile(config.w0, (config.size, 1))
        inputs = collect_inputs(config, saved, {}, {GRADIENT: self.w})
        super().__init__(config, saved, inputs, why_slow)
        if self.step_trace.has_guards and not is_gradient_pure:
            raise TracingError(
                "it may need a second attempt, which would repeat the gradient calls"
            )

    @override
    def start_backend(self) -> None:
        backend_type = NumPyBackend if llvm_backend.UNAVAILABLE_REASON else LLVMBackend
        self._tape_backend = backend_type(self.step_trace.tape, self._compute_initial_values())

    @override
    def _make_comparison_config(self) -> RunConfig:
        """Use random linear losses, because the user's gradient may count its calls."""
        config = super()._make_comparison_config()
        losses = LinearLosses(np.random.default_rng(0).normal(size=(config.steps, config.dim)))
        losses.layers = config.problem.layers
        return replace(config, problem=losses)

    @override
    def update_members(self, k: int, rate: float, g: Array) -> tuple[Array, Metric, Array]:
        backend = self._tape_backend
        backend.write_slot(WEIGHTS, self.w)
        backend.write_slot(GRADIENT, g)
        backend.take_step(k, rate)
        self._check_guards()
        outputs = self.step_trace.aux_outputs
        m = _read_tree(outputs.m, backend.read_slot)
        A = _read_tree(outputs.A, backend.read_slot)
        return m, A, backend.read_slot(WEIGHTS)


class CompiledStepLoop(CompiledLoop[LLVMBackend]):
    """A loop whose gradient and projection are compiled too, so that it runs no Python per step.

    Args:
        traces_draw: Whether the kernel computes each draw from k and the seed. Otherwise it reads
            the draws from a table with a column for each seed.
    """

    backend = Backend.STEP

    def __init__(self, config: RunConfig, saved: SavedConfig, traces_draw: bool) -> None:
        seeds, seed_indices = config.seeds
        examples: dict[Slot, Any] = {}
        varying: dict[Slot, Array] = {}
        self._first_draws = None  # The table's first row, if there is a table.
        if traces_draw:
            varying[SEED] = seeds[seed_indices].astype(int)
        else:
            self._first_draws = config.problem.draw(np.ones((1, 1), int), seeds)
        if self._first_draws is not None:
            examples = {DRAW_TABLE: self._first_draws[0, :1], DRAW_ROW: 0}
            if self._first_draws.shape[1] > 1:
                varying[SEED] = seed_indices
        super().__init__(config, saved, collect_inputs(config, saved, examples, varying), "")

        # The table for all steps, or None if each chunk of steps needs its own.
        self._fixed_draws: DrawTable | None = None
        if config.problem.period:
            period = min(config.problem.period, config.steps)
            self._fixed_draws = self._sample_draw_table(1, period)
        elif self._first_draws is None:
            self._fixed_draws = NO_DRAWS

    @override
    def start_backend(self) -> None:
        self._tape_backend = LLVMBackend(self.step_trace.tape, self._compute_initial_values())
        self.member_alignment = self._tape_backend.lane_count

    @property
    def w(self) -> Array:  # type: ignore[override]
        return self._tape_backend.read_slot(WEIGHTS)

    def _sample_draw_table(self, first_k: int, step_count: int) -> DrawTable:
        """Return the draws of some steps. The kernel reads them with no bounds check."""
        first_draws = self._first_draws
        assert first_draws is not None
        seeds, _ = self.config.seeds
        draws = self.config.problem.draw(np.arange(first_k, first_k + step_count)[:, None], seeds)
        if (
            type(draws) is not np.ndarray
            or draws.dtype != first_draws.dtype
            or draws.shape != (step_count, *first_draws.shape[1:])
        ):
            raise GuardError("the run is not compiled: its draws change their shape or type")
        if draws.dtype.kind != "f" and np.abs(draws).max() > MAX_INTEGER:
            raise GuardError(_GUARD_MESSAGE)
        return DrawTable(np.ascontiguousarray(draws, float), first_k, draws.shape[1])

    @override
    def get_chunk_size(self) -> int:
        step_operation_count = self._tape_backend.operation_count * self.config.size
        chunk_size = min(_MAX_CHUNK_SIZE, _MAX_CHUNK_OPERATION_COUNT // step_operation_count)
        if self._fixed_draws is None and self._first_draws is not None:
            return min(chunk_size, 4 * CHUNK_FLOAT_COUNT // self._first_draws.size)
        return chunk_size

    @override
    def take_steps(self, k: Array | range, every: int, out: Array) -> None:
        first_k = int(k[0])
        step_count = len(k)
        draws = self._fixed_draws or self._sample_draw_table(first_k, step_count)
        if RATE in self.step_trace.tape.inputs:
            schedule = self.config.compute_schedule(np.arange(first_k, first_k + step_count))
            rates = np.array(schedule, float)
        else:
            rates = _CONSTANT_RATES[:step_count]
        rates = rates.reshape(step_count)  # This raises if the length is wrong.
        self._tape_backend.take_steps(first_k, rates, draws, RecordBuffer(out, every))
        self._check_guards()

    @override
    def record_trajectory(self, k: Array) -> Trajectory:
        backend = self._tape_backend
        first_w = self.w
        padded_size = self.config.size + -self.config.size % self.member_alignment
        records = np.empty((len(k), backend.record_size, padded_size))
        self.take_steps(k, 1, records)
        g, m, A, v = _read_tree(self.step_trace.aux_outputs, partial(backend.read_records, records))
        w_next = backend.read_records(records, WEIGHTS)
        w = np.concatenate([first_w[None], w_next[:-1]])
        return Trajectory(w=w, g=g, m=m, A=A, v=v, w_next=w_next)


def _read_tree(slots: Any, read_slot: Callable[[Slot], Array]) -> Any:
    """Return the nested tuples `slots`, with each `Slot` replaced by its value."""
    if slots is None:
        return None
    if isinstance(slots, Slot):
        return read_slot(slots)
    items = [_read_tree(item, read_slot) for item in slots]
    return getattr(slots, "_make", type(slots))(items)


def _is_same_path(actual: Array, expected: Array, w0: Array) -> bool:
    """Return True if two paths, with a row for each step, agree up to rounding and overflow."""
    is_finite = np.isfinite(expected).all(axis=1)
    if not np.array_equal(is_finite, np.isfinite(actual).all(axis=1)):
        return False
    distance = np.abs(expected[is_finite] - w0).max(initial=0)
    return np.allclose(actual[is_finite], expected[is_finite], rtol=1e-12, atol=1e-6 * distance)
