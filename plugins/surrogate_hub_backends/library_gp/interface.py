"""What an adapter asks of its library. K is the kernel's matrix plus the noise."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import cho_solve, cholesky

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import BackendError

# Maps (n,) or (n, k) columns to K^-1 times them.
Solver: TypeAlias = Callable[[FloatArray], FloatArray]


def cholesky_solver(lower: FloatArray) -> Solver:
    """Return the solver of a library's Cholesky factor. Some mark a failure only with NaN."""
    if not np.isfinite(lower.diagonal()).all():
        raise np.linalg.LinAlgError("The covariance matrix is not positive definite.")
    factor = (lower, True) if lower.flags.f_contiguous else (lower.T, False)  # Spares a copy.
    return partial(cho_solve, factor, check_finite=False)


def solver_of(covariance: FloatArray, noise: FloatArray | float = 0.0) -> Solver:
    """Factorise a library's matrix plus noise, in place, where the library keeps no factor."""
    covariance.flat[:: len(covariance) + 1] += noise
    return cholesky_solver(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))


class Evaluation(NamedTuple):
    """The log likelihood of the settings' averages, under the likeliest mean.

    Attributes:
        gradient: By the logarithms of the kernel's values, the noise level and the jitter.
    """

    log_likelihood: float
    gradient: FloatArray
    solve: Solver


# Takes the kernel's values, the noise level and the jitter. Raises LinAlgError if K is singular.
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

    solve: Solver

    @abstractmethod
    def log_likelihood(self) -> float:
        """Return that of the settings' averages."""
