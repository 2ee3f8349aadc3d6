"""Record what the steps of a "Try this" do to an explorer. The site must offer all of it."""

from typing import Any, NamedTuple

from lecture_utils.views import Explorer

type Setting = dict[str, Any]


class Move(NamedTuple):
    """The name of a preset or of a control, with the setting that it led to."""

    name: str
    is_preset: bool
    setting: Setting


class MoveRecorder:
    """A proxy for an explorer, which lists the calls of `choose` and `set`."""

    def __init__(self, explorer: Explorer) -> None:
        self.explorer = explorer
        self.moves: list[Move] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.explorer, name)

    def choose(self, preset: str) -> None:
        """Press a preset."""
        self.explorer.choose(preset)
        self.moves.append(Move(preset, True, self.explorer.setting))

    def set(self, **values: Any) -> None:
        """Move controls, one at a time."""
        for name, value in values.items():
            self.explorer.set(**{name: value})
            self.moves.append(Move(name, False, self.explorer.setting))
