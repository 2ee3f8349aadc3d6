"""Time `lu.run` beside warm float64 Optax under jit(vmap(scan)), and beside torch.optim.

Optax gets the same hand-written gradients as we use, and the better of two ways to unroll its
loop. Each pair must agree before it is timed. Usage: python benchmarks/runs.py [WORD], for the
rows whose name has that word.
"""

import sys
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch

import lecture_utils as lu

jax.config.update("jax_enable_x64", True)

# Each of our rules, with Optax's as a function of (lr, beta1, beta2), and PyTorch's.
RULES = {
    "SGD": (lu.SGD(), lambda lr, b1, b2: optax.sgd(lr), torch.optim.SGD),
    "HeavyBall": (
        lu.HeavyBall(),
        lambda lr, b1, b2: optax.chain(optax.ema(b1, debias=False), optax.sgd(lr)),
        lambda params, lr: torch.optim.SGD(params, lr * 0.1, momentum=0.9),
    ),
    "AdaGrad": (
        lu.AdaGrad(eps=0, eps_root=1e-7),
        lambda lr, b1, b2: optax.adagrad(lr, initial_accumulator_value=0.0),
        partial(torch.optim.Adagrad, initial_accumulator_value=1e-7, eps=0),
    ),
    "RMSProp": (
        lu.RMSProp(beta2=0.999),
        lambda lr, b1, b2: optax.rmsprop(lr, b2, eps_in_sqrt=False),
        partial(torch.optim.RMSprop, alpha=0.999),
    ),
    "Adam": (lu.Adam(), optax.adam, torch.optim.Adam),
    "AMSGrad": (lu.AMSGrad(), optax.amsgrad, partial(torch.optim.Adam, amsgrad=True)),
}
rng = np.random.default_rng(0)


def measure_ratio(run_ours, peers, check=None):
    """Return the peer's best time over ours, and ours in ms, after checking that they agree."""
    peers = peers if isinstance(peers, list) else [peers]
    actual, (expected, *_) = np.asarray(run_ours()), [np.asarray(each()) for each in peers]
    if check:
        check(actual, expected)
    else:
        np.testing.assert_allclose(actual, expected.reshape(actual.shape), rtol=1e-5, atol=1e-6)
    best, deadline, rounds = [np.inf] * (1 + len(peers)), time.perf_counter() + 1, 0
    while rounds < 3 or time.perf_counter() < deadline:
        for i, function in enumerate([run_ours, *peers]):
            start = time.perf_counter()
            jax.block_until_ready(function())
            best[i] = min(best[i], time.perf_counter() - start)
        rounds += 1
    return min(best[1:]) / best[0], 1e3 * best[0]


def make_peer_runs(
    make_optimizer, gradient, w0, steps, settings, *, inputs=None, project=None, path=False
):
    """Return jitted Optax runs. Arrays among `settings` (lr, beta1, beta2, key) are swept."""

    def run_member(unroll, lr, beta1, beta2, key):
        optimizer = make_optimizer(lr, beta1, beta2)

        def take_step(carry, x):
            w, state = carry
            update, state = optimizer.update(gradient(w, x, key), state, w)
            w = w + update if project is None else project(w + update, state)
            return (w, state), w if path else None

        start = jnp.array(w0, float)
        xs = jnp.arange(steps) if inputs is None else inputs
        (w, _), ws = jax.lax.scan(take_step, (start, optimizer.init(start)), xs, unroll=unroll)
        return ws if path else w

    axes = [0 if np.ndim(value) else None for value in settings]
    variants = [
        jax.vmap(partial(run_member, n), axes) if 0 in axes else partial(run_member, n)
        for n in (1, 4)
    ]
    return [partial(jax.jit(variant), *map(jnp.asarray, settings)) for variant in variants]


def make_final_point_run(rule, problem, w0, steps, **options):
    return lambda: lu.run(rule, problem, w0, steps, record_every=steps, **options).w[..., -1, :]


def compute_rosenbrock(w):
    return (1 - w[0]) ** 2 + 100 * (w[1] - w[0] ** 2) ** 2


def compute_rosenbrock_gradient(w, *_):
    height = w[1] - w[0] * w[0]
    return jnp.stack([2 * (w[0] - 1) - 400 * w[0] * height, 200 * height])


