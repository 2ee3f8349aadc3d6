"""A tracer replaces an array in NumPy's operations, and records them on a tape.

Only the functions and methods that are listed here are traced. Any other aborts the trace.
"""

import operator
import types
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .nodes import (
    COMPARISON_OPS,
    DTYPES,
    ELEMENTWISE_FLOAT_OPS,
    ELEMENTWISE_UINT64_OPS,
    MAX_INTEGER,
    Variant,
)
from .slots import STEP_NUMBER, Slot
from .tape import Tape

TRACEABLE_METHODS = {
    *"all any clip diagonal dot max mean min prod ravel repeat squeeze sum swapaxes".split(),
    *"trace transpose".split(),
}
# The ufuncs that Python's operators call. On two Python numbers, those do not reach NumPy.
_OPERATOR_UFUNCS = {
    *"add subtract multiply divide negative absolute power floor_divide remainder".split(),
    *"bitwise_and bitwise_or invert".split(),
    *COMPARISON_OPS,
}


class Tracer(np.lib.mixins.NDArrayOperatorsMixin):
    """The value of one node of a tape.

    A scalar may be a NumPy scalar, a Python number or a 0-d array when the code runs on NumPy.
    An operation that distinguishes those aborts the trace, or adds a guard.

    Attributes:
        may_be_python: Whether it may be a Python number, which raises where NumPy gives inf.
        may_be_array: Whether it may be an array even if it has no axes, so that += changes it.
        is_aliased: Whether it is a view, or has one, so that it must not be changed in place.
        slot: The input that it represents, if any.
    """

    def __init__(self, tape: Tape, index: int, may_be_python: bool = False) -> None:
        self.tape = tape
        self.index = index
        self.node = tape.nodes[index]
        self.shape = self.node.shape
        self.kind = self.node.kind
        self.ndim = len(self.shape)
        self.size = self.node.size
        self.may_be_python = may_be_python and not self.ndim
        self.may_be_array = False
        self.is_aliased = False
        self.slot: Slot | None = None

    def __array_ufunc__(
        self, ufunc: Any, method: str, *args: Any, out: Any = (), **keywords: Any
    ) -> Any:
        tape = self.tape
        name = ufunc.__name__
        is_plain_call = method == "__call__" and not keywords and getattr(np, name, None) is ufunc
        if not is_plain_call or (out and not isinstance(out[0], Tracer)):
            tape.abort_trace(f"it uses np.{name} in a way that cannot be traced")
        is_sequence = [isinstance(arg, list | tuple) for arg in args]
        if name in _OPERATOR_UFUNCS and any(is_sequence) and (is_sequence[0] or not self.ndim):
            tape.abort_trace("it applies an operator to a list or tuple")
        operands = [tape.as_tracer(arg) for arg in args]
        simplified = _simplify_power(operands[0], args[1]) if name == "power" else None
        result = _trace_ufunc(name, *operands) if simplified is None else simplified
        may_be_python = name in _OPERATOR_UFUNCS and all(x.may_be_python for x in operands)
        is_running_power = simplified is not None and isinstance(args[1], Tracer)
        if may_be_python and not is_running_power:
            _check_python_operator(name, operands, result)
        result = Tracer(tape, result.index, may_be_python)
        return out[0]._assign_inplace(result) if out else result

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        if function not in TRACEABLE_FUNCTIONS:
            self.tape.abort_trace(f"it uses np.{function.__name__}")
        if function in _JOINS:
            return self.tape.trace_shape_op(lambda *x: function(x, *args[1:], **keywords), *args[0])
        return TRACEABLE_FUNCTIONS[function](self.tape.as_tracer(args[0]), *args[1:], **keywords)

    def _assign_inplace(self, value: "Tracer") -> "Tracer":
        """Trace an operator such as +=, which changes an array but replaces a scalar."""
        may_have_alias = self.is_aliased if self.ndim else self.may_be_array
        if may_have_alias:
            self.tape.abort_trace("it changes in place an array that may have another name")
        if self.ndim and (value.shape, value.kind) != (self.shape, self.kind):
            self.tape.abort_trace("it changes an array's shape or type in place")
        if self.slot is not None:
            self.tape.mutated_slots.add(self.slot)
        if not self.ndim:
            return value
        self.index = value.index
        self.node = value.node
        return self

    def __getitem__(self, index: Any) -> Any:
        self._require_array("[]")
        return self.tape.trace_shape_op(operator.itemgetter(index), self)

    def __setitem__(self, index: Any, value: Any) -> None:
        def assign_entries(old: Any, new: Any) -> Any:
            old[index] = new
            return old

        if not self.ndim:
            self.tape.abort_trace("it assigns to an entry of a scalar")
        self._assign_inplace(self.tape.trace_shape_op(assign_entries, self, value))

    def __bool__(self) -> bool:
        scalar = self.copy().reshape(()) if self.ndim else self
        return self.tape.choose_branch(scalar.index)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def _abort_conversion(self, *args: Any, **keywords: Any) -> NoReturn:
        self.tape.abort_trace(
            "it needs a plain number, array or string, as float, indexing and the math module do"
        )

    __array__ = __index__ = __hash__ = __contains__ = __repr__ = __format__ = _abort_conversion

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._require_array(f".{name}")
        if name == "T":
            return np.transpose(self)
        if name == "mT":
            return np.swapaxes(self, -1, -2)
        if name not in TRACEABLE_METHODS:
            self.tape.abort_trace(f"it uses .{name}")
        return partial(getattr(np, name), self)

    def _require_array(self, operation: str) -> None:
        if self.may_be_python:
            self.tape.abort_trace(f"it uses {operation} on what may be a Python number")

    def reshape(self, *shape: Any) -> Any:
        self._require_array(".reshape")
        return self.tape.trace_shape_op(lambda x: x.reshape(*shape), self)

    def copy(self) -> Any:
        self._require_array(".copy")
        return _copy_as_array(self)

    def tolist(self) -> Any:
        self._require_array(".tolist")
        if self.ndim:
            return [item.tolist() for item in self]
        return Tracer(self.tape, self.index, may_be_python=True)

    def flatten(self) -> Any:
        return self.reshape(-1).copy()

    def astype(self, dtype: Any) -> Any:
        self._require_array(".astype")
        return _copy_as_array(self, dtype)


