"""Values and derivatives as one vector of observations: the n values, then each known entry."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, nearly_distinct_rows
from surrogate_hub.contract import mean_basis
from surrogate_hub.gp.data import TrainingData

# A search takes at most so many observations, from between so many runs.
_MOST_TUNED, _FEWEST_RUNS, _MOST_RUNS = 1600, 25, 300


@dataclass(frozen=True, eq=False)
class Observations:
    """Runs, and their (n, d) gradients with NaN where an entry is unknown."""

    runs: TrainingData
    gradients: FloatArray

    @property
    def x(self) -> FloatArray:
        return self.runs.x

    @cached_property
    def entries(self) -> tuple[IntArray, ...]:
        """The run and the column of each known derivative."""
        return np.nonzero(~np.isnan(self.gradients))

    @cached_property
    def summing(self) -> tuple[csr_array, ...]:
        """The matrices that sum a row for each derivative: by run, and by column."""
        count = len(self.entries[0])
        return tuple(
            csr_array((np.ones(count), (labels, np.arange(count))), shape=(size, count))
            for labels, size in zip(self.entries, self.x.shape, strict=True)
        )

    @cached_property
    def vector(self) -> FloatArray:
        return np.r_[self.runs.y, self.gradients[self.entries]]

    def __len__(self) -> int:
        return len(self.vector)

    def take(self, rows: BoolArray | IntArray) -> "Observations":
        return Observations(self.runs.take(rows), self.gradients[rows])  # type: ignore[arg-type]

    def extended(
        self, x: FloatArray, y: FloatArray, noise: FloatArray | None, gradients: FloatArray | None
    ) -> "Observations":
        new = np.full(x.shape, np.nan) if gradients is None else gradients
        return Observations(self.runs.extended(x, y, noise, None), np.vstack([self.gradients, new]))

    def tuning_rows(self, rng: np.random.Generator, most: int = _MOST_TUNED) -> IntArray:
        """Return as many runs as bring about `most` observations, those with gradients first.

        A solver that repeats itself exactly would pass for one without noise, so copies are out.
        """
        rows = rng.permutation(nearly_distinct_rows(np.column_stack(self.runs[:2]))[0])
        sizes = 1 + np.count_nonzero(~np.isnan(self.gradients), axis=1)
        rows = rows[np.argsort(sizes[rows] == 1, kind="stable")]
        count = np.searchsorted(sizes[rows].cumsum(), most, side="right")
        return np.sort(rows[: np.clip(count, _FEWEST_RUNS, _MOST_RUNS)])

    def for_tuning(self, rng: np.random.Generator, most: int = _MOST_TUNED) -> "Observations":
        """Return the `tuning_rows`, less some derivatives if even those runs have too many."""
        sample = self.take(self.tuning_rows(rng, most))
        run, column = sample.entries
        dropped = rng.permutation(len(run))[_MOST_TUNED - len(sample.x) :]
        gradients = sample.gradients.copy()
        gradients[run[dropped], column[dropped]] = np.nan
        return Observations(sample.runs, gradients)

    def mean_squares(self) -> FloatArray:
        """Return that of each column's derivatives: never 0, and typical where none is known."""
        counts = np.count_nonzero(~np.isnan(self.gradients), axis=0)
        squares = np.nansum(self.gradients**2, axis=0) / np.maximum(counts, 1)
        typical = squares.sum() / max(np.count_nonzero(counts), 1) or 1.0
        return np.where(counts > 0, squares + 1e-6 * typical, typical)

    def stacked(self, values: FloatArray, slopes: FloatArray) -> FloatArray:
        """Return (observations, k) from k functions' values (n, k) and slopes (n, d, k)."""
        return np.concatenate([values, slopes[self.entries]])

    def split(self, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Reverse `stacked`, with zeros for the unknown entries."""
        slopes = np.zeros(self.x.shape + vector.shape[1:])
        slopes[self.entries] = vector[len(self.x) :]
        return vector[: len(self.x)], slopes

    def mean_basis(self, terms: int) -> FloatArray:
        n, d = self.x.shape
        slopes = np.broadcast_to(np.eye(d, terms, 1), (n, d, terms))
        return self.stacked(mean_basis(self.x, terms), slopes)

    def noise(self, variances: FloatArray) -> FloatArray:
        """Spread (1 + d,) variances: that of the values, then that of each column's derivatives."""
        own = self.runs.noise_variance
        of_values = np.full(len(self.x), variances[0]) if own is None else own
        return np.r_[of_values, variances[1 + self.entries[1]]]
