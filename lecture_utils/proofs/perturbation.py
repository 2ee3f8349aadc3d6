"""Estimate the rounding error of any claim by evaluating it on perturbed copies of a record."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, override

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.caching import cache_weakly
from lecture_utils.optimizers import Metric
from lecture_utils.optimizers.metric import RANK_TOLERANCE
from lecture_utils.problems import LinearLosses
from lecture_utils.runs.loop import Trajectory

from .record import Chunk, ChunkFunction, Record
from .rounding import (
    EPSILON,
    LOCAL_ERROR,
    SQUARE_UNDERFLOW_ERROR,
    compute_eigenvalue_error,
    compute_projection_error,
    compute_relative_error,
    compute_truncated_direction,
)

_COARSE_GAIN = 2.0**14
_MIN_GROWTH = 8  # A continuous claim changes by at least this much more under the coarse gain.
_COARSE_SAMPLE_COUNT = 2
_MAX_SAMPLE_COUNT = 12
_SAFETY_FACTOR = 4
_DRIFTING_QUANTITIES = "w", "g", "m", "A", "eta"


class ErrorEstimator:
    """Estimates rounding errors on one record. The seeds are fixed, so estimates are repeatable."""

    def __init__(self, record: Record) -> None:
        self._record = record

    @cached_property
    def _shared_records(self) -> list[Record]:
        """The coarse perturbations that every failing claim needs."""
        seeds = range(_COARSE_SAMPLE_COUNT)
        return [PerturbedRecord(self._record, seed, _COARSE_GAIN) for seed in seeds]

    def _get_coarse_record(self, seed: int) -> Record:
        if seed < _COARSE_SAMPLE_COUNT:
            return self._shared_records[seed]
        return PerturbedRecord(self._record, seed, _COARSE_GAIN)

    def estimate_error(
        self, compute_gap: Callable[[Record], Array], gap: Array, excess: Array
    ) -> Array:
        """Return the rounding error of each entry of `gap`, which is `compute_gap(record)`.

        Rounding error grows with the perturbation. A change that is as large under a fine
        perturbation as under a coarse one is a discontinuity, and does not count.

        Args:
            excess: The violation to explain in each entry. Sampling stops once each positive
                entry is explained, or exceeds what the coarse perturbations allow.
        """

        def sample_change(record: Record) -> Array:
            try:
                change = abs(compute_gap(record) - gap)
            except Exception:
                return np.full(gap.shape, np.nan)  # The claim needs the exact record.
            return np.where(np.isfinite(change), change, np.nan)

        is_pending = (excess > 0) & np.isfinite(excess)
        limit = np.zeros(gap.shape)  # The largest fine change that counts as continuous.
        sample_counts = np.zeros(gap.shape, int)
        for seed in range(_MAX_SAMPLE_COUNT):
            if not np.any(is_pending & (sample_counts < _COARSE_SAMPLE_COUNT)):
                break
            change = sample_change(self._get_coarse_record(seed))
            limit = np.fmax(limit, change / _MIN_GROWTH)
            sample_counts += ~np.isnan(change)

        error = np.zeros(gap.shape)
        for seed in range(_MAX_SAMPLE_COUNT):
            if not np.any(is_pending & (error < excess) & (excess <= limit)):
                break
            change = _SAFETY_FACTOR * sample_change(PerturbedRecord(self._record, seed, 1))
            error = np.maximum(error, np.where(change <= limit, change, 0))
        return error


class PerturbedRecord(Record):
    """A record whose numbers are each changed at random by `gain` times their rounding error.

    Each number gets an independent error of a few ulps. Each quantity also gets a relative drift
    that grows with k, for the error that a sum accumulates. It cancels between adjacent steps.

    All of its arrays draw from one generator, so the order in which a claim reads them affects
    the estimate.
    """

    def __init__(self, source: Record, seed: int, gain: float) -> None:
        self.source = source
        self._seed = seed
        self._gain = gain
        self.rule = source.rule
        self.k = source.k
        self.form = source.form
        self._rng = np.random.default_rng(seed)
        drifts = self._rng.uniform(-1, 1, len(_DRIFTING_QUANTITIES))
        self._drifts = dict(zip(_DRIFTING_QUANTITIES, drifts, strict=True))
        self._relative_error = compute_relative_error(source) / _SAFETY_FACTOR
        self.eta = self._add_noise(
            source.eta, self._rng, self._drifts["eta"] * self._relative_error
        )
        # Claims call `plan.problem.value` directly, so the copy of the problem perturbs the losses.
        self.plan = copy.copy(source.plan)
        problem = copy.copy(source.plan.problem)
        vars(problem)["value"] = _make_noisy_loss(source, self._rng, gain)
        object.__setattr__(self.plan, "problem", problem)

    @cached_property
    def u(self) -> Array:
        return self._add_noise(self.source.u, self._rng)

    @override
    def measure(self, function: ChunkFunction) -> Array:
        values = super().measure(function).view(_NoisyArray)
        values.rng = self._rng
        values.amplitude = self._gain * EPSILON
        return values

    @override
    def _replay_chunks(self) -> Iterator[Chunk]:
        rng = np.random.default_rng([self._seed, 1])
        for k, step in self.source.pieces():
            error = self._relative_error[k - 1, None]
            point_drift = self._drifts["w"] * (EPSILON * k[:, None])
            w = self._add_noise(step.w, rng, point_drift)
            v = self._add_noise(step.v, rng, point_drift)
            w_next = self._add_noise(step.w_next, rng, point_drift)
            g = self._add_noise(step.g, rng, self._drifts["g"] * error)
            m = self._add_noise(step.m, rng, self._drifts["m"] * error)
            if not isinstance(self.plan.problem, LinearLosses):
                inherited = _estimate_gradient_error(self.source)[k - 1]
                g += self._gain * inherited * rng.uniform(-1, 1, step.g.shape)
            if not step.A.is_diagonal:
                noise = rng.uniform(-1, 1, step.w.shape)
                w_next += self._gain * compute_projection_error(step) * noise
            A = self._add_metric_noise(step, rng, self._drifts["A"] * error)
            yield k, step._replace(w=w, g=g, m=m, A=A, v=v, w_next=w_next)

    def _add_noise(self, x: Array, rng: np.random.Generator, drift: ScalarOrArray = 0) -> Array:
        """Return x with random errors added. Zeros and signs are exact."""
        noise = rng.uniform(-1, 1, x.shape)
        perturbed = x * (1 + self._gain * (LOCAL_ERROR * noise + drift))
        is_tiny = (abs(x) < SQUARE_UNDERFLOW_ERROR / np.sqrt(EPSILON)) & (x != 0)
        if is_tiny.any():
            tiny = x[is_tiny]
            error = np.hypot(tiny, SQUARE_UNDERFLOW_ERROR) - abs(tiny)
            perturbed[is_tiny] += np.copysign(self._gain * error * noise[is_tiny], tiny)
        return np.asarray(perturbed)

    def _add_metric_noise(self, step: Trajectory, rng: np.random.Generator, drift: Array) -> Metric:
        A = step.A._replace(values=self._add_noise(step.A.values, rng, drift))
        if A.is_diagonal:
            return A

        def add_vector_noise(V: Array) -> Array:
            return np.asarray(V + self._gain * LOCAL_ERROR * rng.uniform(-1, 1, V.shape) * (V != 0))

        # Truncation that drops a fraction of m_k changes what depends on A_k by that fraction.
        dropped = np.linalg.norm(compute_truncated_direction(step), axis=1, keepdims=True)
        fraction = np.fmin(dropped / A.values.max(axis=1, keepdims=True), np.sqrt(RANK_TOLERANCE))
        error = compute_eigenvalue_error(self.source, step.A, with_truncation=False)
        error += fraction * A.values
        return A._replace(
            values=A.values + self._gain * error * rng.random(error.shape),
            vectors=None if A.vectors is None else add_vector_noise(A.vectors),
            factors=tuple((add_vector_noise(U), add_vector_noise(V)) for U, V in A.factors),
        )


class _NoisyArray(np.ndarray[Any, Any]):
    """An array whose sums and exponentials are perturbed too.

    Those can absorb a small operand, as in log(1 + x) or exp(x) - 1, and no perturbation of x
    shows that error.
    """

    rng: np.random.Generator | None
    amplitude: float

    def __array_finalize__(self, source: Any) -> None:
        self.rng = getattr(source, "rng", None)
        self.amplitude = getattr(source, "amplitude", 0)

    @override
    def cumsum(self, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Return the partial sums, each with one ε of relative error for each of its terms."""
        sums = super().cumsum(axis, *args, **kwargs)
        if self.rng is not None and sums.dtype == float:
            values = np.moveaxis(np.asarray(sums), axis or 0, -1)
            values *= 1 + self.amplitude * self.rng.uniform(-1, 1) * np.arange(values.shape[-1])
        return sums

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        is_absorbing = context is not None and context[0] in (np.add, np.subtract, np.exp)
        if is_absorbing and self.rng is not None and array.dtype == float:
            values = np.asarray(array)
            values *= 1 + self.amplitude * self.rng.uniform(-2, 2, values.shape)
        return array[()] if return_scalar else super().__array_wrap__(array, context, False)


