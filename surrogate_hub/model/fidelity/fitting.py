"""Fitting a level: its link to the one below, the backend's fits, and their weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, distinct_rows
from surrogate_hub.contract import Capability
from surrogate_hub.folds import split_into_folds
from surrogate_hub.model.emulator import Emulator, Fitted
from surrogate_hub.model.fidelity import framing
from surrogate_hub.model.fidelity.cokriging import fit_co_kriging
from surrogate_hub.model.fidelity.emulator import Linked
from surrogate_hub.model.fidelity.frame import Frame
from surrogate_hub.model.fidelity.members import BackendFit, CoKriging, Member
from surrogate_hub.model.fidelity.mixture import Estimate
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.seeds import stream
from surrogate_hub.threads import serial_blas

# Settings: to judge the backend on this level alone, and on its difference from the one below.
_LEAST_ALONE, _LEAST_DIFFERENCE = 4, 30
# A link that few runs fix exactly cannot spare one, so leaving one out would misjudge it.
_FEW, _BEYOND_DOUBT = 10, 10.0
_KERNELS = 16
_LEAST_WEIGHT = 0.1
_HANDICAP = 2.5  # On the co-kriging's loss. It has the most freedom to fit the runs by chance.
_TRUST = 0.25  # Half that of independent normal errors, since the tuning saw the held-out runs.


@dataclass(frozen=True)
class LevelFitter:
    """Fits one output or field. `fit` is how any runs are fitted, of one level or several."""

    fit: Callable[[Recipe, Runs], Emulator]

    def __call__(self, recipe: Recipe, runs: Runs, coarse: Fitted | None = None) -> Emulator:
        """Return the plain fit of the runs alone if the coarser ones are of no use."""
        recipe, below, runs = (
            replace(recipe, fidelity=None),
            _usable(runs),
            replace(runs, coarser=None),
        )
        if below is None or np.count_nonzero(_succeeded(runs)) < 2:
            return self.fit(recipe, runs)
        coarse = coarse or self._fitted(recipe, below)
        rows, rng = np.flatnonzero(_succeeded(runs)), stream(recipe.seed, len(below.levels))
        settings = len(distinct_rows(runs.x[rows])[0])
        alone = self._fitted(recipe, runs) if settings >= _LEAST_ALONE else None
        wild = np.empty(0, np.intp) if alone is None else _outliers(alone)
        frame, link = fit_co_kriging(coarse, runs, np.setdiff1d(rows, wild), rng)
        members: list[Member] = [link]
        if settings >= _LEAST_DIFFERENCE or len(wild):
            members.append(difference := self._difference(recipe, runs, frame, link.rho))
            # A run that the coarse level explains is no outlier.
            if len(agreed := np.intersect1d(wild, _outliers(difference.fitted))) < len(wild):
                frame, link = fit_co_kriging(coarse, runs, np.setdiff1d(rows, agreed), rng)
                members = [link, self._difference(recipe, runs, frame, link.rho)]
            wild = agreed
        if settings < _FEW and link.mixture.significance > _BEYOND_DOUBT:
            alone = None
        if alone is not None:
            members.append(BackendFit(alone, np.zeros(runs.y.shape[1]), is_alone=True))
        weights = self._weights(frame, members, runs, np.setdiff1d(rows, wild), rng)
        if alone is not None and weights[-1] == 1:
            return alone.emulator
        members[0] = replace(link, mixture=link.mixture.thinned(_KERNELS))
        return Linked(
            frame,
            tuple(members[i] for i in np.flatnonzero(weights)),
            tuple(weights[weights > 0].tolist()),
            framing.bounded(frame.scale, coarse, runs.y[rows]),
            np.arange(runs.y.shape[1]),
            wild,
            self,
        )

    def _fitted(self, recipe: Recipe, runs: Runs) -> Fitted:
        return Fitted(recipe, runs, self.fit(recipe, runs))

    def _difference(self, recipe: Recipe, runs: Runs, frame: Frame, rho: FloatArray) -> BackendFit:
        given = recipe.options[0]
        options = replace(
            given,
            mean=given.mean if given.known_mean is None else None,
            log=False,
            bounds=None,
            labels=None,
            stages=tuple(stage for stage in given.stages if stage != "find_bounds"),
        )
        coarse = np.vstack(
            [frame.seen(runs.x[each])[1].location for each in frame.chunks(len(runs.x))]
        )
        left = frame.scale.forward(runs.y) - rho * frame.units[1] * coarse
        recipe = replace(recipe, options=(options,) * len(recipe.options))
        return BackendFit(self._fitted(recipe, replace(runs, y=left, gradients=None)), rho, False)

    def _weights(
        self,
        frame: Frame,
        members: list[Member],
        runs: Runs,
        rows: IntArray,
        rng: np.random.Generator,
    ) -> FloatArray:
        """Weigh the members by how well they predict runs that are held out."""
        if len(members) == 1:
            return np.ones(1)
        frame, probes = frame.only(frame.probes), frame.probes
        fine = (frame.scale.forward(runs.y[rows][:, probes]) - frame.centres[1]) / frame.units[1]
        found = []
        for member in members:
            location, *variances = self._held_out(frame, member.only(probes), runs.x, rng)
            found.append(((location[rows] - fine) ** 2, np.sum(variances, axis=0)[rows]))
        losses = np.array([np.log(np.nanmean(e) + np.nanmean(v) + 1e-30) for e, v in found])
        losses[0] += np.log(_HANDICAP)
        weights = softmax(-_TRUST * len(rows) * losses)
        weights[weights < _LEAST_WEIGHT] = 0
        return weights / weights.sum()

    def _held_out(
        self, frame: Frame, member: Member, x: FloatArray, rng: np.random.Generator
    ) -> Estimate:
        if (
            isinstance(member, CoKriging)
            or Capability.LEAVE_ONE_OUT in member.fitted.emulator.capabilities
        ):
            with serial_blas():
                return member.left_out(frame, x)
        recipe, runs, _ = member.fitted
        folds, found = split_into_folds(x, runs.y, rng), np.empty((4, *runs.y.shape))
        for fold in np.unique(folds):
            own = replace(member, fitted=self._fitted(recipe, runs.take(folds != fold)))
            found[:, folds == fold] = own.estimate(
                frame, x[folds == fold], *frame.seen(x[folds == fold])
            )
        return Estimate(*found)


def _succeeded(runs: Runs) -> BoolArray:
    return np.asarray(~np.isnan(runs.y).all(axis=1))


def _usable(runs: Runs) -> Runs | None:
    """Return the next level down that has runs enough to fit."""
    below = reversed(runs.levels[:-1])
    return next((each for each in below if np.count_nonzero(_succeeded(each)) >= 2), None)


def _outliers(fitted: Fitted) -> IntArray:
    return fitted.emulator.outliers()[len(fitted.recipe.outputs) // 2]
