"""Which rows are near each other, measured in a kernel's lengthscales."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from surrogate_hub.arrays import FloatArray, IntArray, nonzero_ranges
from surrogate_hub.kernels import Kernel, Periodic
from surrogate_hub.kernels.parameter import Kind

# Maps rows to the coordinates in which their neighbours are found.
Place: TypeAlias = Callable[[FloatArray], FloatArray]

# A search skips branches that cannot be nearer by this share. Few neighbours change, and in
# ten dimensions it is several times faster.
_SLACK = 0.7


@dataclass(frozen=True)
class ScaledPlace:
    """Each column over its lengthscale, and each periodic column wound onto a circle.

    Attributes:
        rates: (d,) inverse lengthscales.
        circles: The column, period and inverse lengthscale of each circle.
    """

    rates: FloatArray
    circles: tuple[tuple[int, float, float], ...]

    @classmethod
    def of(cls, kernel: Kernel, x: FloatArray) -> "ScaledPlace":
        """Take a bound kernel with values. A column with no lengthscale takes its range in x."""
        rates, circles = np.zeros(x.shape[1]), []
        ranges = nonzero_ranges(x)
        for leaf in kernel.leaves():
            own, values = list(leaf.inputs), leaf.values()
            if isinstance(leaf, Periodic):
                widths, periods = np.broadcast_to(values[:-1].reshape(2, -1), (2, len(own)))
                circles += list(zip(own, periods, 1 / widths, strict=True))
                continue
            lengths = values[[slot.kind is Kind.LENGTH for slot in leaf.slots]]
            if not len(lengths):
                lengths = ranges[own]
            rates[own] = np.maximum(rates[own], 1 / lengths)
        return cls(rates, tuple(circles))

    def __call__(self, x: FloatArray) -> FloatArray:
        wound = (
            rate * wave(2 * np.pi / period * x[:, column])
            for column, period, rate in self.circles
            for wave in (np.cos, np.sin)
        )
        return np.column_stack([x * self.rates, *wound])


class Finder:
    """Finds the nearest of some places. A point's answer does not depend on the other points."""

    def __init__(self, places: FloatArray) -> None:
        self._tree = KDTree(places, leafsize=32, balanced_tree=False)

    def nearest(self, points: FloatArray, count: int) -> IntArray:
        """Return the (m, count) positions, nearest first; fewer if there are not so many."""
        count = min(count, self._tree.n)
        # The tree finds nothing at a distance whose square overflows.
        found = self._tree.query(points.clip(-1e100, 1e100), count, eps=_SLACK)[1]
        return found.reshape(len(points), count)


def compact_groups(places: FloatArray, count: int) -> tuple[IntArray, IntArray]:
    """Cut places into `count` equal groups, by repeated halving along the widest coordinate.

    Returns:
        The places' positions, group after group, and where each group starts among them.
    """
    order, starts = np.arange(len(places)), np.arange(count + 1) * len(places) // count
    pending = [(0, count)]
    while pending:
        first, stop = pending.pop()
        if stop - first > 1:
            rows, middle = order[starts[first] : starts[stop]], (first + stop) // 2
            sample = places[rows[:: 1 + len(rows) // 256]]
            along = places[rows, sample.var(axis=0).argmax()]
            rows[:] = rows[np.argpartition(along, starts[middle] - starts[first])]
            pending += [(first, middle), (middle, stop)]
    return order, starts[:-1]
