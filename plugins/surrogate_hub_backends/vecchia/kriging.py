"""Predicting points from the trend, and from the remainder at each one's neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows
from surrogate_hub.contract import mean_basis
from surrogate_hub.threads import spans
from surrogate_hub_backends.numpy_gp.cholesky import Cholesky
from surrogate_hub_backends.vecchia.split import Rows, Split
from surrogate_hub_backends.vecchia.trend import Trend


class Kriged(NamedTuple):
    """Attributes:
    remainder: (m,) variance of the remainder, given the neighbours.
    through_trend: (landmarks, m), whose Gram matrix is the covariance that v adds.
    """

    mean: FloatArray
    remainder: FloatArray
    through_trend: FloatArray

    @property
    def variance(self) -> FloatArray:
        return self.remainder + np.einsum("gm,gm->m", self.through_trend, self.through_trend)


class Local(NamedTuple):
    """The system of some points that have the same neighbours.

    Attributes:
        white: (neighbours, points) L^-1 times the remainder's covariance between the two.
    """

    points: IntArray
    neighbours: IntArray
    rows: Rows
    factor: Cholesky
    white: FloatArray

    def weights(self) -> FloatArray:
        return self.factor.backward(self.white.copy())

    def solve(self, rhs: FloatArray) -> FloatArray:
        return self.factor.backward(self.factor.forward(rhs))


def local_systems(
    split: Split, x: FloatArray, loadings: FloatArray, neighbours: IntArray
) -> Iterator[Local]:
    """Yield a system for each distinct row of `neighbours` (m, k)."""
    neighbours = np.sort(neighbours, axis=1)
    first, group = distinct_rows(neighbours.astype(np.float64))
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    for chosen, points in zip(neighbours[first], members, strict=True):
        rows, k = split.take(chosen), len(chosen)
        # One call of a kernel costs far less than two, and a square one may reuse its work.
        both = np.concatenate([rows.x, x[points]])
        covariance = split.covariance(both, both if len(points) == 1 else rows.x)
        factor = split.factorise(rows, covariance[:k, :k])
        cross = covariance[k:, :k] - loadings[points] @ rows.loadings.T
        yield Local(points, chosen, rows, factor, factor.forward(cross.T.copy()))


class Kriging(NamedTuple):
    """Attributes:
    residuals: (n,) y less the prior mean.
    """

    split: Split
    trend: Trend
    residuals: FloatArray

    def predict(self, x: FloatArray, neighbours: IntArray) -> Kriged:
        loadings = self.split.loadings(x)
        mean = mean_basis(x, len(self.trend.mean)) @ self.trend.mean
        remainder = self.split.prior(x) - np.vecdot(loadings, loadings)
        unmatched = loadings.copy()  # What the neighbours' own loadings do not account for.
        for local in local_systems(self.split, x, loadings, neighbours):
            weights = local.weights().T
            mean[local.points] += weights @ self.residuals[local.neighbours]
            remainder[local.points] -= np.vecdot(local.white.T, local.white.T)
            unmatched[local.points] -= weights @ local.rows.loadings
        mean += unmatched @ self.trend.coefficients
        through_trend = self.trend.precision.forward(unmatched.T.copy())
        return Kriged(mean, np.maximum(remainder, 0), through_trend)

    def gradients(self, x: FloatArray, neighbours: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the (m, d) slopes of the mean and of the variance, with the neighbours held."""
        split, loadings = self.split, self.split.loadings(x)
        slopes, by_loadings = np.zeros((2, *x.shape)), np.zeros((2, *loadings.shape))
        for local in local_systems(split, x, loadings, neighbours):
            pairs = split.kernel.pairs(split.values, x[local.points], local.rows.x)
            for i, (direct, other) in enumerate(self._sensitivities(local, loadings[local.points])):
                slopes[i, local.points] = pairs.input_gradient(direct)
                by_loadings[i, local.points] = other - direct @ local.rows.loadings
        slopes += [split.loadings_gradient(x, each) for each in by_loadings]
        if len(self.trend.mean) > 1:
            slopes[0] += self.trend.mean[1:]
        for rows in () if split.kernel.shift_invariant else spans(0, len(x), 32):
            own = split.kernel.pairs(split.values, x[rows], x[rows])  # The prior variance moves.
            slopes[1, rows] += 2 * own.input_gradient(np.eye(len(own.matrix)))
        return slopes[0], slopes[1]

    def _sensitivities(
        self, local: Local, loadings: FloatArray
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield the mean's, then the variance's, derivatives: first by the remainder's
        covariances with the neighbours, (points, k), then by the points' loadings.
        """
        trend, theirs = self.trend, local.rows.loadings
        left = self.residuals[local.neighbours] - theirs @ trend.coefficients
        yield np.tile(local.solve(left[:, None]).T, (len(loadings), 1)), trend.coefficients
        weights = local.weights()
        unmatched = loadings.T - theirs.T @ weights
        spread = trend.precision.backward(trend.precision.forward(unmatched.copy()))
        yield -2 * (weights + local.solve(theirs @ spread)).T, 2 * (spread.T - loadings)