def _copy_as_array(x: Tracer, dtype: Any = None) -> Tracer:
    """Trace np.array(x, dtype), whose result shares no memory with `x`."""
    if dtype is not None and np.dtype(dtype) != DTYPES[x.kind]:
        if np.dtype(dtype) != np.float64 and dtype is not np.uint64:
            x.tape.abort_trace(f"it converts numbers to the type {np.dtype(dtype)}")
        variant = None
        if dtype is np.uint64:
            variant = Variant.TO_UINT64
        elif x.kind == "u":
            variant = Variant.FROM_UINT64
        x = x.tape.add_node("cast", [x], x.shape, np.dtype(dtype).kind, variant)
    array = Tracer(x.tape, x.index)
    array.may_be_array = True
    return array


def _trace_ufunc(name: str, *args: Tracer) -> Any:
    """Trace the ufunc `name`, or np.where."""
    if name in _DECOMPOSITIONS:
        return _DECOMPOSITIONS[name](*args)
    first, last = args[0], args[-1]
    tape = first.tape
    if name == "divide" and last.node.is_inexact and not last.ndim and first.node.op != "literal":
        # A bias correction then takes one division per step, and not one per entry.
        reciprocal = tape.add_node(name, [tape.as_tracer(1), last], (), "f")
        return _trace_ufunc("multiply", first, reciprocal)
    _check_operand_kinds(tape, name, {x.kind for x in args})
    kind = tape.get_kind(getattr(np, name)(*[np.ones(1, DTYPES[x.kind]) for x in args]))
    shape = np.broadcast_shapes(*[x.shape for x in args])
    result = tape.add_node(name, args, shape, kind, _select_variant(name, last, kind))
    # Python's integers grow and NumPy's wrap around, where a double would be rounded.
    may_overflow = kind == "i" and name in ("add", "subtract", "multiply", "power")
    is_near_k = first.node.params == STEP_NUMBER and last.node.op == "literal" and name != "power"
    if may_overflow and not is_near_k:
        tape.add_guard(abs(result) <= MAX_INTEGER)
        if name == "power":
            tape.add_guard(last >= 0)
    return result


def _check_operand_kinds(tape: Tape, name: str, kinds: set[str]) -> None:
    """Abort unless the ufunc `name` is supported for operands of these dtype `kinds`."""
    if "u" in kinds:
        is_supported = kinds == {"u"} and name in ELEMENTWISE_UINT64_OPS
    else:
        is_supported = name in ELEMENTWISE_FLOAT_OPS
    if not is_supported:
        tape.abort_trace(f"it uses np.{name}")
    if kinds == {"b"} and name in ("add", "subtract", "negative"):
        tape.abort_trace(f"it uses np.{name} on booleans")


def _select_variant(name: str, last_operand: Tracer, result_kind: str) -> Variant | None:
    if name in ("maximum", "minimum") and _is_never_nan(last_operand):
        return Variant.NON_NAN_BOUND
    if last_operand.kind == "u":
        return Variant.UINT64
    return Variant.INTEGER if result_kind == "i" else None


