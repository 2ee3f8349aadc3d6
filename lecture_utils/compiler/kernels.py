"""Compile a tape into machine code for a sweep of a given size, and cache the result."""

import ctypes
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from llvmlite import binding as llvm

from lecture_utils.tracing.nodes import Node
from lecture_utils.tracing.slots import GRADIENT, WEIGHTS, Slot
from lecture_utils.tracing.tape import Tape

from .costs import count_operations
from .kernel_builder import FUNCTION_NAME, INTEGER_ARGUMENT_COUNT, POINTER_ARGUMENT_COUNT
from .layout import SlotLayout, compute_layouts, find_varying_nodes
from .lowering import emit_kernel
from .threads import call_uninterrupted, count_threads

_LOOP_OPERATION_COUNT = 8  # The operations that count a step and find its draw.
_MAX_CACHED_DIM = 256  # Above this, a block of several vectors exceeds the L1 cache.
_MAX_KERNELS_PER_TAPE = 8
_llvm_lock = threading.Lock()  # LLVM is not thread-safe.


class Kernel(NamedTuple):
    """A compiled loop and the layout of its memory. Sizes are numbers of doubles.

    Attributes:
        lane_count: The number of members in each block.
        constant_slots: For each constant node, its slot, or None if the tape has its value.
        member_size: The size of all slots of one member.
        record_size: The size of its recorded slots: w and the auxiliary outputs.
        scratch_size: The size of each thread's temporary memory.
        operation_count: The approximate number of operations in one member's step.
        eigh_size: The order of the largest matrix that LAPACK decomposes, or 0.
        function: The loop. It takes the fields of `KernelArguments`.
        engine: The owner of the machine code.
    """

    lane_count: int
    layouts: dict[Slot, SlotLayout]
    constant_slots: dict[int, Slot | None]
    member_size: int
    record_size: int
    scratch_size: int
    operation_count: int
    eigh_size: int
    function: Callable[..., None]
    engine: Any


_kernels = weakref.WeakKeyDictionary[Tape, dict[tuple[frozenset[Slot], int], Kernel]]()


def get_kernel(tape: Tape, varying_slots: frozenset[Slot], member_count: int) -> Kernel:
    """Return the kernel for `member_count` members whose initial `varying_slots` differ."""
    kernels = _kernels.setdefault(tape, {})
    kernel = kernels.get((varying_slots, member_count))
    if kernel is None:
        if len(kernels) >= _MAX_KERNELS_PER_TAPE:
            kernels.clear()
        kernel = _build_kernel(tape, varying_slots, member_count)
        kernels[varying_slots, member_count] = kernel
    return kernel


def _build_kernel(tape: Tape, varying_slots: frozenset[Slot], member_count: int) -> Kernel:
    layouts = compute_layouts(tape, varying_slots)
    ordered_layouts = tuple(layouts.values())
    lane_count = _choose_lane_count(tape, ordered_layouts, member_count)
    function, scratch_size, engine = call_uninterrupted(
        lambda: compile_kernel(tuple(tape.nodes), ordered_layouts, lane_count)
    )
    return Kernel(
        lane_count=lane_count,
        layouts=layouts,
        constant_slots={
            index: None if index in tape.constants else node.params
            for index, node in enumerate(tape.nodes)
            if node.op == "constant"
        },
        member_size=ordered_layouts[-1].span.stop,
        record_size=max(layout.span.stop for layout in ordered_layouts if layout.is_recorded),
        scratch_size=scratch_size,
        operation_count=sum(count_operations(tape, node) for node in tape.nodes),
        eigh_size=max((node.shape[1] for node in tape.nodes if node.op == "eigh"), default=0),
        function=function,
        engine=engine,
    )


def _choose_lane_count(tape: Tape, layouts: Sequence[SlotLayout], member_count: int) -> int:
    """Return the number of members in each block. With 1, vectors run along an array's axis."""
    dim = tape.nodes[tape.inputs[WEIGHTS]].shape[0]
    is_update_only = GRADIENT in tape.inputs
    if member_count < 3 or (is_update_only and dim > 8):
        return 1
    native_width = _get_native_width()
    varying_nodes = find_varying_nodes(tape.nodes, layouts)
    member_cost = 0
    shared_cost = _LOOP_OPERATION_COUNT
    for index, node in enumerate(tape.nodes):
        cost = count_operations(tape, node) * (8 if node.op in ("sqrt", "divide") else 1)
        if index in varying_nodes:
            member_cost += cost
        elif not node.is_loop_invariant:
            shared_cost += cost

    def count_blocks_per_thread(lane_count: int) -> int:
        return -(-member_count // (lane_count * count_threads()))

    def estimate_time(lane_count: int) -> float:
        # Each block repeats the shared work. The 1 is for the latency of dependent instructions.
        block_cost = shared_cost + member_cost * (lane_count / native_width + 1)
        return count_blocks_per_thread(lane_count) * block_cost

    if dim > _MAX_CACHED_DIM and member_cost > shared_cost:
        padded_count = count_blocks_per_thread(native_width) * native_width
        return 1 if padded_count > 1.5 * count_blocks_per_thread(1) else native_width
    vector_counts = (1, 2, 4, 8, 16) if member_cost < shared_cost and dim < 4 else (1, 2, 4)
    return min((native_width * count for count in vector_counts), key=estimate_time)


@cache
def _get_native_width() -> int:
    """Return the number of doubles in one of the processor's vector registers."""
    return 8 if llvm.get_host_cpu_features().get("avx512f") else 4


@lru_cache(maxsize=128)
def compile_kernel(
    nodes: Sequence[Node], layouts: Sequence[SlotLayout], lane_count: int
) -> tuple[Callable[..., None], int, Any]:
    """Return the `function`, `scratch_size` and `engine` of a `Kernel`.

    Nodes hold no numbers that change from run to run, so different tapes share this cache.
    """
    kernel = emit_kernel(nodes, layouts, lane_count, _get_native_width())
    with _llvm_lock:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        cpu = llvm.get_host_cpu_name()
        features = llvm.get_host_cpu_features().flatten()
        target = llvm.Target.from_default_triple().create_target_machine(cpu, features, jit=True)
        kernel.module.triple = target.triple
        kernel.module.data_layout = str(target.target_data)
        module = llvm.parse_assembly(str(kernel.module))
        # The IR is already vectorized and has its invariants hoisted, so a few passes are enough.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
        engine = llvm.create_mcjit_compiler(module, target)
        engine.finalize_object()
        pointer_types = [ctypes.c_void_p] * POINTER_ARGUMENT_COUNT
        integer_types = [ctypes.c_int64] * INTEGER_ARGUMENT_COUNT
        prototype = ctypes.CFUNCTYPE(None, *pointer_types, *integer_types)
        function = prototype(engine.get_function_address(FUNCTION_NAME))
    return function, kernel.scratch_size, engine
