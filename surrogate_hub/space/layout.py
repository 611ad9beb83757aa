"""How a table's runs were laid out: in whole simulations, on levels, in clusters, or evenly.

A run that is held out alone keeps its neighbours along a sweep, and their exact values of the
other inputs. Its error then says nothing about a new point, so such runs are held out together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, nearly_distinct_rows
from surrogate_hub.folds import LEAST_GROUPS, LEAST_SETTINGS
from surrogate_hub.seeds import stream
from surrogate_hub.space.holes import FoundHole, find_holes
from surrogate_hub.space.spacing import distance_to, nearest
from surrogate_hub.text import quote

_MOST_ROWS, _MOST_CLUSTERED, _NEW_POINTS = 30_000, 2000, 512
_MOST_COARSE_LEVELS = 25
# An input is crossed with the others if they repeat this often without it. Two-level inputs
# that are drawn at random reach 1.6 where the search for simulations begins.
_CROSSED = 1.55
# Readings of one level differ by less than this share of the range, and all levels' together
# by less than the second.
_JITTER, _ALL_JITTER = 0.02, 0.15
# Runs are clustered if their neighbours are this much nearer than a new point's. In a random
# design both are as near, and in a Latin hypercube the runs' are farther.
_CLUSTERED = 0.4


class Groups(NamedTuple):
    """Runs that are held out together.

    Attributes:
        kind: "stated", "simulations", "levels" or "clusters".
        labels: (n,) each run's group, counted from 0.
        inputs: Those that are constant within each group.
    """

    kind: str
    labels: IntArray
    inputs: list[int]

    def among(self, rows: BoolArray) -> "Groups | None":
        """Return the groups of some of the runs, if enough are left to hold out."""
        kept, labels = np.unique(self.labels[rows], return_inverse=True)
        return self._replace(labels=labels) if len(kept) >= LEAST_SETTINGS else None

    def described(self, names: Sequence[str]) -> str:
        if self.kind == "levels":
            return f"the {self.size} levels of {quote(names[self.inputs[0]])}"
        kinds = {"stated": "stated groups", "simulations": "whole simulations"}
        return f"{self.size:,} {kinds.get(self.kind, self.kind)}"

    @property
    def size(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True)
class Layout:
    """The structure of checked rows x (n, inputs), whose results are y (n, outputs).

    Attributes:
        encode, owners: What turns rows into columns, and the input that each column is of.
        stated: The (n,) groups that the user gave.
        finds_groups: Whether to look for groups if none are stated.
    """

    x: FloatArray
    y: FloatArray
    is_category: BoolArray
    encode: Callable[[FloatArray], FloatArray]
    owners: IntArray
    stated: IntArray | None
    finds_groups: bool

    @cached_property
    def _settings(self) -> IntArray:
        """Rows at distinct settings; on a large table, a random sample of them."""
        rows = np.arange(len(self.x))
        if len(rows) > _MOST_ROWS:
            rows = stream(0).choice(len(rows), _MOST_ROWS, replace=False)
        return rows[nearly_distinct_rows(self.x[rows])[0]]

    @cached_property
    def levels(self) -> dict[int, FloatArray]:
        """The values of each input that takes few, by position."""
        found = {j: _levels_of(column) for j, column in enumerate(self.x[self._settings].T)}
        return {j: values for j, values in found.items() if values is not None and len(values) > 1}

    def level_of(self, j: int, rows: IntArray | slice = slice(None)) -> IntArray:
        values = self.levels[j]
        return np.searchsorted(values[:-1] + np.diff(values) / 2, self.x[rows, j])

    def is_discrete(self, j: int) -> bool:
        """Say whether an input is a category or a count, with nothing between its values.

        0 and 1, or -1, 0 and 1, are how the levels of a continuous input are coded.
        """
        values = self.levels.get(j, np.zeros(1))
        is_count = values[-1] >= 2 and not (values % 1).any() and np.diff(values).min() == 1
        is_count = is_count and np.ptp(values) <= len(values)  # One may be missing by chance.
        return bool(self.is_category[j] or is_count)

    @cached_property
    def groups(self) -> Groups | None:
        if self.stated is None and not self.finds_groups:
            return None
        if self.stated is None:
            return self._simulations() or self._grid_levels() or self._clusters()
        _, first, labels = np.unique(self.stated, return_index=True, return_inverse=True)
        is_constant = (self.x == self.x[first][labels]).all(axis=0) & (np.ptp(self.x, axis=0) > 0)
        return Groups("stated", labels, np.flatnonzero(is_constant).tolist())

    @cached_property
    def _keys(self) -> dict[int, np.ndarray]:
        """For each input, a number at each setting. Their sum tells combinations apart."""
        keys = {}
        for j in np.flatnonzero(np.ptp(self.x[self._settings], axis=0) > 0).tolist():
            own = (
                self.level_of(j, self._settings) if j in self.levels else self.x[self._settings, j]
            )
            codes = np.unique(own, return_inverse=True)[1]
            keys[j] = stream(0, j).integers(2**63, size=codes.max() + 1, dtype=np.uint64)[codes]
        return keys

    def _combined(self, inputs: list[int]) -> np.ndarray:
        return sum((self._keys[j] for j in inputs), np.zeros(len(self._settings), np.uint64))

    def _sizes(self, inputs: list[int]) -> IntArray:
        """Return how many settings share each combination of these inputs."""
        return np.unique(self._combined(inputs), return_counts=True)[1]

    def _simulations(self) -> Groups | None:
        """Find inputs that were set together, and held while others were swept."""
        block = self._block([*self.levels])
        rest = [j for j in self._keys if j not in block]
        if len(rest) > len(block) and self.levels.keys() >= {*rest}:
            block = max(block, self._block(rest), key=len)
        sizes, discrete = self._sizes(block), [j for j in block if self.is_discrete(j)]
        # Where categories and counts alone tell the groups apart, a new point lies in one of them.
        if len(block) < 2 or len(sizes) < LEAST_GROUPS or len(self._sizes(discrete)) == len(sizes):
            return None
        if np.median(sizes) < 2:
            return None
        codes = np.column_stack([self.level_of(j) for j in block])
        return Groups(
            "simulations", np.unique(codes, axis=0, return_inverse=True)[1].ravel(), block
        )

    def _block(self, inputs: list[int]) -> list[int]:
        """Take away swept inputs, until the rest repeat and none is crossed with the others."""
        while len(inputs) > 1:
            count = len(self._sizes(inputs))
            without = [len(self._sizes([i for i in inputs if i != j])) for j in inputs]
            if 2 * count <= len(self._settings) and count < _CROSSED * min(without):
                break
            swept = np.lexsort([[-len(self.levels[j]) for j in inputs], without])[0]
            inputs = inputs[:swept] + inputs[swept + 1 :]
        return inputs

    def _grid_levels(self) -> Groups | None:
        """On a grid, take the levels of the input that they resolve least well."""
        roughness = {
            j: self._roughness(j)
            for j, values in self.levels.items()
            if len(values) >= LEAST_GROUPS and not self.is_discrete(j)
            if np.median(self._sizes([i for i in self._keys if i != j])) >= max(3, len(values) / 3)
        }
        if not roughness:
            return None
        j = max(roughness, key=roughness.__getitem__)
        return Groups("levels", np.unique(self.level_of(j), return_inverse=True)[1], [j])

    def _roughness(self, j: int) -> float:
        """Return the size of the outputs' third differences along the grid's lines."""
        line = self._combined([i for i in self._keys if i != j])
        order = np.lexsort([self.x[self._settings, j], line])
        line, y = line[order], self.y[self._settings][order]
        y = y / (np.nanmax(y, axis=0) - np.nanmin(y, axis=0) + np.finfo(float).tiny)
        steps = np.diff(y, 3, axis=0)[line[3:] == line[:-3]]
        return float(np.nansum(steps**2) / max(len(steps), 1))

    def _clusters(self) -> Groups | None:
        inputs = [j for j in self._keys if not self.is_discrete(j)]
        if not inputs or len(self._settings) < 3 * LEAST_GROUPS:
            return None
        rng, x = stream(0), self.x[:, inputs]
        unit = (x - x.min(axis=0)) / np.ptp(x, axis=0)
        sample = unit[rng.permutation(self._settings)[:_MOST_CLUSTERED]]
        to_new = np.median(distance_to(sample, rng.random((128, len(inputs)))))
        if np.median(distance_to(sample, sample[:128], neighbour=2)) > _CLUSTERED * to_new:
            return None
        from scipy.cluster.hierarchy import fcluster, linkage

        labels = fcluster(linkage(sample, "single"), 0.6 * to_new, "distance") - 1
        sizes = np.bincount(labels)
        if len(sizes) < LEAST_GROUPS or np.median(sizes) < 3 or sizes.max() > 0.4 * len(sample):
            return None
        return Groups("clusters", labels[nearest(sample, unit, 1)[1][:, 0]], [])

    @cached_property
    def holes(self) -> list[FoundHole]:
        new = self.encode(self.new_points(_NEW_POINTS, between_levels=False))
        return find_holes(self.encode(self.x), new, self._independent_runs)

    def _independent_runs(self, columns: IntArray) -> int:
        groups, inputs = self.groups, self.owners[columns]
        if groups is None or groups.kind == "levels":
            return len(self._settings)
        is_held = groups.kind == "clusters" or np.isin(inputs, groups.inputs).all()
        return groups.size if is_held else len(self._settings)

    def in_holes(self, x: FloatArray) -> BoolArray:
        """Return (m, inputs): which values of checked rows lie in a combination never run."""
        marks, encoded = np.zeros(x.shape, dtype=bool), self.encode(x) if self.holes else x
        for each in self.holes:
            marks[:, self.owners[each.columns]] |= (each.hole.depth(encoded) != 0)[:, None]
        return marks

    @cached_property
    def coarse_inputs(self) -> list[int]:
        """The continuous inputs with few levels, between which no held-out run ever lies."""
        held = self.groups.inputs if self.groups else []
        few = (j for j, values in self.levels.items() if len(values) <= _MOST_COARSE_LEVELS)
        return [j for j in few if j not in held and not self.is_discrete(j)]

    def new_points(self, count: int, *, between_levels: bool) -> FloatArray:
        """Return points that a user may ask about: each input over its values, independently."""
        rng, columns = stream(1), []
        for j, column in enumerate(self.x[self._settings].T):
            values = self.levels[j] if j in self.levels else np.unique(column)
            place = rng.permutation((np.arange(count) + 0.5) / count)
            if between_levels and not self.is_discrete(j):
                columns.append(np.interp(place, np.linspace(0, 1, len(values)), values))
            else:
                columns.append(values[(place * len(values)).astype(int)])
        return np.column_stack(columns)


def _levels_of(column: FloatArray) -> FloatArray | None:
    """Return the values, or the centres of the readings, if most of them were run twice or more."""
    values, counts = np.unique(column, return_counts=True)
    gaps = np.diff(values / (np.ptp(values) or 1))
    is_jitter = gaps < (1e-6 if 2 * len(values) <= len(column) else _JITTER)
    level = np.r_[0, np.cumsum(~is_jitter)]
    sizes = np.bincount(level, counts)
    if 2 * len(sizes) > len(column) or gaps[is_jitter].sum() > _ALL_JITTER:
        return None
    if not is_jitter.any():
        return values
    widest = np.bincount(level[1:], gaps * is_jitter).max()
    if np.median(sizes) < 3 or gaps[~is_jitter].min(initial=1) < 2 * widest:
        return None
    return np.bincount(level, values * counts) / sizes
