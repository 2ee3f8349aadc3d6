"""Each line of each proof equals a closed-form value, and fails on some run."""

from functools import cache
from math import log, sqrt
from typing import NamedTuple

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser
from numpy.testing import assert_allclose

import lecture_utils as lu
from lecture_utils import proofs

BOX, BALL = lu.Box(-1, 1), lu.Ball(1)
PAPER_SETTINGS = {"eps": 0, "bias_correction": False, "schedule": "inverse_sqrt"}
ADAM = lu.Adam(0.5, beta1=0, beta2=0.1, **PAPER_SETTINGS)
AMSGRAD = lu.AMSGrad(0.5, beta1=0, beta2=0.75, **PAPER_SETTINGS)
CONSTANT_GRADIENT = [[7, 24]]
CYCLE = [3, -1, -1]
MATRIX_GRADIENTS = [[[3, 0, 0], [0, 4, 0]], [[0, 0, 4], [0, 3, 0]]]
PROOFS = {name: getattr(proofs, name) for name in proofs.__all__ if name.isupper()}


class Case(NamedTuple):
    run: lu.Run
    u: list[float] | None = None


def run_on_linear_losses(rule, gradients, w0=1, steps=300, domain=BOX, **options):
    return lu.run(rule, lu.LinearLosses(gradients), w0, steps, domain=domain, **options)


def run_on_quadratic(rule, curvatures=(4, 1), noise=0, steps=30):
    return lu.run(rule, lu.Quadratic(curvatures, noise), [1, 2], steps)


def assert_last_sides(run, claims, expected, u=None):
    ledger = lu.check_proof(run, u, claims=claims)
    assert set(ledger) == set(expected)
    for name, line in ledger.items():
        assert_allclose(
            [line.lhs[-1], line.rhs[-1]], expected[name], rtol=1e-12, atol=1e-14, err_msg=name
        )
        MathTextParser("path").parse(f"${line.formula}$")  # The explorer can typeset it.


def test_gradient_descent_sides_match_closed_forms():
    expected = {  # The points are (1, 2), (0.6, 1.8) and (0.36, 1.62), and ρ is 0.9.
        "step": (0, 0),
        "shrink": (sqrt(0.36**2 + 1.62**2), 0.9 * sqrt(3.6)),
        "loss": (2 * 0.36**2 + 1.62**2 / 2, 0.9**4 * 4),
        "speed_limit": (0.9, 1),
        "best_rate": (0.6, 0.9),
    }
    assert_last_sides(run_on_quadratic(lu.SGD(0.1), steps=2), proofs.GRADIENT_DESCENT, expected)
    mean = {"mean_point": (2 * 0.8**2 + 1.9**2 / 2, (4 + 2.34) / 2)}
    assert_last_sides(run_on_quadratic(lu.SGD(0.1), steps=2), proofs.ONLINE_TO_BATCH, mean)


@pytest.mark.parametrize("eps", [0, 1])
def test_adagrad_sides_match_closed_forms(eps):
    # Two equal coordinates, with the gradients 3 and 4. The second step leaves the box.
    A1, A2, eta, u = 3 + eps, 5 + eps, 1.5, 0.5
    w2 = 1 - eta * 3 / A1
    v3 = w2 - eta * 4 / A2
    regret, dual = 2 * (3 * (1 - u) + 4 * (w2 - u)), 2 * (9 / A1 + 16 / A2)
    distance_decrease = 2 * (
        A1 * ((1 - u) ** 2 - (w2 - u) ** 2) + A2 * ((w2 - u) ** 2 - (-1 - u) ** 2)
    )
    initial_term, factor = eps * 2 * (1 - u) ** 2, 4 / (2 * eta) + eta
    expected = {
        "expansion": (2 * A2 * (v3 - u) ** 2,) * 2,
        "angle": (0, 2 * A2 * (-1 - v3) * (u + 1)),
        "projection": (sqrt(2 * A2) * (1 + u), sqrt(2 * A2) * (u - v3)),
        "convexity": (8 * (w2 - u),) * 2,
        "sum": (regret, distance_decrease / (2 * eta) + eta * dual / 2),
        "monotone": (0, 2 / eta),
        "one_round": (2 * 2 * (w2 - u) ** 2, 4 * 2 * 2),
        "term_i": (distance_decrease, initial_term + 4 * 10),
        "lemma": (12 + 32 / A2, 20),
        "term_ii": (dual, 20),
        "regret": (regret, initial_term / (2 * eta) + factor * 10),
        "jensen": (10, sqrt(2 * 50)),
        "rate": (regret, initial_term / (2 * eta) + factor * sqrt(32) * 2),
    }
    run = run_on_linear_losses(lu.AdaGrad(eta, eps=eps), [[3, 3], [4, 4]], [1, 1], 2)
    assert_last_sides(run, proofs.ADAGRAD_IN_FULL, expected, [u, u])


