"""A sum of one function per input, each a short cosine series with a decaying spectrum.

k = sum_j variance_j sum_m m^-decay cos(m t_j(a)) cos(m t_j(b)). Its low rank makes it far cheaper
than a kernel for each input. The values are the variances, then exp(decay).
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels.pairs import Pairs

_ORDERS = np.arange(1.0, 15)
# The runs fill the middle of half a period, since cosines are all level at its ends.
_MARGIN, _RATE = 0.25, np.pi / 1.5


def _waves(u: FloatArray) -> np.ndarray:
    """Return (n, inputs, orders) exp(i m t); powers are cheaper than cosines."""
    first = np.exp(1j * _RATE * (u + _MARGIN))
    return first[:, :, None].repeat(len(_ORDERS), axis=2).cumprod(axis=2)


def cosines(u: FloatArray) -> FloatArray:
    """Return the (n, inputs * orders) basis, which no value changes."""
    return np.ascontiguousarray(_waves(u).real).reshape(len(u), -1)


def _spectrum(values: FloatArray) -> FloatArray:
    """Return the variance of each cosine's coefficient."""
    return (values[:-1, None] * _ORDERS ** -np.log(values[-1])).ravel()


@cache
def _rates(inputs: int) -> FloatArray:
    by_variance = np.repeat(np.eye(inputs), len(_ORDERS), axis=0)
    return np.column_stack([by_variance, -np.tile(np.log(_ORDERS), inputs)])


def additive_diagonal(values: FloatArray, basis: FloatArray) -> FloatArray:
    return (basis * basis).dot(_spectrum(values))


def additive_pairs(values: FloatArray, a: FloatArray, left: FloatArray, right: FloatArray) -> Pairs:
    """Take the rows a with their cosines `left`, and the other rows' cosines."""
    spectrum = _spectrum(values)

    def derivatives() -> list[LowRank]:
        return [LowRank(left, right, spectrum[:, None] * _rates(a.shape[1]))]

    def input_gradient(weights: FloatArray) -> FloatArray:
        slopes = _waves(a).imag * (-_RATE * _ORDERS)
        return np.vecdot(slopes, (weights @ right * spectrum).reshape(slopes.shape))

    if len(left) <= len(right):
        return Pairs((left * spectrum).dot(right.T), derivatives, input_gradient)
    return Pairs(left.dot((right * spectrum).T), derivatives, input_gradient)


class LowRank(NamedTuple):
    """dK_p = a diag(rates_p) b'."""

    a: FloatArray
    b: FloatArray
    rates: FloatArray

    def times(self, factor: FloatArray) -> "LowRank":
        raise TypeError("An additive kernel is never a factor of a product.")

    def transposed(self) -> "LowRank":
        return LowRank(self.b, self.a, self.rates)

    def apply(self, vector: FloatArray) -> FloatArray:
        return self.a.dot(vector.dot(self.b)[:, None] * self.rates)

    def totals(self, weights: FloatArray) -> FloatArray:
        return np.einsum("nr,nr->r", self.a, weights.dot(self.b)).dot(self.rates)
