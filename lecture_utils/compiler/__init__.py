"""Execute a tape for all members of a sweep. This is for speed only: a student can skip it.

Nothing here depends on any optimizer or problem. `runs/jit/` uses these modules:

- `interface.py`: the `TapeBackend` protocol, and the types that are passed to a backend.
- `llvm_backend.py` runs a tape as machine code. Without llvmlite, `numpy_backend.py` interprets it.
- `costs.py` estimates whether compiling a tape saves time.

`kernels.py` compiles the LLVM IR that `lowering.py` emits: a loop over members and steps. That is
built on `operations.py`, `matmul.py` and `eigensolvers.py` (nodes), `kernel_builder.py` (buffers
and loops) and `arithmetic.py` (instructions).
"""
