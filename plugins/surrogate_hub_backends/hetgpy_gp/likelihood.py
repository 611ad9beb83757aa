"""hetGPy's likelihood at a given variance, where it would rather estimate its own."""

from typing import Any

import numpy as np
from hetgpy import homGP
from hetgpy.covariance_functions import partial_cov_gen

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.gp import solve
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.hetgpy_gp.conventions import MODULES, Correlation, known_mean
from surrogate_hub_backends.library_gp.interface import Evaluation, factor_of
from surrogate_hub_backends.library_gp.quiet import silenced


def factorised(
    correlation: Correlation, settings: Settings, values: FloatArray, noise: FloatArray, terms: int
) -> tuple[float, Any]:
    """Return the log determinant within hetGPy's likelihood, and a model that holds C and Ki."""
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
    estimated = residuals @ model.Ki @ residuals / n
    if estimated > 0 and np.isfinite(profiled):
        log_determinant = -2 * profiled - n * (np.log(2 * np.pi * estimated) + 1)
    else:  # Outputs that equal the mean leave it no variance to estimate.
        log_determinant = -np.linalg.slogdet(model.Ki)[1]
    return float(log_determinant), model


def log_likelihood(log_determinant: float, quadratic_form: float, n: int, variance: float) -> float:
    return float(-(log_determinant + n * np.log(2 * np.pi * variance) + quadratic_form) / 2)


class HetGPyObjective:
    """The gradient is tr((w w' - K^-1) dK) / 2, from hetGPy's inverse and kernel derivatives.

    Its `dlogLikHom` holds only at its own variance, costs a matrix product for each input, and
    is wrong for an isotropic Matérn 3/2.
    """

    def __init__(self, kernel: Kernel, settings: Settings, basis: FloatArray) -> None:
        self._correlation, self._settings, self._basis = Correlation.of(kernel), settings, basis

    def __call__(self, values: FloatArray, noise_variance: float, jitter: float) -> Evaluation:
        settings, variance = self._settings, values[-1]
        noise = noise_variance * settings.relative_noise
        given = settings, values, noise + jitter, self._basis.shape[1]
        log_determinant, model = factorised(self._correlation, *given)
        # Near a noise of zero, products with its explicit inverse are too rough to solve with.
        factor = factor_of(variance * model.C, noise + jitter)
        _, weights, quadratic_form, _ = solve(factor, settings.y, self._basis)
        value = log_likelihood(log_determinant, quadratic_form, len(weights), variance)
        pull = (np.outer(weights, weights * variance) - model.Ki) / 2
        by_noise = pull.diagonal() / variance
        pull *= model.C
        by_lengthscale = self._by_lengthscale(values[:-1], pull)
        gradient = np.append(
            by_lengthscale, [pull.sum(), by_noise @ noise, by_noise.sum() * jitter]
        )
        return Evaluation(value, gradient, factor)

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
