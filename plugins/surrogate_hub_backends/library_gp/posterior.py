"""The contract's posterior around a library's fitted model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import Moments, NoiseField
from surrogate_hub.gp import Cholesky, TrainingData
from surrogate_hub.gp.factored import FactoredPosterior, require_exact_memory
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.library_gp.interface import ExactPredictor, Library, Predictor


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


class ExactLibraryPosterior(FactoredPosterior, LibraryPosterior):
    """Takes ExactPosterior's arguments, and has the library solve and predict."""

    _predictor: ExactPredictor
    _kernel: Kernel

    def __init__(
        self,
        library: Library,
        runs: TrainingData,
        kernel: Kernel,
        noise_variance: float | None,
        terms: int,
        field: NoiseField | None = None,
    ) -> None:
        self._library, self._terms, settings = library, terms, runs.settings()
        require_exact_memory(len(settings), 4)
        super().__init__(runs, kernel, noise_variance, field, settings)

    def _factorise(self, jitter: float) -> Cholesky:
        if jitter:  # It becomes the stated noise, so that a saved model solves the same system.
            nugget = self._library.relative_nugget(len(self._settings)) * self._prior.mean()
            self._raise_noise(float(jitter * nugget))
        rows = self._runs, self._settings, self._set_noise()
        self._predictor = self._library.predictor(self._kernel, *rows, self._terms)
        self._mean = self._predictor.mean
        return self._predictor.factor

    def _raise_noise(self, least: float) -> None:
        if self._runs.noise_variance is None:
            self._noise_variance = max(self._noise_variance or 0.0, least)
        else:
            noise = np.maximum(self._runs.noise_variance, least)
            self._runs = self._runs._replace(noise_variance=noise)
            self._settings = self._runs.settings()

    def _arguments(self, runs: TrainingData) -> tuple[Any, ...]:
        return self._library, runs, self._kernel, self._noise_variance, self._terms, self._field

    def _on(self, runs: TrainingData) -> Self:
        return type(self)(*self._arguments(runs))

    def __reduce__(self) -> tuple[Any, ...]:
        # A library's caches and device arrays do not all pickle, and solving again is exact.
        return type(self), self._arguments(self._runs)

    def log_likelihood(self) -> float:
        return self._predictor.log_likelihood() + self._replicates_log_likelihood()
