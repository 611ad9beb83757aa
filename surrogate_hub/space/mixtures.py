"""Finding the inputs that have a constant sum in every run."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows, is_constant
from surrogate_hub.space.constraints import Linear
from surrogate_hub.text import listing

_WHOLES = (1.0, 100.0)
_LEAST_SETTINGS = 4
_SCREENED_ROWS, _MOST_REGRESSIONS = 500, 16  # These bound the cost on a large table.
# The most that chance may explain a sum, and that rounding may spread it (over the standard
# deviation that it would have if the inputs were independent): for a whole, and for other totals.
_WHOLE, _OTHER = (1e-2, 0.6), (1e-4, 0.1)


class ConstantSum(NamedTuple):
    """A mixture: some inputs, by position, sum to a total."""

    inputs: tuple[int, ...]
    total: float

    def constraint(self, names: Sequence[str]) -> Linear:
        text = f"{listing([names[i] for i in self.inputs])} sum to {self.total:.9g}"
        return Linear(self.inputs, (1.0,) * len(self.inputs), "==", self.total, text, True)


def find_mixtures(x: FloatArray, numeric: list[int]) -> list[ConstantSum]:
    """Return the disjoint sums among the `numeric` columns of the runs x."""
    from scipy.optimize import nnls

    if len(x) < _LEAST_SETTINGS:
        return []
    parts = np.array([i for i in numeric if x[:, i].min() >= 0], int)
    fixed, varied = parts[is_fixed := is_constant(x[:, parts])], parts[~is_fixed]
    if len(varied) < 2:
        return []
    sample = x[np.random.default_rng(0).permutation(len(x))[:_SCREENED_ROWS]][:, varied]
    centred = sample - sample.mean(axis=0)
    lengths = np.hypot.reduce(centred) + np.finfo(float).tiny
    z, iterations = centred / lengths, 50 * len(varied)
    # The average of the standardised columns that varies least. Without a sum, none is constant.
    target = np.r_[np.zeros(len(z)), 1]
    weights = nnls(np.vstack([z, np.ones(len(varied))]), target, maxiter=iterations)[0]
    if np.linalg.norm(z @ weights) > 0.35 * np.linalg.norm(weights):
        return []
    for anchor in np.argsort(-weights)[: min(np.count_nonzero(weights), _MOST_REGRESSIONS)]:
        # Regressed on the others, one fraction has a slope of -1 on each of its fellows.
        others = np.arange(len(varied)) != anchor
        slopes = nnls(z * others, -z[:, anchor], maxiter=iterations)[0] * lengths[anchor] / lengths
        misses = np.where(others, np.abs(slopes - 1), -1)
        order = np.argsort(misses)[: np.count_nonzero(misses < 0.5)]
        # A further input must steady the sum by more than chance or the floats' last digits.
        spreads = centred[:, order].cumsum(axis=1).std(axis=0) + 1e-12 * sample[:, anchor].max()
        members = varied[order[: 1 + np.argmin(spreads * 1.1 ** np.arange(len(order)))]]
        if (found := _confirmed(x, members, fixed, len(varied))) is not None:
            return [found, *find_mixtures(x, [i for i in numeric if i not in found.inputs])]
    return []


def _confirmed(x: FloatArray, members: IntArray, fixed: IntArray, among: int) -> ConstantSum | None:
    """Return the sum if it is constant to within rounding, and beyond chance."""
    parts = x[distinct_rows(x[:, members])[0]][:, members]
    levels = [np.unique(column) for column in parts.T]
    if len(members) < 2 or len(parts) < _LEAST_SETTINGS or max(map(len, levels)) == 2:
        return None  # Columns of two values are a category's indicators, or aliased factors.
    sums, rounding = parts.sum(axis=1), sum(map(_last_digit, levels)) / 2
    if np.ptp(sums) > 2.001 * rounding:
        return None
    # The total is the roundest number among the sums, or within rounding of their mean.
    slack = np.ptp(sums) / 2 + 1e-7 * sums.mean()
    total = next(
        t for k in range(17) if abs((t := float(f"{sums.mean():.{k}e}")) - sums.mean()) <= slack
    )
    inputs = members.tolist()
    for whole in _WHOLES:  # Fractions that never varied may make up the rest.
        rest = [i for i in fixed.tolist() if 0 < x[0, i] < whole]
        for some in ([], rest, *([i] for i in rest)):
            if total not in _WHOLES and abs(sums.mean() + x[0, some].sum() - whole) <= slack:
                inputs, total = inputs + some, whole
    most_chance, most_spread = _WHOLE if total in _WHOLES and len(inputs) > 2 else _OTHER
    independent = np.hypot.reduce(parts.std(axis=0))
    window = np.ptp(sums) + min(np.diff(each).min() for each in levels)
    log_chance = (len(parts) - 1) * math.log(window / independent / math.sqrt(2 * math.pi))
    log_chance += math.log(math.comb(among, len(members)))
    if log_chance > math.log(most_chance) or np.ptp(sums) > most_spread * independent:
        return None
    return ConstantSum(tuple(sorted(inputs)), total)


def _last_digit(values: FloatArray) -> float:
    """Return the step to which the largest values were rounded, counting six digits at most."""
    values = values[values > 0]
    units = 10 ** np.floor(np.log10(values))
    for digits in range(6):
        scaled = values / units * 10**digits
        if np.allclose(scaled, scaled.round(), rtol=2e-7, atol=0):
            break
    return min(units.max() / 10**digits, max(1.0, 1e-5 * units.max()))
