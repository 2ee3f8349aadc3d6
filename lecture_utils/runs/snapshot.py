"""A deep copy of some objects that includes a user's code and the variables that it reads.

In a notebook a later cell may change any global variable, function or class. A snapshot is not
affected, and it can be pickled although lambdas and a notebook's classes cannot.

It is a pickle in which a user's functions, classes and modules are stored by value. cloudpickle
is unsuitable: it stores importable code by name, and loading overwrites the live classes.
"""

import builtins
import copyreg
import dataclasses
import dis
import importlib
import io
import marshal
import pickle
import sys
import types
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, Generic, NoReturn, Self, override

import numpy as np

from lecture_utils.array_types import Array

from .origins import is_copyable, is_installed, is_user_class, is_user_module

# An object past these limits is kept by reference. Otherwise every run would copy a long log.
_MAX_OBJECT_COUNT = 2000
_MAX_CONTAINER_LENGTH = 10_000
_MAX_ARRAY_BYTES = 2**28
_MIN_SHARED_ARRAY_BYTES = 4096
_DERIVED_CLASS_ATTRIBUTES = {
    *"__annotate_func__ __annotations__ __annotations_cache__ __dict__ __orig_bases__".split(),
    *"__slotnames__ __weakref__ _abc_impl".split(),
}
_DATACLASS_SENTINELS = {
    id(getattr(dataclasses, name)): name
    for name in ("MISSING", "_FIELD", "_FIELD_CLASSVAR", "_FIELD_INITVAR")
}
_CACHE_WRAPPER_TYPE = type(cache(len))
_INTROSPECTIVE_NAMES = {"eval", "exec", "globals"}  # They read variables that no instruction names.
_array_copies: weakref.WeakValueDictionary[Any, Array] = weakref.WeakValueDictionary()


class Snapshot:
    """An immutable copy of `value`, taken at construction.

    Attributes:
        arrays: Read-only copies of the large arrays, which snapshots share.
        references: The objects that were not copied.
        has_code: Whether it holds a function or class that is not part of an installed package.
    """

    def __init__(self, value: Any) -> None:
        buffer = io.BytesIO()
        pickler = _Pickler(buffer)
        pickler.dump(value)
        self.data = buffer.getvalue()
        self.has_code = pickler.has_code
        self.arrays = pickler.arrays
        self.references = pickler.references
        self._python_version = sys.implementation.cache_tag

    @property
    def key(self) -> tuple[bytes, tuple[int, ...]]:
        """A cache key, equal for two live snapshots only if they differ at most in `references`."""
        return self.data, tuple(map(id, self.arrays))

    def restore(self, modules: Mapping[str, Any] = {}, *, read_only: bool = False) -> Any:
        """Return a new copy of the value.

        Args:
            modules: Replacements for imported modules, by name.
            read_only: Whether the large arrays may be shared and read-only, which is faster.
        """
        if self.has_code and self._python_version != sys.implementation.cache_tag:
            raise ValueError(
                f"its code was pickled by another version of Python, {self._python_version}"
            )

        def get_array(index: int, is_writable: bool) -> Array:
            array = self.arrays[index]
            return array.copy("K") if is_writable and not read_only else array

        def import_module(name: str) -> Any:
            return modules.get(name) or importlib.import_module(name)

        getters: dict[str, Callable[..., Any]] = {
            "array": get_array,
            "module": import_module,
            "reference": self.references.__getitem__,
        }
        return _Unpickler(self.data, lambda source, *args: getters[source](*args)).load()

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"references": [_export_reference(value) for value in self.references]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        references = [_import_reference(*exported) for exported in state["references"]]
        vars(self).update(state, references=references)
        for array in self.arrays:
            array.flags.writeable = False


@lru_cache(maxsize=512)
def _serialize_code(code: types.CodeType) -> tuple[bytes, list[str]]:
    """Return `code` as bytes, and the global names that it and its nested functions use."""
    names = {
        instruction.argval
        for instruction in dis.get_instructions(code)
        if instruction.opname.endswith("_GLOBAL")
    }
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names.update(_serialize_code(constant)[1])
    return marshal.dumps(code), sorted(names)


