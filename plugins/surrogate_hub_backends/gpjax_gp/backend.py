"""The `gpjax` backend's class."""

from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.errors import BackendError
from surrogate_hub.gp import TrainingData
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.library_gp.inducing_backend import InducingGP
from surrogate_hub_backends.library_gp.inducing_model import SparseEngine
from surrogate_hub_backends.library_gp.interface import ExactPredictor, Objective
from surrogate_hub_backends.library_gp.quiet import quiet_import

with quiet_import():
    import jax

    from surrogate_hub_backends.gpjax_gp.session import off_the_gpu

    with off_the_gpu():  # GPJax makes arrays as it is imported.
        from surrogate_hub_backends.gpjax_gp.adopted import AdoptedKernel
        from surrogate_hub_backends.gpjax_gp.exact import GPJaxObjective, GPJaxPredictor
        from surrogate_hub_backends.gpjax_gp.inducing import GPJaxSparse


class GPJaxGP(InducingGP):
    NAME = "gpjax"
    adopt_kernel = AdoptedKernel

    def find_device(self) -> Any:
        platform, _, number = self.device.partition(":")
        return dict(enumerate(jax.devices(platform or self.device)))[int(number or 0)]

    def objective(self, kernel: Kernel, settings: Settings, basis: FloatArray) -> Objective:
        return GPJaxObjective(kernel, settings, basis, self.find_device())

    def predictor(
        self, kernel: Kernel, runs: TrainingData, settings: Settings, noise: FloatArray, terms: int
    ) -> ExactPredictor:
        return GPJaxPredictor(kernel, settings, noise, terms, self.find_device())

    def sparse_engine(self, kernel: Kernel, jitter: float) -> SparseEngine:
        return GPJaxSparse(kernel, jitter, self.find_device())

    def _fit(self, runs: TrainingData, kernel: Kernel, rng: np.random.Generator) -> Any:
        if self.inducing is not None and runs.noise_variance is not None:
            raise BackendError(
                "With inducing=, the backend 'gpjax' does not offer row noise: GPJax's bounds "
                "take one noise level. The backend 'gpytorch' does."
            )
        return super()._fit(runs, kernel, rng)
