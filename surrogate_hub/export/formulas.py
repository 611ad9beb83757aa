"""NumPy functions in terms of the graph's operations, which every format has in float64."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from surrogate_hub.arrays import FloatArray


def lookup(table: Any, index: Any) -> Any:
    """Return table[index], for whole numbers in an array or in a traced row."""
    if isinstance(index, np.ndarray | np.generic):
        return np.asarray(table)[index.astype(np.intp, copy=False)]
    return np.take_along_axis(table, index, axis=-1)


def _clip(a: Any, low: Any, high: Any) -> Any:
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def _hypot(a: Any, b: Any) -> Any:
    size = np.maximum(np.maximum(abs(a), abs(b)), np.finfo(float).tiny)  # Squares could overflow.
    return size * np.sqrt((a / size) ** 2 + (b / size) ** 2)


def _log1p(a: Any) -> Any:
    """The rounding of 1 + a cancels between the logarithm and the divisor."""
    rounded = (a + 1) - 1
    return np.where(rounded == 0, a, np.log(a + 1) * np.where(rounded == a, 1.0, a / rounded))


@cache
def _tail_series() -> FloatArray:
    """Return erfcx(z) as a polynomial in u = (z - 3) / (z + 3), good to 1e-14."""
    series = Chebyshev.interpolate(lambda u: erfcx(3 * (1 + u) / (1 - u)), 22)
    return np.asarray(series.convert(kind=Polynomial).coef, np.float64)


def _ndtr(a: Any) -> Any:
    z = abs(a) / np.sqrt(2)
    u, series = 1 - 6 / (z + 3), 0.0
    for coefficient in _tail_series()[::-1]:
        series = series * u + coefficient
    tail = series * np.exp(-(z**2)) / 2
    return np.where(a < 0, tail, 1 - tail)


def _searchsorted(knots: Any, values: Any, side: str = "left") -> Any:
    """Count the knots below each value, by bisection."""
    levels, count = len(knots).bit_length(), np.zeros(())
    padded = np.r_[knots, np.full(2**levels - len(knots), np.inf)]
    for size in 2 ** np.arange(levels)[::-1]:
        knot = lookup(padded, count + (size - 1))
        count = count + size * (knot < values if side == "left" else knot <= values)
    return count


def _interp(values: Any, knots: Any, heights: Any) -> Any:
    values = _clip(values, knots[0], knots[-1])
    gap = _searchsorted(knots[1:-1], values)
    slope = lookup(np.diff(heights) / np.diff(knots), gap)
    return lookup(heights, gap) + slope * (values - lookup(knots, gap))


FORMULAS: dict[str, Callable[..., Any]] = {
    "negative": lambda a: a * -1.0,
    "cos": lambda a: np.sin(a + np.pi / 2),
    "floor": lambda a: np.rint(a) - (a < np.rint(a)),
    "sign": lambda a: (a > 0) - (a < 0),
    "copysign": lambda a, b: np.where(b < 0, -abs(a), abs(a)),
    "expm1": lambda a: np.tanh(a / 2) * (np.exp(a) + 1),
    "log1p": _log1p,
    "hypot": _hypot,
    "ndtr": _ndtr,
    "greater": lambda a, b: np.less(b, a),
    "less_equal": lambda a, b: np.less(a, b) + np.equal(a, b),
    "greater_equal": lambda a, b: np.less(b, a) + np.equal(a, b),
    "not_equal": lambda a, b: 1 - np.equal(a, b),
    "bitwise_and": np.minimum,
    "bitwise_or": np.maximum,
    "invert": lambda a: 1 - a,
    "clip": _clip,
    "sum": lambda a, axis, keepdims=False: a.sum(axis),
    "vecdot": lambda a, b: (a * b).sum(axis=1),
    "searchsorted": _searchsorted,
    "interp": _interp,
}
