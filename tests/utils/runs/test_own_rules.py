"""A user-defined rule is supported wherever a built-in rule is."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lecture_utils as lu

pytestmark = pytest.mark.usefixtures("always_compile")


class Diagonal(lu.Optimizer):
    beta2: float = 0.9

    def update(self, G, g, k):
        G *= self.beta2
        G += (1 - self.beta2) * g**2
        return G, g, np.sqrt(G)


class Scalar(Diagonal):
    def start(self, w):
        return 0

    def update(self, G, g, k):
        G = self.beta2 * G + (1 - self.beta2) * np.sum(g**2)  # The sum is over one member.
        return G, g, np.sqrt(G)


class Full(Scalar):
    def update(self, G, g, k):
        G = self.beta2 * G + (1 - self.beta2) * np.outer(g, g)
        values, vectors = np.linalg.eigh(G + np.eye(len(g)))
        return G, g, vectors * np.sqrt(values) @ vectors.T


class LateClip(lu.Optimizer):
    def update(self, state, g, k):
        return state, g / max(1, np.abs(g).max()) if k > 20 else g, 1


PROBLEM = lu.Quadratic([[3, 1], [1, 2]], noise=1)


@pytest.mark.parametrize(
    ("custom", "built_in"),
    [
        (Diagonal(), lu.RMSProp(eps=0)),
        (Scalar(), lu.RMSProp(eps=0, variant="scalar")),
        (Full(), lu.RMSProp(eps=0, eps_root=1, variant="full")),
    ],
)
@pytest.mark.parametrize(
    "domain", [lu.Box(0.1, 1), pytest.param(lu.Ball(0.3), marks=pytest.mark.exhaustive)]
)
def test_custom_rule_matches_built_in_rule(custom, built_in, domain):
    swept = {"lr": [0.1, 0.3], "beta2": [[0.5], [0.9]]}
    actual, expected = (
        lu.run(rule.replace(**swept), PROBLEM, [0.2, 0.2], 30, domain=domain)
        for rule in (custom, built_in)
    )
    assert_allclose(actual.w, expected.w, atol=1e-10)
    assert_allclose(actual.step_sizes[..., 1:, :], expected.step_sizes[..., 1:, :])
    ledgers = lu.check_proof(actual[0, 1]), lu.check_proof(expected[0, 1])
    assert_allclose(ledgers[0]["term_i"].rhs, ledgers[1]["term_i"].rhs)
    assert ledgers[0].first_failure == ledgers[1].first_failure == "monotone"
    assert_allclose(ledgers[0]["regret"].rhs, ledgers[1]["regret"].rhs)


def test_reduction_in_late_branch_keeps_members_independent(compiled):
    sweep = lu.run(LateClip(lr=[0.001, 0.1]), PROBLEM, [5, 5], 40, compiled=compiled)
    for path, lr in zip(sweep.w, [0.001, 0.1], strict=True):
        w = np.array([5.0, 5.0])
        for k in range(1, 41):
            g = PROBLEM.gradient(w, PROBLEM.draw(k))
            w = w - lr * (g / max(1, np.abs(g).max()) if k > 20 else g)
            assert_allclose(path[k], w)


def test_overflow_guard_affects_only_its_own_member(compiled):
    class Guarded(lu.Optimizer):
        def update(self, state, g, k):
            if not np.isfinite(g).all():
                g = 0 * g
            return state, g, 1

    sweep = lu.run(Guarded(lr=[0.001, 0.1]), lu.Rosenbrock(), [-1, 1], 2000, compiled=compiled)
    assert sweep.w[0, -1].round(3).tolist() == [0.728, 0.529]
    assert sweep.diverged.tolist() == [False, True]


def test_subclass_default_needs_no_annotation_and_assignment_raises():
    class NewDefaults(lu.Adam):
        beta1 = 0.5
        lr = 2

    class AssignsInInit(lu.Adam):
        def __init__(self):
            self.beta1 = 0.5

    assert (
        NewDefaults().beta1,
        NewDefaults().lr,
        NewDefaults(3).lr,
        NewDefaults(beta1=0.1).beta1,
    ) == (0.5, 2, 3, 0.1)
    assert_allclose(
        *(lu.run(r, PROBLEM, [1, 1], 5).w for r in (NewDefaults(), lu.Adam(2, beta1=0.5)))
    )
    with pytest.raises(AttributeError, match="beta1: float = 0.5"):
        AssignsInInit()


def test_integer_hyperparameter_keeps_type_and_infinity_is_accepted(compiled):
    class Repeats(lu.Optimizer):
        n: int = 1
        clip: float = np.inf

        def update(self, state, g, k):
            return state, sum(np.clip(g, -self.clip, self.clip) for _ in range(self.n)), 1

    sweep = lu.run(Repeats(1, n=[2, 5]), lu.LinearLosses([3]), [0], 1, compiled=compiled)
    assert sweep.w[:, -1, 0].tolist() == [-6, -15]
    assert not lu.run(Repeats(1, n=2), lu.LinearLosses([3]), [0], 1).why_slow


def test_update_receives_w_and_eta_if_it_declares_them(compiled):
    class Coupled(lu.Optimizer):
        def update(self, state, g, k, eta, w):
            return state, g + 0.3 * w, eta

    rule = Coupled(lr=[0.5, 7], schedule="inverse_sqrt")
    run = lu.run(rule, lu.LinearLosses([1]), [10], 2, compiled=compiled)
    assert_allclose(run.w[..., 0], [[10, 6, 3.2]] * 2)


@pytest.mark.parametrize("compiled", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_weight_decay_is_decoupled(compiled):
    quadratic = lu.Objective(lambda w: 50 * (w[0] - 5) ** 2, lambda w: 100 * (w - 5))
    rule = lu.AdamW(0.1, schedule="inverse_sqrt", weight_decay=[0.5, 0.1])
    last_iterates = lu.run(rule, quadratic, [0], 20_000, compiled=compiled).w[:, -1, 0]
    assert_allclose(last_iterates, [2, 5], atol=0.06)
    assert lu.run(lu.SGD(0.5, weight_decay=0.2), lu.LinearLosses([2]), [10], 1).w[-1] == 8
    assert lu.AdamW().weight_decay == 0.01 and lu.Adam().weight_decay == 0


@pytest.mark.parametrize("lr", [0.1, [0.1] * 9])
def test_root_of_negative_number_raises_instead_of_diverging(lr, compiled):
    class NegativeRoot(lu.Optimizer):
        def update(self, G, g, k):
            return G + g, g, np.sqrt(G + g)

    with pytest.raises(ValueError, match="NegativeRoot.update .* at step 3, from finite input"):
        lu.run(NegativeRoot(lr), lu.LinearLosses([1, 1, -3]), [0], 9, compiled=compiled)


def test_invalid_update_is_detected_among_overflowing_members(compiled):
    class Capped(lu.Optimizer):
        limit: float = np.inf

        def update(self, state, g, k):
            return state, g * np.sign(np.sqrt(self.limit - k)), 1

    rule = Capped([9e9] * 20 + [0.1], limit=[np.inf] * 20 + [60.5])
    with pytest.raises(ValueError, match="Capped.update .* at step 61"):
        lu.run(rule, lu.Quadratic([1]), [1], 99, record_every=99, compiled=compiled)


def test_zero_divided_by_zero_in_update_raises(compiled):
    class Normalized(lu.Optimizer):
        def update(self, state, g, k):
            return state, g / abs(g), 1

    with pytest.raises(ValueError, match="an m that is not finite at step 2"):
        lu.run(Normalized(), lu.LinearLosses([1, 0]), [0], 9, compiled=compiled)


class OneSided(lu.Optimizer):
    by_layer = True

    def start(self, W):
        return np.zeros((len(W), len(W)))

    def update(self, L, G, k):
        L = L + G @ G.T
        values, vectors = np.linalg.eigh(L + 0.1 * np.eye(len(L)))
        return L, G, lu.Kronecker(left=vectors * np.sqrt(values) @ vectors.T)


@pytest.mark.parametrize(
    "domain",
    [
        None,
        pytest.param(lu.Ball(0.5), marks=pytest.mark.exhaustive),
        pytest.param(lu.Box(-0.2, 0.2), marks=pytest.mark.exhaustive),
    ],
)
def test_kronecker_preconditioner_matches_dense_matrix(domain, compiled):
    class DenseOneSided(OneSided):
        by_layer = False

        def start(self, w):
            return np.zeros((3, 3))

        def update(self, L, g, k):
            L, _, A = super().update(L, g.reshape(3, 2), k)
            return L, g, np.kron(A.left, np.eye(2))

    losses = lu.LinearLosses(np.random.default_rng(0).normal(size=(9, 3, 2)))
    factored, full = (
        lu.run(rule([0.1, 0.4, 1]), losses, np.zeros((3, 2)), 9, domain=domain, compiled=compiled)
        for rule in (OneSided, DenseOneSided)
    )
    assert_allclose(factored.w, full.w, atol=1e-9)
    assert_allclose(factored.step_sizes, full.step_sizes)
    ledgers = [lu.check_proof(run[1], np.zeros(6)) for run in (factored, full)]
    assert_allclose(*(ledger["monotone"].rhs for ledger in ledgers), atol=1e-9)
    assert ledgers[0]["expansion"].holds


def test_update_receives_each_network_layer_as_matrix(compiled):
    class PerLayer(lu.Optimizer):
        by_layer = True

        def update(self, state, G, k):
            return state, G, np.linalg.norm(G)

    network = lu.Network([[0, 1], [1, 0], [1, 1]], ["a", "b", "c"], hidden=4)
    step = np.diff(lu.run(PerLayer(1), network, network.initial(), 1, compiled=compiled).w, axis=0)[
        0
    ]
    assert network.layers == ((4, 3), (3, 5))
    assert_allclose([np.linalg.norm(step[:12]), np.linalg.norm(step[12:])], 1)


def test_overridden_update_of_built_in_rule_is_called():
    class GradientAscent(lu.SGD):
        def update(self, state, g, k):
            return super().update(state, -g, k)

    assert lu.run(GradientAscent(lr=1), lu.LinearLosses([1]), [0], 2).w[-1] == 2


@pytest.mark.parametrize(
    ("make_result", "message"),
    [
        (lambda g: (g, g), "three values"),
        (lambda g: (0, 1.0, g**2), "an m of shape"),
        (lambda g: (0, g, np.ones(3)), "A as a number"),
        (lambda g: (0, g, -(g**2)), "no negative entry"),
        (lambda g: (0, g, [[1, 2], [0, 1]]), "symmetric"),
        (lambda g: (0, g, [[1, 2], [2, 1]]), "semidefinite"),
        (lambda g: (0, g, -1), "no negative entry"),
        (lambda g: (0, g, lu.Kronecker()), "by_layer"),
    ],
)
def test_invalid_return_value_raises_descriptive_error(make_result, message):
    class InvalidRule(lu.Optimizer):
        def update(self, state, g, k):
            return make_result(g)

    with pytest.raises(ValueError, match=f"InvalidRule.update.*{message}"):
        lu.run(InvalidRule(lr=[1, 2]), PROBLEM, [1, 1], 3)


class AdamWithTupleStart(lu.Adam):
    def start(self, w):
        return np.zeros_like(w), np.zeros_like(w), 0.0


class AdamWithTupleUpdate(lu.Adam):
    def update(self, state, g, k):
        (m, G, weight), direction, A = super().update(state, g, k)
        return (m, G, weight), direction, A


class AdamWithDictState(AdamWithTupleUpdate):
    def start(self, w):
        return {"adam": super().start(w)}

    def update(self, state, g, k):
        state["adam"], m, A = super().update(state["adam"], g, k)
        return state, m, A


class AdamWithFieldAccess(lu.Adam):
    def update(self, state, g, k):
        state, _, A = super().update(state, g, k)
        return state, state.m / state.weight, A


class AMSGradWithTupleUpdate(lu.AMSGrad):
    def update(self, state, g, k):
        ((m, G, weight), G_max), direction, A = super().update(state, g, k)
        return ((m, G, weight), G_max), direction, A


class AMSGradWithTupleMoments(lu.AMSGrad):
    bias_correction: bool | str = "after_max"

    def update_moments(self, state, g, k):
        (m, G, weight), m_hat, G_hat = super().update_moments(state, g, k)
        return (m, G, weight), m_hat, G_hat


STORED_STATE = lu.Adam().start(np.zeros(2))


class AdamWithStoredState(lu.Adam):
    def start(self, w):
        return STORED_STATE


class ShampooWithTupleUpdate(lu.Shampoo):
    def update(self, state, g, k):
        (m, rows, columns), direction, A = super().update(state, g, k)
        return (m, rows, columns), direction, A


@pytest.mark.parametrize(
    ("subclass", "base"),
    [
        (AdamWithTupleStart, lu.Adam),
        (AdamWithTupleUpdate, lu.Adam),
        (AdamWithDictState, lu.Adam),
        (AdamWithFieldAccess, lu.Adam),
        (AMSGradWithTupleUpdate, lu.AMSGrad),
        (AMSGradWithTupleMoments, lambda lr: lu.AMSGrad(lr, bias_correction="after_max")),
        (AdamWithStoredState, lu.Adam),
        (ShampooWithTupleUpdate, lu.Shampoo),
    ],
)
def test_subclass_is_compiled_with_named_or_plain_tuple_state(subclass, base):
    run = lu.run(subclass(0.1), PROBLEM, [1, 1], 10)
    assert not run.why_slow
    assert_allclose(run.w, lu.run(base(0.1), PROBLEM, [1, 1], 10, compiled=False).w)


def test_optimizers_are_immutable_values():
    lr = np.array([0.1, 0.2])
    rule = Diagonal(lr)
    lr[0] = 9
    assert rule == Diagonal([0.1, 0.2]) != Scalar([0.1, 0.2])
    assert len({rule, Diagonal([0.1, 0.2]), rule.replace(beta2=0.5)}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        rule.lr = 1