def make_small_problem(d):
    """Return Rosenbrock's function if d is 2 and otherwise a quadratic, ours and JAX's."""
    if d == 2:
        return lu.Rosenbrock(), compute_rosenbrock_gradient, [-1.0, 0.5]
    H = np.cov(rng.normal(size=(d, 3 * d)))
    return lu.Quadratic(H), lambda w, *_: jnp.dot(H, w), rng.normal(size=d)


def time_step_sizes(rule, make_optimizer, _, d=2, n=4096, path=False):
    (problem, gradient, w0), lr = make_small_problem(d), np.geomspace(1e-6, 1e-4, n)
    rule = rule.replace(lr=lr)
    run_ours = (
        (lambda: lu.run(rule, problem, w0, 1000).w[:, 1:])
        if path
        else make_final_point_run(rule, problem, w0, 1000)
    )
    return measure_ratio(
        run_ours, make_peer_runs(make_optimizer, gradient, w0, 1000, (lr, 0.9, 0.999, 0), path=path)
    )


def make_cycle_gradient(gradients):
    table = jnp.array(gradients, float).reshape(len(gradients), -1)
    return lambda w, k, _: table[k % len(table)]


def clip_to_box(w, _):
    return jnp.clip(w, -1, 1)


def time_betas(rule, make_optimizer, _, n=2500, steps=20_000):
    names = [name for name in ("beta1", "beta2") if hasattr(rule, name)]
    if not names:
        return None
    grid = dict(zip(["beta1", "beta2"], rng.uniform(0.1, 0.99, (2, n)), strict=True))
    rule = rule.replace(lr=0.01, **{name: grid[name] for name in names})
    return measure_ratio(
        make_final_point_run(rule, lu.LinearLosses([3, -1, -1]), [1], steps, domain=lu.Box(-1, 1)),
        make_peer_runs(
            make_optimizer,
            make_cycle_gradient([3, -1, -1]),
            [1],
            steps,
            (0.01, *grid.values(), 0),
            project=clip_to_box,
        ),
    )


def time_linear_step_sizes(rule, make_optimizer, _):
    lr = np.geomspace(1e-3, 1, 200)
    return measure_ratio(
        make_final_point_run(
            rule.replace(lr=lr), lu.LinearLosses([3, -1, -1]), [1], 30_000, domain=lu.Box(-1, 1)
        ),
        make_peer_runs(
            make_optimizer,
            make_cycle_gradient([3, -1, -1]),
            [1],
            30_000,
            (lr, 0.9, 0.999, 0),
            project=clip_to_box,
        ),
    )


def time_seeds(rule, make_optimizer, _):
    def gradient(w, k, seed):
        uniform = jax.random.uniform(jax.random.fold_in(jax.random.key(seed), k), (1,))
        return jnp.where(uniform < 1 / 3, 3.0, -1.0)

    def assert_same_mean(a, b):  # The two libraries draw different random numbers.
        assert abs(a.mean() - b.mean()) < 5 * np.sqrt((a.var() + b.var()) / a.size)

    problem, members = lu.RandomLinearLosses([3, -1], [1 / 3, 2 / 3]), np.arange(1000)
    return measure_ratio(
        make_final_point_run(
            rule.replace(lr=0.01), problem, [1], 10_000, domain=lu.Box(-1, 1), seed=members
        ),
        make_peer_runs(
            make_optimizer, gradient, [1], 10_000, (0.01, 0.9, 0.999, members), project=clip_to_box
        ),
        assert_same_mean,
    )


def time_long_linear(rule, make_optimizer, _, d=1):
    gradients = [1010] + [-10] * 100 if d == 1 else rng.normal(size=(50, d))
    problem, w0 = lu.LinearLosses(gradients), np.zeros(d)
    return measure_ratio(
        make_final_point_run(rule.replace(lr=1e-4), problem, w0, 5_000_000, domain=lu.Box(-1, 1)),
        make_peer_runs(
            make_optimizer,
            make_cycle_gradient(gradients),
            w0,
            5_000_000,
            (1e-4, 0.9, 0.999, 0),
            project=clip_to_box,
        ),
    )


