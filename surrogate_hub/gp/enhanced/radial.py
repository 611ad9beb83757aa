"""A radial kernel's covariances between values and derivatives.

With u = M (x - x') for the metric M, and a, b, c the profile's successive -(d/dr) / r:
cov(f, f') = k, cov(grad f, f') = -a u, and cov(grad f, grad f') = a M - b u u'
(Rasmussen and Williams, 2006, section 9.4).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from surrogate_hub import kernels
from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.gp.enhanced.observations import Observations

_ROWS_AT_ONCE = 96


def _over(top: FloatArray, bottom: FloatArray) -> FloatArray:
    """Where r is 0 these factors are infinite, but multiply a higher power of r."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 1e-30)


def _rbf(squares: FloatArray) -> tuple[FloatArray, ...]:
    return (np.exp(-squares / 2),) * 4


def _matern52(squares: FloatArray) -> tuple[FloatArray, ...]:
    decay = np.exp(-(s := np.sqrt(5 * squares)))
    linear = (1 + s) * decay
    return (
        linear + 5 / 3 * squares * decay,
        5 / 3 * linear,
        25 / 3 * decay,
        _over(125 / 3 * decay, s),
    )


def _matern32(squares: FloatArray) -> tuple[FloatArray, ...]:
    decay = np.exp(-(s := np.sqrt(3 * squares)))
    linear = (1 + s) * decay
    return linear, 3 * decay, _over(9 * decay, s), _over(27 * linear, s**3)


# From r^2 to k, a, b and c, by the kernel's name.
PROFILES: dict[str, Callable[[FloatArray], tuple[FloatArray, ...]]] = {
    "RBF": _rbf,
    "Matern52": _matern52,
    "Matern32": _matern32,
}


