"""Sweeps, recording, divergence and regret."""

import itertools
import math
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lecture_utils as lu

pytestmark = pytest.mark.usefixtures("always_compile")

rng = np.random.default_rng(0)
X, y = rng.normal(size=(30, 2)), rng.integers(2, size=30)
RULES = [
    lu.SGD(),
    lu.HeavyBall(schedule="inverse_sqrt"),
    lu.PreconditionedGD(P=[0.5, 2]),
    lu.PreconditionedGD(P=[[1, 0.3], [0.3, 2]]),
    *(lu.AdaGrad(variant=variant) for variant in ("scalar", "diagonal", "full")),
    lu.RMSProp(eps_root=0.1),
    lu.RMSProp(bias_correction=True, variant="scalar"),
    lu.Adam(beta1_decay=0.9, schedule=lambda k: 1 / k),
    lu.Adam(variant="full"),
    *(lu.AMSGrad(beta2=0.5, bias_correction=c) for c in (True, False, "after_max")),
]
PROBLEMS = {
    "quadratic": lu.Quadratic([[3, 1], [1, 2]]),
    "noisy": lu.Quadratic([[3, 1], [1, 2]], noise=1),
    "rosenbrock": lu.Rosenbrock(),
    "linear": lu.LinearLosses(X[:7]),
    "random": lu.RandomLinearLosses(X[:3], [0.5, 0.2, 0.3]),
    "many random": lu.RandomLinearLosses(rng.normal(size=(50, 2))),
    "logistic": lu.Logistic(X, y, l2=0.1, batch_size=5),
    "sparse": lu.LeastSquares(sparse.csr_matrix(X * (X > 0)), y, batch_size=4),
    "custom": lu.OnlineObjective(
        lambda w, k: (w - k % 3) @ (w - k % 3) / 2, lambda w, k: w - k % 3
    ),
}
DOMAINS = [None, lu.Box([0.098, -1], 0.202), lu.Ball(0.225)]
W0 = [0.1, 0.2]


def make_case(*values, is_quick, id=None):
    """Return a parameter set, marked `exhaustive` unless `is_quick`."""
    return pytest.param(*values, marks=() if is_quick else pytest.mark.exhaustive, id=id)


def iter_rule_problem_cases():
    """Yield every pair. The quick ones pair each problem with a different adaptive rule."""
    for rule_index, rule in enumerate(RULES):
        for problem_index, name in enumerate(PROBLEMS):
            is_quick = len(RULES) - 1 - rule_index == problem_index
            case_id = f"{type(rule).__name__}{rule_index}-{name}"
            yield make_case(rule, name, is_quick=is_quick, id=case_id)


@pytest.mark.parametrize(("rule", "name"), list(iter_rule_problem_cases()))
def test_sweep_member_matches_single_numpy_run(rule, name):
    lr, seeds, problem = np.geomspace(1e-4, 2e-3, 5), np.array([4, 1]), PROBLEMS[name]
    for domain in DOMAINS:
        swept = rule.replace(lr=lr[:, None])
        sweep = lu.run(swept, problem, W0, 11, domain=domain, seed=seeds, record_every=3)
        assert sweep.w.shape == (5, 2, 5, 2)
        for i, j in (0, 0), (4, 1):
            member_rule = rule.replace(lr=lr[i])
            single_run = lu.run(
                member_rule, problem, W0, 11, domain=domain, seed=seeds[j], compiled=False
            )
            assert_allclose(sweep.w[i, j], single_run.w[sweep.k], rtol=1e-9)
            assert_allclose(sweep[i, j].w, single_run.w[sweep.k], rtol=1e-9)
            assert_allclose(sweep.loss[i, j], single_run.loss[sweep.k], rtol=1e-8)
            assert_allclose(
                sweep.step_sizes[i, j], single_run.step_sizes[sweep.k[1:] - 1], rtol=1e-7
            )
            assert_allclose(
                sweep.regret([0, 1])[i, j], single_run.regret([0, 1])[sweep.k], rtol=1e-8
            )


def test_every_hyperparameter_can_be_swept(compiled):
    sample = np.random.default_rng(1).uniform
    names = "lr", "beta1", "beta2", "eps", "eps_root", "beta1_decay"
    values = {name: sample(0.1, 0.9, 70) for name in names}
    sweep = lu.run(lu.AMSGrad(**values), PROBLEMS["noisy"], W0, 20, compiled=compiled)
    for i in 0, 63, 69:
        rule = lu.AMSGrad(**{name: values[name][i] for name in names})
        assert_allclose(sweep.w[i], lu.run(rule, PROBLEMS["noisy"], W0, 20, compiled=False).w)


