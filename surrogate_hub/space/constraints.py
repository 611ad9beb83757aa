"""Relations that new runs must keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.space.marginals import Marginal, Range
from surrogate_hub.text import listing


class Constraint(Protocol):
    def holds(self, rows: FloatArray) -> BoolArray: ...

    def repaired(self, unit: FloatArray, marginals: Sequence[Marginal]) -> FloatArray:
        """Move points of the unit cube to where it holds, as far as can be. Those there stay."""

    def describe(self, names: Sequence[str]) -> str: ...


@dataclass(frozen=True)
class ConstantSum:
    """A mixture: some inputs, by position, sum to a total."""

    inputs: tuple[int, ...]
    total: float

    def holds(self, rows: FloatArray) -> BoolArray:
        return np.abs(rows[:, self.inputs].sum(axis=1) / self.total - 1) < 1e-9

    def repaired(self, unit: FloatArray, marginals: Sequence[Marginal]) -> FloatArray:
        unit, inputs = unit.copy(), [*self.inputs]
        unit[:, inputs] = _tilted(unit[:, inputs], [marginals[i] for i in inputs], self.total)
        # Whole numbers and sets can step over the total, which the other inputs then make up.
        free = [i for i in inputs if isinstance(m := marginals[i], Range) and not m.integer]
        if 0 < len(free) < len(inputs):
            left = self.total - sum(marginals[i].at(unit[:, i]) for i in inputs if i not in free)
            unit[:, free] = _tilted(unit[:, free], [marginals[i] for i in free], left)
        return unit

    def describe(self, names: Sequence[str]) -> str:
        return f"{listing([names[i] for i in self.inputs])} sum to {self.total:.9g}"


def _tilted(
    unit: FloatArray, marginals: Sequence[Marginal], total: float | FloatArray
) -> FloatArray:
    """Take each row's u as quantiles of a density exp(-rate u), at the rate that gives the total.

    Unlike a projection, this spreads uniform points about evenly over a simplex.
    """

    def excess(unit: FloatArray) -> FloatArray:
        return np.sum([m.at(u) for m, u in zip(marginals, unit.T, strict=True)], axis=0) - total

    side = np.where(excess(unit) < 0, -1, 1)
    is_mirrored = side[:, None] < 0
    quantiles = np.minimum(np.where(is_mirrored, 1 - unit, unit), 1 - 1e-15)

    def tilt(log_rate: FloatArray) -> FloatArray:
        rate = np.exp(log_rate)[:, None]
        moved = -np.log1p(quantiles * np.expm1(-rate)) / rate
        moved[moved > 1 - 1e-9] = 1  # What was on a bound stays exactly there.
        return np.where(is_mirrored, 1 - moved, moved)

    log_rate = np.full(len(unit), 32.0)
    for step in 32 * 0.5 ** np.arange(56):  # Bisection for the least rate that is enough.
        log_rate -= step * (side * excess(tilt(log_rate - step)) <= 1e-15 * np.abs(total))
    return tilt(log_rate)
