"""The probability that outputs keep to their limits."""

from collections.abc import Mapping

import numpy as np

from surrogate_hub.analysis.orthants import log_chance_between, log_chance_of_all
from surrogate_hub.arrays import FloatArray
from surrogate_hub.model.model import Model
from surrogate_hub.planning.fantasy import FantasyPosterior, Normals

# Learned noise under this share may be only the nugget of a deterministic simulator.
_NUGGET_SHARE = 1e-2
_RULED_OUT = 20.0  # In log probability. It keeps the nearest misses in order.
# The share of each error that is taken to be its own, so that no limit is ever certain to follow.
_LEAST_OWN = 1e-3


class Limits:
    """Takes the (low, high) of some outputs, in the user's units. It is false without any."""

    def __init__(
        self,
        model: Model,
        limits: Mapping[int, tuple[float, float]],
        posteriors: dict[int, FantasyPosterior],
    ) -> None:
        self._posteriors = [posteriors[j] for j in limits]
        self._emulator = model.emulator.only(np.array([*limits])) if len(limits) > 1 else None
        self._ends = np.array(
            [
                (each.standardised(low, -np.inf), each.standardised(high, np.inf))
                for each, (low, high) in zip(self._posteriors, limits.values(), strict=True)
            ]
        )

    def __bool__(self) -> bool:
        return bool(self._posteriors)

    def _standard_ends(self, predicted: list[Normals]) -> FloatArray:
        mean, variance, _ = np.swapaxes(predicted, 0, 1)
        return (self._ends[..., None] - mean[:, None]) / np.sqrt(variance[:, None])

    def _log_chance(self, rows: FloatArray, ends: FloatArray) -> FloatArray:
        if self._emulator is None:
            return log_chance_between(*ends[0])
        loadings, own = self._emulator.across_outputs(rows)
        variances = (np.vecdot(loadings, loadings) + own) / (1 - _LEAST_OWN) + 1e-300
        return log_chance_of_all(ends, (loadings / np.sqrt(variances)[..., None]).swapaxes(0, 1))

    def log_chance(self, rows: FloatArray, planned: FloatArray) -> FloatArray:
        """Return the log probability that the average responses keep to all the limits."""
        if not self:
            return np.zeros(len(rows))
        predicted = [each.after(planned, rows) for each in self._posteriors]
        return self._log_chance(rows, self._standard_ends(predicted))

    def log_chance_of_made(self, rows: FloatArray) -> FloatArray:
        """Believe what a deterministic run gave, since a model blurs a limit that is just met."""
        penalty = np.zeros(len(rows))
        if not (self and len(rows)):
            return penalty
        ends = self._standard_ends([each.now(rows) for each in self._posteriors])
        for own, posterior, (low, high) in zip(ends, self._posteriors, self._ends, strict=True):
            if not posterior.is_noisy and posterior.noise_share < _NUGGET_SHARE:
                seen = posterior.observed(rows)
                own[:, (low <= seen) & (seen <= high)] = [[-np.inf], [np.inf]]
                penalty += _RULED_OUT * ((seen < low) | (seen > high))
        return self._log_chance(rows, ends) - penalty