class _Pickler(pickle.Pickler):
    """Stores user code by value. Each `_reduce_*` method returns what `__reduce__` would."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.arrays: list[Array] = []
        self.references: list[Any] = []
        self.has_code = False
        self._object_count = 0
        self._namespaces: dict[int, dict[str, Any]] = {}

    @override
    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        if cls is types.FunctionType:
            return NotImplemented if is_installed(value) else self._reduce_function(value)
        if issubclass(cls, type):
            return self._reduce_class(value)
        if cls is np.ndarray and value.dtype != object:
            return self._reduce_array(value)
        if cls is types.ModuleType:
            return self._reduce_module(value)
        if cls is _Reference:
            return self._reduce_to_reference(value.target)
        if cls is types.CellType:
            contents = [] if value == types.CellType() else [_prepare_variable(value.cell_contents)]
            return _make_cell, (), contents, None, None, _fill_cell
        if cls in _WRAPPERS:
            return _make_wrapper, (cls.__name__, *_WRAPPERS[cls](value))
        if id(value) in _DATACLASS_SENTINELS:
            return getattr, (dataclasses, _DATACLASS_SENTINELS[id(value)])
        return self._reduce_instance(value)

    def _reduce_to_reference(self, value: Any) -> Any:
        self.references.append(value)
        return _load_external, ("reference", len(self.references) - 1)

    def _reduce_instance(self, value: Any) -> Any:
        cls = type(value)
        self._object_count += 1
        if self._object_count > _MAX_OBJECT_COUNT or not is_copyable(cls):
            return self._reduce_to_reference(value)
        if is_user_class(cls):  # Bypass its pickling methods and its constructor.
            items = tuple.__getitem__(value, slice(None)) if issubclass(cls, tuple) else None
            state = [object.__getstate__(value)]
            return _make_instance, (cls, items), state, None, None, _fill_instance
        if callable(value) and is_installed(value):
            return NotImplemented
        if cls is _CACHE_WRAPPER_TYPE:
            return cache, (value.__wrapped__,)
        with suppress(Exception):
            reducer = copyreg.dispatch_table.get(cls)
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
            if not isinstance(reduced, str):
                return reduced
            if is_installed(value):
                return NotImplemented
        return self._reduce_to_reference(value)

    def _reduce_array(self, array: Array) -> Any:
        self._object_count += 1
        is_immutable = not array.flags.writeable and array.base is None
        is_too_large = array.nbytes > _MAX_ARRAY_BYTES or self._object_count > _MAX_OBJECT_COUNT
        if is_too_large and not is_immutable:
            return self._reduce_to_reference(array)
        base: Any = array.base
        is_view = type(base) is np.ndarray and base.flags.forc and base.flags.writeable
        if is_view and base.nbytes <= _MAX_ARRAY_BYTES and self._object_count < _MAX_OBJECT_COUNT:
            # A write to the base must reach the view, in the copy too.
            layout = array.shape, array.dtype, array.ctypes.data - base.ctypes.data, array.strides
            return _make_view, (base, array.flags.writeable, *layout)
        if array.nbytes < _MIN_SHARED_ARRAY_BYTES:
            return NotImplemented
        self.arrays.append(array if is_immutable else _copy_array(array))
        return _load_external, ("array", len(self.arrays) - 1, array.flags.writeable)

    def _reduce_module(self, module: types.ModuleType) -> Any:
        name = module.__name__
        if not is_user_module(name):
            return _load_external, ("module", name)
        if name == "__main__":
            return self._reduce_to_reference(module)
        variables = {
            key: _prepare_variable(value)
            for key, value in vars(module).items()
            if not key.startswith("__")
        }
        return _make_wrapper, ("module", name), variables, None, None, _set_attributes

    def _reduce_function(self, function: types.FunctionType) -> Any:
        self.has_code = True
        code, names = _serialize_code(function.__code__)
        source = function.__globals__
        if not _INTROSPECTIVE_NAMES.isdisjoint(names):
            return self._reduce_to_reference(function)
        # Functions that share their globals share them in the copy too.
        namespace = self._namespaces.setdefault(id(source), {"__name__": source.get("__name__")})
        variables = {name: _prepare_variable(source[name]) for name in names if name in source}
        attributes = dict(vars(function), __defaults__=function.__defaults__)
        attributes["__kwdefaults__"] = function.__kwdefaults__
        arguments = code, namespace, function.__closure__
        return _make_function, arguments, (variables, attributes), None, None, _fill_function

    def _reduce_class(self, cls: type) -> Any:
        if is_installed(cls) or cls in (types.NoneType, types.EllipsisType):
            return NotImplemented
        if not is_user_class(cls) or not is_copyable(cls):
            return self._reduce_to_reference(cls)
        self.has_code = True
        attributes = {
            name: _prepare_variable(value)
            for name, value in vars(cls).items()
            if name not in _DERIVED_CLASS_ATTRIBUTES
            and not isinstance(value, types.MemberDescriptorType)
        }
        namespace: dict[str, Any] = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
        if "__slots__" in attributes:
            namespace["__slots__"] = attributes["__slots__"]
        if "__dataclass_fields__" in attributes:  # `__init_subclass__` must not process it again.
            namespace["__dataclass_fields__"] = None
        bases = tuple(base for base in cls.__bases__ if base is not Generic)  # It needs [T].
        arguments = cls.__name__, bases, namespace
        return type(cls), arguments, attributes, None, None, _set_attributes


class _Unpickler(pickle.Unpickler):
    """Calls `load_external` wherever the data calls `_load_external`."""

    def __init__(self, data: bytes, load_external: Any) -> None:
        super().__init__(io.BytesIO(data))
        self._load_external = load_external

    @override
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._load_external if found is _load_external else found


def _load_external(*args: Any) -> NoReturn:
    """Mark, in a snapshot's data, a value that `Snapshot.restore` supplies."""
    raise NotImplementedError


