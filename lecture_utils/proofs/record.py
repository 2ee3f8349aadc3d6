"""`Record`: the per-step quantities of one run, on which claims are evaluated."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, Literal, override

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.optimizers import Adam
from lecture_utils.runs.config import RunConfig
from lecture_utils.runs.hindsight import find_best_fixed_points
from lecture_utils.runs.loop import Trajectory

# Some consecutive step numbers, and the trajectory over those steps.
type Chunk = tuple[Array, Trajectory]
type ChunkFunction = Callable[[Array, Trajectory], ScalarOrArray]

# If the A_k of a run have more entries than this in total, the run is replayed for each use.
_MAX_CACHED_FLOAT_COUNT = 2**22


def cached_array_property(function: Callable[[Any], Array]) -> cached_property[Array]:
    """Return a cached property whose array is read-only, because all claims share it."""

    @wraps(function)
    def compute_read_only(record: Any) -> Array:
        return validation.make_read_only(function(record).view())

    return cached_property(compute_read_only)


class Record:
    """One run, with a row for each step k = 1, ..., T. Each array is computed on first use.

    For Adam with bias correction, `m` is the uncorrected average and `eta` is η_k / (1 - β₁ᵏ).
    With weight decay, `m` includes λ A_k w_k. So the step is always η_k A_k⁻¹ m_k.

    Attributes:
        k: The step numbers.
        eta: The learning rate η_k.
        rule: The optimizer.
        plan: The other arguments of the run, such as `plan.problem` and `plan.domain`.
    """

    def __init__(
        self,
        plan: RunConfig,
        replay: Callable[[], Iterable[Chunk]],
        u: Array | None,
    ) -> None:
        self.plan = plan
        self._replay = replay
        self._u = u
        self.rule: Any = plan.get_optimizer(0)
        self.k = np.arange(1, plan.steps + 1)
        self._bias_correction = np.ones(plan.steps)
        if isinstance(self.rule, Adam) and self.rule.bias_correction:
            betas = self.rule.beta1 * float(self.rule.beta1_decay) ** (self.k - 1)
            self._bias_correction = 1 - np.cumprod(betas)
        self.eta: Array = self.rule.lr * plan.compute_schedule(self.k) / self._bias_correction
        self.k.flags.writeable = self.eta.flags.writeable = False

    @cached_array_property
    def w(self) -> Array:
        """The point before each step, shaped (T, d)."""
        return self._collect_rows(lambda k, step: step.w)

    @cached_array_property
    def w_next(self) -> Array:
        """The point after each step, shaped (T, d)."""
        return self._collect_rows(lambda k, step: step.w_next)

    @cached_array_property
    def g(self) -> Array:
        """The gradient, shaped (T, d)."""
        return self._collect_rows(lambda k, step: step.g)

    @cached_array_property
    def m(self) -> Array:
        """The direction, shaped (T, d)."""
        return self._collect_rows(lambda k, step: step.m)

    @cached_array_property
    def A(self) -> Array:
        """The matrix, shaped (T, 1) if it is scalar, (T, d) if diagonal, and else (T, d, d)."""
        width = 1 if self.form == "scalar" else self.plan.dim
        if self.form == "full":
            return self._collect_rows(lambda k, step: step.A.as_full(width).to_matrix(), width)
        return self._collect_rows(lambda k, step: step.A.values + np.zeros(width))

    @cached_array_property
    def u(self) -> Array:
        """The comparator: by default, the best fixed point for the whole run."""
        return find_best_fixed_points(self.plan)[0] if self._u is None else self._u

    @cached_array_property
    def regret(self) -> Array:
        """R_k(u), which includes step k."""
        return np.cumsum(self.loss - self.loss_at_u)

    @cached_array_property
    def loss(self) -> Array:
        """f_k(w_k)."""
        return self.measure(lambda k, step: self._compute_loss(k, step.w))

    @cached_array_property
    def loss_at_u(self) -> Array:
        """f_k(u)."""
        return self.measure(
            lambda k, step: self._compute_loss(k, np.broadcast_to(self.u, step.w.shape))
        )

    @cached_property
    def form(self) -> Literal["scalar", "diagonal", "full"]:
        """Whether A_k is "scalar", "diagonal" or "full"."""
        is_full = False
        is_per_coordinate = getattr(self.rule, "variant", "") == "diagonal"
        for _, step in self.pieces():
            is_full = is_full or not step.A.is_diagonal
            is_per_coordinate = is_per_coordinate or step.A.values.shape[1] > 1
        if is_full:
            return "full"
        return "diagonal" if is_per_coordinate else "scalar"

    @cached_property
    def D(self) -> float:
        """The domain's diameter, or D∞ for a diagonal A_k. With no domain it is inf."""
        if self.plan.domain is None:
            return np.inf
        return self.plan.domain.diameter(self.plan.dim, np.inf if self.form == "diagonal" else 2)

    @cached_array_property
    def g_max(self) -> Array:
        """The largest gradient norm so far."""
        return np.asarray(np.sqrt(np.maximum.accumulate(self.g_squared)))

    @cached_array_property
    def g_squared(self) -> Array:
        """‖g_k‖²."""
        return self.measure(lambda k, step: np.vecdot(step.g, step.g))

    @cached_array_property
    def g_dot(self) -> Array:
        """⟨g_k, w_k - u⟩."""
        return self.measure(lambda k, step: np.vecdot(step.g, step.w - self.u))

    @cached_array_property
    def m_dot(self) -> Array:
        """⟨m_k, w_k - u⟩."""
        return self.measure(lambda k, step: np.vecdot(step.m, step.w - self.u))

    @cached_array_property
    def g_dual(self) -> Array:
        """‖g_k‖², in the A_k⁻¹-norm."""
        return self.measure(lambda k, step: np.vecdot(step.g, step.A.solve(step.g)))

    @cached_array_property
    def m_dual(self) -> Array:
        """‖m_k‖², in the A_k⁻¹-norm."""
        return self.measure(lambda k, step: np.vecdot(step.m, step.A.solve(step.m)))

    @cached_array_property
    def before(self) -> Array:
        """‖w_k - u‖², in the A_k-norm."""
        return self.measure(lambda k, step: step.A.compute_squared_norm(step.w - self.u))

    @cached_array_property
    def unprojected(self) -> Array:
        """‖w̃_{k+1} - u‖², in the A_k-norm, where w̃_{k+1} is the point before projection."""
        return self.measure(lambda k, step: step.A.compute_squared_norm(step.v - self.u))

    @cached_array_property
    def after(self) -> Array:
        """‖w_{k+1} - u‖², in the A_k-norm."""
        return self.measure(lambda k, step: step.A.compute_squared_norm(step.w_next - self.u))

    @cached_array_property
    def trace(self) -> Array:
        """Tr A_k. For a scalar A_k it is that number."""
        return self.measure(lambda k, step: step.A.values.sum(axis=1))

    @cached_array_property
    def largest(self) -> Array:
        """The largest eigenvalue of A_k."""
        return self.measure(lambda k, step: step.A.values.max(axis=1))

    @cached_array_property
    def B(self) -> Array:
        """Lecture 5's distance term, D² Tr A_k / (2 η_k)."""
        return np.asarray(self.D**2 * self.trace / (2 * self.eta))

    @cached_array_property
    def M(self) -> Array:
        """Lecture 5's step term: the cumulative sum of η_k ‖m_k‖², in the A_k⁻¹-norm."""
        return np.cumsum(self.eta * self.m_dual)

    def measure(self, function: ChunkFunction) -> Array:
        """Call `function(k, step)` on each chunk from `pieces`, and concatenate the results."""
        return np.concatenate([function(k, step) for k, step in self.pieces()])

    def pieces(self) -> Iterable[Chunk]:
        """Return the run in chunks: step numbers `k`, and the trajectory over those steps."""
        return self._cached_chunks or self._replay_chunks()

    @cached_property
    def _cached_chunks(self) -> list[Chunk]:
        """All the chunks, or an empty list if they exceed `_MAX_CACHED_FLOAT_COUNT`."""
        chunks = []
        for k, step in self._replay_chunks():
            width = self.plan.dim if step.A.is_diagonal else self.plan.dim**2
            if self.plan.steps * width > _MAX_CACHED_FLOAT_COUNT:
                return []
            chunks.append((k, step))
        return chunks

    def _replay_chunks(self) -> Iterator[Chunk]:
        return (self._normalize_step(k, trajectory) for k, trajectory in self._replay())

    def _normalize_step(self, k: Array, trajectory: Trajectory) -> Chunk:
        """Drop the sweep axis, and redefine m so that the step is η_k A_k⁻¹ m_k."""
        step = trajectory.select_entries(np.s_[:, 0])
        m = step.m
        if self.rule.weight_decay:
            if step.A.range_mask is not None:
                # Weight decay acts along every eigenvector, but m only in the range of A.
                m = step.A.from_eigenbasis(step.A.to_eigenbasis(m) * step.A.range_mask)
                step = step._replace(A=step.A._replace(range_mask=step.A.values > 0))
            m = m + self.rule.weight_decay * step.A.multiply_vector(step.w)
        step = step._replace(m=m * self._bias_correction[k - 1, None])
        for array in step.w, step.g, step.m, step.A.values, step.v, step.w_next:
            array.flags.writeable = False
        return k, step

    def _collect_rows(self, function: ChunkFunction, width: int = 1) -> Array:
        """Return `measure(function)` for d × `width` entries per step, within the memory limit."""
        float_count = 2 * self.plan.steps * self.plan.dim * width
        validation.check_memory_limit(float_count, "check a shorter run", "a row for every step")
        return self.measure(function)

    def _compute_loss(self, k: Array, w: Array) -> ScalarOrArray:
        draws = self.plan.sample_draws(k)
        return self.plan.problem.value(w, None if draws is None else draws[:, 0])


class TruncatedRecord(Record):
    """The first `steps` steps of another record."""

    def __init__(self, source: Record, steps: int) -> None:
        super().__init__(replace(source.plan, steps=steps), source._replay, source._u)

    @override
    def _replay_chunks(self) -> Iterator[Chunk]:
        for k, step in self._replay():
            count = int(np.sum(k <= self.plan.steps))
            if count:
                yield self._normalize_step(k[:count], step.select_entries(np.s_[:count]))


def shift_rows(values: Array) -> Array:
    """Return `values` delayed by one step: row k holds row k - 1, and the first row is zero."""
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])
