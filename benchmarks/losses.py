"""Time `run.loss` against the bare matrix products, and a diagonal `Quadratic` against its size.

The products are those of every layer, in the fastest of several block shapes. The limit is the
ratio with one pass of each transcendental function in the loss added, shared among all the cores.
"""

import os
import time
import tracemalloc
from functools import partial
from timeit import repeat

import numpy as np
from scipy import sparse

import lecture_utils as lu

# (model, rows, columns, nonzeros in a row or None for dense, records)
CASES = [
    *[
        (model, 100_000, column_count, nonzero_count, 100 if model is lu.Network else 1000)
        for model in (lu.LeastSquares, lu.Logistic, lu.Network)
        for column_count, nonzero_count in ((100, None), (20, None), (1000, 10))
    ],
    (lu.Logistic, 50_000, 30_000, 40, 300),
    # The tile sizes were not tuned on these.
    (lu.LeastSquares, 569, 30, None, 5000),
    (lu.LeastSquares, 1_000_000, 8, None, 300),
    (lu.Logistic, 569, 30, None, 5000),
    (lu.Logistic, 5000, 3000, None, 1000),
    (lu.Network, 1797, 64, None, 1000),
    (lu.Network, 20_000, 784, None, 100),
]
BLOCK_SHAPES = (32, 4096), (256, 512), (512, 4096), (64, 10**9)
HIDDEN, LABEL_COUNT = 16, 3
rng = np.random.default_rng(0)


def measure_seconds(*functions, repeat_count=3):
    """Return each function's best time. The calls alternate, so that all see the same load."""
    times = [[repeat(f, number=1, repeat=1)[0] for f in functions] for _ in range(repeat_count)]
    return np.min(times, axis=0)


def make_problem(model, row_count, column_count, nonzero_count):
    shape = row_count, column_count
    if nonzero_count is None:
        X = rng.normal(size=shape)
    else:
        X = sparse.random_array(shape, density=nonzero_count / column_count, format="csr", rng=rng)
    y = X @ rng.normal(size=column_count) + rng.normal(size=row_count)
    if model is lu.Network:
        return model(X, np.digitize(y, [-1, 1]), HIDDEN, batch_size=32)
    return model(X, y > 0 if model is lu.Logistic else y, batch_size=32)


def compute_block_products(first, second, blocks, point_count):
    for start in range(0, len(first), point_count):
        points = slice(start, start + point_count)
        weights = first[points].reshape(-1, first.shape[-1])
        for block in blocks:
            product = weights @ block.T
            if second is not None:
                second[points] @ product.reshape(-1, HIDDEN, block.shape[0])


def make_bare_products(problem, w):
    """Return a function for each block shape. The blocks of X are sliced in advance."""
    first, second, X = w[:, None].copy(), None, problem.X
    if problem.layers:
        first = w[:, : HIDDEN * X.shape[1]].reshape(len(w), HIDDEN, -1).copy()
        second = rng.normal(size=(len(w), LABEL_COUNT, HIDDEN))
    functions = []
    for height, width in BLOCK_SHAPES:
        blocks = [X[start : start + width] for start in range(0, X.shape[0], width)]
        functions.append(
            partial(compute_block_products, first, second, blocks, height // first.shape[1])
        )
    return functions


def measure_transcendentals(model):
    """Return the seconds that they take for one point and one example, in the cache of one core."""
    counts = {
        lu.LeastSquares: {},
        lu.Logistic: {np.exp: 1, np.log1p: 1},
        lu.Network: {np.tanh: HIDDEN, np.exp: LABEL_COUNT, np.log: 1},
    }[model]
    x, out = rng.uniform(0.1, 2, size=(2, 2**14))
    times = measure_seconds(*(partial(f, x, out=out) for f in counts), repeat_count=200)
    return times @ list(counts.values()) / x.size


def print_loss_row(model, row_count, column_count, nonzero_count, record_count):
    problem = make_problem(model, row_count, column_count, nonzero_count)
    w0 = problem.initial() if problem.layers else np.zeros(problem.dim)
    runs = [lu.run(lu.Adam(0.01), problem, w0, record_count - 1) for _ in range(3)]
    products = make_bare_products(problem, runs[0].w)
    fastest = products[measure_seconds(*products, repeat_count=1).argmin()]
    loss, bare = measure_seconds(lambda: runs.pop().loss, fastest)
    extra = measure_transcendentals(model) * row_count * record_count / os.process_cpu_count()
    density = "dense" if nonzero_count is None else f"{nonzero_count} nonzeros a row"
    print(
        f"| {model.__name__} | {row_count:,} × {column_count:,}, {density} | {record_count:,} "
        f"| {1e3 * loss:,.0f} | {1e3 * bare:,.0f} | {loss / bare:.1f} | {1 + extra / bare:.1f} |",
        flush=True,
    )


def print_quadratic_row(dim):
    curvatures, w0 = rng.uniform(0.5, 2, dim), np.ones(dim)
    problem = lu.Quadratic(curvatures)
    run = partial(lu.run, lu.SGD(0.1), problem, w0, 20, record_every=10)
    start = time.perf_counter()
    run()
    first = time.perf_counter() - start
    times = measure_seconds(
        partial(lu.Quadratic, curvatures),
        partial(problem.gradient, w0),
        partial(np.multiply, curvatures, w0),
        lambda: run().loss,
    )
    tracemalloc.start()
    _ = lu.run(lu.SGD(0.1), lu.Quadratic(curvatures), w0, 20, record_every=10).loss
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    cells = " | ".join(f"{1e3 * seconds:,.3f}" for seconds in (*times, first))
    print(f"| {dim:,} | {cells} | {peak / 1e6:,.1f} |", flush=True)


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    print("| Model | X | Records | `.loss`, ms | Products, ms | Ratio | Limit |")
    print("|---" * 7 + "|")
    for case in CASES:
        print_loss_row(*case)
    print(
        "\n| d | Build, ms | Gradient, ms | `h * w`, ms | 20 steps and `.loss`, ms "
        "| First run, ms | Peak MB |"
    )
    print("|---" * 7 + "|")
    for dim in 60, 6000, 100_000, 1_000_000:
        print_quadratic_row(dim)
