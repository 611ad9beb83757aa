"""A table of samples, whose rows are the equally likely settings of some inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import InputSchema, Table, as_table, find_column
from surrogate_hub.tables.convert import frame_table
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.text import listing

_LEAST_ROWS = 3  # Two could be the ends of ranges.


@dataclass(frozen=True, eq=False)
class Samples:
    """The (n, k) `values` of k inputs.

    The rows are the leaves of a balanced k-d tree, each with an equal cell of the unit cube. So
    uniform points give every row its due, and near points give alike rows.
    """

    inputs: list[int]
    values: FloatArray

    def at(self, unit: FloatArray) -> FloatArray:
        """Take (m, k) points."""
        unit, low, size = unit.copy(), np.zeros(len(unit), int), np.full(len(unit), len(self))
        for axis in self._axes:
            u, half = unit[:, axis] * size, size // 2
            is_upper = u >= half
            low, size = low + is_upper * half, np.where(is_upper, size - half, half)
            unit[:, axis] = (u - is_upper * half) / size
        return self.values[self._order[low]]

    def centres(self) -> FloatArray:
        """Return a point in each row's cell."""
        leaf, size = np.arange(len(self)), np.full(len(self), len(self))
        corner, width = np.zeros(self.values.shape), np.ones(self.values.shape)
        for axis in self._axes:
            is_upper = leaf >= (half := size // 2)
            corner[:, axis] += is_upper * width[:, axis] * half / size
            width[:, axis] *= (part := np.where(is_upper, size - half, half)) / size
            leaf, size = leaf - is_upper * half, part
        return corner + width / 2

    def __len__(self) -> int:
        return len(self.values)

    @property
    def _axes(self) -> list[int]:
        return [level % len(self.inputs) for level in range((len(self) - 1).bit_length())]

    @cached_property
    def _order(self) -> IntArray:
        order, low, size = np.arange(len(self)), np.zeros(len(self), int), len(self)
        for axis in self._axes:
            order = order[np.lexsort([self.values[order, axis], low])]
            is_upper = np.arange(len(self)) - low >= (half := size // 2)
            low, size = low + is_upper * half, np.where(is_upper, size - half, half)  # type: ignore[assignment]
        return order


def split_samples(stated: Any, names: Sequence[str] | None) -> tuple[Table | None, Any]:
    """Return any table of samples in what is stated of a model's inputs, and the rest.

    It is the whole of it, a dict's entry under a tuple of its columns, or a dict's arrays.
    """
    table = frame_table(stated, "The table of samples")
    rest: dict[Any, Any] = {}
    if table is not None and table.is_vector:
        return None, stated
    if isinstance(stated, np.ndarray) and names and stated.shape[1:] == (len(names),):
        if stated.shape != (len(names), 2):
            table = as_table(dict(zip(names, stated.T, strict=True)), "The table of samples")
    elif isinstance(stated, Mapping):
        table, rest = _among(stated)
    if table is None:
        return None, stated
    if len(table) < _LEAST_ROWS:
        raise SurrogateError(
            f"A table of samples needs at least {_LEAST_ROWS} rows, but this has {len(table)}. "
            "Bounds are a list or a dict by input, not a data frame."
        )
    return table, rest


def _among(stated: Mapping[Any, Any]) -> tuple[Table | None, dict[Any, Any]]:
    columns = {key: v for key, v in stated.items() if hasattr(v, "dtype") and np.ndim(v) == 1}
    lengths = {len(v) for v in columns.values() if np.asarray(v).dtype.kind in "fiu"} - {1, 2}
    columns = {key: v for key, v in columns.items() if len(v) in lengths}
    tables = [as_table(columns, "The table of samples")] if columns else []
    for key in [key for key in stated if isinstance(key, tuple)]:
        table = as_table(stated[key], "The table of samples")
        if not table.is_named and len(table.names) == len(key):
            table = as_table(dict(zip(key, table.columns, strict=True)), table.source)
        tables.append(table.select(key))
    if len(tables) > 1:
        raise SurrogateError("State one table of samples, with a column for each of its inputs.")
    rest = {k: v for k, v in stated.items() if k not in columns and not isinstance(k, tuple)}
    return tables[0] if tables else None, rest


def read_samples(table: Table, schema: InputSchema, stated: Sequence[int]) -> Samples:
    """Read the columns that are inputs. Others are refused if they may be an input, misspelt."""
    inputs = [i for i, name in enumerate(schema.names) if matching_columns(name, table.names)]
    if twice := [schema.names[i] for i in inputs if i in stated]:
        raise SurrogateError(f"{table.source} holds {listing(twice)}, which has bounds too.")
    if not inputs or len(inputs) + len(stated) < len(schema.names):
        for name in table.names:
            find_column(name, schema.names, "For the table of samples, the model's x")
    own = InputSchema(
        tuple(schema.names[i] for i in inputs), tuple(schema.levels[i] for i in inputs)
    )
    return Samples(inputs, own.read(table.select(own.names)))
