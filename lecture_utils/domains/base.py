"""The base class of the domains."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.optimizers import Metric


class Domain(ABC):
    """A closed convex set, with an exact projection in any A-norm."""

    dim: int | None = None  # None if the set exists in every dimension.

    def project(self, v: ArrayLike, A: ArrayLike | None = None) -> Array:
        """Return the point x of the set that minimises (x - v)ᵀ A (x - v).

        Args:
            v: The point to project.
            A: A positive semidefinite matrix, a vector for a diagonal one, or None for the
                Euclidean projection. If A is singular, ties go to the x nearest to v.
        """
        v = validation.check_vector("v", v, self.dim)
        A = validation.check_symmetric("A", 1.0 if A is None else A)
        if A.shape not in ((1,), v.shape, v.shape * 2):
            raise ValueError(f"A must have shape {v.shape} or {v.shape * 2}, not {A.shape}")
        metric = Metric(A) if A.ndim == 1 else Metric.from_matrix(A)
        if not metric.values.min() >= 0:
            raise ValueError("A must be positive semidefinite, but has a negative eigenvalue")
        with np.errstate(all="ignore"):
            return np.asarray(self.project_batch(v[None], metric.select_entries(None))[0])

    def contains(self, w: Array) -> bool:
        """Return True if `w` is in the set, up to rounding."""
        return bool(np.abs(self.project(w) - w).max() <= 1e-12 * np.abs(w).max())

    @abstractmethod
    def project_batch(self, v: Array, A: Metric) -> Array:
        """Project each row of `v` in the `A`-norm, without validating the arguments."""

    @abstractmethod
    def diameter(self, dim: int, norm: float = 2) -> float:
        """Return D, or D∞ for `norm=np.inf`."""

    @abstractmethod
    def minimize_linear(self, slope: Array) -> Array:
        """Return a point u of the set that minimises ⟨slope, u⟩, for each row of `slope`."""
