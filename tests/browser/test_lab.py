"""Each lecture in a real JupyterLab: its sliders, its slides, and reopening it."""

import base64
import io
import itertools
import re
import shutil
from contextlib import contextmanager

import lab
import nbformat
import numpy as np
import pytest
from lectures import COURSE_LECTURES
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image
from playwright.sync_api import expect

# Records the boxes of the picture and of the controls on every frame that the browser paints.
RECORD_BOXES = """explorer => {
    const seen = window.seen = new Set();
    (function recordBoxes() {
        const parts = [...explorer.querySelectorAll('img, .lu-panel')];
        const boxes = parts.map(part => part.getBoundingClientRect());
        seen.add([boxes.length, ...boxes.map(box => [box.top, box.height])].join());
        if (window.seen === seen) requestAnimationFrame(recordBoxes);
    })();
}"""
GET_PICTURE = "x => x.querySelector('img').src + x.querySelector('canvas').toDataURL()"


@pytest.fixture
def served(tmp_path):
    for path in COURSE_LECTURES:
        shutil.copy(path, tmp_path)
    with lab.serve_directory(tmp_path) as url, lab.open_browser(density=2) as page:
        yield page, url


def wait_for_new_picture(page, explorer, old):
    """Return a checksum of the picture, once it differs from `old` and has stopped changing."""
    previous = old
    for _ in range(60):
        new = hash(explorer.evaluate(GET_PICTURE))
        if new == previous != old and explorer.get_by_text("Computing").is_hidden():
            return new
        previous = new
        page.wait_for_timeout(300)
    pytest.fail(f"The picture did not change: {explorer.inner_text()}")


def read_readouts(explorer):
    return explorer.locator(".lu-readout").evaluate_all("all => all.map(x => x.value)")


def get_readout(explorer, name):
    return explorer.locator(f'[data-name="{name}"] .lu-readout')


@contextmanager
def record_frames(page):
    """Yield a list that collects the frames which the browser really paints."""
    frames, session = [], page.context.new_cdp_session(page)

    def store_frame(frame):
        frames.append(Image.open(io.BytesIO(base64.b64decode(frame["data"]))))
        session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    session.on("Page.screencastFrame", store_frame)
    session.send("Page.startScreencast", {"format": "jpeg", "maxWidth": 640, "maxHeight": 360})
    yield frames
    session.remove_listener("Page.screencastFrame", store_frame)
    session.send("Page.stopScreencast")


def drag_slider(page, explorer):
    """Drag the first live slider quickly, and check that the picture follows without a jump."""
    before = wait_for_new_picture(page, explorer, None)
    slider = explorer.locator("[type=range]:enabled:visible").first
    line = slider.bounding_box()
    fraction = slider.evaluate("slider => slider.value / slider.max")
    x, y = line["x"] + 8 + fraction * (line["width"] - 16), line["y"] + line["height"] / 2
    explorer.evaluate(RECORD_BOXES)
    page.mouse.move(x, y)
    page.mouse.down()
    direction = 1 if fraction < 0.5 else -1
    with record_frames(page) as frames:
        page.mouse.move(x + direction * 0.4 * line["width"], y, steps=30)
        page.mouse.up()
        after = wait_for_new_picture(page, explorer, before)
    left, top, width, height = np.array(list(explorer.locator("img").bounding_box().values())) / 2
    inside = (left + 5, top + 5, left + width - 5, top + height - 5)
    assert min(np.std(frame.crop(inside)) for frame in frames) > 5, "the picture flickered"
    assert wait_for_new_picture(page, explorer, None) == after, "moves were still queued"
    seen = page.evaluate("[...window.seen]")
    assert len(seen) == 1 and seen[0].startswith("2,"), seen


