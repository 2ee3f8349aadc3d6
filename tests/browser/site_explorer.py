"""Operate an explorer on the site with the keys and the pointer, and read what it shows."""

import base64
import io
import json

import numpy as np
from PIL import Image, ImageFilter
from scipy.ndimage import maximum_filter, minimum_filter

from lecture_utils.views.framework.scene_renderer import SceneRenderer

READ_CONTROLS = """figure => Object.fromEntries(
    [...figure.querySelectorAll('.lu-control')].map(control => {
        const input = control.querySelector('input, select');
        const text = input.type === 'range' ? input.ariaValueText
            : input.type === 'checkbox' ? (input.checked ? 'on' : 'off') : input.value;
        const index = input.selectedIndex
            ?? +(input.type === 'range' ? input.value : input.checked);
        const count = input.options?.length ?? (input.type === 'range' ? +input.max + 1 : 2);
        const isMovable = input.checkVisibility() && !input.disabled;
        return [control.dataset.name, {text, index, count, isMovable, isInactive: input.disabled}];
    }))"""
READ_TEXT = """figure => [...figure.querySelectorAll(
    '.lu-headline, .lu-readouts > [aria-hidden=false], .lu-sides, .lu-verdict'
)].map(element => element.textContent).filter(Boolean).join(' | ')"""
# Waits until the frame for the latest request is on the page.
READ_STATE = f"""async figure => {{
    while (figure.querySelector('[aria-busy=true]')) await new Promise(done => setTimeout(done, 5));
    const description = figure.querySelector('.lu-description').textContent;
    return JSON.stringify([({READ_CONTROLS})(figure), ({READ_TEXT})(figure), description]);
}}"""
READ_PICTURE = """figure => {
    const [image, shapes] = figure.querySelector('.lu-layers').children;
    const canvas = document.createElement('canvas');
    Object.assign(canvas, {width: shapes.width, height: shapes.height});
    for (const layer of [image, shapes]) {
        canvas.getContext('2d').drawImage(layer, 0, 0, canvas.width, canvas.height);
    }
    return canvas.toDataURL();
}"""
# Play shows its first step at once. Playback stops by itself at the last one.
PLAY_AND_PAUSE = """figure => {
    const button = figure.querySelector('.lu-player button');
    button.click();
    if (button.textContent === 'Pause') button.click();
}"""
INPUT = '[data-name="%s"] :is(input, select)'
MAX_PICTURE_ERROR = 0.01
# A dashed line that leaves the figure starts its pattern again at the edge, which is elsewhere in
# the other layout. So the pictures are compared up to a shift of this many pixels.
MAX_SHIFT = 3


class SiteExplorer:
    """An explorer on a page, with the part of `Explorer`'s interface that a "Try this" uses.

    Args:
        explorer: The same explorer in a notebook.
        grids: The stored values of its controls, from `figure.json`.
    """

    def __init__(self, figure, explorer, grids):
        self.figure = figure
        self._element = figure.element_handle()
        self._state = None
        self.explorer = explorer
        self.views = explorer.control_views
        self.values_by_text = {
            name: {
                view.format(value): value for grid in grids for value in grid.get(name, view.values)
            }
            for name, view in self.views.items()
        }

    def read_state(self):
        """Return the controls, the text and the description. Each call to Firefox is slow."""
        self._state = self._state or json.loads(self._element.evaluate(READ_STATE))
        return self._state

    def read_controls(self):
        return self.read_state()[0]

    def press_key(self, name, key):
        """Press a key on the control `name`."""
        self._element.evaluate("(x, selector) => x.querySelector(selector).focus()", INPUT % name)
        self.figure.page.keyboard.press(key)
        self._state = None

    @property
    def values(self):
        """The values that the readouts show. An inactive slider shows none, and gets its first."""
        return {
            name: self.values_by_text[name].get(control["text"], self.explorer.first[name])
            if control["isInactive"]
            else self.values_by_text[name][control["text"]]
            for name, control in self.read_controls().items()
        }

    @property
    def text(self):
        return self.read_state()[1]

    @property
    def description(self):
        return self.read_state()[2]

    def get_input(self, name):
        return self.figure.locator(INPUT % name)

    def get_button(self, text):
        return self.figure.locator("button").get_by_text(text, exact=True)

    def choose(self, preset):
        self.get_button(preset).click()
        self._state = None

    def set(self, **values):
        for name, value in values.items():
            view, field = self.views[name], self.get_input(name)
            self._state = None
            if view.kind == "switch":
                field.set_checked(value)
            elif view.kind == "choice":
                field.select_option(value)
            else:
                for _ in range(self.read_controls()[name]["count"]):
                    if (present := self.values[name]) == value:
                        break
                    distance = abs(value - present) if name == self.explorer.clock else 0
                    keys = ["PageDown", "PageUp"] if distance > 40 else ["ArrowLeft", "ArrowRight"]
                    self.press_key(name, keys[bool(present < value)])
            assert self.values[name] == value

    def move_control(self, name, generator):
        """Press a key that changes a control."""
        control = self.read_controls()[name]
        keys = {
            "slider": ["ArrowLeft", "ArrowRight"],
            "choice": ["ArrowUp", "ArrowDown"],
            "switch": ["Space", "Space"],
        }[self.views[name].kind]
        can_increase = control["index"] < control["count"] - 1
        increases = can_increase and (control["index"] == 0 or generator.random() < 0.5)
        self.press_key(name, keys[increases])
        assert self.read_controls()[name]["index"] != control["index"], name

    def play_one_step(self):
        before = self.read_controls()[self.explorer.clock]["index"]
        self._element.evaluate(PLAY_AND_PAUSE)
        self._state = None
        assert self.read_controls()[self.explorer.clock]["index"] != before

    def assert_text_equals_the_notebooks(self):
        self.explorer.set(**(values := self.values))
        assert (self.text, self.description) == (self.explorer.text, self.explorer.description), (
            values
        )

    def measure_picture_error(self, setting, is_narrow):
        """Return the pixels that differ from Matplotlib's, as a fraction of those of the shapes."""
        self._state = None
        self.read_state()
        content = base64.b64decode(self.figure.evaluate(READ_PICTURE).partition(",")[2])
        painted = Image.open(io.BytesIO(content)).convert("RGB")
        explorer = self.explorer
        renderer = SceneRenderer(
            explorer.scene, explorer.initial_values, explorer.height, is_narrow
        )
        renderer.apply_setting(setting)
        images = renderer.frames.render_background(), renderer.frames.render_picture(), painted
        # The blur hides antialiasing, and Matplotlib's snapping of lines to whole pixels.
        background, expected, actual = (
            np.asarray(image.resize(painted.size).filter(ImageFilter.GaussianBlur(2)), dtype=int)
            for image in images
        )
        shape_pixel_count = (abs(expected - background).max(axis=2) > 24).sum()
        distance = np.maximum(
            measure_distance(actual, expected), measure_distance(expected, actual)
        )
        return (distance > 24).sum() / shape_pixel_count


def measure_distance(image, reference):
    """Return how far each pixel is outside the colours of `reference` within `MAX_SHIFT` pixels."""
    size = (2 * MAX_SHIFT + 1,) * 2 + (1,)
    low, high = minimum_filter(reference, size), maximum_filter(reference, size)
    return abs(image - image.clip(low, high)).max(axis=2)
