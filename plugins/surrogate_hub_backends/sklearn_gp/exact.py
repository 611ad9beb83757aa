"""The likelihood and the predictions of a GaussianProcessRegressor."""

from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.kernels import Kernel, Parameter
from surrogate_hub_backends.library_gp.interface import (
    Evaluation,
    ExactPredictor,
    cholesky_solver,
    solver_of,
)
from surrogate_hub_backends.library_gp.quiet import silenced
from surrogate_hub_backends.library_gp.trend import Trend, prior_mean
from surrogate_hub_backends.sklearn_gp.kernels import TrainingNoise, theta_slots, translate

_MODULES = r"sklearn\.gaussian_process"


class SklearnObjective:
    def __init__(self, kernel: Kernel, settings: Settings, trend: Trend) -> None:
        self._kernel, self._settings, self._trend = kernel, settings, trend
        count = len(kernel.slots)
        self._slots = np.append(theta_slots(kernel, settings.x.shape[1]), [count, count + 1])

    def __call__(self, values: FloatArray, level: float, jitter: float) -> Evaluation:
        x, y = self._settings.x, self._settings.y
        noise = TrainingNoise(self._settings.relative_noise, np.array([level, jitter]))
        # A custom kernel has no derivative by a parameter that is marked as fixed.
        slots = zip(self._kernel.slots, values, strict=True)
        parameters = [Parameter(value, fixed=slot.parameter.fixed) for slot, value in slots]
        kernel = translate(self._kernel.with_parameters(parameters), x.shape[1]) + noise
        with silenced(_MODULES):
            solve = solver_of(kernel(x))  # scikit-learn has no mean, so y must come without it.
            # These are all that the likelihood reads; `fit` would factorise twice more.
            regressor = GaussianProcessRegressor(alpha=0.0)
            regressor.kernel_, regressor.X_train_ = kernel, x
            regressor.y_train_ = self._trend.removed_from(y, solve)
            theta = np.log(np.append(values, noise.levels))[self._slots]
            value, by_theta = regressor.log_marginal_likelihood(theta, True, clone_kernel=False)
        return Evaluation(float(value), by_theta[np.argsort(self._slots)], solve)


class SklearnPredictor(ExactPredictor):
    chunk_rows = 1024

    def __init__(self, kernel: Kernel, settings: Settings, noise: FloatArray, terms: int) -> None:
        x, y = settings.x, settings.y
        own, self.mean = translate(kernel, x.shape[1]), np.empty(0)
        with silenced(_MODULES):
            if terms:
                self.mean = Trend.at(x, terms).coefficients(y, solver_of(own(x), noise))
            self._regressor = GaussianProcessRegressor(own, alpha=noise, optimizer=None)
            self._regressor.fit(x, y - prior_mean(x, self.mean))
        self.solve = cholesky_solver(self._regressor.L_)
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
