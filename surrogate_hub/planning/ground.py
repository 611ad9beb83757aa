"""Where a new run may go, given the runs that were made, that failed and that are planned."""

import numpy as np

from surrogate_hub.analysis.space import InputSpace
from surrogate_hub.arrays import BoolArray, FloatArray, distinct_rows
from surrogate_hub.kernels import Parameter
from surrogate_hub.model.model import Model
from surrogate_hub.planning.search import Score, maximise
from surrogate_hub.planning.spacing import distance_to

# Distances in the unit cube: below the first two runs are one, and a batch keeps the second.
_SAME, _APART = 1e-4, 0.02
# Log scores lose these for lying nearer a failure than any success, and too near a planned run.
_PROBABLY_FAILS, _CROWDED = 1e3, 1e9


class Ground:
    """Attributes:
    planned: The rows that are pending, and those suggested so far.
    is_noisy: Whether a setting is known to be worth running twice.
    """

    def __init__(
        self, model: Model, space: InputSpace, outputs: list[int], pending: FloatArray, count: int
    ) -> None:
        self.space, self.planned = space, pending
        self._planned = self.place(pending)
        self.is_noisy = any(is_noisy(model, j) for j in outputs)
        made, failed = self.place(model.runs.x), np.isnan(model.runs.y[:, outputs]).any(axis=1)
        self._succeeded, self._failed = made[~failed], made[failed]
        # A pending run may stand in the table already, with its results empty.
        self._failed = self._failed[distance_to(self._planned, self._failed) > _SAME]
        varied = max(1, int(np.count_nonzero(np.ptp(space.extremes(), axis=0))))
        self._apart = min(_APART, 0.25 * (count + len(pending)) ** (-1 / varied))

    def place(self, rows: FloatArray) -> FloatArray:
        """Return positions for measuring distance, with the levels of a category all one apart."""
        unit, levels = self.space.positions(rows), self.space.schema.levels
        if not any(levels):
            return unit
        columns = [
            unit[:, i] if labels is None else (rows[:, [i]] == np.arange(len(labels))) * 0.5**0.5
            for i, labels in enumerate(levels)
        ]
        return np.column_stack(columns)

    def plan(self, row: FloatArray) -> None:
        self.planned = np.vstack([self.planned, row])
        self._planned = np.vstack([self._planned, self.place(row[None])])

    def is_open(self, places: FloatArray) -> BoolArray:
        """Say which places repeat no run that must not be repeated."""
        closed = [self._failed] + ([] if self.is_noisy else [self._succeeded, self._planned])
        return distance_to(np.vstack(closed), places) > _SAME

    def log_weight(self, places: FloatArray, *, allow_replicates: bool = False) -> FloatArray:
        """Return what to add to the logarithm of a score: minus infinity where no run may go."""
        to_planned = distance_to(self._planned, places)
        is_crowded = (to_planned < self._apart) & ~(allow_replicates & (to_planned <= _SAME))
        weight = self.log_success(places) - _CROWDED * is_crowded
        return np.where(self.is_open(places), weight, -np.inf)

    def log_success(self, places: FloatArray) -> FloatArray:
        """Return the log chance that a run succeeds, from which kind of run lies nearer."""
        if not len(self._failed) or not len(self._succeeded):
            return np.zeros(len(places))
        ratio = distance_to(self._succeeded, places) / (distance_to(self._failed, places) + 1e-12)
        return -np.log1p(ratio**4) - _PROBABLY_FAILS * (ratio > 1)

    def highest(
        self, log_score: Score, promising: FloatArray, rng: np.random.Generator
    ) -> FloatArray | None:
        """Return the open row that scores highest, if any is open."""

        def weighted(unit: FloatArray) -> FloatArray:
            value = log_score(rows := self.space.at(unit))
            # Far below zero only the order matters, and the weight must be able to outweigh it.
            tamed = np.where(value < -50, -50 - np.log1p(np.abs(value + 50)), value)
            return tamed + self.log_weight(self.place(rows))

        if (grid := self.space.grid()) is None:
            unit, value = maximise(weighted, self.space.positions(promising).clip(0, 1), rng)
        else:
            values = weighted(grid)
            unit, value = grid[values.argmax()], float(values.max())
        return None if value == -np.inf else self.space.at(unit[None])[0]

    def emptiest(self, rng: np.random.Generator) -> FloatArray | None:
        """Return the open row that lies farthest from all the others."""
        taken = np.vstack([self._succeeded, self._failed, self._planned])

        def log_gap(rows: FloatArray) -> FloatArray:
            return np.log(distance_to(taken, self.place(rows)) + _SAME)

        return self.highest(log_gap, self.planned[:0], rng)


def is_noisy(model: Model, output: int) -> bool:
    """Say whether replicates differ or, without any, whether the user said that they would.

    The noise that was learned is no evidence, as it also holds a deterministic simulator's misfit.
    """
    x, y, known = model.runs.of_output(output)
    first, setting = distinct_rows(x)
    if len(first) < len(x):
        return bool(np.abs(y - y[first][setting]).max() > 1e-9 * np.ptp(y))
    if known is not None:
        return bool(known.any())
    stated = model.options[output].noise
    return stated is not None and not (
        isinstance(stated, Parameter) and stated.fixed and not stated.value
    )
