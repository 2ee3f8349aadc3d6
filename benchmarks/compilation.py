"""Time a default run, compilation included, beside the same run with compiled=False.

The target is at most twice the time, plus 0.3 s. Each run is the first of a new process. It takes
the fewest steps at which it is compiled, which is the worst case, or else 20.
Usage: python benchmarks/compilation.py [WORD], for the rows whose name has that word.
"""

import os
import subprocess
import sys
import time

import numpy as np

import lecture_utils as lu

os.environ["TQDM_DISABLE"] = "1"
rng = np.random.default_rng(0)


def compute_chain_gradient(w):
    g = np.zeros_like(w)
    for i in range(len(w) - 1):
        g[i] += w[i] - w[i + 1]
        g[i + 1] += w[i + 1] - w[i]
    return g


def compute_series_gradient(w):
    return sum(np.sin(w / n) * np.exp(-w * w / n) for n in range(1, 60))


class Branching(lu.Optimizer):
    def update(self, m, g, k):
        for period in 2, 3, 5, 7, 11:
            m = 0.9 * m + np.tanh(g) if k % period else 0.5 * m
        return m, m, 1


class Logarithmic(lu.Optimizer):
    def update(self, G, g, k):
        G = G + abs(g) ** 1.3
        return G, g, 1 + np.log(1 + G)


def make_objective(gradient, dim):
    return lu.Objective(np.sum, gradient), np.linspace(0, 1, dim)


def make_network(hidden, batch_size):
    network = lu.Network(*lu.datasets.digits(), hidden=hidden, batch_size=batch_size)
    return network, network.initial()


def make_logistic(row_count, dim, batch_size=None):
    X = rng.normal(size=(row_count, dim))
    return lu.Logistic(X, X[:, 0] > 0, batch_size=batch_size), np.zeros(dim)


def make_linear(*shape):
    return lu.LinearLosses(rng.normal(size=(3, *shape))), np.zeros(np.prod(shape))


def make_rates(count):
    return np.geomspace(1e-4, 1e-2, count)


CASES = {
    "Adam, Rosenbrock": lambda: (lu.Adam(), lu.Rosenbrock(), [-1, 1]),
    "the same, 50 step sizes": lambda: (lu.Adam(make_rates(50)), lu.Rosenbrock(), [-1, 1]),
    "a Python loop, d = 10": lambda: (lu.SGD(), *make_objective(compute_chain_gradient, 10)),
    "a Python loop, d = 40": lambda: (lu.SGD(), *make_objective(compute_chain_gradient, 40)),
    "a Python loop, d = 100": lambda: (lu.SGD(), *make_objective(compute_chain_gradient, 100)),
    "built-in sum, d = 2,000": lambda: (lu.SGD(), *make_objective(lambda w: w / sum(w), 2000)),
    "a series of 59 terms": lambda: (lu.SGD(), *make_objective(compute_series_gradient, 3)),
    "32 branches": lambda: (Branching(), *make_linear(3)),
    "32 branches, 70 step sizes": lambda: (Branching(make_rates(70)), *make_linear(3)),
    "powers and logarithms, d = 100,000": lambda: (Logarithmic(), *make_linear(10**5)),
    "Adam, d = 3 million": lambda: (lu.Adam(), *make_linear(3 * 10**6)),
    "Adam, logistic, 600 × 100": lambda: (lu.Adam(), *make_logistic(600, 100)),
    "Adam, logistic, 20,000 × 200, batch 16": lambda: (lu.Adam(), *make_logistic(20_000, 200, 16)),
    "full-matrix AdaGrad, d = 11": lambda: (lu.AdaGrad(variant="full"), *make_linear(11)),
    "full-matrix AdaGrad, d = 300": lambda: (lu.AdaGrad(variant="full"), *make_linear(300)),
    "Adam, network": lambda: (lu.Adam(), *make_network(16, 32)),
    "Adam, network, 16 step sizes": lambda: (lu.Adam(make_rates(16)), *make_network(16, 32)),
    "Shampoo, network": lambda: (lu.Shampoo(), *make_network(16, 128)),
    "Shampoo, network, 8 step sizes": lambda: (lu.Shampoo(make_rates(8)), *make_network(16, 128)),
    "Muon, network, 5 step sizes": lambda: (lu.Muon(make_rates(5)), *make_network(37, 128)),
    "Muon, 3 × 4": lambda: (lu.Muon(), *make_linear(3, 4)),
    "Muon, 60 × 90": lambda: (lu.Muon(), *make_linear(60, 90)),
    "Muon, 400 × 400": lambda: (lu.Muon(), *make_linear(400, 400)),
}


def find_worst_step_count(name):
    from lecture_utils.compiler import costs

    tapes, repays_compilation = [], costs.should_compile
    costs.should_compile = lambda tape, size, steps: tapes.append((tape, size))
    lu.run(*CASES[name](), 1)
    costs.should_compile = repays_compilation
    counts = np.unique(np.geomspace(1, 10**5, 200).astype(int)).tolist()
    return next((n for n in counts if tapes and repays_compilation(*tapes[0], n)), 20)


def time_first_run(name, steps, compiled):
    command = [sys.executable, __file__, "--child", name, str(steps), "1" * compiled]
    return min(float(subprocess.check_output(command)) for _ in range(2))


if sys.argv[1:2] == ["--child"]:
    arguments, steps = CASES[sys.argv[2]](), int(sys.argv[3])
    start = time.perf_counter()
    lu.run(*arguments, steps, record_every=steps, compiled=bool(sys.argv[4]))
    print(time.perf_counter() - start)
else:
    print("| Work | Steps | Default, s | NumPy, s | Limit, s |\n|---|---|---|---|---|")
    for name in CASES:
        if all(word in name for word in sys.argv[1:]):
            steps = find_worst_step_count(name)
            default, plain = (time_first_run(name, steps, c) for c in (True, False))
            limit = 2 * plain + 0.3
            cells = f"{steps:,}", f"{default:.2f}{'*' * (default > limit)}", f"{plain:.3f}"
            print(f"| {name} | {' | '.join(cells)} | {limit:.2f} |", flush=True)
