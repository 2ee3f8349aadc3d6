"""The settings of an explorer that the site stores."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .try_this import Setting

type Stops = dict[str, tuple[Any, ...]]  # The stored values of some controls, in order.


@dataclass(frozen=True)
class Grids:
    """One or more grids. A grid has every combination of its stops, so its controls all combine.

    Only a preset leads from one grid to another. An explorer has several if its presets differ in
    too many heavy controls for one.

    Attributes:
        heavy: For each grid, the stops of the heavy controls. If the presets need too many
            combinations of the other controls as well, those count as heavy.
        light: The stops of the other controls, in every grid.
    """

    heavy: tuple[Stops, ...]
    light: Stops

    def __iter__(self) -> Iterator[Stops]:
        return (stops | self.light for stops in self.heavy)

    def iter_settings(self) -> Iterator[tuple[Stops, Setting]]:
        """Yield each setting with its grid, in the order of `find_index`."""
        for stops in self:
            for values in itertools.product(*stops.values()):
                yield stops, dict(zip(stops, values, strict=True))

    def find_grid(self, setting: Setting) -> int | None:
        """Return the index of the first grid that has the heavy values of `setting`, or None."""
        matches = (i for i, stops in enumerate(self.heavy) if contains_setting(stops, setting))
        return next(matches, None)

    def find_index(self, setting: Setting) -> int | None:
        """Return the index of `setting` among those of all grids, or None if it is not stored."""
        grid = self.find_grid(setting)
        if grid is None or not contains_setting(self.light, setting):
            return None
        all_stops = list(self)
        index = 0
        for name, values in all_stops[grid].items():
            index = index * len(values) + values.index(setting[name])
        return sum(map(count_settings, all_stops[:grid])) + index


def contains_setting(stops: Stops, setting: Setting) -> bool:
    """Return True if each control of `stops` has its value in `setting` as a stop."""
    return all(setting[name] in values for name, values in stops.items())


def count_settings(stops: Stops) -> int:
    """Return the number of combinations of `stops`."""
    return math.prod(map(len, stops.values()))
