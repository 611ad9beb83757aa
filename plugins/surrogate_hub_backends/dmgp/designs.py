"""The inducing points in the unit cube: dyadic along one input, and sparse grids across several."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from math import comb

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray


def _added_at(level: int) -> FloatArray:
    return np.arange(1, 2**level, 2) / 2**level


def dyadic_design(level: int) -> FloatArray:
    """Return the points i / 2^level between 0 and 1, coarsest first: 1/2, 1/4, 3/4, 1/8, ..."""
    return np.concatenate([_added_at(each) for each in range(1, level + 1)])


def refinements(inputs: int, level: int) -> Iterator[IntArray]:
    """Yield each way to refine the inputs by fewer than `level` halvings in all, coarsest first."""
    for total in range(level):
        for chosen in combinations_with_replacement(range(inputs), total):
            yield np.bincount(np.array(chosen, dtype=np.intp), minlength=inputs)


def refinement_count(inputs: int, level: int) -> int:
    return comb(inputs + level - 1, inputs)


def sparse_grid(inputs: int, level: int) -> FloatArray:
    """Return the (size, inputs) points that the refinements add, in their order."""
    blocks = (product(*map(_added_at, halvings + 1)) for halvings in refinements(inputs, level))
    return np.array([point for block in blocks for point in block])


def sparse_grid_size(inputs: int, level: int) -> int:
    return sum(2**total * comb(inputs + total - 1, total) for total in range(level))
