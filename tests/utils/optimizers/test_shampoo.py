"""Shampoo and Muon, against their formulas written with an SVD."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lecture_utils as lu

pytestmark = pytest.mark.usefixtures("always_compile")

RULES = [lu.Shampoo(), lu.Shampoo(variant="one_sided"), lu.Muon(), lu.Muon(ns_steps=None)]


def compute_iterates(rule, gradients, **options):
    w0 = np.zeros(np.shape(gradients)[1:])
    run = lu.run(rule, lu.LinearLosses(gradients), w0, len(gradients), **options)
    return run.w.reshape(-1, *w0.shape)


def compute_power_on_range(G, exponent, eps):
    U, values, _ = np.linalg.svd(G)
    in_range = values > 1e-11 * values[0]
    return U[:, in_range] * (values[in_range] + eps) ** exponent @ U[:, in_range].T


@pytest.mark.parametrize("shape", [(3, 5), (4, 2), (1, 1)])
@pytest.mark.parametrize(("beta1", "eps"), [(0, 0), (0.7, 0.3)])
def test_shampoo_matches_svd_formula(shape, beta1, eps, compiled):
    gradients = np.random.default_rng(0).normal(size=(6, *shape))
    m = rows = columns = w_one_sided = w_two_sided = 0
    for g in gradients:
        m = beta1 * m + (1 - beta1) * g
        rows = rows + g @ g.T
        columns = columns + g.T @ g
        w_one_sided -= compute_power_on_range(rows, -1 / 2, eps) @ m
        left = compute_power_on_range(rows, -1 / 4, eps)
        right = compute_power_on_range(columns, -1 / 4, eps)
        w_two_sided -= left @ m @ right
    for variant, expected in ("one_sided", w_one_sided), ("two_sided", w_two_sided):
        rule = lu.Shampoo(1, variant=variant, beta1=beta1, eps_root=eps)
        assert_allclose(
            compute_iterates(rule, gradients, compiled=compiled)[-1], expected, atol=1e-9
        )


@pytest.mark.parametrize(("shape", "variant"), [((1, 4), "scalar"), ((4, 1), "full")])
def test_one_sided_shampoo_on_row_or_column_matches_adagrad(shape, variant):
    gradients = np.random.default_rng(1).normal(size=(9, *shape))
    adagrad = compute_iterates(lu.AdaGrad(1, variant=variant, eps=0), gradients)
    assert_allclose(
        compute_iterates(lu.Shampoo(1, variant="one_sided"), gradients), adagrad, atol=1e-9
    )


@pytest.mark.parametrize("shape", [(3, 5), (4, 2)])
@pytest.mark.parametrize("nesterov", [True, False])
@pytest.mark.parametrize("ns_steps", [None, 5, 2])
def test_muon_changes_only_the_singular_values(shape, nesterov, ns_steps, compiled):
    gradients = np.random.default_rng(2).normal(size=(4, *shape))
    m = w = 0
    for g in gradients:
        m = 0.95 * m + 0.05 * g
        U, s, Vt = np.linalg.svd(0.95 * m + 0.05 * g if nesterov else m, full_matrices=False)
        s = np.ones_like(s) if ns_steps is None else s / (np.linalg.norm(s) + 1e-7)
        for _ in range(ns_steps or 0):
            s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
        w -= U * s @ Vt
    rule = lu.Muon(1, nesterov=nesterov, ns_steps=ns_steps)
    assert_allclose(compute_iterates(rule, gradients, compiled=compiled)[-1], w, atol=1e-9)


@pytest.mark.parametrize("rule", RULES)
def test_zero_and_rank_one_gradients_give_steps_along_their_range(rule, compiled):
    g = np.outer([1, 2, 2], [3, 4])
    w = compute_iterates(rule, [0 * g, g, 0 * g, 2 * g], compiled=compiled)
    assert not w[1].any() and w[-1, 0, 0] < 0
    assert_allclose(w[-1] / w[-1, 0, 0], g / 3, rtol=1e-6)


@pytest.mark.parametrize("rule", RULES)
def test_network_sweep_is_compiled_and_matches_single_run(rule):
    rng = np.random.default_rng(3)
    network = lu.Network(rng.normal(size=(40, 3)), np.arange(40) % 3, hidden=5, batch_size=16)
    sweep = lu.run(rule.replace(lr=[0.01, 0.1]), network, network.initial(), 5)
    single_run = lu.run(rule.replace(lr=0.1), network, network.initial(), 5, compiled=False)
    assert not sweep.why_slow
    assert_allclose(sweep.w[1], single_run.w, atol=1e-6)


@pytest.mark.parametrize("steps", [-1, 2.5, "five"])
def test_invalid_ns_steps_raises(steps):
    with pytest.raises(ValueError, match="ns_steps"):
        lu.Muon(ns_steps=steps)
