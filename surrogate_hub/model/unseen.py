"""Sizing the discrepancies: by holding out whole levels where that can be done, else by a prior."""

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, nonzero_ranges, root_mean_square
from surrogate_hub.model.discrepancy import (
    BetweenLevels,
    Discrepancy,
    InHole,
    NearOutlier,
    NearShift,
)
from surrogate_hub.model.output import OutputModel
from surrogate_hub.model.pilot import Pilot, pilot_rows
from surrogate_hub.model.transforms import Log
from surrogate_hub.seeds import stream
from surrogate_hub.space.layout import Layout
from surrogate_hub.space.spacing import distance_to

_MOST_SETTINGS, _POINTS = 600, 256
# Second-order effects over first-order ones. Li, Sudarsanam and Frey (2006) found about a fifth
# in 113 published factorial experiments.
_SECOND_ORDER = 0.25
# The share of each such effect's variance that does not follow the inputs' own effects.
_POOLED = 0.2
# Halving a gap divides the error of interpolation by 2 at a kink, and by 5.7 under a Matern 5/2.
_HALVED = 0.3
# Of the shift's distance from the nearest run. No run shows whether the logarithm holds beyond it.
_SHIFT_DOUBT = 0.3


def layout_discrepancies(part: OutputModel, layout: Layout) -> list[Discrepancy]:
    """Take the layout of the part's runs."""
    if not layout.coarse_inputs and not layout.holes:
        return []
    effects = _effects(part, layout)
    effects = (1 - _POOLED) * effects + _POOLED * effects.mean()
    found: list[Discrepancy] = []
    z, pilot = part.transform.forward(layout.y[:, 0]), None
    rows = pilot_rows(layout.x, z, stream(0), _MOST_SETTINGS)
    for j in layout.coarse_inputs:
        column, levels = int(np.argmax(layout.owners == j)), layout.levels[j]
        size = part.scaling.y_scale * _SECOND_ORDER * np.sqrt(2 * effects[j])
        if len(levels) > 2:
            pilot = pilot or Pilot(part.encoding.expand(layout.x[rows]), z[rows])
            size = _HALVED * _error_without_level(pilot, z[rows], layout.level_of(j, rows))
        places = np.tile(layout.x[0], (len(levels), 1))
        places[:, j] = levels
        found.append(BetweenLevels(column, layout.encode(places)[:, column].tolist(), float(size)))
    if layout.holes:
        shares = [effects[layout.owners[each.columns]] for each in layout.holes]
        variances = np.array([2 * np.exp(np.log(share + 1e-300).mean()) for share in shares])
        variances *= effects.sum() / (max(variances.sum(), effects.sum()) + 1e-300)
        new = layout.encode(layout.new_points(_POINTS, between_levels=False))
        for each, variance in zip(layout.holes, variances, strict=True):
            usual = root_mean_square(each.hole.depth(new)) / np.sqrt(each.share) + 1e-9
            size = part.scaling.y_scale * _SECOND_ORDER * np.sqrt(variance) / usual
            found.append(InHole(each.hole, float(size)))
    return found


def _effects(part: OutputModel, layout: Layout) -> FloatArray:
    """Return each input's total effect on the fitted mean, as a variance (Jansen, 1999)."""
    new = layout.new_points(_POINTS, between_levels=False)
    mean, effects = part.mean(new), []
    for is_moved in np.eye(new.shape[1], dtype=bool):
        moved = part.mean(np.where(is_moved, np.roll(new, 1, axis=0), new))
        effects.append(np.mean(((moved - mean) / part.scaling.y_scale) ** 2) / 2)
    return np.array(effects)


def _error_without_level(pilot: Pilot, z: FloatArray, level: IntArray) -> float:
    """Return by how much an inner level's runs are missed more when the whole level is held out."""
    if not (is_inner := (level.min() < level) & (level < level.max())).any():
        return 0.0
    whole, alone = (
        np.mean(((z - each.location)[is_inner] / pilot.scale) ** 2)
        for each in (pilot.groups_left_out(level), pilot.left_out)
    )
    return float(pilot.scale * np.sqrt(max(whole - alone, 0)))


def shift_discrepancies(part: OutputModel, y: FloatArray) -> list[Discrepancy]:
    if not isinstance(log := getattr(part.transform, "inner", part.transform), Log):
        return []
    return [NearShift(float(log.sign * (log.sign * log.forward(y)).min()), log.sign, _SHIFT_DOUBT)]


def outlier_discrepancies(part: OutputModel, x: FloatArray, y: FloatArray) -> list[Discrepancy]:
    """Take all the checked rows, and their outputs."""
    if not len(outliers := part.outliers):
        return []
    encoded = part.encoding.expand(x, warped=False)
    ranges = nonzero_ranges(encoded)
    others = encoded[np.setdiff1d(np.flatnonzero(~np.isnan(y)), outliers)]
    gaps, fitted = distance_to(others / ranges, encoded[outliers] / ranges), part.mean(x[outliers])
    sizes = part.transform.forward(y[outliers]) - fitted
    return [
        NearOutlier(encoded[row].tolist(), (ranges * gap / 2).tolist(), float(size))
        for row, gap, size in zip(outliers, gaps, sizes, strict=True)
        if gap > 0  # Else a replicate has already contradicted it.
    ]
