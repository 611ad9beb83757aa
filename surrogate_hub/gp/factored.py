"""What follows from the Cholesky factor of an exact GP, whoever computes it."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Hyperparameters, Moments, NoiseField, Settings, State, mean_basis
from surrogate_hub.contract.means import describe_basis
from surrogate_hub.export.graph import Factored
from surrogate_hub.export.tracing import pinned
from surrogate_hub.gp.cholesky import Cholesky
from surrogate_hub.gp.data import TrainingData, exact_state
from surrogate_hub.gp.system import relative_nugget, solve, with_jitter
from surrogate_hub.kernels import Covariance, Kernel
from surrogate_hub.memory import require_memory
from surrogate_hub.threads import serial_blas


def require_exact_memory(settings: int, matrices: float) -> None:
    require_memory(
        matrices * 8 * settings**2,
        f"An exact GP on {settings:,} distinct settings",
        "Use the backend 'vecchia' or 'auto', or fewer rows (--rows N on the command line).",
    )


class FactoredPosterior(ABC):
    """An exact GP, all but its predictions. A subclass factorises, and sets `_mean`."""

    _mean: FloatArray
    _counts_mean_error = False  # Whether variances include that of the mean's coefficients.

    def __init__(
        self,
        runs: TrainingData,
        kernel: Covariance,
        noise_variance: float | None,
        field: NoiseField | None,
        settings: Settings,
    ) -> None:
        self._runs, self._field, self._settings = runs, field, settings
        self._noise_variance = noise_variance if runs.noise_variance is None else None
        self._kernel, self._values = kernel.remembering(settings.x), kernel.values()
        self._prior = self._kernel.diagonal(self._values, settings.x)
        self._nugget = relative_nugget(len(settings)) * self._prior
        self._factor = with_jitter(self._factorise)

    @abstractmethod
    def _factorise(self, jitter: float) -> Cholesky:
        """Return the factor of kernel + `_set_noise`, with at least `jitter` nuggets of noise."""

    @abstractmethod
    def _on(self, runs: TrainingData) -> Self:
        """Return the same GP on these runs, of which its own are the first."""

    @property
    def _noise_multiplier(self) -> float:
        return 1.0 if self._noise_variance is None else self._noise_variance

    def _set_noise(self, jitter: float = 0.0) -> FloatArray:
        """Settle and return the noise variance of each setting's average."""
        stated = self._noise_multiplier * self._settings.relative_noise
        self._noise: FloatArray = np.maximum(stated, max(jitter, 0.5) * self._nugget)
        return self._noise

    def _noise_at(self, x: FloatArray) -> FloatArray:
        return self._runs.noise_at(x, self._noise_multiplier, self._field)

    def _replicates_log_likelihood(self) -> float:
        variance = self._noise_multiplier or float(self._nugget.mean())
        return self._settings.scatter_log_likelihood(variance)

    def _describe_cross(self, x: FloatArray) -> Any:
        return self._kernel.describe(pinned(x), self._settings.x)

    def describe(self, x: FloatArray) -> Moments:
        cross, at = self._describe_cross(x), pinned(x)
        with serial_blas():
            form: Any = self._factor.describe_form(cross)
        at.graph.forms[form.step] = Factored(cross.step, at.step, self._settings.x, self._noise)
        latent = self._kernel.describe_diagonal(at) - form
        noise = self._noise_at(x) if self._field is None else np.exp(self._field.describe(x))
        return Moments(self.describe_mean(x), np.maximum(latent, 0), noise)

    def describe_mean(self, x: FloatArray) -> FloatArray:
        settings, terms = self._settings, len(self._mean)
        weights = solve(self._factor, settings.y, mean_basis(settings.x, terms), self._mean).weights
        return self._describe_cross(x) @ weights + describe_basis(x, self._mean)

    def hyperparameters(self) -> Hyperparameters:
        assert isinstance(self._kernel, Kernel)
        return Hyperparameters(self._kernel, self._mean.copy(), self._noise_variance)

    def state(self) -> State:
        return exact_state(self._runs, self.hyperparameters(), self._field)

    def condition(
        self, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None = None
    ) -> Self:
        return self._on(self._runs.extended(x, y, noise_variance, self._field))

    def leave_one_out(self) -> Moments:
        """mean_i = y_i - (P y)_i / P_ii and variance_i = 1 / (K^-1)_ii (Dubrule, 1983).

        P is K^-1 with the mean projected out, so the mean is estimated again without each setting.
        """
        settings, factor = self._settings, self._factor
        with serial_blas():
            precision = factor.inverse_diagonal()
            solution = solve(factor, settings.y, mean_basis(settings.x, len(self._mean)))
            through_mean = factor.backward(solution.mean_directions.copy())
        # A setting that alone determines a coefficient has nothing left to be predicted from.
        remaining = np.maximum(precision - np.vecdot(through_mean, through_mean), 1e-9 * precision)
        mean = settings.y - solution.weights / remaining
        variance = 1 / (remaining if self._counts_mean_error else precision)
        latent = np.maximum(variance - self._noise, 0)
        noise = self._runs.noise_variance
        noise = np.full(len(self._runs.y), self._noise_variance) if noise is None else noise.copy()
        return Moments(mean[settings.group], latent[settings.group], noise)
