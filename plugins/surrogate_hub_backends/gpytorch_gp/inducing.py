"""GPyTorch's collapsed (SGPR) and variational (SVGP) inducing-point models."""

from typing import Any

import gpytorch
import numpy as np
import torch
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood
from linear_operator import to_dense

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.gpytorch_gp.kernels import LinkedKernel
from surrogate_hub_backends.gpytorch_gp.models import ExactModel, ModelPredictor, VariationalModel
from surrogate_hub_backends.gpytorch_gp.session import exactly, to_array, to_tensor
from surrogate_hub_backends.library_gp.inducing_model import (
    Batch,
    Sparse,
    SparseEngine,
    VariationalDistribution,
)
from surrogate_hub_backends.library_gp.interface import Predictor


class _JitteredInducingKernel(gpytorch.kernels.InducingPointKernel):
    """Always has the variational model's jitter; GPyTorch's adds some only after a failure."""

    jitter = 0.0

    @property
    def _inducing_mat(self) -> Any:
        return to_dense(self.base_kernel(self.inducing_points).add_jitter(self.jitter))


class GPyTorchSparse(SparseEngine):
    def __init__(self, kernel: Kernel, jitter: float, device: torch.device) -> None:
        self._description, self._jitter, self._device = kernel, jitter, device

    def _tensor(self, array: Any) -> torch.Tensor:
        return to_tensor(array, self._device)

    def _kernel(self, model: Sparse) -> LinkedKernel:
        kernel = LinkedKernel(self._description, self._device)
        kernel.assign(model.values)
        return kernel

    def _likelihood(self, model: Sparse, rows: Batch) -> tuple[Any, torch.Tensor]:
        log_level = self._tensor(np.log(model.values[-1:])).requires_grad_()
        noise = log_level.exp() * self._tensor(rows.relative_noise)
        return FixedNoiseGaussianLikelihood(noise), log_level

    def _variational(
        self, model: Sparse, q_u: VariationalDistribution, kernel: LinkedKernel
    ) -> Any:
        q = tuple(map(self._tensor, q_u.mean_and_root()))
        sites, mean = self._tensor(model.sites), self._tensor(model.mean)
        return VariationalModel(sites, q, self._jitter, mean, kernel.module)

    def collapsed_bound(self, model: Sparse, rows: Batch) -> tuple[float, Sparse]:
        # Its solves of low rank plus a diagonal are exact, and are chosen by this setting.
        with exactly(gradients=True), gpytorch.settings.fast_computations(False, True, False):
            kernel, (likelihood, log_level) = self._kernel(model), self._likelihood(model, rows)
            low_rank = _JitteredInducingKernel(kernel.module, self._tensor(model.sites), likelihood)
            low_rank.jitter = self._jitter
            x, y = self._tensor(rows.x), self._tensor(rows.y)
            gp = ExactModel(x, y, likelihood, self._tensor(model.mean), low_rank)
            bound = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, gp)(gp(x), y) * len(y)
            return bound.item(), _gradient(bound, kernel, log_level, gp, low_rank.inducing_points)

    def batch_gradient(
        self, model: Sparse, q_u: VariationalDistribution, batch: Batch, total: int
    ) -> Sparse:
        with exactly(gradients=True):
            kernel, (likelihood, log_level) = self._kernel(model), self._likelihood(model, batch)
            gp = self._variational(model, q_u, kernel)
            objective = gpytorch.mlls.VariationalELBO(likelihood, gp, num_data=total)
            bound = objective(gp(self._tensor(batch.x)), self._tensor(batch.y)) * total
            return _gradient(bound, kernel, log_level, gp, gp.variational_strategy.inducing_points)

    def features(self, model: Sparse, x: FloatArray) -> FloatArray:
        with exactly():
            kernel, sites = self._kernel(model).module, self._tensor(model.sites)
            factor = kernel(sites).add_jitter(self._jitter).cholesky()
            return to_array(factor.solve(to_dense(kernel(sites, self._tensor(x))))).T

    def predictor(self, model: Sparse, q_u: VariationalDistribution) -> Predictor:
        with exactly():
            predictor = ModelPredictor(self._variational(model, q_u, self._kernel(model)))
        predictor.predict(model.sites[:1])  # Fills the caches under our settings.
        return predictor


def _gradient(bound: Any, kernel: LinkedKernel, log_level: Any, gp: Any, sites: Any) -> Sparse:
    if not bound.isfinite():
        raise np.linalg.LinAlgError("The bound is not finite.")
    bound.backward()
    by_values = np.append(kernel.gradient(), to_array(log_level.grad))
    return Sparse(by_values, to_array(gp.mean_module.coefficients.grad), to_array(sites.grad))
