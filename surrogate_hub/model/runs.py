"""Checked runs in the user's units, and the reading of their noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, as_index, nearly_distinct_rows
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Parameter
from surrogate_hub.model.options import Options, known_variance
from surrogate_hub.tables import Outputs, Table, as_table, find_column, row_labels
from surrogate_hub.tables.names import matching_columns

Columns: TypeAlias = int | Sequence[int] | IntArray


@dataclass(frozen=True)
class Runs:
    """The runs that a model holds.

    Attributes:
        x: (n, inputs), with a category as the index of its level.
        y: (n, outputs), NaN where a run failed.
        noise: (n, outputs) known variances, NaN where unknown.
        codes: (n, outputs) the failure code that a run gave in place of a value, or NaN.
        groups: (n,) the groups that the user stated, as numbers.
        given_names: (n,) what the user's table calls each run. A model file does not keep them.
        gradients: (n, inputs, outputs) the slopes that the simulator gave, NaN where unknown.
        coarser: With several fidelities, these are one level's runs, and those the next one down.
    """

    x: FloatArray
    y: FloatArray
    noise: FloatArray
    codes: FloatArray
    groups: IntArray | None = None
    given_names: np.ndarray | None = None
    gradients: FloatArray | None = None
    coarser: "Runs | None" = None

    @property
    def names(self) -> np.ndarray:
        return np.arange(len(self.x)) if self.given_names is None else self.given_names

    @classmethod
    def checked(
        cls,
        x: FloatArray,
        outputs: Outputs,
        options: Sequence[Options],
        noise: Sequence[Any],
        is_code: BoolArray,
    ) -> "Runs":
        """Take each output's noise as a variance per row, one for all rows, or None."""
        y, names, codes = outputs.values, outputs.names, unknown(is_code.shape)
        if is_code.any():
            y, codes = np.where(is_code, np.nan, y), np.where(is_code, y, np.nan)
        if len(x) != len(y):
            raise SurrogateError(f"x has {len(x)} rows, but y has {len(y)}.")
        for row, j in np.argwhere((y <= 0) & np.array([bool(each.log) for each in options]))[:1]:
            raise SurrogateError(
                f"{outputs.locate(row)}: column {names[j]!r} holds {y[row, j]:g}, which has no "
                "logarithm. Fit it without the log or, if the run failed, leave the cell empty."
            )
        low, high = np.transpose([each.bounds or (-np.inf, np.inf) for each in options])
        for row, j in np.argwhere((y < low) | (y > high))[:1]:
            raise SurrogateError(
                f"{outputs.locate(row)}: column {names[j]!r} holds {y[row, j]:.10g}, outside its "
                f"bounds, {low[j]:g} to {high[j]:g}. If the run failed, leave the cell empty."
            )
        variances = row_variances(noise, len(x))
        given = np.array([each is not None for each in noise])
        for row, j in np.argwhere(given & np.isnan(variances) & ~np.isnan(y))[:1]:
            raise SurrogateError(f"{outputs.locate(row)}: the noise of {names[j]!r} is empty.")
        return cls(np.array(x, order="C"), y, variances, codes)

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray, groups: IntArray | None = None) -> "Runs":
        """Return runs of which nothing more is known."""
        return cls(x, y, unknown(y.shape), unknown(y.shape), groups)

    @property
    def levels(self) -> list["Runs"]:
        """The runs of each fidelity, the cheapest first."""
        return [*self.coarser.levels, self] if self.coarser else [self]

    def by_level(self, levels: IntArray, count: int) -> "Runs":
        """Part the runs by each one's level, and return the best level's."""
        parted = None
        for rows in levels == np.arange(count)[:, None]:
            parted = replace(self.take(rows), given_names=self.names[rows], coarser=parted)
        return parted or self

    @property
    def pooled(self) -> "Runs":
        """The settings and results of all levels together, which show where a model is informed."""
        if self.coarser is None:
            return self
        x, y, groups = zip(*((each.x, each.y, each.groups) for each in self.levels), strict=True)
        return Runs.of(
            np.vstack(x), np.vstack(y), None if self.groups is None else np.hstack(groups)
        )

    def take(self, rows: BoolArray | IntArray) -> "Runs":
        """A setting or group that is left out leaves the coarser levels too, as a new one would."""
        taken = self._own(rows)
        if self.coarser is None:
            return taken
        levels, coarser = self.levels, None
        every = self.pooled
        labels = nearly_distinct_rows(every.x)[1] if every.groups is None else every.groups
        *below, own = np.split(labels, np.cumsum([len(each.x) for each in levels[:-1]]))
        for each, theirs in zip(levels, below, strict=False):
            kept = ~np.isin(theirs, np.setdiff1d(own, own[rows]))
            coarser = replace(each._own(kept), coarser=coarser)
        return replace(taken, coarser=coarser)

    def _own(self, rows: BoolArray | IntArray) -> "Runs":
        y = self.y[rows]
        noise, codes = (unknown(y.shape) if is_unknown(a) else a[rows] for a in self._beside_y)
        groups = None if self.groups is None else self.groups[rows]
        slopes = None if self.gradients is None else self.gradients[rows]
        return Runs(self.x[rows], y, noise, codes, groups, None, slopes)

    @property
    def _beside_y(self) -> tuple[FloatArray, FloatArray]:
        return self.noise, self.codes

    def joined(self, other: "Runs") -> "Runs":
        """Append runs. If groups were stated, these are new ones; by default, a single one."""
        y, groups, slopes = np.vstack([self.y, other.y]), None, None
        noise, codes = (
            unknown(y.shape) if all(map(is_unknown, pair)) else np.vstack(pair)
            for pair in zip(self._beside_y, other._beside_y, strict=True)
        )
        if self.groups is not None:
            new = np.zeros(len(other.x), int) if other.groups is None else other.groups
            groups = np.r_[self.groups, new + self.groups.max(initial=0) + 1]
        if self.gradients is not None or other.gradients is not None:
            slopes = np.vstack([self._slopes(), other._slopes()])
        coarser = (
            self.coarser.joined(other.coarser) if self.coarser and other.coarser else self.coarser
        )
        return Runs(np.vstack([self.x, other.x]), y, noise, codes, groups, None, slopes, coarser)

    def _slopes(self) -> FloatArray:
        shape = (*self.x.shape, self.y.shape[1])
        return unknown(shape) if self.gradients is None else self.gradients

    def only(self, columns: Columns) -> "Runs":
        """Return the runs of one output or several, sharing their memory if they are adjacent."""
        own = as_index(positions(columns))
        y, slopes = self.y[:, own], None if self.gradients is None else self.gradients[..., own]
        noise, codes = (unknown(y.shape) if is_unknown(a) else a[:, own] for a in self._beside_y)
        slopes = None if slopes is None or np.isnan(slopes).all() else slopes
        coarser = self.coarser and self.coarser.only(columns)
        return replace(self, y=y, noise=noise, codes=codes, gradients=slopes, coarser=coarser)

    def is_known_code(self, y: FloatArray) -> BoolArray:
        """Mark the cells of further results (m, outputs) that hold one of these runs' codes."""
        marks = np.zeros(y.shape, dtype=bool)
        for code in np.unique([] if is_unknown(self.codes) else self.codes[~np.isnan(self.codes)]):
            marks |= (y == code) & (self.codes == code).any(axis=0)
        return marks | self.coarser.is_known_code(y) if self.coarser else marks

    def of_output(self, j: int) -> tuple[FloatArray, FloatArray, FloatArray | None]:
        """Return x, y and any known noise, for the runs that succeeded."""
        rows = ~np.isnan(self.y[:, j])
        noise = self.noise[rows, j]
        return self.x[rows], self.y[rows, j], None if np.isnan(noise).any() else noise


