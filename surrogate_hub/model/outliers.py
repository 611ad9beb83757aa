"""Runs that are not of the response: failure codes, and values that no other run bears out."""

import re

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray
from surrogate_hub.model.pilot import Pilot
from surrogate_hub.space.spacing import nearest

# A code lies this many times the other runs' range beyond them.
_CODE_DISTANCE = 10
_CODE = re.compile(r"(1|9\.9+|1\.79769\d*|3\.40282\d*|[1-8]\.?0*)e[-+]\d+")
_NINES = 10.0 ** np.arange(3, 10) - 1
_LEAST_FOR_OUTLIERS, _MOST_OUTLIERS = 15, 0.1
# In robust standard deviations: a residual worth a look, and an outlier's. Its residual is also
# `_APART` times that of every run that stays, both standardised and not.
_SUSPECT, _WILD, _APART = 3.5, 6.0, 2.3
_NEIGHBOURS, _SUMMIT = 3, 0.05


def failure_codes(y: FloatArray) -> BoolArray:
    """Mark values such as -999 or 1e6: round or repeated, and far beyond the runs that vary."""
    marked, values = np.zeros(len(y), dtype=bool), np.unique(y[~np.isnan(y)])

    def is_code(value: float) -> bool:
        is_round = _CODE.fullmatch(np.format_float_scientific(abs(value), trim="-"))
        return bool(value and (is_round or np.count_nonzero(y == value) > 2))

    # Codes may stand at both ends, and several at one.
    ends = [
        next((i for i, value in enumerate(side[:4]) if not is_code(value)), 1)
        for side in (values, values[::-1])
    ]
    usual = values[ends[0] : len(values) - ends[1]]
    if len(usual) >= 3:
        # The fewer the other runs, the less their range says. Nines alone are telling enough.
        distance = np.where(np.isin(np.abs(y), _NINES), 0.5, _CODE_DISTANCE)
        reach = distance * np.ptp(usual) * max(1, 8 / len(usual)) ** 2
        marked = (y < usual[0] - reach) | (y > usual[-1] + reach)
    return marked


def find_outliers(x: FloatArray, z: FloatArray, tuned: IntArray, pilot: Pilot) -> IntArray:
    """Return the rows that stand far apart from a fit without them, and that no neighbour joins.

    As in least trimmed squares, the worst tenth is set aside and the rest fitted, twice over.

    Args:
        x, z: Encoded rows and modelled values.
        tuned, pilot: Some of the rows, and a pilot on those.
    """
    none, count = np.empty(0, np.intp), max(3, int(_MOST_OUTLIERS * len(z)))
    if len(z) < _LEAST_FOR_OUTLIERS:
        return none

    def residuals(
        aside: IntArray, start: Pilot, tunes: bool
    ) -> tuple[FloatArray, FloatArray, Pilot]:
        if tunes:
            rows = np.setdiff1d(tuned, aside)
            start = Pilot(x[rows], z[rows], start)
        kept = np.delete(np.arange(len(z)), aside)
        is_same = len(tuned) == len(z) and tunes
        whole = start if is_same else Pilot(x[kept], z[kept], start, tunes=False)
        location, spread = np.empty((2, len(z)))
        for rows, predicted in ((kept, whole.left_out), (aside, whole.at(x[aside]))):
            location[rows], spread[rows] = predicted.location, predicted.spread
        scores = np.abs(z - location) / spread
        return z - location, scores / (1.48 * np.median(scores) + 1e-300), start

    _, scores, _ = residuals(none, pilot, False)
    if scores.max() < _SUSPECT:
        return none
    for _ in range(2):
        errors, scores, pilot = residuals(np.argsort(-scores)[:count], pilot, True)
    # Trimming makes a kink stand out too, so candidates are judged again with all others back in.
    wild = _standing_apart(np.abs(errors), scores, count, 1.5)
    if len(wild):
        errors, scores, pilot = residuals(wild, pilot, True)
        # Where the others already rise to a summit, a run that tops it is likelier real.
        fitted = z - errors
        low, high = np.quantile(fitted, [_SUMMIT, 1 - _SUMMIT])
        scores[wild] /= np.where(np.where(errors > 0, fitted >= high, fitted <= low), 4, 1)[wild]
        wild = _standing_apart(np.abs(errors), scores, count, _APART)
    return _lone(pilot.unit(x), wild, errors) if len(wild) else none


def _standing_apart(errors: FloatArray, scores: FloatArray, most: int, ratio: float) -> IntArray:
    """Return the largest set of runs whose residuals are all far beyond every other's."""
    order = np.argsort(-scores)
    for size in range(most, 0, -1):
        wild, rest = order[:size], order[size:]
        # If the rest could be normal errors, to be wild is enough.
        is_apart = scores[wild[-1]] > max(
            _WILD, ratio * scores[rest[0]] * (scores[rest[0]] > _SUSPECT)
        )
        if is_apart and errors[wild].min() > ratio * np.quantile(errors[rest], 0.97):
            return np.sort(wild)
    return order[:0]


def _lone(unit: FloatArray, wild: IntArray, errors: FloatArray) -> IntArray:
    """Leave out of `wild` the runs that a neighbour joins: several runs see a real feature."""
    side = np.zeros(len(unit))
    side[wild] = np.sign(errors[wild])
    neighbours = nearest(unit, unit[wild], _NEIGHBOURS + 1)[1]
    others = np.array(
        [row[row != own][:_NEIGHBOURS] for own, row in zip(wild, neighbours, strict=True)]
    )
    agrees = side[others] == side[wild, None]
    seen = np.r_[wild[agrees[:, 0]], others[agrees[:, 0], 0]]
    return wild[~np.isin(wild, seen) & ~(agrees & np.isin(others, seen)).any(axis=1)]
