"""A `RunConfig` as plain data, unaffected by later changes to the user's objects or variables."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from lecture_utils.optimizers import Optimizer

from .config import RunConfig
from .patches import find_patches
from .snapshot import Snapshot

_COMPONENTS = "optimizer", "problem", "domain"


class SavedConfig:
    """The data and the code that a run depends on.

    Attributes:
        parameters: For each of the `_COMPONENTS`, the numbers that compiled code takes as inputs.
        snapshot: The components without those numbers, so that its key changes only with the code.
        patches: The result of `find_patches` when the configuration was saved.
    """

    def __init__(self, config: RunConfig) -> None:
        self._arguments = {
            field.name: getattr(config, field.name) for field in dataclasses.fields(config)
        }
        components = {name: copy.copy(self._arguments.pop(name)) for name in _COMPONENTS}
        self.parameters = {
            name: _get_parameters(component) for name, component in components.items()
        }
        for name, component in components.items():
            for attribute in self.parameters[name]:
                del vars(component)[attribute]
        self.snapshot = Snapshot(components)
        self.patches = find_patches()

    def restore(self, modules: Mapping[str, Any] = {}, *, read_only: bool = False) -> RunConfig:
        """Return a new copy of the configuration. The arguments are those of `Snapshot.restore`."""
        components = self.snapshot.restore(modules, read_only=read_only)
        for name, parameters in self.parameters.items():
            if parameters:
                components[name] = copy.copy(components[name])
                vars(components[name]).update(parameters)
        return RunConfig(**components, **self._arguments)

    def has_current_patches(self) -> bool:
        """Return True if this package has not been patched or unpatched since the run."""
        return self.patches == find_patches()

    def check_problem_code(self) -> None:
        """Raise ValueError if the code in `lecture_utils.problems` has changed since the run."""
        for name, _ in self.patches.items() ^ find_patches().items():
            if name.startswith("lecture_utils.problems"):
                raise ValueError(f"this run cannot be replayed: {name} has changed. Run it again")


def is_built_in(component: Any) -> bool:
    """Return True if the class of a rule, problem or domain is one of this package's."""
    return type(component).__module__.startswith("lecture_utils.")


def _get_parameters(component: Any) -> dict[str, Any]:
    """Return the attributes of `component` that compiled code takes as inputs."""
    if isinstance(component, Optimizer):
        return component.get_scalar_params() | component.get_swept_params()
    if not is_built_in(component):
        return {}
    parameters: dict[str, Any] = {}
    for name, value in vars(component).items():
        if type(value) is float:
            parameters[name] = value
        elif type(value) is np.ndarray and value.dtype == float:
            parameters[name] = value.copy() if value.flags.writeable else value
    return parameters
