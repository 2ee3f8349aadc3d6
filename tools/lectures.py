"""Run a lecture in this process, so that the site and the tests can operate its figures."""

import ast
import contextlib
import io
import linecache
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat

from lecture_utils.views import Explorer

LECTURES = sorted((Path(__file__).parents[1] / "notebooks").glob("0?_*.ipynb"))
# The tests hold these to the course's own format, such as 75 minutes and five exercises.
COURSE_LECTURE_NAMES = (
    "01_level_sets_and_preconditioning",
    "02_adagrad_regret",
    "03_rmsprop_bias_correction",
    "04_adam_non_convergence",
    "05_amsgrad_fix",
    "06_adamw_shampoo_muon",
)
COURSE_LECTURES = [path for path in LECTURES if path.stem in COURSE_LECTURE_NAMES]
# The answer to a "Try this" holds its steps in a comment. There, `it` is the explorer above.
STEPS = re.compile(r"<!-- steps\n(.*?)-->", re.S)
_MAGIC_LINE = re.compile(r"^[%!].*", re.M)

_PLAYBACK_BUTTONS = ("Play", "Pause", "−1", "+1")
_ITALIC_NAME = re.compile(r"(each )?(?<!\*)\*([^*]+)\*(?!\*)")
# The formula's first symbol. After a verb, as in "raise the step $k$", it must be a control's.
_FORMULA = re.compile(
    r"(\b(?:set|raise|lower|slide|move) (?:the (?:\w+ )+)?)?\$(\\?[a-z]+(?:_\w)?)?[^$]*\$", re.I
)
_UNICODE_SYMBOLS = {
    r"\eta": "η",
    r"\kappa": "κ",
    r"\lambda": "λ",
    r"\sigma": "σ",
    r"\beta_1": "β₁",
    r"\beta_2": "β₂",
}
# Instructions that name controls without a symbol or an italic label.
_CONTROLS_BY_PHRASE = {
    "turn the bowl": ["angle"],
    "drag the ring": ["x", "y"],
    "grow the ellipse": ["size"],
    "how many passes": ["k"],
    "the seeds": ["seed"],
    "switch the bias correction": ["bias_correction"],
    "switch the method": ["method"],
    "switch between the two methods": ["method"],
}
_EVERY_METHOD = re.compile(r"each method|the two methods|switch the method|both rules")


@dataclass
class CellResult:
    """What a code cell printed, and the value of its last line."""

    printed: str
    value: Any


class Lecture:
    """A lecture after Run All.

    Attributes:
        cell_results: The result of each code cell, by its index in the notebook.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.cells = path, nbformat.read(path, as_version=4).cells
        self.variables: dict[str, Any] = {"__name__": "__main__"}
        code = [i for i, cell in enumerate(self.cells) if cell.cell_type == "code"]
        self.cell_results = {i: self.run_cell(i) for i in code}

    def run_cell(self, index: int) -> CellResult:
        """Run one cell, without its IPython magics."""
        source = _MAGIC_LINE.sub("", self.cells[index].source)
        name = f"<cell {index} of {self.path.name}>"
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
        tree = ast.parse(source)
        ends_with_expression = bool(tree.body) and isinstance(tree.body[-1], ast.Expr)
        last = tree.body.pop().value if ends_with_expression else None
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(tree, name, "exec"), self.variables)
            value = last and eval(compile(ast.Expression(last), name, "eval"), self.variables)
        return CellResult(printed.getvalue(), value)

    @property
    def explorers(self) -> dict[int, Explorer]:
        """The explorers, by cell index."""
        return {i: x.value for i, x in self.cell_results.items() if isinstance(x.value, Explorer)}

    def run_try_this(self, index: int, explorer: Any) -> int:
        """Run the blocks of steps that follow cell `index` on `explorer`; return their count."""
        end = min([i for i in self.explorers if i > index], default=len(self.cells))
        blocks = [block for cell in self.cells[index:end] for block in STEPS.findall(cell.source)]
        for block in blocks:
            self.explorers[index].set(**self.explorers[index].first)
            exec(block, self.variables | {"it": explorer})
        return len(blocks)


@dataclass
class NamedControls:
    """The parts of an explorer that a "Try this" names.

    Attributes:
        controls: Keys of `Explorer.every_control`.
        options: Pairs of a dropdown's name, which is also in `controls`, and one of its options.
        buttons: Playback buttons, which move the control `Explorer.clock`.
    """

    controls: set[str] = field(default_factory=set)
    presets: set[str] = field(default_factory=set)
    options: set[tuple[str, str]] = field(default_factory=set)
    buttons: set[str] = field(default_factory=set)


def find_named_controls(text: str, explorer: Explorer) -> NamedControls:
    """Return the controls, presets, options and playback buttons that the Markdown `text` names.

    Raises:
        ValueError: If `explorer` lacks an italic name, or a control that `text` says to move.
    """
    named = NamedControls()
    for each, name in _ITALIC_NAME.findall(text):
        _add_italic_name(named, name, explorer, is_prefix=bool(each))
    prose = _ITALIC_NAME.sub("", text)
    for verb, symbol in _FORMULA.findall(prose):
        name = _find_control_by_symbol(_UNICODE_SYMBOLS.get(symbol, symbol), explorer)
        if name:
            named.controls.add(name)
        elif verb:
            raise ValueError(f"the explorer has no control with the symbol {symbol!r}")
    prose = prose.lower()
    for phrase, names in _CONTROLS_BY_PHRASE.items():
        if phrase in prose:
            if not explorer.controls.keys() >= set(names):
                raise ValueError(f"{phrase!r} needs the controls {names}, which the explorer lacks")
            named.controls.update(names)
    if "method" in explorer.controls and _EVERY_METHOD.search(prose):
        named.options.update(("method", option) for option in explorer.controls["method"].options)
    if "use the buttons" in prose:
        named.presets.update(explorer.presets)
    named.controls.update(name for name, _ in named.options)
    return named


def _add_italic_name(named: NamedControls, name: str, explorer: Explorer, is_prefix: bool) -> None:
    """Add `name` as the first that matches: a preset, a playback button, a label or an option."""
    controls = explorer.every_control.items()
    presets = {x for x in explorer.presets if (x.startswith(name) if is_prefix else x == name)}
    if presets:
        named.presets |= presets
    elif name in _PLAYBACK_BUTTONS and explorer.clock:
        named.buttons.add(name)
    elif keys := {key for key, control in controls if _get_label(control) == name}:
        named.controls |= keys
    elif keys := {key for key, control in controls if name in getattr(control, "options", ())}:
        named.options.update((key, name) for key in keys)
    else:
        raise ValueError(f"*{name}* is not a preset, a playback button, a label or an option")


def _get_label(control: Any) -> str:
    """Return the label of `control` without its unit, or "" if it has no widget."""
    return str(getattr(control, "description", "")).removesuffix(" °")


def _find_control_by_symbol(symbol: str, explorer: Explorer) -> str | None:
    """Return the name of the slider whose label ends with `symbol`, or else starts with it."""
    words_by_name = {
        name: control.description.split()
        for name, control in explorer.controls.items()
        if hasattr(control, "readout")  # Only a slider has one.
    }
    for index in -1, 0:
        for name, words in words_by_name.items():
            if words and words[index] == symbol:
                return name
    return None
