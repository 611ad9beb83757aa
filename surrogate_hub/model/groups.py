"""Reading the groups that a user states: runs to be held out together."""

from typing import Any

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table, as_table
from surrogate_hub.tables.table import NUMERIC_KINDS


def read_groups(groups: Any, rows: int) -> IntArray:
    """Return a number for each run's label."""
    table = as_table(groups, "groups")
    if len(table.names) != 1 or len(table) != rows:
        raise SurrogateError(
            f"groups must be a column's name, or a label for each of the {rows} runs, but has "
            f"{len(table)} rows of {len(table.names)}."
        )
    return _numbered(table, 0)


def split_off_groups(x: Any, name: str | int) -> tuple[Table, IntArray]:
    """Return x without the column that labels the groups, and those groups.

    The column stays if it is an input: a quantity, and no other input tells the groups apart.
    """
    table = as_table(x, "x")
    groups = _numbered(table, position := table.find(name))
    others = [j for j in range(len(table.names)) if j != position]
    if (column := table.columns[position]).dtype.kind in NUMERIC_KINDS:
        first = np.unique(groups, return_index=True)[1]
        codes = [table.distinct(j)[1] for j in others]
        held = [each[first] for each in codes if (each == each[first][groups]).all()]
        are_told_apart = len({*zip(*held, strict=True)}) == len(first)
        is_serial = (np.diff(np.unique(column.astype(float))) == 1).all()
        if not (are_told_apart or is_serial):
            return table, groups
    return table.select(others), groups


def _numbered(table: Table, position: int) -> IntArray:
    values, codes = table.distinct(position)
    for code, value in enumerate(values):
        if value == "" or value != value:
            raise table.cell_error(np.argmax(codes == code), position, "has no group's label.")
    return codes
