"""The result of checking a proof, and its text and Markdown tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lecture_utils.array_types import Array

from .latex import find_symbols
from .markdown import escape_text, format_code, format_math
from .record import Record

_VERDICT_TEMPLATES = {True: "✓ {}", False: "**✗ {}**", None: "*{}*"}  # By `Line.holds`.


def _make_empty_array() -> Array:
    return np.empty(0)


def _flush_to_zero(value: float, noise_floor: float) -> float:
    return 0.0 if abs(value) <= noise_floor else float(value)


@dataclass(frozen=True, eq=False)
class Line:
    """One claim on one run, with both sides at every step.

    Attributes:
        formula: The line, in LaTeX.
        k: The steps at which it is claimed.
        lhs, rhs: An entry for each of those steps. Empty if the line was not checked.
        ok: Whether it holds at each of them, within the tolerance.
        tolerance: The rounding error that was allowed at each of them.
        reason: Why it was not checked on this run, or "" if it was.
        is_applicable: Whether the run meets its conditions.
        symbols: Its claim's definitions, which may include symbols that `formula` does not use.
    """

    name: str
    label: str
    rests_on: Sequence[str]
    equality: bool
    formula: str = ""
    k: Array = field(default_factory=_make_empty_array)
    lhs: Array = field(default_factory=_make_empty_array)
    rhs: Array = field(default_factory=_make_empty_array)
    ok: Array = field(default_factory=_make_empty_array)
    tolerance: Array = field(default_factory=_make_empty_array)
    reason: str = ""
    is_applicable: bool = True
    symbols: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def holds(self) -> bool | None:
        """Whether the line holds at every step, or None if no step was checked."""
        return bool(self.ok.all()) if len(self.ok) else None

    @cached_property
    def first_failing_step(self) -> int | None:
        """The first k at which the line fails, or None."""
        return int(self.k[np.argmin(self.ok)]) if self.holds is False else None

    def find_row(self, k: int) -> int:
        """Return the index of step k, or of the next step at which the line is claimed."""
        if self.holds is None:
            raise ValueError(f"line {self.name!r} was not checked: it {self.reason}")
        return min(int(np.searchsorted(self.k, k)), len(self.k) - 1)

    def sides(self, k: int) -> tuple[float, float]:
        """Return both sides at step k for display. A side within the rounding error shows as 0."""
        row = self.find_row(k)
        noise_floor = self.tolerance[row] if self.ok[row] else 0
        lhs, rhs = self.lhs[row], self.rhs[row]
        return _flush_to_zero(lhs, noise_floor), _flush_to_zero(rhs, noise_floor)

    @property
    def verdict(self) -> str:
        """The outcome, in words."""
        if self.holds is None:
            status = "not checked" if self.is_applicable else "not applicable"
            return f"{status}: {self.reason}"
        if (k := self.first_failing_step) is None:
            return "holds"
        cause = "" if np.isfinite(self.sides(k)).all() else ", where a side is not finite"
        return f"FAILS, first at step {k}{cause}"


class _TableRow(NamedTuple):
    """The text of one line in a ledger's table. An unchecked line has only a verdict."""

    line: Line
    verdict: str
    step: str = ""
    lhs: str = ""
    rhs: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Ledger(Mapping[str, Line]):
    """The lines of a proof by name, in order. It displays as a table.

    Attributes:
        record: The `Record` on which the claims were evaluated.
        slack: Each line's contribution to the gap between the regret and its bound: cumulative
            arrays by name, whose sum is that gap. Empty if there is no bound.
        diverged: Whether the run diverged.
    """

    lines: dict[str, Line]
    record: Record
    slack: dict[str, Array]
    diverged: bool = False

    def __getitem__(self, name: str) -> Line:
        if name not in self.lines:
            raise KeyError(f"no line is named {name!r}. The names are {list(self.lines)}")
        return self.lines[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def u(self) -> Array:
        """The comparator."""
        return self.record.u.copy()

    @property
    def regret(self) -> Array:
        """The regret after each step, whether or not a bound applies."""
        return self.record.regret.copy()

    @property
    def first_failure(self) -> str | None:
        """The first line, in proof order, that fails at any step, or None."""
        return next((name for name, line in self.items() if line.holds is False), None)

    @property
    def holds(self) -> bool:
        """Whether some line was checked and none failed. `summary` names any that were not."""
        return self.first_failure is None and any(line.holds for line in self.values())

    @property
    def unchecked(self) -> dict[str, str]:
        """The reason for each line that was not checked, by the line's name."""
        return {name: line.reason for name, line in self.items() if line.holds is None}

    @property
    def symbols(self) -> dict[str, str]:
        """The definition of each symbol in the checked lines' formulas, in order of first use."""
        definitions: dict[str, str] = {}
        for line in self.values():
            for symbol in find_symbols(line.formula, line.symbols):
                definitions.setdefault(symbol, line.symbols[symbol])
        return definitions

    @property
    def summary(self) -> str:
        """The outcome in words, with each line that was not checked and the reason."""
        sentences = ["The run diverged."] if self.diverged else []
        if self.first_failure is not None:
            line = self[self.first_failure]
            sentences.append(f"Line {line.label} ({line.name}) {line.verdict}.")
        elif self.holds:
            subject = "Every line that was checked" if self.unchecked else "Every line"
            sentences.append(f"{subject} holds.")
        else:
            sentences.append("No line was checked.")
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in self.unchecked.items():
            names_by_reason.setdefault(reason, []).append(name)
        if names_by_reason:
            parts = (f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())
            sentences.append(f"Not checked: {'; '.join(parts)}.")
        return " ".join(sentences)

    def find_failed_dependency(self, name: str) -> str | None:
        """Return the name of an earlier failed line that `name` depends on, transitively."""
        names = list(self)
        for dependency in names[: names.index(name)]:
            if dependency not in self[name].rests_on:
                continue
            if self[dependency].holds is False:
                failed: str | None = dependency
            else:
                failed = self.find_failed_dependency(dependency)
            if failed:
                return failed
        return None

    def _iter_table_rows(self) -> Iterator[_TableRow]:
        """Yield each line with its two sides, at its first failure or else at the last step."""
        for name, line in self.items():
            if line.holds is None:
                yield _TableRow(line, line.verdict)
                continue
            k = line.first_failing_step or int(line.k[-1])
            lhs, rhs = line.sides(k)
            verdict = line.verdict
            if line.holds and (failed := self.find_failed_dependency(name)):
                verdict += f" here, but its proof needs line {self[failed].label}"
            yield _TableRow(line, verdict, step=f"{k}", lhs=f"{lhs:.5g}", rhs=f"{rhs:.5g}")

    def _get_footer(self) -> list[str]:
        """Return the lines that follow the table: the summary, if it has a caveat."""
        return ["", self.summary] if self.unchecked or self.diverged else []

    def __repr__(self) -> str:
        rows = [f"    {'line':<15}{'step':>8}{'left':>13}{'right':>13}  verdict"]
        for row in self._iter_table_rows():
            title = f"{row.line.label:<4}{row.line.name:<15}"
            rows.append(f"{title}{row.step:>8}{row.lhs:>13}{row.rhs:>13}  {row.verdict}")
        return "\n".join([*rows, *self._get_footer()])

    def _repr_markdown_(self) -> str:
        rows = ["| Line | Claim | Step | Left | Right | Verdict |", "|:--|:--|--:|--:|--:|:--|"]
        for row in self._iter_table_rows():
            line = row.line
            title = f"{escape_text(line.label)}.&nbsp;{format_code(line.name)}"
            verdict = _VERDICT_TEMPLATES[line.holds].format(escape_text(row.verdict))
            cells = [title, format_math(line.formula), row.step, row.lhs, row.rhs, verdict]
            rows.append(f"| {' | '.join(cells)} |")
        return "\n".join([*rows, *map(escape_text, self._get_footer())])
