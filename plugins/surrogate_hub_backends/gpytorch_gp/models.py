"""The GPyTorch models, and predictions from any of them."""

from typing import Any

import gpytorch
import torch
from gpytorch.distributions import MultivariateNormal
from gpytorch.variational import CholeskyVariationalDistribution, VariationalStrategy

from surrogate_hub.arrays import FloatArray
from surrogate_hub_backends.gpytorch_gp.session import exactly, to_array, to_tensor
from surrogate_hub_backends.library_gp.interface import Predictor


class BasisMean(gpytorch.means.Mean):
    """Zero, an intercept, or that and a slope per input. LinearMean would draw random numbers."""

    def __init__(self, coefficients: torch.Tensor) -> None:
        super().__init__()
        self.coefficients = torch.nn.Parameter(coefficients)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        intercept, slopes = self.coefficients[:1], self.coefficients[1:]
        return intercept.sum() + x[..., : len(slopes)] @ slopes


class ExactModel(gpytorch.models.ExactGP):
    def __init__(self, x: Any, y: Any, likelihood: Any, mean: Any, kernel: Any) -> None:
        super().__init__(x, y, likelihood)
        self.mean_module, self.covar_module = BasisMean(mean), kernel

    def forward(self, x: torch.Tensor) -> Any:
        return MultivariateNormal(self.mean_module(x), self.covar_module(x))


class VariationalModel(gpytorch.models.ApproximateGP):
    def __init__(self, sites: Any, belief: Any, jitter: float, mean: Any, kernel: Any) -> None:
        """Take the whitened q(u) as its mean and its covariance's Cholesky factor."""
        distribution = CholeskyVariationalDistribution(len(sites))
        distribution.variational_mean.data, distribution.chol_variational_covar.data = belief
        super().__init__(VariationalStrategy(self, sites, distribution, jitter_val=jitter))
        # Otherwise the first call replaces q(u) with a draw from the global generator.
        self.variational_strategy.variational_params_initialized.fill_(1)
        self.mean_module, self.covar_module = BasisMean(mean), kernel
        self.to(sites.device)

    def forward(self, x: torch.Tensor) -> Any:
        return MultivariateNormal(self.mean_module(x), self.covar_module(x))


class ModelPredictor(Predictor):
    def __init__(self, model: Any) -> None:
        self._model = model.eval().requires_grad_(False)
        self._device = model.mean_module.coefficients.device
        self.mean = to_array(model.mean_module.coefficients).copy()

    @property
    def native(self) -> Any:
        return self._model

    def _moments(self, x: torch.Tensor) -> tuple[Any, Any]:
        latent = self._model(x)
        return latent.mean, latent.lazy_covariance_matrix.diagonal(dim1=-1, dim2=-2)

    def predict(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        with exactly():
            mean, variance = self._moments(to_tensor(x, self._device))
        return to_array(mean), to_array(variance)

    def covariance(self, x: FloatArray) -> FloatArray:
        with exactly():
            return to_array(self._model(to_tensor(x, self._device)).covariance_matrix)

    def gradients(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        with exactly(gradients=True):
            points = to_tensor(x, self._device).requires_grad_()
            # Each prediction depends on its own row alone, so one pass serves them all.
            mean, variance = (
                torch.autograd.grad(part.sum(), points, retain_graph=True)[0]
                for part in self._moments(points)
            )
        return to_array(mean), to_array(variance)
