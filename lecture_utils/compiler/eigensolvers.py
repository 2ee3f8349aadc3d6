"""Emit the eigendecomposition of a symmetric matrix.

The result has a row for each eigenvector, and the eigenvalues as its last row.
"""

import ctypes

from llvmlite import ir

from .arithmetic import DOUBLE, INT64, call_intrinsic, emit_bound, get_vector_type
from .kernel_builder import Buffer, KernelBuilder

_MAX_SWEEP_COUNT = 40  # About seven sweeps of Jacobi rotations are needed.


def emit_eigh(kernel: KernelBuilder, matrix: Buffer) -> Buffer:
    """Call LAPACK's dsyevd for each member. The eigenvalues are in ascending order."""
    builder = kernel.builder
    dim = matrix.shape[0]
    out = kernel.allocate_buffer((dim + 1, dim), matrix.is_varying)
    member_buffer = kernel.allocate_buffer(out.shape, False)
    work_size = 2 * dim * dim + 40 * dim + 1
    integer_work_size = 5 * dim + 3

    def allocate_int32(value: int) -> ir.Value:
        return kernel.allocate_variable(ir.IntType(32)(value))

    # The arguments have LAPACK's names.
    jobz = allocate_int32(ord("V"))
    uplo = allocate_int32(ord("L"))
    n = lda = allocate_int32(dim)
    lwork = allocate_int32(work_size)
    liwork = allocate_int32(integer_work_size)
    info = allocate_int32(0)
    work = kernel.allocate_buffer((work_size,), False).pointer
    iwork = kernel.allocate_buffer((integer_work_size,), False).pointer
    a = member_buffer.pointer
    w = builder.gep(a, [INT64(dim * dim)])
    args = [jobz, uplo, n, a, lda, w, work, lwork, iwork, liwork, info]
    function_type = ir.FunctionType(ir.VoidType(), [arg.type for arg in args])

    for lane in kernel.emit_loop(INT64(kernel.lane_count if matrix.is_varying else 1)):
        for i, j in kernel.emit_index_loops(matrix.shape):  # LAPACK is column-major.
            kernel.store_entry(member_buffer, (j, i), kernel.load_entry(matrix, (i, j), lane))
        address = INT64(_get_lapack_address("dsyevd"))
        builder.call(builder.inttoptr(address, function_type.as_pointer()), args)
        for index in kernel.emit_index_loops(out.shape):
            kernel.store_entry(out, index, kernel.load_entry(member_buffer, index), lane)
    return out


def emit_jacobi(kernel: KernelBuilder, source: Buffer) -> Buffer:
    """Apply Jacobi rotations to all members at once. The eigenvalues are not sorted.

    A member that needs no rotation gets the identity, so the other members do not affect it.
    """
    builder = kernel.builder
    dim = source.shape[0]
    out = kernel.allocate_buffer((dim + 1, dim), source.is_varying)
    matrix = kernel.allocate_buffer(source.shape, source.is_varying)
    max_magnitude = _initialize_jacobi(kernel, source, matrix, out)
    absolute_tolerance = builder.fmul(max_magnitude, max_magnitude.type(2.0**-80))
    sweep_count = kernel.allocate_variable(INT64(1))
    for sweep in kernel.emit_loop(sweep_count) if dim > 1 else ():
        for p in kernel.emit_loop(INT64(dim - 1)):
            for q in kernel.emit_loop(INT64(dim), start=builder.add(p, INT64(1))):
                is_active = _emit_needs_rotation(kernel, matrix, p, q, absolute_tolerance)
                with builder.if_then(kernel.emit_any(is_active)):
                    _emit_rotation(kernel, matrix, out, p, q, is_active)
                    # A sweep with a rotation is followed by another, up to the limit.
                    is_last = builder.icmp_signed("==", sweep, INT64(_MAX_SWEEP_COUNT))
                    new_count = builder.select(is_last, sweep, builder.add(sweep, INT64(2)))
                    builder.store(new_count, sweep_count)
    for i in kernel.emit_loop(INT64(dim)):
        kernel.store_entry(out, (dim, i), kernel.load_entry(matrix, (i, i)))
    return out