def test_bias_correction_sides_match_closed_forms():
    estimate = (0.25 * 0.75 * 9 + 0.25 * 1) / (7 / 16)
    expected = {
        "weights": (7 / 16, 7 / 16),
        "corrected": (estimate, estimate),
        "not_too_low": (1, estimate),
        "not_too_high": (estimate, 9),
    }
    rule = lu.Adam(beta2=0.75, eps=0.5, eps_root=2)
    assert_last_sides(run_on_linear_losses(rule, [3, 1], steps=2), proofs.BIAS_CORRECTION, expected)


def test_counterexample_sides_match_closed_forms():
    down, up1, up2 = 1.5 / sqrt(8.1), 0.5 / sqrt(2 * 1.71), 0.5 / sqrt(3 * 1.071)
    regret = 2 + down + (down - up1)
    expected = {
        "remembered": (0.9, 0.9),
        "short_down": (down, 1),
        "forgets_once": (1.71, 1.9 * 0.9),
        "forgets_twice": (1.071, 1.2 * 0.9),
        "first_up": (down / sqrt(3.8), up1),
        "second_up": (down / sqrt(3.6), up2),
        "convex_root": (sqrt(8 / 7.4), 1 / sqrt(3.8) + 1 / sqrt(3.6)),
        "up_wins": (1, sqrt(8 / 7.4)),
        "returns": (1, 1),
        "at_least": (2, regret),
        "at_most": (regret, 2 + 4 * sqrt(3)),
    }
    assert_last_sides(run_on_linear_losses(ADAM, CYCLE, steps=4), proofs.COUNTEREXAMPLE, expected)


@pytest.mark.parametrize("beta1", [0, 0.5])
def test_amsgrad_sides_match_closed_forms(beta1):
    # The gradients are 4 and 1, so G is 4 and then 3.25, and A is 2 both times. u is -1.
    eta2, m1 = 0.5 / sqrt(2), (1 - beta1) * 4
    m2 = beta1 * m1 + (1 - beta1)
    w2 = 1 - 0.5 * m1 / 2
    w3 = w2 - eta2 * m2 / 2
    B, M2 = 4 * 2 / (2 * eta2), eta2 * m2**2 / 2
    M, regret = 0.5 * m1**2 / 2 + M2, 8 + w2 + 1
    ratio = (1 - beta1) / sqrt(0.25 * (1 - beta1**2 / 0.75))
    distance_decrease = 2 * (4 - (w2 + 1) ** 2) / 0.5 + 2 * ((w2 + 1) ** 2 - (w3 + 1) ** 2) / eta2
    direction_error = (4 - m1) * 2 + (1 - m2) * (w2 + 1)
    values = {
        "expansion": (2 * (w3 + 1) ** 2,) * 2,
        "projection": (sqrt(2) * (w3 + 1),) * 2,
        "convexity": (w2 + 1,) * 2,
        "sum": (regret, distance_decrease / 2 + M / 2),
        "monotone": (0, 2 / eta2 - 4),
        "term_i": (distance_decrease, 2 * B),
        "direction": (direction_error, 0),
        "newest": (m2, ratio * 2),
        "moves": (M, 0.5 * ratio * (4 + 1 / sqrt(2))),
        "term_ii": (M, 0.5 * ratio * sqrt(1 + log(2)) * sqrt(17)),
        "regret": (regret, (1.5 * B + 1.5 * M) if beta1 else B + M / 2),
        "rate": (regret, 4 * (4 / (2 * 0.5) + 0.5 / sqrt(0.25)) * sqrt(2)),
        "along_m": (m1 * 2 + m2 * (w2 + 1), B + M / 2),
        "regroup": ((1 - beta1) * direction_error,) * 2,
        "short_step": (M2, M2),
        "last_step": (m2 * (w2 + 1), B / 2 + M2),
        "momentum": (direction_error, B / 2 + M),
    }
    run = run_on_linear_losses(AMSGRAD.replace(beta1=beta1), [4, 1], steps=2)
    for claims in proofs.ANY_RULE, proofs.MOMENTUM if beta1 else proofs.AMSGRAD:
        assert_last_sides(run, claims, {claim.name: values[claim.name] for claim in claims})


