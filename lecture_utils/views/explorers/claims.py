"""The explorer of any proof: step through a run, and see each line hold or fail."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array
from lecture_utils.proofs import Claim, Ledger, check_proof
from lecture_utils.runs import Run
from lecture_utils.views.controls import count_slider
from lecture_utils.views.framework.explorer import Draw, Explorer, Values
from lecture_utils.views.framework.style import BLACK, RED, look
from lecture_utils.views.framework.timeline import set_step_control
from lecture_utils.views.readout import add_description, headline

from .ledger_charts import SidesChart, SlackChart
from .ledger_table import LedgerTable


class _Sides(NamedTuple):
    """The left and the right side of a claim, at the steps `k`."""

    k: Array
    lhs: Array
    rhs: Array


def explore_claims(
    claims: Iterable[Claim],
    make_run: Callable[..., Run],
    controls: Mapping[str, Any],
    *,
    presets: Mapping[str, Values] | None = None,
    u: ArrayLike | None = None,
    charted: str | None = None,
    inactive: Callable[[Values], Collection[str]] = lambda values: (),
) -> Explorer:
    """Show both sides of each claim, at a chosen step of a run that the controls decide.

    Args:
        make_run: A function from the controls' values, by name, to a run of a fixed length.
        charted: The claim whose sides are plotted. The default is `regret`, or else the last.
    """
    # An iterator could be read only once. Any other value is left for `check_proof` to validate.
    if isinstance(claims, Iterable):
        claims = list(claims)

    def compute_ledger(**values: Any) -> Ledger:
        return check_proof(make_run(**values), u, claims=claims)

    return make_ledger_explorer(compute_ledger, controls, presets, inactive, charted=charted)


def describe_verdict(ledger: Ledger) -> str:
    """Return a clause that names the first failing line, or else the unchecked lines."""
    prefix = "the run diverged; " if ledger.diverged else ""
    if ledger.first_failure is not None:
        line = ledger[ledger.first_failure]
        step = f"{line.first_failing_step:,}"
        return f"{prefix}line {line.label} ({line.name}) fails, first at step {step}"
    if not ledger.unchecked:
        return f"{prefix}every line that applies holds, at every step"
    names = list(ledger.unchecked)
    # The table gives every reason. Only one fits in the headline: that of the conclusion.
    name = _get_conclusion_name(names)
    if not ledger.holds:
        return f"{prefix}no line was checked: {name} {ledger[name].reason}"
    labels = ", ".join(ledger[other].label for other in names)
    subject = f"lines {labels}" if len(names) > 1 else f"line {labels}"
    return f"{prefix}{subject} not checked ({name} {ledger[name].reason}); the rest hold"


def make_ledger_explorer(
    compute_ledger: Callable[..., Ledger],
    controls: Mapping[str, Any],
    presets: Mapping[str, Values] | None,
    inactive: Callable[[Values], Collection[str]],
    format_headline: Callable[[Ledger, Values], str] = lambda ledger, _: describe_verdict(ledger),
    charted: str | None = None,
) -> Explorer:
    """Return an explorer of `compute_ledger`, which takes the controls' values by name."""
    get_ledger = lru_cache(maxsize=4)(compute_ledger)
    initial_values = {name: control.value for name, control in controls.items()}
    initial_slider_values = {
        name: control.value for name, control in controls.items() if hasattr(control, "readout")
    }
    initial_ledger = get_ledger(**initial_values)
    step_count = len(initial_ledger.record.k)
    row_count = len(initial_ledger)
    charted_name = charted or _get_conclusion_name(list(initial_ledger))
    is_regret = charted_name == "regret"

    def get_charted_sides(ledger: Ledger) -> _Sides:
        line = ledger[charted_name]
        if is_regret:
            return _Sides(ledger.record.k, ledger.regret, line.rhs)
        return _Sides(line.k, line.lhs, line.rhs)

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        mosaic: Any = [["table", "sides"], ["table", "slack" if is_regret else "sides"]]
        axes: Any = figure.subplot_mosaic(mosaic, width_ratios=[3.9, 1])
        table = LedgerTable(axes["table"], max(row_count, 4))
        if is_regret:
            chart_title = "Regret; bound in grey"
        else:
            label = initial_ledger[charted_name].label
            chart_title = f"Line {label}'s two sides\n(right side in grey)"
        sides_chart = SidesChart(axes["sides"], step_count, chart_title)
        slack_chart = SlackChart(axes["slack"], step_count) if is_regret else None
        description = add_description(figure)

        def update_text(k: int) -> None:
            table.show_step(k)
            slack_text = "" if slack_chart is None else slack_chart.describe_step(k)
            description.set_text(f"{table.describe_step(k)} {slack_text}".strip())

        set_step_control(figure, "k", update_text)

        def draw(**values: Any) -> None:
            ledger = get_ledger(**values)
            table.show_ledger(ledger)
            # The limits come from the sliders' initial values, so that no slider rescales the axes.
            reference = get_charted_sides(get_ledger(**values | initial_slider_values))
            sides_chart.fit_limits(reference.lhs, reference.rhs)
            sides_chart.show_sides(*get_charted_sides(ledger), look(ledger.record.rule))
            if slack_chart is not None:
                slack_chart.show_slack(ledger)
            text = format_headline(ledger, values)
            if "method" not in values:  # A method's name keeps its case.
                text = text[0].upper() + text[1:]
            title.set(text=text, color=BLACK if ledger.holds else RED)

        return draw

    return Explorer(
        scene,
        {**controls, "k": count_slider("step k", step_count, 1, step_count)},
        alt="Each line of the proof with its two sides, beside a chart of its conclusion.",
        presets=presets or {"first step": {"k": 1}, "last step": {}},
        inactive=inactive,
        height=4 if is_regret else min(4.2, 2 + 0.25 * row_count),
    )


def _get_conclusion_name(names: list[str]) -> str:
    return "regret" if "regret" in names else names[-1]
