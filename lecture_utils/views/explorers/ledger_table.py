"""A ledger as a table: HTML for a browser, and Matplotlib text for a still picture."""

import html
from functools import lru_cache
from typing import Any, override

from matplotlib.axes import Axes

from lecture_utils.proofs import Ledger, Line
from lecture_utils.views.framework.formatting import use_unicode_minus
from lecture_utils.views.framework.mathml import format_formula, format_text
from lecture_utils.views.framework.narrow_layout import set_narrow_height
from lecture_utils.views.framework.style import BLACK, BLUE, GREY, RED
from lecture_utils.views.framework.text_artists import Table

from .ledger_drawing import RowText, draw_rows

_VERDICT_HEADER = "all steps"
_VERDICT_COLORS = {True: BLUE, False: RED, None: GREY}  # By `Line.holds`.
_HEADER_HTML = (
    '<thead><tr><th scope="col">line</th><th scope="col" class="lu-claim">claim</th>'
    '<th scope="col" class="lu-sides" data-cell></th>'
    f'<th scope="col" class="lu-verdict">{_VERDICT_HEADER}</th></tr></thead>'
)


def format_relation(line: Line, k: int) -> str:
    """Return the two sides of `line` at step `k`, joined by the relation that holds there."""
    lhs, rhs = line.sides(k)
    claimed, negated = ("=", "≠") if line.equality else ("≤", ">")
    relation = claimed if line.ok[line.find_row(k)] else negated
    return use_unicode_minus(f"{_format_side(lhs)} {relation} {_format_side(rhs)}")


def _format_side(number: float) -> str:
    if 1000 <= abs(number) < 1e6:
        return f"{number:,.0f}"
    return f"{number:.4g}" if 0.1 <= abs(number) < 1e6 else f"{number:.2g}"


class LedgerTable(Table):
    """A row for each line: its name and formula, its sides at one step, and its verdict."""

    def __init__(self, axes: Axes, row_count: int) -> None:
        super().__init__()
        self._lines: list[Line] = []
        set_narrow_height(axes, 0.72 * row_count)
        axes.set_axis_off()
        axes.add_artist(self)

    def show_ledger(self, ledger: Ledger) -> None:
        """Fill in all that does not depend on the step."""
        self._lines = list(ledger.values())
        rows = "".join(map(_format_row, self._lines))
        self.html = f'<table aria-label="Ledger">{_HEADER_HTML}<tbody>{rows}</tbody></table>'
        self.notes_html = _format_symbols(tuple(ledger.symbols.items()))

    def show_step(self, k: int) -> None:
        """Fill in each checked line's sides at step `k`."""
        self.cells = [(f"at step {k:,}", False)]
        for line in self._lines:
            if line.holds is None:
                self.cells.append(("", False))
            else:
                self.cells.append((format_relation(line, k), not line.ok[line.find_row(k)]))

    def describe_step(self, k: int) -> str:
        """Return a sentence that names the lines that are false at step `k`, after `show_step`."""
        labels = [
            line.label
            for line, (_, is_failure) in zip(self._lines, self.cells[1:], strict=True)
            if is_failure
        ]
        if len(labels) > 1:
            return f"At step {k:,}, lines {', '.join(labels[:-1])} and {labels[-1]} are false."
        return f"At step {k:,}, {f'line {labels[0]}' if labels else 'no checked line'} is false."

    @override
    def list_texts(self) -> list[str]:
        texts = [self.cells[0][0], _VERDICT_HEADER]
        for line, (sides, _) in zip(self._lines, self.cells[1:], strict=True):
            texts += [sides, _format_verdict(line)]
        return texts

    @override
    def draw(self, renderer: Any) -> None:
        rows = [
            RowText(
                line,
                sides=(sides, RED if is_failure else BLACK),
                verdict=(_format_verdict(line), _VERDICT_COLORS[line.holds]),
            )
            for line, (sides, is_failure) in zip(self._lines, self.cells[1:], strict=True)
        ]
        assert isinstance(self.axes, Axes)
        draw_rows(renderer, self.axes, (self.cells[0][0], _VERDICT_HEADER), rows)


def _format_verdict(line: Line) -> str:
    if line.holds is None:
        return "unchecked"
    return "✓ holds" if line.holds else f"✗ at {line.first_failing_step:,}"


def _format_row(line: Line) -> str:
    label = html.escape(line.label)
    claim = html.escape(line.reason) or format_formula(line.formula)
    verdict = _format_verdict(line)
    verdict_class = {True: "lu-success", False: "lu-failure", None: ""}[line.holds]
    if (step := line.first_failing_step) is not None:
        purpose = f"Line {label} first fails at step {step:,}. Go to that step."
        verdict = (
            f'<button type="button" data-step="{step}" title="{purpose}" '
            f'aria-label="{verdict}. {purpose}">{verdict}</button>'
        )
    return (
        f'<tr><th scope="row"><b>{label}</b> {html.escape(line.name)}</th>'
        f'<td class="lu-claim">{claim}</td><td class="lu-sides" data-cell></td>'
        f'<td class="lu-verdict {verdict_class}">{verdict}</td></tr>'
    )


@lru_cache(maxsize=32)
def _format_symbols(definitions: tuple[tuple[str, str], ...]) -> str:
    items = (
        f"<li>{format_formula(symbol)}: {format_text(text)}</li>" for symbol, text in definitions
    )
    return f'<ul aria-label="Symbols">{"".join(items)}</ul>' if definitions else ""
