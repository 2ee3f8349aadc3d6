"""The base class that makes an optimizer an immutable value with validated hyperparameters."""

import copy
import dataclasses
import inspect
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.caching import cache_weakly


class _Range(NamedTuple):
    """The interval [0, limit), and its description in an error message."""

    limit: float
    description: str


_NON_NEGATIVE = _Range(np.inf, "at least 0")
_BELOW_ONE = _Range(1.0, "in [0, 1)")
_RANGES = {
    "lr": _NON_NEGATIVE,
    "weight_decay": _NON_NEGATIVE,
    "eps": _NON_NEGATIVE,
    "eps_root": _NON_NEGATIVE,
    "beta1": _BELOW_ONE,
    "beta2": _BELOW_ONE,
    "beta1_decay": _Range(np.nextafter(1.0, 2.0), "in [0, 1]"),
}


@dataclass_transform(
    frozen_default=True,
    kw_only_default=True,
    eq_default=False,
    field_specifiers=(dataclasses.field,),
)
class Hyperparameters:
    """Makes each subclass a frozen dataclass, so that a user's rule needs no decorator.

    Attributes:
        choices: For each hyperparameter that is an option, the values that it accepts.
    """

    choices: ClassVar[dict[str, tuple[Any, ...]]] = {}
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if "__dataclass_fields__" in vars(cls):  # It is a copy of an existing dataclass.
            return
        # `beta1 = 0.5` in a subclass is a new default, though a dataclass would ignore it.
        inherited = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        overridden = {field.name: field.type for field in inherited if field.name in vars(cls)}
        cls.__annotations__ = overridden | inspect.get_annotations(cls)
        if "lr" in vars(cls) and not isinstance(vars(cls)["lr"], dataclasses.Field):
            cls.lr = dataclasses.field(default=vars(cls)["lr"], kw_only=False)  # type: ignore
        dataclasses.dataclass(frozen=True, eq=False, kw_only=True)(cls)
        cls.__setattr__ = _reject_assignment  # type: ignore

    def __post_init__(self) -> None:
        for name, options in self.choices.items():
            validation.check_choice(name, getattr(self, name), options)
        for name, dtype in self._get_numeric_types().items():
            vars(self)[name] = _check_numeric_param(name, getattr(self, name), dtype)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some hyperparameters changed."""
        if unknown := changes.keys() - {field.name for field in dataclasses.fields(self)}:
            raise TypeError(f"{type(self).__name__} has no hyperparameter {min(unknown)}")
        changed = self.replace_unchecked(**changes)
        changed.__post_init__()
        return changed

    def replace_unchecked(self, **changes: Any) -> Self:
        """Like `replace`, but without validation or a call of `__post_init__`."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def get_numeric_params(self) -> dict[str, Any]:
        """Return the numeric hyperparameters, by name."""
        return {name: getattr(self, name) for name in self._get_numeric_types()}

    def get_scalar_params(self) -> dict[str, float]:
        """Return the float hyperparameters that are not swept, except a `weight_decay` of 0."""
        params = {}
        for name, dtype in self._get_numeric_types().items():
            value = getattr(self, name)
            is_scalar = dtype is float and not isinstance(value, np.ndarray)
            if is_scalar and (value or name != "weight_decay"):
                params[name] = value
        return params

    def get_swept_params(self) -> dict[str, Array]:
        """Return the hyperparameters that are arrays, by name."""
        params = self.get_numeric_params()
        return {name: value for name, value in params.items() if isinstance(value, np.ndarray)}

    def _get_numeric_types(self) -> dict[str, type]:
        """Return the type of each numeric hyperparameter, except an optional one that is None."""
        fields = self.__dataclass_fields__
        return {
            name: dtype
            for name, dtype in _find_numeric_fields(type(self)).items()
            if getattr(self, name) is not None or "None" not in str(fields[name].type)
        }

    def _get_hash_key(self) -> tuple[Any, ...]:
        values = (getattr(self, field.name) for field in dataclasses.fields(self))
        return tuple((v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in values)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._get_hash_key() == other._get_hash_key()

    def __hash__(self) -> int:
        return hash(self._get_hash_key())


@cache_weakly
def _find_numeric_fields(cls: Any) -> dict[str, type]:
    """Return the fields of `cls` that can be swept, each with `int` or `float`."""
    dtypes: dict[str, type] = {}
    for field in dataclasses.fields(cls):
        if field.name in _RANGES or field.type in (float, "float"):
            dtypes[field.name] = float
        elif field.type in (int, "int"):
            dtypes[field.name] = int
        elif type(field.default) in (int, float):
            dtypes[field.name] = type(field.default)
    return dtypes


def _check_numeric_param(name: str, value: Any, dtype: type) -> Any:
    """Return a hyperparameter as a Python number, or as a read-only array to sweep over."""
    valid = _RANGES.get(name)
    if type(value) in (int, dtype):  # A valid Python number needs no conversion.
        is_valid = 0 <= value < valid.limit if valid else value == value  # NaN != NaN.
        if is_valid:
            return value
    array = validation.check_array(name, value, finite=valid is not None)
    if valid:
        invalid_entries = array[(array < 0) | (array >= valid.limit)]
        if invalid_entries.size:
            raise ValueError(f"{name} must be {valid.description}, not {invalid_entries[0]:g}")
    if dtype is int and np.all(np.abs(array) < 2**53) and np.all(array % 1 == 0):
        array = validation.make_read_only(array.astype(int))
    return array if array.ndim else array.item()


def _reject_assignment(rule: Any, name: str, value: Any) -> None:
    raise dataclasses.FrozenInstanceError(
        f"{type(rule).__name__}.{name} cannot be set. Declare a hyperparameter in the class, as "
        f"in `{name}: float = 0.5`, and change it with `rule.replace({name}=...)`. What changes "
        "from step to step belongs in the state that `update` returns"
    )
