"""One recorded operation, and the operations and dtypes that a tape can hold.

An elementwise node's `op` is the name of its NumPy function, and its `params` a `Variant` or None.
The other ops are:

    op          args                params
    input       -                   its `Slot`
    constant    -                   its `Slot`, or else its own index, a key of `Tape.constants`
    literal     -                   its value: a small integer, "nan" or "inf"
    cast        array               a `Variant`, or None if the value does not change
    flush       array               None; it replaces values below `FLUSH_THRESHOLD` by 0
    view        array               the offset and the strides, in entries
    join        arrays              None; it flattens and concatenates
    take        table, index        None
    reduce      array               the ufunc's name and the axes
    matmul      left, right         None
    eigh        matrix              None; the rows are the eigenvectors, then the eigenvalues
    jacobi      matrix              None; like eigh, but the eigenvalues are not sorted
    loop_begin  initial value       its own index, so that no two loops are merged
    loop_end    loop_begin, next    None; it repeats the loop while next is the larger
"""

import math
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

# The supported dtypes, by their `dtype.kind`.
DTYPES: dict[str, Any] = {"b": np.bool, "i": np.int64, "u": np.uint64, "f": np.float64}
MAX_INTEGER = 2**52  # Integers are compiled as doubles, in which // is exact up to this value.
FLUSH_THRESHOLD = 1e-300  # Products of smaller numbers become subnormal, which is slow.

COMPARISON_OPS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
ELEMENTWISE_FLOAT_OPS = {
    *"add subtract multiply divide negative absolute sqrt floor ceil exp tanh log sin cos".split(),
    *"power maximum minimum logical_and logical_or where flush".split(),
    *COMPARISON_OPS,
}
ELEMENTWISE_UINT64_OPS = {"add", "multiply", "bitwise_xor", "right_shift"}  # For hashing.


class Variant(Enum):
    """How an elementwise operation or a cast differs from the one on doubles."""

    UINT64 = auto()  # The operands are uint64.
    INTEGER = auto()  # The result is an integer, so it is never -0.
    NON_NAN_BOUND = auto()  # The second operand of maximum or minimum is not NaN.
    TO_UINT64 = auto()
    FROM_UINT64 = auto()


class Node(NamedTuple):
    """An operation. It holds no number that may change from run to run.

    Attributes:
        args: The indices of the operands on the tape.
        kind: The dtype of the result, as a key of `DTYPES`.
        is_loop_invariant: Whether the result is the same at every step.
        is_inexact: Whether it depends on a running power, so its last bits differ from NumPy's.
    """

    op: str
    args: tuple[int, ...]
    shape: tuple[int, ...]
    kind: str = "f"
    params: Any = None
    is_loop_invariant: bool = False
    is_inexact: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)
