"""Predictive distributions in the user's units: normal, or log-normal for a logged output."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.output import Normal
from surrogate_hub.tables import read_outputs


class Prediction:
    """The distribution of a new run at each of m rows.

    Arrays have shape (m,) if the model's y was one-dimensional, and otherwise (m, outputs).

    Attributes:
        modelled: The (m, outputs) normal distributions of each output, or of its logarithm.
    """

    def __init__(
        self,
        modelled: Normal,
        outputs: Sequence[str],
        logged: Sequence[bool],
        is_vector: bool,
        index: Any = None,
    ) -> None:
        self.modelled, self.outputs, self.logged = modelled, tuple(outputs), np.array(logged)
        self.is_vector, self._index = is_vector, index

    def __len__(self) -> int:
        return len(self.modelled.location)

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

    def _log_normal_mean(self) -> FloatArray:
        return np.exp(self.modelled.location + self._spread**2 / 2)

    def _share(self, std: FloatArray) -> FloatArray:
        return self._either(std, lambda: self._log_normal_mean() * np.sqrt(np.expm1(std**2)))

    @cached_property
    def mean(self) -> FloatArray:
        return self._either(self.modelled.location, self._log_normal_mean)

    @cached_property
    def median(self) -> FloatArray:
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
        _, latent, noise = self.modelled
        return self._either(
            noise,
            lambda: self._log_normal_mean() * np.exp(latent**2 / 2) * np.sqrt(np.expm1(noise**2)),
        )

    def quantile(self, probability: float) -> FloatArray:
        _check_probability("probability", probability)
        modelled = self.modelled.location + ndtri(probability) * self._spread
        return self._either(modelled, lambda: np.exp(modelled))

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return the (lower, upper) ends of the central interval for a new run."""
        _check_probability("level", level)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def _standardised(self, y: Any) -> tuple[FloatArray, FloatArray]:
        """Return y as (m, outputs), and its z-scores on the modelled scale."""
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
        probability = ndtr(self._standardised(y)[1])
        return self._either(probability, lambda: probability)

    def log_density(self, y: Any) -> FloatArray:
        """Return the log density at y, in the user's units."""
        values, z = self._standardised(y)
        with np.errstate(all="ignore"):
            density = -(z**2) / 2 - np.log(self._spread) - np.log(2 * np.pi) / 2
        impossible = np.isinf(z)
        density[impossible] = -np.inf
        return self._either(density, lambda: density - np.log(np.where(impossible, 1, values)))

    def crps(self, y: Any) -> FloatArray:
        """Return the continuous ranked probability score of y, in the user's units.

        Gneiting and Raftery (2007) for the normal; Baran and Lerch (2015) for the log-normal.
        """
        values, z = self._standardised(y)
        s, location = self._spread, self.modelled.location
        balance = 2 * ndtr(z) - 1
        with np.errstate(over="ignore"):
            peak = np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2)
        plain = (values - location) * balance + s * (peak - 1 / np.sqrt(np.pi))

        def mean_times_ndtr(argument: FloatArray) -> FloatArray:
            return np.exp(location + s**2 / 2 + log_ndtr(argument))

        return self._either(
            plain,
            lambda: values * balance + 2 * (mean_times_ndtr(-s / 2**0.5) - mean_times_ndtr(z - s)),
        )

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


def _check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise SurrogateError(f"{name} must lie between 0 and 1, as 0.95 does, but is {value!r}.")
