"""A model's inputs and outputs: which columns they are, and reading them as numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.categories import DECLARE_IT, find_levels, holds_labels, level_indices
from surrogate_hub.tables.convert import numbered
from surrogate_hub.tables.matching import match_columns, whole_table
from surrogate_hub.tables.names import several
from surrogate_hub.tables.table import NUMERIC_KINDS, Column


@dataclass(frozen=True)
class InputSchema:
    """The inputs that a model was fitted to."""

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]  # The sorted labels of each that is a category.
    is_named: bool = True  # Whether the training data named its columns.

    @classmethod
    def infer(cls, data: Any, categories: Any = None) -> "InputSchema":
        """Describe training data. Text columns are categories, as are those in `categories`."""
        table = whole_table(data, "x")
        declared = {*table.select(several(categories)).names, *table.categorical}
        levels: list[tuple[str, ...] | None] = [None] * len(table.names)
        for j, name in enumerate(table.names):
            if name in declared or holds_labels(table, j):
                levels[j] = find_levels(table, j, name in declared)
            else:
                table.numbers(j, f"Correct the cell or, if the column is a category, {DECLARE_IT}.")
        return cls(table.names, tuple(levels), table.is_named)

    def read(self, data: Any) -> FloatArray:
        """Return (m, d) finite numbers, a category as its level's index. It may not be a copy."""
        if type(data) is np.ndarray and data.dtype.kind in NUMERIC_KINDS and not any(self.levels):
            rows = data[np.newaxis] if data.shape == (len(self.names),) else data
            if rows.shape[1:] == (len(self.names),) and np.isfinite(rows).all():
                return rows.astype(np.float64, copy=False)
        table = match_columns(data, self.names, self.is_named, "x")
        x = np.empty((len(table), len(self.names)))
        for j, levels in enumerate(self.levels):
            x[:, j] = table.numbers(j) if levels is None else level_indices(table, j, levels)
        if not np.isfinite(x).all():
            row, position = np.argwhere(~np.isfinite(x))[0]
            state = "empty (NaN)" if np.isnan(x[row, position]) else "infinite"
            raise table.cell_error(row, position, f"is {state}. Every input needs a finite value.")
        return x

    def decode(self, x: FloatArray) -> dict[str, Column]:
        """Undo `read`: return each input's numbers or labels, by name."""
        return {
            name: column if levels is None else np.array(levels, object)[column.astype(np.intp)]
            for name, levels, column in zip(self.names, self.levels, x.T, strict=True)
        }

    def to_json(self) -> dict[str, Any]:
        levels = [None if labels is None else list(labels) for labels in self.levels]
        return {"names": list(self.names), "levels": levels, "is_named": self.is_named}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "InputSchema":
        names = tuple(map(str, saved["names"]))
        levels = tuple(None if each is None else tuple(map(str, each)) for each in saved["levels"])
        if len(levels) != len(names):
            raise SurrogateError(f"{len(names)} inputs are named, but {len(levels)} described.")
        return cls(names, levels, bool(saved["is_named"]))


@dataclass(frozen=True, eq=False)
class Outputs:
    """The results of n runs."""

    names: tuple[str, ...]
    values: FloatArray  # (n, k), NaN where a run failed.
    is_vector: bool  # Whether the data was one-dimensional.
    locate: Callable[[int], str]  # Gives a row's place as the user sees it.


def read_outputs(data: Any, names: Sequence[str] | None = None) -> Outputs:
    """Read every column of `data`, or those that stand for a fitted model's outputs `names`."""
    if names is None:
        table = whole_table(data, "y")
    else:
        is_named = tuple(names) not in (("y",), numbered("y", len(names)))
        table = match_columns(data, names, is_named, "y")
    if_failed = "If the run failed, leave the cell empty."
    values = np.column_stack([table.numbers(j, if_failed) for j in range(len(table.names))])
    if np.isinf(values).any():
        row, position = np.argwhere(np.isinf(values))[0]
        raise table.cell_error(row, position, f"is infinite. {if_failed}")
    return Outputs(tuple(names or table.names), values, table.is_vector, table.locate)
