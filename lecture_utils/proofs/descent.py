"""Lecture 1: gradient descent's rate on a quadratic."""

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.problems import Quadratic

from .claims import Claim, add_conditions
from .record import Record
from .symbols import DESCENT_SYMBOLS


def _get_hessian(t: Record) -> Array:
    assert isinstance(t.plan.problem, Quadratic)
    return t.plan.problem.H


def _compute_extreme_eigenvalues(t: Record) -> tuple[float, float]:
    """Return L and μ, the largest and the smallest eigenvalue of the Hessian."""
    eigenvalues = np.linalg.eigvalsh(_get_hessian(t))
    return eigenvalues[-1], eigenvalues[0]


def _compute_rho(t: Record) -> Array:
    """Return ρ, the contraction factor of each step."""
    L, mu = _compute_extreme_eigenvalues(t)
    return np.asarray(np.maximum(abs(1 - t.eta * L), abs(1 - t.eta * mu)))


def _compute_optimal_rho(t: Record) -> float:
    """Return the smallest ρ over all step sizes."""
    L, mu = _compute_extreme_eigenvalues(t)
    return (L - mu) / (L + mu)


def _compute_step_residual(t: Record) -> Array:
    return np.asarray(abs(t.w_next - t.w + t.eta[:, None] * t.w @ _get_hessian(t)))


def _compute_loss_sides(t: Record) -> tuple[ScalarOrArray, Array]:
    f = t.plan.problem.value
    return f(t.w_next), np.cumprod(_compute_rho(t) ** 2) * f(t.w[0])


GRADIENT_DESCENT = add_conditions(
    {"a Quadratic": lambda t: isinstance(t.plan.problem, Quadratic)},
    [
        Claim(
            "step",
            lambda t: (_compute_step_residual(t), 0),
            r"\Vert w_{k+1} - (I - \eta H) w_k \Vert_\infty = 0",
            symbols=DESCENT_SYMBOLS,
            equality=True,
            terms=lambda t: (t.w, t.eta[:, None] * abs(t.w) @ abs(_get_hessian(t))),
        ),
        Claim(
            "shrink",
            lambda t: (
                np.linalg.norm(t.w_next, axis=1),
                _compute_rho(t) * np.linalg.norm(t.w, axis=1),
            ),
            r"\Vert w_{k+1} \Vert \leq \rho \Vert w_k \Vert",
            symbols=DESCENT_SYMBOLS,
            rests_on=["step"],
            terms=lambda t: [abs(t.w).max(axis=1)],
        ),
        Claim(
            "loss",
            _compute_loss_sides,
            r"f(w_{k+1}) \leq \rho^{2k} f(w_1)",
            symbols=DESCENT_SYMBOLS,
            rests_on=["step"],
        ),
        Claim(
            "speed_limit",
            lambda t: (_compute_rho(t), 1),
            r"\rho \leq 1",
            symbols=DESCENT_SYMBOLS,
        ),
        Claim(
            "best_rate",
            lambda t: (_compute_optimal_rho(t), _compute_rho(t)),
            r"(\kappa - 1) / (\kappa + 1) \leq \rho",
            {"L + μ ≠ 0": lambda t: sum(_compute_extreme_eigenvalues(t)) != 0},
            symbols=DESCENT_SYMBOLS,
            terms=lambda t: [1],
        ),
    ],
)
