"""Runs reduced to their distinct settings, which loses nothing under Gaussian noise.

Binois, Gramacy and Ludkovski (2018): the likelihood of all runs is that of each setting's
average, plus a term for the scatter around those averages.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows


@dataclass(frozen=True)
class Settings:
    """A run's noise variance is level * its relative noise; `level` is left to the caller.

    Attributes:
        x: (k, d) distinct settings, in order of first appearance.
        y: (k,) averages, weighted by precision.
        relative_noise: (k,) of those averages; one over the count if all runs are alike.
        group: (n,) each run's setting.
        scatter: (k,) sums of squared deviations from the average, over the relative noise.
        repeats: (k,) runs beyond the first.
        log_ratio: (k,) summed log relative noise of the runs, less that of their average.
    """

    x: FloatArray
    y: FloatArray
    relative_noise: FloatArray
    group: IntArray
    scatter: FloatArray
    repeats: IntArray
    log_ratio: FloatArray

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray, relative_noise: FloatArray | None) -> "Settings":
        """Reduce runs x (n, d) and y (n,) to their distinct settings."""
        return cls.grouped(x, y, relative_noise, *distinct_rows(x))

    @classmethod
    def grouped(
        cls,
        x: FloatArray,
        y: FloatArray,
        relative_noise: FloatArray | None,
        first: IntArray,
        group: IntArray,
    ) -> "Settings":
        """Do the same, given each setting's first run and each run's setting."""
        precision = np.ones(len(y)) if relative_noise is None else 1 / relative_noise
        total = np.bincount(group, precision)
        # Averaging the differences from the first run keeps identical repeats exact.
        average = y[first] + np.bincount(group, precision * (y - y[first][group])) / total
        scatter: Any = np.bincount(group, precision * (y - average[group]) ** 2)
        log_ratio: Any = np.log(total) - np.bincount(group, np.log(precision))
        return cls(x[first], average, 1 / total, group, scatter, np.bincount(group) - 1, log_ratio)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, chosen: IntArray) -> "Settings":
        """Return some of the settings, without the record of which runs were theirs."""
        x, y, noise = self.x[chosen], self.y[chosen], self.relative_noise[chosen]
        within = self.scatter[chosen], self.repeats[chosen], self.log_ratio[chosen]
        return Settings(x, y, noise, self.group[:0], *within)

    def scatter_log_likelihood(self, level: float) -> float:
        """Return what the runs add to the log likelihood of their averages."""
        spread = self.repeats.sum() * np.log(2 * np.pi * level) + self.log_ratio.sum()
        return float(-(spread + self.scatter.sum() / level) / 2)
