"""Array types, and small operations on rows."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]


def distinct_rows(x: FloatArray) -> tuple[IntArray, IntArray]:
    """Number the distinct rows of x (n, d) in order of first appearance.

    Returns:
        The index of each distinct row's first appearance, and each row's number.
    """
    rows = np.ascontiguousarray(x + 0.0)  # Adding zero gives -0.0 the bytes of 0.0.
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[group]


def is_constant(values: FloatArray) -> BoolArray:
    """Say, for each column, whether it varies by no more than rounding."""
    return np.ptp(values, axis=0) <= 4 * np.spacing(np.abs(values[0]))


def nonzero_ranges(x: FloatArray) -> FloatArray:
    """Return each column's range, or 1 where it is constant, as something to divide by."""
    ranges = np.ptp(x, axis=0)
    return np.where(ranges > 0, ranges, 1.0)


def root_mean_square(values: FloatArray) -> FloatArray:
    """Return that of each column, even where the squares would overflow."""
    peak = (
        np.minimum(np.abs(values).max(axis=0, initial=0), np.finfo(float).max)
        + np.finfo(float).tiny
    )
    return peak * np.sqrt(np.mean((values / peak) ** 2, axis=0))


def robust_ranges(x: FloatArray) -> FloatArray:
    """Return each column's range, but no more than a few stray rows would stretch it to."""
    sample = np.sort(x[:: len(x) // 256 + 1], axis=0)
    middle = sample[-1 - len(sample) // 8] - sample[len(sample) // 8]
    ranges = np.ptp(np.asfortranarray(x), axis=0)
    return np.where(middle > 1e-9 * ranges, np.minimum(ranges, 20 * middle), ranges)


def nearly_distinct_rows(
    x: FloatArray, resolution: float | FloatArray = 1e-5
) -> tuple[IntArray, IntArray]:
    """Like `distinct_rows`, but rows within about `resolution` of each range count as one."""
    ranges = robust_ranges(x)
    cells = (x - x[0]) / (np.where(ranges > 0, ranges, 1) * resolution)
    return distinct_rows(np.floor(cells + 0.382))  # Keeps round numbers off the cells' edges.


def spans(start: int, stop: int, size: int) -> list[slice]:
    """Cut a range into consecutive slices of at most `size`."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def as_index(positions: IntArray) -> slice | IntArray:
    """Return a slice if the positions are consecutive, since that picks them without a copy."""
    is_run = len(positions) and positions[0] >= 0 and (np.diff(positions) == 1).all()
    return slice(int(positions[0]), int(positions[-1]) + 1) if is_run else positions