def test_the_momentum_bound_has_distinct_coefficients_for_b_and_m():
    ledger = lu.check_proof(run_on_linear_losses(AMSGRAD.replace(beta1=0.2), [4, 1], steps=1))
    B, M = 4 * 2 / (2 * 0.5), 0.5 * 0.8**2 / 2 * 16
    assert_allclose(ledger["regret"].rhs, (1.8 * B + 1.2 * M) / 1.6)
    assert_allclose(ledger["momentum"].rhs, 0.2 * (B / 2 + M) / 0.8)


def test_shampoo_sides_match_closed_forms():
    # The sums are diagonal: rows (25, 25), and columns (9, 25, 16). The rank is 2.
    u, eta = np.array([2, 0, 0, 0, 1, 0]), 0.5
    runs = [
        run_on_linear_losses(
            lu.Shampoo(eta, variant=v), MATRIX_GRADIENTS, np.zeros((2, 3)), 2, None
        )
        for v in ("one_sided", "two_sided")
    ]
    one_sided, two_sided = (lu.check_proof(run, u) for run in runs)
    # Both first steps lead to w - u = diag(-2.5, -1.5).
    assert_allclose([one_sided[n].rhs[-1] for n in ("term_i", "term_ii")], [2.5**2 * 10, 20])
    assert_allclose(one_sided["regret"].rhs[-1], (2.5**2 / (2 * eta) + eta) * 10)
    assert_allclose(one_sided["term_ii"].lhs[-1], 3 + 4 + 16 / 5 + 9 / 5)
    trace = 2 * sqrt(5) * (sqrt(3) + sqrt(5) + 2)
    assert_allclose([two_sided[n].rhs[-1] for n in ("term_i", "term_ii")], [8.5 * trace, 4 * trace])
    assert_allclose(two_sided["regret"].rhs[-1], (8.5 / (2 * eta) + 2 * eta) * trace)
    g = np.reshape(MATRIX_GRADIENTS, (2, 6))
    difference = 2 * np.diag(np.kron([5, 5], [3, 5, 4])) - g.T @ g
    assert_allclose(two_sided["lemma"].rhs[-1], np.linalg.eigvalsh(difference)[0])
    for line in *one_sided.values(), *two_sided.values():
        MathTextParser("path").parse(f"${line.formula}$")


def make_faulty_optimizer(cls, transform, **settings):
    """Return an instance of `cls` whose `update` returns `transform(m, A, k)` as its m and A."""

    class Faulty(cls):
        def update(self, state, g, k):
            state, m, A = super().update(state, g, k)
            return state, *transform(m, A, k)

    return Faulty(**settings)


def make_faulty_adagrad(transform):
    return make_faulty_optimizer(lu.AdaGrad, transform, lr=1, eps=0)


# Each of these returns runs that violate an assumption of a proof, or whose optimizer is faulty.
def make_descent_cases():
    runs = (
        run_on_quadratic(lu.SGD(0.6)),
        run_on_quadratic(lu.SGD(0.1), noise=9),
        run_on_quadratic(lu.SGD(0.1), (3, -1)),
    )
    return [Case(run) for run in runs]


def make_online_to_batch_cases():
    return [Case(run_on_quadratic(lu.SGD(0.1), (-1, -1)))]


def make_bias_correction_cases():
    doubled = make_faulty_optimizer(lu.Adam, lambda m, A, k: (m, 2 * A))
    return [Case(run_on_linear_losses(lu.RMSProp(), [1])), Case(run_on_linear_losses(doubled, [1]))]


