"""Repeat a run from its saved configuration, to compute what its result does not store."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lecture_utils.array_types import Array

from .backends import make_loop
from .config import CHUNK_FLOAT_COUNT, RunConfig
from .loop import Trajectory
from .recording import Backend, GuardError, Loop
from .saved_config import SavedConfig

_MAX_CHUNK_LENGTH = 2**15

REPLAY_ERROR_MESSAGE = (
    "this run cannot be replayed: its problem or rule draws random numbers, or reads something "
    "that could not be saved with the run and has changed since. Make it depend only on its "
    "arguments, and run it again"
)


class _Source(NamedTuple):
    """The configuration to execute for a replay.

    Attributes:
        members: The members of `config` that belong to the replayed run.
        is_saved_config: Whether `config` is the entire saved run, not one member selected from it.
    """

    config: RunConfig
    members: slice
    is_saved_config: bool


@dataclass(frozen=True, eq=False)
class Replay:
    """Repeats a run, and raises ValueError if the iterates differ from the recorded ones.

    Attributes:
        k, points: The run's records. The points are shaped (records, members, d).
        member: If the run is one member of the saved sweep, its index.
    """

    saved: SavedConfig
    backend: Backend
    k: Array
    points: Array
    member: int | None = None

    def restore_config(self) -> RunConfig:
        """Return a new configuration, with the code and variables that the run started from."""
        self.saved.check_problem_code()
        config = self.saved.restore()
        return config if self.member is None else config.select_member(self.member)

    def iter_trajectories(self) -> Iterator[tuple[Array, Trajectory]]:
        """Yield the step numbers and the trajectory of those steps, a chunk at a time."""
        source = self._restore_source()
        config = replace(source.config, records_trajectory=True)
        loop = self._make_loop(source._replace(config=config))
        vector_size = config.size * config.dim  # The size of one step's w, g, m or v.
        matrix_size = vector_size * config.dim  # The size of one step's A, if it is full.
        chunk_length = min(loop.get_chunk_size(), CHUNK_FLOAT_COUNT // (4 * vector_size))
        safe_length = 1  # The size of A is unknown until the first step.
        for remaining in config.iter_chunks(chunk_length):
            while len(remaining):
                is_small = matrix_size * len(remaining) < CHUNK_FLOAT_COUNT
                k, remaining = np.split(remaining, [len(remaining) if is_small else safe_length])
                trajectory = loop.record_trajectory(k).select_entries(np.s_[:, source.members])
                self._check_iterates(k, trajectory.w_next, config)
                metric_size = vector_size if trajectory.A.is_diagonal else matrix_size
                safe_length = max(1, CHUNK_FLOAT_COUNT // metric_size)
                yield k, trajectory

    def iter_points(self, config: RunConfig) -> Iterator[tuple[Array, Array]]:
        """Yield chunks of k with the w_k, from the records if they are complete."""
        if len(self.k) > config.steps:
            for k in config.iter_chunks(_get_chunk_length(config)):
                yield k, self.points[k[0] - 1 : k[-1]]
        else:
            yield from self._replay_points(self._restore_source())

    def find_records(self, k: Array) -> tuple[Array, Array]:
        """Return the indices of the records that the steps `k` lead to, and of those steps in k."""
        records = np.arange(*np.searchsorted(self.k, [k[0], k[-1] + 1]))
        return records, self.k[records] - k[0]

    def _restore_source(self) -> _Source:
        if self.member is None or self._is_reproducible_alone:
            return _Source(self.restore_config(), slice(None), is_saved_config=self.member is None)
        members = slice(self.member, self.member + 1)
        return _Source(self.saved.restore(), members, is_saved_config=True)

    @cached_property
    def _is_reproducible_alone(self) -> bool:
        """Whether this member gives its recorded iterates without the rest of its sweep.

        BLAS rounds one point and a stack differently, and a chaotic run magnifies the difference.
        """
        try:
            source = _Source(self.restore_config(), slice(None), is_saved_config=False)
            for _ in self._replay_points(source):
                pass
        except (ValueError, GuardError):  # Any other cause raises again in the entire sweep.
            return False
        return True

    def _make_loop(self, source: _Source) -> Loop:
        # The JIT's cache is keyed by a snapshot. After a patch, the run's own would misdescribe
        # the code that is traced now, so `make_loop` must take a new one.
        can_reuse_snapshot = (
            self.backend is not Backend.NUMPY
            and source.is_saved_config
            and self.saved.has_current_patches()
        )
        return make_loop(source.config, self.saved if can_reuse_snapshot else None, self.backend)

    def _replay_points(self, source: _Source) -> Iterator[tuple[Array, Array]]:
        config = source.config
        loop = self._make_loop(source)
        for k in config.iter_chunks(min(_get_chunk_length(config), loop.get_chunk_size())):
            buffer = loop.allocate_records(len(k) + 1)
            points = buffer[..., : config.size].transpose(0, 2, 1)
            points[0] = loop.w
            loop.take_steps(k, 1, buffer[1:])
            self._check_iterates(k, points[1:, source.members], config)
            yield k, points[:-1, source.members]

    def _check_iterates(self, k: Array, w_next: Array, config: RunConfig) -> None:
        records, steps = self.find_records(k)
        if not is_close(w_next[steps], self.points[records], config.w0):
            raise ValueError(REPLAY_ERROR_MESSAGE)


def is_close(actual: Array, recorded: Array, w0: Array) -> bool:
    """Return True if points agree up to rounding. A NaN point agrees with any that overflowed."""
    if np.array_equal(actual, recorded):
        return True
    tolerance = 1e-9 * np.abs(recorded) + 1e-12 * np.abs(w0).max()
    is_within_tolerance = np.abs(actual - recorded) <= tolerance
    both_overflowed = np.isnan(recorded[..., 0]) & ~np.isfinite(actual).all(axis=-1)
    return bool(np.all(is_within_tolerance.all(axis=-1) | both_overflowed))


def _get_chunk_length(config: RunConfig) -> int:
    return min(_MAX_CHUNK_LENGTH, CHUNK_FLOAT_COUNT // (config.size * config.dim))
