"""The tolerance is the rounding error of one step and one entry."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lecture_utils as lu
from lecture_utils import proofs

BOX = lu.Box(-1, 1)
RULES = {
    "scalar": lu.AdaGrad(0.1, variant="scalar", eps=0),
    "diagonal": lu.AdaGrad(0.1, eps=0),
    "full": lu.AdaGrad(0.1, variant="full", eps=0),
    "factored": lu.Shampoo(0.1),
}
SCALES = [
    1e-8,
    pytest.param(1e-4, marks=pytest.mark.exhaustive),
    pytest.param(1, marks=pytest.mark.exhaustive),
    pytest.param(1e4, marks=pytest.mark.exhaustive),
    1e8,
]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def check_claim(run, sides, u=None, **options):
    return lu.check_proof(run, u, claims=lu.Claim("claim", sides, **options))["claim"]


def run_on_linear_losses(rule, gradients, w0, steps, **options):
    return lu.run(rule, lu.LinearLosses(gradients), w0, steps, compiled=steps > 500, **options)


def get_failing_steps(line):
    return line.k[~line.ok].tolist()


def assert_every_line_holds(run, u, claims=None):
    ledger = lu.check_proof(run, u, claims=claims)
    assert all(line.holds for line in ledger.values()), ledger


def make_tabulated_rule(matrices):
    class Tabulated(lu.Optimizer):
        def update(self, state, g, k):
            return state, g, matrices[k - 1]

    return Tabulated(1)


@SEEDED
@given(
    form=st.sampled_from(list(RULES)),
    quantity=st.sampled_from(["g", "m", "w_next", "trace", "g_squared", "loss", "constant"]),
    exponent=st.integers(-100, 100),
    step=st.integers(0, 5),
    entry=st.integers(0, 3),
    seed=st.integers(0, 2**16),
    equality=st.booleans(),
)
def test_a_claim_that_is_false_by_a_thousandth_in_one_entry_fails_there(
    form, quantity, exponent, step, entry, seed, equality
):
    rng = np.random.default_rng(seed)
    gradients = rng.uniform(1, 2, (6, 4)) * 10.0 ** (exponent + rng.integers(0, 17, (6, 4)))
    gradients[step] /= 1e8
    gradients[step, entry] = 10.0 ** (exponent - 8)
    run = run_on_linear_losses(RULES[form], gradients.reshape(6, 2, 2), np.ones((2, 2)), 6)

    def get_values(t):
        return gradients if quantity == "constant" else getattr(t, quantity).reshape(6, -1)

    bound = np.array(get_values(lu.check_proof(run, np.zeros(4)).record))
    assert check_claim(run, lambda t: (get_values(t), bound), equality=equality).holds
    index = step, entry % bound.shape[1]
    bound[index] -= 1e-3 * abs(bound[index])
    line = check_claim(run, lambda t: (get_values(t), bound), equality=equality)
    assert get_failing_steps(line) == [step + 1]
    assert line.sides(step + 1)[1] == bound[index]


@SEEDED
@given(
    form=st.sampled_from(["scalar", "diagonal", "full"]),
    exponent=st.integers(-100, 100),
    step=st.integers(1, 4),
    log_condition_fraction=st.floats(0, 1),
    correlation=st.floats(-0.5, 0.5),
)
def test_monotone_fails_where_one_direction_decreases_by_a_thousandth(
    form, exponent, step, log_condition_fraction, correlation
):
    # A full matrix resolves a ratio of 1e10 between its eigenvalues to 0.1%.
    large = 10 ** (log_condition_fraction * (10 if form == "full" else 50))
    off_diagonal = correlation * np.sqrt(large)
    matrices = np.tile([[1, off_diagonal], [off_diagonal, large]], (5, 1, 1))
    matrices[step:, 0, 0] = 0.999
    matrices *= 10.0**exponent
    forms = {"scalar": matrices[:, 0, 0], "diagonal": matrices[:, [0, 1], [0, 1]], "full": matrices}
    run = run_on_linear_losses(make_tabulated_rule(forms[form]), [[1, 1]], [0, 0], 5)
    assert get_failing_steps(lu.check_proof(run, [0, 0])["monotone"]) == [step + 1]


@pytest.mark.parametrize("variant", ["diagonal", "full"])
@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1, 1e20])
def test_sides_without_cancellation_are_compared_to_twelve_digits(variant, scale):
    run = run_on_linear_losses(RULES[variant], [[1, 2]], [0, 0], 2)
    assert check_claim(run, lambda t: (scale * (1 + 1e-13), scale)).holds
    assert not check_claim(run, lambda t: (scale * (1 + 1e-12), scale)).holds
    assert not check_claim(run, lambda t: (scale * (1 - 1e-12), scale), equality=True).holds


def test_a_large_first_bound_affects_no_later_tolerance_or_display():
    run = lu.run(lu.SGD(0.1), lu.Quadratic([1]), [1], 100)
    assert check_claim(run, lambda t: (5, 1 / (t.k - 1 + 1e-10))).first_failing_step == 2
    assert check_claim(run, lambda t: (0.5, np.where(t.k == 1, 1e30, 1))).sides(9) == (0.5, 1)


def test_rounding_noise_is_displayed_as_zero():
    run = run_on_linear_losses(lu.SGD(0.1), [1], [7.3], 5)
    line = check_claim(run, lambda t: (t.w - t.w_next - 0.1, 0), equality=True)
    assert line.lhs.any() and [line.sides(k) for k in line.k] == [(0, 0)] * 5


@pytest.mark.parametrize("rule", [lu.SGD(0.1), lu.PreconditionedGD(0.1, P=np.eye(2))])
def test_a_large_initial_loss_does_not_mask_the_noise_floor_of_sgd(rule):
    run = lu.run(rule, lu.Quadratic([1, 1], noise=0.1), [1e4, 1e4], 1000)
    line = check_claim(run, lambda t: (t.plan.problem.value(t.w), 1e8 * 0.9 ** (t.k - 1)))
    assert np.array_equal(line.ok, line.lhs <= line.rhs) and not line.ok[-1]


def test_a_large_initial_coordinate_does_not_mask_failures_of_the_descent_proof():
    run = lu.run(lu.SGD(0.5), lu.Quadratic([1, 1], noise=1e-6), [1e12, 1], 200)
    ledger = lu.check_proof(run, claims=proofs.GRADIENT_DESCENT)
    assert ledger["step"].first_failing_step == 1 and not ledger["loss"].ok[-1]


def test_a_large_eps_does_not_mask_a_missing_bias_correction():
    for is_corrected in True, False:
        run = run_on_linear_losses(lu.RMSProp(eps=1, bias_correction=is_corrected), [1e-8], [0], 5)
        assert lu.check_proof(run, claims=proofs.BIAS_CORRECTION).holds is is_corrected


@pytest.mark.parametrize(
    ("variant", "large"), [("diagonal", 1e10), ("diagonal", 1e30), ("full", 1e5)]
)
def test_a_large_coordinate_does_not_mask_the_non_monotonicity_of_rmsprop(variant, large):
    rule = lu.RMSProp(0.5, beta2=0.1, eps=0, schedule="inverse_sqrt", variant=variant)
    gradients = [[3, large], [-1, large], [-1, large]]
    line = lu.check_proof(run_on_linear_losses(rule, gradients, [1, -1], 30, domain=BOX))[
        "monotone"
    ]
    assert line.holds is False
    if variant == "diagonal":
        assert line.sides(2)[1] == pytest.approx(2 * np.sqrt(2 * 1.71) - 2 * np.sqrt(8.1))


def test_rounding_in_a_large_entry_does_not_mask_a_decrease_in_another():
    diagonals = np.array([[1, 1e20], [0.5, np.nextafter(1e20, 0)]])
    run = run_on_linear_losses(make_tabulated_rule(diagonals), [[1, 1]], [0, 0], 2)
    line = lu.check_proof(run, [0, 0])["monotone"]
    assert line.first_failing_step == 2 and line.sides(2) == (0, -0.5)


def test_terms_and_rounding_apply_only_to_their_own_step_and_entry():
    run = run_on_linear_losses(lu.SGD(), [[1, 1]], [0, 0], 3)
    violations = np.array([[1e-3, 0], [1e-3, 0], [0, 1e-3]])
    allowed = np.array([[1, 0], [0, 0], [1, 0]])
    for options in {"terms": lambda t: [1e12 * allowed]}, {"rounding": lambda t: allowed}:
        assert get_failing_steps(check_claim(run, lambda t: (violations, 0), **options)) == [2, 3]
    assert not check_claim(run, lambda t: (1, 0), terms=lambda t: [np.inf]).holds


@pytest.mark.parametrize("steps", [2, 50, 20_000])
def test_the_tolerance_covers_cancellation_but_not_a_real_violation(steps):
    gradients = 1e8 ** np.arange(-8, 8)[:, None] * [1, -1]
    run = run_on_linear_losses(lu.AdaGrad(1e-6, eps=0), gradients, [1e4, 10_001.3], steps)
    line = check_claim(run, lambda t: (abs(t.w_next - t.w), t.eta))
    assert line.holds and np.any(line.lhs > line.rhs * (1 + 1e-9))
    assert not check_claim(run, lambda t: (abs(t.w_next - t.w), 0.999 * t.eta)).ok[:16].any()
    assert not check_claim(
        run, lambda t: (abs(t.w_next - t.w), t.eta), estimate_rounding=False
    ).holds


@pytest.mark.parametrize(
    "sides",
    [
        lambda t: (np.cumsum(t.g, axis=0) * 0.1 + t.w_next, 0),
        lambda t: (np.log(1 + 1e-12 * t.g), 1e-12 * t.g),
        lambda t: (1e-12 * t.g, np.exp(1e-12 * t.g) - 1),
        lambda t: (t.loss - t.loss_at_u - t.g_dot, 0),
    ],
)
def test_true_claims_hold_although_their_computed_sides_cross(sides):
    run = run_on_linear_losses(lu.SGD(0.1), [0.3] * 5000 + [-0.7] * 5000, [0], 10_000)
    line = check_claim(run, sides, [0.37])
    assert line.holds and np.any(line.lhs > line.rhs)


def test_the_tolerance_of_a_sum_covers_absorbed_terms():
    run = run_on_linear_losses(lu.SGD(1), [1] + [1e-16] * 999, [1], 1000)

    def make_sides(offset):  # The sum absorbs every term but the first.
        return lambda t: (np.cumsum(t.w_next - t.w, axis=0) + 1 - t.w_next, offset)

    line = check_claim(run, make_sides(0), equality=True)
    assert line.holds and line.lhs[-1] == pytest.approx(999e-16, abs=1e-20)
    assert not check_claim(run, make_sides(1e-11), equality=True).ok.any()


def test_a_descent_claim_is_resolved_despite_a_large_constant_in_the_loss():
    problem = lu.Objective(lambda w: 1e10 + w @ w, lambda w: 2 * w)
    run = lu.run(lu.SGD(0.25), problem, [1], 40)

    def make_sides(factor):
        return lambda t: (
            t.plan.problem.value(t.w_next) - t.plan.problem.value(t.w),
            -factor * t.g_squared,
        )

    assert check_claim(run, make_sides(3 / 16)).holds
    assert check_claim(run, make_sides(1.001 * 3 / 16)).first_failing_step == 1


@pytest.mark.parametrize(
    "sides",
    [
        lambda t: (np.floor(t.g), 0.5),
        lambda t: (1, np.where(t.g == 1, 0.999, 1e6)),
        lambda t: (0.5, abs(np.sign(t.g - t.m))),
        lambda t: (1, 0.5 + np.sqrt(t.g - t.m)),
        lambda t: (1, {1.0: 0.5}[t.g[0, 0]]),
    ],
)
def test_a_discontinuity_does_not_count_as_rounding_error(sides):
    assert not check_claim(run_on_linear_losses(lu.SGD(), [1], [0], 200), sides).ok.any()


@pytest.mark.parametrize("singular_value", [0, 1e-9, 1e-7, 1e-6, 1e-3])
def test_muons_step_attains_the_nuclear_norm_of_a_nearly_singular_matrix(singular_value):
    rotation = np.array([[0.6, -0.8], [0.8, 0.6]])
    gradients = [rotation @ np.diag([1, singular_value]) @ rotation]
    run = run_on_linear_losses(lu.Muon(ns_steps=None), gradients, np.zeros((2, 2)), 3)

    def make_sides(factor):
        return lambda t: (
            t.m_dual,
            factor * np.linalg.matrix_norm(t.m.reshape(-1, 2, 2), ord="nuc"),
        )

    assert check_claim(run, make_sides(1), equality=True).holds
    assert not check_claim(run, make_sides(1 + 1e-5), equality=True).ok.any()


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize("scale", SCALES)
def test_the_regret_theorems_hold_at_every_scale(scale, is_mixed):
    rng = np.random.default_rng(0)
    amsgrad = lu.AMSGrad(0.3, beta1=0, eps=0, bias_correction=False, schedule="inverse_sqrt")
    theorems = [
        *((RULES[form], proofs.ADAGRAD_IN_FULL) for form in ("scalar", "diagonal", "full")),
        (lu.AdaGrad(2, variant="full", eps=1e-8), proofs.ADAGRAD_IN_FULL),
        (lu.SGD(0.1 / scale, schedule="inverse_sqrt"), proofs.ANY_RULE),
        (amsgrad, proofs.AMSGRAD),
        (amsgrad.replace(beta1=0.9), proofs.MOMENTUM),
        (lu.Adam(beta2=0.99999), proofs.BIAS_CORRECTION),
        (lu.Shampoo(0.3), proofs.SHAMPOO),
        (lu.Shampoo(0.3, variant="one_sided"), proofs.ONE_SIDED_SHAMPOO),
    ]
    for rule, claims in theorems:
        for domain, row_count in (BOX, 1), (BOX, 9), (lu.Ball(1), 2), (lu.Ball(1), 9):
            scales = scale * 10 ** (is_mixed * rng.uniform(-8, 8, 4))
            gradients = (rng.normal(size=(row_count, 4)) * scales).reshape(-1, 2, 2)
            run = run_on_linear_losses(rule, gradients, np.zeros((2, 2)), 20, domain=domain)
            assert_every_line_holds(run, None, claims)


@pytest.mark.parametrize("scale", SCALES)
def test_the_theorems_hold_on_runs_that_converge_and_underflow(scale):
    problem = lu.Quadratic(scale * np.array([[2, 1], [1, 3]]))
    run = lu.run(lu.SGD(0.4 / scale), problem, [0.9, -0.3], 1200, domain=BOX)
    assert abs(run.w[-1]).max() < 1e-300
    for claims in proofs.GRADIENT_DESCENT, proofs.ONLINE_TO_BATCH, proofs.ANY_RULE:
        assert_every_line_holds(run, [0, 0], claims)
    run = lu.run(lu.HeavyBall(0.4 / scale, beta1=0.1), problem, [0.9, -0.3], 1200, domain=BOX)
    ledger = lu.check_proof(run, [0, 0])
    assert ledger.holds and ledger["momentum"].holds


@pytest.mark.parametrize("scale", SCALES)
def test_a_users_full_adagrad_holds_although_its_root_magnifies_rounding(scale):
    class FullAdaGrad(lu.Optimizer):
        def start(self, w):
            return 0

        def update(self, G, g, k):
            G = G + np.outer(g, g)
            values, vectors = np.linalg.eigh(G)
            return G, g, vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T

    rng = np.random.default_rng(0)
    for _ in range(8):
        gradients = scale * rng.normal(size=(2, 5)) * 10 ** rng.uniform(-4, 4, 5)
        run = run_on_linear_losses(FullAdaGrad(0.3), gradients, np.zeros(5), 20, domain=lu.Ball(1))
        assert_every_line_holds(run, None, proofs.ANY_RULE)


@pytest.mark.parametrize("eps", [0, 1e-8, 0.1])
def test_expansion_holds_with_weight_decay_in_the_null_space_of_a_full_matrix(eps):
    rule = lu.AdamW(0.1, variant="full", eps=eps, weight_decay=0.3)
    run = lu.run(rule, lu.LinearLosses([[1, 2, 0]]), [0.3, -0.2, 0.4], 20, domain=lu.Ball(1))
    assert lu.check_proof(run)["expansion"].holds


@pytest.mark.parametrize("factor", [0.5, 1.001])
def test_the_descent_lemma_is_resolved_when_the_loss_cancels_to_zero(factor):
    problem = lu.Objective(lambda w: np.log(np.cosh(w)).sum(), np.tanh)
    claim = lu.Claim(
        "descent", lambda t: (t.plan.problem.value(t.w_next), t.loss - factor * t.eta * t.g_squared)
    )
    run = lu.run(lu.SGD(0.3), problem, [1], 400)
    assert run.loss[-1] == 0 and lu.check_proof(run, claims=claim).holds == (factor < 1)


def test_a_gradient_inherits_the_rounding_of_its_point_but_not_a_jump_at_a_kink():
    smooth = lu.Objective(lambda w: (w[0] - 1) ** 2 / 2, lambda w: w - 1)
    kinked = lu.Objective(lambda w: abs(w[0] - 1), lambda w: np.sign(w - 1))
    for problem, start, sides, expected in [
        (smooth, 2, lambda t: (abs(t.g), 0.8 ** (t.k - 1)), True),
        (smooth, 2, lambda t: (abs(t.g), 0.69 ** (t.k - 1)), False),
        (kinked, 1, lambda t: (0.001, abs(t.g)), False),
    ]:
        run = lu.run(lu.SGD(0.3), problem, [start], 400)
        assert lu.check_proof(run, claims=lu.Claim("rate", sides)).holds == expected


@pytest.mark.parametrize("name", ["regret", "loss", "eta", "k", "u", "M", "g"])
def test_record_arrays_are_read_only(name):
    run = lu.run(lu.SGD(), lu.LinearLosses([1]), [1], 5, domain=lu.Box(-1, 1))
    with pytest.raises(ValueError, match="read-only"):
        lu.check_proof(run, claims=lu.Claim("writes", lambda t: (getattr(t, name).fill(0), 1)))


def test_a_diagonal_written_as_a_full_matrix_is_monotone_entry_by_entry():
    matrices = [np.diag([1, 1e10]), np.diag([0.999, 2**0.5 * 1e10])]
    run = run_on_linear_losses(make_tabulated_rule(matrices), [[1, 1e10]], [0, 0], 2)
    assert get_failing_steps(lu.check_proof(run, [0, 0])["monotone"]) == [2]


def test_convexity_holds_in_the_null_space_of_a_quadratic():
    direction = np.array([0.3, 0.7, 1.1])
    run = lu.run(lu.SGD(0.3), lu.Quadratic(np.outer(direction, direction)), [0.5, -0.9, 0.7], 300)
    assert lu.check_proof(run, [0.7, -0.3, 0])["convexity"].holds


def test_a_constant_corrected_average_is_monotone():
    run = run_on_linear_losses(lu.RMSProp(beta2=0.99999, bias_correction=True), [0.3], [0], 50)
    line = lu.check_proof(run, [0])["monotone"]
    assert line.holds and line.rhs.min() < 0