@cache_weakly
def _estimate_gradient_error(t: Record) -> Array:
    """Return the change in each entry of g_k if w_k is rounded differently, or 0 at a kink."""
    rng = np.random.default_rng(0)

    def estimate_error(k: Array, step: Trajectory) -> Array:
        draws = t.plan.sample_draws(k)
        draw = None if draws is None else draws[:, 0]
        offset = LOCAL_ERROR * step.w * rng.choice([-1, 1], step.w.shape)
        fine = abs(t.plan.problem.gradient(step.w + offset, draw) - step.g)
        coarse = abs(t.plan.problem.gradient(step.w + _COARSE_GAIN * offset, draw) - step.g)
        return np.where(fine <= coarse / _MIN_GROWTH, fine, 0)

    return t.measure(estimate_error)


@cache_weakly
def _estimate_loss_resolution(t: Record) -> float:
    """Return the smallest change of the loss, if it is constant over a step with nonzero slope.

    Cancellation does that, as in log(cosh(w)) near 0, and adjacent points then show no noise.
    """
    changes = abs(np.diff(t.loss))
    has_slope = t.measure(lambda k, step: np.vecdot(step.g, step.w_next - step.w))[:-1] != 0
    if not np.any(has_slope & (changes == 0)) or not np.any(changes > 0):
        return 0.0
    smallest = changes[changes > 0].min()
    return float(smallest) if smallest <= LOCAL_ERROR * max(1, abs(t.loss).max()) else 0.0


def _make_noisy_loss(
    t: Record, rng: np.random.Generator, gain: float
) -> Callable[..., ScalarOrArray]:
    """Return the loss function with an error: a few ulps, or its variation at adjacent points."""
    value = t.plan.problem.value

    def compute_value(w: Array, *args: Any, **kwargs: Any) -> ScalarOrArray:
        loss = value(w, *args, **kwargs)
        error: ScalarOrArray = LOCAL_ERROR * np.abs(loss) + _estimate_loss_resolution(t)
        for _ in range(3):  # Cancellation inside the loss shows as noise between these points.
            adjacent = w * (1 + rng.uniform(-LOCAL_ERROR, LOCAL_ERROR, np.shape(w)))
            error = np.fmax(error, np.abs(value(adjacent, *args, **kwargs) - loss))
        return loss + gain * error * rng.uniform(-1, 1, np.shape(loss))

    return compute_value
