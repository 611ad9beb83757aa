"""A model's inputs: which columns they are, and reading them as finite numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.categories import DECLARE_IT, find_levels, holds_labels, level_indices
from surrogate_hub.tables.matching import match_columns, whole_table
from surrogate_hub.tables.names import several
from surrogate_hub.tables.table import NUMERIC_KINDS, Column, Table


@dataclass(frozen=True)
class InputSchema:
    """The inputs that a model was fitted to.

    Attributes:
        levels: For each input, its sorted labels if it is a category, or None.
        is_named: Whether the training data named its columns.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]
    is_named: bool = True

    @classmethod
    def infer(cls, data: Any, categories: Any = None) -> "InputSchema":
        """Describe training data. Text columns are categories, as are those in `categories`."""
        table = whole_table(data, "x")
        declared = {
            table.names[table.find(name)] for name in several(categories)
        } | table.categorical
        levels = tuple(
            _infer_levels(table, position, name in declared)
            for position, name in enumerate(table.names)
        )
        return cls(table.names, levels, table.is_named)

    def read(self, data: Any) -> FloatArray:
        """Return (m, d) finite numbers, with a category as the index of its level.

        The result may be `data` itself, so copy it before keeping or changing it.
        """
        if type(data) is np.ndarray and (x := self._without_copying(data)) is not None:
            return x
        table = match_columns(data, self.names, self.is_named, "x")
        x = np.empty((len(table), len(self.names)))
        for position, (column, levels) in enumerate(zip(table.columns, self.levels, strict=True)):
            if levels is not None:
                x[:, position] = level_indices(table, position, levels)
            else:
                is_numeric = column.dtype.kind in NUMERIC_KINDS
                x[:, position] = column if is_numeric else table.numbers(position)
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

    def _without_copying(self, array: Column) -> FloatArray | None:
        """Return an array that needs no more than a glance, or None."""
        width = len(self.names)
        if array.ndim == 1 and (width == 1 or len(array) == width):
            array = array.reshape(-1, width)
        if array.shape[1:] != (width,) or array.dtype.kind not in NUMERIC_KINDS or any(self.levels):
            return None
        x = array.astype(np.float64, copy=False)
        return x if np.isfinite(x).all() else None


def _infer_levels(table: Table, position: int, is_declared: bool) -> tuple[str, ...] | None:
    if is_declared or holds_labels(table, position):
        return find_levels(table, position, is_declared)
    table.numbers(position, f"Correct the cell or, if the column is a category, {DECLARE_IT}.")
    return None
