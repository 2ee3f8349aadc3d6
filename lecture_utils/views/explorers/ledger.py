"""The ledger of the regret proofs as an explorer, with switches that break their assumptions."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.domains import Ball, Box
from lecture_utils.optimizers import AdaGrad, RMSProp
from lecture_utils.problems import LinearLosses, Problem, Quadratic, RandomLinearLosses
from lecture_utils.proofs import Claim, Ledger, check_proof
from lecture_utils.runs import run
from lecture_utils.views.controls import choice, log_slider, switch
from lecture_utils.views.framework.explorer import Explorer, Values
from lecture_utils.views.parts import Methods, get_initial_lr, normalize_methods

from .claims import describe_verdict, make_ledger_explorer

DOMAINS: dict[str, Box | Ball] = {"box [−1, 1]": Box(-1, 1), "unit ball": Ball(1)}
VARIANTS = {
    f"{variant} AdaGrad": AdaGrad(2**0.5, variant=variant, eps=0)
    for variant in ("diagonal", "scalar", "full")
}
LOSSES: dict[str, Problem] = {
    "noisy bowl": Quadratic([[4, 1], [1, 1]], noise=2),
    "steady slope (7, 24)": LinearLosses([[7, 24]]),
    "one rare feature": RandomLinearLosses([[1, 0], [-1, 0], [0, 1]], [0.45, 0.45, 0.1]),
    "cycle 3, −1, −1": LinearLosses([[3, 3], [-1, -1], [-1, -1]]),
}
_SWITCH_LABELS = {
    "bent": "non-convex loss",
    "euclidean": "Euclidean projection",
    "forget": "forget old gradients",
}


def explore_ledger(
    methods: Methods = VARIANTS,
    losses: Mapping[str, Problem] | Problem = LOSSES,
    steps: int = 120,
    *,
    w0: ArrayLike | None = None,
    u: ArrayLike | None = None,
    presets: Mapping[str, Values] | None = None,
    claims: Iterable[Claim] | None = None,
    domain: str | None = None,
) -> Explorer:
    """Show both sides of each line of the proof at a chosen step, and each line's slack.

    The three switches subtract ‖w‖² from each loss, project in the Euclidean norm, and replace
    AdaGrad's sum by a moving average with β₂ = 0.5.

    Args:
        methods: An optimizer, a list of them, or a dictionary by name.
        losses: A problem, or a dictionary of them by name.
        w0: The start, in the unit ball. The default is the origin.
        u: The point to compare with, in the unit ball. The default is the best fixed point.
        presets: Settings by name, of `method`, `domain`, `loss`, `lr`, `k`, `bent`, `euclidean`
            and `forget`.
        claims: The proof to show. The default is the one that `check_proof` chooses.
        domain: "unit ball" to start there. The default is the box.
    """
    optimizers = normalize_methods(methods)
    claim_list = None if claims is None else list(claims)
    problems = dict(losses) if isinstance(losses, Mapping) else {type(losses).__name__: losses}
    if w0 is None and any(problem.dim is None for problem in problems.values()):
        raise ValueError("w0 is needed, because an Objective does not know its dimension")
    is_one_dimensional = all(
        (problem.dim or np.size(np.asarray(w0))) == 1 for problem in problems.values()
    )

    @lru_cache(maxsize=32)
    def get_start_and_comparator(domain: str, loss: str) -> tuple[Array, Array]:
        start = np.zeros(problems[loss].dim or 0) if w0 is None else np.asarray(w0)
        baseline = run(AdaGrad(), problems[loss], start, steps, domain=DOMAINS[domain])
        return start, baseline.comparator(u)

    def compute_ledger(method: str, domain: str, loss: str, lr: float, **switches: bool) -> Ledger:
        enabled = get_enabled_switches({"method": method, **switches})
        optimizer = optimizers[method].replace(lr=lr)
        start, comparator = get_start_and_comparator(domain, loss)
        if "forget" in enabled and isinstance(optimizer, AdaGrad):
            optimizer = RMSProp(
                lr,
                schedule=optimizer.schedule,
                beta2=0.5,
                eps=optimizer.eps,
                variant=optimizer.variant,
            )
        problem = _NonConvexProblem(problems[loss]) if "bent" in enabled else problems[loss]
        projection = "euclidean" if "euclidean" in enabled else "metric"
        result = run(
            optimizer, problem, start, steps, domain=DOMAINS[domain], projection=projection
        )
        return check_proof(result, comparator, claims=claim_list)

    def get_inactive_controls(values: Values) -> list[str]:
        names = []
        if not isinstance(optimizers[values["method"]], AdaGrad):
            names.append("forget")
        if is_one_dimensional:  # In one dimension, the projection is the same in every norm.
            names.append("euclidean")
        return names

    def get_enabled_switches(values: Values) -> list[str]:
        return [
            name
            for name in _SWITCH_LABELS
            if values[name] and name not in get_inactive_controls(values)
        ]

    def format_headline(ledger: Ledger, values: Values) -> str:
        enabled = get_enabled_switches(values)
        subject = values["method"]
        if "forget" in enabled:
            subject += " that forgets"
        if enabled and ledger.holds and not ledger.unchecked:
            return f"{subject}: every line holds, so the switch is harmless here"
        return f"{subject}: {describe_verdict(ledger)}"

    if presets is None and methods is VARIANTS and losses is LOSSES:
        steady_slope = {"domain": "unit ball", "loss": "steady slope (7, 24)"}
        presets = {
            "all is well": {},
            "break convexity": {"loss": "one rare feature", "bent": True},
            "break the projection": {**steady_slope, "euclidean": True},
            "break monotonicity": {"loss": "cycle 3, −1, −1", "forget": True},
            "a harmless switch": {"euclidean": True},
        }
    controls = {
        "method": choice("method", optimizers),
        "domain": choice("domain", list(DOMAINS)[:1] if is_one_dimensional else DOMAINS, domain),
        "loss": choice("losses", problems),
        "lr": log_slider("learning rate η", get_initial_lr(optimizers), 1e-3, 100),
        **{name: switch(label) for name, label in _SWITCH_LABELS.items()},
    }
    return make_ledger_explorer(
        compute_ledger, controls, presets, get_inactive_controls, format_headline
    )


class _NonConvexProblem(Problem):
    """The losses of `problem`, minus ‖w‖²."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.dim = problem.dim
        self.online = problem.online
        self.layers = problem.layers

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array | None:
        return self.problem.draw(k, seed)

    @override
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        squared_norm: ScalarOrArray = np.square(np.asarray(w)).sum(axis=-1)
        return self.problem.value(w, draw) - squared_norm

    @override
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        return np.asarray(self.problem.gradient(w, draw) - 2 * np.asarray(w))
