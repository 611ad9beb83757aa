"""Universal kriging: a posterior whose variance counts the error of a linear mean's coefficients.

With H the mean's basis and u(x) = h(x) - H' K^-1 k(X, x), the covariance gains
u(a)' (H' K^-1 H)^-1 u(b) (Rasmussen and Williams, 2006, equation 2.42).
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Moments, mean_basis
from surrogate_hub.contract.means import describe_basis
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.posterior import ExactPosterior

# What tuning the lengthscales and the noise costs, by the coverage of new points.
_DEGREES_FOR_TUNING = 2


def student_inflation(settings: int, mean_terms: int) -> float:
    """Return the variance factor that widens a normal 95% interval to a Student-t's.

    The kernel's variance rests on the residuals that the coefficients leave. Calibration cannot
    see how few those are, since every leave-one-out error is made of the same ones.
    """
    degrees = max(settings - mean_terms - _DEGREES_FOR_TUNING, 1)
    return float(stdtrit(degrees, 0.975) / ndtri(0.975)) ** 2


class UniversalPosterior(ExactPosterior):
    """Its `inflation` multiplies the latent variance at new points."""

    inflation = 1.0
    _counts_mean_error = True

    def _on(self, runs: TrainingData) -> Self:
        extended = super()._on(runs)
        extended.inflation = self.inflation
        return extended

    @cached_property
    def _maps(self) -> tuple[FloatArray, FloatArray]:
        """Return A and B, for which h(x)' A - k(x, X) B is u(x) whitened."""
        directions = self._solution.mean_directions
        basis = self._factor.forward(mean_basis(self._settings.x, len(self._mean)))
        of_basis: Any = np.linalg.pinv(directions.T @ basis)
        return of_basis, self._factor.backward(directions.copy())

    def _loadings(self, x: FloatArray, cross: FloatArray) -> FloatArray:
        of_basis, of_kernel = self._maps
        return mean_basis(x, len(self._mean)) @ of_basis - cross @ of_kernel

    def variances(self, x: FloatArray, cross: FloatArray) -> tuple[FloatArray, FloatArray]:
        loadings = self._loadings(x, cross.T)
        latent, noise = super().variances(x, cross)
        return self.inflation * (latent + np.vecdot(loadings, loadings)), noise

    def describe(self, x: FloatArray) -> Moments:
        (mean, latent, noise), (of_basis, of_kernel) = super().describe(x), self._maps
        loadings = describe_basis(x, of_basis) - self._describe_cross(x) @ of_kernel
        return Moments(mean, self.inflation * (latent + np.vecdot(loadings, loadings)), noise)

    def covariance(self, x: FloatArray) -> FloatArray:
        loadings = self._loadings(x, self._cross(self._kernel, x).T)
        covariance = super().covariance(x)
        covariance += loadings @ loadings.T
        return np.multiply(covariance, self.inflation, out=covariance)

    def _gradients(self, x: FloatArray) -> Moments:
        mean, latent, noise = super()._gradients(x)
        pairs = self._kernel.pairs(self._values, x, self._settings.x)
        loadings, (of_basis, of_kernel) = self._loadings(x, pairs.matrix), self._maps
        added = loadings @ of_basis[1:].T - pairs.input_gradient(loadings @ of_kernel.T)
        return Moments(mean, self.inflation * (latent + 2 * added), noise)
