"""The site's explorers, against the same explorers in Python."""

import itertools
import json
import random
import re
import statistics
from pathlib import Path

import numpy as np
import pytest
from lectures import COURSE_LECTURES, Lecture, find_named_controls
from playwright.sync_api import expect
from site_explorer import MAX_PICTURE_ERROR, SiteExplorer
from website import costs, embedding, figures

from lecture_utils import views
from lecture_utils.views.controls import list_slider, slider
from lecture_utils.views.framework import style
from lecture_utils.views.parts import moving_line, put

ROOT = Path(__file__).parents[2]
FIRST_PAGE = f"notebooks/{COURSE_LECTURES[0].stem}.html"


def iter_site_explorers(page, lecture):
    """Yield the index of each explorer's cell, and the explorer on the page."""
    figure_locators = page.locator("[data-explorer]").all()
    for (index, explorer), figure in zip(lecture.explorers.items(), figure_locators, strict=True):
        path = ROOT / "build" / "frames" / lecture.path.stem[:2] / str(index) / "figure.json"
        yield index, SiteExplorer(figure, explorer, json.loads(path.read_bytes())["values"])


def check_named_controls(site, task):
    named = find_named_controls(task, site.explorer)
    for text in named.presets | named.buttons:
        expect(site.get_button(text)).to_be_enabled()
    for name in named.controls:
        expect(site.figure.locator(f'[data-name="{name}"]')).to_be_visible()


def check_every_pair(site, generator):
    """Move each pair of controls and then play, without ever going back to a preset."""
    clock = site.explorer.clock
    names = [name for name, control in site.read_controls().items() if control["isMovable"]]
    assert len(names) > 1
    for pair in itertools.combinations(names, 2):
        for name in *pair, None:
            before = site.read_controls()
            if name is None and clock:
                site.play_one_step()
            elif name and before[name]["isMovable"]:
                site.move_control(name, generator)
            after = site.read_controls()
            changed = {key for key in before if before[key]["index"] != after[key]["index"]}
            assert changed <= {name or clock}, (site.explorer.alt, pair)
        site.assert_text_equals_the_notebooks()


def check_picture(site, is_narrow):
    if site.explorer.clock:  # Stop in the middle of the run.
        site.press_key(site.explorer.clock, "Home")
        for _ in range(3):
            site.press_key(site.explorer.clock, "PageUp")
    error = site.measure_picture_error(site.values, is_narrow)
    print(f"{error:.1%} of the shapes differ: {site.explorer.alt}")
    assert error < MAX_PICTURE_ERROR, (site.explorer.alt, site.values)


# One test does all of this, so that a lecture runs only once in Python.
@pytest.mark.parametrize("path", COURSE_LECTURES, ids=lambda path: path.stem[:2])
def test_controls_combine_and_show_what_the_notebook_shows(visit, path, monkeypatch):
    monkeypatch.setattr(style, "_custom_style_indices", {})  # As in a new kernel.
    lecture, generator = Lecture(path), random.Random(0)
    page = visit(f"notebooks/{path.stem}.html")
    for index, site in iter_site_explorers(page, lecture):
        check_named_controls(site, lecture.cells[index + 1].source)
        assert lecture.run_try_this(index, site) == 1  # Its asserts read the page's text.
        check_every_pair(site, generator)
        check_picture(site, is_narrow=False)
    page.set_viewport_size({"width": 500, "height": 900})
    for _, site in iter_site_explorers(page, lecture):
        site.choose(generator.choice(list(site.explorer.presets)))
        expect(site.figure.locator(".lu-narrow")).to_be_visible()
        site.assert_text_equals_the_notebooks()
        check_picture(site, is_narrow=True)


def open_alone(page, explorer, directory):
    """Put one explorer on a page, and open that from its directory, with no server."""
    description = figures.draw_explorer(explorer, directory, lambda it: None)
    embedding.write_static_files(directory)
    (directory / "index.html").write_text(
        '<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="explorer.css">'
        f'{embedding.format_figure(description, ".")}<script src="explorer.js"></script>',
        encoding="utf-8",
    )
    page.set_viewport_size({"width": 980, "height": 900})
    page.goto((directory / "index.html").as_uri())
    return SiteExplorer(page.locator("figure"), explorer, description["values"])


@pytest.fixture
def blank_page(site_browser, monkeypatch):
    monkeypatch.setattr(costs, "BUDGET_SECONDS", 1)
    with site_browser.new_context() as context:
        yield context.new_page()


def test_the_manuals_explorer_works_on_the_site_unchanged(blank_page, tmp_path):
    manual = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    source = re.search(r"## An explorer.*?```python\n(.*?)```", manual, re.S)[1]
    namespace = {}
    exec("import lecture_utils as lu\nfrom lecture_utils import views", namespace)
    exec(source.replace("views.Explorer(", "explorer = views.Explorer("), namespace)
    site = open_alone(blank_page, namespace["explorer"], tmp_path)
    check_every_pair(site, random.Random(0))
    expect(site.figure.get_by_role("status")).to_contain_text(site.text)
    site.choose("just right")
    site.get_button("Play").press("Enter")
    expect(site.get_button("Pause")).to_be_visible()
    expect(site.get_button("Play")).to_be_visible(timeout=30_000)
    site.press_key("until", "ArrowLeft")
    assert site.values == {"lr": 0.03, "until": 49}
    check_picture(site, is_narrow=False)
    for other in {"until": 25}, {"lr": 0.001}:  # The comparison can tell pictures apart.
        assert site.measure_picture_error(site.values | other, False) > MAX_PICTURE_ERROR


