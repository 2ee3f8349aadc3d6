"""Distinguish user code from installed packages, and decide which objects may be copied."""

import abc
import sys
import types
import typing
from functools import cache
from pathlib import PurePath
from typing import Any

import numpy as np

from lecture_utils.caching import cache_weakly

# Anything else, such as an open file, a figure or a random generator, is not copied.
_COPYABLE_PACKAGES = {
    *"abc builtins collections dataclasses datetime decimal fractions functools".split(),
    *"lecture_utils numpy operator pandas scipy sklearn types typing".split(),
}

# The allowed bases of a user's class, besides this package's classes and other user classes.
PLAIN_BASES = object, tuple, abc.ABC, typing.Generic, types.SimpleNamespace


@cache
def is_user_module(name: str | None) -> bool:
    """Return True for a notebook, a script, or a Python file that is not installed."""
    package = str(name).partition(".")[0]
    if package in _COPYABLE_PACKAGES or package in sys.stdlib_module_names:
        return False
    if name == "__main__" or name not in sys.modules:
        return True
    path = PurePath(getattr(sys.modules[name], "__file__", None) or "")
    return path.suffix == ".py" and {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def is_user_class(cls: type) -> bool:
    """Return True for a class that user code has defined."""
    if cls.__module__ in ("builtins", "abc"):  # `exec` and `type(...)` can leave these names.
        return isinstance(vars(cls).get("__module__"), str) and not is_installed(cls)
    return is_user_module(cls.__module__)


def is_installed(value: Any) -> bool:
    """Return True for a function or class that an installed package has under its own name."""
    module = getattr(value, "__module__", "numpy")  # Before NumPy 2.2 a ufunc names no module.
    found = None if is_user_module(module) else sys.modules.get(module)
    qualified_name = getattr(value, "__qualname__", getattr(value, "__name__", ""))
    for name in str(qualified_name).split("."):
        found = getattr(found, name, None)
    return found is value


@cache_weakly
def is_copyable(cls: type) -> bool:
    """Return True if making and discarding a copy of `cls`, or of an instance, has no effect."""
    if type(cls) not in (type, abc.ABCMeta) and is_user_class(cls):
        return False
    has_user_base = any(map(is_user_class, cls.__mro__))
    for base in cls.__mro__:
        if is_user_class(base):
            if _has_copy_hooks(base):
                return False
        elif has_user_base:
            if base not in PLAIN_BASES and not base.__module__.startswith("lecture_utils."):
                return False
        elif base.__module__.partition(".")[0] not in _COPYABLE_PACKAGES:
            return False
    return "random" not in cls.__module__ and not issubclass(cls, np.memmap)


def _has_copy_hooks(cls: type) -> bool:
    """Return True if creating, hashing or deleting a copy would call a user's method of `cls`."""
    if "__del__" in vars(cls) or "__init_subclass__" in vars(cls):
        return True
    hash_method = vars(cls).get("__hash__")  # It may read attributes that are not yet copied.
    return hash_method is not None and not is_generated(hash_method)


def is_generated(function: Any) -> bool:
    """Return True for a method that `dataclass` or `namedtuple` has generated."""
    if not isinstance(function, types.FunctionType):
        return False
    module = str(function.__globals__.get("__name__"))
    is_namedtuple = module == "collections" or module.startswith("namedtuple_")
    return is_namedtuple or function.__code__.co_qualname.startswith("__create_fn__.")
