"""Exercise all the controls of an explorer, and check what it plots."""

import json
import uuid

import numpy as np
from matplotlib.collections import Collection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from lecture_utils.compiler import kernels
from lecture_utils.views.framework.text_artists import Readout


def get_state(explorer):
    """Return what the explorer's widget last sent to the browser."""
    return json.loads(explorer.widget.children[0].state)


def send_request(explorer, **request):
    """Send a request as the front end does, and return the state that answers it."""
    request_id = str(uuid.uuid4())
    message = {"method": "custom", "content": {"id": request_id, **request}}
    explorer.widget.children[0]._handle_msg({"content": {"data": message}, "buffers": []})
    assert (state := get_state(explorer))["requestIds"][-1] == request_id
    return state


def assert_controls_raise_no_error(explorer):
    """Apply each preset, and move each control to its extremes. Any explorer should pass this."""
    for preset in explorer.presets:
        explorer.choose(preset)
        assert not get_state(explorer)["error"], f"{explorer.alt} at the preset {preset!r}"
    for control in explorer.controls.values():
        explorer.set(**explorer.first)
        for value in get_extreme_values(control):
            control.value = value
            assert not get_state(explorer)["error"], f"{explorer.alt} at {explorer.values}"
    explorer.set(**explorer.first)


def assert_controls_work(explorer):
    """Check every preset, every control and playback, and then that the initial state returns.

    This is the standard for the course's own explorers: each control must change the data at
    some preset. To try a rule in a shared explorer, use `assert_controls_raise_no_error`.
    """
    initial_data = get_plotted_data(explorer)
    initial_limits = get_axis_limits(explorer)
    settings = [explorer.initial_values, *apply_each_preset(explorer)]
    for name in explorer.controls:
        assert_control_changes_data(explorer, name, settings)

    explorer.set(**explorer.first)
    if explorer.clock:
        first_step = get_extreme_values(explorer.every_control[explorer.clock])[0]
        explorer.set(**{explorer.clock: first_step})
        assert not is_same_data(get_plotted_data(explorer), initial_data), (
            f"{explorer.clock} changes no data: {explorer.alt}"
        )

    explorer.set(**explorer.first)
    assert is_same_data(get_plotted_data(explorer), initial_data), (
        f"the initial setting no longer gives the initial data: {explorer.alt}"
    )
    assert get_axis_limits(explorer) == initial_limits


def apply_each_preset(explorer):
    """Apply and check each preset, and return the control values that each one gives."""
    settings = []
    for preset in explorer.presets:
        state = send_request(explorer, preset=preset)
        assert preset in state["currentPresets"], f"{preset} is not highlighted: {explorer.alt}"
        assert_figure_is_valid(explorer)
        settings.append(explorer.values)
    return settings


def assert_control_changes_data(explorer, name, settings):
    """Check that the control `name` changes the data in one of the `settings` that enable it."""
    enabling_settings = [setting for setting in settings if name not in explorer.inactive(setting)]
    has_one_option = len(get_extreme_values(explorer.controls[name])) == 1
    for setting in enabling_settings:
        explorer.set(**setting)
        first_data, *other_data = collect_data_at_extremes(explorer, name)
        if has_one_option or not all(is_same_data(first_data, data) for data in other_data):
            return
    assert not enabling_settings, f"{name} changes no data: {explorer.alt}"


def collect_data_at_extremes(explorer, name):
    """Return the plotted data at each extreme value of the control `name`.

    A slider must neither trigger a compilation nor change the axis limits.
    """
    control = explorer.controls[name]
    is_slider = "Slider" in type(control).__name__
    limits = get_axis_limits(explorer)
    collected = []
    for value in get_extreme_values(control):
        compile_count = kernels.compile_kernel.cache_info().misses
        control.value = value
        if is_slider:
            assert kernels.compile_kernel.cache_info().misses == compile_count, f"{name} compiles"
            assert get_axis_limits(explorer) == limits, f"{name} moves the axes: {explorer.alt}"
        assert_figure_is_valid(explorer)
        collected.append(get_plotted_data(explorer))
    return collected


def assert_figure_is_valid(explorer):
    """Check for an error message, blank lines, and NaN or overlong readouts."""
    context = f"{explorer.alt} at {explorer.values}"
    assert not get_state(explorer)["error"], context
    lines = [line for line in explorer.figure.findobj(Line2D) if line.get_animated()]
    if lines:
        assert any(np.isfinite(line.get_xydata()).any() for line in lines), f"blank: {context}"
    for readout in explorer.figure.findobj(Readout):
        text = readout.get_text()
        assert "nan" not in text.replace(",", " ").split(), context
        assert len(text) < 95, f"too long: {text}"


def get_plotted_data(explorer):
    """Return a copy of the data of the figure's visible artists, as a list of arrays."""
    data = []
    for axes in explorer.figure.axes:
        for artist in axes.get_children():
            if not artist.get_visible():
                continue
            if isinstance(artist, Line2D):
                data.append(artist.get_xydata())
            elif isinstance(artist, AxesImage):
                data.append(artist.get_array())
            elif isinstance(artist, Collection):
                data += [artist.get_offsets(), *(path.vertices for path in artist.get_paths())]
            elif isinstance(artist, Patch) and artist.get_animated():
                data.append(artist.get_patch_transform().transform(artist.get_path().vertices))
    return [np.array(array, dtype=float) for array in data]


def is_same_data(first, second):
    if len(first) != len(second):
        return False
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(first, second, strict=True))


def get_extreme_values(control):
    """Return a slider's minimum and maximum, or all the values of a dropdown or a checkbox."""
    if type(control).__name__ == "Dropdown":
        return list(control.options)
    if hasattr(control, "options"):
        return [control.options[0][1], control.options[-1][1]]
    if hasattr(control, "min"):
        return [control.min, control.max]
    return [False, True]


def get_axis_limits(explorer):
    return [axes.axis() for axes in explorer.figure.axes]
