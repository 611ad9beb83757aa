"""Predictive distributions in the user's units.

On the modelled scale each is normal or, once calibrated, a mixture of normals with one centre.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr

from surrogate_hub.arguments import check_probability
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.output import Normal
from surrogate_hub.model.tails import components, faded, standard_quantile
from surrogate_hub.tables import find_column, read_outputs


class Prediction:
    """The distribution of a new run at each of m rows.

    Arrays have shape (m,) if the model's y was one-dimensional, and otherwise (m, outputs).

    Attributes:
        modelled: The (m, outputs) means and spreads of each output, or of its logarithm.
        logged, tails: For each output, or for each row and output.
    """

    def __init__(
        self,
        modelled: Normal,
        outputs: Sequence[str],
        logged: ArrayLike,
        is_vector: bool,
        index: Any = None,
        tails: ArrayLike = 0.0,
    ) -> None:
        self.modelled, self.outputs, self.logged = modelled, tuple(outputs), np.array(logged)
        self.is_vector, self._index, self.tails = is_vector, index, np.asarray(tails)

    def __len__(self) -> int:
        return len(self.modelled.location)

    def of_output(self, output: int | str, rows: Any = slice(None)) -> "Prediction":
        """Return one output's prediction at some rows, with one-dimensional arrays."""
        j = find_column(output, self.outputs, "The prediction")
        whole = np.broadcast_arrays(*self.modelled, self.logged, self.tails)
        *modelled, logged, tails = (part[rows, j : j + 1] for part in whole)
        return Prediction(Normal(*modelled), self.outputs[j : j + 1], logged, True, tails=tails)

    def __repr__(self) -> str:
        return f"<Prediction of {', '.join(self.outputs)} at {len(self)} rows>"

    @cached_property
    def _spread(self) -> FloatArray:
        return np.hypot(self.modelled.latent_std, self.modelled.noise_std)

    def _either(self, plain: FloatArray, logged: Callable[[], FloatArray]) -> FloatArray:
        if self.logged.any():
            with np.errstate(all="ignore"):  # The log-normal formula sees the plain columns too.
                plain = np.where(self.logged, logged(), plain)
        return plain[:, 0] if self.is_vector else plain

    @cached_property
    def shape_of_tails(self) -> FloatArray:
        """The tails in force at each row."""
        if not self.logged.any() or not self.tails.any():
            return self.tails
        return np.where(self.logged, faded(self.tails, self._spread * self.logged), self.tails)

    def _growth(self, std: FloatArray) -> Any:
        """Return E exp(std Z) - 1 for the standardised distribution Z."""
        parts = components(self.shape_of_tails)
        return sum(share * np.expm1((width * std) ** 2 / 2) for share, width in parts)

    def _logged_mean(self) -> FloatArray:
        return np.exp(self.modelled.location) * (1 + self._growth(self._spread))

    def _relative_variance(self, std: FloatArray) -> FloatArray:
        """Return the variance of exp(std Z) over its squared mean."""
        return np.expm1(np.log1p(self._growth(2 * std)) - 2 * np.log1p(self._growth(std)))

    def _share(self, std: FloatArray) -> FloatArray:
        return self._either(
            std, lambda: self._logged_mean() * np.sqrt(self._relative_variance(std))
        )

    def log_of_mean_over_median(self, std: FloatArray) -> FloatArray:
        """Return how far a log-scale spread `std` lifts the logarithm of the mean."""
        return np.log1p(self._growth(std))

    @cached_property
    def mean(self) -> FloatArray:
        """The mean of a new run. For a logged output it lies above the median."""
        return self._either(self.modelled.location, self._logged_mean)

    @cached_property
    def median(self) -> FloatArray:
        """The value that half of new runs fall below."""
        return self.quantile(0.5)

    @cached_property
    def std(self) -> FloatArray:
        """The standard deviation of a new run, noise included."""
        return self._share(self._spread)

    @cached_property
    def latent_std(self) -> FloatArray:
        """The uncertainty about the average of many runs, which comes from lack of data."""
        return self._share(self.modelled.latent_std)

    @cached_property
    def noise_std(self) -> FloatArray:
        """The scatter between runs at the same setting."""

        def rest() -> FloatArray:
            total, latent = map(self._relative_variance, (self._spread, self.modelled.latent_std))
            return self._logged_mean() * np.sqrt(np.maximum(total - latent, 0))

        return self._either(self.modelled.noise_std, rest)

    def quantile(self, probability: float) -> FloatArray:
        """Return the value that a new run falls below with this probability."""
        check_probability("probability", probability)
        z = standard_quantile(self.shape_of_tails, probability)
        modelled = self.modelled.location + z * self._spread
        return self._either(modelled, lambda: np.exp(modelled))

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return the (lower, upper) ends of the central interval for a new run."""
        check_probability("level", level)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def latent_interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return the interval for the response without its noise; if logged, for its median."""
        quiet = self.modelled._replace(noise_std=np.zeros_like(self.modelled.noise_std))
        latent = Prediction(quiet, self.outputs, self.logged, self.is_vector, tails=self.tails)
        return latent.interval(level)

    def _standardised(self, y: Any) -> tuple[FloatArray, FloatArray]:
        """Return y as (m, outputs), and its z-scores on the modelled scale."""
        if np.isscalar(y) and np.asarray(y).dtype.kind not in "fiub":
            raise SurrogateError(f"y must be a number, or one for each row, not {y!r}.")
        if np.isscalar(y):
            values = np.full(self._spread.shape, y, dtype=np.float64)
        elif len(values := read_outputs(y, self.outputs).values) != len(self):
            raise SurrogateError(f"y has {len(values)} rows, but the prediction has {len(self)}.")
        with np.errstate(all="ignore"):
            modelled = np.where(self.logged, np.log(np.maximum(values, 0)), values)
            error = modelled - self.modelled.location
            return values, np.where(error == 0, 0, error / self._spread)

    def cdf(self, y: Any) -> FloatArray:
        """Return the probability that a new run gives y or less."""
        z = self._standardised(y)[1]
        probability: Any = sum(p * ndtr(z / width) for p, width in components(self.shape_of_tails))
        return self._either(probability, lambda: probability)

    def log_density(self, y: Any) -> FloatArray:
        """Return the log density at y, in the user's units."""
        values, z = self._standardised(y)
        with np.errstate(all="ignore"):
            parts = components(self.shape_of_tails)
            terms = [np.log(share / width) - (z / width) ** 2 / 2 for share, width in parts]
            density = np.logaddexp.reduce(terms) - np.log(self._spread) - np.log(2 * np.pi) / 2
        impossible = np.isinf(z)
        density[impossible] = -np.inf
        return self._either(density, lambda: density - np.log(np.where(impossible, 1, values)))

    def crps(self, y: Any) -> FloatArray:
        """Return the continuous ranked probability score of y, in the user's units.

        It is E|X - y| - E|X - X'| / 2, in closed form for each normal and each pair of them.
        """
        values, z = self._standardised(y)
        location, parts = self.modelled.location, list(components(self.shape_of_tails))
        pairs = [(p * q, a, b) for p, a in parts for q, b in parts]

        def plain_distance(width: FloatArray) -> FloatArray:
            with np.errstate(over="ignore"):
                peak = np.sqrt(2 / np.pi) * np.exp(-((z / width) ** 2) / 2)
            return (values - location) * (2 * ndtr(z / width) - 1) + self._spread * width * peak

        def mean_times_ndtr(width: FloatArray, argument: FloatArray) -> FloatArray:
            return np.exp(location + (self._spread * width) ** 2 / 2 + log_ndtr(argument))

        def logged() -> FloatArray:
            # As E|a - b| = Ea + Eb - 2 E min(a, b), the means cancel, and may be huge.
            s = self._spread
            least_with_y = sum(
                p * (values * ndtr(-z / a) + mean_times_ndtr(a, z / a - s * a)) for p, a in parts
            )
            least_of_two = sum(
                2 * p * mean_times_ndtr(a, -s * a * a / np.hypot(a, b)) for p, a, b in pairs
            )
            return np.maximum(values - 2 * least_with_y + least_of_two, 0)

        apart = sum(p * np.hypot(a, b) for p, a, b in pairs) * self._spread * np.sqrt(2 / np.pi)
        return self._either(sum(p * plain_distance(a) for p, a in parts) - apart / 2, logged)

    def columns(self, level: float = 0.95) -> dict[str, FloatArray]:
        """Return NAME_mean, NAME_median, NAME_std, NAME_lower and NAME_upper for each output."""
        lower, upper = self.interval(level)
        parts = {"mean": self.mean, "median": self.median, "std": self.std}
        return {
            f"{name}_{part}": values if self.is_vector else values[:, j]
            for j, name in enumerate(self.outputs)
            for part, values in (parts | {"lower": lower, "upper": upper}).items()
        }

    def to_frame(self, level: float = 0.95) -> Any:
        """Return `columns` as a pandas DataFrame, with the index of a pandas x."""
        import pandas as pd

        return pd.DataFrame(self.columns(level), index=self._index)
