"""Checked runs in the user's units, and the reading of their noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Parameter
from surrogate_hub.model.options import Options, known_variance
from surrogate_hub.tables import Outputs, Table, as_table, find_column, row_labels
from surrogate_hub.tables.names import matching_columns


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
    """

    x: FloatArray
    y: FloatArray
    noise: FloatArray
    codes: FloatArray
    groups: IntArray | None = None
    given_names: np.ndarray | None = None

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
        y, names = np.where(is_code, np.nan, outputs.values), outputs.names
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
        for row, j in np.argwhere(np.isnan(variances) & ~np.isnan(y) & given)[:1]:
            raise SurrogateError(f"{outputs.locate(row)}: the noise of {names[j]!r} is empty.")
        return cls(np.array(x, order="C"), y, variances, np.where(is_code, outputs.values, np.nan))

    def take(self, rows: BoolArray | IntArray) -> "Runs":
        groups = None if self.groups is None else self.groups[rows]
        return Runs(self.x[rows], self.y[rows], self.noise[rows], self.codes[rows], groups)

    def joined(self, other: "Runs") -> "Runs":
        """Append runs. If groups were stated, these are new ones; by default, a single one."""
        parts = [
            (getattr(self, name), getattr(other, name)) for name in ("x", "y", "noise", "codes")
        ]
        joined = Runs(*map(np.concatenate, parts))
        if self.groups is None:
            return joined
        new = np.zeros(len(other.x), int) if other.groups is None else other.groups
        return replace(joined, groups=np.r_[self.groups, new + self.groups.max() + 1])

    def only(self, j: int) -> "Runs":
        one = slice(j, j + 1)
        return replace(self, y=self.y[:, one], noise=self.noise[:, one], codes=self.codes[:, one])

    def is_known_code(self, y: FloatArray) -> BoolArray:
        """Mark the cells of further results (m, outputs) that hold one of these runs' codes."""
        return np.transpose([np.isin(new, own) for new, own in zip(y.T, self.codes.T, strict=True)])

    def of_output(self, j: int) -> tuple[FloatArray, FloatArray, FloatArray | None]:
        """Return x, y and any known noise, for the runs that succeeded."""
        rows = ~np.isnan(self.y[:, j])
        noise = self.noise[rows, j]
        return self.x[rows], self.y[rows, j], None if np.isnan(noise).any() else noise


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
    variances = np.full((rows, len(noise)), np.nan)
    for j, given in enumerate(noise):
        if isinstance(given, np.ndarray):
            if len(given) != rows:
                raise SurrogateError(f"noise has {len(given)} rows, but x has {rows}.")
            variances[:, j] = given
        elif given is not None:
            variances[:, j] = known_variance(given)
    return variances
