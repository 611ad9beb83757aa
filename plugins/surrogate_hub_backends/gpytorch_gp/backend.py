"""The `gpytorch` backend's class."""

from typing import Any

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.gp import TrainingData
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.library_gp.inducing_backend import InducingGP
from surrogate_hub_backends.library_gp.inducing_model import SparseEngine
from surrogate_hub_backends.library_gp.interface import ExactPredictor, Objective
from surrogate_hub_backends.library_gp.quiet import quiet_import

with quiet_import():
    import torch

    from surrogate_hub_backends.gpytorch_gp.adopted import AdoptedKernel
    from surrogate_hub_backends.gpytorch_gp.exact import GPyTorchObjective, GPyTorchPredictor
    from surrogate_hub_backends.gpytorch_gp.inducing import GPyTorchSparse

    # Its first call imports SymPy, which adds a warning filter.
    torch.broadcast_shapes((1,), (1,))


class GPyTorchGP(InducingGP):
    NAME = "gpytorch"
    adopt_kernel = AdoptedKernel

    def find_device(self) -> Any:
        probe = torch.zeros(1, dtype=torch.float64, device=self.device)
        probe.item()  # The "meta" device makes tensors, but holds no numbers.
        return probe.device

    def objective(self, kernel: Kernel, settings: Settings, basis: FloatArray) -> Objective:
        return GPyTorchObjective(kernel, settings, basis, self.find_device())

    def predictor(
        self, kernel: Kernel, runs: TrainingData, settings: Settings, noise: FloatArray, terms: int
    ) -> ExactPredictor:
        return GPyTorchPredictor(kernel, settings, noise, terms, self.find_device())

    def sparse_engine(self, kernel: Kernel, jitter: float) -> SparseEngine:
        return GPyTorchSparse(kernel, jitter, self.find_device())
