"""`find_named_controls`, which resolves the names in a "Try this" against its explorer."""

import pytest
from lectures import NamedControls, find_named_controls

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.views import lecture1, lecture4


@pytest.fixture(scope="module")
def bowl():
    return lecture1.explore_bowl()


def test_it_finds_presets_symbols_phrases_and_buttons(bowl):
    text = r"**Try this.** Press *round bowl*, set $\eta = 1$ and press *+1*. Turn the bowl. $L$?"
    expected = NamedControls({"lr", "angle"}, {"round bowl"}, set(), {"+1"})
    assert find_named_controls(text, bowl) == expected
    assert find_named_controls("Press each *too* button.", bowl).presets == {
        "too small",
        "too large",
    }
    assert find_named_controls("Move *rotation*.", bowl).controls == {"angle"}


def test_it_finds_options():
    explorer = views.explore_step_size([lu.SGD(), lu.Adam()], lu.Quadratic([2]), [1], 5)
    expected = NamedControls({"method"}, options={("method", "Adam")})
    assert find_named_controls("Choose *Adam*.", explorer) == expected
    assert len(find_named_controls("Try each method.", explorer).options) == 2


def test_a_symbol_names_the_slider_and_not_a_switch_whose_label_has_it():
    named = find_named_controls(r"Raise $\beta_2$, and then $c$.", lecture4.explore_proof())
    assert named.controls == {"beta2", "c"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Press *round*.", r"\*round\* is not a preset"),
        (r"Raise the memory $\beta_2$.", "no control with the symbol"),
        ("Step through the seeds.", "needs the controls"),
    ],
)
def test_it_raises_for_a_name_that_the_explorer_lacks(bowl, text, message):
    with pytest.raises(ValueError, match=message):
        find_named_controls(text, bowl)
