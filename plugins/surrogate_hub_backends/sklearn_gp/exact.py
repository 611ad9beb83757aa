"""The likelihood and the predictions of a GaussianProcessRegressor."""

from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings, mean_basis
from surrogate_hub.contract.means import prior_mean
from surrogate_hub.gp import Cholesky, solve
from surrogate_hub.kernels import Kernel, Parameter
from surrogate_hub_backends.library_gp.interface import Evaluation, ExactPredictor, factor_of
from surrogate_hub_backends.library_gp.quiet import silenced
from surrogate_hub_backends.sklearn_gp.kernels import TrainingNoise, theta_slots, translate

_MODULES = r"sklearn\.gaussian_process"


class SklearnObjective:
    def __init__(self, kernel: Kernel, settings: Settings, basis: FloatArray) -> None:
        self._kernel, self._settings, self._basis = kernel, settings, basis
        count = len(kernel.slots)
        self._slots = np.append(theta_slots(kernel, settings.x.shape[1]), [count, count + 1])

    def __call__(self, values: FloatArray, noise_variance: float, jitter: float) -> Evaluation:
        x, y = self._settings.x, self._settings.y
        noise = TrainingNoise(self._settings.relative_noise, np.array([noise_variance, jitter]))
        # A custom kernel has no derivative by a parameter that is marked as fixed.
        slots = zip(self._kernel.slots, values, strict=True)
        parameters = [Parameter(value, fixed=slot.parameter.fixed) for slot, value in slots]
        kernel = translate(self._kernel.with_parameters(parameters), x.shape[1]) + noise
        with silenced(_MODULES):
            factor = factor_of(kernel(x))  # scikit-learn has no mean, so y must come without it.
            # These are all that the likelihood reads; `fit` would factorise twice more.
            regressor = GaussianProcessRegressor(alpha=0.0)
            regressor.kernel_, regressor.X_train_ = kernel, x
            regressor.y_train_ = y - self._basis @ solve(factor, y, self._basis).mean
            theta = np.log(np.append(values, noise.levels))[self._slots]
            value, by_theta = regressor.log_marginal_likelihood(theta, True, clone_kernel=False)
        return Evaluation(float(value), by_theta[np.argsort(self._slots)], factor)


class SklearnPredictor(ExactPredictor):
    chunk_rows = 1024

    def __init__(self, kernel: Kernel, settings: Settings, noise: FloatArray, terms: int) -> None:
        x, y = settings.x, settings.y
        own, self.mean = translate(kernel, x.shape[1]), np.empty(0)
        with silenced(_MODULES):
            if terms:
                self.mean = solve(factor_of(own(x), noise), y, mean_basis(x, terms)).mean
            self._regressor = GaussianProcessRegressor(own, alpha=noise, optimizer=None)
            self._regressor.fit(x, y - prior_mean(x, self.mean))
        self.factor = Cholesky.of_factor(self._regressor.L_)
        if not np.isfinite(self.log_likelihood()):
            raise np.linalg.LinAlgError("The likelihood is not finite.")

    @property
    def native(self) -> Any:
        return self._regressor

    def log_likelihood(self) -> float:
        return float(self._regressor.log_marginal_likelihood_value_)

    def predict(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        with silenced(_MODULES):  # It warns of a variance that rounds to below zero.
            mean, std = self._regressor.predict(x, return_std=True)
        return mean + prior_mean(x, self.mean), std**2

    def covariance(self, x: FloatArray) -> FloatArray:
        with silenced(_MODULES):
            return self._regressor.predict(x, return_cov=True)[1]