@dataclass(frozen=True, eq=False)
class RadialTerm:
    """A `Term` whose values are the lengthscales along `directions` (p, d), then the variance.

    There may be more directions than inputs, or one lengthscale for them all.
    """

    profile: str
    directions: FloatArray
    isotropic: bool = False

    @property
    def size(self) -> int:
        return 2 if self.isotropic else len(self.directions) + 1

    def root(self, values: FloatArray) -> FloatArray:
        """Return R, for which the metric is R' R."""
        return self.directions / values[:-1, None]

    def _factors(self, values: FloatArray, a: FloatArray, b: FloatArray) -> list[FloatArray]:
        root = self.root(values).T
        found = PROFILES[self.profile](cdist(a @ root, b @ root, "sqeuclidean"))
        return [values[-1] * each for each in found]

    def _metric(self, values: FloatArray) -> FloatArray:
        return (root := self.root(values)).T @ root

    @staticmethod
    def _offsets(metric: FloatArray, seen: Observations, x: FloatArray) -> FloatArray:
        """Return (entries, m): u from each derivative's run to each row, in its column."""
        return (seen.x @ metric)[seen.entries][:, None] - (metric @ x.T)[seen.entries[1]]

    def add_to(self, matrix: FloatArray, values: FloatArray, seen: Observations) -> None:
        (run, column), n, metric = seen.entries, len(seen.x), self._metric(values)
        k, a, b, _ = self._factors(values, seen.x, seen.x)
        offsets = self._offsets(metric, seen, seen.x)
        matrix[:n, :n] += k
        matrix[n:, :n] -= (a := a[run]) * offsets
        bent, by_run, by_column = b[run] * offsets, offsets.T.copy(), metric.take(column, axis=1)
        for rows in spans(0, len(run), _ROWS_AT_ONCE):
            left, target = run[: rows.stop], matrix[n:, n:][rows, : rows.stop]
            target += a[rows].take(left, axis=1) * by_column[column[rows], : rows.stop]
            target += bent[rows].take(left, axis=1) * by_run[run[rows], : rows.stop]

    def prior(self, values: FloatArray, x: FloatArray) -> FloatArray:
        return self._factors(values, x, x)[0]

    def variance(self, values: FloatArray, x: FloatArray) -> FloatArray:
        return np.full(len(x), values[-1])

    def cross(self, values: FloatArray, seen: Observations, x: FloatArray) -> FloatArray:
        k, a, *_ = self._factors(values, seen.x, x)
        offsets = self._offsets(-self._metric(values), seen, x)
        offsets *= a[seen.entries[0]]
        return np.concatenate([k, offsets])

    def mean(
        self, values: FloatArray, seen: Observations, x: FloatArray, weights: FloatArray
    ) -> FloatArray:
        k, a, *_ = self._factors(values, x, seen.x)
        of_values, of_slopes = seen.split(weights)
        pulled = of_slopes @ self._metric(values)
        return k @ of_values + np.vecdot(a, x @ pulled.T - np.vecdot(seen.x, pulled))

    def slopes(
        self, values: FloatArray, seen: Observations, x: FloatArray, weights: FloatArray
    ) -> FloatArray:
        (by_run, by_column), n, metric = seen.summing, len(seen.x), self._metric(values)
        _, a, b, _ = self._factors(values, seen.x, x)
        along = by_run @ (weights[n:] * self._offsets(metric, seen, x))
        pull = a * weights[:n] - b * along
        direct = by_column @ (weights[n:] * a[seen.entries[0]])
        return (pull.T @ seen.x - pull.sum(axis=0)[:, None] * x + direct.T) @ metric

    def variance_slopes(self, values: FloatArray, x: FloatArray) -> FloatArray:
        return np.zeros(x.shape)

    def describe(self, values: FloatArray, seen: Observations, x: FloatArray) -> tuple[Any, Any]:
        kernel, root = getattr(kernels, self.profile)(), self.root(values).T
        profile = kernel.profile(kernel.describe_squares(x @ root, seen.x @ root), values)
        (run, column), metric = seen.entries, self._metric(values)
        offsets = (x @ metric)[:, column] - (seen.x @ metric)[run, column]
        return np.column_stack([profile.matrix, profile.slope()[:, run] * offsets]), values[-1]

    def traces(self, values: FloatArray, seen: Observations, weights: FloatArray) -> FloatArray:
        (run, column), n, x = seen.entries, len(seen.x), seen.x
        metric, (k, a, b, c) = self._metric(values), self._factors(values, x, x)
        offsets = self._offsets(metric, seen, x)
        (by_run, by_column), mixed, both = seen.summing, weights[n:, :n], weights[n:, n:]

        def weighted(factor: FloatArray) -> FloatArray:
            return np.multiply(factor, both, out=factor)

        # The sum of weights * K, differentiated by a, b, u and M in turn.
        turned = (by_run @ weighted(offsets.take(run, axis=1))).T
        to_a = by_run @ (
            (by_run @ weighted(metric.take(column, axis=1)[column])).T - 2 * mixed * offsets
        )
        to_b = by_run @ (turned * offsets)
        to_offsets = 2 * (b[run] * turned - a[run] * mixed)
        to_squares = -(a * weights[:n, :n] + b * to_a + c * to_b) / 2
        to_squares += to_squares.T
        to_metric = x.T @ (to_squares.sum(axis=1)[:, None] * x - to_squares @ x)
        to_metric += by_column @ (to_offsets.sum(axis=1)[:, None] * x[run] - to_offsets @ x)
        to_metric += by_column @ (by_column @ weighted(a.take(run, axis=1)[run])).T
        root = self.root(values)
        of_variance = np.vdot(k, weights[:n, :n]) + np.vdot(a, to_a) + np.vdot(b, to_b)
        return np.r_[self._tied(-2 * np.vecdot(root @ to_metric, root)), of_variance]

    def products(self, values: FloatArray, seen: Observations, vector: FloatArray) -> FloatArray:
        x, root, metric = seen.x, self.root(values), self._metric(values)
        (k, a, b, c), (of_values, of_slopes) = self._factors(values, x, x), seen.split(vector)
        pulled, places = of_slopes @ metric, x @ metric
        along = x @ pulled.T - np.vecdot(x, pulled)
        first, second = a * of_values + b * along, b * of_values + c * along

        def times_u(factor: FloatArray) -> FloatArray:
            return factor.sum(axis=-1)[..., None] * places - factor @ places

        # Each lengthscale moves the metric by -2 r r', for its row r of the root.
        apart = (z := root @ x.T)[:, :, None] - z[:, None]
        squares, shares = apart**2, root @ of_slopes.T
        shared = apart * shares[:, None]
        moved = np.vecdot(squares, first) - 2 * np.vecdot(shared, a)
        slopes = times_u(2 * b * shared - second * squares) + (b * squares) @ pulled
        slopes += 2 * (np.vecdot(apart, first) - shares @ a)[:, :, None] * root[:, None]
        own = (
            (k @ of_values + np.vecdot(a, along))[:, None],
            (a @ pulled - times_u(first))[..., None],
        )
        by_length = self._tied(seen.stacked(moved.T, slopes.transpose(1, 2, 0)))
        return np.column_stack([by_length, seen.stacked(*own)])

    def _tied(self, by_direction: FloatArray) -> FloatArray:
        return by_direction.sum(axis=-1, keepdims=True) if self.isotropic else by_direction
