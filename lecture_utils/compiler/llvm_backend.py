"""Execute a tape as machine code, for all members of a sweep."""

from contextlib import nullcontext
from typing import Any, override

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.tracing.slots import Slot
from lecture_utils.tracing.tape import Tape

from .interface import NO_DRAWS, NO_RECORDS, DrawTable, InitialValues, RecordBuffer, TapeBackend
from .threads import limit_blas_threads, run_in_parallel

try:
    from .kernels import get_kernel
except Exception as error:  # A shared library that cannot be loaded raises OSError.
    UNAVAILABLE_REASON = f"llvmlite cannot be imported ({error})"
else:
    UNAVAILABLE_REASON = ""

_MIN_THREADED_EIGH_SIZE = 200  # LAPACK's threads save time only for one member, from this size.


class LLVMBackend(TapeBackend):
    """The backend that compiles its tape. It can also take many steps in one call.

    Attributes:
        lane_count, record_size, operation_count: Those of the `Kernel`.
    """

    def __init__(self, tape: Tape, initial: InitialValues) -> None:
        member_count, shared, varying = initial
        kernel = get_kernel(tape, frozenset(varying), member_count)
        self.lane_count = kernel.lane_count
        self.record_size = kernel.record_size
        self.operation_count = kernel.operation_count
        self._kernel = kernel
        self._member_count = member_count

        # The kernel gets only the addresses, so this list keeps the arrays alive.
        self._constants = [
            _as_doubles(tape.constants[index] if slot is None else shared[slot])
            for index, slot in kernel.constant_slots.items()
        ]
        self._constant_addresses = np.array([x.ctypes.data for x in self._constants], np.uintp)

        member_values = np.ones(kernel.member_size)  # Running powers and VALID start at 1.
        for slot, layout in kernel.layouts.items():
            if slot in shared:
                member_values[layout.span] = getattr(shared[slot], "flat", shared[slot])
        block_count = -(-member_count // self.lane_count)
        memory = _allocate_aligned(block_count * kernel.member_size * self.lane_count)
        self._memory = memory.reshape(block_count, -1, self.lane_count)
        self._memory[...] = member_values[:, None]
        for slot, rows in varying.items():
            self.write_slot(slot, rows)

    @override
    def read_slot(self, slot: Slot) -> Array:
        layout = self._kernel.layouts[slot]
        rows = self._memory[:, layout.span].mT.copy().reshape(-1, *layout.shape)
        return rows[: self._member_count]

    @override
    def write_slot(self, slot: Slot, rows: Array) -> None:
        padding_count = -self._member_count % self.lane_count
        if padding_count:  # The unused lanes of the last block repeat the last member.
            rows = np.concatenate([rows, rows[-1:].repeat(padding_count, axis=0)])
        blocks = rows.reshape(len(self._memory), self.lane_count, -1).mT
        self._memory[:, self._kernel.layouts[slot].span] = blocks

    @override
    def take_step(self, k: int, rate: float) -> None:
        self.take_steps(k, np.array([rate]), NO_DRAWS, NO_RECORDS)

    def take_steps(
        self, first_k: int, rates: Array, draws: DrawTable, records: RecordBuffer
    ) -> None:
        """Take a step for each entry of `rates`. The first has the number `first_k`."""
        kernel = self._kernel
        table, table_first_k, seed_count = draws
        out, record_interval = records
        # The kernel sees the table's first two axes as one axis of rows.
        first_row = (first_k - table_first_k) % len(table) * seed_count
        row_count = len(table) * seed_count

        def run_blocks(blocks: slice) -> None:
            # The arguments are in the order of `KernelArguments`.
            scratch = _allocate_aligned(kernel.scratch_size) if kernel.scratch_size else out
            arrays = self._memory, scratch, self._constant_addresses, table, rates, out
            kernel.function(
                *[array.ctypes.data for array in arrays],
                blocks.start,
                blocks.stop,
                first_k,
                len(rates),
                first_row,
                seed_count,
                row_count,
                record_interval,
                out.shape[-1],
            )

        block_count = len(self._memory)
        nanoseconds_per_operation = max(self._member_count / 50, block_count / 8)
        nanoseconds = len(rates) * kernel.operation_count * nanoseconds_per_operation
        needs_blas_limit = kernel.eigh_size and (
            self._member_count > 1 or kernel.eigh_size < _MIN_THREADED_EIGH_SIZE
        )
        with limit_blas_threads() if needs_blas_limit else nullcontext():
            run_in_parallel(run_blocks, block_count, nanoseconds)

    def read_records(self, records: Array, slot: Slot) -> Array:
        """Return a recorded slot from `RecordBuffer.values`, indexed by record and member."""
        layout = self._kernel.layouts[slot]
        values = records[:, layout.span, : self._member_count].mT
        return values.reshape(len(records), self._member_count, *layout.shape)


def _as_doubles(constant: Any) -> Array:
    """Return a contiguous float64 array. A uint64 keeps its bits, and other dtypes their values."""
    is_uint64 = getattr(constant, "dtype", None) == np.uint64
    return np.ascontiguousarray(constant.view(float) if is_uint64 else constant, float)


def _allocate_aligned(size: int) -> Array:
    """Return `size` doubles that start on a 64-byte cache line, so that no vector spans two."""
    buffer = np.empty(size + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:size]
