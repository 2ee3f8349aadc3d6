"""`refute` finds counterexamples that need tiny, growing, shrinking or sparse gradients."""

import numpy as np
import pytest

import lecture_utils as lu

BOX = lu.Box(-1, 1)


def find_counterexample(sides, rule=None, **options):
    return lu.refute(
        lu.Claim("claim", sides), rule or lu.SGD(), BOX, [1], 30, generations=1, **options
    )


@pytest.mark.parametrize(
    "bound",
    [
        1e-4,
        pytest.param(1, marks=pytest.mark.exhaustive),
        pytest.param(1e4, marks=pytest.mark.exhaustive),
    ],
)
@pytest.mark.parametrize("relative_eps", [1e-4, 1e-8])
def test_tiny_gradients_violate_the_adagrad_bound_that_omits_eps(bound, relative_eps):
    rule = lu.AdaGrad(2**0.5, eps=bound * relative_eps)
    counterexample = find_counterexample(
        lambda t: (t.regret, np.sqrt(8 * np.cumsum(t.g_squared))), rule, bound=bound
    )
    g = counterexample.plan.problem.gradients[:, 0]
    assert np.any(counterexample.regret()[1:] > np.sqrt(8 * np.cumsum(g**2)))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "ratio",
    [
        pytest.param(1.1, marks=pytest.mark.exhaustive),
        1.9,
        pytest.param(5, marks=pytest.mark.exhaustive),
    ],
)
def test_steadily_growing_or_shrinking_gradients_are_found(ratio, direction):
    def is_geometric(g):
        magnitudes = abs(g[::direction, 0])
        return np.all(magnitudes[1:] > ratio * magnitudes[:-1])

    counterexample = find_counterexample(lambda t: (float(is_geometric(t.g)), 0.5))
    assert is_geometric(counterexample.plan.problem.gradients)


def test_sparse_gradients_are_found():
    counterexample = find_counterexample(
        lambda t: (float(0 < np.count_nonzero(t.g) < 4), 0.5), bound=3
    )
    g = counterexample.plan.problem.gradients
    assert 0 < np.count_nonzero(g) < 4 and abs(g).max() <= 3


def test_a_nan_side_is_not_a_counterexample():
    assert find_counterexample(lambda t: (abs(t.g) / t.A, 1), lu.AdaGrad(eps=0)) is None


def test_a_rule_that_is_undefined_at_zero_is_searched_without_sparse_gradients(capsys):
    class Normalized(lu.Optimizer):
        def update(self, state, g, k):
            return state, g / abs(g), 1

    assert find_counterexample(lambda t: (abs(t.m), 1), Normalized()) is None
    assert "Sparse gradients were not tried" in capsys.readouterr().out


def test_an_invalid_claim_keeps_its_error_message():
    with pytest.raises(ValueError, match="must be real numbers"):
        find_counterexample(lambda t: (None, 1))
