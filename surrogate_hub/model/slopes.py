"""The chain rule, from the gradients that a simulator gave to those of the modelled values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.scaling import Scaling
from surrogate_hub.model.transforms import Transform


class Contradiction(NamedTuple):
    """Derivatives that the runs do not bear out: those by `inputs`, in `rows` or else in all."""

    fault: str
    inputs: list[int]
    rows: list[int]


def without(gradients: FloatArray, contradictions: Sequence[Contradiction]) -> FloatArray:
    """Return (n, inputs) gradients with the contradicted ones unknown."""
    kept = gradients.copy()
    for _, inputs, rows in contradictions:
        kept[np.ix_(rows or range(len(kept)), inputs)] = np.nan
    return kept


def chain_factors(
    encoding: Encoding, transform: Transform, x: FloatArray, y: FloatArray
) -> FloatArray:
    """Return what turns dy/dx (n, inputs) into dz/dw, for the encoded w. NaN for a category."""
    rates = encoding.by_input(np.ones((len(x), len(encoding.labels))), x)
    return np.exp(transform.log_jacobian(y))[:, None] / rates


class Modelled(NamedTuple):
    """One output's runs on the modelled scale.

    Attributes:
        x: Checked rows.
        slopes: (n, encoded columns) derivatives of z, NaN where unknown.
    """

    x: FloatArray
    z: FloatArray
    noise: FloatArray | None = None
    slopes: FloatArray | None = None

    @classmethod
    def of(
        cls,
        encoding: Encoding,
        transform: Transform,
        x: FloatArray,
        y: FloatArray,
        noise: FloatArray | None,
        gradients: FloatArray | None,
    ) -> "Modelled":
        if gradients is not None:
            gradients = (gradients * chain_factors(encoding, transform, x, y))[:, encoding.inputs]
        return cls(x, transform.forward(y), noise, gradients)

    def take(self, rows: BoolArray | IntArray) -> "Modelled":
        noise, slopes = (None if each is None else each[rows] for each in self[2:])
        return Modelled(self.x[rows], self.z[rows], noise, slopes)

    def scaled_slopes(self, scaling: Scaling) -> FloatArray | None:
        """Return the slopes as a backend takes them, or None if none of those is known."""
        if self.slopes is None or np.isnan(kept := self.slopes[:, scaling.kept]).all():
            return None
        return kept * scaling.x_scale / scaling.y_scale
