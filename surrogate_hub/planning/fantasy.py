"""The fantasy posterior: what would be known of one output once the planned runs were in.

Everything is on the modelled scale, less the runs' mean and over their spread. A planned run is
taken to give its prediction (kriging believer), so planning shrinks variances and moves no mean.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surrogate_hub.analysis.sampling import locations
from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, distinct_rows, spans
from surrogate_hub.contract import Capability
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Fixed
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import PER_ROW, need
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.planning.goals import Goal

LEAST_VARIANCE = 1e-20
# Added to a planned run's variance, as a share of it, so that runs close together can be solved.
JITTER = 1e-6
_COLUMNS_OF_A_FIELD = 6
_DRAWS = 512
_CHUNK_ROWS, _NOISE_ROWS = 128, 100
# Replicates that differ by less than this share of the spread were only rounded differently.
_ROUNDING = 1e-3


class Normals(NamedTuple):
    """Each part is (m,). `variance` is of the average response, and `noise` of a run about it."""

    mean: FloatArray
    variance: FloatArray
    noise: FloatArray

    @property
    def update_std(self) -> FloatArray:
        """How far one run would move the mean, as a standard deviation."""
        return self.variance / np.sqrt(self.variance + self.noise)


def require_joint(backend: str) -> None:
    """Refuse a backend that cannot say what a run at one setting would tell of another."""
    need(backend, Capability.COVARIANCE, Capability.DRAWS)


class FantasyPosterior:
    """One output of a model.

    Attributes:
        x, y: The runs that gave it a value.
        first, setting: Each distinct setting's first run, and each run's setting.
        states_noise: Whether the fit was told anything of the noise.
    """

    def __init__(self, model: Model, output: int, rng: np.random.Generator) -> None:
        self._model, self._output, self._rng = model, output, rng
        self._emulator = model.emulator.only(output)
        self._transform = model.emulator.transforms[output]
        self.x, y, _ = model.runs.of_output(output)
        self.states_noise = model.recipe.options[output].noise is not None
        self.first, self.setting = distinct_rows(self.x)
        y = self._transform.forward(y)
        self._centre, self.spread = y.mean(), y.std() or abs(y[0]) or 1.0
        self.y = (y - self._centre) / self.spread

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

    def standardised(self, value: float, open_end: float = 0.0) -> float:
        """Convert a limit or a threshold. The infinity that is an interval's `open_end` stays."""
        if self._transform.is_two_valued and np.isfinite(value):  # Only its side of them matters.
            return float((self.y.min() + self.y.max()) / 2)
        return float(self.standardised_all(np.array(value), open_end))

    def standardised_all(self, values: FloatArray, open_end: float = 0.0) -> FloatArray:
        """Convert from the user's units.

        What the scale cannot reach becomes a value well beyond the runs, so that a search heads
        that way.
        """
        z = (self._transform.forward(values) - self._centre) / self.spread
        reached = np.nan_to_num(z, neginf=self.y.min() - 3, posinf=self.y.max() + 3)
        return np.where(z == open_end, z, reached)

    def in_units(self, z: FloatArray) -> FloatArray:
        """Convert to the user's units."""
        return self._transform.inverse(self._centre + self.spread * z)

    def _normals(self, predictive: Predictive) -> Normals:
        location, latent, noise = (part[:, 0] for part in predictive[:3])
        variances = ((std / self.spread) ** 2 + LEAST_VARIANCE for std in (latent, noise))
        return Normals((location - self._centre) / self.spread, *variances)

    def now(self, rows: FloatArray) -> Normals:
        return self._normals(self._emulator.predict(rows))

    def mean(self, rows: FloatArray) -> FloatArray:
        if not len(rows):
            return np.empty(0)
        mean = (locations(self._model, self._output, rows) - self._centre) / self.spread
        return (
            np.where(is_lone, self.observed(rows), mean)
            if (is_lone := self.is_outlier(rows)).any()
            else mean
        )

    def is_outlier(self, rows: FloatArray) -> BoolArray:
        """Mark the settings whose only run the fit set aside. It may be real, so it stands."""
        set_aside = self._model.runs.x[self._emulator.outliers()[0]]
        alone = set_aside[(set_aside[:, None] == self.x).all(axis=2).sum(axis=1) == 1]
        return (rows[:, None] == alone).all(axis=2).any(axis=1)

    def leave_one_out(self) -> Normals | None:
        """Predict each run from the others, if the backend can."""
        if Capability.LEAVE_ONE_OUT not in self._emulator.capabilities:
            return None
        runs = self._model.runs.only(self._output)
        return self._normals(self._emulator.leave_one_out(runs).take(~np.isnan(runs.y[:, 0])))

    def covariance(self, rows: FloatArray) -> FloatArray:
        if Capability.COVARIANCE in self._emulator.capabilities:
            return self._emulator.covariance(rows)[..., 0] / self.spread / self.spread
        draws = self._emulator.sample(rows, _DRAWS, self._rng) - self._emulator.mean(rows)
        draws = draws[..., 0] / self.spread
        return draws.T @ draws / _DRAWS

    def after(self, planned: FloatArray, rows: FloatArray) -> Normals:
        if not len(planned):
            return self.now(rows)
        count = len(planned)
        mean, variance, noise = self.now(np.vstack([planned, rows]))
        remaining = np.empty(len(rows))
        for span in spans(0, len(rows), max(_CHUNK_ROWS, count)):
            joint = self.covariance(np.vstack([planned, rows[span]]))
            explained = explained_by(joint, np.arange(count), noise[:count])[:, count:]
            own = joint.diagonal()[count:] + LEAST_VARIANCE
            remaining[span] = 1 - np.einsum("pm,pm->m", explained, explained) / own
        variance = variance[count:] * np.maximum(remaining, 0) + LEAST_VARIANCE
        return Normals(mean[count:], variance, noise[count:])

    def updates(self, planned: FloatArray, others: FloatArray, rows: FloatArray) -> FloatArray:
        """Return how far a run at each row moves the mean, if it gives one deviation above it.

        The (others + 1, m) moves are those at the `others`, and last at the row itself.
        """
        count, known = len(planned), np.vstack([planned, others])
        noise, moves = self.now(np.vstack([planned, rows])).noise, []
        for span in spans(0, len(rows), max(_CHUNK_ROWS, count)):
            joint = self.covariance(np.vstack([known, rows[span]]))
            if count:
                explained = explained_by(joint, np.arange(count), noise[:count])
                joint -= explained.T @ explained
            own = np.maximum(joint.diagonal()[len(known) :], 0)
            cross = np.vstack([joint[count : len(known), len(known) :], own])
            moves.append(cross / np.sqrt(own + noise[count:][span]))
        return np.hstack(moves)


