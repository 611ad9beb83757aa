"""Named columns that remember where they came from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.cells import fault_of, is_word, read_cell
from surrogate_hub.tables.names import find_column
from surrogate_hub.text import quote

Column: TypeAlias = NDArray[Any]
NUMERIC_KINDS = "fiub"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Columns of equal length. Cells are checked when used, so an unused column may hold anything.

    Attributes:
        source: What messages call the table: a file's name, or an argument's.
        names: The columns' names.
    """

    names: tuple[str, ...]
    columns: tuple[Column, ...]
    source: str
    row_numbers: IntArray | None = None  # What messages call each row. By default its index.
    is_named: bool = True  # Whether the names are the user's own.
    is_vector: bool = False  # Whether the data was one-dimensional.
    categorical: frozenset[str] = frozenset()  # The columns whose type declares them categories.
    labels: Any = None  # A data frame's own row labels, as a pandas Index.

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __repr__(self) -> str:
        return f"<Table {self.source}: {len(self)} rows of {', '.join(self.names)}>"

    def find(self, name: str | int) -> int:
        """Return the position of the column that a user means."""
        return find_column(name, self.names, self.source)

    def select(self, names: Iterable[str | int]) -> "Table":
        """Return the given columns, in the given order."""
        positions = [self.find(name) for name in names]
        found = tuple(self.names[position] for position in positions)
        return replace(self, names=found, columns=tuple(self.columns[j] for j in positions))

    def take(self, rows: slice | ArrayLike) -> "Table":
        """Return the rows that a slice, indices or a mask pick. They keep their numbers."""
        if isinstance(rows, slice):  # Costs only the slice, however long the table is.
            picked = np.arange(*rows.indices(len(self)))
        else:
            picked = np.arange(len(self))[rows]  # type: ignore[index]
        numbers = picked if self.row_numbers is None else self.row_numbers[picked]
        labels = None if self.labels is None else self.labels[picked]
        columns = tuple(column[picked] for column in self.columns)
        return replace(self, columns=columns, row_numbers=numbers, labels=labels)

    def locate(self, row: int) -> str:
        """Return a row's place as the user sees it, such as "runs.csv, row 17"."""
        return f"{self.source}, row {row if self.row_numbers is None else self.row_numbers[row]}"

    def cell_error(self, row: int | np.integer, name: str | int, problem: str) -> SurrogateError:
        """Return the error for one cell, where `problem` continues "column 'a' ..."."""
        column = quote(self.names[self.find(name)])
        return SurrogateError(f"{self.locate(int(row))}: column {column} {problem}")

    def distinct(self, name: str | int) -> tuple[list[float | str], IntArray]:
        """Return a column's different cells, read by `read_cell`, and each row's index in them."""
        cells, codes = factorize(self.columns[self.find(name)])
        values = []
        for code, cell in enumerate(cells):
            try:
                values.append(read_cell(cell))
            except TypeError as problem:
                raise self.cell_error(np.argmax(codes == code), name, f"holds {problem}.") from None
        return values, codes

    def numbers(self, name: str | int, advice: str = "") -> FloatArray:
        """Return a column as floats, NaN where it is empty. A word is refused, with `advice`."""
        if (column := self.columns[self.find(name)]).dtype.kind in NUMERIC_KINDS:
            return column.astype(np.float64, copy=False)
        values, codes = self.distinct(name)
        for code, value in enumerate(values):
            if is_word(value):
                what = fault_of(value) or "not a number"
                problem = f"holds {quote(str(value))}, which is {what}. {advice}".rstrip()
                raise self.cell_error(np.argmax(codes == code), name, problem)
        return np.array([math.nan if isinstance(value, str) else value for value in values])[codes]


def column_of(cells: Sequence[object]) -> Column:
    """Return floats if every cell is a number, and otherwise the cells."""
    return np.array(cells, dtype=np.float64 if set(map(type, cells)) <= {float, int} else object)


def factorize(column: Column) -> tuple[Sequence[object], IntArray]:
    """Return a column's different cells, and each row's index among them."""
    if column.dtype.kind in NUMERIC_KINDS + "mM":
        unique, codes = np.unique(column, return_inverse=True)
        # Through text, so that a float32 0.1 is the same cell as a float64 0.1.
        return list(unique.astype(str) if column.dtype == np.float32 else unique), codes
    cells = column.tolist()
    try:
        index = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:  # A cell holds a list or the like, which the caller will point at.
        return cells, np.arange(len(cells))
    return list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
