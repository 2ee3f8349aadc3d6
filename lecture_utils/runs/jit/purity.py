"""Decide whether calling some code once with tracers is equivalent to calling it at every step.

The analysis follows every global, attribute and default that the code can reach from its entry
points, and accepts only what is listed here. It runs on a restored snapshot, so the lists and
arrays that it finds are copies, and `check_unchanged` shows whether a call has written to one.
"""

import abc
import builtins
import functools
import math
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lecture_utils.domains import Domain
from lecture_utils.optimizers import STATE_TYPES, Kronecker, Metric, Optimizer
from lecture_utils.problems import Problem
from lecture_utils.runs.origins import PLAIN_BASES, is_generated, is_installed, is_user_class
from lecture_utils.tracing.tape import TracingError
from lecture_utils.tracing.tracer import TRACEABLE_FUNCTIONS, TRACEABLE_METHODS, TRACEABLE_NUMPY

from .bytecode import VariableLoad, iter_names, summarize_code


def _get_attributes(owner: Any, names: str) -> list[Any]:
    return [getattr(owner, name) for name in names.split()]


# These have no side effects. Called with a tracer, they are traced or abort the trace.
_PURE_CALLABLES = [
    *_get_attributes(builtins, "abs all any bool dict divmod enumerate filter float int len list"),
    *_get_attributes(builtins, "map max min pow range reversed round slice sorted sum super tuple"),
    *_get_attributes(builtins, "zip AssertionError NotImplementedError TypeError ValueError"),
    *_get_attributes(np, "arange argmax argmin argsort array asarray cumprod cumsum diff einsum"),
    *_get_attributes(np, "eye float64 full identity inner kron linspace median ones sort std tril"),
    *_get_attributes(np, "empty empty_like finfo full_like triu var vdot zeros"),
    *_get_attributes(np.linalg, "cholesky det eigvalsh inv pinv qr solve svd"),
    *_get_attributes(TRACEABLE_NUMPY, "array asarray"),
    *(value for value in vars(np).values() if isinstance(value, np.ufunc)),
    *(value for name, value in vars(math).items() if callable(value) and name[0] != "_"),
    *TRACEABLE_FUNCTIONS,
]
_PURE_CALLABLE_IDS = set(map(id, _PURE_CALLABLES))
_IMMUTABLE_TYPES = {types.NoneType, types.EllipsisType, bool, int, float, str, range}
_IMMUTABLE_TYPES |= {np.bool, np.int64, np.float64}
_IMMUTABLE_TYPES.add(type(vars(Kronecker)["left"]))  # The descriptor of a NamedTuple's field.
_MAPPING_TYPES = dict, getattr(builtins, "frozendict", dict)  # Python has the second from 3.15.
_LIBRARY_BASES = Optimizer, Problem, Domain, Metric, Kronecker, *STATE_TYPES

# The types of intermediate values are unknown, so an attribute must be safe on all these types.
_PLAIN_TYPES = int, float, str, tuple, list, dict, set, range, slice
_OTHER_TYPES = np.ndarray, np.float64, np.ufunc, types.FunctionType, types.GeneratorType, type
_UNSAFE_ATTRIBUTES = {name for cls in _OTHER_TYPES for name in dir(cls)}
_UNSAFE_ATTRIBUTES -= {name for cls in _PLAIN_TYPES for name in dir(cls)} | TRACEABLE_METHODS
_UNSAFE_ATTRIBUTES -= set(
    "T mT shape ndim size dtype reshape astype flatten data item tolist".split()
)
# Python calls a class's other special methods implicitly, so they are always analyzed.
_EXPLICITLY_CALLED_METHODS = set(
    "__init__ __new__ __post_init__ __setattr__ __delattr__ __repr__".split()
)
_EXPLICITLY_CALLED_METHODS |= set("__annotate_func__ __getnewargs__ __replace__".split())


class _Namespace(NamedTuple):
    """An object or class that the code can reach, and its attributes that have been visited."""

    label: str
    owner: Any
    visited_user_names: set[str]
    visited_library_names: set[str]