def posteriors_for(
    goal: Goal, model: Model, rng: np.random.Generator
) -> dict[int, FantasyPosterior]:
    """Return those of the outputs that have a say, by position."""
    for j in goal.outputs:
        if model.recipe.options[j].log is True and goal.needs_negatives(j):
            raise SurrogateError(
                f"{model.outputs[j]!r} is modelled on the log scale, so it never reaches a "
                "limit or threshold of zero or less. Fit it without the log."
            )
    outputs = _representative(model, goal.outputs) if goal.name == "learn" else goal.outputs
    return {j: FantasyPosterior(model, j, rng) for j in outputs}


def _representative(model: Model, outputs: Sequence[int]) -> list[int]:
    """A field's columns share their components, so a few of those that vary stand for all."""
    kept = np.array(outputs)
    for field in model.fields.values():
        y = model.runs.y[:, (own := np.intersect1d(field.columns, kept))]
        totals = np.nan_to_num(np.fmax.reduce(y) - np.fmin.reduce(y)).cumsum()
        if len(own) > _COLUMNS_OF_A_FIELD:
            shares = (np.arange(_COLUMNS_OF_A_FIELD) + 0.5) / _COLUMNS_OF_A_FIELD
            kept = np.union1d(
                np.setdiff1d(kept, own), own[totals.searchsorted(shares * totals[-1])]
            )
    return kept.tolist()


def explained_by(covariance: FloatArray, points: IntArray, noise: FloatArray) -> FloatArray:
    """Return E such that runs at some of the points leave the covariance less E'E."""
    own = covariance[np.ix_(points, points)]
    values, vectors = np.linalg.eigh(own + np.diag(noise + JITTER * np.abs(own.diagonal())))
    # Rounding can leave directions with no variance, or less, which explain nothing.
    kept = values > 1e-12 * values[-1] + 10 * max(-values[0], 0) + LEAST_VARIANCE
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ covariance[points]
