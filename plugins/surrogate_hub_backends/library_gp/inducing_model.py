"""An inducing-point GP as plain numbers, and what its training asks of a library.

Titsias (2009) and Hensman, Fusi and Lawrence (2013). The inducing values u are whitened:
f(x) = mean(x) + features(x) @ u + a remainder, with u ~ N(0, I) under the prior.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import mean_basis
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.library_gp.interface import Library, Predictor

_CHUNK_ROWS = 2048
# Where the features explain all but this share of a term of the mean, that term stays as it is.
_LOST_IN_ROUNDING = 1e-9


class Batch(NamedTuple):
    """Runs whose noise variance is one multiplier times `relative_noise`."""

    x: FloatArray
    y: FloatArray
    relative_noise: FloatArray

    def take(self, chosen: slice | np.ndarray) -> "Batch":
        return Batch(*(part[chosen] for part in self))


class Sparse(NamedTuple):
    """What is trained; also the gradient by each, which for `values` is by their logarithms.

    Attributes:
        values: The kernel's, and last the noise variance.
        mean: The coefficients of the prior mean.
        sites: (inducing, d) the inducing inputs.
    """

    values: FloatArray
    mean: FloatArray
    sites: FloatArray


class VariationalDistribution(NamedTuple):
    """The distribution q(u), by its precision and its precision times its mean."""

    precision: FloatArray
    shift: FloatArray

    @classmethod
    def prior(cls, size: int) -> "VariationalDistribution":
        return cls(np.eye(size), np.zeros(size))

    @classmethod
    def given(cls, model: Sparse, evidence: FloatArray) -> "VariationalDistribution":
        """Return the best q(u) for the rows behind `SparseEngine.evidence`."""
        size = len(model.sites)
        return cls(np.eye(size) + evidence[:size, :size], evidence[:size, -1])

    def mean_and_root(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean, and the lower Cholesky factor of the covariance."""
        # Factorising in reverse order makes the inverse factor lower triangular.
        upper = np.linalg.cholesky(self.precision[::-1, ::-1])[::-1, ::-1]
        root = solve_triangular(upper, np.eye(len(upper))).T
        return root @ (root.T @ self.shift), root


class SparseEngine(ABC):
    """A library's inducing-point models of one kernel. A singular matrix raises LinAlgError."""

    @abstractmethod
    def collapsed_bound(self, model: Sparse, rows: Batch) -> tuple[float, Sparse]:
        """Return the bound on the log likelihood under the best q(u), and its gradient."""

    @abstractmethod
    def batch_gradient(
        self, model: Sparse, q_u: VariationalDistribution, batch: Batch, total: int
    ) -> Sparse:
        """Return the gradient of the bound for `total` rows, as estimated from a batch."""

    @abstractmethod
    def features(self, model: Sparse, x: FloatArray) -> FloatArray:
        """Return the (m, inducing) covariances between f(x) and u."""

    @abstractmethod
    def predictor(self, model: Sparse, q_u: VariationalDistribution) -> Predictor: ...

    def evidence(self, model: Sparse, rows: Batch) -> FloatArray:
        """Return all that the posterior needs of some rows. That of further rows adds to it.

        It is the Gram matrix of [features, the mean's basis, y less the mean] / noise std.
        """
        evidence = np.zeros((len(model.sites) + len(model.mean) + 1,) * 2)
        for span in spans(0, len(rows.y), _CHUNK_ROWS):
            x, y, relative_noise = rows.take(span)
            basis = mean_basis(x, len(model.mean))
            columns = np.column_stack([self.features(model, x), basis, y - basis @ model.mean])
            columns /= np.sqrt(model.values[-1] * relative_noise)[:, None]
            evidence += columns.T @ columns
        return evidence


class SparseLibrary(Library):
    @abstractmethod
    def sparse_engine(self, kernel: Kernel, jitter: float) -> SparseEngine: ...


def with_likeliest_mean(model: Sparse, evidence: FloatArray) -> tuple[Sparse, FloatArray]:
    """Return both under the prior mean that maximises the bound: generalised least squares."""
    size = len(model.sites)
    explained = (
        VariationalDistribution.given(model, evidence).mean_and_root()[1].T @ evidence[:size, size:]
    )
    left = evidence[size:, size:] - explained.T @ explained
    ridge = np.diag(_LOST_IN_ROUNDING * evidence.diagonal()[size:-1])
    step = np.linalg.lstsq(left[:-1, :-1] + ridge, left[:-1, -1])[0]
    moved = evidence.copy()
    moved[:, -1] -= moved[:, size:-1] @ step
    moved[-1] -= step @ moved[size:-1]
    return model._replace(mean=model.mean + step), moved
