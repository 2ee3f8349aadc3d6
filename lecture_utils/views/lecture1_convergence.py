"""Whether and how a run of lecture 1 converges on a quadratic, in words."""

from typing import NamedTuple

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.runs import Run

from .explorers.phrases import format_count, format_value

_TARGET_RELATIVE_LOSS = 1e-6
_ROUNDING_TOLERANCE = 1e-12  # Relative, for eigenvalues and for the start's components.
_MIN_VISIBLE_DISTANCE = 1e-3  # Less than a pixel of the plane.
_MAX_DESCRIBED_DISTANCE = 1e9  # Far beyond this, rounding errors look like changes of side.


class Convergence(NamedTuple):
    """A verb phrase for a run's outcome, and whether the run tends to the minimum."""

    phrase: str
    converges: bool


def classify_convergence(
    result: Run, H: Array, start: Array, lr: float, beta1: float = 0
) -> Convergence:
    """Return the outcome of `HeavyBall(lr, beta1=beta1)` on ½ wᵀ H w, from `start`.

    The spectral radius decides it, over the eigenvectors of `H` along which `start` has a
    component. The losses of `result` give the step after which a converging run's loss stays
    below 10⁻⁶ of its initial value. For a preconditioned run, pass `H` and `start` in z = J⁻¹w.
    """
    if not start.any():
        return Convergence("needs no step", converges=True)
    eigenvalues, eigenvectors = np.linalg.eigh(H)
    radii = _compute_spectral_radii(eigenvalues, lr, beta1)
    has_component = np.abs(start @ eigenvectors) > _ROUNDING_TOLERANCE * np.abs(start).max()
    radius = radii[has_component].max()
    loss = result.loss
    # Rounding errors can add an unstable component that `start` does not have.
    has_rounding_diverged = radii.max() > 1 + _ROUNDING_TOLERANCE and loss[-1] > loss[0]
    if radius > 1 + _ROUNDING_TOLERANCE or has_rounding_diverged:
        return Convergence("diverges", converges=False)
    if radius >= 1 - _ROUNDING_TOLERANCE:
        return Convergence("never converges", converges=False)
    step_count = int(np.flatnonzero(loss >= _TARGET_RELATIVE_LOSS * loss[0])[-1]) + 1
    if step_count == len(loss):
        return Convergence(f"needs over {result.plan.steps:,} steps", converges=True)
    return Convergence(f"needs {format_count(step_count, 'step')}", converges=True)


def _compute_spectral_radii(eigenvalues: Array, lr: float, beta1: float) -> Array:
    """Return, for each eigenvalue λ, the largest |z| with z² - (1 + β₁ - η(1 - β₁)λ) z + β₁ = 0."""
    half_trace = np.abs(1 + beta1 - lr * (1 - beta1) * eigenvalues) / 2
    real_radii = half_trace + np.sqrt(np.maximum(half_trace**2 - beta1, 0))
    return np.asarray(np.maximum(real_radii, beta1**0.5))  # Complex roots have the modulus √β₁.


def describe_valley_path(subject: str, H: Array, w: Array) -> str:
    """Return sentences on how the iterates `w` move across and along the valley of ½ wᵀ H w."""
    if not w[0].any():
        return f"{subject.capitalize()} starts at the minimum, and stays there."
    w = w[np.isfinite(w).all(axis=1)]
    last_step, distance = len(w) - 1, format_value(np.hypot(*w[-1]))
    w = w[np.abs(w).max(axis=1) < _MAX_DESCRIBED_DISTANCE]
    (mu, L), eigenvectors = np.linalg.eigh(H)
    if L - mu <= _ROUNDING_TOLERANCE * L:
        radial = w @ w[0] / np.hypot(*w[0])
        overshoot = _describe_overshoot(radial)
        shape = f"On this round bowl, {subject} keeps to a straight line, and {overshoot}."
    else:
        along, across = (w @ eigenvectors).T
        shape = (
            f"Across the valley, {subject} {_describe_zigzag(across)}. "
            f"Along the valley, it {_describe_overshoot(along)}."
        )
    return f"{shape} At step {last_step}, its distance from the minimum is {distance}."


def _find_sign_changes(offsets: Array) -> Array:
    """Return the steps at which `offsets` are visibly on the other side of 0 than before."""
    steps = np.flatnonzero(np.abs(offsets) > _MIN_VISIBLE_DISTANCE)
    is_positive = offsets[steps] > 0
    return steps[1:][is_positive[1:] != is_positive[:-1]]


def _describe_zigzag(offsets: Array) -> str:
    steps = _find_sign_changes(offsets)
    if len(steps) < 2:
        return f"changes side once, at step {steps[0]}" if len(steps) else "does not change side"
    interval = (steps[-1] - steps[0]) / (len(steps) - 1)
    if interval < 1.5:
        return f"zigzags: it changes side {len(steps)} times by step {steps[-1]}"
    return f"swings: it changes side about every {interval:.0f} steps"


def _describe_overshoot(offsets: Array) -> str:
    steps = _find_sign_changes(offsets)
    if not len(steps):
        return "does not overshoot the minimum"
    overshoot = format_value(np.abs(offsets[steps[0] :]).max())
    if np.abs(offsets[steps[-1]]) > np.abs(offsets[steps[0]]):
        return f"overshoots the minimum by a growing distance, first at step {steps[0]}"
    return (
        f"overshoots the minimum {format_count(len(steps), 'time')}, "
        f"first at step {steps[0]} and by up to {overshoot}"
    )
