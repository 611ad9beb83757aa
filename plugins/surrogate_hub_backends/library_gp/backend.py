"""The options and the exact fit that every adapter has."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from surrogate_hub.arguments import read_count
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Capability, Settings, State, mean_terms
from surrogate_hub.contract.registry import registry
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.posterior import ExactPosterior, require_exact_memory
from surrogate_hub.gp.system import relative_nugget
from surrogate_hub.gp.tuning import fitted_noise, search_space, tune
from surrogate_hub.kernels import RBF, Kernel, Parameter
from surrogate_hub.threads import serial_blas
from surrogate_hub_backends.library_gp.interface import ExactPredictor, Objective
from surrogate_hub_backends.library_gp.likelihood import LibraryLikelihood
from surrogate_hub_backends.library_gp.posterior import ExactLibraryPosterior
from surrogate_hub_backends.library_gp.trend import Trend

# Below this, BLAS's spinning threads cost a search more than they save.
_THREADED_BLAS_FROM = 2000


def blas_threads(rows: int) -> AbstractContextManager[Any]:
    return serial_blas() if rows < _THREADED_BLAS_FROM else nullcontext()


@dataclass(frozen=True)
class LibraryGP(ABC):
    """An exact GP with maximum-likelihood hyperparameters, computed by another library.

    The library sees each distinct setting once, with the noise of its runs' average.

    Attributes:
        starts: How many points to search from. By default, as many as it takes for some to agree.
    """

    kernel: Kernel = field(default_factory=RBF)
    mean: str = "constant"
    noise: Parameter | str = field(default_factory=Parameter)
    starts: int | None = None

    NAME: ClassVar[str]

    def __post_init__(self) -> None:
        if self.starts is not None:
            read_count("starts", self.starts, most=1000)
        # The core checks these too, but a backend can be called without it.
        registry().require_kernel(self.NAME, self.kernel)
        self._require(f"a {self.mean} mean", "means", self.mean)
        if isinstance(self.noise, str):
            self._require(f"{self.noise} noise", "capabilities", f"{self.noise}_noise")

    def _require(self, what: str, declared: str, member: str) -> None:
        registry().require(self.NAME, what, lambda info: member in getattr(info, declared))

    @abstractmethod
    def objective(self, kernel: Kernel, settings: Settings, trend: Trend) -> Objective:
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

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
    ) -> Any:
        if noise_variance is not None:
            self._require("row noise", "capabilities", Capability.ROW_NOISE)
        runs = TrainingData.copied(x, y, noise_variance)
        return self._fit(runs, self.kernel.bind(x.shape[1]), rng)

    def _fit(self, runs: TrainingData, kernel: Kernel, rng: np.random.Generator) -> Any:
        values = self.tuned(runs, kernel, rng)
        level = float(values[-1]) if runs.noise_variance is None else None
        terms = mean_terms(self.mean, runs.x.shape[1])
        with blas_threads(len(runs.y)):
            return ExactLibraryPosterior(self, runs, kernel.fixed_at(values[:-1]), level, terms)

    def tuned(self, runs: TrainingData, kernel: Kernel, rng: np.random.Generator) -> FloatArray:
        """Return the likeliest values of the kernel, and last the noise level."""
        noise, terms = runs.noise_parameter(self.noise), mean_terms(self.mean, runs.x.shape[1])
        given = [*(slot.parameter for slot in kernel.slots), noise]
        if all(parameter.fixed for parameter in given):
            return np.array([parameter.value for parameter in given])
        settings = runs.settings_for_tuning()
        require_exact_memory(len(settings), self.matrices(kernel))
        space = search_space(kernel, noise, settings, terms)
        starts = self.starts and int(self.starts)
        with blas_threads(len(settings)):
            point = tune(space, settings, terms, starts, rng, partial(LibraryLikelihood, self))
        values = space.within_bounds(space.values(point))
        fitted, floor = kernel.fixed_at(values[:-1]), self.relative_nugget(len(settings))
        return np.append(values[:-1], fitted_noise(noise, values[-1], fitted, settings.x, floor))

    @classmethod
    def restore(cls, state: State) -> Any:
        return ExactPosterior.from_state(state)
