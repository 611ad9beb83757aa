"""The `hetgpy` backend's class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arguments import read_count
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings, mean_terms
from surrogate_hub.errors import BackendError
from surrogate_hub.gp import TrainingData
from surrogate_hub.gp.factored import require_exact_memory
from surrogate_hub.kernels import Kernel, Parameter, ProductMatern32
from surrogate_hub_backends.library_gp.backend import LibraryGP, blas_threads
from surrogate_hub_backends.library_gp.interface import ExactPredictor, Objective
from surrogate_hub_backends.library_gp.quiet import quiet_import

with quiet_import():
    from surrogate_hub_backends.hetgpy_gp.likelihood import HetGPyObjective
    from surrogate_hub_backends.hetgpy_gp.predictor import HetGPyPredictor
    from surrogate_hub_backends.hetgpy_gp.varying import (
        VaryingPosterior,
        fit_varying,
        noise_of,
        read_varying,
    )

# Both are hetGPy's own defaults.
_FLOOR = float(np.sqrt(np.finfo(float).eps))
_STEPS = 100
_VARYING_MATRICES = 16


@dataclass(frozen=True)
class HetGPyGP(LibraryGP):
    """A GP that hetGPy fits.

    Attributes:
        steps: The most steps of hetGPy's search for varying noise.
    """

    steps: int | None = None

    NAME = "hetgpy"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is None:
            return
        read_count("steps", self.steps)
        if self.noise != "varying":
            raise BackendError("steps= is an option of varying noise: add noise='varying'.")

    @staticmethod
    def keeps_units(kernel: Kernel | None, noise: object) -> bool:
        """Ask for unscaled runs where the bound kernel states hetGP's `lower` and `upper`."""
        if kernel is None or noise != "varying":
            return False
        lengthscales = [slot.parameter for slot in kernel.slots[:-1]]
        return all(None not in each.bounds and not each.fixed for each in lengthscales)

    def objective(self, kernel: Kernel, settings: Settings, basis: FloatArray) -> Objective:
        return HetGPyObjective(kernel, settings, basis)

    def predictor(
        self, kernel: Kernel, runs: TrainingData, settings: Settings, noise: FloatArray, terms: int
    ) -> ExactPredictor:
        return HetGPyPredictor(kernel, runs.y, settings, noise, terms)

    def matrices(self, kernel: Kernel) -> float:
        return 8

    def relative_nugget(self, settings: int) -> float:
        """Learned noise stops at hetGPy's own floor, below which its native model fails."""
        known = isinstance(self.noise, Parameter) and self.noise.fixed
        return super().relative_nugget(settings) if known else _FLOOR

    def _fit(self, runs: TrainingData, kernel: Kernel, rng: np.random.Generator) -> Any:
        if self.noise != "varying":
            return super()._fit(runs, kernel, rng)
        _check_varying(kernel)
        settings = runs.settings()
        require_exact_memory(len(settings), _VARYING_MATRICES)
        constant = super()._fit(runs, kernel, rng)
        fitted = constant.hyperparameters()
        ours = np.append(fitted.kernel.values(), fitted.noise_variance)
        with blas_threads(len(settings)):
            for start in (None, ours) if self.keeps_units(kernel, self.noise) else (ours,):
                varying = self._varying(runs, kernel, start)
                if varying is not None and varying.log_likelihood() > constant.log_likelihood():
                    return varying
        return constant

    def _varying(
        self, runs: TrainingData, kernel: Kernel, start: FloatArray | None
    ) -> VaryingPosterior | None:
        terms = mean_terms(self.mean, runs.x.shape[1])
        model = fit_varying(runs, kernel, terms, self.steps or _STEPS, start, _FLOOR)
        if model is None:
            return None
        settings = runs.settings()
        kernel, field = read_varying(model, kernel, settings.x)
        runs = runs._replace(noise_variance=noise_of(model, kernel, settings.x)[settings.group])
        return VaryingPosterior(_WithNoiseProcess(process=model), runs, kernel, None, terms, field)


@dataclass(frozen=True)
class _WithNoiseProcess(HetGPyGP):
    """Solves on any runs with the noise that one hetGP has learned."""

    process: Any = None

    def predictor(
        self, kernel: Kernel, runs: TrainingData, settings: Settings, noise: FloatArray, terms: int
    ) -> ExactPredictor:
        return HetGPyPredictor(kernel, runs.y, settings, noise, terms, self.process)


def _check_varying(kernel: Kernel) -> None:
    if any(slot.parameter.prior for slot in kernel.slots):
        raise BackendError(
            "With varying noise, the backend 'hetgpy' does not offer priors: hetGPy runs that "
            "search itself. The backend 'numpy' does."
        )
    variance = kernel.slots[-1].parameter
    if variance.fixed or variance.bounds != (None, None):
        raise BackendError(
            "With varying noise, the backend 'hetgpy' does not offer a fixed or bounded kernel "
            "variance: hetGPy always estimates it."
        )
    if isinstance(kernel, ProductMatern32) and kernel.isotropic and len(kernel.inputs) > 1:
        raise BackendError(
            "With varying noise, the backend 'hetgpy' does not offer an isotropic "
            "ProductMatern32, whose gradient hetGPy gets wrong. Drop isotropic=True."
        )
