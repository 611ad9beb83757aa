"""The prior mean's coefficients, which no library but hetGPy solves for."""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import mean_basis
from surrogate_hub_backends.library_gp.interface import Solver


class Trend(NamedTuple):
    """The space of prior means at some rows.

    Attributes:
        basis: (n, rank) orthonormal columns that span it.
        to_coefficients: (terms, rank) from weights on `basis` to those on `mean_basis`.
    """

    basis: FloatArray
    to_coefficients: FloatArray

    @classmethod
    def at(cls, x: FloatArray, terms: int) -> "Trend":
        basis, sizes, rotation = np.linalg.svd(mean_basis(x, terms), full_matrices=False)
        kept = sizes > 1e-12 * sizes.max(initial=0)  # A category's columns sum to the intercept's.
        return cls(basis[:, kept], rotation[kept].T / sizes[kept])

    def removed_from(self, y: FloatArray, solve: Solver | None = None) -> FloatArray:
        """Return y less its likeliest mean under K, or under independent errors."""
        return y - self.basis @ self._weights(y, solve)

    def coefficients(self, y: FloatArray, solve: Solver | None = None) -> FloatArray:
        return self.to_coefficients @ self._weights(y, solve)

    def _weights(self, y: FloatArray, solve: Solver | None) -> FloatArray:
        plain = self.basis.T @ y
        if solve is None or not self.basis.size:
            return plain
        # Correcting the plain fit keeps a large offset in y out of the ill-conditioned solve.
        solved = solve(self.basis)
        return plain + np.linalg.solve(solved.T @ self.basis, solved.T @ (y - self.basis @ plain))


def prior_mean(x: FloatArray, coefficients: FloatArray) -> FloatArray:
    return mean_basis(x, len(coefficients)) @ coefficients
