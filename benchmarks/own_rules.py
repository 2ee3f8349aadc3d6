"""Time four rules as a user would write them, beside Adam, and measure the CPU's limits."""

from timeit import repeat

import numpy as np

import lecture_utils as lu


class TwoMoments(lu.Optimizer):
    beta1: float = 0.9
    beta2: float = 0.999

    def start(self, w):
        return 0, 0


class Yogi(TwoMoments):
    def update(self, state, g, k):
        m, G = state
        m = self.beta1 * m + (1 - self.beta1) * g
        G = G + (1 - self.beta2) * np.sign(g**2 - G) * g**2
        return (m, G), m, np.sqrt(G) + 1e-8


class Adamax(TwoMoments):
    def update(self, state, g, k):
        m, A = state
        m = self.beta1 * m + (1 - self.beta1) * g
        A = np.maximum(self.beta2 * A, abs(g))
        return (m, A), m / (1 - self.beta1**k), A


class ADOPT(lu.Optimizer):
    beta2: float = 0.999

    def update(self, G, g, k):
        if k == 1:
            return g**2, 0 * g, 0 * g
        A = np.maximum(np.sqrt(G), 1e-6)
        limit = (k - 1) ** 0.25 * A
        return self.beta2 * G + (1 - self.beta2) * g**2, np.clip(g, -limit, limit), A


class Lion(lu.Optimizer):
    beta1: float = 0.9
    beta2: float = 0.99

    def update(self, m, g, k):
        direction = np.sign(self.beta1 * m + (1 - self.beta1) * g)
        return self.beta2 * m + (1 - self.beta2) * g, direction, 1


class RootAndDivision(lu.Optimizer):
    """The least that an adaptive step can do: one root and one division, of the newest w."""

    def update(self, state, g, k, w):
        return state, g, np.sqrt(w)


class Products(lu.Optimizer):
    """A chain of `count` products that starts from the newest w."""

    count: int = 0

    def update(self, state, g, k, w):
        for _ in range(self.count):
            w = w * 0.999
        return state, w, 1


def measure_milliseconds(rule, problem, w0, steps, **options):
    def run_case():
        assert not lu.run(rule, problem, w0, steps, record_every=steps, **options).why_slow

    return 1e3 * min(repeat(run_case, number=1, repeat=6))


LINEAR_LOSSES, INTERVAL, ROSENBROCK = lu.LinearLosses([3, -1, -1]), lu.Box(-1, 1), lu.Rosenbrock()
LRS, BETAS = np.geomspace(1e-6, 1e-4, 4096), np.linspace(0, 0.999, 10_240)
BENCHMARKS = {
    "a million steps, linear": lambda r: measure_milliseconds(
        r(1e-3), LINEAR_LOSSES, [1], 10**6, domain=INTERVAL
    ),
    "a million steps, Rosenbrock": lambda r: measure_milliseconds(
        r(1e-6), ROSENBROCK, [-1, 1], 10**6
    ),
    "4,096 step sizes, Rosenbrock": lambda r: measure_milliseconds(
        r(LRS), ROSENBROCK, [-1, 1], 1000
    ),
    "10,240 betas, 3,000 steps": lambda r: measure_milliseconds(
        r(beta2=BETAS), LINEAR_LOSSES, [1], 3000, domain=INTERVAL
    ),
    "333 step sizes, d = 13": lambda r: measure_milliseconds(
        r(LRS[:333]), lu.Quadratic(np.arange(13)), np.ones(13), 1000
    ),
}
RULES = Yogi, ADOPT, Adamax, Lion

print(f"| Work | Adam, ms | {' | '.join(rule.__name__ for rule in RULES)} |\n{'|---' * 6}|")
for name, run_case in BENCHMARKS.items():
    adam = run_case(lu.Adam)
    print(
        f"| {name} | {adam:.1f} | {' | '.join(f'{run_case(rule) / adam:.2f}' for rule in RULES)} |"
    )

constant_gradient = lu.LinearLosses([-1])
latency = measure_milliseconds(RootAndDivision(), constant_gradient, [1], 10**6)
throughput = (
    measure_milliseconds(RootAndDivision(LRS), constant_gradient, [1], 10_000) * 100 / len(LRS)
)
print(f"\nA root and a division: {latency:.1f} ns in a chain, {throughput:.2f} ns in a sweep.")


def measure_product_nanoseconds(lr, steps):
    """Return the time of one product for one entry, from chains of 4 and of 12 products."""
    short, long = (
        measure_milliseconds(Products(lr, count=count), constant_gradient, [1], steps)
        for count in (4, 12)
    )
    return (long - short) * 1e6 / (8 * steps * np.size(lr))


latency = measure_product_nanoseconds(1e-9, 10**6)
throughput = measure_product_nanoseconds(LRS / 1e4, 10_000)
print(f"A product: {latency:.2f} ns in a chain, {throughput:.3f} ns in a sweep.")
for rule in lu.Adam(), Yogi():
    milliseconds = measure_milliseconds(rule, ROSENBROCK, [-1, 1], 100)
    print(f"{type(rule).__name__} starts a run in {milliseconds:.2f} ms.")
