"""`Loop`: the NumPy loop with recording. The JIT's loops subclass it."""

from enum import Enum, auto

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.optimizers import Metric, Optimizer

from .config import CHUNK_FLOAT_COUNT, RunConfig, count_records
from .loop import BaseLoop, Trajectory

# Overflow is a valid outcome, which `Run.diverged` reports, so NumPy need not warn about it.
ignore_float_errors = np.errstate(all="ignore")

_MAX_CHUNK_STEP_COUNT = 128


class Backend(Enum):
    """How much of a step is compiled: nothing, the rule's update, or the entire step."""

    NUMPY = auto()
    UPDATE = auto()
    STEP = auto()


class GuardError(ValueError):
    """A compiled loop has reached a value on which its result would differ from NumPy's."""


class Loop(BaseLoop):
    """A loop that takes its steps in chunks and records them. This one can run any code.

    Attributes:
        why_slow: Why the entire step cannot be compiled, or "" if it can.
        may_mask_errors: Whether an error in the rule would look like an overflow.
        member_alignment: The member axis of a record buffer must have a multiple of this length.
    """

    backend = Backend.NUMPY
    may_mask_errors = False
    member_alignment = 1

    def __init__(
        self, config: RunConfig, why_slow: str = "", rules: list[Optimizer] | None = None
    ) -> None:
        super().__init__(config, rules)
        self.why_slow = why_slow

    def allocate_records(self, record_count: int) -> Array:
        """Return a buffer shaped (records, d, members), the layout that is fastest to fill."""
        config = self.config
        padded_size = config.size + -config.size % self.member_alignment
        return np.empty((record_count, config.dim, padded_size))

    def record_points(self, every: int) -> Array:
        """Take all the steps. Return the records, shaped (records, members, d), NaN on overflow."""
        config = self.config
        buffer = self.allocate_records(count_records(config.steps, every))
        buffer[0] = config.w0[:, None]
        for k in config.iter_ranges(self.get_chunk_size()):
            next_record = 1 + (k[0] - 1) // every
            self.take_steps(k, every, buffer[next_record:])
        points = buffer[..., : config.size].transpose(0, 2, 1)
        points[-1] = self.w
        if not np.isfinite(points[-1]).all():
            np.copyto(points, np.nan, where=~np.isfinite(points).all(axis=2, keepdims=True))
        points.flags.writeable = False
        return points

    def get_chunk_size(self) -> int:
        """Return the number of steps to pass to one call of `take_steps`."""
        draws = self.config.sample_draws(np.array([1]))
        floats_per_step = 1 if draws is None else draws.size
        return min(_MAX_CHUNK_STEP_COUNT, CHUNK_FLOAT_COUNT // floats_per_step)

    def take_steps(self, k: Array | range, every: int, out: Array) -> None:
        """Take the steps `k`. After each multiple of `every`, fill the next record of `out`."""
        records = iter(out)
        for step_number, _ in zip(k, self.iter_steps(np.asarray(k)), strict=True):
            if step_number % every == 0:
                next(records)[...] = self.w.T

    @ignore_float_errors
    def record_trajectory(self, k: Array) -> Trajectory:
        """Take the steps `k`, and return all their quantities."""
        w, g, m, A, v, w_next = zip(*self.iter_steps(k), strict=True)
        return Trajectory(
            np.array(w), np.array(g), np.array(m), Metric.stack(A), np.array(v), np.array(w_next)
        )
