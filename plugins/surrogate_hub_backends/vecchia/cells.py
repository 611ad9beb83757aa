"""Space cut into small cells, in each of which all new points have the same neighbours.

A cell is fixed by the training rows, so a point's prediction does not depend on its batch, and no
batch needs more factorisations than there are cells.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub_backends.vecchia.nearness import Finder, compact_groups

# A neighbourhood holds about this many cells' rows, so that it reaches well beyond its own.
_CELLS_PER_NEIGHBOURHOOD = 10


class Neighbourhood(NamedTuple):
    """The positions of some new points, and of the training rows that predict them."""

    cell: int
    points: IntArray
    neighbours: IntArray


class Cells:
    def __init__(self, places: FloatArray, neighbours: int) -> None:
        self.rows, self.neighbours, n = Finder(places), neighbours, len(places)
        count = 1 if neighbours >= n else min(n, n * _CELLS_PER_NEIGHBOURHOOD // neighbours)
        order, starts = compact_groups(places, count)
        sizes = np.diff(starts, append=n)
        self._centres = np.add.reduceat(places[order], starts) / sizes[:, None]
        self._finder = Finder(self._centres)

    def of(self, places: FloatArray) -> IntArray:
        """Return the cell of each place: that with the nearest centre."""
        return self._finder.nearest(places, 1)[:, 0]

    def neighbourhoods(self, cells: IntArray) -> Iterator[Neighbourhood]:
        """Take each point's cell."""
        order = np.argsort(cells, kind="stable")
        distinct, starts = np.unique(cells[order], return_index=True)
        nearest = self.rows.nearest(self._centres[distinct], self.neighbours)
        return map(Neighbourhood, distinct.tolist(), np.split(order, starts[1:]), nearest)
