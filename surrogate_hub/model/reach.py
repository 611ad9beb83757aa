"""Where a model's runs support a prediction, and the warning where they do not."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.errors import SurrogateWarning
from surrogate_hub.model.failures import FailingRegion, failing_region
from surrogate_hub.model.ranges import TrainingRange
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.space.layout import Layout


class Doubts(NamedTuple):
    """What is unlike the runs in some rows.

    Attributes:
        far, unrun: (m, inputs) the values far outside, and those in a combination never run.
        failing: (m,) the rows that lie where runs failed.
    """

    far: BoolArray
    unrun: BoolArray
    failing: BoolArray

    def by_input(self) -> "Doubts":
        """Return just what a warning needs."""
        far, unrun = (np.atleast_2d(marks.any(axis=0)) for marks in (self.far, self.unrun))
        return Doubts(far, unrun, self.failing)

    @property
    def rows(self) -> BoolArray:
        return (self.far | self.unrun).any(axis=1) | self.failing


@dataclass(frozen=True, eq=False)
class Reach:
    """Each part is worked out when it is first asked for."""

    recipe: Recipe
    runs: Runs

    @cached_property
    def layout(self) -> Layout:
        failed = np.isnan((runs := self.runs.pooled).y).all(axis=1)
        return self.recipe.layout(runs.take(np.flatnonzero(~failed)) if failed.any() else runs)

    @cached_property
    def range(self) -> TrainingRange:
        runs = self.runs.pooled
        return TrainingRange(self.recipe.encoding, runs.x, self.recipe.succeeded(runs))

    @cached_property
    def _failing(self) -> FailingRegion | None:
        failed = np.asarray(~self.recipe.succeeded(self.runs).all(axis=1))
        return failing_region(self.recipe.encoding, self.runs.x, failed)

    def likely_fails(self, x: FloatArray) -> BoolArray:
        return np.zeros(len(x), bool) if self._failing is None else self._failing.holds(x)

    def doubts(self, x: FloatArray) -> Doubts:
        far = self.range.outside(x, well=True)
        return Doubts(far, self.layout.in_holes(x) & ~far, self.likely_fails(x))

    def warn(self, chunks: list[Doubts], stacklevel: int) -> None:
        far, unrun, failing = (
            chunks[0] if len(chunks) == 1 else map(np.concatenate, zip(*chunks, strict=True))
        )
        if count := np.count_nonzero(failing):
            message = (
                f"Predicting where runs are likely to fail, at {count:,} of {len(failing):,} rows."
            )
            warnings.warn(message, SurrogateWarning, stacklevel)
        places = "well outside the range of the training runs in", "at unrun combinations of"
        names = self.recipe.encoding.schema.names
        found = [
            f"{place} {', '.join(repr(names[i]) for i in np.flatnonzero(marks.any(axis=0)))}"
            for place, marks in zip(places, (far, unrun), strict=True)
            if np.count_nonzero(marks)
        ]
        if found:
            warnings.warn(f"Predicting {', and '.join(found)}.", SurrogateWarning, stacklevel)
