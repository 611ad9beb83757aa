"""Lining up new data with the columns that a model was fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.convert import as_table
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.tables.table import Table
from surrogate_hub.text import listing


def whole_table(data: Any, source: str) -> Table:
    """Return training data as a table with rows, columns and no name used twice."""
    table = as_table(data, source)
    if not table.names or not len(table):
        raise SurrogateError(f"{table.source} has no {'rows' if table.names else 'columns'}.")
    for name in table.names if len(set(table.names)) < len(table.names) else ():
        table.find(name)
    return table


def match_columns(data: Any, names: Sequence[str], is_named: bool, source: str) -> Table:
    """Return the columns of `data` that stand for `names`, in that order.

    They are matched by name if both sides have names, and otherwise by position.
    """
    table = as_table(data, source)
    if table.is_vector and table.labels is not None and _has_all(table.labels[:1000], names):
        table = as_table(dict(zip(table.labels, table.columns[0], strict=True)), source)  # One row.
    if table.names == tuple(names):
        return table
    if _goes_by_name(table, names, is_named):
        return _select_once_each(table, names)
    if table.is_vector and len(names) > 1 and len(table) == len(names):
        return Table(tuple(names), tuple(table.columns[0][:, np.newaxis]), table.source)
    if len(table.names) != len(names):
        found = f"is a vector of {len(table)}" if table.is_vector else f"has {len(table.names)}"
        raise SurrogateError(
            f"The model needs {len(names)} column{'s' * (len(names) > 1)} ({listing(names)}), "
            f"but {table.source} {found}."
        )
    return table if table.is_named else replace(table, names=tuple(names))


def _goes_by_name(table: Table, names: Sequence[str], is_named: bool) -> bool:
    if not table.is_named:
        return False
    # pandas labels the columns of an array 0, 1, 2..., which nobody chose.
    has_default_labels = all(name == str(position) for position, name in enumerate(table.names))
    return (is_named and not has_default_labels) or _has_all(table.names, names)


def _has_all(labels: Sequence[object], names: Sequence[str]) -> bool:
    texts = [label for label in labels if isinstance(label, str)]
    return all(matching_columns(name, texts) for name in names)


def _select_once_each(table: Table, names: Sequence[str]) -> Table:
    """Select by name, without letting one column "t" stand for both "t" and "T"."""
    selected = table.select(names)
    for name, found in zip(names, selected.names, strict=True):
        if name != found and selected.names.count(found) > 1:
            raise SurrogateError(f"{table.source} has no column {name!r}, only {found!r}.")
    return selected
