"""Type aliases for arrays and numbers."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type ScalarOrArray = float | Array
