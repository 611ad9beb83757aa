"""Where a new run may go, given the runs that were made, that failed and that are planned."""

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, nonzero_ranges
from surrogate_hub.model.model import Model
from surrogate_hub.planning.belief import Belief
from surrogate_hub.planning.search import Score, maximise
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.spacing import distance_to

# Distances in the unit cube: below the first two runs are one, and a batch keeps the second.
_SAME, _APART = 1e-3, 0.02
# How far a spreadsheet's rounding may have moved a pending run that stands in the table too.
_ROUNDED = 5e-3
# Log scores lose these for lying nearer a failure than any success, and too near a planned run.
_PROBABLY_FAILS, _CROWDED = 1e3, 1e9
# The share of a distribution, at each end, that a search keeps out of.
_TAIL = 1e-3


class Ground:
    """The space, with the runs in it.

    Attributes:
        planned: The rows that are pending, and those suggested so far.
        is_noisy: Whether a setting is known to be worth running twice.
    """

    def __init__(
        self,
        model: Model,
        space: InputSpace,
        beliefs: dict[int, Belief],
        pending: FloatArray,
        count: int,
    ) -> None:
        self.space, self.planned, self._model = space, pending, model
        self.is_noisy = any(belief.is_noisy for belief in beliefs.values())
        x, is_empty = model.runs.x, np.isnan(model.runs.y[:, [*beliefs]]).any(axis=1)
        is_pending = distance_to(self._in_bounds(pending), self._in_bounds(x)) < _ROUNDED
        self._succeeded, self._failed = x[~is_empty], x[is_empty & ~is_pending]
        extremes = space.extremes()
        self._ranges = nonzero_ranges(self._coordinates(np.vstack([x, extremes])))
        varied = max(1, int(np.count_nonzero(np.ptp(extremes, axis=0))))
        self._apart = min(_APART, 0.25 * (count + len(pending)) ** (-1 / varied))
        self._same = min(_SAME, self._apart / 2, 0.1 / len(x))

    def _in_bounds(self, rows: FloatArray) -> FloatArray:
        """Return places for telling runs apart, with the levels of a category all one apart."""
        unit, levels = self.space.positions(rows), self.space.schema.levels
        if not any(levels):
            return unit
        columns = [
            unit[:, i] if labels is None else (rows[:, [i]] == np.arange(len(labels))) * 0.5**0.5
            for i, labels in enumerate(levels)
        ]
        return np.column_stack(columns)

    def _coordinates(self, rows: FloatArray) -> FloatArray:
        return np.column_stack([*self._model.coordinates(rows).values()])

    def among_runs(self, rows: FloatArray) -> FloatArray:
        """Return places for finding alike runs, in which narrow bounds do not stretch an input."""
        return self._coordinates(rows) / self._ranges

    def plan(self, row: FloatArray) -> None:
        self.planned = np.vstack([self.planned, row])

    def is_open(self, rows: FloatArray) -> BoolArray:
        """Say which rows repeat no run that must not be repeated."""
        closed = [self._failed] + ([] if self.is_noisy else [self._succeeded, self.planned])
        return distance_to(self._in_bounds(np.vstack(closed)), self._in_bounds(rows)) > self._same

    def log_weight(self, rows: FloatArray, *, allow_replicates: bool = False) -> FloatArray:
        """Return what to add to the logarithm of a score: minus infinity where no run may go."""
        weight = self.log_success(rows)
        if len(self.planned):
            gaps = distance_to(self._in_bounds(self.planned), self._in_bounds(rows))
            weight -= _CROWDED * ((gaps < self._apart) & ~(allow_replicates & (gaps == 0)))
        return np.where(self.is_open(rows), weight, -np.inf)

    def log_success(self, rows: FloatArray) -> FloatArray:
        """Return the log chance that a run succeeds, from which kind of run lies nearer."""
        if not len(self._failed) or not len(self._succeeded):
            return np.zeros(len(rows))
        to_success, to_failure = (
            distance_to(self.among_runs(runs), self.among_runs(rows))
            for runs in (self._succeeded, self._failed)
        )
        ratio = to_success / (to_failure + 1e-12)
        return -2 * np.log1p(ratio**2) - _PROBABLY_FAILS * (ratio > 1)

    def highest(
        self, log_score: Score, promising: FloatArray, rng: np.random.Generator
    ) -> FloatArray | None:
        """Return the open row that scores highest, if any is open."""

        def weighted(unit: FloatArray) -> FloatArray:
            value = log_score(rows := self.space.at(unit, _TAIL))
            # Far below zero only the order matters, and the weight must be able to outweigh it.
            tamed = np.where(value < -50, -50 - np.log1p(np.abs(value + 50)), value)
            return tamed + self.log_weight(rows)

        if (grid := self.space.grid()) is None:
            unit, value = maximise(weighted, self.space.positions(promising).clip(0, 1), rng)
        else:
            values = weighted(grid)
            unit, value = grid[values.argmax()], float(values.max())
        return None if value == -np.inf else self.space.at(unit[None], _TAIL)[0]

    def emptiest(self, rng: np.random.Generator) -> FloatArray | None:
        """Return the open row that lies farthest from all the others."""
        taken = self.among_runs(np.vstack([self._succeeded, self._failed, self.planned]))

        def log_gap(rows: FloatArray) -> FloatArray:
            return np.log(distance_to(taken, self.among_runs(rows)) + self._same)

        return self.highest(log_gap, self.planned[:0], rng)
