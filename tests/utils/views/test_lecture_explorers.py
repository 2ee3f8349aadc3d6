"""The verdicts, descriptions and paths of the lectures' own explorers."""

import itertools
import re

import numpy as np
import pytest

from lecture_utils.views import lecture1, lecture2, lecture3, lecture4, lecture5, lecture6
from lecture_utils.views.framework.control_widgets import Coordinate
from support.explorer_checks import get_extreme_values

PRECONDITIONED = {"strength": 1, "angle": 30}
HEAVY_BALL = {"kappa": 100, "beta1": 0.6}  # The limit is η = 2(1 + β₁) / ((1 - β₁)κ) = 0.08.


@pytest.mark.parametrize(
    ("explore", "values", "expected"),
    [
        (lecture1.explore_bowl, {"kappa": 8, "lr": 0.25}, "descent never converges"),
        (lecture1.explore_bowl, {"kappa": 8, "lr": 0.25, "angle": 30}, "never converges"),
        (lecture1.explore_bowl, {"kappa": 8, "lr": 0.250001}, "descent diverges"),
        (lecture1.explore_bowl, {"kappa": 8, "lr": 0.249999}, "needs over 5,000 steps"),
        # Only the gentle direction has a component, and 0.75²ᵏ < 10⁻⁶ from k = 25.
        (lecture1.explore_bowl, {"kappa": 30, "lr": 0.25, "x": 0}, "needs 25 steps"),
        (lecture1.explore_bowl, {"kappa": 30, "lr": 0.25, "y": 0, "angle": 90}, "diverges"),
        (lecture1.explore_bowl, {"lr": 2, "x": 0, "y": 0}, "needs no step"),
        (lecture1.explore_momentum, HEAVY_BALL | {"lr": 0.08}, "ball never converges"),
        (lecture1.explore_momentum, HEAVY_BALL | {"lr": 0.0800001}, "ball diverges"),
        # The loss is still above its start after 5,000 steps, but the radius is below 1.
        (lecture1.explore_momentum, HEAVY_BALL | {"lr": 0.0799999}, "ball needs over"),
        (lecture1.explore_preconditioner, PRECONDITIONED | {"lr": 2}, "never converges"),
        (lecture1.explore_preconditioner, PRECONDITIONED | {"lr": 2.00001}, "diverges"),
        (lecture1.explore_preconditioner, {"lr": 2.5, "x": 0, "y": 0}, "needs no step"),
        (lecture1.explore_preconditioner, {"lr": 2.1, "x": 0}, "run needs"),
    ],
)
def test_the_verdict_is_right_at_the_stability_limit(explore, values, expected):
    explorer = explore()
    explorer.set(**values)
    assert expected in explorer.text


@pytest.mark.parametrize(
    ("explore", "values"),
    [
        (lecture1.explore_bowl, {"lr": 0.069}),
        (lecture1.explore_momentum, {"lr": 0.125}),
        (lecture1.explore_preconditioner, {"lr": 2.5}),
    ],
)
def test_a_diverging_path_ends_at_its_first_point_outside_the_axes(explore, values):
    explorer = explore()
    explorer.set(**values)
    axes = explorer.figure.axes[0]
    (path,) = (x.line for x in explorer.stage.timeline.get_end_markers() if x.line.axes is axes)
    is_outside = np.abs(path.get_xdata()) > axes.get_xlim()[1]
    assert is_outside.tolist()[-2:] == [False, True]


def test_rounding_errors_of_a_diverging_run_are_not_described_as_an_overshoot():
    explorer = lecture1.explore_bowl()
    explorer.set(lr=0.2, angle=30)
    assert "zigzags" in explorer.description and "does not overshoot" in explorer.description


def test_the_inactive_beta2_has_the_value_in_use():
    explorer = lecture4.explore_proof()
    assert explorer.inactive(explorer.values) == {"beta2": 0.1}
    assert explorer.inactive(explorer.values | {"c": 2}) == {"beta2": 0.2}
    assert not explorer.inactive(explorer.values | {"tied": False})


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "explore",
    [
        lecture1.explore_bowl,
        lecture1.explore_momentum,
        lecture1.explore_preconditioner,
        lecture2.explore_adagrad,
        lecture2.explore_projection,
        lecture3.explore_cliff,
        lecture3.explore_average,
        lecture3.explore_noise_ball,
        lecture4.explore_tug_of_war,
        lecture4.explore_cycle,
        lecture5.explore_repair,
        lecture5.explore_spike,
        lecture6.explore_decay,
        lecture6.explore_newton_schulz,
        lecture6.explore_muon_cycle,
        lecture6.explore_steepest,
    ],
)
def test_the_description_is_short_and_has_no_nan_at_any_combination_of_extremes(explore):
    explorer = explore()
    extremes = [
        [0.0, control.max] if isinstance(control, Coordinate) else get_extreme_values(control)
        for control in explorer.controls.values()
    ]
    descriptions = set()
    for values in itertools.product(*extremes):
        explorer.stage.apply_setting(dict(zip(explorer.controls, values, strict=True)))
        descriptions.add(explorer.description)
    assert len(descriptions) > 1
    for description in descriptions:
        assert len(description) <= 300 and not re.search(r"\b(nan|inf|undefined)", description)