def time_long_rosenbrock(rule, make_optimizer, _):
    problem, gradient, w0 = make_small_problem(2)
    return measure_ratio(
        make_final_point_run(rule.replace(lr=1e-7), problem, w0, 5_000_000),
        make_peer_runs(make_optimizer, gradient, w0, 5_000_000, (1e-7, 0.9, 0.999, 0)),
    )


def time_on_data(rule, make_optimizer, problem, compute_batch_gradient, X, y, w0, n, steps):
    """Time a sweep of n step sizes. The peer is given our minibatches, so it draws nothing."""
    X, y, lr = jnp.array(X), jnp.array(y), np.geomspace(1e-4, 3e-3, n)
    batches = problem.draw(np.arange(1, steps + 1))

    def gradient(w, rows, _):
        return compute_batch_gradient(w, *((X, y) if batches is None else (X[rows], y[rows])))

    return measure_ratio(
        make_final_point_run(rule.replace(lr=lr), problem, w0, steps),
        make_peer_runs(make_optimizer, gradient, w0, steps, (lr, 0.9, 0.999, 0), inputs=batches),
    )


def time_logistic(rule, make_optimizer, _, rows=2000, d=100, batch=32, n=64):
    X = rng.normal(size=(rows, d))
    y = np.sign(X @ rng.normal(size=d) + 3 * rng.normal(size=rows))

    def compute_batch_gradient(w, X, y):
        return -y / (1 + jnp.exp(y * (X @ w))) @ X / len(y)

    return time_on_data(
        rule,
        make_optimizer,
        lu.Logistic(X, y, batch_size=batch),
        compute_batch_gradient,
        X,
        y,
        np.zeros(d),
        n,
        1000,
    )


def time_network(rule, make_optimizer, _, hidden=16, batch=32, n=16, steps=300):
    net = lu.Network(*lu.datasets.digits(), hidden=hidden, batch_size=batch)

    def compute_batch_gradient(w, X, y):
        first, second = w[: hidden * 65].reshape(hidden, 65), w[hidden * 65 :].reshape(10, -1)
        units = jnp.tanh(first @ X.T)
        scores = second[:, :-1] @ units + second[:, -1:]
        d_scores = (jax.nn.softmax(scores, axis=0) - (y == jnp.arange(10)[:, None])) / len(y)
        d_second = jnp.hstack([d_scores @ units.T, d_scores.sum(axis=1, keepdims=True)])
        d_first = second[:, :-1].T @ d_scores * (1 - units**2) @ X
        return jnp.concatenate([d_first.ravel(), d_second.ravel()])

    return time_on_data(
        rule, make_optimizer, net, compute_batch_gradient, net.X, net.y, net.initial(), n, steps
    )


def time_full_matrix(rule, make_optimizer, _, d=10):
    if type(rule) is not lu.AdaGrad:
        return None

    def make_adagrad(lr, *_):
        def update(g, G, _):
            G = G + jnp.outer(g, g)
            values, vectors = jnp.linalg.eigh(G)
            range_mask = values > 1e-13 * values[-1]
            return -lr * vectors @ jnp.where(
                range_mask, g @ vectors / jnp.sqrt(values + 1e-7), 0
            ), G

        return optax.GradientTransformation(lambda w: jnp.zeros((d, d)), update)

    (problem, gradient, w0), lr = make_small_problem(d), np.geomspace(0.01, 0.1, 128)
    return measure_ratio(
        make_final_point_run(rule.replace(lr=lr, variant="full"), problem, w0, 200),
        make_peer_runs(make_adagrad, gradient, w0, 200, (lr, 0.9, 0.999, 0)),
    )


