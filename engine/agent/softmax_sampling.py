"""Reproducible softmax sampling: each draw depends only on a seed and a key."""

from typing import Any

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.compiled import compile_kernel

NEGLIGIBLE_LOGIT = -50.0  # its weight vanishes beside the maximum's in double precision


def _hash_splitmix64(bits: Any) -> Any:
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def generate_keyed_uniforms(seed: int, keys: IntArray, count: int) -> FloatArray:
    """Return (len(keys), count) uniform samples. A row depends only on `seed` and its key."""
    seed_hash = _hash_splitmix64(np.array([seed], np.uint64))
    column_hashes = _hash_splitmix64(seed_hash + np.arange(count, dtype=np.uint64))
    key_hashes = _hash_splitmix64(keys.astype(np.uint64))
    bits = _hash_splitmix64(key_hashes[:, None] ^ column_hashes)
    uniform_samples: FloatArray = (bits >> np.uint64(11)) * 2.0**-53
    return uniform_samples


@compile_kernel(error_model="numpy")
def sample_softmax(values: FloatArray, temperature: float, uniform_sample: float) -> int:
    """Return an index drawn from softmax(values / temperature). NaN ranks last.

    `values` is overwritten.
    """
    best_index = 0
    max_value = -np.inf
    for index in range(len(values)):
        if values[index] > max_value:
            best_index = index
            max_value = values[index]
    if temperature == 0 or not np.isfinite(max_value):
        return best_index
    cumulative_weight = 0.0
    for index in range(len(values)):
        logit = (values[index] - max_value) / temperature
        if logit > NEGLIGIBLE_LOGIT:
            cumulative_weight += np.exp(logit)
        values[index] = cumulative_weight
    for index in range(len(values)):
        if values[index] > uniform_sample * cumulative_weight:
            return index
    return best_index
