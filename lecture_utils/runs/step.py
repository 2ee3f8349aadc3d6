"""One step of the course's generic method, which every optimizer shares:

    v = (1 - η_k λ) w_k - η_k A_k⁻¹ m_k,   and w_{k+1} is the A_k-norm projection of v.

An optimizer's `update` supplies the direction m_k and the preconditioner A_k.
"""

from typing import Any, NamedTuple

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.arrays import is_known_zero
from lecture_utils.optimizers import Metric, Optimizer

from .config import RunConfig
from .layers import update_layers
from .rule_calls import as_metric, call_update

_IDENTITY = Metric(np.ones(1))


class UpdateResult(NamedTuple):
    """The rule's new state, its m_k and A_k, and the point v before the projection."""

    state: Any
    m: Array
    A: Metric
    v: Array


def init_state(config: RunConfig, rule: Optimizer) -> Any:
    """Return the rule's state before the first step."""
    w = config.w0.copy()
    if rule.by_layer:
        return [rule.start(layer) for layer in config.split_layers(w)]
    return rule.start(w)


def apply_update(
    config: RunConfig, rule: Optimizer, state: Any, w: Array, g: Array, k: int, rate: float
) -> UpdateResult:
    """Get m_k and A_k from `rule.update`, and compute v. The schedule gives `rate` = η_k / lr."""
    eta = rule.lr * rate
    if rule.by_layer:
        state, m, A = update_layers(config, rule, state, w, g, k, eta)
    else:
        state, m, preconditioner = call_update(rule, state, w, g, k, eta)
        A = as_metric(rule, preconditioner, len(g))
    if not is_known_zero(rule.weight_decay):
        w = (1 - eta * rule.weight_decay) * w
    v = w - eta * A.solve(m)
    return UpdateResult(state, m, A, v)


def project_update(config: RunConfig, v: Array, A: Metric) -> Array:
    """Return w_{k+1}, the projection of v onto the domain."""
    if config.domain is None:
        return v
    if config.projection == "euclidean":
        A = _IDENTITY
    return config.domain.project_batch(v, A)
