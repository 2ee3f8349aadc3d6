"""Detect monkey patches of this package's functions, classes and constants.

The JIT trusts that code, and a `Run` evaluates it long after the run. Both need to know if a
cell has assigned to `lu.Adam.update`, or if `%autoreload` has loaded an edited file.
"""

import operator
import sys
import types
from typing import Any

from . import step  # noqa: F401 (It imports the rest of the code that is watched.)

# Prefixes of module names. Add any new module that `step.py` calls.
_WATCHED = "optimizers problems domains arrays runs.step runs.rule_calls runs.layers".split()
_MODULES = [
    module
    for name, module in sys.modules.copy().items()
    if name.startswith(tuple(f"lecture_utils.{part}" for part in _WATCHED))
]
_CLASSES = [
    value
    for module in _MODULES
    for value in vars(module).values()
    if isinstance(value, type) and value.__module__ == module.__name__
]
_OWNERS: list[Any] = [*_MODULES, *_CLASSES]
_NAMESPACES = list(map(vars, _OWNERS))
_ORIGINAL_NAMESPACES = list(map(dict, _NAMESPACES))
_FUNCTIONS = {
    value: None
    for namespace in _NAMESPACES
    for value in namespace.values()
    if isinstance(value, types.FunctionType) and not value.__name__.startswith("__")
}
_get_code = operator.attrgetter("__code__")
_ORIGINAL_CODES = list(map(_get_code, _FUNCTIONS))


def find_patches() -> dict[str, int]:
    """Return the qualified name of each replaced attribute, with the id of its new value."""
    patches: dict[str, int] = {}
    if not _is_unchanged():
        for owner, original in zip(_OWNERS, _ORIGINAL_NAMESPACES, strict=True):
            patches |= _find_differences(owner, original)
    if list(map(_get_code, _FUNCTIONS)) != _ORIGINAL_CODES:
        for function, code in zip(_FUNCTIONS, _ORIGINAL_CODES, strict=True):
            if function.__code__ != code:
                patches[f"{function.__module__}.{function.__qualname__}"] = id(function.__code__)
    return patches


def _is_unchanged() -> bool:
    try:
        return _NAMESPACES == _ORIGINAL_NAMESPACES
    except ValueError:  # A number has been replaced by an array.
        return False


def _find_differences(owner: Any, original: dict[str, Any]) -> dict[str, int]:
    """Return the patches of the module or class `owner`, whose namespace was `original`."""
    prefix = f"{owner.__module__}.{owner.__name__}" if isinstance(owner, type) else owner.__name__
    differences = {}
    for name in vars(owner).keys() | original.keys():
        value = vars(owner).get(name)
        if value is original.get(name):
            continue
        if name.startswith("__") and name in vars(owner) and not callable(value):
            original[name] = value  # Python caches attributes such as __slotnames__ here.
        else:
            differences[f"{prefix}.{name}"] = id(value)
    return differences
