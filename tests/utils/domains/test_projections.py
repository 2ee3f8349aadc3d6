"""Projections are feasible and optimal, and break ties by Euclidean distance."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lecture_utils as lu


def generate_case(rng, decades):
    d = rng.integers(1, 7)
    values = 10 ** rng.uniform(-decades, 0, d) * (rng.random(d) < 0.7) * 10 ** rng.uniform(-6, 6)
    vectors = np.linalg.qr(rng.normal(size=(d, d)))[0] if rng.random() < 0.7 else np.eye(d)
    return rng.normal(size=d) * 10 ** rng.uniform(-1, 2), vectors * values @ vectors.T


@pytest.mark.parametrize(
    ("domain", "compute_excess", "minimize_linear"),
    [
        (
            lu.Box(-1, 0.5),
            lambda x: max(-1 - x.min(), x.max() - 0.5),
            lambda slope: np.minimum(-slope, 0.5 * slope).sum(),
        ),
        (
            lu.Ball(0.7),
            lambda x: np.linalg.norm(x) - 0.7,
            lambda slope: -0.7 * np.linalg.norm(slope),
        ),
    ],
    ids=["box", "ball"],
)
def test_projection_is_feasible_and_optimal(domain, compute_excess, minimize_linear):
    """Feasibility and optimality are checked by closed forms, with no method of the domain."""
    rng = np.random.default_rng(0)
    for _ in range(600):
        v, A = generate_case(rng, decades=10)
        assert domain.contains(v) == (compute_excess(v) <= 0)
        for metric, matrix in (A, A), (np.diag(A), np.diag(np.diag(A))), (None, np.eye(len(v))):
            x = domain.project(v, metric)
            slope = matrix @ (x - v)
            assert compute_excess(x) <= 1e-12 * np.abs(x).max()
            assert domain.contains(x)
            assert slope @ x - minimize_linear(slope) <= 1e-11 * matrix.max() * (1 + v @ v)
            assert_allclose(
                slope @ domain.minimize_linear(slope), minimize_linear(slope), rtol=1e-12
            )


def project_by_enumerating_faces(v, R):
    """Return the point of [-1, 1]^d with the least ‖R(x - v)‖, and then the least ‖x - v‖."""
    candidates = []
    for face in itertools.product([-1.0, 0.0, 1.0], repeat=len(v)):
        free = np.array(face) == 0
        x = np.where(free, v, face)
        x[free] += np.linalg.pinv(R[:, free], 1e-10) @ R @ (v - x)
        if np.abs(x).max() <= 1 + 1e-12:
            candidates.append((np.linalg.norm(R @ (x - v)), x))
    min_distance = min(distance for distance, _ in candidates)
    ties = [x for distance, x in candidates if distance <= min_distance + 1e-12]
    return min(ties, key=lambda x: np.linalg.norm(x - v))


@pytest.mark.parametrize("seed", range(4))
def test_singular_metric_on_box_breaks_ties_by_euclidean_distance(seed):
    rng = np.random.default_rng(seed)
    for _ in range(60):
        d = rng.integers(2, 5)
        shape = rng.integers(1, d), d
        # Small integers make the degenerate cases common.
        R = rng.integers(-1, 2, shape).astype(float) if seed % 2 else rng.normal(size=shape)
        v = 2 * rng.normal(size=d)
        assert_allclose(
            lu.Box(-1, 1).project(v, R.T @ R), project_by_enumerating_faces(v, R), atol=1e-8
        )


def project_by_bisection(v, A):
    """Return (A + λI)⁻¹ A v for nonsingular A, with the least λ ≥ 0 that gives a norm ≤ 1."""
    values, vectors = np.linalg.eigh(A)
    low, high = 0, values.max() * np.linalg.norm(v)
    for _ in range(100):
        middle = (low + high) / 2
        x = values / (values + middle) * (v @ vectors)
        low, high = (middle, high) if x @ x > 1 else (low, middle)
    return vectors @ x


def test_singular_metric_on_ball_is_limit_of_nonsingular_metrics():
    rng = np.random.default_rng(0)
    for _ in range(200):
        v, A = generate_case(rng, decades=1)
        regularized = A + 1e-9 * (A.max() or 1) * np.eye(len(v))
        assert_allclose(lu.Ball(1).project(v, A), project_by_bisection(v, regularized), atol=1e-4)


def test_projection_handles_extreme_magnitudes():
    assert_allclose(lu.Ball(1).project([3e200, 4e200]), [0.6, 0.8])
    assert_allclose(lu.Ball(1).project([1.2, 1], [1e-200, 4e-200]), [0.6, 0.8])
    assert_allclose(lu.Box(0, np.inf).project([-1, 5], [[2, 1], [1, 2]]), [0, 4.5])
