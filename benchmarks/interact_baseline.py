"""Runs in a lecture's kernel, for `sliders.py`: shows each explorer beside one under `interact`."""

import gc
import time

import ipywidgets as widgets
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display

from lecture_utils.views import Explorer
from lecture_utils.views.framework import style
from lecture_utils.views.framework.timeline import Timeline, get_step_control

EXPLORERS = [value for value in gc.get_objects() if type(value) is Explorer]
EXPLORERS.sort(key=lambda explorer: explorer.alt)


def show_pair(index):
    """Show an explorer, and the same figure under `interact` with its first slider."""
    explorer = EXPLORERS[index]
    inactive_names = explorer.inactive(explorer.initial_values)
    sliders = [
        n
        for n, c in explorer.controls.items()
        if "Slider" in type(c).__name__ and n not in inactive_names
    ]
    name = min(sliders, key=lambda name: name in explorer.heavy)
    control = explorer.controls[name]
    seconds = {"ours": [], "baseline": []}

    def draw_figure(value):
        with style.use_course_style(), np.errstate(all="ignore"):
            figure = plt.figure(figsize=explorer.figure.get_size_inches(), layout="constrained")
            draw = explorer.scene(figure)
            values = explorer.initial_values | {name: value}
            step_control = get_step_control(figure)
            step = values.pop(step_control.name) if step_control else None
            draw(**values)
            if step_control:
                Timeline(figure).show_step(step)
            for artist in figure.findobj():
                artist.set_animated(False)
            for axes in figure.axes:
                axes.minorticks_off()
            plt.show()

    def time_messages(widget, times):
        """Time all that the kernel does for a message from this widget."""

        def handle_message(message):
            start = time.perf_counter()
            widget._handle_msg(message)
            if "isNarrow" not in str(message["content"]):
                times.append(time.perf_counter() - start)

        widget.comm.on_msg(handle_message)

    traits = (
        ("options", "value") if hasattr(control, "options") else ("min", "max", "step", "value")
    )
    copy = type(control)(**{trait: getattr(control, trait) for trait in traits})
    baseline = widgets.interactive(draw_figure, value=copy).add_class("baseline")
    time_messages(explorer.widget.children[0], seconds["ours"])
    time_messages(copy, seconds["baseline"])
    display(widgets.VBox([explorer.widget], layout={"width": "960px"}).add_class("ours"))
    display(baseline)
    return {
        "name": explorer.alt,
        "control": name,
        "heavy": name in explorer.heavy,
        "seconds": seconds,
        "areas": explorer.stage.frames.layout["areas"],
    }
