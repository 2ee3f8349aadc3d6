"""Large problems are evaluated in bounded memory, and oversized input is rejected early."""

import os
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

import lecture_utils as lu

MAX_PEAK_BYTES = 30e6


def measure_peak_bytes(function):
    with threadpool_limits(2):  # Each thread holds one tile.
        tracemalloc.start()
        try:
            function()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize(
    ("model", "is_sparse"),
    [
        (lu.Network, False),
        pytest.param(lu.LeastSquares, True, marks=pytest.mark.exhaustive),
        pytest.param(lu.LeastSquares, False, marks=pytest.mark.exhaustive),
        pytest.param(lu.Logistic, False, marks=pytest.mark.exhaustive),
        pytest.param(lu.Logistic, True, marks=pytest.mark.exhaustive),
        pytest.param(lu.Network, True, marks=pytest.mark.exhaustive),
    ],
)
def test_temporary_memory_is_independent_of_points_times_rows(model, is_sparse):
    rng = np.random.default_rng(0)
    row_count = 20_000
    X = sparse.random_array((row_count, 250 if is_sparse else 4), density=0.02, rng=rng)
    problem = model(X if is_sparse else X.toarray(), np.arange(row_count) % 2, batch_size=10_000)
    w = rng.normal(size=(40 if model is lu.Network else 600, problem.dim))
    for draw in None, problem.draw(1), problem.draw(1, np.arange(len(w))):
        for method in problem.value, problem.gradient:
            assert measure_peak_bytes(lambda f=method, draw=draw: f(w, draw)) < MAX_PEAK_BYTES
    if model is lu.Network:
        assert measure_peak_bytes(lambda: problem.accuracy(w)) < MAX_PEAK_BYTES


def test_a_diagonal_quadratic_takes_linear_memory(compiled):
    dim = 20_000
    curvatures, w0 = np.linspace(1, 2, dim), np.ones(dim)

    def check_run():
        run = lu.run(lu.SGD(0.1), lu.Quadratic(curvatures), w0, 3, compiled=compiled)
        assert_allclose(run.loss[-1], curvatures @ (1 - 0.1 * curvatures) ** 6 / 2, rtol=1e-12)

    check_run()  # The first run imports the compiler.
    assert measure_peak_bytes(check_run) < 50 * 8 * dim


def test_the_comparator_in_a_ball_takes_linear_memory():
    dim = 5000
    run = lu.run(lu.SGD(0.1), lu.Quadratic(np.ones(dim)), np.full(dim, 0.01), 1, domain=lu.Ball(1))
    assert measure_peak_bytes(run.comparator) < 8 * dim**2 / 4
    assert_allclose(run.comparator(), 0, atol=1e-12)


OVERSIZED_EXPRESSIONS = [
    "lu.Network(np.eye(2), [0, 1], hidden=10**9)",
    "lu.Network(sparse.coo_array((2, 10**8)), [0, 1])",
    "lu.Network(np.eye(2), range(10**8))",
    "lu.Logistic(np.eye(2), np.broadcast_to(1, 10**10))",
    "lu.Logistic(np.broadcast_to(1.0, (10**5, 10**5)), [0, 1])",
    "lu.Logistic(sparse.coo_array((10**10, 2)), [0, 1])",
    "lu.LeastSquares([[0] * 10**5] * 10**5, [0])",
    "lu.LeastSquares(np.lib.stride_tricks.sliding_window_view(np.ones(10**6), 10**5), [0])",
    "lu.LeastSquares([[1]], [0]).gradient(np.broadcast_to(1.0, (10**10, 1)))",
    "lu.datasets.standardize(sparse.eye(10**5))",
    "lu.Quadratic(sparse.eye(10**5))",
    "lu.Quadratic(np.zeros((20_000, 20_000), bool))",
    "lu.Quadratic(np.ones(10**6)).H",
    "lu.Quadratic(range(10**30))",
    "lu.LinearLosses([range(10**10)])",
    "lu.SGD(range(10**10))",
    "lu.tune(lu.SGD(), lu.Quadratic(1), 1, 1, [1], seeds=10**8)",
    "lu.tune(lu.SGD(), lu.Quadratic(1), 1, 1, [1], seeds=range(10**30))",
]
MEMORY_LIMIT_SCRIPT = """
import resource, sys
import numpy as np
from scipy import sparse
import lecture_utils as lu

resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for expression in sys.argv[1:]:
    try:
        print(eval(expression))
    except (ValueError, MemoryError) as error:
        print(type(error).__name__, error)
"""


def evaluate_under_memory_limit(*expressions):
    """Return the value or the error of each expression, from a process that is limited to 1 GiB."""
    command = [sys.executable, "-c", MEMORY_LIMIT_SCRIPT, *expressions]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.check_output(command, env=environment, text=True).splitlines()


requires_memory_limit = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")


@requires_memory_limit
def test_oversized_input_is_rejected_before_it_is_allocated():
    for expression, line in zip(
        OVERSIZED_EXPRESSIONS, evaluate_under_memory_limit(*OVERSIZED_EXPRESSIONS), strict=True
    ):
        assert re.match("ValueError (.* the limit is 2 GiB|y must have an entry)", line), expression


@pytest.mark.exhaustive
@requires_memory_limit
def test_large_input_is_evaluated_in_tiles():
    network = "lu.Network(sparse.eye(10**5), np.arange(10**5) % 2, hidden=2)"
    problem = "lu.LeastSquares(np.ones((10**5, 1)), np.ones(10**5))"
    network_loss, last_point = evaluate_under_memory_limit(
        f"(net := {network}).value(np.zeros(net.dim))",
        f"lu.run(lu.SGD(np.linspace(0, 0.5, 2500)), {problem}, [0], 1, compiled=False).w[-1, 1, 0]",
    )
    assert_allclose([float(network_loss), float(last_point)], [np.log(2), 0.5], rtol=1e-12)
