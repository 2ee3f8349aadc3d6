"""Random numbers that depend only on a seed and a round.

Round k's numbers are a hash of (seed, k), so there is no generator state. A member of a sweep
gets the same numbers as a single run, any round can be replayed, and all machines agree.
The hash is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.arrays import as_array

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def mix_bits(x: Array) -> Array:
    """Return the SplitMix64 finalizer of each unsigned 64-bit integer in x."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def generate_uniforms(k: ScalarOrArray, seed: ScalarOrArray, size: int) -> Array:
    """Return `size` numbers in (0, 1) for each round `k` and `seed`, which broadcast."""
    rounds = as_array(k, np.uint64)[..., None]
    seeds = as_array(seed, np.uint64)[..., None]
    counters = rounds * np.uint64(size) + np.arange(size, dtype=np.uint64)
    bits = mix_bits(mix_bits(seeds) + counters * _STRIDE) >> np.uint64(12)  # The top 52 bits.
    samples: Array = (bits.astype(float) + 0.5) * 2.0**-52
    return samples
