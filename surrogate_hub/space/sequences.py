"""Evenly spread points of the unit cube."""

from collections.abc import Iterator

import numpy as np

from surrogate_hub.arrays import FloatArray

CHUNK_ROWS = 8192


def unit_chunks(count: int, width: int, rng: np.random.Generator) -> Iterator[FloatArray]:
    """Yield the first `count` points of a scrambled Sobol sequence, a bounded number at a time."""
    from scipy.stats import qmc

    engine = qmc.Sobol(width, rng=rng)
    for first in range(0, count, CHUNK_ROWS):
        size = min(CHUNK_ROWS, count - first)
        yield engine.random(1 << (size - 1).bit_length())[:size]  # It wants a power of two.


def unit_points(count: int, width: int, rng: np.random.Generator) -> FloatArray:
    return np.concatenate(list(unit_chunks(count, width, rng)))
