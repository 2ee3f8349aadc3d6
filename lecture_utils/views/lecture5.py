"""The figures of lecture 5: the AMSGrad fix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from IPython.display import Markdown

from lecture_utils.array_types import Array
from lecture_utils.proofs import Ledger, Line
from lecture_utils.runs import Run

from .explorers.ledger_table import format_relation
from .framework.picture import Picture
from .framework.style import BLACK, BLUE, GREY, ORANGE, look
from .lecture5_explorers import explore_repair, explore_spike
from .parts import add_legend_below

__all__ = [
    "average_regret",
    "explore_repair",
    "explore_spike",
    "regret_and_bound",
    "shares_used",
    "side_by_side",
]


def side_by_side(ledgers: Mapping[str, Ledger]) -> Any:
    """One table of several ledgers. A line is shown where it first fails, or at the last step."""
    rows = [["Line", *ledgers], [":--"] * (1 + len(ledgers))]
    labels: dict[str, str] = {}  # Of the lines that at least one ledger checks.
    for ledger in ledgers.values():
        labels |= {name: line.label for name, line in ledger.items() if not line.reason}
    for name in sorted(labels, key=labels.__getitem__):
        lines = [ledger.get(name) for ledger in ledgers.values()]
        rows.append([f"{labels[name]}.&nbsp;`{name}`", *map(_format_table_cell, lines)])
    return Markdown("\n".join(f"| {' | '.join(row)} |" for row in rows))


def _format_table_cell(line: Line | None) -> str:
    if line is None or (line.reason and not line.is_applicable):
        return "*not applicable*"
    if line.reason:
        return "*not checked*"
    relation = format_relation(line, line.first_failing_step or line.k[-1])
    return f"✓ {relation}" if line.holds else f"**✗ {relation} at step {line.first_failing_step}**"


def regret_and_bound(ledgers: Mapping[str, Ledger]) -> Picture:
    """The regret of Adam and of AMSGrad, each beside its own B + M/2."""
    with Picture("Adam's regret crosses B + M/2. AMSGrad's stays below it.") as picture:
        picture.figure.suptitle("Only AMSGrad's regret stays under $B + M/2$")
        panels = picture.figure.subplots(1, len(ledgers), sharey=True)
        panels[0].set_ylabel("regret $R_T$")
        for axes, (name, ledger) in zip(panels, ledgers.items(), strict=True):
            line = ledger["regret"]
            steps = np.arange(1, len(line.lhs) + 1)
            axes.plot(steps, line.rhs, color=GREY, linewidth=0.8, label="$B + M/2$")
            axes.plot(steps, line.lhs, label=name, **look(name))
            axes.set(xlabel="steps $T$", title=name)
        add_legend_below(picture.figure)
    return picture


def shares_used(shares: Mapping[str, Array]) -> Picture:
    """For each of two bounds, a histogram of each run's left side ÷ right side."""
    with Picture("Histograms of left side over right side. All of them end below 1.") as picture:
        count = len(next(iter(shares.values())))
        picture.figure.suptitle(f"None of {count:,} random runs crosses either bound")
        panels = picture.figure.subplots(1, len(shares), sharey=True)
        panels[0].set_ylabel("runs")
        for axes, (name, ratios), color in zip(panels, shares.items(), [BLUE, ORANGE], strict=True):
            axes.hist(ratios.clip(min=0), np.linspace(0, 1.2, 49), color=color)
            axes.axvline(1, color=BLACK, linewidth=1.5)
            axes.set(title=name, xlabel="left side ÷ right side, at the end")
    return picture


def average_regret(runs: Mapping[str, Run]) -> Picture:
    """R_T / T for AMSGrad with a constant step and then with a falling one."""
    with Picture("Average regret levels off at a constant step, and falls with η/√k.") as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel="steps $T$", ylabel="$R_T / T$")
        axes.set_title("At a constant learning rate, AMSGrad's average regret levels off")
        styles = [{"color": BLUE, "linestyle": ":"}, look("AMSGrad")]
        for (name, result), style in zip(runs.items(), styles, strict=True):
            axes.plot(result.k[1:], result.regret()[1:] / result.k[1:], label=name, **style)
        axes.legend()
    return picture
