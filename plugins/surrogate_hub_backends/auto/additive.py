"""A sum of one function per input, each a short cosine series with a decaying spectrum.

k = sum_j variance_j sum_m m^-decay cos(m t_j(a)) cos(m t_j(b)). Its low rank makes it far cheaper
than a kernel for each input. The values are the variances, then exp(decay).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebder

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.kernels.expansion import NONE, Covariances
from surrogate_hub.kernels.pairs import Pairs

_ORDERS = np.arange(1.0, 15)
# The runs fill the middle of half a period, since cosines are all level at its ends.
_MARGIN, _RATE = 0.25, np.pi / 1.5
# cos(m t) is the Chebyshev polynomial T_m of cos t. Column m - 1 is its derivative in T_0, T_1...
_DERIVATIVES = chebder(np.eye(len(_ORDERS) + 1))[:, 1:]


def _angles(u: FloatArray) -> FloatArray:
    return _RATE * (u.T + _MARGIN)


def _waves(angles: FloatArray) -> FloatArray:
    """Return cos(m t) for every m from 0, along a new first axis."""
    if angles.size <= 24:  # For so few, the calls below cost more than the cosines that they spare.
        return np.cos(np.arange(len(_ORDERS) + 1.0)[:, None, None] * angles)
    waves = np.empty((len(_ORDERS) + 1, *angles.shape))
    waves[0], waves[1], k = 1.0, np.cos(angles), 1
    while j := min(k, len(_ORDERS) - k):  # cos (k + j)t = 2 cos kt cos jt - cos (k - j)t
        higher = np.multiply(waves[1 : j + 1], 2 * waves[k], out=waves[k + 1 : k + j + 1])
        higher -= waves[k - j : k][::-1]
        k += j
    return waves


def cosines(u: FloatArray) -> FloatArray:
    """Return the (n, orders * inputs) basis, which no value changes."""
    return _waves(_angles(u))[1:].reshape(len(_ORDERS) * u.shape[1], len(u)).T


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
    waves = [np.ones(1), np.cos(_RATE * (u + _MARGIN))]
    while len(waves) <= len(_ORDERS):
        waves.append(2 * waves[1] * waves[-1] - waves[-2])
    basis = np.column_stack(waves[1:])
    return basis @ (cosines(sites) * _spectrum(values)).T, basis**2 @ _spectrum(values)


class AdditiveExpansion:
    """An `Expansion`. All p functions share the cosines.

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
        self._basis = cosines((sites[:, used] - low) / span)
        spectra = np.zeros((len(values), len(_ORDERS), len(used)))
        for i, own in enumerate(places.reshape(columns.shape)):
            spectra[i][:, own] = _spectrum(values[i]).reshape(len(_ORDERS), -1)
        self._spectra = spectra.reshape(len(values), -1)
        self._series = weights @ self._basis * self._spectra
        self._slopes = -_DERIVATIVES @ self._series.reshape(spectra.shape)

    def _evaluate(self, x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        waves = _waves(angles := self._rates @ x.T + self._phases)
        return angles, waves, waves[1:].reshape(self._series.shape[1], len(x))

    def __call__(self, x: FloatArray, wanted: Covariances = NONE) -> FloatArray:
        basis = self._evaluate(x)[2]
        for i, covariances in wanted.items():
            covariances += self._basis @ (self._spectra[i, :, None] * basis)
        return self._series @ basis

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        angles, waves, basis = self._evaluate(x)
        by_angle = np.einsum("pku,kum->pmu", self._slopes, waves[:-1]) * np.sin(angles.T)
        return self._series @ basis, by_angle @ self._rates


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
