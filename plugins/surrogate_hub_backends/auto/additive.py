"""A sum of one function per input, each a short cosine series with a decaying spectrum.

k = sum_j variance_j sum_m m^-decay cos(m t_j(a)) cos(m t_j(b)). Its low rank makes it far cheaper
than a kernel for each input. The values are the variances, then exp(decay).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.kernels.pairs import Pairs

_ORDERS = np.arange(1.0, 15)
# The runs fill the middle of half a period, since cosines are all level at its ends.
_MARGIN, _RATE = 0.25, np.pi / 1.5
# Column m - 1 holds the coefficients of cos(m t) in the powers of cos t, from the 0th.
_CHEBYSHEV = np.column_stack(
    [np.pad(cheb2poly([0] * m + [1]), (0, len(_ORDERS) - m)) for m in range(1, len(_ORDERS) + 1)]
)


def _angles(u: FloatArray) -> FloatArray:
    return _RATE * (u.T + _MARGIN)


def cosines(u: FloatArray) -> FloatArray:
    """Return the (n, orders * inputs) basis, which no value changes."""
    waves = np.empty((len(_ORDERS) + 1, *u.T.shape))
    waves[0], waves[1], k = 1.0, np.cos(_angles(u)), 1
    while j := min(k, len(_ORDERS) - k):  # cos (k + j)t = 2 cos kt cos jt - cos (k - j)t
        higher = np.multiply(waves[1 : j + 1], 2 * waves[k], out=waves[k + 1 : k + j + 1])
        higher -= waves[k - j : k][::-1]
        k += j
    return waves[1:].reshape(len(_ORDERS) * u.shape[1], len(u)).T


def _spectrum(values: FloatArray) -> FloatArray:
    """Return the variance of each cosine's coefficient."""
    return (_ORDERS[:, None] ** -np.log(values[-1]) * values[:-1]).ravel()


@cache
def _rates(inputs: int) -> FloatArray:
    by_variance = np.tile(np.eye(inputs), (len(_ORDERS), 1))
    return np.column_stack([by_variance, -np.repeat(np.log(_ORDERS), inputs)])


def additive_diagonal(values: FloatArray, basis: FloatArray) -> FloatArray:
    return (basis * basis).dot(_spectrum(values))


def additive_pairs(values: FloatArray, a: FloatArray, left: FloatArray, right: FloatArray) -> Pairs:
    """Take the rows a with their cosines `left`, and the other rows' cosines."""
    spectrum = _spectrum(values)

    def derivatives() -> list[LowRank]:
        return [LowRank(left, right, spectrum[:, None] * _rates(a.shape[1]))]

    def input_gradient(weights: FloatArray) -> FloatArray:
        orders = _ORDERS[:, None, None]
        slopes = np.sin(orders * _angles(a)) * (-_RATE * orders)
        return np.sum(slopes * (weights @ right * spectrum).T.reshape(slopes.shape), axis=0).T

    # The longer side comes first in memory, as in a radial kernel, which makes their sum quicker.
    if len(left) >= len(right):
        return Pairs(left.dot((right * spectrum).T), derivatives, input_gradient)
    return Pairs(right.dot((left * spectrum).T).T, derivatives, input_gradient)


def describe_additive(
    values: FloatArray, u: FloatArray, sites: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the covariances of the rows u with the sites, and their variances, for export."""
    repeated = u[:, np.tile(np.arange(u.shape[1]), len(_ORDERS))]
    basis = np.cos((repeated + _MARGIN) * np.repeat(_RATE * _ORDERS, u.shape[1]))
    return basis @ (cosines(sites) * _spectrum(values)).T, basis**2 @ _spectrum(values)


class AdditiveExpansion:
    """An `Expansion`. As cos(m t) is a polynomial in cos t, all p share the powers of that.

    Args:
        values: (p, inputs + 1).
        columns, low, span: (p, inputs) what each function's unit coordinates are made from.
    """

    def __init__(
        self,
        values: FloatArray,
        columns: IntArray,
        low: FloatArray,
        span: FloatArray,
        sites: FloatArray,
        weights: FloatArray,
    ) -> None:
        units = np.stack([columns, low, span], axis=-1).reshape(-1, 3)
        units, places = np.unique(units, axis=0, return_inverse=True)
        used, low, span = units[:, 0].astype(np.intp), units[:, 1], units[:, 2]
        self._rates = _RATE * np.eye(sites.shape[1])[used] / span[:, None]
        self._phases = _angles(-low[None] / span)
        totals = weights @ cosines((sites[:, used] - low) / span)
        totals = totals.reshape(len(values), len(_ORDERS), len(used))
        series = np.zeros(totals.shape)
        for i, own in enumerate(places.reshape(columns.shape)):
            series[i][:, own] = totals[i][:, own] * _spectrum(values[i]).reshape(len(_ORDERS), -1)
        polynomials = _CHEBYSHEV @ series
        self._constants = polynomials[:, 0].sum(axis=1, keepdims=True)
        self._coefficients = polynomials[:, 1:].reshape(len(values), -1)
        self._slopes = -_ORDERS[:, None] * polynomials[:, 1:]

    def _evaluate(self, x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        angles = self._rates @ x.T + self._phases
        powers = np.multiply.accumulate(np.cos(angles)[None].repeat(len(_ORDERS), axis=0))
        flat = powers.reshape(self._coefficients.shape[1], len(x))
        return angles, powers, self._coefficients @ flat + self._constants

    def __call__(self, x: FloatArray) -> FloatArray:
        return self._evaluate(x)[2]

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        angles, powers, values = self._evaluate(x)
        by_angle = np.einsum("pku,kum->pmu", self._slopes[:, 1:], powers[:-1]) + self._slopes[:, :1]
        return values, (by_angle * np.sin(angles.T)) @ self._rates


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
        return np.vecdot(self.a.T, self.b.T.dot(weights.T)).dot(self.rates)
