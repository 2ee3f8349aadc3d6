"""Which settings of an explorer the site stores."""

import random

import pytest
from website.grids import count_settings
from website.planning import Planner
from website.try_this import MoveRecorder

from lecture_utils import views
from lecture_utils.views import controls


def draw_nothing(figure):
    figure.subplots()
    return lambda **values: None


def make_explorer(heavy):
    named_controls = {
        "method": controls.choice("method", ["a", "bb", "ccc"]),
        "lr": controls.log_slider("η", 0.1, 1e-3, 10),
        "beta": controls.beta_slider("β", 0.9),
        "noisy": controls.switch("noisy"),
        "k": controls.count_slider("k", 5, 1, 5),
    }
    presets = {
        "small": {"lr": 0.0123, "beta": 0.5},
        "other": {"method": "bb", "noisy": True},
        "best": lambda values: {"lr": 0.77 * len(values["method"])},
    }
    return views.Explorer(draw_nothing, named_controls, alt="", presets=presets, heavy=heavy)


@pytest.mark.parametrize("seed", [*range(10), 114, 122])
def test_moves_and_affordable_presets_stay_among_the_stored_settings(seed):
    generator = random.Random(seed)
    explorer = make_explorer(generator.sample(["method", "lr", "beta", "noisy"], seed % 4))
    control_views = explorer.control_views
    recorder = MoveRecorder(explorer)
    for _ in range(3):
        if generator.random() < 0.5:
            recorder.choose(generator.choice(list(explorer.presets)))
        name = generator.choice(["method", "lr", "beta", "noisy"])
        recorder.set(**{name: generator.choice(control_views[name].values)})
    max_count = generator.choice([100, 300, 3000])

    def estimate_cost(grids):
        return sum(map(count_settings, grids)) / max_count

    grids = Planner(explorer, control_views, estimate_cost).select_grids(recorder.moves)
    settings = [setting for _, setting in grids.iter_settings()]
    for setting in generator.sample(settings, 10):
        for preset in explorer.presets:
            target = explorer.after(preset, setting)
            if (index := grids.find_index(target)) is None:  # The page disables that button.
                assert callable(explorer.presets[preset]) and max_count < 3000
            else:
                assert settings[index] == target
    # A control cannot leave the grid that the last preset led to.
    grid = grids.find_grid(explorer.first)
    for move in recorder.moves:
        grid = grids.find_grid(move.setting) if move.is_preset else grid
        assert all(move.setting[name] in values for name, values in list(grids)[grid].items())
    assert grids.light["k"] == (1, 2, 3, 4, 5)
    if max_count == 3000:
        assert 0.5 < estimate_cost(grids) <= 2


def plan_sliders(slider_count, presets, move_count=0):
    """Plan for a budget of 1,000 settings, and return the grids."""
    sliders = {str(i): controls.slider("", 1, 0, 1) for i in range(slider_count)}
    explorer = views.Explorer(draw_nothing, sliders, alt="Sliders.", presets=presets)
    recorder = MoveRecorder(explorer)
    for i in range(move_count):
        recorder.set(**dict.fromkeys(sliders, i / 10))
    planner = Planner(
        explorer, explorer.control_views, lambda grids: sum(map(count_settings, grids)) / 1000
    )
    return planner.select_grids(recorder.moves)


def test_presets_that_multiply_the_combinations_stay_within_the_budget():
    shrink = {"shrink": lambda values: {name: 0.9 * x for name, x in values.items()}}
    assert sum(map(count_settings, plan_sliders(3, shrink))) <= 1000
    presets = {str(i): dict.fromkeys("012345", i / 10) for i in range(6)}
    grids = plan_sliders(6, presets)
    assert sum(map(count_settings, grids)) <= 1000
    assert all(grids.find_index(preset) is not None for preset in presets.values())


def test_steps_that_need_too_many_combinations_are_refused():
    with pytest.raises(ValueError, match="'Sliders.' need 117,649 settings"):
        plan_sliders(6, {}, move_count=6)