@pytest.mark.parametrize(
    "name",
    [
        "noisy",
        "linear",
        make_case("random", is_quick=False),
        make_case("many random", is_quick=False),
    ],
)
@pytest.mark.parametrize("member_count", [make_case(3, is_quick=False), 130])
def test_long_runs_continue_across_chunks_and_threads(name, member_count):
    rule, problem, steps = lu.Adam(lr=0.01, schedule="inverse_sqrt"), PROBLEMS[name], 33_000
    sweep = lu.run(rule, problem, W0, steps, seed=np.arange(member_count), record_every=7001)
    single_run = lu.run(rule, problem, W0, steps, seed=member_count - 1, compiled=member_count > 3)
    assert_allclose(sweep.w[-1], single_run.w[sweep.k], rtol=1e-9)


def test_records_hold_first_every_nth_and_last_iterate(compiled):
    def get_recorded_steps(steps, every):
        run = lu.run(
            lu.SGD(1), lu.LinearLosses([-1]), 0, steps, record_every=every, compiled=compiled
        )
        assert_array_equal(run.w[:, 0], run.k)
        return run.k.tolist()

    assert get_recorded_steps(7, 3) == [0, 3, 6, 7]
    assert get_recorded_steps(6, 3) == [0, 3, 6]
    assert get_recorded_steps(2, 5) == [0, 2]
    assert get_recorded_steps(0, 1) == [0]


def test_loss_is_full_objective_or_online_round_loss():
    run = lu.run(lu.SGD(0.1), PROBLEMS["logistic"], W0, 3)
    assert_allclose(run.loss, lu.Logistic(X, y, l2=0.1).value(run.w))
    assert_allclose(lu.run(lu.SGD(1), lu.LinearLosses([3, -1]), [1], 2).loss, [3, 2, -3])


def test_step_sizes_are_eta_over_a():
    run = lu.run(lu.AdaGrad(2, eps=0), lu.LinearLosses([[3, 1], [4, 0]]), [0, 0], 2)
    assert_allclose(run.step_sizes, [[2 / 3, 2], [2 / 5, 2]])


@pytest.mark.parametrize("w0", [[1, 2], (1, 2), np.array([1, 2], np.float32), np.arange(1.0, 3)])
def test_w0_of_any_type_is_converted_to_float64(w0, compiled):
    if isinstance(w0, np.ndarray):
        w0.flags.writeable = False
    run = lu.run(lu.Adam(0.1), PROBLEMS["quadratic"], w0, 5, compiled=compiled)
    assert_allclose(run.w, lu.run(lu.Adam(0.1), PROBLEMS["quadratic"], [1.0, 2.0], 5).w, 1e-14)
    assert list(w0) == [1, 2]


@pytest.mark.parametrize("domain", [None, lu.Box(-5, 5), lu.Ball(5)])
@pytest.mark.parametrize("rule", RULES[4:], ids=lambda rule: type(rule).__name__)
def test_overflow_of_squared_gradient_is_reported_as_divergence(rule, domain, compiled):
    for lr in 1, np.ones(8):
        problem = lu.LinearLosses([[1e200, 1], [1, 1]])
        run = lu.run(rule.replace(lr=lr), problem, [0, 0], 2, domain=domain, compiled=compiled)
        assert run.diverged.all()


@pytest.mark.parametrize("steps", [20, 2000])
def test_only_unstable_member_is_diverged(steps, compiled):
    lr = np.array([0.01] * 4 + [5] + [0.1] * 4)
    sweep = lu.run(lu.SGD(lr), PROBLEMS["quadratic"], W0, steps, compiled=compiled)
    assert_array_equal(sweep.diverged, lr == 5)
    assert_allclose(sweep.w[5], lu.run(lu.SGD(0.1), PROBLEMS["quadratic"], W0, steps).w)
    assert sweep.loss[:, -1].argmin() == 5


def test_distant_minimum_is_not_divergence():
    assert not lu.run(lu.SGD(0.5), lu.LeastSquares([[1]], [1e9]), [0], 50).diverged


