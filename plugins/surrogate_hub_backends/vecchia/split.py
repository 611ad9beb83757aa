"""A GP split exactly in two: what inducing points Z explain, and a remainder of short range.

f(x) = w(x) . v + r(x), where v ~ N(0, I), w(x) = L^-1 k(Z, x), and r has the covariance
k(a, b) - w(a) . w(b). All rows inform v, which carries the trend and averages the noise. Only r is
left to nearest neighbours (the full-scale approximation; Sang and Huang, 2012).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from surrogate_hub.arrays import FloatArray, IntArray, spans
from surrogate_hub.gp import Cholesky, relative_nugget, with_jitter
from surrogate_hub.gp.system import invalid_kernel
from surrogate_hub.kernels import Covariance
from surrogate_hub.kernels.pairs import Pairs
from surrogate_hub.threads import parallel_map

# The rows' loadings are kept up to this many numbers, and beyond it computed as they are needed.
STORED_LOADINGS = 10**7
# Inducing points are added until they leave this share of a typical row's noise unexplained.
_NEGLIGIBLE = 1e-3


def local_nugget(n: int) -> float:
    """No system has many more than 1,000 rows, so the relative nugget stops growing there."""
    return relative_nugget(min(n, 1000))


class Rows(NamedTuple):
    """Some rows x, their (rows, rank) loadings w(x), and their noise variances."""

    x: FloatArray
    loadings: FloatArray
    noise: FloatArray


class Split:
    """A kernel, split at inducing points chosen among some rows.

    Attributes:
        nugget: The least noise, over the prior variance, that a row is given.
    """

    def __init__(self, kernel: Covariance, x: FloatArray, noise: FloatArray, most: int) -> None:
        """Take rows in random order, and choose the inducing points among the first `most`."""
        self.kernel, self.values, self.x = kernel, kernel.values(), x
        self.nugget = local_nugget(len(x)) / 2
        chunks = spans(0, len(x), 1024)
        prior = np.concatenate([self.prior(x[rows]) for rows in chunks])
        self.noise = np.maximum(noise, self.nugget * prior)
        jitter = max(_NEGLIGIBLE * float(np.median(noise)), self.nugget * prior.mean(), 1e-300)
        self.inducing_points, self._factor = self._choose_inducing(x[:most], jitter)
        self.kernel, self._stored = kernel.remembering(self.inducing_points), None
        if len(x) * len(self.inducing_points) <= STORED_LOADINGS:
            self._stored = np.concatenate(parallel_map(lambda at: self.loadings(x[at]), chunks))

    def _choose_inducing(self, x: FloatArray, jitter: float) -> tuple[FloatArray, Cholesky]:
        matrix = self.covariance(x, x) + jitter * np.eye(len(x))
        lower, pivots, rank, _ = lapack.dpstrf(matrix, tol=3 * jitter, lower=1)
        if rank < 1:
            raise invalid_kernel()
        return x[pivots[:rank] - 1], Cholesky(lower[:rank, :rank].copy(order="C"), rank)

    def pairs(self, a: FloatArray, b: FloatArray) -> Pairs:
        return self.kernel.pairs(self.values, a, b)

    def covariance(self, a: FloatArray, b: FloatArray) -> FloatArray:
        return self.pairs(a, b).matrix

    def prior(self, x: FloatArray) -> FloatArray:
        return self.kernel.diagonal(self.values, x)

    def loadings(self, x: FloatArray) -> FloatArray:
        cross = self.covariance(x, self.inducing_points).T.copy()
        return np.ascontiguousarray(self._factor.forward(cross).T)

    def on_inducing(self, weights: FloatArray) -> FloatArray:
        """Turn (m, rank) weights on loadings into weights on the kernel with Z."""
        return self._factor.backward(weights.T.copy()).T

    def take(self, chosen: IntArray) -> Rows:
        x = self.x.take(chosen, axis=0)
        loadings = self.loadings(x) if self._stored is None else self._stored.take(chosen, axis=0)
        return Rows(x, loadings, self.noise[chosen])

    def factorise(self, rows: Rows) -> Cholesky:
        """Factorise the covariance of remainder + noise."""
        covariance = self.covariance(rows.x, rows.x)
        explained = rows.loadings @ rows.loadings.T

        def attempt(jitter: float) -> Cholesky:
            matrix, noise = covariance - explained, rows.noise
            if jitter:
                noise = np.maximum(noise, jitter * self.nugget * covariance.diagonal().max())
            matrix.flat[:: len(matrix) + 1] += noise
            return Cholesky(matrix)

        return with_jitter(attempt)
