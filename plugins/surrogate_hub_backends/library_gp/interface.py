"""What an adapter asks of its library. K is the kernel's matrix plus the noise."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

from scipy.linalg import cholesky

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.errors import BackendError
from surrogate_hub.gp import Cholesky, TrainingData, relative_nugget
from surrogate_hub.kernels import Kernel


def factor_of(covariance: FloatArray, noise: FloatArray | float = 0.0) -> Cholesky:
    """Factorise a library's matrix plus noise, in place, where the library keeps no factor."""
    covariance.flat[:: len(covariance) + 1] += noise
    upper = cholesky(covariance.T, overwrite_a=True, check_finite=False)
    return Cholesky.of_factor(upper.T)


class Evaluation(NamedTuple):
    """The log likelihood of the settings' averages, under the likeliest mean.

    Attributes:
        gradient: By the logarithms of the kernel's values, the noise variance and the jitter.
    """

    log_likelihood: float
    gradient: FloatArray
    factor: Cholesky


# Takes the kernel's values, the noise variance and the jitter. Raises LinAlgError if K is singular.
Objective: TypeAlias = Callable[[FloatArray, float, float], Evaluation]


class Predictor(ABC):
    """A library's fitted model of the latent function.

    Attributes:
        mean: The coefficients of the prior mean.
    """

    mean: FloatArray
    # GPyTorch and hetGPy form an (m, m) matrix even for variances.
    chunk_rows = 512

    @property
    @abstractmethod
    def native(self) -> Any: ...

    @abstractmethod
    def predict(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the latent variance at up to `chunk_rows` rows."""

    @abstractmethod
    def covariance(self, x: FloatArray) -> FloatArray: ...

    def gradients(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (m, d) derivatives of what `predict` gives."""
        raise BackendError("This backend's library does not offer gradients.")


class ExactPredictor(Predictor):
    """An exact GP. Making one raises LinAlgError if K is singular."""

    factor: Cholesky

    @abstractmethod
    def log_likelihood(self) -> float:
        """Return that of the settings' averages."""


class Library(ABC):
    """An adapter's exact GP. `basis` is the prior mean's, at the settings."""

    NAME: ClassVar[str]

    @abstractmethod
    def objective(self, kernel: Kernel, settings: Settings, basis: FloatArray) -> Objective:
        """Return the library's likelihood, for a bound kernel whose values are yet to come."""

    @abstractmethod
    def predictor(
        self, kernel: Kernel, runs: TrainingData, settings: Settings, noise: FloatArray, terms: int
    ) -> ExactPredictor:
        """Return the library's GP, given the noise of each average and the mean's term count."""

    @abstractmethod
    def matrices(self, kernel: Kernel) -> float:
        """Return about how many (n, n) matrices one evaluation of the objective holds."""

    def relative_nugget(self, settings: int) -> float:
        """Return the least noise, over the prior variance, that the library solves reliably."""
        return relative_nugget(settings)
