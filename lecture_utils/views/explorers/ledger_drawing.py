"""Draw a ledger's table with Matplotlib, for a still picture."""

from functools import cache
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import TextToPath
from matplotlib.transforms import blended_transform_factory

from lecture_utils.proofs import Line
from lecture_utils.views.framework.style import BLACK, GREY, PALE, is_narrow, use_course_style
from lecture_utils.views.framework.text_artists import Readout

_FONT_SIZE = 12


class RowText(NamedTuple):
    """A line, with the text and the colour of its last two cells."""

    line: Line
    sides: tuple[str, str]
    verdict: tuple[str, str]


class _Columns(NamedTuple):
    """Where each column is, as a fraction of the table's width. Widths are in points."""

    title: float
    title_width: float
    formula: float
    formula_width: float
    sides: float
    verdict: float


_WIDE_COLUMNS = _Columns(0, 84, 0.17, 245, 0.765, 0.945)
_NARROW_COLUMNS = _Columns(0.015, 80, 0.28, 222, 0.5, 0.87)


def draw_rows(renderer: Any, axes: Axes, headers: tuple[str, str], rows: list[RowText]) -> None:
    """Draw `rows` over the whole of `axes`, under the `headers` of the last two columns."""
    figure: Any = axes.figure
    has_two_lines = is_narrow(figure)
    columns = _NARROW_COLUMNS if has_two_lines else _WIDE_COLUMNS
    # In the narrow layout, the table extends into the margin of the charts' labels.
    x_transform = figure.transSubfigure if has_two_lines else axes.transAxes
    transform = blended_transform_factory(x_transform, axes.transAxes)
    row_height = 0.94 / max(4, len(rows))
    with use_course_style():
        artists: list[Text | Line2D] = [Line2D([0, 1], [0.945] * 2, color=PALE, linewidth=1)]
        for x, header in zip((columns.sides, columns.verdict), headers, strict=True):
            artists.append(Readout(x, 0.96, header, color=GREY, size=11, ha="center"))
        for index, (line, sides, verdict) in enumerate(rows):
            y = 0.94 - row_height * (index + (0.45 if has_two_lines else 0.7))
            title = _fit_text("", f"{line.label} {line.name}", columns.title_width, 10.5)
            artists.append(Text(columns.title, y, color=GREY, **title))
            claim = _fit_text(line.formula, line.reason, columns.formula_width, _FONT_SIZE)
            artists.append(Text(columns.formula, y, color=GREY if line.reason else BLACK, **claim))
            y -= 0.46 * row_height * has_two_lines
            for x, (text, color) in (columns.sides, sides), (columns.verdict, verdict):
                artists.append(Readout(x, y, text, color=color, size=11, ha="center"))
        for artist in artists:
            artist.set(figure=figure, transform=transform)
            artist.draw(renderer)


@cache
def _fit_text(formula: str, fallback_text: str, max_width: float, size: float) -> dict[str, Any]:
    """Return the `Text` options for `formula`, or else `fallback_text`, in `max_width` points."""
    text = "$" + formula.replace(r"\sum", r"\Sigma") + "$"
    font = FontProperties(size=size)
    try:
        width = TextToPath().get_text_width_height_descent(text, font, ismath=True)[0]
        is_math = True
    except ValueError:  # The formula is empty, or uses LaTeX that mathtext does not support.
        text = fallback_text
        width = max(TextToPath().get_text_width_height_descent(text, font, ismath=False)[0], 1)
        is_math = False
    return {"text": text, "parse_math": is_math, "size": min(size, size * max_width / width)}
