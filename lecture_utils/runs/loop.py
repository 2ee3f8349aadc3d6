"""The optimization loop: compute the gradient, apply the update, project, and repeat."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.optimizers import Metric, Optimizer

from . import step
from .config import RunConfig
from .loop_checks import check_gradient, check_state_memory, diagnose_nonfinite_update


class Trajectory(NamedTuple):
    """The quantities of some steps. The axes are the step, the sweep member and the coordinate."""

    w: Array
    g: Array
    m: Array
    A: Metric
    v: Array  # The point before the projection.
    w_next: Array

    def select_entries(self, index: Any) -> "Trajectory":
        """Index the leading axes of every field."""
        w, g, m, A, v, w_next = self
        A = A.select_entries(index)
        return Trajectory(w[index], g[index], m[index], A, v[index], w_next[index])


class BaseLoop:
    """A sweep in progress. A member is one of its runs, and a single run is a sweep of size 1.

    Attributes:
        config: The validated arguments of `run`, such as the problem, the domain and w0.
        w: The current iterate, with a row for each member.
        rules, states: Each member's optimizer and state. No member can affect another.
    """

    def __init__(self, config: RunConfig, rules: list[Optimizer] | None = None) -> None:
        self.config = config
        self.w = np.tile(config.w0, (config.size, 1))
        self.rules = rules or [config.get_optimizer(index) for index in range(config.size)]
        self.states = [step.init_state(config, self.rules[0])]
        check_state_memory(config, self.states[0])
        self.states += [step.init_state(config, rule) for rule in self.rules[1:]]

    def iter_steps(self, step_numbers: Array) -> Iterator[Trajectory]:
        """Take the steps with these numbers, and yield the quantities of each."""
        config = self.config
        draws = config.sample_step_draws(step_numbers)  # Each step's noise or minibatch.
        rates = config.compute_schedule(step_numbers).tolist()
        for index, (k, rate) in enumerate(zip(step_numbers.tolist(), rates, strict=True)):
            w = self.w
            g = config.problem.gradient(w.copy(), draws[index])
            g = check_gradient(config.problem, g, w.shape)
            m, A, v = self.update_members(k, rate, g)
            self.w = step.project_update(config, v, A)
            yield Trajectory(w, g, m, A, v, self.w)

    def update_members(self, k: int, rate: float, g: Array) -> tuple[Array, Metric, Array]:
        """Update each member's state, and return m_k, A_k and v with a row for each member."""
        updates = []
        for index, rule in enumerate(self.rules):
            state, w = self.states[index], self.w[index]
            update = step.apply_update(self.config, rule, state, w, g[index], k, rate)
            if not np.isfinite(update.v).all():
                diagnose_nonfinite_update(rule, w, g[index], k, update)
            if k == 1 and index == 0:  # A state that starts as the number 0 has its size now.
                check_state_memory(self.config, update)
            self.states[index] = update.state
            updates.append(update)
        _, m, A, v = zip(*updates, strict=True)
        if (len(A) == 1 and A[0].is_diagonal) or not self.config.needs_metrics:
            return np.array(m), Metric(A[0].values[None]), np.array(v)  # `stack` is slow.
        return np.array(m), Metric.stack(A), np.array(v)
