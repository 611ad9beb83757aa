"""An inducing-point GP as plain numbers, and what its training asks of a library.

Titsias (2009) and Hensman, Fusi and Lawrence (2013). The inducing values u are whitened:
f(x) = mean(x) + features(x) @ u + a remainder, with u ~ N(0, I) under the prior.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from surrogate_hub.arrays import FloatArray
from surrogate_hub.threads import spans
from surrogate_hub_backends.library_gp.interface import Predictor
from surrogate_hub_backends.library_gp.trend import prior_mean

_CHUNK_ROWS = 2048


class Rows(NamedTuple):
    """Runs whose noise variance is a level times `relative_noise`."""

    x: FloatArray
    y: FloatArray
    relative_noise: FloatArray

    def take(self, chosen: slice | np.ndarray) -> "Rows":
        return Rows(*(part[chosen] for part in self))


class Sparse(NamedTuple):
    """What is trained; also the gradient by each, which for `values` is by their logarithms.

    Attributes:
        values: The kernel's, and last the noise level.
        mean: The coefficients of the prior mean.
        sites: (inducing, d) the inducing inputs.
    """

    values: FloatArray
    mean: FloatArray
    sites: FloatArray


class Belief(NamedTuple):
    """The distribution q(u), by its precision and its precision times its mean."""

    precision: FloatArray
    shift: FloatArray

    @classmethod
    def prior(cls, size: int) -> "Belief":
        return cls(np.eye(size), np.zeros(size))

    def mean_and_root(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean, and the lower Cholesky factor of the covariance."""
        # Factorising in reverse order makes the inverse factor lower triangular.
        upper = np.linalg.cholesky(self.precision[::-1, ::-1])[::-1, ::-1]
        root = solve_triangular(upper, np.eye(len(upper))).T
        return root @ (root.T @ self.shift), root


class SparseEngine(ABC):
    """A library's inducing-point models of one kernel. A singular matrix raises LinAlgError."""

    @abstractmethod
    def collapsed_bound(self, model: Sparse, rows: Rows) -> tuple[float, Sparse]:
        """Return the bound on the log likelihood under the best q(u), and its gradient."""

    @abstractmethod
    def batch_gradient(self, model: Sparse, belief: Belief, batch: Rows, total: int) -> Sparse:
        """Return the gradient of the bound for `total` rows, as estimated from a batch."""

    @abstractmethod
    def features(self, model: Sparse, x: FloatArray) -> FloatArray:
        """Return the (m, inducing) covariances between f(x) and u."""

    @abstractmethod
    def predictor(self, model: Sparse, belief: Belief) -> Predictor: ...

    def informed(self, model: Sparse, belief: Belief, rows: Rows) -> Belief:
        """Return the best q(u) given further rows, in one pass and in bounded memory."""
        precision, shift = belief
        for span in spans(0, len(rows.y), _CHUNK_ROWS):
            x, y, relative_noise = rows.take(span)
            std = np.sqrt(model.values[-1] * relative_noise)
            scaled = self.features(model, x) / std[:, None]
            precision = precision + scaled.T @ scaled
            shift = shift + (y - prior_mean(x, model.mean)) / std @ scaled
        return Belief(precision, shift)
