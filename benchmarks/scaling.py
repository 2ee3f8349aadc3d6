"""Time everything that has no peer, at a usual size and at ten times that."""

import math
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from timeit import repeat

import numpy as np

import lecture_utils as lu
from lecture_utils import views

INTERVAL, LINEAR_LOSSES, NOISY_QUADRATIC = (
    lu.Box(-1, 1),
    lu.LinearLosses([3, -1, -1]),
    lu.Quadratic([4, 1], noise=1),
)


class UncompiledRule(lu.Optimizer):
    """The math module needs plain numbers, so this runs on NumPy."""

    def update(self, G, g, k):
        G = 0.9 * G + 0.1 * g**2
        return G, g, math.sqrt(G[0])


def make_logistic(row_count):
    X = np.random.default_rng(0).normal(size=(row_count, 20))
    return lu.Logistic(X, X[:, 0] > 0)


def make_logging_objective():
    calls = [0]
    return lu.Objective(np.sum, lambda w: calls.append(calls.pop() + 1) or w)


LOGISTIC = {n: make_logistic(20_000 * n) for n in (1, 10)}


def run_rule(rule, steps, problem=LINEAR_LOSSES):
    return lu.run(rule, problem, np.zeros(problem.dim), steps, domain=INTERVAL, record_every=steps)


BENCHMARKS = {
    "Adam, 500,000 steps": lambda n: run_rule(lu.Adam(), 500_000 * n),
    "Adam, 10,000 step sizes × 1,000 steps": lambda n: run_rule(lu.Adam(np.ones(10_000 * n)), 1000),
    "run and `regret`, 500,000 steps": lambda n: run_rule(lu.Adam(), 500_000 * n).regret(),
    "run and `check_proof`, 100,000 steps": lambda n: lu.check_proof(
        run_rule(lu.Adam(), 100_000 * n)
    ),
    "the same, full matrix on a box, 1,000 steps": lambda n: lu.check_proof(
        run_rule(lu.AdaGrad(1, variant="full"), 1000 * n, NOISY_QUADRATIC)
    ),
    "Adam, 100 steps, diagonal quadratic, d = 100,000": lambda n: run_rule(
        lu.Adam(), 100, lu.Quadratic(np.ones(100_000 * n))
    ),
    "8 step sizes, 20 steps and `loss`, 20,000 rows": lambda n: (
        lu.run(lu.Adam(np.ones(8)), LOGISTIC[n], np.zeros(20), 20).loss
    ),
    "your own gradient with a log, 10,000 steps": lambda n: lu.run(
        lu.Adam(), make_logging_objective(), [1], 10_000 * n, record_every=10_000 * n
    ),
    "a rule that cannot be compiled, 10,000 steps": lambda n: run_rule(
        UncompiledRule(), 10_000 * n
    ),
}
STARTUP_SCRIPTS = {
    "`import lecture_utils`": "import lecture_utils",
    "import and first run": "from lecture_utils import *; run(SGD(), Quadratic(1), 1, 999)",
    "import and first explorer": "from lecture_utils.views.lecture1 import *; explore_bowl()",
}


def measure_seconds(function):
    return min(repeat(function, number=1, repeat=3))


def measure_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def time_in_new_process(code):
    return measure_seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True))


def time_interrupt(rule):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    start = time.perf_counter()
    try:
        run_rule(rule, 10**12)
    except KeyboardInterrupt:
        return time.perf_counter() - start - 0.5


os.environ["TQDM_DISABLE"] = "1"
print("| Work | ms | ms at 10× | Peak MB | MB at 10× |\n|---|---|---|---|---|")
for name, function in BENCHMARKS.items():
    sizes = [lambda function=function, n=n: function(n) for n in (1, 10)]
    cells = [f"{1e3 * measure_seconds(size):,.0f}" for size in sizes] + [
        f"{measure_megabytes(s):.1f}" for s in sizes
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)

print("\n| In a new process | s |\n|---|---|")
for name, code in STARTUP_SCRIPTS.items():
    print(f"| {name} | {time_in_new_process(code):.2f} |", flush=True)

explorer, values = views.explore_failure_map(lu.Adam(bias_correction=False)), iter(range(4, 99))
redraw_seconds = measure_seconds(lambda: explorer.set(c=next(values)))
print(f"\nThe 20,000-step map redraws in {redraw_seconds:.2f} s.")
stops = [time_interrupt(rule) for rule in (lu.Adam(), lu.Adam(np.ones(10**5)), UncompiledRule())]
print(f"A run stops at most {max(stops):.2f} s after an interrupt.")
