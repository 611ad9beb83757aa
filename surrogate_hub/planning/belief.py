"""What is known of one output, and would be once the planned runs were in.

Everything is on the modelled scale, less the runs' mean and over their spread. The value of a
planned run is taken to be its prediction, so planning shrinks variances and moves no mean.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from surrogate_hub.analysis.sampling import locations
from surrogate_hub.arrays import FloatArray, distinct_rows, spans
from surrogate_hub.contract import Capability
from surrogate_hub.kernels import Fixed
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import PER_ROW, need
from surrogate_hub.model.predictive import Predictive

LEAST_VARIANCE = 1e-20
# Added to a planned run's variance, as a share of it, so that runs close together can be solved.
_JITTER = 1e-6
_DRAWS = 512
_CHUNK_ROWS, _NOISE_ROWS = 128, 100
# Replicates that differ by less than this share of the spread were only rounded differently.
_ROUNDING = 1e-3


class Forecast(NamedTuple):
    """Each part is (m,). `variance` is of the average response, and `noise` of a run about it."""

    mean: FloatArray
    variance: FloatArray
    noise: FloatArray

    @property
    def shift(self) -> FloatArray:
        """How far one run would move the mean, as a standard deviation."""
        return self.variance / np.sqrt(self.variance + self.noise)


def require_joint(backend: str) -> None:
    """Refuse a backend that cannot say what a run at one setting would tell of another."""
    need(backend, Capability.COVARIANCE, Capability.DRAWS)


class Belief:
    """One output of a model.

    Attributes:
        x, y: The runs that gave it a value.
        first, setting: Each distinct setting's first run, and each run's setting.
    """

    def __init__(self, model: Model, output: int, rng: np.random.Generator) -> None:
        self._model, self._output, self._rng = model, output, rng
        self._emulator = model.emulator.only(output)
        self._transform = model.emulator.transforms[output]
        self.x, y, _ = model.runs.of_output(output)
        self.first, self.setting = distinct_rows(self.x)
        y = self._transform.forward(y)
        self._centre, self._spread = y.mean(), y.std() or abs(y[0]) or 1.0
        self.y = (y - self._centre) / self._spread

    @cached_property
    def noise_share(self) -> float:
        """The noise's variance over the runs' own."""
        return float(self.now(self.x[:_NOISE_ROWS]).noise.mean())

    @cached_property
    def is_noisy(self) -> bool:
        """Whether the user said that there is noise or, failing that, replicates differ.

        The noise that was learned is no evidence: it also holds a deterministic simulator's misfit.
        """
        stated = self._model.recipe.options[self._output].noise
        if stated == PER_ROW:
            return bool(np.nanmax(self._model.runs.noise[:, self._output]) > 0)
        if stated is not None:
            return stated != Fixed(0.0)
        return bool(np.abs(self.y - self.y[self.first][self.setting]).max() > _ROUNDING)

    def observed(self, rows: FloatArray) -> FloatArray:
        """Return the first result at each row, or NaN if it was never run."""
        first, setting = distinct_rows(np.vstack([self.x, rows]))
        return np.r_[self.y, np.full(len(rows), np.nan)][first[setting[len(self.x) :]]]

    def standardised(self, value: float) -> float:
        """Convert from the user's units."""
        return float((self._transform.forward(np.array(value)) - self._centre) / self._spread)

    def _forecast(self, predictive: Predictive) -> Forecast:
        location, latent, noise = (part[:, 0] for part in predictive[:3])
        variances = ((std / self._spread) ** 2 + LEAST_VARIANCE for std in (latent, noise))
        return Forecast((location - self._centre) / self._spread, *variances)

    def now(self, rows: FloatArray) -> Forecast:
        return self._forecast(self._emulator.predict(rows))

    def mean(self, rows: FloatArray) -> FloatArray:
        if not len(rows):
            return np.empty(0)
        return (locations(self._model, self._output, rows) - self._centre) / self._spread

    def left_out(self) -> Forecast | None:
        """Predict each run from the others, if the backend can."""
        if Capability.LEAVE_ONE_OUT not in self._emulator.capabilities:
            return None
        runs = self._model.runs.only(self._output)
        return self._forecast(self._emulator.leave_one_out(runs).take(~np.isnan(runs.y[:, 0])))

    def covariance(self, rows: FloatArray) -> FloatArray:
        if Capability.COVARIANCE in self._emulator.capabilities:
            return self._emulator.covariance(rows)[..., 0] / self._spread / self._spread
        draws = (self._emulator.sample(rows, _DRAWS, self._rng) - self._emulator.mean(rows))[
            ..., 0
        ] / self._spread
        return draws.T @ draws / _DRAWS

    def after(self, planned: FloatArray, rows: FloatArray) -> Forecast:
        if not len(planned):
            return self.now(rows)
        count = len(planned)
        mean, variance, noise = self.now(np.vstack([planned, rows]))
        remaining = np.empty(len(rows))
        for span in spans(0, len(rows), max(_CHUNK_ROWS, count)):
            joint = self.covariance(np.vstack([planned, rows[span]]))
            explained = explained_by_first(joint, noise[:count])[:, count:]
            own = joint.diagonal()[count:] + LEAST_VARIANCE
            remaining[span] = 1 - np.einsum("pm,pm->m", explained, explained) / own
        variance = variance[count:] * np.maximum(remaining, 0) + LEAST_VARIANCE
        return Forecast(mean[count:], variance, noise[count:])


def explained_by_first(covariance: FloatArray, noise: FloatArray) -> FloatArray:
    """Return E such that runs at the first len(noise) points leave the covariance less E'E."""
    count = len(noise)
    own = covariance[:count, :count]
    values, vectors = np.linalg.eigh(own + np.diag(noise + _JITTER * np.abs(own.diagonal())))
    # Rounding can leave directions with no variance, or less, which explain nothing.
    kept = values > 1e-12 * values[-1] + 10 * max(-values[0], 0) + LEAST_VARIANCE
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ covariance[:count]