def _copy_array(array: Array) -> Array:
    """Return a read-only copy. While the array is unchanged, every call returns the same one."""
    key = array.ctypes.data, array.shape, array.strides, array.dtype
    copy = _array_copies.get(key)
    bits = f"u{array.itemsize}" if array.itemsize in (1, 2, 4, 8) else array.dtype
    if copy is None or not np.array_equal(copy.view(bits), array.view(bits)):
        _array_copies[key] = copy = array.copy("K")
        copy.flags.writeable = False
    return copy


@dataclasses.dataclass
class _Reference:
    """Marks `target` to be stored by reference."""

    target: Any


def _prepare_variable(value: Any) -> Any:
    """Resolve a lazy import, and mark a long container to be stored by reference."""
    if type(value) is getattr(types, "LazyImportType", None):  # Python has these from 3.15.
        with suppress(ImportError):
            return value.resolve()
        return _Unavailable(f"{value!r}, which cannot be imported")
    is_long = type(value) in (list, dict, set) and len(value) > _MAX_CONTAINER_LENGTH
    return _Reference(value) if is_long else value


# The types that pickle does not support, each with a function that gives constructor arguments.
_WRAPPERS: dict[Any, Any] = {
    types.MethodType: lambda method: (method.__func__, method.__self__),
    types.MappingProxyType: lambda proxy: (dict(proxy),),
    property: lambda descriptor: (descriptor.fget, descriptor.fset, descriptor.fdel),
    classmethod: lambda descriptor: (descriptor.__func__,),
    staticmethod: lambda descriptor: (descriptor.__func__,),
}


def _make_wrapper(type_name: str, *args: Any) -> Any:
    return next(cls for cls in (*_WRAPPERS, types.ModuleType) if cls.__name__ == type_name)(*args)


def _make_instance(cls: Any, items: tuple[Any, ...] | None) -> Any:
    if issubclass(cls, tuple):
        return tuple.__new__(cls, items or ())
    base: Any = types.SimpleNamespace if issubclass(cls, types.SimpleNamespace) else object
    return base.__new__(cls)


def _fill_instance(instance: Any, state: list[Any]) -> None:
    attributes, slots = state[0] if isinstance(state[0], tuple) else (state[0], {})
    if attributes:
        object.__getattribute__(instance, "__dict__").update(attributes)
    for name, value in slots.items():
        object.__setattr__(instance, name, value)


def _make_view(base: Array, is_writable: bool, *layout: Any) -> Array:
    shape, dtype, offset, strides = layout
    view: Array = np.ndarray(shape, dtype, base, offset, strides)
    view.flags.writeable &= is_writable
    return view


def _make_cell() -> types.CellType:
    return types.CellType()


def _fill_cell(cell: types.CellType, contents: list[Any]) -> None:
    for value in contents:
        cell.cell_contents = value


def _make_function(code: bytes, namespace: dict[str, Any], closure: Any) -> types.FunctionType:
    namespace["__builtins__"] = builtins
    return types.FunctionType(marshal.loads(code), namespace, closure=closure)


def _fill_function(function: types.FunctionType, state: tuple[Any, Any]) -> None:
    variables, attributes = state
    function.__globals__.update(variables)
    _set_attributes(function, attributes)


def _set_attributes(owner: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


@dataclasses.dataclass
class _Unavailable:
    """A placeholder for an object that could not be pickled or imported. Any use raises."""

    description: str

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise ValueError(f"this run cannot be replayed: its code uses {self.description}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self()

    __enter__ = __exit__ = __getitem__ = __next__ = __call__


def _export_reference(value: Any) -> tuple[bytes, str]:
    description = f"a {type(value).__name__}, which could not be pickled with it"
    with suppress(Exception):
        return pickle.dumps(value), description
    return b"", description


def _import_reference(data: bytes, description: str) -> Any:
    with suppress(Exception):
        return pickle.loads(data)
    return _Unavailable(description)