def test_overflow_in_user_function_is_divergence():
    steep = lu.Objective(lambda w: math.cosh(w[0]), lambda w: [math.sinh(w[0])])
    assert lu.run(lu.SGD([0.01, 9]), steep, [3], 30).diverged.tolist() == [False, True]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_lazy_import_allows_compilation_and_replay():
    namespace = {"lu": lu}
    exec(
        "lazy import numpy as np\n"
        "lazy import not_installed\n"
        "class Rooted(lu.SGD):\n"
        "    def update(self, state, g, k):\n"
        "        return state, g, np.sqrt(k)\n"
        "class Unused(lu.SGD):\n"
        "    def update(self, state, g, k):\n"
        "        return state, g, not_installed.sqrt(k) if k < 0 else k**0.5\n",
        namespace,
    )
    arguments = lu.LinearLosses([3, -1, -1]), [1], 30
    options = {"domain": lu.Box(-1, 1), "record_every": 10}
    expected = lu.run(lu.SGD(0.1, schedule="inverse_sqrt"), *arguments, **options).regret()
    rooted, unused = (
        lu.run(namespace[n](0.1), *arguments, **options) for n in ("Rooted", "Unused")
    )
    assert not rooted.why_slow and "not_installed" in unused.why_slow
    assert_allclose([rooted.regret(), unused.regret()], [expected, expected])


def test_each_run_keeps_schedule_from_its_own_variables():
    runs = []
    for p in 1, 2:
        rule = lu.SGD([1, 2], schedule=lambda k: k**-p)  # noqa: B023 (Late binding is under test.)
        runs.append(lu.run(rule, lu.LinearLosses([-1]), [0], 2, record_every=2))
    assert runs[0][0].w[-1] == 1.5
    assert runs[0][0].step_sizes[-1] == 0.5


def test_growth_without_overflow_is_divergence():
    assert lu.run(lu.SGD([1.9, 2, 2.1]), lu.Quadratic([1]), [1], 100).diverged.tolist() == [0, 0, 1]


def test_tune_selects_by_median_loss():
    losses = np.array([[2, 2, 2], [1, 1, 100], [0, 3, 3]])
    assert lu.Tuning(lu.SGD(), np.array([0.1, 0.2, 0.3]), losses).best == lu.SGD(0.2)


def test_tune_scores_online_problem_by_regret():
    rule = lu.AMSGrad(beta1=0, beta2=0.1, schedule="inverse_sqrt")
    lrs, cycle = [0.01, 0.1, 0.5, 2], lu.LinearLosses([3, -1, -1])
    tuning = lu.tune(rule, cycle, [1], 3001, lrs, seeds=5, domain=lu.Box(-1, 1))
    assert tuning.best.lr == 0.5 and tuning.losses.shape == (4, 5)
    best_run = lu.run(tuning.best, cycle, [1], 3001, domain=lu.Box(-1, 1))
    assert tuning.spread[1] == best_run.regret()[-1]


def test_online_objective_receives_seed_and_is_scored_by_full_loss():
    def sample_target(k, seed):
        return np.random.default_rng([seed, k]).normal()

    problem = lu.OnlineObjective(
        lambda w, k, seed: (w[0] - sample_target(k, seed)) ** 2,
        lambda w, k, seed: 2 * (w - sample_target(k, seed)),
        full_loss=lambda w: w[0] ** 2 + 1,
    )
    tuning = lu.tune(lu.SGD(), problem, [3], 100, [0.001, 0.03, 0.5], seeds=5)
    assert tuning.best.lr == 0.03 and len(set(tuning.losses[1])) == 5
    assert tuning.losses[1, 4] == lu.run(tuning.best, problem, [3], 100, seed=4).w[-1, 0] ** 2 + 1


def test_tune_scores_by_held_out_loss():
    fit = lu.LeastSquares([[1]], [1])
    assert lu.tune(lu.SGD(), fit, [0], 1, [0.5, 1]).best.lr == 1
    assert lu.tune(lu.SGD(), fit, [0], 1, [0.5, 1], held_out=fit.on([[1]], [0.4])).best.lr == 0.5


def test_indexed_member_of_chaotic_sweep_matches_sweep():
    X, y = lu.datasets.breast_cancer()
    problem = lu.Logistic(sparse.csr_array(X), y)
    sweep = lu.run(lu.Adam(np.linspace(1, 2, 9)), problem, np.zeros(30), 300, record_every=100)
    assert_array_equal(sweep[4].w, sweep.w[4])
    assert_allclose(sweep[4].regret(np.zeros(30)), sweep.regret(np.zeros(30))[4])


