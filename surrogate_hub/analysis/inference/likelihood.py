"""The density of the measurements, as a function of a point in the unit cube."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from surrogate_hub.analysis.inference.discrepancy import ModelDiscrepancy
from surrogate_hub.analysis.inference.measurements import Cells
from surrogate_hub.analysis.inference.normal import Correlation, Term, distances
from surrogate_hub.analysis.inference.prior import Prior
from surrogate_hub.analysis.inference.surrogate_error import Surrogate
from surrogate_hub.arrays import BoolArray, FloatArray, spans
from surrogate_hub.model.model import Model

_PROBES, _CHUNK = 8, 2**18
_LEAST_INDEPENDENT = 1e-4


class Parts(NamedTuple):
    """The (m, N) predictions, and the standard deviations of each error but the measurements'.

    Attributes:
        stds: The surrogate's lack of data, a run's noise, then each part of any discrepancy.
    """

    centre: FloatArray
    stds: list[FloatArray]

    @property
    def variance(self) -> FloatArray:
        return np.sum(np.square(self.stds), axis=0)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A point holds the inferred inputs, the surrogate error's severity, and any discrepancy.

    Attributes:
        errors, error_correlation: Those of the measurements.
        correlations: Those of `Parts.stds`, which `around` sets.
    """

    model: Model
    prior: Prior
    cells: Cells
    errors: FloatArray
    error_correlation: Correlation
    surrogate: Surrogate
    discrepancy: ModelDiscrepancy | None
    correlations: tuple[Correlation, ...] = ()

    @cached_property
    def is_bounded(self) -> BoolArray:
        """For each dimension, whether its prior is flat between two ends."""
        further = self.discrepancy.dimensions if self.discrepancy else 0
        return np.r_[self.prior.is_bounded, np.zeros(1 + further, bool)]

    def severity(self, unit: FloatArray) -> FloatArray:
        return ndtri(unit[:, self.prior.dimensions])

    def of_discrepancy(self, unit: FloatArray) -> FloatArray:
        return unit[:, self.prior.dimensions + 1 :]

    def parts(self, unit: FloatArray, rows: FloatArray | None = None) -> Parts:
        rows = self.prior.rows(unit) if rows is None else rows
        centre, *stds = self.surrogate.predict(rows, self.severity(unit))
        if self.discrepancy is not None:
            stds += self.discrepancy.stds(self.cells, self.of_discrepancy(unit))
        return Parts(centre, stds)

    def around(self, unit: FloatArray) -> Self:
        """Return the likelihood with the surrogate's correlations as they are near these points."""
        unit = probes(unit)
        floor = self.errors**2 * np.maximum(self.error_correlation.own, _LEAST_INDEPENDENT)
        ratios = [np.nanmax(stds**2 / floor) for stds in self.parts(unit).stds]
        latent, noise, own = self.surrogate.correlations(self.prior.rows(unit))
        found = [Correlation.of(latent, ratios[0], own), Correlation.of(noise, ratios[1])]
        if self.discrepancy is not None:
            matrices = self.discrepancy.correlations(self.cells)
            found += self.correlations[2:] or map(Correlation.of, matrices, ratios[2:])
        return replace(self, correlations=tuple(found))

    def distances(self, parts: Parts) -> tuple[FloatArray, FloatArray]:
        """Return the squared Mahalanobis distances of the measurements, and log determinants."""
        of_data = Term(np.broadcast_to(self.errors, parts.centre.shape), self.error_correlation)
        terms = [of_data, *map(Term, parts.stds, self.correlations)]
        return distances(self.cells.values - parts.centre, terms)

    @np.errstate(all="ignore")
    def __call__(self, unit: FloatArray) -> FloatArray:
        rows, log_weights = self.prior.weighted_rows(unit)
        values = np.full(len(unit), -np.inf)
        for span in spans(0, len(unit), max(_CHUNK // len(self.cells), 1)):
            kept = span.start + np.flatnonzero(log_weights[span] > -np.inf)
            centre, stds = parts = self.parts(unit[kept], rows[kept])
            if not (is_finite := np.isfinite(centre**2 + parts.variance).all(axis=1)).all():
                parts, kept = (
                    Parts(centre[is_finite], [s[is_finite] for s in stds]),
                    kept[is_finite],
                )
            values[kept] = log_weights[kept] - np.add(*self.distances(parts)) / 2
        return np.where(np.isnan(values), -np.inf, values)


def probes(unit: FloatArray) -> FloatArray:
    """Return the few points over which the surrogate's correlations are averaged."""
    return unit[:: max(len(unit) // _PROBES, 1)][:_PROBES]
