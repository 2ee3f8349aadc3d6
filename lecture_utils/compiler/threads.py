"""Distribute independent work over the processor's cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

_MIN_NANOSECONDS_PER_THREAD = 100_000  # Waking a thread takes about a third of this.


class _ThreadPool(NamedTuple):
    thread_count: int
    executor: ThreadPoolExecutor


def run_in_parallel(function: Callable[[slice], object], size: int, nanoseconds: float) -> None:
    """Call `function` on slices that cover range(size). `nanoseconds` estimates the total time.

    After a KeyboardInterrupt the other threads still finish their slices. So `function` must hold
    a reference to all the memory that it uses, and not only the address.
    """
    max_thread_count, executor = _get_pool(os.getpid())
    useful_thread_count = int(nanoseconds // _MIN_NANOSECONDS_PER_THREAD)
    count = max(1, min(size, max_thread_count, useful_thread_count))
    slices = [slice(size * i // count, size * (i + 1) // count) for i in range(count)]
    futures = [executor.submit(function, part) for part in slices[1:]]
    function(slices[0])
    for future in futures:
        future.result()


def count_threads() -> int:
    """Return the maximum number of threads that `run_in_parallel` uses."""
    return _get_pool(os.getpid()).thread_count


def call_uninterrupted[T](function: Callable[[], T]) -> T:
    """Call `function` in a worker thread, where KeyboardInterrupt is never raised."""
    return _get_pool(os.getpid()).executor.submit(function).result()


def limit_blas_threads() -> Any:
    """Return a context in which BLAS and LAPACK start no threads to compete with this pool's."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


@cache
def _get_threadpool_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _get_pool(process_id: int) -> _ThreadPool:
    """Return this process's pool. `process_id` is the cache key, as a fork inherits no threads."""
    requested_count = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    return _ThreadPool(int(requested_count or os.process_cpu_count() or 1), ThreadPoolExecutor())