def draw_unusual_artists(figure):
    axes = figure.subplots()
    axes.set(xlim=(0, 20), ylim=(-2, 2), xlabel="step")
    k = np.arange(21)
    stairs = moving_line(axes, drawstyle="steps-mid", marker="s", markevery=3)
    dashes = moving_line(axes, "--")
    label = axes.text(3, 1.3, "", size=30, animated=True)
    (bar,) = axes.bar([15], [1], 3, hatch="//", alpha=0.5, animated=True)
    dots = axes.scatter([0, 0], [0, 0], [100, 600], ["red", "blue"], animated=True)

    def draw(a):
        put(stairs, k, a * np.sin(k))
        put(dashes, k, np.where(k == 2, np.nan, np.where(k == 4, 1e9, -a)))
        label.set_text(f"$a^2 = {a * a:.2f}$")
        bar.set_height(a)
        dots.set_offsets([[10, -a], [12, a]])

    return draw


def test_any_artist_is_painted_as_matplotlib_draws_it(blank_page, tmp_path):
    controls = {"a": slider("a", 1, 0.5, 1.5)}
    explorer = views.Explorer(draw_unusual_artists, controls, alt="", presets={"large": {"a": 1.5}})
    site = open_alone(blank_page, explorer, tmp_path)
    site.choose("large")
    check_picture(site, is_narrow=False)
    blank_page.set_viewport_size({"width": 500, "height": 900})
    expect(site.figure.locator(".lu-narrow")).to_be_visible()
    check_picture(site, is_narrow=True)


def test_a_setting_that_raises_shows_its_error_and_an_inset_fits_a_phone(blank_page, tmp_path):
    def scene(figure):
        line = moving_line(
            figure.subplots().inset_axes([0.2, 0.2, 0.6, 0.6], xlim=(0, 1), ylim=(0, 1))
        )
        return lambda n: put(line, [0, 1], [0, 1 / int(n)])

    explorer = views.Explorer(scene, {"n": list_slider("n", 1, np.arange(3))}, alt="", presets={})
    site = open_alone(blank_page, explorer, tmp_path)
    site.set(n=0)
    expect(site.figure.get_by_role("alert")).to_contain_text("ZeroDivisionError")
    site.set(n=2)
    blank_page.set_viewport_size({"width": 500, "height": 900})
    expect(site.figure.locator(".lu-narrow")).to_be_visible()
    assert not site.figure.locator("[role=alert]").text_content()
    check_picture(site, is_narrow=True)


def test_a_failing_line_leads_to_its_step_and_plus_one_skips_none(visit):
    page = visit(f"notebooks/{COURSE_LECTURES[3].stem}.html")
    figure = page.locator("[data-explorer]").filter(has_text="monotone")
    row = figure.get_by_role("row").filter(has_text="monotone")
    row.get_by_role("button", name="Go to that step").click()
    for step in range(2, 8):
        expect(figure.get_by_role("columnheader", name=f"at step {step}")).to_be_visible()
        assert ("0 > −" in row.inner_text()) == (step % 3 != 1)
        figure.get_by_role("button", name="+1").click()
    expect(figure.get_by_role("status")).to_contain_text("At step 8, line 4 is false")


def test_the_ring_follows_the_pointer(visit):
    page = visit(f"notebooks/{COURSE_LECTURES[5].stem}.html")
    figure = page.locator("[data-explorer]").filter(has_text="Downhill")
    figure.get_by_role("button", name="square: sign").click()
    expect(figure.locator(".lu-headline")).to_contain_text("is (1.00, 1.00)")
    box = figure.get_by_role("img").bounding_box()
    page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 0.2 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.15 * box["width"], box["y"] + 0.6 * box["height"], steps=5)
    page.mouse.up()
    expect(figure.locator(".lu-headline")).to_contain_text("is (−1.00, −1.00)")


def test_missing_data_is_reported_and_loaded_at_the_next_move(blank_page, tmp_path):
    explorer = views.Explorer(
        draw_unusual_artists, {"a": slider("a", 1, 1, 2, 1)}, alt="", presets={}
    )
    site = open_alone(blank_page, explorer, tmp_path)
    (tmp_path / "text.js").rename(tmp_path / "moved")
    blank_page.reload()
    site = SiteExplorer(site.figure, explorer, [{}])
    site.press_key("until", "Home")
    expect(site.figure.get_by_role("alert")).to_contain_text("could not be loaded")
    assert site.values["until"] == 20
    (tmp_path / "moved").rename(tmp_path / "text.js")
    site.press_key("until", "Home")
    assert site.values["until"] == 1 and not site.figure.locator("[role=alert]").text_content()


# Returns the milliseconds from each move until its frame is on the page, before the next repaint.
TIME_MOVES = """figure => [...figure.querySelectorAll('[type=range]')]
    .filter(slider => slider.max > 1).flatMap(slider => [0, 1, slider.max].map(index => {
        let end = NaN;
        const stop = () => end = performance.now();
        figure.querySelector('.lu-explorer').addEventListener('lu-frame', stop, {once: true});
        const start = performance.now();
        slider.value = index;
        slider.dispatchEvent(new Event('input'));
        return end - start;
    }))"""


def test_a_move_is_shown_without_waiting_for_the_network(visit):
    figure = visit(FIRST_PAGE).locator("[data-explorer]").first
    figure.get_by_role("button", name="too large").click()
    expect(figure.locator(".lu-headline")).to_contain_text("diverges")
    times = figure.evaluate(TIME_MOVES)
    assert len(times) >= 12 and np.isfinite(times).all()
    print(f"A move takes {statistics.median(times):.1f} ms.")