def _initialize_jacobi(
    kernel: KernelBuilder, source: Buffer, matrix: Buffer, vectors: Buffer
) -> ir.Value:
    """Copy `source` to `matrix`, set `vectors` to the identity, and return max(abs(matrix))."""
    builder = kernel.builder
    real = get_vector_type(kernel.lane_count if source.is_varying else 1)
    max_magnitude = kernel.allocate_variable(real(0))
    for i in kernel.emit_loop(INT64(source.shape[0])):
        # Like LAPACK, read only the lower triangle.
        for j in kernel.emit_loop(builder.add(i, INT64(1))):
            entry = kernel.load_entry(source, (i, j))
            identity_entry = builder.uitofp(builder.icmp_signed("==", i, j), DOUBLE)
            for index in (i, j), (j, i):
                kernel.store_entry(matrix, index, entry)
                kernel.store_entry(vectors, index, identity_entry)
            previous = builder.load(max_magnitude)
            magnitude = call_intrinsic(builder, "fabs", entry)
            builder.store(emit_bound(builder, "maximum", previous, magnitude), max_magnitude)
    return builder.load(max_magnitude)


def _emit_needs_rotation(
    kernel: KernelBuilder, matrix: Buffer, p: ir.Value, q: ir.Value, absolute_tolerance: ir.Value
) -> ir.Value:
    """Emit the test that the entry (p, q) is not negligible relative to (p, p) and (q, q)."""
    builder = kernel.builder
    a_pp, a_qq, a_pq = (kernel.load_entry(matrix, index) for index in ((p, p), (q, q), (p, q)))
    magnitudes = [call_intrinsic(builder, "fabs", entry) for entry in (a_pp, a_qq)]
    smaller = emit_bound(builder, "minimum", *magnitudes)
    relative_tolerance = smaller.type(2.0**-53)
    tolerance = call_intrinsic(builder, "fmuladd", smaller, relative_tolerance, absolute_tolerance)
    return builder.fcmp_ordered(">", call_intrinsic(builder, "fabs", a_pq), tolerance)


def _emit_rotation(
    kernel: KernelBuilder,
    matrix: Buffer,
    vectors: Buffer,
    p: ir.Value,
    q: ir.Value,
    is_active: ir.Value,
) -> None:
    """Zero the entry (p, q), as in section 8.5 of Golub and Van Loan's Matrix Computations."""
    builder = kernel.builder
    a_pp, a_qq, a_pq = (kernel.load_entry(matrix, index) for index in ((p, p), (q, q), (p, q)))
    zero = a_pq.type(0)
    one = a_pq.type(1)

    def emit_secant(tangent: ir.Value) -> ir.Value:
        square = call_intrinsic(builder, "fmuladd", tangent, tangent, one)
        return call_intrinsic(builder, "sqrt", square)

    divisor = builder.select(is_active, builder.fadd(a_pq, a_pq), one)
    tau = builder.fdiv(builder.select(is_active, builder.fsub(a_qq, a_pp), zero), divisor)
    root = call_intrinsic(builder, "copysign", emit_secant(tau), tau)
    tangent = builder.select(is_active, builder.fdiv(one, builder.fadd(tau, root)), zero)
    cosine = builder.fdiv(one, emit_secant(tangent))
    sine = builder.fmul(tangent, cosine)
    for k in kernel.emit_loop(INT64(matrix.shape[0])):
        for buffer in vectors, matrix:
            x = kernel.load_entry(buffer, (p, k))
            y = kernel.load_entry(buffer, (q, k))
            new_x = call_intrinsic(
                builder, "fmuladd", cosine, x, builder.fneg(builder.fmul(sine, y))
            )
            new_y = call_intrinsic(builder, "fmuladd", cosine, y, builder.fmul(sine, x))
            for row, value in (p, new_x), (q, new_y):
                kernel.store_entry(buffer, (row, k), value)
                if buffer is matrix:  # This is wrong only in the four entries that are set below.
                    kernel.store_entry(buffer, (k, row), value)
    change = builder.fmul(tangent, a_pq)
    new_a_pq = builder.select(is_active, zero, a_pq)
    kernel.store_entry(matrix, (p, p), builder.fsub(a_pp, change))
    kernel.store_entry(matrix, (q, q), builder.fadd(a_qq, change))
    kernel.store_entry(matrix, (p, q), new_a_pq)
    kernel.store_entry(matrix, (q, p), new_a_pq)


def _get_lapack_address(name: str) -> int:
    """Return the address of the LAPACK routine `name`, which SciPy exports for Cython."""
    from scipy.linalg.cython_lapack import __pyx_capi__ as capsules

    get_name_type = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer_type = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_name = get_name_type(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer = get_pointer_type(("PyCapsule_GetPointer", ctypes.pythonapi))
    return int(get_pointer(capsules[name], get_name(capsules[name])))
