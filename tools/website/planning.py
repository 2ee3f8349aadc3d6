"""Choose the stops of an explorer's controls on the site, within a budget of time and size.

Every preset, and every setting that a "Try this" visits, is stored first. The rest of
the budget goes first to the dropdowns and switches, and then evenly to the sliders.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from lecture_utils.views import Explorer
from lecture_utils.views.framework.control_values import subsample_evenly
from lecture_utils.views.framework.control_views import ControlView

from .grids import Grids, Stops, contains_setting, count_settings
from .try_this import Move, Setting

# Costs are fractions of the budget.
_MAX_COST_WITH_OPTIONS = 3  # For offering every option of a light dropdown or switch.
_MIN_OPTIONAL_COST = 0.4  # What further stops may cost, if the required ones leave less.
_NAMED_STOP_RATIO = 1.5  # A slider that a "Try this" moves gets this many times as many stops.
_MAX_REQUIRED_COST = 40
# A preset that is a function may never reach a fixed point. After this many it is disabled.
_MAX_PRESS_COUNT = 3
_MAX_CLOCK_STOP_COUNT = 500  # Up to this, playback skips no step.
_NAMED_STOP_COUNT = 6
_COORDINATE_STOP_COUNT = 5
_STOP_COUNT_BEFORE_COORDINATES = 24
_MAX_STOP_COUNT = 200


class Planner:
    """Grows the grids of one explorer.

    Args:
        views: The controls to store, with the one that should vary fastest last.
        estimate_cost: A function from grids to the fraction of the budget that they take.
    """

    def __init__(
        self,
        explorer: Explorer,
        views: dict[str, ControlView],
        estimate_cost: Callable[[Grids], float],
    ) -> None:
        self._explorer = explorer
        self._views = views
        self._estimate_cost = estimate_cost
        self._is_single_grid = True
        self._grids = self._start_grids(())
        self._max_cost = 1.0
        self._named: set[str] = set()
        self._preset_moves: list[Move] = []

    def select_grids(self, moves: list[Move]) -> Grids:
        """Return grids with the presets and `moves`, and further stops within the budget."""
        self._grids = self._select_required_grids(moves)
        self._max_cost = max(1, self._estimate_cost(self._grids) + _MIN_OPTIONAL_COST)
        self._preset_moves = [move for move in moves if move.is_preset]
        self._named = {move.name for move in moves if not move.is_preset}

        views = [view for view in self._views.values() if view.kind]
        for view in views:
            if view.kind != "slider" and view.name in self._grids.light:
                self._try_adding(0, {view.name: view.values}, _MAX_COST_WITH_OPTIONS)
        coordinates = [view.name for view in views if view.is_coordinate]
        if self._named.intersection(coordinates):
            self._try_adding_coordinates(coordinates)
        # Among several grids, a heavy dropdown is left to the presets.
        others = [
            view.name
            for view in views
            if not view.is_coordinate and (view.kind == "slider" or len(self._grids.heavy) == 1)
        ]
        self._refine_stops(
            [name for name in others if name in self._named], _NAMED_STOP_COUNT, moves
        )
        self._refine_stops(others, _STOP_COUNT_BEFORE_COORDINATES)
        has_coordinates = self._try_adding_coordinates(coordinates)
        self._refine_stops(others + coordinates * has_coordinates, _MAX_STOP_COUNT)
        if any(map(callable, self._explorer.presets.values())):
            self._include_preset_targets()
        return self._grids

    def _include_preset_targets(self) -> None:
        """Follow the presets from every combination, and not only from each added stop."""
        grids = self._grids
        for _ in range(_MAX_PRESS_COUNT):
            for _, setting in (previous := grids).iter_settings():
                grid = grids.find_grid(setting) or 0
                grids = self._include_setting(grids, grid, self._explorer.first | setting)
                if self._estimate_cost(grids) > 2 * self._max_cost:
                    return
            self._grids = grids
            if grids == previous:
                return

    def _select_required_grids(self, moves: list[Move]) -> Grids:
        """Return one grid. If that costs too much, give the presets grids of their own."""
        explorer = self._explorer
        all_but_clock = self._views.keys() - {explorer.clock}
        for is_single_grid, split_names, max_cost in (
            (True, explorer.heavy, 1),
            (False, explorer.heavy, _MAX_REQUIRED_COST / 2),
            (False, all_but_clock, _MAX_REQUIRED_COST),
        ):
            self._is_single_grid = is_single_grid
            grids = self._include_setting(self._start_grids(split_names), 0, explorer.first)
            grid = 0
            for move in moves:
                if move.is_preset:
                    grid = grids.find_grid(move.setting) or 0
                grids = self._include_setting(grids, grid, move.setting)
            if self._estimate_cost(grids) <= max_cost:
                return grids
        raise ValueError(
            f"the presets and the steps of the explorer {explorer.alt!r} need "
            f"{sum(map(count_settings, grids)):,} settings, over {_MAX_REQUIRED_COST} times the "
            "site's budget: let the steps visit fewer values"
        )

    def _start_grids(self, split_names: Collection[str]) -> Grids:
        """Return a grid of the first setting. `split_names` may have other stops in other grids."""
        first, clock = self._explorer.first, self._explorer.clock
        stops = {name: (first[name],) for name in self._views}
        if clock in stops and self._views[clock].kind:
            stops[clock] = tuple(subsample_evenly(self._views[clock].values, _MAX_CLOCK_STOP_COUNT))
        heavy = {name: stops.pop(name) for name in self._views if name in split_names}
        return Grids((heavy,), stops)

    def _extend_stops(self, stops: Stops, setting: Setting) -> Stops:
        """Return `stops` with the values of `setting`."""
        extended = dict(stops)
        for name, values in stops.items():
            if setting[name] not in values:
                view = self._views[name]
                order = view.values.index if view.kind == "choice" else None
                extended[name] = tuple(sorted([*values, setting[name]], key=order))
        return extended

    def _insert_setting(self, grids: Grids, grid: int, setting: Setting) -> Grids:
        """Add `setting` to the grid at index `grid`, which may be one past the last."""
        heavy = list(grids.heavy)
        if grid == len(heavy):
            heavy.append({name: (setting[name],) for name in heavy[0]})
        heavy[grid] = self._extend_stops(heavy[grid], setting)
        return replace(grids, heavy=tuple(heavy), light=self._extend_stops(grids.light, setting))

    def _include_setting(self, grids: Grids, grid: int, setting: Setting) -> Grids:
        """Add `setting` to a grid, and every setting to which the presets lead from there."""
        explorer = self._explorer
        grids = self._insert_setting(grids, grid, setting)
        pending = [(grid, setting, 1)]
        while pending:
            grid, setting, press_count = pending.pop(0)
            for name, preset in explorer.presets.items():
                target = explorer.after(name, setting)
                target_grid = grids.find_grid(target)
                if target_grid is not None and contains_setting(grids.light, target):
                    continue
                if target_grid is None:
                    stays = self._is_single_grid or callable(preset)
                    target_grid = grid if stays else len(grids.heavy)
                grids = self._insert_setting(grids, target_grid, target)
                if press_count < _MAX_PRESS_COUNT:
                    pending.append((target_grid, target, press_count + 1))
        return grids

    def _try_adding(
        self, grid: int, values_by_name: dict[str, Iterable[Any]], max_cost: float = 0
    ) -> bool:
        """Add stops to a grid if they fit the budget or `max_cost`, and return whether they did."""
        grids = self._grids
        base = self._get_base_setting(grid)
        for name, values in values_by_name.items():
            if self._is_never_active(grid, name):
                return False
            for value in values:
                grids = self._include_setting(grids, grid, base | {name: value})
        # A preset must still lead to the grid that has the stops for the steps that follow it.
        fits = self._estimate_cost(grids) <= max(max_cost, self._max_cost) and all(
            grids.find_grid(move.setting) == self._grids.find_grid(move.setting)
            for move in self._preset_moves
        )
        if fits:
            self._grids = grids
        return fits

    def _try_adding_coordinates(self, names: list[str]) -> bool:
        """Let the point be dragged, which is of use only if it can reach several positions."""
        count = _COORDINATE_STOP_COUNT + 2
        values = {name: subsample_evenly(self._views[name].values, count)[1:-1] for name in names}
        return self._try_adding(0, values)

    def _refine_stops(
        self, names: Collection[str], max_count: int, moves: Iterable[Move] = ()
    ) -> None:
        """Keep adding a stop to the control that has the fewest.

        Args:
            moves: If given, a heavy control gains stops only in the grids where these move it.
        """
        moved = {(self._grids.find_grid(move.setting), move.name) for move in moves}
        candidates = [
            (grid, name)
            for grid in range(len(self._grids.heavy))
            for name in names
            if (grid == 0 if name in self._grids.light else not moved or (grid, name) in moved)
        ]

        def get_stops(candidate: tuple[int, str]) -> tuple[Any, ...]:
            return (self._grids.heavy[candidate[0]] | self._grids.light)[candidate[1]]

        def get_density(candidate: tuple[int, str]) -> float:
            is_named = candidate[1] in self._named
            return len(get_stops(candidate)) / (_NAMED_STOP_RATIO if is_named else 1)

        while candidates:
            grid, name = candidate = min(candidates, key=get_density)
            stops = get_stops(candidate)
            values = _select_next_stops(self._views[name], stops) if len(stops) < max_count else []
            if not values or not self._try_adding(grid, {name: values}):
                candidates.remove(candidate)

    def _get_base_setting(self, grid: int) -> Setting:
        """Return the setting of a grid that is nearest to the explorer's first."""
        first = self._explorer.first
        stops = self._grids.heavy[grid]
        return first | {
            name: values[0] for name, values in stops.items() if first[name] not in values
        }

    def _is_never_active(self, grid: int, name: str) -> bool:
        """Return True if moving one control, from the grid's base setting, never enables `name`."""
        explorer = self._explorer
        base = self._get_base_setting(grid)
        stops = self._grids.heavy[grid] | self._grids.light
        settings = (base | {other: value} for other in stops for value in stops[other])
        return all(
            name in explorer.inactive({key: setting[key] for key in explorer.controls})
            for setting in settings
        )


def _select_next_stops(view: ControlView, stops: tuple[Any, ...]) -> list[Any]:
    """Return the ends of a slider that has one stop, or a round value in its widest gap."""
    missing = [value for value in view.values if value not in stops]
    if view.kind != "slider" or not missing:
        return missing[:1]
    ends = [value for value in (view.values[0], view.values[-1]) if value not in stops]
    if ends:
        return ends if len(stops) == 1 else ends[:1]
    indices = [view.find_index(value) for value in stops]
    low, high = max(zip(indices, indices[1:], strict=False), key=lambda gap: gap[1] - gap[0])
    margin = max(1, (high - low) // 3)
    middle = sorted(range(low + margin, high - margin + 1), key=lambda i: abs(2 * i - low - high))
    candidates = [view.values[i] for i in middle if view.values[i] not in stops]
    return sorted(candidates, key=lambda value: len(f"{value:e}".split("e")[0].rstrip("0")))[:1]