@pytest.mark.parametrize("path", COURSE_LECTURES, ids=lambda path: path.stem[:2])
def test_sliders_and_slides(served, path):
    page, url = served
    lab.open_notebook(page, url.format(path.name))
    cells = lab.run_all(page)
    dragged = [drag_slider(page, explorer) for explorer in lab.iter_explorers(page, cells)]
    assert len(dragged) == sum("explore_" in c["source"] for c in cells if c["cell_type"] == "code")
    assert page.locator(".lu-spare:visible").count() == 0

    errors_by_cell, live = {}, 0
    for index, layout_errors in lab.iter_slides(page, path):
        if layout_errors:
            errors_by_cell[index] = layout_errors
        explorer = page.locator(".jp-deck-mod-onscreen .lu-explorer")
        if explorer.count() and not live:
            drag_slider(page, explorer)
            live += 1
    assert live and not errors_by_cell


def test_a_preset_reaches_the_figure_unrounded(first_explorer):
    page, explorer = first_explorer
    before = wait_for_new_picture(page, explorer, None)
    explorer.get_by_text("too large").click()
    wait_for_new_picture(page, explorer, before)
    assert read_readouts(explorer) == ["30", "0.069", "0", "0.6", "0.9", "100"]


def test_a_ledger_is_a_table_whose_failing_line_leads_to_its_step(tmp_path):
    source = "from lecture_utils import views\nviews.explore_ledger()"
    with open_single_cell(tmp_path, source) as (page, explorer):
        explorer.get_by_role("checkbox", name="forget old gradients").check()
        row = explorer.get_by_role("row").filter(has_text="monotone")
        row.get_by_role("button", name="Go to that step").click()
        expect(get_readout(explorer, "k")).to_have_value("2")
        expect(row).to_contain_text("0 > −")
        expect(explorer.get_by_role("status")).to_contain_text("At step 2, line 4 is false")
        expect(explorer.get_by_role("list", name="Symbols")).to_contain_text("the distance term")
        assert explorer.get_by_role("group", name="Switches").get_by_role("checkbox").count() == 3
        page.set_viewport_size({"width": 700, "height": 900})
        expect(explorer).to_have_class(re.compile("lu-narrow"))


def test_moves_of_several_controls_are_all_kept_while_the_kernel_is_slow(tmp_path):
    source = """import time
from lecture_utils import views
from lecture_utils.views import controls, readout
def scene(figure):
    title = readout.headline(figure)
    return lambda a, b: (time.sleep(0.5), title.set_text(f"<b>{a} and {b}</b>"))
sliders = {name: controls.count_slider(name, 0, 0, 9) for name in "ab"}
views.Explorer(scene, sliders, alt="Nothing.", presets={})"""
    with open_single_cell(tmp_path, source) as (page, explorer):
        for name in "aaabb":
            explorer.get_by_role("slider", name=name).press("ArrowUp")
        expect(explorer.get_by_text("Computing")).to_be_visible()
        expect(explorer.locator(".lu-headline")).to_have_text("<b>3 and 2</b>", timeout=15_000)


def test_resizing_an_explorer_leaves_the_style_of_a_running_cell_alone(first_explorer):
    page, explorer = first_explorer
    source = """import time, matplotlib
sizes, end = set(), time.monotonic() + 5
print("started", flush=True)
while time.monotonic() < end:
    sizes.add(matplotlib.rcParams["font.size"])
    time.sleep(0.001)
print(sizes)"""
    page.keyboard.press("b")
    page.evaluate(f"text => {lab.NOTEBOOK}.model.cells.get(1).sharedModel.setSource(text)", source)
    page.keyboard.press("Control+Enter")
    output = page.locator(".jp-Cell").nth(1).locator(".jp-OutputArea-output")
    expect(output).to_contain_text("started")
    page.set_viewport_size({"width": 420, "height": 900})
    expect(output).to_contain_text("{10.0}", timeout=30_000)
    expect(explorer).to_have_class(re.compile("lu-narrow"), timeout=15_000)


