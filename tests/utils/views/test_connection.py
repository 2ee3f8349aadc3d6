"""The kernel's side of a live explorer: the browser's requests, and the state that answers them."""

import asyncio
import re
import threading

import ipywidgets as widgets
import matplotlib as mpl
import numpy as np
import pytest

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.views import controls
from lecture_utils.views.framework.mathml import format_formula, format_text
from lecture_utils.views.readout import add_readout, headline
from support.explorer_checks import get_state, send_request


def show_values(figure):
    title = headline(figure)
    figure.subplots()
    return lambda **values: title.set_text(repr(values))


def make_explorer(scene=show_values, inactive=lambda values: (), **named_controls):
    return views.Explorer(scene, named_controls, alt="", presets={}, inactive=inactive)


def test_fractional_indices_from_colab_select_the_nearest_value():
    slider = controls.log_slider("η", 0.06, 1e-3, 2)
    explorer = make_explorer(lr=slider)
    count = len(slider.options)
    # Colab's slider converts an index to a percentage of its track and back.
    fractional = [(i * (100 / (count - 1))) * (count - 1) / 100 for i in range(count)]
    assert sum(index != int(index) for index in fractional) > 10
    for expected, index in enumerate(fractional):
        slider.set_state({"index": index})
        assert slider.index == expected and repr(slider.value) in explorer.text
    for expected, index in list(enumerate(fractional))[::-7]:
        state = send_request(explorer, control="lr", index=index)["controls"]["lr"]
        assert state["index"] == expected and float(state["text"]) == slider.value


@pytest.mark.parametrize(
    ("text", "value", "readout"),
    [
        ("1", 1, "1"),
        ("0,5", 0.5, "0.5"),
        (" 1e-2 ", 0.01, "0.01"),
        ("0.125", 0.125, "0.125"),
        ("0.9995", 0.9995, "0.9995"),
        ("0.1234567891", 0.1234567891, "≈0.123"),
        ("9", 2, "2"),
        ("x", 0.06, "0.06"),
        ("nan", 0.06, "0.06"),
    ],
)
@pytest.mark.parametrize("make_slider", [controls.log_slider, controls.slider])
def test_readout_shows_the_typed_number_that_is_in_use(make_slider, text, value, readout):
    explorer = make_explorer(lr=make_slider("η", 0.06, 1e-3, 2))
    state = send_request(explorer, control="lr", text=text)
    assert explorer.values == {"lr": value} and state["controls"]["lr"]["text"] == readout


@pytest.mark.parametrize(("inactive", "readout"), [({"x": 0.1}, "0.1"), (["x"], "unused")])
def test_inactive_control_does_not_show_its_own_value(inactive, readout):
    explorer = make_explorer(inactive=lambda values: inactive, x=controls.slider("x", 0.6, 0, 1))
    assert get_state(explorer)["inactive"] == {"x": readout}


def draw_title(figure):
    axes = figure.subplots()
    return lambda x: axes.set_title(f"{1 / x}")


def test_background_is_sent_only_when_it_changes_and_errors_are_shown():
    explorer = make_explorer(draw_title, x=controls.slider("x", 1, 0, 2))
    backgrounds = []
    explorer.widget.children[0].observe(lambda change: backgrounds.append(change.new), "background")
    explorer.set(x=2)
    explorer.set(x=2)
    assert len(backgrounds) == 1
    assert "ZeroDivisionError" in send_request(explorer, control="x", index=0)["error"]
    assert not send_request(explorer, control="x", index=100)["error"]
    assert len(set(backgrounds)) == 2


@pytest.mark.parametrize("request_", [{"isNarrow": True}, {"control": "x", "index": 200}])
def test_request_on_another_thread_changes_no_global_style(request_, monkeypatch):
    async def run_cell():
        explorer = make_explorer(draw_title, x=controls.slider("x", 1, 0, 2))
        (widget,) = explorer.widget.children
        background = widget.background
        threads = set()
        rc_context = mpl.rc_context

        def record_thread(*arguments):
            threads.add(threading.current_thread())
            return rc_context(*arguments)

        monkeypatch.setattr(mpl, "rc_context", record_thread)
        await asyncio.to_thread(widget._handle_custom_msg, {"id": "a", **request_}, [])
        await asyncio.sleep(0)
        assert threads == {threading.current_thread()}
        assert get_state(explorer)["requestIds"] == ["a"] and widget.background != background

    asyncio.run(run_cell())


