"""hetGPy's likelihood at a given variance, where it would rather estimate its own."""

from typing import Any

import numpy as np
from hetgpy import homGP
from hetgpy.covariance_functions import partial_cov_gen

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.hetgpy_gp.conventions import MODULES, Correlation, known_mean
from surrogate_hub_backends.library_gp.interface import Evaluation
from surrogate_hub_backends.library_gp.quiet import silenced


def log_likelihood(
    correlation: Correlation, settings: Settings, values: FloatArray, noise: FloatArray, terms: int
) -> tuple[float, Any]:
    """Return the averages' log likelihood, and a model that holds its C, Ki and beta0."""
    model, n, y = homGP(), len(settings), settings.y
    nuggets = noise / values[-1]
    with silenced(MODULES):
        # The averages go in as single runs, and `eps` takes what `g` leaves of their noise.
        profiled = model.logLikHom(
            *(correlation.columns(settings.x), y, y, np.ones(n), correlation.theta(values[:-1])),
            g=nuggets.min(),
            eps=nuggets - nuggets.min(),
            beta0=known_mean(terms),
            covtype=correlation.covtype,
        )
    residuals = y - model.beta0
    ratio = residuals @ model.Ki @ residuals / n / values[-1]  # Its estimate over ours.
    if ratio > 0 and np.isfinite(profiled):
        return float(profiled + n / 2 * (np.log(ratio) + 1 - ratio)), model
    # Outputs that equal the mean leave it no variance to estimate.
    spread = n * np.log(2 * np.pi * values[-1]) - np.linalg.slogdet(model.Ki)[1]
    return float(-(spread + n * ratio) / 2), model


class HetGPyObjective:
    """The gradient is tr((w w' - K^-1) dK) / 2, from hetGPy's inverse and kernel derivatives.

    Its `dlogLikHom` holds only at its own variance, costs a matrix product for each input, and
    is wrong for an isotropic Matérn 3/2.
    """

    def __init__(self, kernel: Kernel, settings: Settings, terms: int) -> None:
        self._correlation, self._settings, self._terms = Correlation.of(kernel), settings, terms

    def __call__(self, values: FloatArray, level: float, jitter: float) -> Evaluation:
        settings, variance = self._settings, values[-1]
        noise = level * settings.relative_noise
        value, model = log_likelihood(
            self._correlation, settings, values, noise + jitter, self._terms
        )
        weights = model.Ki @ (settings.y - model.beta0)
        pull = (np.outer(weights, weights / variance) - model.Ki) / 2
        by_noise = pull.diagonal() / variance
        pull *= model.C
        by_lengthscale = self._by_lengthscale(values[:-1], pull)
        gradient = np.append(
            by_lengthscale, [pull.sum(), by_noise @ noise, by_noise.sum() * jitter]
        )
        return Evaluation(value, gradient, lambda columns: model.Ki @ columns / variance)

    def _by_lengthscale(self, lengthscale: FloatArray, pull: FloatArray) -> FloatArray:
        correlation = self._correlation
        x = correlation.columns(self._settings.x)
        slopes = np.empty(x.shape[1])
        for j, theta in enumerate(np.broadcast_to(correlation.theta(lengthscale), len(slopes))):
            column = x[:, j : j + 1].copy()
            log_slope = partial_cov_gen(
                column, theta=theta, type=correlation.covtype, arg="theta_k"
            )
            slopes[j] = correlation.power * theta * np.vdot(pull, log_slope)
        return slopes if len(lengthscale) > 1 else slopes.sum(keepdims=True)