def test_a_notebook_reopened_without_its_kernel_shows_pictures(served):
    page, url = served
    lab.open_notebook(page, url.format(COURSE_LECTURES[0].name))
    cells = lab.run_all(page)
    with page.expect_response(lambda r: r.request.method == "PUT" and "/contents/" in r.url):
        page.keyboard.press("Control+s")
    with page.expect_response(lambda r: r.request.method == "DELETE"):
        lab.click_menu(page, "Kernel", "Shut Down Kernel")
    lab.open_notebook(page, url.format(COURSE_LECTURES[0].name))
    cell = lab.show_cell(page, next(i for i, c in enumerate(cells) if "explore_" in c["source"]))
    cell.get_by_text("model not found").wait_for(state="attached")
    assert not cell.get_by_text("model not found").is_visible()
    assert cell.locator("img:visible").count() == 1
    expect(cell.get_by_text("Run its cell")).to_be_visible()


@pytest.fixture
def first_explorer(tmp_path):
    """Lecture 1's opening explorer, in a notebook of its own, run with the keys."""
    source = "from lecture_utils.views import lecture1\nlecture1.explore_bowl()"
    with open_single_cell(tmp_path, source) as found:
        yield found


@contextmanager
def open_single_cell(directory, source):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        new_notebook(cells=[new_code_cell(source)], metadata=kernel), directory / "a.ipynb"
    )
    with lab.serve_directory(directory) as url, lab.open_browser(density=2) as page:
        lab.open_notebook(page, url.format("a.ipynb"))
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")
        explorer = page.locator(".lu-explorer")
        expect(explorer.locator("img")).to_be_visible(timeout=60_000)
        yield page, explorer


def test_after_a_restart_only_the_picture_stays_with_a_line_that_says_so(first_explorer):
    page, explorer = first_explorer
    notice = page.locator(".lu-asleep")
    expect(notice).to_be_hidden()
    page.get_by_role("button", name="Restart the kernel", exact=True).click()
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(notice).to_be_visible(timeout=30_000)
    expect(explorer.locator("img")).to_be_visible()
    assert explorer.locator("input:visible, button:visible").count() == 0


def test_a_run_is_played_paused_and_stepped_with_the_keys(first_explorer):
    page, explorer = first_explorer
    step = get_readout(explorer, "until")
    lab.move_focus_to(page, explorer.get_by_role("button", name="Play"))
    page.keyboard.press("Enter")
    expect(step).to_have_value(re.compile(r"^[1-4]\d$"))
    page.keyboard.press("Enter")
    page.wait_for_timeout(700)
    paused = int(step.input_value())
    for key, now in ("Tab", paused - 1), ("Tab", paused):
        page.keyboard.press(key)
        page.keyboard.press("Enter")
        expect(step).to_have_value(str(now))
    explorer.get_by_role("button", name="Play").click()
    expect(step).to_have_value("100", timeout=30_000)
    expect(explorer.get_by_role("button", name="Play")).to_be_visible()


def test_the_picture_follows_the_width_and_the_theme(first_explorer):
    page, explorer = first_explorer
    picture = explorer.locator("img")
    page.set_viewport_size({"width": 420, "height": 900})
    expect(picture).to_have_js_property("naturalWidth", 880)
    box = picture.bounding_box()
    assert box["height"] > box["width"] > 230 and box["x"] + box["width"] <= 420
    explorer.get_by_role("img").click(position={"x": 0.4 * box["width"], "y": 0.2 * box["height"]})
    expect(explorer.locator("[aria-pressed=true]")).to_have_count(0)
    page.set_viewport_size(lab.PROJECTOR)
    expect(picture).to_have_js_property("naturalWidth", 1920)
    assert picture.bounding_box()["width"] > 1500
    lab.click_menu(page, "Settings", "Theme", "JupyterLab Dark")
    expect(explorer.get_by_role("img")).to_have_css("filter", re.compile("invert"), timeout=15_000)