def time_ball(rule, make_optimizer, _, d=10, n=256):
    if type(rule) is not lu.AdaGrad:
        return None

    def project_to_ball(v, state):
        a = jnp.sqrt(state[0].sum_of_squares + 1e-7)

        def take_newton_step(carry):
            lam = carry[0]
            x = a * v / (a + lam)
            excess = jnp.linalg.norm(x) - 1
            return lam + jnp.maximum(excess, 0) * (x @ x) / jnp.sum(x * x / (a + lam)), excess

        lam, _ = jax.lax.while_loop(lambda carry: carry[1] > 1e-14, take_newton_step, (0.0, 1.0))
        return a * v / (a + lam)

    gradients, lr = rng.normal(size=(50, d)) + 0.5, np.geomspace(0.01, 1, n)
    w0, problem = np.zeros(d), lu.LinearLosses(gradients)
    return measure_ratio(
        make_final_point_run(rule.replace(lr=lr), problem, w0, 1000, domain=lu.Ball(1)),
        make_peer_runs(
            make_optimizer,
            make_cycle_gradient(gradients),
            w0,
            1000,
            (lr, 0.9, 0.999, 0),
            project=project_to_ball,
        ),
    )


def time_short_run(rule, _, make_optimizer):
    def run_peer():
        w = torch.tensor([-1.0, 0.5], dtype=torch.float64, requires_grad=True)
        optimizer = make_optimizer([w], lr=1e-4)
        for _ in range(1000):
            optimizer.zero_grad()
            compute_rosenbrock(w).backward()
            optimizer.step()
        return w.detach().numpy()

    if type(rule) is lu.AMSGrad:
        rule = rule.replace(bias_correction="after_max")
    return measure_ratio(
        make_final_point_run(rule.replace(lr=1e-4), lu.Rosenbrock(), [-1, 0.5], 1000), run_peer
    )


ROWS = [
    ("4,096 step sizes, Rosenbrock", 2, time_step_sizes),
    ("the same, whole paths kept", 3, partial(time_step_sizes, path=True)),
    ("3,000 step sizes, quadratic, d = 7", 2, partial(time_step_sizes, d=7, n=3000)),
    ("2,500 betas, linear losses", 2, time_betas),
    ("1,000 seeds, linear losses", 2, time_seeds),
    ("5 million steps, linear, d = 1", 2, time_long_linear),
    ("5 million steps, linear, d = 20", 2, partial(time_long_linear, d=20)),
    ("5 million steps, Rosenbrock", 2, time_long_rosenbrock),
    ("minibatch logistic, d = 100", 1.5, time_logistic),
    ("minibatch logistic, d = 23, batch 7", 1.5, partial(time_logistic, d=23, batch=7)),
    (
        "full-batch logistic, 300 × 40",
        1.5,
        partial(time_logistic, rows=300, d=40, batch=None, n=48),
    ),
    ("network, 16 step sizes", 1.5, time_network),
    ("full-matrix AdaGrad, d = 10", 1, time_full_matrix),
    ("full-matrix AdaGrad, d = 3", 1, partial(time_full_matrix, d=3)),
    ("ball projection, d = 10", 1, time_ball),
    ("1,000 steps against torch.optim", 100, time_short_run),
    # Nothing was tuned to these shapes.
    ("other: 333 step sizes, quadratic, d = 13", 2, partial(time_step_sizes, d=13, n=333)),
    ("other: 200 step sizes, linear losses", 2, time_linear_step_sizes),
    ("other: 77 betas, 50,000 steps", 2, partial(time_betas, n=77, steps=50_000)),
    ("other: 5 million steps, linear, d = 6", 2, partial(time_long_linear, d=6)),
    (
        "other: logistic, d = 57, batch 50, 21 runs",
        1.5,
        partial(time_logistic, d=57, batch=50, n=21),
    ),
    (
        "other: network, 37 units, batch 20, 9 runs",
        1.5,
        partial(time_network, hidden=37, batch=20, n=9),
    ),
    ("other: full-matrix AdaGrad, d = 6", 1, partial(time_full_matrix, d=6)),
    ("other: ball, d = 29, 50 runs", 1, partial(time_ball, d=29, n=50)),
]

if __name__ == "__main__":
    print("Times faster than the peer (our time in ms). A * marks a ratio below the target.\n")
    print(f"| Work | Target | {' | '.join(RULES)} |\n{'|---' * (len(RULES) + 2)}|")
    for name, target, measure in ROWS:
        if all(word in name for word in sys.argv[1:]):
            results = [measure(*rules) for rules in RULES.values()]
            cells = [
                f"{r[0]:,.1f}{'*' * (r[0] < target)} ({r[1]:.3g})" if r else "" for r in results
            ]
            print(f"| {name} | {target} | {' | '.join(cells)} |", flush=True)