def test_any_other_widget_is_shown_through_ipywidgets():
    text_box = widgets.Text("a")
    explorer = make_explorer(x=controls.slider("x", 1, 0, 2), name=text_box)
    _, other = explorer.widget.children
    text_box.value = "b"
    assert other is text_box and "'b'" in get_state(explorer)["frame"]["text"]["headline"]["text"]


@pytest.mark.parametrize(
    "widget",
    [
        widgets.SelectionSlider(options=["low", "medium", "high"]),
        widgets.SelectionSlider(options=[1, 0.1, 0.01]),
    ],
)
def test_selection_slider_in_any_order_can_be_set(widget):
    explorer = make_explorer(x=widget)
    explorer.set(x=widget.options[1])
    assert widget in explorer.widget.children and repr(widget.options[1]) in explorer.text


def test_every_view_gets_its_reply_even_if_a_preset_raises():
    presets = {"ratio": lambda values: {"x": 3 // values["x"]}}
    named_controls = {"x": controls.count_slider("x", 1, 0, 3)}
    explorer = views.Explorer(show_values, named_controls, alt="", presets=presets)
    first_id = send_request(explorer, isNarrow=True)["requestIds"][-1]
    assert "ZeroDivisionError" in send_request(explorer, control="x", index=0)["error"]
    assert "ZeroDivisionError" in send_request(explorer, preset="ratio")["error"]
    state = send_request(explorer, control="x", index=2)
    assert first_id in state["requestIds"] and not state["error"]
    explorer.controls["x"].max = 5
    assert get_state(explorer)["controls"]["x"]["count"] == 6


def test_background_of_a_failed_frame_is_still_sent():
    def scene(figure):
        axes = figure.subplots()
        label, readout = axes.text(0, 0, "", animated=True), add_readout(axes, 0, np.inf, text="a")

        def draw(x):
            if axes.get_title() != str(x > 0):
                axes.set_title(str(x > 0))
            label.set_text(r"$\unknown$" if x == 1 else readout.get_text())

        return draw

    explorer = make_explorer(scene, x=controls.count_slider("x", 0, 0, 2))
    (widget,) = explorer.widget.children
    background = widget.background
    assert send_request(explorer, control="x", index=1)["error"]
    state = send_request(explorer, control="x", index=2)
    assert widget.background != background and not state["error"] and not state["frame"]["readouts"]


def test_ledger_keeps_every_line_of_a_longer_proof_and_its_text_stays_text():
    claims = [lu.Claim("<img>", lambda t: (t.k, 3), r"\text{<img>} \unknown", label="<i>")]
    explorer = views.explore_claims(
        claims, lambda: lu.run(lu.SGD(), lu.Quadratic([1]), [1], 9), controls={}
    )
    table = get_state(explorer)["frame"]["table"]["html"]
    assert "<img" not in table and "<i>" not in table and 'data-step="4"' in table

    explorer = views.explore_ledger([lu.SGD(), lu.AMSGrad()], lu.LinearLosses([3, -1]), 9)
    frame = send_request(explorer, control="method", index=1)["frame"]
    run = lu.run(lu.AMSGrad(), lu.LinearLosses([3, -1]), [0], 9, domain=lu.Box(-1, 1))
    names = re.findall(r"</b> (\w+)</th>", frame["table"]["html"])
    assert names == list(lu.check_proof(run)) and len(frame["text"]["cells"]) == 1 + len(names)


def test_formula_wraps_only_between_its_outermost_terms():
    assert format_formula(r"a \leq (b + c) + \sum_{i + j} d").count("<math>") == 3
    assert format_formula(r"\left| a + b \right| \leq c").count("<math>") == 1
    assert format_text("a < b, for $x$") == "a &lt; b, for <math><mi>x</mi></math>"
