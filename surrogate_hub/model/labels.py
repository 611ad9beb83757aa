"""Outputs that are text with two labels, such as "fail" and "pass", read as 0 and 1."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from surrogate_hub.tables import Table, as_table
from surrogate_hub.tables.categories import holds_labels, level_indices
from surrogate_hub.tables.cells import is_word
from surrogate_hub.tables.names import fold, matching_columns

Labels: TypeAlias = tuple[str, ...] | None


def find_labels(y: Table) -> list[Labels]:
    """Return each column's two labels in alphabetical order, or None if it has not two."""
    found: list[Labels] = []
    for j in range(len(y.names)):
        words = [str(v) for v in y.distinct(j)[0] if is_word(v)] if holds_labels(y, j) else []
        is_pair = len({*map(fold, words)}) == len(words) == 2
        found.append(tuple(sorted(words, key=fold)) if is_pair else None)
    return found


def as_numbers(y: Any, names: Sequence[str], labels: Sequence[Labels]) -> Any:
    """Return y with the labels of the outputs `names` replaced. An empty cell stays empty."""
    if not any(labels):
        return y
    table = as_table(y, "y")
    columns = list(table.columns)
    for j, (name, own) in enumerate(zip(names, labels, strict=True)):
        position, *_ = (*matching_columns(name, table.names), j)
        if own and position < len(columns) and holds_labels(table, position):
            values, codes = table.distinct(position)
            ran = np.array(list(map(is_word, values)))[codes]
            columns[position] = np.full(len(table), np.nan)
            columns[position][ran] = level_indices(table.take(ran), position, own)
    return replace(table, columns=tuple(columns))
