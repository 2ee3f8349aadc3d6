"""Emit LLVM instructions for NumPy's elementwise operations, on a scalar or on a vector.

Every value is a double. A boolean is 1 or 0, and a uint64 is the double with the same bits.
The traced sums and products are never reordered or fused, so they round as NumPy's do.
"""

import functools
import math
from collections.abc import Sequence

from llvmlite import ir

from lecture_utils.tracing.nodes import FLUSH_THRESHOLD, Variant

DOUBLE = ir.DoubleType()
INT64 = ir.IntType(64)

_FLOAT_INSTRUCTIONS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "negative": "fneg",
}
_UINT64_INSTRUCTIONS = {
    "add": "add",
    "multiply": "mul",
    "bitwise_xor": "xor",
    "right_shift": "lshr",
}
_ORDERED_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
}
_INTRINSIC_NAMES = {"absolute": "fabs", "power": "pow"}  # The other ops have LLVM's names.
_LN_2_PARTS = 0.6931471803691238, 1.9082149292705877e-10  # The high and the low bits of ln 2.


def get_vector_type(width: int) -> ir.Type:
    """Return the type of `width` doubles, which is a scalar if `width` is 1."""
    return ir.VectorType(DOUBLE, width) if width > 1 else DOUBLE


def get_width(value: ir.Value) -> int:
    """Return the number of lanes of `value`, which is 1 for a scalar."""
    return getattr(value.type, "count", 1)


def _get_integer_type(value: ir.Value) -> ir.Type:
    """Return the 64-bit integer type with as many lanes as `value`."""
    return INT64 if value.type == DOUBLE else ir.VectorType(INT64, value.type.count)


def emit_elementwise(
    builder: ir.IRBuilder, op: str, variant: Variant | None, args: Sequence[ir.Value]
) -> ir.Value:
    """Emit the operation `op`. All `args` must have the same width."""
    x, y = args[0], args[-1]
    if variant is Variant.UINT64:
        integers = [builder.bitcast(arg, _get_integer_type(x)) for arg in args]
        return builder.bitcast(getattr(builder, _UINT64_INSTRUCTIONS[op])(*integers), x.type)
    if variant is Variant.INTEGER:  # Adding 0 turns -0 into 0.
        return builder.fadd(emit_elementwise(builder, op, None, args), x.type(0))
    if op in _FLOAT_INSTRUCTIONS:
        return getattr(builder, _FLOAT_INSTRUCTIONS[op])(*args)
    if op in _ORDERED_COMPARISONS:
        return builder.uitofp(builder.fcmp_ordered(_ORDERED_COMPARISONS[op], x, y), x.type)
    match op:
        case "not_equal":
            return builder.uitofp(builder.fcmp_unordered("!=", x, y), x.type)
        case "where":
            return builder.select(_emit_is_nonzero(builder, x), args[1], args[2])
        case "logical_and" | "logical_or":
            combine = builder.and_ if op == "logical_and" else builder.or_
            result = combine(_emit_is_nonzero(builder, x), _emit_is_nonzero(builder, y))
            return builder.uitofp(result, x.type)
        case "maximum" | "minimum":
            result = emit_bound(builder, op, x, y)
            if variant is Variant.NON_NAN_BOUND:
                return result
            return builder.select(builder.fcmp_unordered("uno", y, y), y, result)
        case "flush":
            magnitude = call_intrinsic(builder, "fabs", x)
            is_tiny = builder.fcmp_ordered("<", magnitude, x.type(FLUSH_THRESHOLD))
            return builder.select(is_tiny, x.type(0), x)
        case "cast":
            return _emit_cast(builder, variant, x)
        case "exp":
            return _emit_exp(builder, x)
        case "tanh":
            return _emit_tanh(builder, x)
        case _:
            return call_intrinsic(builder, _INTRINSIC_NAMES.get(op, op), *args)


def emit_bound(builder: ir.IRBuilder, op: str, x: ir.Value, bound: ir.Value) -> ir.Value:
    """Emit the `op` "maximum" or "minimum". A NaN is propagated from `x`, but not from `bound`."""
    is_exceeded = builder.fcmp_ordered(">" if op == "maximum" else "<", bound, x)
    return builder.select(is_exceeded, bound, x)


def _emit_cast(builder: ir.IRBuilder, variant: Variant | None, x: ir.Value) -> ir.Value:
    if variant is Variant.TO_UINT64:
        return builder.bitcast(builder.fptosi(x, _get_integer_type(x)), x.type)
    if variant is Variant.FROM_UINT64:
        return builder.uitofp(builder.bitcast(x, _get_integer_type(x)), x.type)
    return x


