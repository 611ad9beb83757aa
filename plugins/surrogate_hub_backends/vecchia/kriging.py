"""Predicting points from the trend, and from the remainder at their neighbours."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract.means import prior_mean
from surrogate_hub.gp import Cholesky
from surrogate_hub_backends.vecchia.cells import Neighbourhood
from surrogate_hub_backends.vecchia.split import Rows, Split
from surrogate_hub_backends.vecchia.trend import Trend

_RECENT_SYSTEMS = 4


class Kriged(NamedTuple):
    """A prediction from neighbours.

    Attributes:
        remainder: (m,) variance of the remainder, given the neighbours.
        through_trend: (m, rank), whose Gram matrix is the covariance that v adds.
    """

    mean: FloatArray
    remainder: FloatArray
    through_trend: FloatArray

    @property
    def variance(self) -> FloatArray:
        return self.remainder + np.vecdot(self.through_trend, self.through_trend)


class _System(NamedTuple):
    """A neighbourhood's rows, the factor of their remainder + noise, and y less the whole trend."""

    rows: Rows
    factor: Cholesky
    residuals: FloatArray


class _Weighted(NamedTuple):
    """Points predicted by (points, neighbours) weights, which leave the remainder this variance."""

    points: IntArray
    system: _System
    weights: FloatArray
    variance: FloatArray


class Kriging:
    def __init__(self, split: Split, trend: Trend, y: FloatArray) -> None:
        self.split, self.trend, self.y = split, trend, y
        # Analyses ask for the mean in batch after batch. A cell's weights are small enough to keep.
        self._weights_by_cell: dict[int, tuple[FloatArray, FloatArray]] = {}
        # An optimiser or a sampler asks for one point after another in the same few cells.
        self._recent: tuple[tuple[int, _System], ...] = ()

    def _system(self, neighbours: IntArray) -> _System:
        rows = self.split.take(neighbours)
        trend = prior_mean(rows.x, self.trend.mean) + rows.loadings @ self.trend.coefficients
        return _System(rows, self.split.factorise(rows), self.y[neighbours] - trend)

    def _system_of_cell(self, near: Neighbourhood) -> _System:
        if (system := dict(self._recent).get(near.cell)) is None:
            system = self._system(near.neighbours)
            self._recent = (*self._recent[1 - _RECENT_SYSTEMS :], (near.cell, system))
        return system

    def _weigh(self, x: FloatArray, loadings: FloatArray, near: Neighbourhood) -> _Weighted:
        system, x, loadings = self._system_of_cell(near), x[near.points], loadings[near.points]
        cross = self.split.covariance(x, system.rows.x) - loadings @ system.rows.loadings.T
        white = system.factor.forward(cross.T.copy())
        explained = np.vecdot(loadings, loadings) + np.einsum("km,km->m", white, white)
        weights = system.factor.backward(white).T
        return _Weighted(near.points, system, weights, self.split.prior(x) - explained)

    def _weigh_others(self, rows: IntArray, near: Neighbourhood) -> _Weighted:
        """Read each row's weights on the others off the inverse (Dubrule, 1983)."""
        own = rows[near.points]
        system = self._system(np.concatenate([own, np.setdiff1d(near.neighbours, own)]))
        itself = np.eye(len(own), len(system.residuals))
        inverse = system.factor.solve(itself.T).T
        spread = 1 / inverse.diagonal()
        variance = spread - system.rows.noise[: len(own)]
        return _Weighted(near.points, system, itself - inverse * spread[:, None], variance)

    def _combine(self, x: FloatArray, loadings: FloatArray, parts: Iterable[_Weighted]) -> Kriged:
        mean, remainder = (
            prior_mean(x, self.trend.mean) + loadings @ self.trend.coefficients,
            np.empty(len(x)),
        )
        unmatched = loadings.copy()  # What the neighbours' own loadings do not account for.
        for points, system, weights, variance in parts:
            mean[points] += weights @ system.residuals
            remainder[points] = np.maximum(variance, 0)
            unmatched[points] -= weights @ system.rows.loadings
        return Kriged(mean, remainder, self.trend.precision.forward(unmatched.T.copy()).T)

    def predict(self, x: FloatArray, near: Iterable[Neighbourhood]) -> Kriged:
        loadings = self.split.loadings(x)
        return self._combine(x, loadings, (self._weigh(x, loadings, each) for each in near))

    def predict_rows(self, rows: IntArray, near: Iterable[Neighbourhood]) -> Kriged:
        """Predict distinct training rows, each from its neighbours other than itself."""
        x, loadings, _ = self.split.take(rows)
        return self._combine(x, loadings, (self._weigh_others(rows, each) for each in near))

    def _mean_weights(self, system: _System) -> tuple[FloatArray, FloatArray]:
        """Return what multiplies a point's kernel with the neighbours, and what its loadings."""
        weights = system.factor.solve(system.residuals[:, None])[:, 0]
        return weights, self.trend.coefficients - weights @ system.rows.loadings

    def mean(self, x: FloatArray, near: Iterable[Neighbourhood]) -> FloatArray:
        """Return the mean alone, for which no system is solved point by point."""
        split = self.split
        mean, to_inducing = (
            prior_mean(x, self.trend.mean),
            split.covariance(x, split.inducing_points),
        )
        for cell, points, neighbours in near:
            if cell not in self._weights_by_cell:
                direct, of_loadings = self._mean_weights(self._system(neighbours))
                self._weights_by_cell[cell] = direct, split.on_inducing(of_loadings[None])[0]
            direct, of_inducing = self._weights_by_cell[cell]
            mean[points] += split.covariance(x[points], split.x[neighbours]) @ direct
            mean[points] += to_inducing[points] @ of_inducing
        return mean

    def gradients(self, x: FloatArray, near: Iterable[Neighbourhood]) -> FloatArray:
        """Return the (2, m, d) slopes of the mean and of the variance, each within its cell."""
        split, loadings = self.split, self.split.loadings(x)
        slopes, of_loadings = np.zeros((2, *x.shape)), np.zeros((2, *loadings.shape))
        for each in near:
            weighted, at = self._weigh(x, loadings, each), each.points
            pairs = split.pairs(x[at], weighted.system.rows.x)
            for i, (direct, other) in enumerate(self._sensitivities(weighted, loadings[at])):
                slopes[i, at] = pairs.input_gradient(np.broadcast_to(direct, pairs.matrix.shape))
                of_loadings[i, at] = other
        pairs = split.pairs(x, split.inducing_points)
        slopes += [pairs.input_gradient(split.on_inducing(each)) for each in of_loadings]
        if len(self.trend.mean) > 1:
            slopes[0] += self.trend.mean[1:]
        slopes[1] += split.kernel.diagonal_gradient(split.values, x)
        return slopes

    def _sensitivities(
        self, weighted: _Weighted, loadings: FloatArray
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield the mean's, then the variance's, derivatives with respect to two things: the
        points' kernel with the neighbours, and their loadings.
        """
        _, system, weights, _ = weighted
        yield self._mean_weights(system)
        theirs, precision = system.rows.loadings, self.trend.precision
        spread = precision.solve((loadings - weights @ theirs).T)
        direct = -2 * (weights + system.factor.solve(theirs @ spread).T)
        yield direct, 2 * (spread.T - loadings) - direct @ theirs