def test_peak_memory_does_not_grow_with_step_count():
    arguments = lu.Adam(0.1), PROBLEMS["linear"], W0
    lu.run(*arguments, 40_000)
    tracemalloc.start()
    lu.run(*arguments, 3_000_000, domain=lu.Box(-1, 1), record_every=10**6).regret()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize("domain", [lu.Box(0.05, [0.3, 2]), lu.Ball(0.25), lu.Ball(9)])
@pytest.mark.parametrize("name", ["quadratic", "noisy", "linear", "random", "logistic", "sparse"])
def test_default_comparator_is_best_fixed_point(name, domain):
    problem, k = PROBLEMS[name], np.arange(1, 41)
    sweep = lu.run(lu.AdaGrad(0.1), problem, W0, 40, domain=domain, seed=[5, 2])
    for i, seed in enumerate([5, 2]):
        u = sweep[i].comparator()
        slope = problem.gradient(np.tile(u, (40, 1)), problem.draw(k, seed)).mean(axis=0)
        assert domain.contains(u)
        duality_gap = slope @ (u - domain.minimize_linear(slope))  # It bounds the suboptimality.
        assert duality_gap < 1e-6
        assert_allclose(sweep.regret()[i], sweep[i].regret(u), atol=1e-9)


@pytest.mark.exhaustive
def test_comparator_is_accurate_on_badly_scaled_data():
    X, y = lu.datasets.breast_cancer()
    problem, exact = lu.LeastSquares(X, y), np.linalg.lstsq(X, y)[0]
    for domain in lu.Box(-100, 100), lu.Ball(100):
        u = lu.run(lu.AdaGrad(), problem, np.zeros(30), 1, domain=domain).comparator()
        assert problem.value(u) == pytest.approx(problem.value(exact), rel=1e-7)


def test_tune_excludes_diverged_step_size():
    tuning = lu.tune(lu.SGD(), PROBLEMS["noisy"], [3, 3], 200, [9, 1e-4, 0.02], seeds=range(5))
    assert tuning.best == lu.SGD(0.02)
    assert tuning.bracketed
    assert np.isinf(tuning.losses[2]).all()
    assert tuning.spread[0] < tuning.spread[1] < tuning.spread[2]


@pytest.mark.parametrize(
    ("d", "member_count"),
    [
        make_case(d, member_count, is_quick=(d, member_count) == (5, 3))
        for d, member_count in itertools.product([1, 5, 11, 30, 120], [1, 3, 70])
    ],
)
def test_compiled_loop_matches_numpy_for_each_shape(d, member_count):
    sample = np.random.default_rng(d).normal
    X = sample(size=(20, d)) / d
    w0 = sample(size=d) / d
    lr = np.geomspace(0.01, 0.1, member_count)
    problems = (
        lu.Quadratic(X.T @ X, noise=1),
        lu.LinearLosses(X),
        lu.Logistic(X, X[:, 0] > 0, 0.1, 4),
    )
    for problem in *problems, lu.LeastSquares(X, X[:, 0]):
        for rule in lu.HeavyBall(lr), lu.AMSGrad(lr), lu.AdaGrad(lr, variant="scalar"):
            for domain in None, lu.Box(w0 - 0.1, w0 + 0.1), lu.Ball(np.linalg.norm(w0) + 0.01):
                actual, expected = (
                    lu.run(rule, problem, w0, 9, domain=domain, record_every=2, compiled=compiled)
                    for compiled in (True, False)
                )
                assert_allclose(actual.w, expected.w, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("batch_size", [None, 8])
def test_chaotic_run_is_replayed_exactly(batch_size):
    X, y = lu.datasets.breast_cancer()
    rosenbrock, logistic = lu.Rosenbrock(), lu.Logistic(X, y, batch_size=batch_size)
    for problem, rule in (logistic, lu.Adam(1)), (rosenbrock, lu.RMSProp(0.5, beta2=0.5)):
        for lr in rule.lr, rule.lr * np.linspace(1, 2, 9):
            run = lu.run(rule.replace(lr=lr), problem, np.zeros(problem.dim), 700, record_every=700)
            *_, (_, trajectory) = run.iter_trajectories()
            assert_array_equal(trajectory.w_next[-1].squeeze(), run.w[..., -1, :])


def test_gradient_of_wrong_shape_raises(compiled):
    class WrongShape(lu.Rosenbrock):
        def gradient(self, w, draw=None):
            return np.ones(3)

    with pytest.raises(ValueError, match="WrongShape.gradient must"):
        lu.run(lu.SGD([1, 2, 3]), WrongShape(), W0, 2, compiled=compiled)