def _is_never_nan(x: Tracer) -> bool:
    if x.index in x.tape.constants:
        return not np.isnan(x.tape.constants[x.index]).any()
    return x.node.op == "constant" or x.kind != "f"  # Named constants have been validated.


def _check_python_operator(name: str, operands: list[Tracer], result: Tracer) -> None:
    """Exclude the cases where Python differs from NumPy: errors, complex powers, and ~True."""
    tape = result.tape
    first, last = operands[0], operands[-1]
    if name == "invert":
        tape.abort_trace("it uses ~ on what may be a Python number")
    if name == "divide":
        tape.add_guard(last != 0)
    if name == "power":
        tape.add_guard(np.isfinite(result) | np.logical_not(np.isfinite(first)))


def _simplify_power(base: Tracer, exponent: Any) -> Any:
    """Return a faster form of base ** exponent, or None if there is none."""
    tape = base.tape
    if type(exponent) in (int, float) and exponent in _POWER_EXPANSIONS and base.kind in "if":
        operand = Tracer(tape, base.index) if type(exponent) is int else _copy_as_array(base, float)
        return _POWER_EXPANSIONS[exponent](operand)
    if isinstance(exponent, Tracer) and tape.is_bounded(base):
        k = Tracer(tape, tape.inputs[STEP_NUMBER])
        if exponent.index in ((k - 1).index, k.index):
            previous, current = tape.add_running_power(base)
            return current if exponent.index == k.index else previous
    return None


_POWER_EXPANSIONS: dict[float, Callable[[Any], Any]] = {
    0.25: lambda x: np.sqrt(np.sqrt(x)),
    0.5: np.sqrt,
    -0.5: lambda x: 1 / np.sqrt(x),
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: (x * x) * (x * x),
}


