"""The options and the exact fit that every adapter has."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from surrogate_hub.arguments import read_count
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Capability, State, mean_terms
from surrogate_hub.contract.registry import registry
from surrogate_hub.gp import ExactPosterior, TrainingData, maximise_likelihood
from surrogate_hub.gp.factored import require_exact_memory
from surrogate_hub.kernels import RBF, Kernel, Parameter
from surrogate_hub.threads import serial_blas
from surrogate_hub_backends.library_gp.interface import Library
from surrogate_hub_backends.library_gp.likelihood import LibraryLikelihood
from surrogate_hub_backends.library_gp.posterior import ExactLibraryPosterior

# Below this, BLAS's spinning threads cost a search more than they save.
_THREADED_BLAS_FROM = 2000


def blas_threads(rows: int) -> AbstractContextManager[Any]:
    return serial_blas() if rows < _THREADED_BLAS_FROM else nullcontext()


@dataclass(frozen=True)
class LibraryGP(Library):
    """An exact GP with maximum-likelihood hyperparameters, computed by another library.

    The library sees each distinct setting once, with the noise of its runs' average.

    Attributes:
        starts: How many points to search from. By default, as many as it takes for some to agree.
    """

    kernel: Kernel = field(default_factory=RBF)
    mean: str = "constant"
    noise: Parameter | str = field(default_factory=Parameter)
    starts: int | None = None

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
        fitted, terms = self.tuned(runs, kernel, rng), mean_terms(self.mean, runs.x.shape[1])
        with blas_threads(len(runs.y)):
            return ExactLibraryPosterior(self, runs, *fitted, terms)

    def tuned(
        self, runs: TrainingData, kernel: Kernel, rng: np.random.Generator
    ) -> tuple[Kernel, float]:
        """Return the kernel at its likeliest values, and the likeliest noise variance."""
        noise, terms = runs.noise_parameter(self.noise), mean_terms(self.mean, runs.x.shape[1])
        settings = runs.settings_for_tuning()
        if not (noise.fixed and all(slot.parameter.fixed for slot in kernel.slots)):
            require_exact_memory(len(settings), self.matrices(kernel))
        with blas_threads(len(settings)):
            return maximise_likelihood(
                settings,
                kernel,
                noise,
                terms,
                rng,
                starts=self.starts and int(self.starts),
                likelihood=partial(LibraryLikelihood, self),
                nugget=self.relative_nugget(len(settings)),
            )

    @classmethod
    def restore(cls, state: State) -> Any:
        return ExactPosterior.from_state(state)
