"""hetGPy's terms: K = nu_hat (C(theta) + g / mult), on runs sorted by their setting."""

from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings
from surrogate_hub.kernels import Kernel, Leaf
from surrogate_hub_backends.hetgpy_gp import COVTYPES

MODULES = r"hetgpy\b"


class Correlation(NamedTuple):
    """A kernel without its variance. The Gaussian's theta is 2 l^2, and a Matérn's is l."""

    covtype: str
    inputs: list[int]

    @classmethod
    def of(cls, kernel: Kernel) -> "Correlation":
        assert isinstance(kernel, Leaf)
        return cls(COVTYPES[kernel.name], list(kernel.inputs))

    @property
    def power(self) -> int:
        return 2 if self.covtype == "Gaussian" else 1

    def theta(self, lengthscale: FloatArray) -> FloatArray:
        return self.power * lengthscale**self.power

    def lengthscale(self, theta: FloatArray) -> FloatArray:
        return (theta / self.power) ** (1 / self.power)

    def columns(self, x: FloatArray) -> FloatArray:
        return x.take(self.inputs, axis=1)

    def design(self, settings: Settings, y: FloatArray) -> tuple[dict[str, Any], FloatArray]:
        """Return the X and Z that `mle` takes."""
        unique = {"X0": self.columns(settings.x), "Z0": settings.y.copy()}
        return unique | {"mult": settings.repeats + 1}, y[np.argsort(settings.group, kind="stable")]


def known_mean(terms: int) -> float | None:
    """Return hetGPy's `beta0`, which it estimates if None."""
    return None if terms else 0.0
