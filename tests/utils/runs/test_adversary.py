"""`adversary`, the search for worst-case linear losses, and its explorer."""

import itertools

import numpy as np
import pytest
from matplotlib.lines import Line2D

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.views.framework.text_artists import Readout
from support.explorer_checks import assert_controls_work

INTERVAL = lu.Box(-1, 1)
ADAGRAD = lu.AdaGrad(2**0.5, eps=0)
SHORT_MEMORY_RMSPROP = lu.RMSProp(0.5, beta2=0.1, eps=0, schedule="inverse_sqrt")


class CustomAdaGrad(lu.Optimizer):
    def update(self, G, g, k):
        G = G + np.linalg.norm(g) ** 2
        return G, g, np.sqrt(G)


def get_readout_text(explorer):
    return " | ".join(text.get_text() for text in explorer.figure.findobj(Readout))


def get_curves(explorer):
    return [line.get_ydata() for line in explorer.figure.findobj(Line2D) if line.get_animated()]


@pytest.mark.parametrize(
    "rule", [ADAGRAD, lu.SGD(0.5), pytest.param(lu.Adam(0.3), marks=pytest.mark.exhaustive)]
)
def test_adversary_reaches_97_percent_of_exhaustive_sign_search(rule):
    runs = (
        lu.run(rule, lu.LinearLosses(signs), [1], 6, domain=INTERVAL)
        for signs in itertools.product([-1, 1], repeat=6)
    )
    result = lu.adversary(rule, INTERVAL, [1], 6)
    # It can stop at a local maximum: for AdaGrad, 4.48 where the signs reach 4.55.
    assert result.regret()[-1] >= 0.97 * max(run.regret()[-1] for run in runs)


@pytest.mark.parametrize("variant", ["scalar", "diagonal", "full"])
def test_adversary_respects_bound_and_adagrad_proof_holds(variant):
    rule = ADAGRAD.replace(variant=variant)
    result = lu.adversary(rule, lu.Ball(1), [0, 0], 8, bound=3, generations=20)
    assert result.plan.problem.gradients.shape == (8, 2)
    assert 1 < np.abs(result.plan.problem.gradients).max() <= 3
    ledger = lu.check_proof(result)
    assert ledger.holds and ledger["regret"].lhs[-1] > 0.3 * ledger["regret"].rhs[-1]


def test_adversary_matches_regret_of_known_counterexample():
    known = lu.run(SHORT_MEMORY_RMSPROP, lu.LinearLosses([3, -1, -1]), [1], 600, domain=INTERVAL)
    result = lu.adversary(
        SHORT_MEMORY_RMSPROP, INTERVAL, [1], 600, period=3, bound=3, generations=40
    )
    assert result.plan.problem.gradients.shape == (3, 1)
    assert result.regret()[-1] >= known.regret()[-1]
    assert lu.check_proof(result).first_failure == "monotone"


def test_search_is_determined_by_seed_for_built_in_and_custom_rules():
    def search_gradients(rule, seed):
        result = lu.adversary(rule, INTERVAL, [1], 8, generations=2, seed=seed)
        return result.plan.problem.gradients

    assert np.array_equal(search_gradients(ADAGRAD, 1), search_gradients(ADAGRAD, 1))
    assert not np.array_equal(search_gradients(ADAGRAD, 1), search_gradients(ADAGRAD, 2))
    assert np.allclose(search_gradients(CustomAdaGrad(2**0.5), 1), search_gradients(ADAGRAD, 1))


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ({"optimizer": lu.SGD([0.1, 0.2])}, "optimizer"),
        ({"domain": None}, "domain"),
        ({"domain": lu.Box(0, np.inf)}, "domain"),
        ({"w0": [2]}, "w0"),
        ({"steps": 0}, "steps"),
        ({"steps": 3000}, "period"),
        ({"period": 0}, "period"),
        ({"bound": -1}, "bound"),
        ({"generations": 0}, "generations"),
    ],
)
def test_adversary_error_names_invalid_argument(overrides, name):
    with pytest.raises(ValueError, match=name):
        lu.adversary(
            **{"optimizer": ADAGRAD, "domain": INTERVAL, "w0": [1], "steps": 5} | overrides
        )


@pytest.mark.exhaustive
def test_explorer_plots_search_result():
    explorer = views.explore_adversary(ADAGRAD, 12, generations=30)
    explorer.set(lr=0.5, horizon=9)
    result = lu.adversary(ADAGRAD.replace(lr=0.5), INTERVAL, [1], 9, generations=30)
    stems, best, path, bound, regret = get_curves(explorer)
    g = result.plan.problem.gradients[:, 0]
    assert np.allclose(stems[1::3], g)
    assert np.allclose(best, -np.sign(g.sum()))
    assert np.allclose(path, result.w[:-1, 0])
    assert np.allclose(regret, result.regret()[1:])
    assert np.allclose(bound, (4 / (2 * 0.5) + 0.5) * np.sqrt(np.cumsum(g**2)))
    assert f"{regret[-1] / bound[-1]:.0%} of the bound" in get_readout_text(explorer)


@pytest.mark.exhaustive
def test_explorer_draws_bound_only_if_proof_holds():
    assert "bound 201.50" in get_readout_text(
        views.explore_adversary(lu.SGD(), 300, period=3, generations=10)
    )
    explorer = views.explore_adversary(SHORT_MEMORY_RMSPROP, 300, period=3, generations=10)
    assert "no bound: monotone fails" in get_readout_text(explorer)
    assert len(get_curves(explorer)[3]) == 0


@pytest.mark.exhaustive
def test_explorer_controls_work_at_limits_and_with_custom_rule():
    assert_controls_work(views.explore_adversary([ADAGRAD, CustomAdaGrad(0.5)], 6, generations=2))
    assert_controls_work(views.explore_adversary(lu.AMSGrad(0.1), 1000, period=4, generations=2))


@pytest.mark.exhaustive
def test_explorer_uses_fewer_generations_for_uncompiled_rule():
    calls = []

    class CallCounting(CustomAdaGrad):
        def update(self, G, g, k):
            calls.append(k)
            return super().update(G, g, k)

    explorer = views.explore_adversary(CallCounting(0.5), 30)
    calls.clear()
    explorer.set(lr=1)
    assert 128 <= calls.count(30) < 128 * 100


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ({"methods": "Adam"}, "methods"),
        ({"steps": 1}, "steps"),
        ({"steps": 100}, "period"),
        ({"period": 0}, "period"),
        ({"w0": 2}, "w0"),
        ({"generations": 0}, "generations"),
    ],
)
def test_explorer_error_names_invalid_argument(overrides, name):
    with pytest.raises(ValueError, match=name):
        views.explore_adversary(**{"methods": ADAGRAD} | overrides)
