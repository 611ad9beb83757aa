"""Predicting the real system at new settings, given the posterior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from surrogate_hub.analysis.inference.likelihood import PROBES_OF_SIZE, Likelihood, probes
from surrogate_hub.analysis.inference.normal import JITTER
from surrogate_hub.analysis.inference.surrogate_error import Surrogate
from surrogate_hub.arguments import check_probability
from surrogate_hub.arrays import FloatArray, IntArray, spans
from surrogate_hub.display import Block, Displayed, Grid
from surrogate_hub.memory import require_memory

_CELLS = 500
_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """What a new experiment would give, without its measurement error.

    Arrays have a row for each setting, shaped as a run's results were in the model's y.

    Attributes:
        outputs: The outputs' names.
    """

    outputs: tuple[str, ...]
    _draws: FloatArray  # Right for each cell alone, but not jointly.
    _index: Any

    @property
    def mean(self) -> FloatArray:
        """The mean over the posterior."""
        return self._draws.mean(axis=0)

    @property
    def median(self) -> FloatArray:
        """The value that it falls below half of the time."""
        return self.quantile(0.5)

    @property
    def std(self) -> FloatArray:
        """The standard deviation, from the inputs, the surrogate and any discrepancy."""
        return self._draws.std(axis=0)

    def quantile(self, probability: float) -> FloatArray:
        """Return the value that it falls below with this probability."""
        check_probability("probability", probability)
        return np.quantile(self._draws, probability, axis=0)

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return the (lower, upper) ends of the central interval."""
        check_probability("level", level)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def columns(self, level: float = 0.95) -> dict[str, FloatArray]:
        """Return NAME_mean, NAME_median, NAME_std, NAME_lower and NAME_upper for each output."""
        parts = self.mean, self.median, self.std, *self.interval(level)
        return {
            f"{name}_{label}": values.reshape(len(values), -1)[:, j]
            for j, name in enumerate(self.outputs)
            for label, values in zip(
                ("mean", "median", "std", "lower", "upper"), parts, strict=True
            )
        }

    def to_frame(self, level: float = 0.95) -> Any:
        """Return `columns` as a pandas DataFrame, with the row labels of the settings."""
        import pandas as pd

        return pd.DataFrame(self.columns(level), index=self._index)

    def _blocks(self) -> Iterator[Block]:
        k, figures = len(self.outputs), np.reshape([self.median, *self.interval()], (3, -1)).T
        rows = [(self.outputs[c % k], c // k, *each) for c, each in enumerate(figures[:_SHOWN])]
        yield Grid(["", "row", "median", "2.5%", "97.5%"], rows)
        if len(figures) > _SHOWN:
            yield f"And {len(figures) - _SHOWN:,} more, which to_frame() gives."


def draws_at(
    likelihood: Likelihood,
    unit: FloatArray,
    settings: FloatArray,
    outputs: IntArray,
    rng: np.random.Generator,
) -> FloatArray:
    """Return (samples, settings, outputs): one value for each of the posterior's points."""
    count, k = len(settings) * len(outputs), len(outputs)
    require_memory(24 * len(unit) * count, f"Predicting {count:,} values", "Name fewer outputs.")
    draws: FloatArray = np.empty((len(unit), count))
    if likelihood.steady is not None:  # At other settings the surrogate may be less sure.
        unit = np.c_[unit, rng.random(len(unit))]
    typical = likelihood.prior.rows(probes(unit, PROBES_OF_SIZE))
    for span in spans(0, count, max(_CELLS, len(likelihood.cells))):
        flat = np.arange(span.start, span.stop)
        cells = likelihood.cells.followed_by(settings[flat // k], outputs[flat % k])
        surrogate = Surrogate(likelihood.model, cells, np.r_[likelihood.errors, 0.0 * flat])
        wider = replace(likelihood, cells=cells, surrogate=surrogate, steady=None)
        wider = replace(wider, widths=wider.widths_from(surrogate.modelled(typical)[1:]))
        draws[:, span] = _conditioned(wider, unit, len(likelihood.cells), rng)
    draws = draws.reshape(len(unit), len(settings), k)
    transforms = likelihood.model.emulator.transforms
    for column, j in enumerate(outputs if likelihood.discrepancy is None else ()):
        low, high = transforms[j].inverse(np.array([-np.inf, np.inf]))
        draws[..., column] = draws[..., column].clip(low, high)
    return draws


def _conditioned(wider: Likelihood, unit: FloatArray, n: int, rng: np.random.Generator) -> Any:
    """Krige each point's residuals to the cells from n on, under the points' mean covariance."""
    parts, factor = wider.moments(unit), wider.error_correlation.factor
    correlations = [*wider.surrogate.correlations(wider.prior.rows(probes(unit)))[:2]]
    correlations += wider.discrepancy.correlations(wider.cells) if wider.discrepancy else []
    # The few points with a huge discrepancy would rule a plain mean.
    sizes = np.median(
        np.sqrt(parts.variance / (np.median(parts.variance, axis=0) + 1e-300)), axis=1
    )
    weights = 1 / np.maximum(sizes, 1)[:, None]
    joint = np.zeros((len(wider.cells),) * 2)
    for stds, correlation in zip(parts.stds, correlations, strict=True):
        joint += (weights * stds).T @ (weights * stds) / len(unit) * correlation
    errors = wider.errors
    of_data = factor @ factor.T + np.diag(wider.error_correlation.own)
    measured = joint[:n, :n] + of_data * errors * errors[:, None]
    gain = cho_solve(cho_factor(measured + JITTER * np.diag(measured.diagonal())), joint[:n, n:])
    left = 1 - np.vecdot(gain.T, joint[n:, :n]) / np.maximum(joint.diagonal()[n:], 1e-300)
    shift = (wider.cells.values[:n] - parts.centre[:, :n]) @ gain
    stds = np.sqrt(parts.variance[:, n:] * np.maximum(left, 0))
    return parts.centre[:, n:] + shift + stds * rng.standard_normal(stds.shape)
