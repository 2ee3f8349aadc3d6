"""`Run`, the result of `run`."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array

from .config import CHUNK_FLOAT_COUNT, RunConfig
from .hindsight import find_best_fixed_points
from .loop import Trajectory
from .recording import ignore_float_errors
from .replay import REPLAY_ERROR_MESSAGE, Replay

_DIVERGENCE_FACTOR = 1000


class Run:
    """The result of `run`. Only the iterates are stored; the rest is computed on demand.

    It keeps a copy of your code and of the variables that the code reads, so later changes to them
    do not affect it. It can be pickled, even if that code is a lambda or a notebook's class.

    Attributes:
        k: The number of steps taken before each record: 0 first and T last.
        why_slow: Why the entire step cannot be compiled, or "" if it can.
    """

    def __init__(self, config: RunConfig, replay: Replay, record_every: int, why_slow: str) -> None:
        self.plan = config
        self.record_every = record_every
        self.why_slow = why_slow
        self.k = replay.k.copy()
        self._shape = config.shape
        self._replay = replay
        self._end_losses: Array | None = None

    @property
    def w(self) -> Array:
        """The recorded iterates, shaped (sweep..., records, d). NaN once a member overflows."""
        return self._move_sweep_first(self._replay.points)

    @cached_property
    def plan(self) -> RunConfig:
        """The arguments of the run: `plan.optimizer`, `plan.problem`, `plan.domain` and so on."""
        return self._replay.restore_config()

    @cached_property
    @ignore_float_errors
    def loss(self) -> Array:
        """The full objective at each record, or f_k(w_k) for an online problem.

        It is inf once a member has overflowed, so `argmin` never picks that member.
        """
        return self._move_sweep_first(self._compute_record_losses(self.restore_config()))

    @cached_property
    @ignore_float_errors
    def diverged(self) -> Array:
        """For each member, whether it diverged.

        A member diverged if it overflowed, or if it ended with a higher loss than w0 has and a
        thousand times further from the origin than w0 (or than 1, if w0 is smaller).
        """
        return self._find_diverged()

    @cached_property
    @ignore_float_errors
    def step_sizes(self) -> Array:
        """The effective step sizes, the diagonal of η_k A_k⁻¹, of the step into each later record.

        The shape is (sweep..., records - 1, d), and the records are those of `k[1:]`.
        """
        config = self.plan
        sizes = np.empty((len(self.k) - 1, config.size, config.dim))
        lr = config.broadcast_to_sweep(config.optimizer.lr)[:, None]
        for k, trajectory in self.iter_trajectories():
            records, steps = self._replay.find_records(k)
            eta = config.compute_schedule(k)[steps, None, None] * lr
            sizes[records - 1] = eta * trajectory.A.select_entries(steps).compute_inverse_diagonal()
        return self._move_sweep_first(sizes)

    @ignore_float_errors
    def regret(self, u: ArrayLike | None = None) -> Array:
        """Return Σ f_k(w_k) - f_k(u) over the steps taken before each record, starting from 0.

        Args:
            u: The point to compare with. The default is the best fixed point for the whole run,
                which needs a convex built-in problem and a bounded domain.
        """
        config = self.restore_config()
        comparator = self.comparator(u).reshape(1, -1, config.dim)
        regret = np.zeros((len(self.k), config.size))
        total = np.zeros(config.size)
        for k, w in self._replay.iter_points(config):
            gaps = _compute_losses(config, w, k, per_round=True)
            gaps -= _compute_losses(config, comparator, k, per_round=True)
            gaps[0] += total
            sums = np.cumsum(gaps, axis=0)
            records, steps = self._replay.find_records(k)
            regret[records] = sums[steps]
            total = sums[-1]
        return self._move_sweep_first(regret)

    def comparator(self, u: ArrayLike | None = None) -> Array:
        """Return `u`, validated. By default return the best fixed point, one for each seed."""
        if u is None:
            return self._best_points
        u = validation.check_array("u", u)
        is_matrix = self.plan.problem.layers == (u.shape,)
        return validation.check_vector("u", u.ravel() if is_matrix else u, self.plan.dim)

    def iter_trajectories(self) -> Iterator[tuple[Array, Trajectory]]:
        """Run again, and yield the step numbers and the trajectory, a chunk at a time."""
        return self._replay.iter_trajectories()

    @ignore_float_errors
    def restore_config(self) -> RunConfig:
        """Return a copy of `plan` whose problem and domain compute what they did in the run."""
        config = self._replay.restore_config()
        if self._replay.saved.snapshot.has_code:  # A claim may call isinstance on the copies.
            config = replace(config, optimizer=self.plan.optimizer)
            for original, copied in (
                (self.plan.problem, config.problem),
                (self.plan.domain, config.domain),
            ):
                if original is not None and not isinstance(copied, type(original)):
                    type(original).register(type(copied))
        if self._end_losses is not None:
            actual = self._compute_record_losses(config, [0, -1])
            if not np.allclose(actual, self._end_losses, 1e-9, 0):
                raise ValueError(REPLAY_ERROR_MESSAGE)
        return config

    def store_losses(self, *, is_pure: bool) -> None:
        """Evaluate a user's loss now, so that `restore_config` can verify the restored problem.

        If the loss is pure, only the first and the last record are evaluated. Otherwise it may
        change later, so `loss` is stored for every record.
        """
        losses = self._compute_record_losses(self.plan, [0, -1] if is_pure else slice(None))
        self._end_losses = losses[[0, -1]]
        self.diverged = self._find_diverged(self.plan)
        if not is_pure:
            self.loss = self._move_sweep_first(losses)

    def __getitem__(self, index: Any) -> Self:
        """Return one member of a sweep."""
        flat_index = np.arange(math.prod(self._shape)).reshape(self._shape)[index]
        if np.ndim(flat_index):
            raise ValueError(f"index must pick one member of a sweep of shape {self._shape}")
        if not self._shape:
            return self
        member = copy.copy(self)
        vars(member).pop("_best_points", None)
        for name in "loss", "diverged", "step_sizes":  # Keep the cached properties.
            if name in vars(self):
                sweep_index = np.unravel_index(flat_index, self._shape)
                vars(member)[name] = vars(self)[name][sweep_index].copy()
        member.plan = self.plan.select_member(flat_index)
        member._shape = ()
        points = validation.make_read_only(self._replay.points[:, [flat_index]])
        member._replay = replace(self._replay, points=points, member=int(flat_index))
        if self._end_losses is not None:
            member._end_losses = self._end_losses[:, [flat_index]]
        return member

    def __repr__(self) -> str:
        sweep = f", sweep {self._shape}" if self._shape else ""
        optimizer_name = type(self.plan.optimizer).__name__
        problem_name = type(self.plan.problem).__name__
        return f"<Run of {optimizer_name} on {problem_name}: {self.plan.steps} steps{sweep}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "plan"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._replay.points.flags.writeable = False

    @cached_property
    def _best_points(self) -> Array:
        config = self.restore_config()
        points = find_best_fixed_points(config)
        if len(points) == 1:
            return np.asarray(points[0])
        _, seed_indices = config.seeds
        return np.asarray(points[seed_indices].reshape(*config.shape, -1))

    def _find_diverged(self, config: RunConfig | None = None) -> Array:
        ends = self._replay.points[[0, -1]]
        threshold = _DIVERGENCE_FACTOR * max(1, np.abs(ends[0]).max())
        is_far = np.abs(ends[1]).max(axis=1) > threshold
        if is_far.any():
            config = config or self.restore_config()
            k = np.full(2, config.steps)
            first_loss, last_loss = _compute_losses(
                config, ends, k, per_round=config.problem.online
            )
            is_far &= (last_loss > first_loss) | np.isinf(last_loss)
        has_overflowed = np.isnan(ends[1, :, 0])
        diverged: Array = (is_far | has_overflowed).reshape(self._shape)[()]
        return diverged

    def _compute_record_losses(self, config: RunConfig, records: Any = slice(None)) -> Array:
        points, k = self._replay.points[records], self._replay.k[records]
        return _compute_losses(config, points, k + 1, per_round=config.problem.online)

    def _move_sweep_first(self, array: Array) -> Array:
        """Reshape (records, members, ...) to (sweep..., records, ...)."""
        return array.swapaxes(0, 1).reshape(*self._shape, len(array), *array.shape[2:])


def _compute_losses(config: RunConfig, w: Array, k: Array, *, per_round: bool) -> Array:
    """Evaluate f, or f_k if `per_round`, on points shaped (len(k) or 1, members or 1, d).

    The result is inf where the loss is not finite. The points are evaluated in blocks, to limit
    the size of the problem's temporary arrays.
    """
    member_count = w.shape[1]
    if per_round and len(config.seeds[0]) > 1:
        member_count = max(member_count, config.size)
    w = np.broadcast_to(w, (len(k), member_count, config.dim))
    losses = np.empty(w.shape[:2])
    is_full_loss = not per_round or config.sample_draws(k[:1]) is None
    floats_per_point = max(config.dim, config.problem.estimate_workspace(is_full_loss))
    block_size = max(1, CHUNK_FLOAT_COUNT // floats_per_point)
    row_count = max(1, block_size // member_count)
    for first_row in range(0, len(k), row_count):
        rows = slice(first_row, first_row + row_count)
        draws = None if is_full_loss else config.sample_draws(k[rows])
        for first_column in range(0, member_count, block_size):
            columns = slice(first_column, first_column + block_size)
            draw = draws if draws is None or draws.shape[1] == 1 else draws[:, columns]
            points = w[rows, columns]
            values = config.problem.value(points, draw)
            if np.shape(values) != points.shape[:-1]:
                raise ValueError(
                    f"{type(config.problem).__name__}.value must return a loss for each point of a "
                    f"stack, but returned the shape {np.shape(values)} for {points.shape}. Reduce "
                    "over axis=-1 only, or use lu.Objective, whose functions get one point"
                )
            losses[rows, columns] = values
    return np.where(np.isfinite(losses), losses, np.inf)
