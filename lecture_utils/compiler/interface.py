"""The interface between a run and the backend that executes its tape."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.tracing.slots import Slot


class InitialValues(NamedTuple):
    """The values of a tape's slots before the first step. An input that is missing starts at 1.

    Attributes:
        shared: The values that are the same for all members, including the named constants.
        varying: The values with a row for each member. They take precedence over `shared`.
    """

    member_count: int
    shared: Mapping[Slot, ScalarOrArray]
    varying: Mapping[Slot, Array]


class DrawTable(NamedTuple):
    """The problem's draws for consecutive steps. After the last row, the steps wrap around.

    Attributes:
        values: A C-contiguous float64 array with the axes step, seed, and those of one draw.
        first_k: The number of the step that reads the first row.
        seed_count: The length of the second axis, or 0 if the tape reads no table.
    """

    values: Array
    first_k: int
    seed_count: int


class RecordBuffer(NamedTuple):
    """Where to copy w and the auxiliary outputs, after each step whose k divides by `interval`.

    Attributes:
        values: A C-contiguous float64 array with the axes record, entry and member. The length of
            the last axis must be a multiple of the backend's `lane_count`.
    """

    values: Array
    interval: int


NO_DRAWS = DrawTable(np.empty(1), first_k=1, seed_count=0)
NO_RECORDS = RecordBuffer(np.empty(1), interval=2**62)


class TapeBackend(Protocol):
    """The slots of all members of a sweep, and a tape that updates them."""

    def read_slot(self, slot: Slot) -> Array:
        """Return a copy of the value of `slot`, with a row for each member."""

    def write_slot(self, slot: Slot, rows: Array) -> None:
        """Set the value of `slot`. `rows` has a row for each member."""

    def take_step(self, k: int, rate: float) -> None:
        """Execute the tape once, as step `k`. The tape must not read a table of draws."""