def _emit_is_nonzero(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Emit x != 0 as a mask. If `x` was converted from a mask, return that mask."""
    if getattr(x, "opname", "") == "uitofp" and x.operands[0].type != _get_integer_type(x):
        return x.operands[0]
    return builder.fcmp_unordered("!=", x, x.type(0))


def call_intrinsic(builder: ir.IRBuilder, name: str, *args: ir.Value) -> ir.Value:
    """Emit a call to the overload of the LLVM intrinsic `name` for the type of `args`."""
    suffix = "f64" if args[0].type == DOUBLE else f"v{args[0].type.count}f64"
    return _call_function(builder, f"llvm.{name}.{suffix}", *args)


def _call_function(builder: ir.IRBuilder, name: str, *args: ir.Value) -> ir.Value:
    """Emit a call to a function that returns the type of `args[0]`, and declare it if it is new."""
    if name not in builder.module.globals:
        ir.Function(builder.module, ir.FunctionType(args[0].type, [arg.type for arg in args]), name)
    return builder.call(builder.module.globals[name], args)


def _emit_exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Emit exp(x). The C library's exp would take one lane at a time."""
    real = x.type
    integer = _get_integer_type(x)
    # A product that underflows is slow, so none is formed where the result is 0.
    is_zero = builder.fcmp_ordered("<", x, real(-745.14))
    is_tiny = builder.fcmp_ordered("<", x, real(-700))
    x = builder.select(is_zero, real(0), emit_bound(builder, "minimum", x, real(710)))
    # The offset keeps `scale` a normal, finite double, and `factor` cancels it.
    exponent_offset = builder.select(is_tiny, integer(64), integer(-1))
    scale, expm1 = _emit_exp_parts(builder, x, exponent_offset)
    factor = builder.select(is_tiny, real(2.0**-64), real(2))
    result = builder.fmul(call_intrinsic(builder, "fmuladd", scale, expm1, scale), factor)
    return builder.select(is_zero, real(0), result)


def _emit_tanh(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Emit tanh(x) as ±e / (e + 2) with e = exp(2|x|) - 1, which loses no digits near 0."""
    real = x.type
    magnitude = emit_bound(builder, "minimum", call_intrinsic(builder, "fabs", x), real(20))
    doubled = builder.fadd(magnitude, magnitude)
    scale, expm1 = _emit_exp_parts(builder, doubled, _get_integer_type(x)(0))
    e = call_intrinsic(builder, "fmuladd", scale, expm1, builder.fsub(scale, real(1)))
    return call_intrinsic(builder, "copysign", builder.fdiv(e, builder.fadd(e, real(2))), x)


def _emit_exp_parts(
    builder: ir.IRBuilder, x: ir.Value, exponent_offset: ir.Value
) -> tuple[ir.Value, ir.Value]:
    """Emit 2 ** (n + exponent_offset) and exp(r) - 1, where x = n ln 2 + r and n is an integer."""
    real = x.type
    integer = _get_integer_type(x)
    shift = real(1.5 * 2**52)  # Adding this rounds to an integer, and leaves it in the low bits.
    shifted_n = call_intrinsic(builder, "fmuladd", x, real(1 / math.log(2)), shift)
    r = x
    for part in _LN_2_PARTS:
        r = call_intrinsic(builder, "fmuladd", builder.fsub(shifted_n, shift), real(-part), r)
    series = real(1 / math.factorial(13))
    for degree in range(12, 0, -1):
        series = call_intrinsic(builder, "fmuladd", series, r, real(1 / math.factorial(degree)))
    n = builder.bitcast(shifted_n, integer)
    biased_exponent = builder.add(n, builder.add(exponent_offset, integer(1023)))
    scale = builder.bitcast(builder.shl(biased_exponent, integer(52)), real)
    return scale, builder.fmul(series, r)


def emit_avx512_sqrt(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Emit a correctly rounded square root that leaves the processor's one divider free.

    Newton's method refines an estimate of 1/√x whose relative error is 2⁻¹⁴. The root is the
    nearest double if one more step, slightly too long, does not change it. Otherwise the sqrt
    instruction is used. The width of `x` must be 8 times a power of 2.
    """
    real = x.type
    mask_type = ir.IntType(8)
    register_lanes = [range(start, start + 8) for start in range(0, real.count, 8)]

    def emit_fma(left: ir.Value, right: ir.Value, addend: ir.Value) -> ir.Value:
        return call_intrinsic(builder, "fma", left, right, addend)

    def emit_shuffle(first: ir.Value, second: ir.Value, lanes: range) -> ir.Value:
        indices = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
        return builder.shuffle_vector(first, second, indices)

    def split_registers(vector: ir.Value) -> list[ir.Value]:
        return [emit_shuffle(vector, vector, lanes) for lanes in register_lanes]

    estimates = [
        _call_function(builder, "llvm.x86.avx512.rsqrt14.pd.512", part, part, mask_type(-1))
        for part in split_registers(x)
    ]
    while len(estimates) > 1:  # Concatenate them in pairs.
        pairs = zip(estimates[::2], estimates[1::2], strict=True)
        estimates = [emit_shuffle(low, high, range(2 * low.type.count)) for low, high in pairs]
    root = builder.fmul(x, estimates[0])
    half_inverse = builder.fmul(estimates[0], real(0.5))
    error = emit_fma(builder.fneg(root), half_inverse, real(0.5 + 2.0**-25))  # Longer steps.
    root = emit_fma(root, error, root)
    half_inverse = emit_fma(half_inverse, error, half_inverse)
    for _ in range(3):
        previous_root = root
        residual = emit_fma(builder.fneg(root), root, x)
        root = emit_fma(residual, half_inverse, root)

    is_converged = builder.fcmp_ordered("==", root, previous_root)
    # The residual of a smaller x underflows, so that convergence proves nothing.
    is_in_range = builder.fcmp_ordered(">", x, real(1e-280))
    masks = split_registers(is_converged) + split_registers(is_in_range)
    is_exact = builder.bitcast(functools.reduce(builder.and_, masks), mask_type)
    fast_block = builder.block
    with builder.if_then(builder.icmp_signed("!=", is_exact, mask_type(-1)), likely=False):
        # Without this fence, LLVM hoists the sqrt instruction above the branch.
        builder.fence("seq_cst", "singlethread")
        fallback_root = call_intrinsic(builder, "sqrt", x)
        fallback_block = builder.block
    result = builder.phi(real)
    result.add_incoming(previous_root, fast_block)
    result.add_incoming(fallback_root, fallback_block)
    return result
