"""Check AdamW and Muon against PyTorch and Optax, then time them and Shampoo beside Optax.

Optax has no Shampoo, so that one is written here in JAX. The timing is that of `runs.py`.
"""

from functools import partial

import jax.numpy as jnp
import numpy as np
import optax
import torch
from runs import (
    make_cycle_gradient,
    make_final_point_run,
    make_peer_runs,
    measure_ratio,
    rng,
    time_long_linear,
    time_network,
    time_step_sizes,
)

import lecture_utils as lu


def wrap_by_layer(make_optimizer, shapes):
    """Let an Optax rule see a flat vector as its matrices."""
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def split_layers(w):
        parts = jnp.split(w, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def make_flat_optimizer(lr, *_):
        rule = make_optimizer(lr)

        def update(g, state, w):
            steps, state = rule.update(split_layers(g), state, split_layers(w))
            return jnp.concatenate([step.ravel() for step in steps]), state

        return optax.GradientTransformation(lambda w: rule.init(split_layers(w)), update)

    return make_flat_optimizer


def make_shampoo(lr):
    def compute_inverse_root(total):
        values, vectors = jnp.linalg.eigh(total)
        range_mask = values > 1e-13 * values[-1]
        return vectors * jnp.where(range_mask, (values + 1e-4) ** -0.25, 0) @ vectors.T

    def update(gs, sums, _):
        sums = [(L + g @ g.T, R + g.T @ g) for g, (L, R) in zip(gs, sums, strict=True)]
        steps = [
            compute_inverse_root(L) @ g @ compute_inverse_root(R)
            for g, (L, R) in zip(gs, sums, strict=True)
        ]
        return [-lr * step for step in steps], sums

    return optax.GradientTransformation(lambda ws: [(0 * w @ w.T, 0 * w.T @ w) for w in ws], update)


def make_muon(lr):
    """Return our Muon, built on Optax's momentum and its Newton–Schulz iteration."""
    orthogonalize = partial(
        optax.contrib._muon.orthogonalize_via_newton_schulz,
        ns_coeffs=jnp.array([3.4445, -4.7750, 2.0315]),
        eps=1e-7,
    )
    last = optax.stateless(lambda ms, _: [-lr * orthogonalize(0.05 * m) for m in ms])
    return optax.chain(optax.trace(0.95, nesterov=True), last)


def make_adamw(lr, beta1, beta2):
    return optax.adamw(lr, beta1, beta2, weight_decay=0.01)


def time_on_matrix(rule, make_optimizer, shape, lr=0.01, steps=5000):
    gradients, w0 = rng.normal(size=(50, *shape)), np.zeros(shape).ravel()
    return measure_ratio(
        make_final_point_run(rule.replace(lr=lr), lu.LinearLosses(gradients), w0, steps),
        make_peer_runs(
            wrap_by_layer(make_optimizer, [shape]),
            make_cycle_gradient(gradients),
            w0,
            steps,
            (lr, 0.9, 0.999, 0),
        ),
    )


def time_on_network(rule, make_optimizer, hidden, n, steps=40):
    layered = wrap_by_layer(make_optimizer, [(hidden, 65), (10, hidden + 1)])
    return time_network(rule, layered, None, hidden=hidden, batch=128, n=n, steps=steps)


def iter_differences(shape):
    """Yield how far 30 steps of each peer end from ours, as a share of the distance moved."""
    gradients, w0 = rng.normal(size=(30, *shape)), rng.normal(size=shape)
    factor = max(1, shape[0] / shape[1]) ** 0.5

    def run_in_torch(make_optimizer):
        w = torch.tensor(w0, requires_grad=True)
        optimizer = make_optimizer([w], lr=0.02)
        for g in gradients:
            w.grad = torch.tensor(g)
            optimizer.step()
        return w.detach().numpy()

    def run_in_optax(rule, transform=np.asarray):
        w = transform(w0)
        state = rule.init(w)
        for g in gradients:
            step, state = rule.update(transform(g), state, w)
            w = w + step
        return transform(w)

    scaled = lu.Muon(0.02 * factor)
    for name, rule, expected in [
        ("AdamW, PyTorch", lu.AdamW(0.02), run_in_torch(torch.optim.AdamW)),
        ("AdamW, Optax", lu.AdamW(0.02, weight_decay=1e-4), run_in_optax(optax.adamw(0.02))),
        (
            "Muon, PyTorch",
            scaled.replace(weight_decay=0.1 / factor),
            run_in_torch(torch.optim.Muon),
        ),
        ("Muon, Optax", scaled, run_in_optax(optax.contrib.muon(0.02), np.transpose)),
        (
            "Muon without Nesterov, Optax",
            scaled.replace(nesterov=False),
            run_in_optax(optax.contrib.muon(0.02, nesterov=False), np.transpose),
        ),
    ]:
        actual = lu.run(rule, lu.LinearLosses(gradients), w0, 30).w[-1].reshape(shape)
        yield name, np.linalg.norm(actual - expected) / np.linalg.norm(actual - w0)


ADAMW, LRS = (lu.AdamW(), make_adamw, None), np.geomspace(1e-3, 1, 64)
ROWS = [
    ("AdamW, 4,096 step sizes, Rosenbrock", partial(time_step_sizes, *ADAMW)),
    ("AdamW, 5 million steps, linear, d = 20", partial(time_long_linear, *ADAMW, d=20)),
    ("AdamW, network, 16 step sizes", partial(time_network, *ADAMW)),
]
for name, *pair in (
    ("Shampoo", lu.Shampoo(eps_root=1e-4), make_shampoo),
    ("Muon", lu.Muon(), make_muon),
):
    ROWS += [
        (f"{name}, 3 × 4, one run", partial(time_on_matrix, *pair, (3, 4))),
        (f"{name}, 11 × 7, one run", partial(time_on_matrix, *pair, (11, 7))),
        (f"{name}, 3 × 4, 64 step sizes", partial(time_on_matrix, *pair, (3, 4), LRS, 1000)),
        (f"{name}, 11 × 7, 64 step sizes", partial(time_on_matrix, *pair, (11, 7), LRS, 1000)),
        (f"{name}, network, 8 step sizes", partial(time_on_network, *pair, 16, 8)),
        (f"{name}, network, 37 units, 5 step sizes", partial(time_on_network, *pair, 37, 5)),
        (f"{name}, network, 8 step sizes, 400 steps", partial(time_on_network, *pair, 16, 8, 400)),
    ]

if __name__ == "__main__":
    for shape in (4, 9), (9, 4):
        print(shape, *(f"{name}: {gap:.1e}" for name, gap in iter_differences(shape)), sep="\n  ")
    print("\n| Work | Times faster | Our time, ms |\n|---|---|---|")
    for name, measure in ROWS:
        print("| {} | {:.1f} | {:.3g} |".format(name, *measure()), flush=True)