@pytest.mark.parametrize(
    ("call", "position", "readout", "value"),
    [
        ("lecture2.explore_projection()", (0.4, 0.53), "place", r"^\d$"),
        ("views.explore_failure_map(lu.Adam(), steps=3000)", (0.3, 0.22), "beta2", r"^0\.[78]"),
    ],
)
def test_the_projected_point_and_the_map_follow_the_pointer(
    tmp_path, call, position, readout, value
):
    imports = "import lecture_utils as lu\nfrom lecture_utils import views\n"
    with open_single_cell(
        tmp_path, f"{imports}from lecture_utils.views import lecture2\n{call}"
    ) as found:
        picture = found[1].get_by_role("img")
        box = picture.bounding_box()
        picture.click(position={"x": position[0] * box["width"], "y": position[1] * box["height"]})
        expect(get_readout(found[1], readout)).to_have_value(re.compile(value))


def test_a_slide_fills_a_projector_and_holds_what_to_try(served):
    page, url = served
    page.set_viewport_size(lab.PROJECTOR)
    lab.open_notebook(page, url.format(COURSE_LECTURES[0].name))
    lab.run_all(page)
    explorer = page.locator(".jp-deck-mod-onscreen .lu-explorer")
    assert not next(
        layout_errors
        for _, layout_errors in lab.iter_slides(page, COURSE_LECTURES[0])
        if explorer.count()
    )
    top, task = explorer.bounding_box(), page.locator(".jp-deck-mod-onscreen").last
    assert "Try this" in task.inner_text() and top["width"] > 1700
    assert task.bounding_box()["y"] + task.bounding_box()["height"] - top["y"] > 900


def test_the_picture_can_be_dragged_and_a_number_typed(first_explorer):
    page, explorer = first_explorer
    picture, active = explorer.get_by_role("img"), explorer.locator("[aria-pressed=true]")
    expect(picture).to_have_accessible_name(re.compile("zigzags.*arrow keys"))
    expect(active).to_have_text("zigzag")
    seen, box = wait_for_new_picture(page, explorer, None), picture.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 0.4 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.15 * box["width"], box["y"] + 0.7 * box["height"], steps=20)
    page.mouse.up()
    seen = wait_for_new_picture(page, explorer, seen)
    expect(active).to_have_count(0)
    page.keyboard.press("ArrowRight")
    seen = wait_for_new_picture(page, explorer, seen)

    readouts = explorer.locator(".lu-readout")
    for index, text, shown in (1, "0.0123", "0.0123"), (2, "45", "45"), (1, "what?", "0.0123"):
        readouts.nth(index).click(click_count=3)
        page.keyboard.type(f"{text}\n")
        expect(readouts.nth(index)).to_have_value(shown)
        seen = wait_for_new_picture(page, explorer, seen if text == shown else None)


def test_a_clicker_goes_both_ways_whatever_was_touched(served):
    page, url = served
    lab.open_notebook(page, url.format(COURSE_LECTURES[0].name))
    lab.run_all(page)
    explorer = page.locator(".jp-deck-mod-onscreen .lu-explorer")
    index = next(
        index for index, _ in lab.iter_slides(page, COURSE_LECTURES[0]) if explorer.count()
    )
    touches = (
        explorer.locator("[type=range]").first,
        explorer.get_by_text("too small"),
        explorer.get_by_role("img"),
        readout := get_readout(explorer, "lr"),
        explorer.get_by_role("button", name="One step back"),
    )
    keys = ("PageDown", "PageUp"), ("ArrowRight", "ArrowLeft"), ("ArrowDown", "ArrowUp")
    for touched, (forward, back) in itertools.product(touches, keys):
        touched.click()
        if touched is readout:
            page.keyboard.type("0.05\n")
        page.wait_for_timeout(400)
        values = read_readouts(explorer)
        page.keyboard.press(forward)
        page.wait_for_function(
            f"{lab.NOTEBOOK}.content.activeCellIndex > {index + 1}", timeout=3000
        )
        page.keyboard.press(back)
        page.wait_for_function(
            f"{lab.NOTEBOOK}.content.activeCellIndex < {index + 2}", timeout=3000
        )
        expect(explorer).to_be_visible()
        assert read_readouts(explorer) == values
