"""Array types, and the grouping of equal rows."""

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


def nearly_distinct_rows(x: FloatArray) -> tuple[IntArray, IntArray]:
    """Like `distinct_rows`, but rows within about 1e-5 of each column's range count as one."""
    span = np.ptp(x, axis=0)
    # The offset keeps round numbers away from the cells' edges.
    return distinct_rows(np.floor((x - x.min(axis=0)) / np.where(span > 0, span, 1) * 1e5 + 0.382))
