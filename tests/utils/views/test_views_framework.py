"""The framework of figures and explorers: rendering, playback, layout, input and saving."""

import gc
import itertools
import os
import tracemalloc

import numpy as np
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.views import lecture1
from lecture_utils.views.controls import slider
from lecture_utils.views.framework.scene_renderer import SceneRenderer
from lecture_utils.views.parts import decimate_curve, moving_line, put
from support.explorer_checks import get_state, send_request


def get_pixels(explorer):
    return np.array(explorer.stage.render_image(1))


def test_playback_truncates_lines_without_calling_draw_and_saves_as_a_gif(tmp_path):
    calls = []

    def scene(figure):
        axes = figure.subplots()
        axes.set(xlim=(0, 50), xlabel="step")
        line = moving_line(axes)

        def draw(x):
            calls.append(x)
            put(line, np.arange(51), x * np.linspace(0, 1, 51))

        return draw

    explorer = views.Explorer(scene, {"x": slider("x", 1, 0, 1)}, alt="", presets={"all": {}})
    (line,) = explorer.figure.axes[0].lines
    explorer.set(until=20)
    assert line.get_xdata()[-1] == 20 and calls == [1]
    explorer.set(x=0.5)
    assert line.get_xydata()[-1].tolist() == [20, 0.2] and explorer.values == {"x": 0.5}
    explorer.choose("all")
    assert len(line.get_xdata()) == 51
    explorer.animate(tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").n_frames == 50


def test_line_that_ends_outside_its_axes_gets_an_arrow():
    explorer = lecture1.explore_bowl()
    assert not explorer.stage.timeline.get_end_markers()
    explorer.choose("too large")
    assert [end.marker for end in explorer.stage.timeline.get_end_markers()] == [">", "^"]


def test_error_status_names_the_line_of_user_code():
    namespace = {"lu": lu}
    source = "class Faulty(lu.Optimizer):\n  def update(self, state, g, k):\n    return g.typo"
    exec(compile(source, "<a cell>", "exec"), namespace)
    explorer = views.explore_ledger([lu.SGD(), namespace["Faulty"]()], lu.LinearLosses([1]), 3)
    with pytest.raises(AttributeError):
        explorer.set(method="Faulty")
    assert "In update, line 3" in get_state(explorer)["error"]
    explorer.set(method="SGD")
    assert not get_state(explorer)["error"] and "SGD" in explorer.text


def create_narrow_figure(explorer):
    return SceneRenderer(
        explorer.scene, explorer.initial_values, explorer.height, narrow=True
    ).figure


@pytest.mark.parametrize(
    "make_explorer",
    [
        pytest.param(lecture1.explore_bowl, id="bowl"),
        pytest.param(
            lambda: views.explore_failure_map(steps=300),
            id="failure_map",
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_narrow_layout_stacks_subplots_inside_the_figure(make_explorer):
    figure = create_narrow_figure(make_explorer())
    boxes = [axes.get_position() for axes in figure.axes if axes.get_subplotspec()]
    assert all(upper.y0 > lower.y1 for upper, lower in itertools.pairwise(boxes))
    assert all(box.x0 > 0 and box.x1 < 1 and box.width > 0.5 for box in boxes)


@pytest.mark.parametrize(
    "make_explorer",
    [
        pytest.param(lecture1.explore_rate, id="rate"),
        pytest.param(
            lambda: views.explore_ledger(steps=5), id="ledger", marks=pytest.mark.exhaustive
        ),
    ],
)
def test_still_picture_of_a_narrow_ledger_stays_inside_the_figure(make_explorer):
    explorer = make_explorer()
    send_request(explorer, isNarrow=True)
    pixels = get_pixels(explorer)[..., 0]
    table_rows = pixels[80:200]
    assert pixels.shape[1] == 440 and table_rows.min() < 100
    assert table_rows[:, [0, -1]].min() > 150  # Only the rule under the header reaches an edge.


@pytest.mark.exhaustive
def test_rerunning_a_cell_frees_its_explorer_and_progress_bars_leave_only_stdout():
    explorer_source = "from lecture_utils.views import lecture1\nlecture1.explore_bowl()"
    figure_count_source = """import gc, matplotlib.figure
gc.collect()
print(sum(isinstance(x, matplotlib.figure.Figure) for x in gc.get_objects()))"""
    slow_run_source = """import time, lecture_utils as lu
class Slow(lu.SGD):
    def update(self, state, g, k):
        time.sleep(0.01)
        return state, g, 1
_ = lu.run(Slow(), lu.Quadratic([1]), [1], 300, compiled=False)"""
    sources = [explorer_source] * 10 + [figure_count_source, slow_run_source]
    cells = [new_code_cell(source) for source in sources]
    environment = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    NotebookClient(new_notebook(cells=cells), store_widget_state=False).execute(env=environment)
    assert cells[-2].outputs[0].text == "1\n"
    assert {output.name for output in cells[-1].outputs} == {"stdout"}


def test_blitted_image_equals_the_initial_render():
    explorer = lecture1.explore_bowl()
    initial_pixels = get_pixels(explorer)
    explorer.choose("too large")
    assert not np.array_equal(get_pixels(explorer), initial_pixels)
    explorer.choose("zigzag")
    assert np.array_equal(get_pixels(explorer), initial_pixels)


@pytest.mark.exhaustive
def test_memory_does_not_grow_over_a_thousand_slider_moves():
    explorer = lecture1.explore_bowl()

    def measure_memory_after(move_count):
        for i in range(move_count):
            send_request(explorer, control="lr", index=1 + i % 200)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    bytes_before = measure_memory_after(200)
    bytes_after = measure_memory_after(1000)
    tracemalloc.stop()
    assert bytes_after - bytes_before < 200_000


def test_decimation_keeps_the_endpoints_and_the_extremes():
    y = np.random.default_rng(0).normal(size=10_007)
    x, decimated = decimate_curve(np.arange(len(y)), y)
    assert len(decimated) < 450 and np.array_equal(y[x], decimated)
    assert {0, len(y) - 1, y.argmin(), y.argmax()} <= set(x)


def test_figures_save_in_each_format_with_the_headline(tmp_path):
    explorer = lecture1.explore_bowl()
    picture = lecture1.level_sets([(4, 1), (1, 1)])
    for figure_owner in explorer, picture:
        for name, signature in ("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF"):
            figure_owner.save(tmp_path / name)
            assert (tmp_path / name).read_bytes().startswith(signature)
    explorer.figure.savefig(tmp_path / "b.png", dpi=100)
    assert np.asarray(Image.open(tmp_path / "b.png").convert("L"))[:30].min() < 100
    with pytest.raises(ValueError, match="must end in"):
        explorer.save(tmp_path / "a.doc")


@pytest.mark.exhaustive
def test_animating_a_control_saves_a_gif_and_restores_the_setting(tmp_path):
    explorer = lecture1.explore_bowl()
    before = explorer.text
    explorer.animate(tmp_path / "a.gif", "lr", [0.001, 0.01, 0.069])
    assert Image.open(tmp_path / "a.gif").n_frames == 3
    explorer.animate(tmp_path / "a.gif", "angle")
    assert Image.open(tmp_path / "a.gif").n_frames == 60 and explorer.text == before