def positions(columns: Columns) -> IntArray:
    return np.atleast_1d(np.asarray(columns, np.intp))


def unknown(shape: tuple[int, ...]) -> FloatArray:
    """Return NaNs that take no memory, and are read-only."""
    return np.broadcast_to(np.nan, shape)


def is_unknown(values: FloatArray) -> bool:
    return not any(values.strides) and bool(np.isnan(values.flat[:1]).all())


def row_names(data: Any, count: int) -> np.ndarray:
    """Return a file's row numbers, a data frame's labels, or else the positions."""
    if isinstance(data, Table) and data.row_numbers is not None and data.labels is None:
        return data.row_numbers
    labels = row_labels(data)
    return np.arange(count) if labels is None or len(labels) != count else np.asarray(labels)


def noise_by_output(noise: Any, names: Sequence[str]) -> list[Any]:
    """Spread a `noise` argument: one for all outputs, a column for each, or a dict by name."""
    if isinstance(noise, Mapping):
        by_position = {find_column(name, names, "y"): each for name, each in noise.items()}
        return [noise_by_output(by_position.get(j), [name])[0] for j, name in enumerate(names)]
    if noise is None or isinstance(noise, str | Parameter) or np.isscalar(noise):
        return [noise] * len(names)
    if isinstance(noise, np.ndarray) and noise.ndim == 0:
        return [noise.item()] * len(names)
    table = as_table(noise, "noise")
    if len(table.names) not in (1, len(names)):
        raise SurrogateError(f"noise has {len(table.names)} columns for {len(names)} outputs.")
    if all(matching_columns(name, table.names) for name in names):
        table = table.select(names)
    elif table.is_named and len(table.names) < len(names) and table.names[0] in names:
        raise SurrogateError(
            f"noise is named after {table.names[0]!r}, but would apply to every output. "
            "Give a dict by output, or an unnamed array for all of them."
        )
    columns = [table.numbers(j) for j in range(len(table.names))]
    for j, column in enumerate(columns):
        for row in np.flatnonzero((column < 0) | np.isinf(column))[:1]:
            raise table.cell_error(row, j, f"holds {column[row]:g}, which is not a variance.")
    return columns * (len(names) // len(columns))


def row_variances(noise: Sequence[Any], rows: int) -> FloatArray:
    """Return (rows, outputs) variances, NaN for an output whose noise is None."""
    if all(given is None for given in noise):
        return unknown((rows, len(noise)))
    variances = np.full((rows, len(noise)), np.nan)
    for j, given in enumerate(noise):
        if isinstance(given, np.ndarray):
            if len(given) != rows:
                raise SurrogateError(f"noise has {len(given)} rows, but x has {rows}.")
            variances[:, j] = given
        elif given is not None:
            variances[:, j] = known_variance(given)
    return variances
