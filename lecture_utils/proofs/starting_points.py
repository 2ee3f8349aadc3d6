"""Gradient sequences that a uniform random sample never contains, for `refute` to start from."""

import numpy as np

from lecture_utils.array_types import Array

_SCALES = 10.0 ** -np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16])
_GROWTH_RATIOS = 1.05, 1.2, 1.5, 2, 4, 10
_MIN_MAGNITUDE = 1e-100  # Its square is still a normal number at the smallest scale.


def generate_dense_gradients(period: int, dim: int, rng: np.random.Generator) -> Array:
    """Return tiny, growing and shrinking sequences in [-1, 1], shaped (period, count, dim)."""
    k = np.arange(1.0, period + 1)
    growing = [k / period, (k / period) ** 2, *(ratio ** (k - period) for ratio in _GROWTH_RATIOS)]
    growing += [np.where(k > period // 2, 1, floor) for floor in (1e-3, 1e-8)]
    shrinking = [profile[::-1] for profile in growing]
    profiles = np.maximum([*growing, *shrinking], _MIN_MAGNITUDE)
    constant = _SCALES[:, None] * np.ones(period)
    regular = _apply_signs(np.vstack([constant, profiles]), dim, rng)
    # The same profiles at random scales, which differ between the coordinates.
    scaled = _apply_signs(profiles[rng.permutation(len(profiles))[:12]], dim, rng)
    return np.hstack([regular, scaled * rng.choice(_SCALES[1:], scaled.shape[1:])])


def generate_sparse_gradients(period: int, dim: int, rng: np.random.Generator) -> Array:
    """Return sequences in [-1, 1] that are mostly zero, shaped (period, count, dim)."""
    k = np.arange(period)
    spikes = [k == index for index in (0, period // 2, period - 1)]
    periodic = [k % interval == interval - 1 for interval in (2, 5, 20)]
    regular = _apply_signs(np.array([*spikes, *periodic], float), dim, rng)
    shape = period, 2 * len(_SCALES), dim
    is_nonzero = rng.random(shape) < rng.uniform(0, 0.4, (shape[1], 1))
    irregular = is_nonzero * rng.choice([-1, 1], shape) * np.tile(_SCALES, 2)[:, None]
    return np.hstack([regular, irregular])


def _apply_signs(magnitudes: Array, dim: int, rng: np.random.Generator) -> Array:
    """Return each row of `magnitudes` with constant, alternating, reversing and random signs."""
    count, period = magnitudes.shape
    k = np.arange(period)[:, None, None]
    patterns = 1, -1, (-1) ** k, np.where(k < period // 2, -1, 1)
    signs = *patterns, rng.choice([-1, 1], (period, count, dim))
    return np.hstack([magnitudes.T[..., None] * np.ones(dim) * sign for sign in signs])