class _ContainerRecord(NamedTuple):
    """A container that the code can reach, and its items at the time of the analysis."""

    label: str
    container: Any
    items: list[Any]


class PurityAnalysis:
    """The constructor raises `TracingError` unless all that `attributes` can reach is safe.

    Args:
        roots: The objects to start from, by the labels that error messages give them.
        attributes: The names that this package looks up on the roots.
        references: The objects that the snapshot has not copied.

    Attributes:
        has_user_code: Whether any code is reached that is not this package's.
    """

    def __init__(
        self, roots: dict[str, Any], attributes: Iterable[str], references: list[Any]
    ) -> None:
        self.has_user_code = False
        # The attribute names in the code reached so far. Any of them may be used on any object.
        self._library_names = set(attributes)
        self._user_names: set[str] = set()
        self._reference_ids = set(map(id, references))
        self._visited: dict[int, Any] = {}
        self._namespaces: list[_Namespace] = []
        self._containers: list[_ContainerRecord] = []
        for label, root in roots.items():
            self._visit_value(label, root)
        # A visit may find new names and namespaces, so repeat until a fixed point.
        while any(self._visit_attributes(namespace) for namespace in self._namespaces):
            pass

    def check_unchanged(self) -> None:
        """Raise `TracingError` if a container has changed. The arrays have been made read-only."""
        for label, container, items in self._containers:
            if list(map(id, _list_items(container))) != list(map(id, items)):
                raise TracingError(f"it changes {label}")

    def _visit_value(self, label: str, value: Any) -> None:
        cls = type(value)
        if cls in _IMMUTABLE_TYPES or id(value) in _PURE_CALLABLE_IDS or id(value) in self._visited:
            return
        self._visited[id(value)] = value
        if id(value) in self._reference_ids:
            raise TracingError(f"it uses {label}, of the type {cls.__name__}")
        if cls is np.ndarray and value.dtype.kind in "biuf":
            value.flags.writeable = False
        elif cls in (tuple, list, set, frozenset, *_MAPPING_TYPES):
            self._containers.append(_ContainerRecord(label, value, _list_items(value)))
            self._visit_values(label, _list_items(value))
        elif cls is slice:
            self._visit_values(label, [value.start, value.stop, value.step])
        elif cls is types.FunctionType:
            self._visit_function(label, value)
        elif cls is types.MethodType and _is_library_code(value.__func__):
            self._library_names.add(value.__name__)
            self._visit_value(label, value.__self__)
        elif cls is types.MethodType:
            self._visit_values(label, [value.__func__, value.__self__])
        elif cls in (staticmethod, classmethod, property):
            self._visit_value(label, value.fget if cls is property else value.__func__)
        elif cls is functools.partial:
            self._visit_values(label, [value.func, value.args, value.keywords])
        elif isinstance(value, type) and _is_plain_class(value):
            self._add_namespace(label, value, value)
            for name in "__new__", "__init__", "__post_init__":  # The class may be called.
                self._visit_class_attribute(value, name)
        elif _is_plain_class(cls) and cls is not object:
            self._add_namespace(label, value, cls)
            if isinstance(value, tuple):
                self._visit_values(label, value)
        elif isinstance(value, types.ModuleType) or callable(value):
            raise TracingError(f"it uses {label}")
        else:
            raise TracingError(f"it uses {label}, of the type {cls.__name__}")

    def _visit_values(self, label: str, values: Iterable[Any]) -> None:
        for value in values:
            self._visit_value(label, value)

    def _add_namespace(self, label: str, owner: Any, cls: type) -> None:
        """Register `owner`, and visit the special methods of `cls` that Python may call."""
        self._namespaces.append(_Namespace(label, owner, set(), set()))
        for base in cls.__mro__:
            if is_installed(base):
                continue
            for name, value in vars(base).items():
                is_implicit = name.startswith("__") and name not in _EXPLICITLY_CALLED_METHODS
                if is_implicit and callable(value) and not is_generated(value):
                    self._visit_value(f"{base.__name__}.{name}", value)

    def _visit_attributes(self, namespace: _Namespace) -> bool:
        """Visit the attributes that the code names. Return True if any name is new."""
        label, owner, visited_user_names, visited_library_names = namespace
        names = [(name, True) for name in self._user_names - visited_user_names]
        names += [(name, False) for name in self._library_names - visited_library_names]
        visited_user_names.update(self._user_names)
        visited_library_names.update(self._library_names)
        is_class = isinstance(owner, type)
        for name, is_in_user_code in sorted(names):
            if not is_class and name in getattr(owner, "__dict__", ()):
                value = vars(owner)[name]
                # This package's code only computes with its data, which the tracer then checks.
                is_code = callable(value) or isinstance(value, _LIBRARY_BASES)
                if is_in_user_code or is_code:
                    self._visit_value(f"{label}.{name}", value)
            if name not in ("__new__", "__init__"):
                self._visit_class_attribute(owner if is_class else type(owner), name)
        return bool(names)

    def _visit_class_attribute(self, cls: type, name: str) -> None:
        """Visit the attribute `name` of `cls`, and of each base, since `super` can reach those."""
        for base in cls.__mro__:
            if name not in vars(base) or base in PLAIN_BASES:
                continue
            value = vars(base)[name]
            function = getattr(value, "fget", None) or getattr(value, "__func__", value)
            if not isinstance(function, types.FunctionType):
                if not is_installed(base) and name != "__dataclass_fields__":
                    self._visit_value(f"{base.__name__}.{name}", value)
            elif is_installed(base) or _is_library_code(function):
                self._library_names.update(iter_names(function.__code__))
            elif not is_generated(function):
                self._visit_value(f"{base.__name__}.{name}", function)

    def _visit_function(self, label: str, function: types.FunctionType) -> None:
        if is_installed(function):
            if not function.__module__.startswith("lecture_utils.optimizers"):
                raise TracingError(f"it uses {label}")
            return
        self.has_user_code = True
        code = function.__code__
        summary = summarize_code(code, frozenset(code.co_freevars))
        self._user_names |= summary.attributes
        self._visit_variables(function, summary.variables)
        unsafe_names = self._user_names & _UNSAFE_ATTRIBUTES
        if not unsafe_names:
            unsafe_names = {name for name in self._user_names if name.startswith("__")}
        if unsafe_names:
            raise TracingError(f"it uses .{min(unsafe_names)} in {code.co_name}")
        defaults = function.__defaults__, function.__kwdefaults__, vars(function)
        self._visit_values(f"a default argument of {code.co_name}", defaults)

    def _visit_variables(self, function: types.FunctionType, loads: set[VariableLoad]) -> None:
        code = function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for load in sorted(loads):
            if load.is_global:
                value = function.__globals__.get(load.name, vars(builtins).get(load.name))
            elif cells[load.name] == types.CellType():  # The cell is empty.
                continue
            else:
                value = cells[load.name].cell_contents
            # A module is not safe as a whole, so follow the chain to the attribute that is used.
            label = load.name
            attributes = list(load.attributes)
            while attributes and isinstance(value, types.ModuleType):
                attribute = attributes.pop(0)
                label += f".{attribute}"
                value = getattr(value, attribute, None)
            self._user_names.update(attributes)
            self._visit_value(f"{label} in {code.co_name}", value)


def _is_library_code(function: Any) -> bool:
    return is_installed(function) and function.__module__.startswith("lecture_utils.")


def _is_plain_class(cls: type) -> bool:
    """Return True if `cls` has a plain metaclass, and only plain, user or library bases."""
    is_library = issubclass(cls, _LIBRARY_BASES)
    return type(cls) in (type, abc.ABCMeta) and all(
        base in PLAIN_BASES
        or is_user_class(base)
        or (is_library and base.__module__.startswith("lecture_utils."))
        for base in cls.__mro__
    )


def _list_items(container: Any) -> list[Any]:
    if isinstance(container, _MAPPING_TYPES):
        return [*container, *container.values()]
    return list(container)
