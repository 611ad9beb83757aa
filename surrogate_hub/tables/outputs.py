"""A model's outputs as numbers, with the failed runs marked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.tables.convert import numbered
from surrogate_hub.tables.matching import match_columns, whole_table

_IF_FAILED = "If the run failed, leave the cell empty."


@dataclass(frozen=True, eq=False)
class Outputs:
    """The results of n runs.

    Attributes:
        values: (n, k) numbers, NaN where a run failed.
        is_vector: Whether the data was one-dimensional.
        locate: Gives a row's place as the user sees it.
    """

    names: tuple[str, ...]
    values: FloatArray
    is_vector: bool
    locate: Callable[[int], str]


def read_outputs(data: Any, names: Sequence[str] | None = None) -> Outputs:
    """Read every column of `data`, or those that stand for a fitted model's outputs `names`."""
    if names is None:
        table = whole_table(data, "y")
    else:
        is_named = tuple(names) not in (("y",), numbered("y", len(names)))
        table = match_columns(data, names, is_named, "y")
    values = np.column_stack([table.numbers(j, _IF_FAILED) for j in range(len(table.names))])
    if np.isinf(values).any():
        row, position = np.argwhere(np.isinf(values))[0]
        raise table.cell_error(row, position, f"is infinite. {_IF_FAILED}")
    return Outputs(tuple(names or table.names), values, table.is_vector, table.locate)
