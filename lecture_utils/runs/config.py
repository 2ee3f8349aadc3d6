"""`RunConfig`: the validated arguments of a run, which are sufficient to replay it."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.domains import Domain
from lecture_utils.optimizers import Optimizer
from lecture_utils.problems import Problem

CHUNK_FLOAT_COUNT = 2**18  # The size of a temporary array: 2 MiB fits in the CPU cache.


def count_records(steps: int, record_every: int) -> int:
    """Return the number of records: the start, every `record_every`-th step, and the last."""
    return -(-steps // record_every) + 1


@dataclass(frozen=True, eq=False)
class RunConfig:
    """The arguments of `run`. Internally a sweep is a flat list of `size` runs, its members.

    Attributes:
        schedule_values: The precomputed values of a custom schedule, whose code may change later.
        records_trajectory: Whether the loop must output g, m, A and v as well as w.
    """

    optimizer: Optimizer
    problem: Problem
    w0: Array
    steps: int
    domain: Domain | None
    seed: Array
    projection: str
    compiled: bool
    schedule_values: Array | None = None
    records_trajectory: bool = False

    def check_arguments(self) -> None:
        """Raise ValueError for an invalid `projection`, `seed` or `domain`."""
        validation.check_choice("projection", self.projection, ("metric", "euclidean"))
        if self.seed.dtype.kind not in "iu" or not self.seed.size or self.seed.min() < 0:
            raise ValueError(f"seed must be integers, at least 0, not {self.seed}")
        if self.domain is not None:
            if self.domain.dim not in (None, self.dim):
                raise ValueError(f"domain must have {self.dim} coordinates, not {self.domain.dim}")
            if not self.domain.contains(self.w0):
                raise ValueError(f"w0 must lie in the domain {self.domain}, but is {self.w0}")

    @property
    def dim(self) -> int:
        """The number of coordinates."""
        return len(self.w0)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the sweep: () for a single run."""
        arrays = {**self.optimizer.get_swept_params(), "seed": self.seed}
        shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
        try:
            return np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise ValueError(
                f"swept arguments must broadcast together, but their shapes are {shapes}. "
                "For a grid, give one a new axis, as in lr[:, None]"
            ) from None

    @cached_property
    def size(self) -> int:
        """The number of members."""
        return math.prod(self.shape)

    @property
    def needs_metrics(self) -> bool:
        """Whether each member's A_k is used after its update: to project, or as an output."""
        return self.domain is not None or self.records_trajectory

    def broadcast_to_sweep(self, values: ScalarOrArray) -> Array:
        """Return a hyperparameter's value for each member."""
        flat = np.empty(self.shape, dtype=np.asarray(values).dtype)
        flat[...] = values
        return flat.ravel()

    @cached_property
    def swept_params(self) -> dict[str, Array]:
        """The hyperparameters that are swept, each with its value for each member."""
        params = self.optimizer.get_swept_params()
        return {name: self.broadcast_to_sweep(values) for name, values in params.items()}

    def get_optimizer(self, index: int) -> Optimizer:
        """Return a new optimizer with the hyperparameters of the member at `index`."""
        params = {name: values.item(index) for name, values in self.swept_params.items()}
        if not self.has_custom_members:
            return self.optimizer.replace_unchecked(**params)
        member = self.optimizer.replace(**params)
        if member.replace() != member:
            raise ValueError(
                f"{type(member).__name__} cannot be swept, because its __post_init__ changes a "
                "hyperparameter each time that it is called. Store the new value under another name"
            )
        return member

    @cached_property
    def has_custom_members(self) -> bool:
        """Whether this is a sweep of a rule with a user-defined `__post_init__`."""
        is_custom = not type(self.optimizer).__post_init__.__module__.startswith("lecture_utils.")
        return is_custom and bool(self.swept_params)

    def check_state_size(self, entry_count: int) -> None:
        """Raise ValueError if `entry_count` floats for each member exceed the memory limit."""
        advice = "use fewer members or coordinates"
        validation.check_memory_limit(self.size * entry_count, advice, "the optimizer's state")

    def select_member(self, index: int) -> "RunConfig":
        """Return the configuration of the member at `index` as a single run."""
        optimizer = self.get_optimizer(index)
        seed = np.array(self.broadcast_to_sweep(self.seed)[index])
        return replace(self, optimizer=optimizer, seed=seed)

    def compute_schedule(self, k: Array) -> Array:
        """Return η_k / lr for the steps `k`."""
        if self.schedule_values is None:
            return self.optimizer.compute_schedule(k)
        return np.asarray(self.schedule_values[k - 1])

    def split_layers(self, x: Array) -> list[Array]:
        """Return the vector `x` as the problem's matrices, or as one column if it has none."""
        layers = []
        start = 0
        for row_count, column_count in self.problem.layers or [(self.dim, 1)]:
            end = start + int(row_count * column_count)
            layers.append(x[start:end].reshape(row_count, column_count))
            start = end
        return layers

    @cached_property
    def seeds(self) -> tuple[Array, Array]:
        """The distinct seeds, and each member's index among them."""
        if not self.seed.ndim:
            return self.seed[None], np.zeros(self.size, int)
        distinct, indices = np.unique(self.seed, return_inverse=True)
        return distinct, self.broadcast_to_sweep(indices.reshape(self.seed.shape))

    def sample_draws(self, k: Array) -> Array | None:
        """Return the draws of rounds `k`: a column for each member, or one that they share."""
        distinct, indices = self.seeds
        draws = self.problem.draw(k[:, None], distinct)
        if draws is None or draws.shape[1] == 1:
            return draws
        return draws[:, indices]

    def sample_step_draws(self, k: Array) -> Array | list[None]:
        """Return the `draw` argument of `problem.gradient` for each of the steps `k`."""
        draws = self.sample_draws(k)
        if draws is None:
            return [None] * len(k)
        return draws[:, 0] if draws.shape[1] == 1 else draws

    def iter_ranges(self, length: int) -> Iterator[range]:
        """Yield the step numbers 1, ..., T in ranges of `length`, with a progress bar after 2 s."""
        step_numbers = range(1, self.steps + 1)
        length = max(1, length)
        if len(step_numbers) <= length:
            if step_numbers:
                yield step_numbers
            return
        from tqdm import tqdm

        # After any write to stderr, a notebook keeps an empty highlighted output area.
        file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
        options = {"unit": " steps", "unit_scale": True, "delay": 2, "leave": False}
        with tqdm(total=self.steps, file=file, **options) as progress_bar:
            for start in range(0, self.steps, length):
                k = step_numbers[start : start + length]
                yield k
                progress_bar.update(len(k))

    def iter_chunks(self, length: int) -> Iterator[Array]:
        """Like `iter_ranges`, but yield arrays."""
        return (np.arange(k.start, k.stop) for k in self.iter_ranges(length))