def make_counterexample_cases():
    halved = make_faulty_optimizer(
        lu.Adam, lambda m, A, k: (m, A / 2), lr=0.5, beta1=0, beta2=0.1, **PAPER_SETTINGS
    )
    rules = halved, ADAM.replace(beta2=0.6), ADAM.replace(lr=9), ADAM.replace(schedule="constant")
    return [Case(run_on_linear_losses(rule, CYCLE, steps=3000)) for rule in rules]


@cache
def make_regret_cases():
    adagrad = lu.AdaGrad(lr=1, eps=0)
    concave = lu.Quadratic([-1])
    faulty_amsgrad = make_faulty_optimizer(
        lu.AMSGrad, lambda m, A, k: (m, A / 9), lr=0.5, beta1=0, beta2=0.5, **PAPER_SETTINGS
    )
    return (
        Case(
            run_on_linear_losses(
                adagrad, CONSTANT_GRADIENT, [0, 0], domain=BALL, projection="euclidean"
            )
        ),
        Case(lu.run(lu.AdaGrad(), concave, [0.1], 9, domain=BOX), u=[-1]),
        Case(lu.run(AMSGRAD, concave, [0.1], 9, domain=BOX), u=[-1]),
        Case(run_on_linear_losses(ADAM, CYCLE, steps=3000)),
        Case(run_on_linear_losses(ADAM.replace(schedule="constant"), CYCLE, steps=3000)),
        Case(run_on_linear_losses(make_faulty_adagrad(lambda m, A, k: (m, 0 * A)), [1])),
        Case(run_on_linear_losses(make_faulty_adagrad(lambda m, A, k: (m, A / 3)), [1, -1])),
        Case(run_on_linear_losses(make_faulty_adagrad(lambda m, A, k: (m, A**2)), [2])),
        Case(run_on_linear_losses(make_faulty_adagrad(lambda m, A, k: (-m, A)), [1])),
        Case(run_on_linear_losses(faulty_amsgrad, [1, -1])),
    )


def make_momentum_cases():
    settings = {"lr": 0.5, "beta1": 0.01, "beta2": 0.1, **PAPER_SETTINGS}
    return [
        *make_regret_cases(),
        Case(run_on_linear_losses(lu.Adam(**settings), CYCLE, steps=3000)),
        Case(
            run_on_linear_losses(
                make_faulty_optimizer(lu.AMSGrad, lambda m, A, k: (m, 0 * A), **settings), [1]
            )
        ),
        Case(
            run_on_linear_losses(
                make_faulty_optimizer(lu.AMSGrad, lambda m, A, k: (-m, A), **settings), [1]
            )
        ),
    ]


def make_default_cases():
    rank_one = [[[1, 0, 0], [0, 0, 0]], [[-1, 0, 0], [0, 0, 0]]]
    muon = lu.Muon(0.5, beta1=0, ns_steps=None)
    return [
        *make_regret_cases(),
        Case(run_on_linear_losses(muon, rank_one, np.zeros((2, 3)), domain=BALL)),
    ]


CASE_FACTORIES = {
    "GRADIENT_DESCENT": make_descent_cases,
    "ONLINE_TO_BATCH": make_online_to_batch_cases,
    "BIAS_CORRECTION": make_bias_correction_cases,
    "COUNTEREXAMPLE": make_counterexample_cases,
    "MOMENTUM": make_momentum_cases,
}

# These are true of any numbers at all, or of any convex domain, so they fail on no run.
ALWAYS_TRUE = {"weights", "convex_root", "short_step"}


@pytest.mark.parametrize("name", PROOFS)
def test_each_line_fails_on_some_run(name):
    make_cases = CASE_FACTORIES.get(name, make_default_cases)
    failed_names = set()
    for case in make_cases():
        ledger = lu.check_proof(case.run, case.u, claims=PROOFS[name])
        failed_names |= {line.name for line in ledger.values() if line.holds is False}
    assert failed_names >= {claim.name for claim in PROOFS[name]} - ALWAYS_TRUE


def test_short_step_fails_if_the_point_moves_further_than_the_step(monkeypatch):
    monkeypatch.setattr(lu.Box, "project_batch", lambda box, v, A: v - 9)
    monkeypatch.setattr(lu.Box, "contains", lambda box, w: True)
    run = run_on_linear_losses(AMSGRAD.replace(beta1=0.5), [1], steps=3, compiled=False)
    assert lu.check_proof(run, claims=proofs.MOMENTUM)["short_step"].holds is False
