"""The likelihood and the posterior of GPJax's conjugate model.

Compiling takes longer than fitting a small table. So small tables are padded to a few sizes,
with rows so noisy that they change nothing but a known constant in the likelihood.
"""

from functools import cached_property, partial
from typing import Any

import gpjax
import jax
import jax.numpy as jnp
import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings, mean_basis
from surrogate_hub.gp import Cholesky, solve
from surrogate_hub.gp.system import least_squares
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.gpjax_gp.kernels import prior, structure_of
from surrogate_hub_backends.gpjax_gp.predictor import PosteriorPredictor
from surrogate_hub_backends.gpjax_gp.session import compiled, in_float64, padded, power_of_two
from surrogate_hub_backends.library_gp.interface import Evaluation, ExactPredictor

_PADDED_UP_TO = 512
_PADDING_NOISE = 1e100
_PADDING_LOG_DENSITY = -np.log(2 * np.pi * _PADDING_NOISE) / 2


def _padded_size(rows: int) -> int:
    return power_of_two(rows) if rows <= _PADDED_UP_TO else rows


def _unpadded(factor: Any, rows: int) -> Cholesky:
    return Cholesky.of_factor(np.ascontiguousarray(np.asarray(factor)[:rows, :rows]))


def _posterior(structure: Kernel, values: Any, mean: Any, x: Any, y: Any, noise: Any) -> Any:
    model = prior(structure, values, mean) * gpjax.likelihoods.Gaussian(jnp.sqrt(noise))
    return model.condition(gpjax.Dataset(x, y[:, None]))


@partial(jax.value_and_grad, argnums=(1, 2), has_aux=True)
def _evaluate(structure: Kernel, values: Any, noise: Any, x: Any, y: Any, basis: Any) -> Any:
    posterior = _posterior(structure, values, jnp.zeros(0), x, y, noise)
    value, factor = posterior.log_marginal_likelihood, posterior.cholesky_factor
    if basis.shape[1]:  # Add what the likeliest mean gains over a zero mean.
        white = jax.scipy.linalg.solve_triangular(factor, basis, lower=True)
        pull = basis.T @ posterior.representer_weights[:, 0]
        shift = jax.lax.stop_gradient(jnp.linalg.solve(white.T @ white, pull))
        value += shift @ pull - jnp.sum((white @ shift) ** 2) / 2
    return value, factor


class GPJaxObjective:
    def __init__(self, kernel: Kernel, settings: Settings, basis: FloatArray, device: Any) -> None:
        self._structure, self._device = structure_of(kernel), device
        self._relative, self._size = settings.relative_noise, _padded_size(len(settings))
        mean, directions = least_squares(basis, settings.y)  # These have full rank.
        y, basis = (padded(a, self._size, 0.0) for a in (settings.y - basis @ mean, directions))
        with in_float64(device):
            self._data = jax.device_put((padded(settings.x, self._size), y, basis))

    def __call__(self, values: FloatArray, noise_variance: float, jitter: float) -> Evaluation:
        n = len(self._relative)
        noise = padded(noise_variance * self._relative + jitter, self._size, _PADDING_NOISE)
        with in_float64(self._device):
            evaluate = compiled(_evaluate, self._size, (0,))
            (value, factor), gradients = evaluate(self._structure, values, noise, *self._data)
        by_values, by_noise = np.asarray(gradients[0]), np.asarray(gradients[1])[:n]
        by_levels = [noise_variance * (by_noise @ self._relative), jitter * by_noise.sum()]
        value = float(value) - (self._size - n) * _PADDING_LOG_DENSITY
        return Evaluation(value, np.append(values * by_values, by_levels), _unpadded(factor, n))


class GPJaxPredictor(PosteriorPredictor, ExactPredictor):
    def __init__(
        self, kernel: Kernel, settings: Settings, noise: FloatArray, terms: int, device: Any
    ) -> None:
        self._kernel, self._settings, self._noise, self._device = kernel, settings, noise, device
        size, mean = _padded_size(len(settings)), np.zeros(terms)
        posterior = self._conditioned(mean, size)
        self.factor = _unpadded(posterior.cholesky_factor, len(settings))
        if terms:
            mean = solve(self.factor, settings.y, mean_basis(settings.x, terms)).mean
            posterior = self._conditioned(mean, size)
        super().__init__(posterior, mean, size, device)

    def _conditioned(self, mean: FloatArray, size: int) -> Any:
        x, y = padded(self._settings.x, size), padded(self._settings.y, size)
        noise, kernel = padded(self._noise, size, _PADDING_NOISE), self._kernel
        with in_float64(self._device):
            condition = compiled(_posterior, size, (0,))
            return condition(structure_of(kernel), kernel.values(), mean, x, y, noise)

    @cached_property
    def native(self) -> Any:
        """The posterior without any padding."""
        return self._conditioned(self.mean, len(self._settings))

    def log_likelihood(self) -> float:
        padding = (self._rows - len(self._settings)) * _PADDING_LOG_DENSITY
        return float(np.asarray(self._posterior.log_marginal_likelihood) - padding)
