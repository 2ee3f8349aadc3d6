"""Interrupts, oversized input and long sessions cause no crash and no unbounded memory use."""

import gc
import os
import subprocess
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

import lecture_utils as lu
from lecture_utils.compiler import kernels
from lecture_utils.runs.recording import Backend


def run_script(script):
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    command = [sys.executable, "-c", "import numpy as np, lecture_utils as lu\n" + script]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@pytest.mark.parametrize("total_count", [20, pytest.param(200, marks=pytest.mark.exhaustive)])
def test_result_is_correct_after_interrupted_threaded_sweeps(total_count):
    # The records take 40 MB, which the allocator unmaps when they are freed.
    script = f"""import _thread, random, threading
rates = np.geomspace(1e-4, 1e-2, 256)
rng = random.Random(0)
def run_sweep(steps, dim=2, **options):
    return lu.run(lu.Adam(rates), lu.Quadratic(np.arange(dim) + 1), np.ones(dim), steps, **options)
expected = run_sweep(20, compiled=False).w
interrupt_count = 0
run_sweep(20)
while interrupt_count < {total_count}:
    dim = 2 if interrupt_count % 20 else 3 + interrupt_count // 20  # A new dim needs compiling.
    timer = threading.Timer(rng.uniform(0.001, 0.03), _thread.interrupt_main)
    try:
        timer.start()
        while timer.is_alive():  # Python drops an interrupt that arrives in a finalizer.
            run_sweep(20_000 // dim, dim)
    except KeyboardInterrupt:
        interrupt_count += 1
    np.testing.assert_allclose(run_sweep(20).w, expected, 1e-12)
print(interrupt_count)"""
    assert run_script(script) == [str(total_count)]


OVERSIZED_CALLS = [
    "lu.run(lu.Shampoo(), lu.Quadratic(np.ones(20_000)), np.ones(20_000), 1)",
    "lu.run(lu.Shampoo(), objective, np.ones((20_000, 2)), 1, compiled=False)",
    "lu.run(lu.Shampoo(np.ones(5000)), objective, np.ones((300, 2)), 1)",
    "lu.run(lu.AdaGrad(variant='full'), objective, np.ones(20_000), 1)",
    "lu.run(Outer(), objective, np.ones(20_000), 1)",
    "lu.run(Outer(np.ones(10_000)), objective, np.ones(300), 1)",
    "lu.run(Outer(np.ones(10_000)), objective, np.ones(300), 1, compiled=False)",
    "lu.run(lu.SGD(), objective, [1], 1, seed=range(10**10))",
    "lu.run(lu.SGD(), objective, [1], 1, seed=np.broadcast_to(0, 10**10))",
    "lu.run(lu.SGD(schedule=lambda k: 1), objective, [1], 10**10, record_every=10**10)",
    "lu.run(lu.SGD(), objective, np.broadcast_to(0.0, 10**10), 1)",
    "lu.run(lu.SGD(), objective, [1], 10**10)",
]


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_oversized_input_is_rejected_before_allocation():
    script = f"""import resource
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
objective = lu.Objective(np.sum, lambda w: w)
class Outer(lu.Optimizer):
    def start(self, w):
        return 0
    def update(self, G, g, k):
        return G + np.outer(g, g), g, 1
for call in {OVERSIZED_CALLS}:
    try:
        print(eval(call))
    except ValueError as error:
        print("the limit is 2 GiB" in str(error))"""
    assert run_script(script) == ["True"] * len(OVERSIZED_CALLS)


def test_discarded_data_sets_are_garbage_collected(always_compile):
    def run_on_new_data(row_count):
        X = np.ones((row_count, 100))  # 8 MB
        user_problem = lu.Objective(np.sum, lambda w: X[:3].T @ (X[:3] @ w))
        built_in_problem = lu.LeastSquares(X, X[:, 0], batch_size=8)
        for problem in user_problem, built_in_problem:
            assert not lu.run(lu.SGD(0.001), problem, np.ones(100), 1).why_slow
        return weakref.ref(X), weakref.ref(built_in_problem.X)

    tracemalloc.start()
    references = [run_on_new_data(10_000 + i) for i in range(14)]
    gc.collect()
    retained_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert not any(reference() is not None for pair in references for reference in pair)
    assert retained_bytes < 2**26 + 2**23  # The cache of traces may hold 64 MiB.


def test_runs_share_one_copy_of_unchanged_data_set():
    X = np.ones((10_000, 100))
    problem = lu.Objective(lambda w: np.sum(X @ w), lambda w: X.mean(axis=0))
    tracemalloc.start()
    runs = [lu.run(lu.SGD(), problem, np.ones(100), 1) for _ in range(10)]
    retained_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert retained_bytes < 2 * X.nbytes and runs[0].loss[0] == X.size


def test_long_python_loop_falls_back_to_numpy(always_compile):
    problem = lu.Objective(np.sum, lambda w: w / np.sqrt(sum(w * w)))
    run = lu.run(lu.SGD(1), problem, np.ones(2500), 1)
    assert "over 1,000 operations" in run.why_slow and np.all(run.w[1] == 0.98)


def test_backend_depends_on_step_count_and_not_on_earlier_runs():
    network = lu.Network(*lu.datasets.digits(), batch_size=8)
    backends = []
    for steps in 3, 3000, 3:
        run = lu.run(lu.Adam(), network, network.initial(), steps, record_every=steps)
        assert run.why_slow == ""
        backends.append(run._replay.backend)
    assert backends == [Backend.NUMPY, Backend.STEP, Backend.NUMPY]


def test_compiler_exception_falls_back_to_numpy(monkeypatch, always_compile):
    def raise_error(*arguments):
        raise RecursionError

    monkeypatch.setattr(kernels, "compile_kernel", raise_error)
    run = lu.run(lu.SGD([0.5] * 17), lu.LinearLosses([[1] * 37]), np.zeros(37), 2)
    assert "RecursionError" in run.why_slow and np.all(run.w[:, -1] == -1)


def test_llvmlite_load_error_falls_back_to_numpy():
    script = """import sys
class FailingFinder:
    def find_spec(self, name, *arguments):
        if name == "llvmlite.binding":
            raise OSError("could not load libllvmlite")
sys.meta_path.insert(0, FailingFinder())
run = lu.run(lu.SGD([1, 2]), lu.LinearLosses([1]), [0], 500)
print(run.w[:, -1, 0].tolist(), "could not load libllvmlite" in run.why_slow)"""
    assert run_script(script) == ["[-500.0, -1000.0] True"]
