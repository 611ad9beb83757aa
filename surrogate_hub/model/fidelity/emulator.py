"""The emulator of one output or field at one level, linked to the level below."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, nonzero_ranges
from surrogate_hub.contract import Capability, Moments
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.emulator import TUNING, Columns, Emulator, Fitted, positions
from surrogate_hub.model.fidelity.frame import Frame
from surrogate_hub.model.fidelity.members import (
    BackendFit,
    CoKriging,
    EmulatorErrors,
    Member,
    MixtureErrors,
)
from surrogate_hub.model.fidelity.mixture import Estimate
from surrogate_hub.model.level_summary import SLOPE
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.model.transforms import Transform
from surrogate_hub.space.layout import Layout
from surrogate_hub.threads import serial_blas

_STEP = 1e-4  # Of an input's range, for slopes.
_LACKING = frozenset({Capability.LIKELIHOOD, Capability.HYPERPARAMETERS})


@dataclass(frozen=True, eq=False)
class Linked:
    """An `Emulator`: a blend of its members.

    Its latent error is a sum of independent parts, one from each member and one from the coarse
    level, each correlated as its source is.

    Attributes:
        weights: The members'.
        transform: The frame's scale, within any bounds.
        cells: Which of the frame's columns it gives.
        set_aside: The outliers among its runs.
        refit: How to fit it to other runs, given any model of their coarse level.
    """

    frame: Frame
    members: tuple[Member, ...]
    weights: tuple[float, ...]
    transform: Transform
    cells: IntArray
    set_aside: IntArray
    refit: Callable[[Recipe, Runs, Fitted | None], Emulator]

    @property
    def _emulators(self) -> list[Emulator]:
        own = [each.fitted.emulator for each in self.members if isinstance(each, BackendFit)]
        return [self.frame.coarse.emulator, *own]

    @property
    def capabilities(self) -> frozenset[Capability]:
        shared = frozenset.intersection(*(each.capabilities for each in self._emulators))
        return (shared | {Capability.GRADIENTS}) - _LACKING

    @property
    def transforms(self) -> tuple[Transform, ...]:
        return (self.transform,) * len(self.cells)

    def require(self, *any_of: Capability) -> None:
        if _LACKING.issuperset(any_of):
            raise _lacking(any_of[0])
        if self.capabilities.isdisjoint(any_of):
            for each in self._emulators:
                each.require(*any_of)

    def only(self, columns: Columns) -> "Linked":
        held = np.union1d(cells := self.cells[positions(columns)], self.frame.probes)
        if len(held) == len(self.frame.least):
            return replace(self, cells=cells)
        members = tuple(each.only(held) for each in self.members)
        cells = np.searchsorted(held, cells)
        return replace(self, frame=self.frame.only(held), members=members, cells=cells)

    def _blended(self, estimates: Sequence[Estimate]) -> tuple[Predictive, list[FloatArray]]:
        """Return the prediction, and the standard deviation of each part, the coarse one first."""

        def mean(parts: Iterator[FloatArray]) -> Any:
            return sum(weight * part for weight, part in zip(self.weights, parts, strict=True))

        def shown(values: FloatArray) -> FloatArray:
            return values.take(self.cells, axis=1) * self.frame.units[1, self.cells]

        location = mean(each.location for each in estimates)
        variances = [mean(each.inherited for each in estimates)] + [
            weight * (each.own + (each.location - location) ** 2)
            for weight, each in zip(self.weights, estimates, strict=True)
        ]
        modelled = Predictive(
            shown(location) + self.frame.centres[1, self.cells],
            shown(np.sqrt(sum(variances))),
            shown(np.sqrt(mean(each.noise for each in estimates))),
        )
        return modelled, [shown(np.sqrt(each)) for each in variances]

    def at(self, x: FloatArray) -> tuple[Predictive, list[FloatArray]]:
        """Return `_blended` at a few rows. It is pure NumPy, so that an export can trace it."""
        seen = self.frame.seen(x)
        return self._blended([each.estimate(self.frame, x, *seen) for each in self.members])

    def predict(self, x: FloatArray) -> Predictive:
        moments = np.empty((3, len(x), len(self.cells)))
        with serial_blas():
            for rows in self.frame.chunks(len(x)):
                moments[:, rows] = self.at(x[rows])[0][:3]
        return Predictive(*moments)

    def mean(self, x: FloatArray) -> FloatArray:
        return self.predict(x).location

    def mean_with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.mean(x), self.gradients(x).mean

    def gradients(self, x: FloatArray) -> Moments:
        encoding = self.frame.coarse.recipe.encoding
        numbers, each = encoding.inputs[encoding.is_number], np.arange(x.shape[1])
        ranges = nonzero_ranges(self.frame.coarse.runs.x)
        steps = _STEP * np.where(np.isin(each, encoding.log_inputs), x, ranges)
        moves = steps[:, None] * (each == numbers[:, None])
        moved = np.array([x[:, None] + moves, x[:, None] - moves]).reshape(-1, len(each))
        moments = np.reshape(self.predict(moved)[:3], (3, 2, len(x), len(numbers), len(self.cells)))
        moments[1:] **= 2
        found = np.full((3, *x.shape, len(self.cells)), np.nan)
        found[:, :, numbers] = (moments[:, 0] - moments[:, 1]) / (2 * steps[:, numbers, None])
        return Moments(*found)

    def _parts(self, x: FloatArray) -> Iterator[tuple[FloatArray, EmulatorErrors | MixtureErrors]]:
        """Yield each part's (m, k) standard deviations, and how it is correlated."""
        coarse = EmulatorErrors(self.frame.coarse.emulator.only(self.cells))
        sources = [coarse, *(each.errors(self.frame, self.cells) for each in self.members)]
        with serial_blas():
            stds = np.hstack([self.at(x[rows])[1] for rows in self.frame.chunks(len(x))])
        return zip(stds, sources, strict=True)

    def covariance(self, x: FloatArray) -> FloatArray:
        return np.asarray(sum(s * s[:, None] * each.correlation(x) for s, each in self._parts(x)))

    def inherited_std(self, x: FloatArray) -> FloatArray:
        """Return the (m, k) part of the latent standard deviation that the coarse level adds."""
        return next(self._parts(x))[0]

    def across_outputs(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        parts = [(stds, *each.across_outputs(x)) for stds, each in self._parts(x)]
        loadings = np.concatenate([stds[..., None] * shared for stds, shared, _ in parts], axis=2)
        return loadings, np.sum([stds**2 * own for stds, _, own in parts], axis=0)

    def sample(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        return self.mean(x) + sum(s * each.draws(x, count, rng) for s, each in self._parts(x))

    def standard_noise(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        coarse = self.frame.coarse.emulator.only(self.cells)
        return np.nan_to_num(coarse.standard_noise(x, count, rng))

    def sample_prior(self, x: FloatArray, count: int, seed: int) -> FloatArray:
        raise _lacking("prior")

    def log_likelihood(self, runs: Runs) -> FloatArray:
        raise _lacking(Capability.LIKELIHOOD)

    def hyperparameters(self) -> list[dict[str, Any]]:
        raise _lacking(Capability.HYPERPARAMETERS)

    def leave_one_out(self, runs: Runs) -> Predictive:
        with serial_blas():
            estimates = [each.left_out(self.frame, runs.x) for each in self.members]
        moments = np.array(self._blended(estimates)[0][:3])
        return Predictive(*np.where(np.isnan(runs.y), np.nan, moments))

    def condition(self, runs: Runs, first: int, recipe: Recipe) -> Emulator:
        """The coarse model keeps what it learned. The link, on few runs, is learned afresh."""
        self.require(Capability.CONDITIONING)
        old, below = self.frame.coarse, runs.coarser
        count = len(old.runs.x)
        if below is None or not np.array_equal(below.y[:count], old.runs.y, equal_nan=True):
            return self.refit(recipe, runs, None)
        if sum(len(each.x) for each in below.levels) == sum(len(e.x) for e in old.runs.levels):
            return self.refit(recipe, runs, old)
        emulator = old.emulator.condition(below, count, old.recipe)
        return self.refit(recipe, runs, Fitted(old.recipe, below, emulator))

    def contradictions(self) -> list[tuple[Any, ...]]:
        own = self._emulators[1:]
        return own[-1].only(self.cells).contradictions() if own else [()] * len(self.cells)

    def outliers(self) -> list[IntArray]:
        return [self.set_aside] * len(self.cells)

    def unresolved(self, layout: Layout, x: FloatArray) -> FloatArray:
        """The coarse runs fill gaps in this level's layout, and the mixture doubts the rest."""
        return np.zeros((len(layout.coarse_inputs) + len(layout.holes), len(x), len(self.cells)))

    def summary(self) -> list[dict[str, Any]]:
        rho = np.array(self.weights) @ [each.rho for each in self.members]
        rho *= self.frame.units[1] / self.frame.units[0]
        rows: dict[str, Any] = {"scale": "log" if self.transform.is_logarithmic else "plain"}
        rows[SLOPE] = float(np.median(rho[self.cells]))
        pairs = zip(self.members, self.weights, strict=True)
        rows[TUNING] = {f"weight of {member.name}": weight for member, weight in pairs}
        if len(self.set_aside):
            rows["outliers left out"] = len(self.set_aside)
        return [rows] * len(self.cells)

    def used_inputs(self) -> set[int]:
        encoding, own = self.frame.coarse.recipe.encoding, set()
        for each in self.members:
            if isinstance(each, CoKriging):
                own |= {*encoding.inputs[np.ptp(each.mixture.sites.u, axis=0) > 0].tolist()}
        return own.union(*(each.used_inputs() for each in self._emulators))


def links_below(emulator: Emulator) -> Iterator[Linked]:
    """Take the emulator of one output. Yield each link of its chain, from the best level down."""
    while isinstance(emulator, Linked):
        yield emulator
        emulator = emulator.frame.coarse.emulator.only(emulator.cells)


def covariance_by_level(emulator: Emulator, x: FloatArray, levels: int) -> FloatArray:
    """Take the emulator of one output. Return (levels, m, m): what each adds to its covariance."""
    parts = np.zeros((levels, len(x), len(x)))
    if isinstance(emulator, Linked):
        coarse = emulator.frame.coarse.only(emulator.cells)
        below = covariance_by_level(coarse.emulator, x, len(coarse.runs.levels))
        stds = np.sqrt(np.maximum(below.sum(axis=0).diagonal(), 1e-300))
        factors = emulator.inherited_std(x)[:, 0] / stds
        parts[: len(below)] = below * factors * factors[:, None]
    parts[-1] = emulator.covariance(x)[..., 0] - parts.sum(axis=0)
    return parts


def _lacking(what: str) -> SurrogateError:
    return SurrogateError(
        f"A model of several fidelities averages over many kernels, so it has no single {what}."
    )
