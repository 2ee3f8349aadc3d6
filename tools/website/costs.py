"""Estimate what storing an explorer's grids would cost, from a few timed trials.

A slower machine therefore builds a site with fewer stops, in the same time.
"""

import random
import statistics
import time
from typing import Any

from .grids import Grids, Stops, contains_setting, count_settings
from .recording import ExplorerRecorder
from .try_this import Setting

BUDGET_SECONDS = 7  # Of CPU time, for one explorer.
BUDGET_BYTES = 2e6  # Of its three stores together, compressed.
_TRIAL_COUNT = 7


class CostModel:
    """The cost of each setting, and the further cost of each combination of heavy controls."""

    def __init__(self, recorder: ExplorerRecorder) -> None:
        self._recorder = recorder
        self._preset_seconds: list[tuple[Setting, float]] = []
        explorer = recorder.explorer
        stops = {name: (explorer.first[name],) for name in recorder.views}
        self._grids = Grids(({},), stops)
        self._time_recording(explorer.first)  # This also stores the backgrounds.

        generator = random.Random(0)
        sliders = [
            view
            for view in recorder.views.values()
            if view.kind == "slider" and view.name not in explorer.heavy
        ]
        initial_size = self._get_size()
        self._setting_seconds = statistics.median(
            self._time_recording({view.name: generator.choice(view.values) for view in sliders})
            for _ in range(_TRIAL_COUNT)
        )
        self._setting_bytes = (self._get_size() - initial_size) / _TRIAL_COUNT

        for preset in explorer.presets:
            target = explorer.after(preset, explorer.first)
            if any(target[name] != explorer.first[name] for name in explorer.heavy):
                self._preset_seconds.append((target, self._time_recording(target)))
        heavy_views = [
            view for view in recorder.views.values() if view.kind and view.name in explorer.heavy
        ]
        if heavy_views and not self._preset_seconds:
            view = heavy_views[0]
            target = explorer.first | {view.name: generator.choice(view.values)}
            self._preset_seconds.append((target, self._time_recording(target)))

    def estimate_cost(self, grids: Grids) -> float:
        """Return the fraction of the budget that `grids` would take."""
        setting_count = sum(map(count_settings, grids))
        seconds = setting_count * self._setting_seconds
        seconds += sum(
            count_settings(stops) * self._get_heavy_seconds(stops) for stops in grids.heavy
        )
        return max(seconds / BUDGET_SECONDS, setting_count * self._setting_bytes / BUDGET_BYTES)

    def _get_heavy_seconds(self, stops: Stops) -> float:
        """Return the mean time of the trials that are in the grid, or else the least of all."""
        times = [
            seconds for setting, seconds in self._preset_seconds if contains_setting(stops, setting)
        ]
        if times:
            return statistics.mean(times)
        return min((seconds for _, seconds in self._preset_seconds), default=0)

    def _time_recording(self, setting: dict[str, Any]) -> float:
        start = time.process_time()
        self._recorder.record_setting(self._grids, self._grids.light, setting)
        return time.process_time() - start

    def _get_size(self) -> int:
        return sum(len(store.compress()) for store in self._recorder.stores.values())
