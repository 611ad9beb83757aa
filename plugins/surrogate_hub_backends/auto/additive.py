"""A sum of one function per input, each a short cosine series with a decaying spectrum.

k = sum_j variance_j sum_m m^-decay cos(m t_j(a)) cos(m t_j(b)). Its low rank makes it far cheaper
than a kernel for each input. The values are the variances, then exp(decay).
"""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels.pairs import Pairs

_ORDERS = np.arange(1, 15)
# The runs fill the middle of half a period, since cosines are all level at its ends.
_MARGIN, _RATE = 0.25, np.pi / 1.5


def _waves(u: FloatArray) -> np.ndarray:
    """Return (n, inputs, orders) exp(i m t); powers are cheaper than cosines."""
    first = np.exp(1j * _RATE * (u + _MARGIN))
    return np.cumprod(np.broadcast_to(first[:, :, None], (*u.shape, len(_ORDERS))), axis=2)


def _heights(values: FloatArray) -> FloatArray:
    return np.sqrt(np.outer(values[:-1], _ORDERS ** -np.log(values[-1])))


def _basis(values: FloatArray, u: FloatArray) -> FloatArray:
    return (_waves(u).real * _heights(values)).reshape(len(u), -1)


def additive_diagonal(values: FloatArray, u: FloatArray) -> FloatArray:
    return np.vecdot(basis := _basis(values, u), basis)


def additive_pairs(values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
    left = _basis(values, a)
    right = left if b is a else _basis(values, b)

    def derivatives() -> list[LowRank]:
        by_variance = np.repeat(np.eye(a.shape[1]), len(_ORDERS), axis=0)
        by_decay = -np.tile(np.log(_ORDERS), a.shape[1])
        return [LowRank(left, right, np.column_stack([by_variance, by_decay]))]

    def input_gradient(weights: FloatArray) -> FloatArray:
        slopes = _waves(a).imag * (-_RATE * _ORDERS * _heights(values))
        return np.vecdot(slopes, (weights @ right).reshape(slopes.shape))

    return Pairs(left @ right.T, derivatives, input_gradient)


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
        return self.a @ ((vector @ self.b)[:, None] * self.rates)

    def totals(self, weights: FloatArray) -> FloatArray:
        return np.einsum("nr,nr->r", self.a, weights @ self.b) @ self.rates
