"""The contract's posterior around a library's fitted model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import Hyperparameters, Moments, State
from surrogate_hub.contract.field import NoiseField
from surrogate_hub.gp.data import TrainingData, exact_state
from surrogate_hub.gp.posterior import require_exact_memory
from surrogate_hub.gp.system import invalid_kernel, relative_nugget
from surrogate_hub.kernels import Kernel
from surrogate_hub.memory import require_memory
from surrogate_hub_backends.library_gp.interface import ExactPredictor, Predictor
from surrogate_hub_backends.library_gp.trend import Trend

if TYPE_CHECKING:
    from surrogate_hub_backends.library_gp.backend import LibraryGP


class LibraryPosterior(ABC):
    _predictor: Predictor

    @property
    def native(self) -> Any:
        return self._predictor.native

    @abstractmethod
    def _noise_at(self, x: FloatArray) -> FloatArray: ...

    def predict(self, x: FloatArray) -> Moments:
        mean, latent = self._in_chunks(self._predictor.predict, x, (len(x),))
        return Moments(mean, np.maximum(latent, 0), self._noise_at(x))

    def covariance(self, x: FloatArray) -> FloatArray:
        covariance = self._predictor.covariance(x)
        return (covariance + covariance.T) / 2

    def gradients(self, x: FloatArray) -> Moments:
        mean, latent = self._in_chunks(self._predictor.gradients, x, x.shape)
        return Moments(mean, latent, np.zeros(x.shape))

    def _in_chunks(
        self,
        work: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
        x: FloatArray,
        shape: tuple[int, ...],
    ) -> FloatArray:
        results = np.empty((2, *shape))
        for rows in spans(0, len(x), self._predictor.chunk_rows):
            results[0, rows], results[1, rows] = work(x[rows])
        return results


class ExactLibraryPosterior(LibraryPosterior):
    _predictor: ExactPredictor

    def __init__(
        self,
        library: "LibraryGP",
        runs: TrainingData,
        kernel: Kernel,
        level: float | None,
        terms: int,
        field: NoiseField | None = None,
    ) -> None:
        """Have the library solve, with more noise than stated only if it cannot otherwise.

        Args:
            kernel: Bound, with its values.
            level: The noise variance; None if the runs bring their own.
            terms: How many coefficients the prior mean has.
            field: The noise of new runs, if it varies.
        """
        self._library, self._kernel, self._terms, self._field = library, kernel, terms, field
        self._runs, self._level, self._settings = runs, level, runs.settings()
        require_exact_memory(len(self._settings), 4)
        prior = kernel.diagonal(kernel.values(), self._settings.x)
        # This is the `numpy` backend's floor, so that a saved model solves the same system.
        self._floor = relative_nugget(len(prior)) * prior
        for raised in (1e0, 1e1, 1e2, 1e3, 1e5, None):
            stated = self._settings.relative_noise * (1.0 if self._level is None else self._level)
            self._noise: FloatArray = np.maximum(stated, self._floor / 2)
            try:
                self._predictor = self._solved()
                return
            except np.linalg.LinAlgError:
                if raised is not None:
                    self._raise_noise(raised * library.relative_nugget(len(prior)) * prior.mean())
        raise invalid_kernel()

    def _solved(self) -> ExactPredictor:
        rows = self._runs, self._settings, self._noise
        return self._library.predictor(self._kernel, *rows, self._terms)

    def _raise_noise(self, least: float) -> None:
        if self._runs.noise_variance is None:
            self._level = max(self._level or 0.0, float(least))
        else:
            noise = np.maximum(self._runs.noise_variance, least)
            self._runs = self._runs._replace(noise_variance=noise)
            self._settings = self._runs.settings()

    def __reduce__(self) -> tuple[Any, ...]:
        # A library's caches and device arrays do not all pickle, and solving again is exact.
        given = self._runs, self._kernel, self._level, self._terms, self._field
        return type(self), (self._library, *given)

    def _noise_at(self, x: FloatArray) -> FloatArray:
        return self._runs.noise_at(x, self._level or 0.0, self._field)

    def hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(self._kernel, self._predictor.mean.copy(), self._level)

    def state(self) -> State:
        return exact_state(self._runs, self.hyperparameters(), self._field)

    def log_likelihood(self) -> float:
        level = 1.0 if self._level is None else self._level or float(self._floor.mean())
        return self._predictor.log_likelihood() + self._settings.scatter_log_likelihood(level)

    def leave_one_out(self) -> Moments:
        """Dubrule (1983): the mean's coefficients are estimated again without each setting."""
        settings, solve = self._settings, self._predictor.solve
        require_memory(24 * len(settings) ** 2, "Leave-one-out", "Use folds.")
        trend = Trend.at(settings.x, self._terms)
        precision, solved = solve(np.eye(len(settings))).diagonal(), solve(trend.basis)
        through_mean = np.vecdot(solved, np.linalg.solve(trend.basis.T @ solved, solved.T).T)
        # A setting that alone determines a coefficient has nothing left to be predicted from.
        remaining = np.maximum(precision - through_mean, 1e-9 * precision)
        mean = settings.y - solve(trend.removed_from(settings.y, solve)) / remaining
        latent = np.maximum(1 / precision - self._noise, 0)
        noise = self._runs.noise_variance
        noise = np.full(len(settings.group), self._level) if noise is None else noise.copy()
        return Moments(mean[settings.group], latent[settings.group], noise)

    def condition(
        self, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None = None
    ) -> "ExactLibraryPosterior":
        runs = self._runs.extended(x, y, noise_variance, self._field)
        return type(self)(self._library, runs, self._kernel, self._level, self._terms, self._field)
