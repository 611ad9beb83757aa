"""Sizing a field's truncation and intervals on runs that its basis and its models did not see."""

from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, root_mean_square
from surrogate_hub.contract import Capability
from surrogate_hub.folds import LEAST_SETTINGS, split_into_folds
from surrogate_hub.model.basis.components import leading, unseen_residuals
from surrogate_hub.model.basis.decoder import Decoder
from surrogate_hub.model.basis.emulator import ReducedBasis
from surrogate_hub.model.basis.reduction import Reduction
from surrogate_hub.model.basis.widths import Widths, fit_widths
from surrogate_hub.model.emulator import Fitted
from surrogate_hub.model.predictive import Predictive

_TRUNCATION_VECTORS = 24
_MOST_CELLS, _LEAST_RUNS, _MOST_RUNS = 2**21, 40, 500
_FEW_GAPS = 0.02
_MEDIAN_OF_NORMAL = 0.6745


class FieldErrors:
    """Take the modelled values z (n, p), and which of them only fill a gap.

    Attributes:
        decoder: With the vectors of the truncation after those that are modelled.
    """

    def __init__(
        self,
        latent: Fitted,
        reduction: Reduction,
        z: FloatArray,
        gaps: BoolArray,
        rng: np.random.Generator,
    ) -> None:
        count = np.clip(_MOST_CELLS // z.shape[1], _LEAST_RUNS, _MOST_RUNS)
        self._rows = rows = np.sort(rng.permutation(len(z))[:count])
        self._reduction, self._z, self._gaps = reduction, z[rows], gaps[rows] & ~gaps.all(axis=0)
        self._landmarks, self._count = reduction.landmarks[rows], len(latent.recipe.outputs)
        components = reduction.components.first(self._count - self._landmarks.shape[1])
        standardised, vectors = components.standardised(reduction.frames[rows]), components.vectors
        if reduction.smoother is None:
            groups = latent.recipe.layout(latent.runs).groups
            folds = split_into_folds(latent.runs.x, latent.runs.y, rng, groups and groups.labels)
            cut = unseen_residuals(standardised, folds[rows], len(vectors))
        else:  # A GP that all components share has the missing ones in its own variance.
            cut = standardised - standardised @ vectors.T @ vectors
        _, axes = leading(cut @ cut.T, _TRUNCATION_VECTORS, 0.0)
        if not len(vectors):  # The field is constant, and so is its one latent.
            vectors = np.zeros((1, z.shape[1]))
        basis = np.vstack([vectors, axes.T @ cut / np.sqrt(len(rows))]) * components.scales
        centre = components.centre
        if reduction.alignment is None:
            centre = np.where(gaps.all(axis=0), np.nan, centre)
        self.decoder = Decoder(reduction.alignment, centre, basis, components.scales)
        self._kept = reduction.frames[rows] - cut * components.scales
        self._missed = self._z - reduction.restored(self._kept, self._landmarks)
        self._shared = reduction.restored(
            axes @ (axes.T @ cut) * components.scales, self._landmarks
        )

    def scatter(self) -> FloatArray:
        """Return what the truncation's vectors do not hold, the error of interpolation included."""
        rounding = 16 * np.spacing(np.abs(self._z[0])) + 1e-150
        return root_mean_square(self._missed - self._shared) + rounding

    def white_share(self) -> float:
        """Return the share of what is missed that is independent between neighbouring columns.

        It is judged by the median run, since a shock leaves rough residuals too, but in few runs.
        """
        if self._missed.shape[1] < 3 or not self._missed.any():
            return 0.0
        missed = self._missed / np.abs(self._missed).max()
        white = np.median(np.abs(np.diff(missed, 2, axis=1)), axis=0) / _MEDIAN_OF_NORMAL
        share = float(np.mean(white**2 / 6) / np.mean(missed**2))
        is_interpolation = root_mean_square(self.scatter()) > 0.7 * root_mean_square(
            self._missed.ravel()
        )
        return (
            min(share, 1.0)
            if share > 0.1 and not (is_interpolation and self.decoder.alignment)
            else 0.0
        )

    def calibrated(self, emulator: ReducedBasis, is_even: bool) -> ReducedBasis:
        """Left-out runs may narrow the intervals only if a new point is like one of them."""
        latent, rows, q = emulator.latent, self._rows, self.decoder.landmarks
        if Capability.LEAVE_ONE_OUT not in emulator.capabilities or len(rows) < LEAST_SETTINGS:
            return emulator
        left_out = _left_out(latent).take(rows)
        predicted, actual = emulator.in_units(left_out).location, latent.runs.y[rows]
        frames = self._kept + (predicted - actual)[:, q:] @ self.decoder.basis[: self._count - q]
        errors = self._z - self._reduction.restored(frames, predicted)
        sizes = np.abs(errors) / (spreads := emulator.predictive(left_out).spread)
        sizes[self._gaps | np.isnan(spreads) | (np.ptp(self._z, axis=0) == 0)] = np.nan
        metric = np.where(np.arange(self._count) < q, 0.0, 1.0)
        widths, tails = fit_widths(sizes, spreads if q else None, actual, predicted, metric)
        if not is_even or self._gaps.mean() > _FEW_GAPS:
            widths = Widths.constant(widths.usual.clip(1))
        return replace(emulator, widths=widths, tails=tails)


def _left_out(latent: Fitted) -> Predictive:
    """The tuning saw each run, so its error is raised to the size that calibration found."""
    left_out, pairs = latent.emulator.leave_one_out(latent.runs), latent.emulator.transforms
    z = np.transpose([each.forward(y) for each, y in zip(pairs, latent.runs.y.T, strict=True)])
    errors = left_out.location - z
    factors = root_mean_square(left_out.spread) / (root_mean_square(errors) + 1e-150)
    return left_out._replace(location=z + errors * factors.clip(1, 10))
