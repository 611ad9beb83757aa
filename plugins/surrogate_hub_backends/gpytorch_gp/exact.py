"""The likelihood and the predictions of GPyTorch's ExactGP."""

from typing import Any

import numpy as np
import torch
from gpytorch.distributions import MultivariateNormal
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from linear_operator.operators import CholLinearOperator

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings, mean_basis
from surrogate_hub.gp import Cholesky, solve
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.gpytorch_gp.kernels import LinkedKernel, on_log_scale
from surrogate_hub_backends.gpytorch_gp.models import ExactModel, ModelPredictor
from surrogate_hub_backends.gpytorch_gp.session import exactly, to_array, to_tensor
from surrogate_hub_backends.library_gp.interface import Evaluation, ExactPredictor


def noise_model(noise: FloatArray, device: torch.device) -> Any:
    """Return GPyTorch's usual likelihood if the rows are alike, or else the one for known noise."""
    if np.ptp(noise) > 0:
        return FixedNoiseGaussianLikelihood(to_tensor(noise, device))
    likelihood = GaussianLikelihood(noise_constraint=on_log_scale()).to(device, torch.float64)
    likelihood.noise_covar.raw_noise.data = to_tensor(noise[:1], device).log()
    return likelihood


def _log_likelihood(
    marginal: Any, y: FloatArray, basis: FloatArray
) -> tuple[Any, Cholesky, FloatArray]:
    """Return log p(y) under the covariance of `marginal`, with the factor and the GLS mean."""
    lower = marginal.lazy_covariance_matrix.cholesky()
    factor = Cholesky.of_factor(to_array(lower.to_dense()))
    mean = solve(factor, y, basis).mean
    # The likelihood is flat in the likeliest mean, so no gradient need pass through it.
    residuals = to_tensor(y - basis @ mean, lower.device)
    centred = MultivariateNormal(torch.zeros_like(residuals), CholLinearOperator(lower))
    return centred.log_prob(residuals), factor, mean


class GPyTorchObjective:
    def __init__(
        self, kernel: Kernel, settings: Settings, basis: FloatArray, device: torch.device
    ) -> None:
        self._settings, self._basis, self._device = settings, basis, device
        with exactly():
            self._kernel = LinkedKernel(kernel, device)
            self._x, y = to_tensor(settings.x, device), to_tensor(settings.y, device)
            self._relative = to_tensor(settings.relative_noise, device)
            likelihood = FixedNoiseGaussianLikelihood(self._relative)
            self._model = ExactModel(self._x, y, likelihood, y[:0], self._kernel.module)

    def __call__(self, values: FloatArray, noise_variance: float, jitter: float) -> Evaluation:
        with exactly(gradients=True):
            self._kernel.assign(values)
            levels = to_tensor([noise_variance, jitter], self._device).requires_grad_()
            noise = levels[0] * self._relative + levels[1]
            marginal = self._model.likelihood(self._model(self._x), noise=noise)
            value, factor, _ = _log_likelihood(marginal, self._settings.y, self._basis)
            value.backward()
        gradient = np.append(
            self._kernel.gradient(), to_array(levels.grad) * [noise_variance, jitter]
        )
        return Evaluation(value.item(), gradient, factor)


class GPyTorchPredictor(ModelPredictor, ExactPredictor):
    def __init__(
        self,
        kernel: Kernel,
        settings: Settings,
        noise: FloatArray,
        terms: int,
        device: torch.device,
    ) -> None:
        basis = mean_basis(settings.x, terms)
        with exactly():
            linked = LinkedKernel(kernel, device)
            linked.assign(kernel.values())
            x, y = to_tensor(settings.x, device), to_tensor(settings.y, device)
            model = ExactModel(x, y, noise_model(noise, device), y[:0], linked.module)
            marginal = model.likelihood(model(x))
            value, self.factor, mean = _log_likelihood(marginal, settings.y, basis)
            model.mean_module.coefficients.data = to_tensor(mean, device)
        super().__init__(model)
        self._log_likelihood = float(value)
        # Fills the caches now: a user's call of the native model would fill them inexactly.
        self.predict(settings.x[:1])

    def log_likelihood(self) -> float:
        return self._log_likelihood
