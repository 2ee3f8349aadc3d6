"""`ControlSet`: an explorer's controls and presets, apart from its figure."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import ipywidgets as widgets

from .control_values import clamp_to_range, is_same_value, set_value
from .control_views import RANGE_TRAITS, ControlView

type Values = Mapping[str, Any]
type Presets = Mapping[str, Values | Callable[[Values], Values]]


class ControlSet:
    """Controls by name, with presets. A subclass reacts to them in `_apply_change`."""

    def __init__(
        self,
        controls: Mapping[str, Any],
        presets: Presets,
        heavy: Collection[str],
        inactive: Callable[[Values], Collection[str]],
    ) -> None:
        self.controls = dict(controls)
        self.presets = dict(presets)
        self.heavy = set(heavy)
        self.inactive = inactive
        self.clock = "k" if "k" in controls and "k" not in heavy else None
        self.error_message = ""
        self.initial_values = self.values
        self.every_control: dict[str, Any] = {}
        self.first: dict[str, Any] = {}
        self.control_views: dict[str, ControlView] = {}
        self._is_batching_changes = False
        for name, control in controls.items():
            self._add_control(name, control)
        self._disable_inactive_controls()

    @property
    def values(self) -> dict[str, Any]:
        """The value of each control, by name."""
        return {name: control.value for name, control in self.controls.items()}

    @property
    def setting(self) -> dict[str, Any]:
        """`values`, with `until` if it was added."""
        return {name: control.value for name, control in self.every_control.items()}

    def set(self, **values: Any) -> None:
        """Set several controls, and redraw once."""
        controls = [self._get_control(name) for name in values]
        with ExitStack() as held_syncs:
            self._is_batching_changes = True
            try:
                for control, value in zip(controls, values.values(), strict=True):
                    if isinstance(control, widgets.Widget):  # The frame is sent first.
                        held_syncs.enter_context(control.hold_sync())
                    set_value(control, value)
            finally:
                self._is_batching_changes = False
                self._on_value_change()

    def choose(self, preset: str) -> None:
        """Apply a preset, as its button does."""
        self.set(**self.after(preset, self.setting))

    def after(self, preset: str, setting: Values) -> dict[str, Any]:
        """Return the setting that results from applying `preset` to `setting`."""
        changes = self.presets[preset]
        retained: dict[str, Any] = {}
        if callable(changes):
            retained = {name: setting[name] for name in self.initial_values}
            changes = changes(retained)
        elif "method" in setting and not self._has_method_preset():
            retained = {"method": setting["method"]}
        clamped = {
            name: clamp_to_range(self._get_control(name), value) for name, value in changes.items()
        }
        return {**self.first, **retained, **clamped}

    @contextmanager
    def preview_values(self, values: Values) -> Iterator[None]:
        """Give the controls `values` inside a `with` block, without drawing anything."""
        original_values = {name: self.every_control[name].value for name in values}
        self._is_batching_changes = True
        try:
            for name, value in values.items():
                self.every_control[name].value = value
            yield
        finally:
            for name, value in original_values.items():
                self.every_control[name].value = value
            self._is_batching_changes = False

    def describe_controls(self, names: Collection[str]) -> dict[str, Any]:
        """Return what the front end needs to build the controls `names`, and the buttons."""
        has_player = self.clock is not None and self.control_views[self.clock].kind
        return {
            "controls": [self.control_views[name].describe() for name in names],
            "presets": list(self.presets),
            "clock": self.clock if has_player else None,
        }

    def list_current_presets(self) -> list[str]:
        """Return the presets that would change none of `values`."""
        setting = self.setting
        targets = {preset: self.after(preset, setting) for preset in self.presets}
        return [
            preset
            for preset, target in targets.items()
            if all(is_same_value(target[name], setting[name]) for name in self.controls)
        ]

    def _add_control(self, name: str, control: Any) -> None:
        self.every_control[name] = control
        self.first[name] = control.value
        self.control_views[name] = ControlView(name, control)
        control.observe(self._on_value_change, ["value", *RANGE_TRAITS])

    def _get_control(self, name: str) -> Any:
        if name not in self.every_control:
            raise ValueError(
                f"control must be one of {', '.join(self.every_control)}, not {name!r}"
            )
        return self.every_control[name]

    def _has_method_preset(self) -> bool:
        """Return True if a preset that is not a function sets the control `method`."""
        return any("method" in preset for preset in self.presets.values() if not callable(preset))

    def _disable_inactive_controls(self) -> None:
        inactive_names = self.inactive(self.values)
        for name, control in self.controls.items():
            control.disabled = name in inactive_names

    def _on_value_change(self, _: object = None) -> None:
        if not self._is_batching_changes:
            self._disable_inactive_controls()
            self._apply_change()

    def _apply_change(self) -> None:
        raise NotImplementedError
