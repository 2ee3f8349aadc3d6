"""The explorers that accept a user's optimizer, problem or claims."""

import math

import numpy as np
import pytest
from matplotlib.lines import Line2D

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.views import lecture4
from support.explorer_checks import assert_controls_work


class CustomRMSProp(lu.Optimizer):
    beta2: float = 0.9

    def update(self, G, g, k):
        G = self.beta2 * G + (1 - self.beta2) * g**2
        return G, g, np.sqrt(G)


def test_step_size_explorer_plots_the_run_and_reports_divergence():
    bowl = lu.Quadratic([100, 1])
    explorer = views.explore_step_size(lu.SGD(0.01), bowl, [1, 1], 50)
    explorer.set(lr=0.0123)
    run = lu.run(lu.SGD(0.0123), bowl, [1, 1], 50)
    lines = [line for line in explorer.figure.findobj(Line2D) if line.get_animated()]
    _, path, loss_line, _, lr_marker = lines
    assert np.allclose(path.get_xydata(), run.w)
    assert np.allclose(loss_line.get_ydata(), run.loss)
    assert np.allclose(lr_marker.get_xydata(), [0.0123, run.loss[-1]])
    explorer.choose("too large")
    assert "diverges" in explorer.text


@pytest.mark.parametrize(
    ("problem", "w0"),
    [
        pytest.param(
            lu.Objective(lambda w: np.cosh(w).sum() - 9, np.sinh),
            [2, 1],
            marks=pytest.mark.exhaustive,
        ),
        (lu.Quadratic([2]), [1]),
        pytest.param(
            lu.LeastSquares(np.vander(np.arange(6.0), 3), np.arange(6), batch_size=2),
            [1, 1, 1],
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_step_size_explorer_accepts_a_custom_optimizer_and_problem(problem, w0):
    assert_controls_work(views.explore_step_size([CustomRMSProp(), lu.SGD()], problem, w0, 20))


def test_ledger_explorer_names_the_line_that_each_switch_breaks():
    explorer = views.explore_ledger()
    for preset, verdict in {
        "break convexity": "line 3 (convexity) fails",
        "break the projection": "line 2 (projection) fails",
        "break monotonicity": "line 4 (monotone) fails, first at step 2",
        "a harmless switch": "is harmless",
        "all is well": "every line that applies holds",
    }.items():
        explorer.choose(preset)
        assert verdict in explorer.text


@pytest.mark.exhaustive
def test_ledger_explorer_accepts_a_custom_optimizer():
    assert_controls_work(
        views.explore_ledger(CustomRMSProp(), lu.LinearLosses([3, -1, -1]), 30, w0=[1])
    )


def test_failure_map_accepts_a_custom_optimizer():
    explorer = views.explore_failure_map(CustomRMSProp(), steps=2000)
    final_points = explorer.figure.axes[0].images[0].get_array()
    assert final_points.shape == (100, 100)
    assert final_points[10].min() > 0.9 and final_points[90].max() < -0.9
    assert explorer.controls["beta1"].disabled


def test_failure_map_marks_betas_outside_the_grid_with_an_arrow():
    explorer = views.explore_failure_map(lu.Adam(), steps=300)
    explorer.set(beta2=0.999)
    assert explorer.figure.axes[0].lines[0].get_marker() == "^"


def test_step_size_window_ignores_a_diverging_method():
    class GradientAscent(lu.Optimizer):
        def update(self, state, g, k):
            return state, -100 * g, 1

    explorer = views.explore_step_size(
        [lu.SGD(), GradientAscent()], lu.Quadratic([2, 1]), [1, 1], lrs=(1e-3, 1)
    )
    assert np.ptp(explorer.figure.axes[0].get_ylim()) < 2


def test_preset_keeps_the_method_and_custom_optimizers_get_distinct_colors():
    class OtherRMSProp(CustomRMSProp):
        pass

    explorer = views.explore_ledger(
        [CustomRMSProp(), OtherRMSProp()], lu.LinearLosses([3, -1, -1]), 9, w0=[1]
    )
    explorer.set(method="OtherRMSProp")
    explorer.choose("first step")
    assert explorer.values["method"] == "OtherRMSProp" and explorer.values["k"] == 1
    assert views.look(CustomRMSProp())["color"] != views.look(OtherRMSProp())["color"]


def test_failure_map_rejects_betas_with_other_names():
    class RenamedBeta(lu.SGD):
        b1: float = 0.9

    with pytest.raises(ValueError, match="beta1 and beta2"):
        views.explore_failure_map(RenamedBeta())


def test_contours_are_drawn_for_a_loss_that_raises_outside_its_domain():
    problem = lu.Objective(
        lambda w: w[0] - math.log(w[0]) + w[1] ** 2, lambda w: [1 - 1 / w[0], 2 * w[1]]
    )
    explorer = views.explore_step_size(
        lu.SGD(), problem, [2, 1], 9, lrs=(0.01, 0.1), window=(-1, 3, -2, 2)
    )
    assert explorer.figure.axes[0].collections


def test_counterexample_explorer_rejects_a_function_as_its_proof():
    with pytest.raises(ValueError, match="claims must be a list of lu.Claim"):
        lecture4.explore_proof(lambda run: {})


def test_step_size_explorer_ends_a_diverging_path_just_outside_the_window():
    explorer = views.explore_step_size(
        lu.SGD(0.025), lu.Quadratic([100, 1]), [1, 1], 50, window=(-3, 3, -2, 2)
    )
    path = explorer.figure.axes[0].lines[-1]
    assert np.allclose(path.get_xdata(), [1, -1.5, 2.25, -3.375])


@pytest.mark.parametrize(
    ("lr", "w0", "steps", "expected"),
    [
        (0.25, [1, 1], 1, "weight 1 goes from 1 to 0; weight 2 goes from 1 to 0.75."),
        (0.25, [1, 0], 9, "1 to 0 and stops there by step 1; weight 2 stays at 0."),
        (0.25, [3, 0], 400, "The first 2 steps move a distance of 3."),
        (0.25, [0, 0], 9, "No learning rate on the curve ends below the first loss."),
        (10, [1, 1], 400, "The weights overflow by step 194."),
    ],
)
def test_step_size_explorer_describes_the_weights(lr, w0, steps, expected):
    explorer = views.explore_step_size(lu.SGD(lr), lu.Quadratic([4, 1]), w0, steps)
    assert expected in explorer.description


def test_adversary_explorer_describes_the_plotted_gradients():
    explorer = views.explore_adversary(lu.SGD(10), 90, period=2, generations=30)
    assert "the first 60 rounds the gradient changes sign 59 times" in explorer.description
    assert "alternation of signs is in rounds 1 to 60." in explorer.description


def test_failure_map_describes_each_map_and_path():
    explorer = views.explore_failure_map(CustomRMSProp(), steps=3000)
    wrong_row_count = np.sum(explorer.figure.axes[0].images[0].get_array()[:, 0] > 0)
    assert explorer.description.startswith(
        f"CustomRMSProp is wrong (orange) on {wrong_row_count}.0% of its map, "
        f"within β₁ 0 to 0.99 and β₂ 0 to {(wrong_row_count - 1) / 100}. "
        "At the ring, CustomRMSProp ends wrong, and after step 1,500 its w has no net change."
    )
    explorer.set(c=2)
    assert "wrong nowhere" in explorer.description and "ends wrong" not in explorer.description
