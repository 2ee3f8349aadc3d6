"""Interpret a tape with NumPy, for all members of a sweep at once. It needs no llvmlite."""

from typing import Any, override

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.tracing.nodes import ELEMENTWISE_FLOAT_OPS, FLUSH_THRESHOLD
from lecture_utils.tracing.slots import RATE, STEP_NUMBER, Slot
from lecture_utils.tracing.tape import Tape, TracingError

from .interface import InitialValues, TapeBackend

_SUPPORTED_OPS = {*ELEMENTWISE_FLOAT_OPS, "input", "constant", "literal", "cast", "reduce", "view"}


class NumPyBackend(TapeBackend):
    """The backend for a tape of `_SUPPORTED_OPS`.

    Every array has an extra last axis for the members, of length 1 if they share the value.
    """

    def __init__(self, tape: Tape, initial: InitialValues) -> None:
        if any(node.op not in _SUPPORTED_OPS for node in tape.nodes):
            raise TracingError("it needs llvmlite")
        self._tape = tape
        self._member_count = initial.member_count
        self._values: dict[Slot, Array] = {}
        for slot, index in tape.inputs.items():
            if slot in initial.varying:
                value = np.moveaxis(initial.varying[slot], 0, -1)
            else:
                value = np.expand_dims(initial.shared.get(slot, 1), -1)
            self._values[slot] = value + np.zeros((*tape.nodes[index].shape, 1))

    @override
    def read_slot(self, slot: Slot) -> Array:
        return np.moveaxis(self._values[slot] + np.zeros(self._member_count), -1, 0)

    @override
    def write_slot(self, slot: Slot, rows: Array) -> None:
        self._values[slot] = np.moveaxis(rows, 0, -1)

    @override
    def take_step(self, k: int, rate: float) -> None:
        self._values[STEP_NUMBER] = np.array([float(k)])
        self._values[RATE] = np.array([rate])
        results: list[Any] = []
        for index, (op, arg_indices, shape, _, params, *_) in enumerate(self._tape.nodes):
            args = [results[arg_index] for arg_index in arg_indices]
            result: Any
            if op == "input":
                result = self._values.get(params)  # None for a VALID input that no guard uses.
            elif not args:  # A constant or a literal.
                result = np.asarray(self._tape.constants.get(index, params), float)[..., None]
            elif op == "flush":
                result = np.where(abs(args[0]) < FLUSH_THRESHOLD, 0, args[0])
            elif op == "view":
                offset, strides = params
                indices = offset + np.tensordot(strides, np.indices(shape), 1).astype(int)
                result = args[0].reshape(-1, args[0].shape[-1])[indices]
            elif op == "reduce":
                ufunc_name, axes = params
                result = getattr(np, ufunc_name).reduce(args[0], axes).reshape(*shape, -1)
            elif op == "cast":
                result = args[0] * 1.0
            else:
                result = getattr(np, op)(*args)
            results.append(result)
        for slot, index in self._tape.outputs.items():
            self._values[slot] = results[index]
