"""Products of Legendre polynomials, orthonormal on the cube from -1/2 to 1/2."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray

_MOST_TERMS, _HIGHEST_DEGREE = 220, 10
# Beyond the runs a high degree explodes, so all but the first stay level from here on.
_EDGE = 0.55


def total_degree(highest: IntArray) -> IntArray:
    """Return the (terms, d) degrees of as many terms as are affordable, without the constant.

    Args:
        highest: (d,) the degree that each column can bear: one less than its number of values.
    """
    d = len(highest)
    degree = max(
        k for k in range(1, _HIGHEST_DEGREE + 1) if k == 1 or comb(d + k, k) <= _MOST_TERMS
    )
    choices = combinations_with_replacement(range(d + 1), degree)
    degrees = np.array([np.bincount(each, minlength=d + 1)[1:] for each in choices])[1:]
    return degrees[(degrees <= np.maximum(highest, 1)).all(axis=1)]


class Polynomials:
    def __init__(self, degrees: IntArray) -> None:
        self.degrees = degrees
        factors = int(np.count_nonzero(degrees, axis=1).max())
        columns = np.argsort(-degrees, axis=1, kind="stable")[:, :factors]
        self._places = (np.take_along_axis(degrees, columns, 1) * degrees.shape[1] + columns).T

    def __call__(self, u: FloatArray) -> FloatArray:
        """Return (m, terms) at the points u (m, d)."""
        t = 2 * u.clip(-_EDGE, _EDGE)
        by_degree = [0 * t + 1, t]
        for k in range(1, self.degrees.max()):
            by_degree.append(((2 * k + 1) * t * by_degree[k] - k * by_degree[k - 1]) / (k + 1))
        by_degree[1] = 2 * u
        table = np.hstack([np.sqrt(2 * k + 1) * each for k, each in enumerate(by_degree)])
        product = table.take(self._places[0], axis=1)
        for places in self._places[1:]:
            product = product * table.take(places, axis=1)
        return product

    def spectrum(self, u: FloatArray, values: FloatArray) -> FloatArray:
        """Return each term's share of the variance of the values (m, p), by least squares."""
        terms = self(u)
        terms -= terms.mean(axis=0)
        gram = terms.T @ terms + 1e-6 * len(u) * np.eye(terms.shape[1])
        squares = (np.linalg.solve(gram, terms.T @ (values - values.mean(axis=0))) ** 2).sum(axis=1)
        return (squares + 1e-30) / (squares + 1e-30).sum()