def _trace_reduction(name: str, x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Trace the reduction of `x` by the ufunc `name`."""
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if x.kind == "u" or (x.kind == "i" and name in ("add", "multiply")):
        x.tape.abort_trace("it reduces an array of integers")
    kind = x.tape.get_kind(getattr(np, name).reduce(np.ones(1, DTYPES[x.kind])))
    if keepdims:
        shape = tuple(1 if i in axes else length for i, length in enumerate(x.shape))
    else:
        shape = tuple(length for i, length in enumerate(x.shape) if i not in axes)
    return x.tape.add_node("reduce", [x], shape, kind, (name, axes))


def _trace_mean(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = _trace_reduction("add", _copy_as_array(x, float), axis, keepdims=keepdims)
    return total / (x.size / total.size)


def _trace_norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if (ord, x.ndim) not in [(None, x.ndim), ("fro", 2), (1, 1), (2, 1), (np.inf, 1)]:
        x.tape.abort_trace(f"it uses np.linalg.norm with ord={ord!r}")
    x = _copy_as_array(x, float)
    if ord in (1, np.inf):
        return _trace_reduction("add" if ord == 1 else "maximum", abs(x), axis, keepdims=keepdims)
    return np.sqrt(_trace_reduction("add", x * x, axis, keepdims=keepdims))


def _trace_matmul(a: Any, b: Any) -> Any:
    b = a.tape.as_tracer(b)
    if not (1 <= a.ndim <= 2 and 1 <= b.ndim <= 2) or a.shape[-1] != b.shape[0]:
        a.tape.abort_trace(
            f"it multiplies arrays of the shapes {a.shape} and {b.shape} as matrices"
        )
    if "f" not in (a.kind, b.kind) or "u" in (a.kind, b.kind):
        a.tape.abort_trace("it multiplies matrices of booleans or integers")
    return a.tape.add_node("matmul", [a, b], a.shape[:-1] + b.shape[1:], "f")


def _trace_eigh(matrix: Any) -> Any:
    dim = len(matrix)
    if matrix.shape != (dim, dim):
        matrix.tape.abort_trace(f"it uses np.linalg.eigh on the shape {matrix.shape}")
    matrix.tape.add_guard(np.isfinite(matrix))  # Otherwise NumPy may raise.
    return matrix.tape.trace_eigh(matrix)


def _trace_floor_divide(a: Any, b: Any) -> Any:
    if {a.kind, b.kind} != {"i"}:
        a.tape.abort_trace("it uses % or // on fractions")
    a.tape.add_guard(b != 0)
    quotient = _trace_ufunc("divide", a, b)
    return a.tape.add_node("floor", [quotient], quotient.shape, "i", Variant.INTEGER)


def _apply_to_booleans(function: Any, *args: Any) -> Any:
    if any(x.kind != "b" for x in args):
        args[0].tape.abort_trace("it uses &, | or ~ on numbers")
    return function(*args)


def _trace_where(condition: Any, if_true: Any, if_false: Any) -> Any:
    tape = condition.tape
    return _copy_as_array(
        _trace_ufunc("where", condition, tape.as_tracer(if_true), tape.as_tracer(if_false))
    )


def _trace_full_like(value: Any, x: Any) -> Any:
    scalar = DTYPES[x.kind](value)
    return _trace_where(x == x, scalar, scalar)  # The condition only supplies the shape.


def _trace_clip(
    x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    x = x.copy() if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _trace_shape_op(function: Any, x: Any, *args: Any, **keywords: Any) -> Any:
    if any(isinstance(option, str) for option in (*args, *keywords.values())):
        x.tape.abort_trace("it depends on the order of an array in memory")
    return x.tape.trace_shape_op(lambda indices: function(indices, *args, **keywords), x)


def _trace_outer(a: Any, b: Any) -> Any:
    return _copy_as_array(a).reshape(-1, 1) * np.ravel(np.copy(a.tape.as_tracer(b)))


def _trace_diag(x: Any) -> Any:
    if x.ndim == 1:
        return np.where(np.eye(len(x)), x, False)
    return x[:, :].diagonal()


# The ufuncs that are traced as other operations.
_DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "square": lambda x: x**2,
    "sign": lambda x: np.where(x > 0, 1, np.where(x < 0, -1, abs(x))),
    "isfinite": lambda x: abs(x) < np.inf,
    "isnan": lambda x: x != x,
    "logical_not": lambda x: x == 0,
    "bitwise_and": partial(_apply_to_booleans, np.logical_and),
    "bitwise_or": partial(_apply_to_booleans, np.logical_or),
    "invert": partial(_apply_to_booleans, np.logical_not),
    "floor_divide": _trace_floor_divide,
    "remainder": lambda a, b: a - _trace_floor_divide(a, b) * b,
    "matmul": _trace_matmul,
}
_REDUCTION_UFUNCS = {
    "sum": "add",
    "prod": "multiply",
    "max": "maximum",
    "amax": "maximum",
    "min": "minimum",
    "amin": "minimum",
    "any": "logical_or",
    "all": "logical_and",
}
_SHAPE_OPS = [
    *"reshape ravel transpose swapaxes moveaxis squeeze expand_dims broadcast_to flip".split(),
    *"roll diagonal repeat tile atleast_1d matrix_transpose".split(),
]
_JOINS = np.stack, np.concatenate, np.hstack, np.vstack, np.column_stack
# For each supported function that is not a ufunc, the function that traces it.
TRACEABLE_FUNCTIONS: dict[Any, Any] = {
    **dict.fromkeys(_JOINS),  # `__array_function__` traces these itself.
    **{getattr(np, name): partial(_trace_shape_op, getattr(np, name)) for name in _SHAPE_OPS},
    **{
        getattr(np, name): partial(_trace_reduction, ufunc)
        for name, ufunc in _REDUCTION_UFUNCS.items()
    },
    **{getattr(np, name): operator.attrgetter(name) for name in ("shape", "ndim", "size")},
    np.where: _trace_where,
    np.mean: _trace_mean,
    np.clip: _trace_clip,
    np.outer: _trace_outer,
    np.trace: lambda x: np.sum(np.diagonal(x.copy()), -1),
    np.diag: _trace_diag,
    np.zeros_like: partial(_trace_full_like, 0),
    np.ones_like: partial(_trace_full_like, 1),
    np.copy: lambda x: _copy_as_array(x),
    np.dot: _trace_matmul,
    np.linalg.norm: _trace_norm,
    np.linalg.eigh: _trace_eigh,
}


def _find_tracer(value: Any) -> Tracer | None:
    if type(value) in (list, tuple):
        return next((x for x in map(_find_tracer, value) if x is not None), None)
    return value if isinstance(value, Tracer) else None


def _make_array(function: Any, value: Any, dtype: Any = None) -> Any:
    """Call `function`, which is np.array or np.asarray, on a `value` that may hold tracers."""
    tracer = _find_tracer(value)
    if tracer is None:
        return function(value, dtype)
    array = _copy_as_array(tracer.tape.as_tracer(value), dtype)
    is_same = function is np.asarray and value is tracer and array.index == tracer.index
    return tracer if is_same and tracer.ndim else array


# NumPy does not dispatch these two functions to a tracer, so traced code gets this as `np`.
TRACEABLE_NUMPY = types.ModuleType("numpy")
vars(TRACEABLE_NUMPY).update(
    __getattr__=partial(getattr, np),
    array=partial(_make_array, np.array),
    asarray=partial(_make_array, np.asarray),
)
