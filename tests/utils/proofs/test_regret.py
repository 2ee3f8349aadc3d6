"""The ledger holds where the theorems apply, and each line can fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lecture_utils as lu
from lecture_utils.optimizers import Metric

BOX = lu.Box(-1, 1)
SHORT_MEMORY_RMSPROP = lu.RMSProp(lr=0.5, beta2=0.1, eps=0, schedule="inverse_sqrt")


def parametrize_trial_count(*, quick, exhaustive):
    """Run a seeded loop twice: its first `quick` trials, and all of them in the exhaustive set."""
    counts = [quick, pytest.param(exhaustive, marks=pytest.mark.exhaustive)]
    return pytest.mark.parametrize("trial_count", counts)


def make_random_convex_run(rule, rng, scale):
    """Return a run on a random convex problem, and a random comparator or None."""
    d = int(rng.integers(1, 6))
    X = rng.normal(size=(12, d)) * (rng.random((12, d)) < 0.7)
    problem = [
        lu.LinearLosses(scale * X),
        lu.RandomLinearLosses(scale * X[:2]),
        lu.Quadratic(scale * X.T @ X, noise=scale * rng.integers(2)),
        lu.LeastSquares(np.sqrt(scale) * X, np.sqrt(scale) * rng.normal(size=12), batch_size=2),
        lu.Logistic(scale * X, np.arange(12) % 2, batch_size=3),
    ][rng.integers(5)]
    domain = lu.Ball(rng.uniform(0.5, 3)) if rng.integers(2) else lu.Box(-1, rng.uniform(0, 2, d))
    w0, u = (domain.project(rng.normal(size=d)) for _ in range(2))
    run = lu.run(rule, problem, w0, 40, domain=domain, seed=rng.integers(99))
    return run, u if rng.integers(2) else None


@pytest.mark.parametrize("exponent", [-6, -3, 0, 3, 6])
@pytest.mark.parametrize("variant", ["scalar", "diagonal", "full"])
@parametrize_trial_count(quick=2, exhaustive=30)
def test_the_adagrad_proofs_hold_on_random_convex_problems(variant, exponent, trial_count):
    rng = np.random.default_rng(exponent + 6)
    for _ in range(trial_count):
        eps, eps_root = rng.choice([0, 1e-10, 0.5]), rng.choice([0, 0, 0.1])
        rule = lu.AdaGrad(10 ** rng.uniform(-2, 1), variant=variant, eps=eps, eps_root=eps_root)
        run, u = make_random_convex_run(rule, rng, 10.0**exponent)
        ledger = lu.check_proof(run, u)
        assert len(ledger) == 8 and all(line.holds for line in ledger.values()), ledger
        full_ledger = lu.check_proof(run, u, claims=lu.proofs.ADAGRAD_IN_FULL)
        assert all(line.holds for line in full_ledger.values()), full_ledger
        regret = ledger["regret"]
        size = regret.rhs.max() + abs(regret.lhs).max()
        assert_allclose(regret.lhs, run.regret(u)[1:], atol=1e-9 * size)
        assert_allclose(sum(ledger.slack.values()), regret.rhs - regret.lhs, atol=1e-5 * size)


@pytest.mark.parametrize("exponent", [-6, 0, 6])
@parametrize_trial_count(quick=2, exhaustive=60)
def test_the_general_regret_proof_holds_for_rules_with_a_monotone_metric(exponent, trial_count):
    rng = np.random.default_rng(exponent + 6)
    for _ in range(trial_count):
        amsgrad = lu.AMSGrad(
            beta1=rng.choice([0, 0.5, 0.9]),
            beta2=rng.choice([0.3, 0.99]),
            bias_correction=bool(rng.integers(2)),
            variant=rng.choice(["scalar", "diagonal", "diagonal"]),
        )
        for rule in amsgrad, lu.SGD(), lu.HeavyBall(), lu.AdaGrad():
            rule = rule.replace(lr=10 ** rng.uniform(-2, 1), schedule="inverse_sqrt")
            ledger = lu.check_proof(*make_random_convex_run(rule, rng, 10.0**exponent))
            assert ledger.holds, ledger
            regret = ledger["regret"]
            size = regret.rhs.max() + abs(regret.lhs).max()
            assert_allclose(sum(ledger.slack.values()), regret.rhs - regret.lhs, atol=1e-7 * size)


def test_rounding_fails_no_line_when_the_run_converges_to_u():
    problem = lu.LeastSquares([[1, 0], [1, 3]], [0.3, 0.9])
    for w0 in [0, 0], [0.3 + 1e-13, 0.2]:
        for rule in lu.SGD(0.1), lu.AdaGrad(0.5):
            assert lu.check_proof(lu.run(rule, problem, w0, 900, domain=BOX), [0.3, 0.2]).holds


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_each_violated_assumption_fails_its_own_line_first(scale, compiled):
    def find_first_failure(rule, problem, w0, domain, u=None, **options):
        run = lu.run(rule, problem, w0, 300, domain=domain, compiled=compiled, **options)
        return lu.check_proof(run, u).first_failure

    adagrad = lu.AdaGrad(2**0.5, eps=0)
    linear = lu.LinearLosses([[7 * scale, 24 * scale]])
    assert find_first_failure(adagrad, linear, [0, 0], lu.Ball(1)) is None
    assert (
        find_first_failure(adagrad, linear, [0, 0], lu.Ball(1), projection="euclidean")
        == "projection"
    )
    assert find_first_failure(adagrad, linear, [0, 0], BOX, projection="euclidean") is None
    assert find_first_failure(adagrad, lu.Quadratic([-scale]), [0.1], BOX, u=[-1]) == "convexity"
    assert (
        find_first_failure(
            SHORT_MEMORY_RMSPROP, lu.LinearLosses(scale * np.array([3, -1, -1])), 1, BOX
        )
        == "monotone"
    )


def make_faulty_adagrad(transform):
    class FaultyAdaGrad(lu.AdaGrad):
        def update(self, G, g, k):
            return G + g * g, *transform(g, np.sqrt(G + g * g), k)

        def start(self, w):
            return 0

    return FaultyAdaGrad(lr=1, eps=0)


@pytest.mark.parametrize(
    ("line", "rule", "gradients"),
    [
        ("term_i", make_faulty_adagrad(lambda g, A, k: (g, A * (1 if k % 2 else 1e-3))), [9, -9]),
        ("term_ii", make_faulty_adagrad(lambda g, A, k: (g, A / 3)), [1, -1]),
        ("regret", make_faulty_adagrad(lambda g, A, k: (-g, A)), [1]),
        ("jensen", make_faulty_adagrad(lambda g, A, k: (g, A**2)), [2]),
        ("term_i", SHORT_MEMORY_RMSPROP, [3, -1, -1]),
        ("regret", SHORT_MEMORY_RMSPROP, [3, -1, -1]),
    ],
)
def test_a_faulty_optimizer_fails_the_expected_line(line, rule, gradients):
    ledger = lu.check_proof(lu.run(rule, lu.LinearLosses(gradients), [1], 3000, domain=BOX))
    assert ledger[line].holds is False
    assert not ledger.holds


def test_expansion_fails_if_metric_solve_is_faulty(monkeypatch):
    monkeypatch.setattr(Metric, "solve", lambda A, m: m / A.values**2)
    run = lu.run(lu.AdaGrad(1), lu.LinearLosses([2]), [1], 5, domain=BOX, compiled=False)
    assert lu.check_proof(run).first_failure == "expansion"


def test_the_bound_on_m_fails_when_a_is_too_small():
    class UnderscaledAMSGrad(lu.AMSGrad):
        def update(self, state, g, k):
            state, m, A = super().update(state, g, k)
            return state, m, A / 9

    for cls, holds in (lu.AMSGrad, True), (UnderscaledAMSGrad, False):
        rule = cls(lr=0.1, beta1=0, beta2=0.5, bias_correction=False, schedule="inverse_sqrt")
        run = lu.run(rule, lu.LinearLosses([1, -1]), [0], 50, domain=BOX)
        assert lu.check_proof(run)["term_ii"].holds is holds


def test_pytorchs_amsgrad_is_not_monotone():
    rule = lu.AMSGrad(0.1, beta1=0, bias_correction="after_max")
    ledger = lu.check_proof(lu.run(rule, lu.LinearLosses([3, -1, -1]), [0], 9, domain=BOX))
    assert (ledger.first_failure, ledger["monotone"].first_failing_step) == ("monotone", 2)


@pytest.mark.parametrize(
    ("rule", "domain", "skipped"),
    [
        (lu.AdaGrad(), None, {"term_i", "regret"}),
        (lu.AdaGrad(), lu.Box(0, np.inf), {"term_i", "regret"}),
        (lu.AdaGrad(schedule="inverse_sqrt"), BOX, {"term_ii", "jensen"}),
        (lu.PreconditionedGD(P=[[2]]), None, {"term_i", "term_ii", "regret", "jensen"}),
        (lu.AMSGrad(), BOX, {"term_ii", "jensen"}),
        (lu.HeavyBall(), None, {"term_i", "term_ii", "momentum", "regret", "jensen"}),
        (lu.AMSGrad(bias_correction=False, schedule="inverse_sqrt"), BOX, {"jensen"}),
    ],
)
def test_lines_with_unmet_conditions_are_not_applicable(rule, domain, skipped):
    ledger = lu.check_proof(lu.run(rule, lu.LinearLosses([1, -2]), [0], 9, domain=domain), [1])
    assert {name for name, line in ledger.items() if line.holds is None} == skipped
    assert ledger.holds
    assert ledger._repr_markdown_().count("not applicable: ") == len(skipped)


@pytest.mark.parametrize("rule", [lu.AdaGrad(variant="full"), lu.Adam(), SHORT_MEMORY_RMSPROP])
def test_the_ledger_is_the_same_in_short_chunks_and_with_sparse_records(rule, monkeypatch):
    arguments = rule, lu.Quadratic([3, 1], noise=1), [0.5, 0.5], 50
    expected = lu.check_proof(lu.run(*arguments, domain=BOX))
    monkeypatch.setattr("lecture_utils.runs.replay.CHUNK_FLOAT_COUNT", 70)
    monkeypatch.setattr("lecture_utils.proofs.record._MAX_CACHED_FLOAT_COUNT", 10)
    chunked = lu.check_proof(lu.run(*arguments, domain=BOX, record_every=20))
    for name in expected:
        assert_allclose(chunked[name].lhs, expected[name].lhs)
        assert_allclose(chunked[name].rhs, expected[name].rhs)


def test_the_ledger_of_an_overflowed_run_does_not_hold():
    run = lu.run(lu.SGD(9), lu.Quadratic([9]), [1], 500)
    assert not lu.check_proof(run, [0]).holds


@pytest.mark.parametrize("exponent", [-4, 0, 4])
@parametrize_trial_count(quick=3, exhaustive=30)
def test_the_amsgrad_and_momentum_proofs_hold_on_random_convex_problems(exponent, trial_count):
    rng = np.random.default_rng(exponent + 4)
    for _ in range(trial_count):
        rule = lu.AMSGrad(10 ** rng.uniform(-2, 1), schedule="inverse_sqrt", bias_correction=False)
        for beta1, claims in (0, lu.proofs.AMSGRAD), (rng.uniform(0, 0.9), lu.proofs.MOMENTUM):
            run, u = make_random_convex_run(
                rule.replace(beta1=beta1, beta2=0.85), rng, 10.0**exponent
            )
            ledger = lu.check_proof(run, u, claims=claims)
            assert all(line.holds for line in ledger.values()), ledger


@pytest.mark.parametrize("variant", ["one_sided", "two_sided"])
@parametrize_trial_count(quick=6, exhaustive=40)
def test_both_shampoo_proofs_hold(variant, trial_count):
    rng = np.random.default_rng(0)
    for _ in range(trial_count):
        m, n, r = rng.integers(1, 5, 3)
        gradients = (
            rng.normal(size=(9, m, r)) @ rng.normal(size=(9, r, n)) * 10 ** rng.uniform(-3, 3)
        )
        rule = lu.Shampoo(10 ** rng.uniform(-2, 1), variant=variant, eps_root=rng.choice([0, 0.1]))
        domain = lu.Ball(1) if rng.integers(2) else None
        u = lu.Ball(1).project(rng.normal(size=m * n))
        run = lu.run(rule, lu.LinearLosses(gradients), np.zeros((m, n)), 25, domain=domain)
        ledger = lu.check_proof(run, u)
        assert len(ledger) == 7 + (variant == "two_sided")
        assert all(line.holds for line in ledger.values()), ledger


class SignSGD(lu.Optimizer):
    def update(self, state, g, k):
        return state, np.sign(g), 1


class SignOfMomentum(lu.HeavyBall):
    def update(self, m, g, k):
        m, _, _ = super().update(m, g, k)
        return m, np.sign(m), 1


@pytest.mark.parametrize(
    ("rule", "failure"),
    [
        (SignSGD(), "direction"),
        (SignOfMomentum(beta1=0.1), "direction"),
        (lu.Muon(beta1=0), "direction"),
        (lu.Muon(beta1=0, ns_steps=None), "monotone"),
    ],
)
def test_a_rule_that_ends_at_the_worst_point_fails_a_line(rule, failure):
    rule = rule.replace(lr=0.5, schedule="inverse_sqrt")
    run = lu.run(rule, lu.LinearLosses([3, -1, -1]), [1], 3000, domain=BOX)
    assert run.w[-1, 0] == 1 and lu.check_proof(run).first_failure == failure


def test_the_ogd_regret_bound_matches_its_closed_form():
    run = lu.run(
        lu.SGD(2**0.5, schedule="inverse_sqrt"), lu.LinearLosses([1, -1]), [1], 4, domain=BOX
    )
    M = 2**0.5 * (1 + 2**-0.5 + 3**-0.5 + 0.5)
    assert_allclose(lu.check_proof(run)["regret"].rhs[-1], 4 / (2 * 2**0.5 / 2) + M / 2)


def test_weight_decay_is_part_of_the_direction():
    run = lu.run(lu.AdamW(0.1, weight_decay=2), lu.LinearLosses([1]), [0], 200, domain=BOX)
    ledger = lu.check_proof(run)
    assert ledger["expansion"].holds and ledger["direction"].holds is False
