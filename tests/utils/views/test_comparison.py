"""`views.compare` is legible: no labels overlap, and every method is visible."""

from itertools import combinations, cycle

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.views.framework.picture import Picture
from lecture_utils.views.framework.style import look
from lecture_utils.views.parts import set_log_ticks

RULES = [lu.Adam(), lu.AdaGrad(), lu.AMSGrad(), lu.RMSProp(), lu.HeavyBall(), lu.Muon()]
LRS = np.geomspace(1e-4, 10, 11)
LONG_NAME = r"Adam with a falling learning rate and $\beta_2 = 0.99$, number "


def make_tuning(rule, lrs=LRS, best=0.3, growth=0.3, seed_factors=(0.9, 1, 1.1)):
    curve = best + abs(best) * growth * (np.arange(len(lrs)) - len(lrs) // 2) ** 2
    return lu.Tuning(rule, np.array(lrs), np.outer(curve, seed_factors))


def make_tunings(count, name="method ", ratio=1.2, best=0.3, **options):
    return {
        f"{name}{index}": make_tuning(rule, best=best * ratio**index, **options)
        for index, rule in zip(range(count), cycle(RULES))
    }


CASES = {
    "one method": make_tunings(1),
    "short ranges": make_tunings(3, lrs=[0.011, 0.012, 0.013], ratio=1.5),
    "one learning rate": make_tunings(2) | {"fixed": make_tuning(lu.Muon(), [0.5], best=1)},
    "only one learning rate": make_tunings(2, lrs=[0.1]),
    "zero learning rate": make_tunings(2) | {"still": make_tuning(lu.Muon(), [0.0])},
    "wide ranges": make_tunings(4, lrs=np.geomspace(1e-30, 1e30, 5), best=1e-290, ratio=1e100),
    "tiny losses": make_tunings(2, best=1.234e-9, growth=0.01),
    "negative losses": make_tunings(3, best=-123456789, ratio=1.0001, seed_factors=[1], growth=0),
    "zero losses": make_tunings(2, best=0),
    "diverged": make_tunings(2)
    | {
        "every seed": lu.Tuning(lu.Muon(), LRS, np.full((len(LRS), 3), np.inf)),
        "one seed": make_tuning(lu.RMSProp(), best=1, seed_factors=(1, 2, np.inf)),
    },
    "four long names": make_tunings(4, LONG_NAME),
    "five long names": make_tunings(5, LONG_NAME),
    "five methods": make_tunings(5, "a medium name "),
    "seven methods": make_tunings(7),
    "eight methods": make_tunings(8),
    "twelve methods": make_tunings(12),
    "twelve long names": make_tunings(12, LONG_NAME, lrs=[0.0011, 0.0012, 0.0013]),
}
QUICK_CASES = "short ranges", "one learning rate", "diverged"
CASE_PARAMS = [
    pytest.param(name, marks=() if name in QUICK_CASES else pytest.mark.exhaustive)
    for name in CASES
]


def find_label_errors(monkeypatch, render):
    """Return the overlapping or cropped texts of the last figure that `render` draws."""
    drawn = []
    draw_text = Text.draw

    def record_text(text, renderer):
        draw_text(text, renderer)
        if text.get_visible() and text.get_text():
            box = text.get_window_extent(renderer).frozen()
            drawn.append((text, box, text.figure.bbox.frozen()))

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record_text)
        render()
    assert drawn
    # Saving draws twice, and the first pass is only for the layout.
    first_index = max(index for index, entry in enumerate(drawn) if entry[0] is drawn[0][0])
    drawn = drawn[first_index:]
    errors = [(a[0], b[0]) for a, b in combinations(drawn, 2) if a[1].overlaps(b[1])]
    return errors + [
        text
        for text, box, page in drawn
        if not all(page.padded(1).contains(*p) for p in box.corners())
    ]


@pytest.mark.parametrize("output", ["png", "svg", "pdf", "display", "narrow"])
@pytest.mark.parametrize("name", CASE_PARAMS)
def test_no_labels_overlap(name, output, monkeypatch, tmp_path):
    picture = views.compare(CASES[name], "A title")
    renderers = {
        "display": picture._repr_mimebundle_,
        "narrow": lambda: picture.narrow().render_image(1),
    }
    render = renderers.get(output, lambda: picture.save(tmp_path / f"figure.{output}"))
    assert find_label_errors(monkeypatch, render) == []


def count_pixels(axes, color):
    """Return the number of pixels inside `axes` that have `color`."""
    pixels = np.asarray(axes.figure.canvas.buffer_rgba())[::-1, :, :3] / 255
    x0, y0, x1, y1 = axes.bbox.extents.astype(int)
    return (abs(pixels[y0:y1, x0:x1] - to_rgb(color)).max(axis=2) < 0.1).sum()


@pytest.mark.parametrize("top", [None, 0.35])
@pytest.mark.parametrize("name", CASE_PARAMS)
def test_every_method_is_visible(name, top):
    figure = views.compare(CASES[name], "A title", top).figure
    figure.canvas.draw()
    *panels, _ = figure.axes
    assert len(panels) == (1 if len(CASES[name]) <= 5 else len(CASES[name]))
    for index, (tuning, axes) in enumerate(zip(CASES[name].values(), cycle(panels))):
        color = np.array(to_rgb(look(tuning.optimizer)["color"])) * 0.7 ** (index // len(RULES))
        assert count_pixels(axes, color) >= 8, index
        assert len(axes.get_xticks()) >= 1
        assert len(axes.get_yticks()) >= 2


def test_twelve_methods_fit_a_slide():
    assert views.compare(CASES["twelve methods"], "A title").figure.get_figheight() <= 4.6


def test_a_short_log_axis_is_saved_without_minor_labels(monkeypatch, tmp_path):
    with Picture("An axis") as picture:
        axes = picture.figure.add_subplot(xscale="log", xlim=(0.15, 0.65), yticks=[])
        set_log_ticks(axes.xaxis)
    assert find_label_errors(monkeypatch, lambda: picture.save(tmp_path / "figure.png")) == []
    assert not any(label.get_text() for label in axes.get_xticklabels(minor=True))
