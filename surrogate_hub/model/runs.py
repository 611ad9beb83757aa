"""Checked runs in the user's units, and the reading of their noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Parameter
from surrogate_hub.tables import Outputs, as_table, find_column
from surrogate_hub.tables.names import matching_columns


@dataclass(frozen=True)
class Runs:
    """The runs that a model holds.

    Attributes:
        x: (n, inputs), with a category as the index of its level.
        y: (n, outputs), NaN where a run failed.
        noise: (n, outputs) known variances, NaN where unknown.
    """

    x: FloatArray
    y: FloatArray
    noise: FloatArray

    @classmethod
    def checked(
        cls, x: FloatArray, outputs: Outputs, logged: Sequence[bool | None], noise: Sequence[Any]
    ) -> "Runs":
        """Take each output's noise as a variance per row, one for all rows, or None."""
        y, names = outputs.values, outputs.names
        if len(x) != len(y):
            raise SurrogateError(f"x has {len(x)} rows, but y has {len(y)}.")
        for row, j in np.argwhere((y <= 0) & np.array(logged, dtype=bool))[:1]:
            raise SurrogateError(
                f"{outputs.locate(row)}: column {names[j]!r} holds {y[row, j]:g}, which has no "
                "logarithm. Fit it without the log or, if the run failed, leave the cell empty."
            )
        variances = row_variances(noise, len(x))
        given = np.array([each is not None for each in noise])
        for row, j in np.argwhere(np.isnan(variances) & ~np.isnan(y) & given)[:1]:
            raise SurrogateError(f"{outputs.locate(row)}: the noise of {names[j]!r} is empty.")
        return cls(np.array(x, order="C"), y, variances)

    def take(self, rows: BoolArray) -> "Runs":
        return Runs(self.x[rows], self.y[rows], self.noise[rows])

    def joined(self, other: "Runs") -> "Runs":
        parts = (self.x, other.x), (self.y, other.y), (self.noise, other.noise)
        return Runs(*map(np.concatenate, parts))

    def only(self, j: int) -> "Runs":
        return Runs(self.x, self.y[:, j : j + 1], self.noise[:, j : j + 1])

    def of_output(self, j: int) -> tuple[FloatArray, FloatArray, FloatArray | None]:
        """Return x, y and any known noise, for the runs that succeeded."""
        rows = ~np.isnan(self.y[:, j])
        noise = self.noise[rows, j]
        return self.x[rows], self.y[rows, j], None if np.isnan(noise).any() else noise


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


def known_variance(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) < np.inf:
        raise SurrogateError(f"noise must be a finite variance, zero or more, not {given!r}.")
    return float(given)
