"""The `sklearn` backend's class."""

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.gp import TrainingData
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.library_gp.backend import LibraryGP
from surrogate_hub_backends.library_gp.interface import ExactPredictor, Objective
from surrogate_hub_backends.library_gp.quiet import quiet_import

with quiet_import():
    from surrogate_hub_backends.sklearn_gp.exact import SklearnObjective, SklearnPredictor


class SklearnGP(LibraryGP):
    NAME = "sklearn"

    def objective(self, kernel: Kernel, settings: Settings, basis: FloatArray) -> Objective:
        return SklearnObjective(kernel, settings, basis)

    def predictor(
        self, kernel: Kernel, runs: TrainingData, settings: Settings, noise: FloatArray, terms: int
    ) -> ExactPredictor:
        return SklearnPredictor(kernel, settings, noise, terms)

    def matrices(self, kernel: Kernel) -> float:
        return 8 + 3 * len(kernel.slots)  # It writes out, and copies, every derivative.
