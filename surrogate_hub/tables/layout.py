"""Finding the table in a grid of cells: below its title, without its units row and footer."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.errors import NoRows, SurrogateError, SurrogateWarning
from surrogate_hub.tables.cells import is_number, is_word, label_of, read_cell
from surrogate_hub.tables.limits import MAX_COLUMNS, check_size
from surrogate_hub.tables.names import HEADER_MARK, fold, tidy
from surrogate_hub.tables.notation import is_written_number
from surrogate_hub.tables.table import Column, Table
from surrogate_hub.text import listing

Row: TypeAlias = Sequence[object]

HEAD_ROWS = 200  # The header is looked for among this many rows.
_FOOTER_ROWS = 20
_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_UNIT = re.compile(r"[\[(].*[\])]|[-–1]|([\W\d]*+[^\W\d]{1,4}\d*\b)*[\W\d]*")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|average|avg|mean|std|st\.? ?dev")
_STATISTIC = re.compile(rf"{_TOTAL.pattern}|min(imum)?|max(imum)?|median|count")


def is_blank(cell: object) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell != cell


def is_blank_row(row: Row) -> bool:
    return all(map(is_blank, row))


def is_numeric(cell: object) -> bool:
    if isinstance(cell, str):
        return is_written_number(cell) or is_number(read_cell(cell))
    return isinstance(cell, int | float) and cell == cell


def count_expected(row: Row, expected: Sequence[str]) -> int:
    """Return how many of the expected column names a row holds."""
    return len({fold(_as_text(cell)) for cell in row} & set(map(fold, expected)))


def find_header(head: Sequence[Row], expected: Sequence[str], source: str) -> int:
    """Return the index of the row that names the columns: the fullest one above the numbers."""
    if all(map(is_blank_row, head)):
        raise NoRows(f"{source} is empty.")
    check_size(source, max(map(len, head)), MAX_COLUMNS, "columns")
    start = _first_row_of_numbers(head)
    if start < len(head) and _is_header_of_numbers(head[start], expected):
        return start
    blanks_above = np.cumsum([is_blank_row(row) for row in head])
    filled = [sum(not is_blank(cell) for cell in row) for row in head]
    rank = {
        index: (count_expected(row, expected), filled[index], blanks_above[index])
        for index, row in enumerate(head[:start])
        if filled[index]
    }
    if not rank:
        raise SurrogateError(f"{source} has no header. Add a first row that names the columns.")
    return max(rank, key=rank.__getitem__)


def _first_row_of_numbers(head: Sequence[Row]) -> int:
    numeric = [frozenset(j for j, cell in enumerate(row) if is_numeric(cell)) for row in head]
    counts = Counter(filter(None, numeric))
    if not counts:
        return len(head)
    usual = max(counts, key=lambda positions: (counts[positions], len(positions)))
    return next(i for i, found in enumerate(numeric) if 2 * len(found & usual) > len(usual))


def _is_header_of_numbers(row: Row, expected: Sequence[str]) -> bool:
    """Whether a row is a header such as "load, 0.1, 0.2, 0.3", or pandas' "0, 1, 2"."""
    names = [name for name in as_names(row) if name]
    is_counted = names == [str(position) for position in range(len(names))]
    words = [name for name in names if not is_numeric(name)]
    has_every_name = count_expected(row, expected) == len(set(expected))
    return bool(expected) and has_every_name and (is_counted or bool(words))


def build_table(header: Row, columns: Sequence[Column], numbers: IntArray, source: str) -> Table:
    """Return the runs below a header, without units, footer, index or empty unnamed columns."""
    names = as_names(header)
    used = [j for j, name in enumerate(names) if name or not all(map(is_blank, columns[j]))]
    # An unnamed column is an index only if it comes first.
    used_names = tuple(names[j] or ("" if j == used[0] else f"column {j + 1}") for j in used)
    table = Table(used_names, tuple(columns[j] for j in used), source, numbers)
    return without_index(_without_units_and_footer(table))


def without_index(table: Table) -> Table:
    """Return the columns that are not an unnamed index. There must be some, and some rows."""
    kept = [j for j, name in enumerate(table.names) if not _INDEX_NAME.fullmatch(name)]
    if not kept or not len(table):
        raise NoRows(f"{table.source} has no rows of data under named columns.")
    return table.select(kept)


def _as_text(cell: object) -> str:
    return label_of(float(cell)) if isinstance(cell, float) else tidy(str(cell))


def as_names(header: Row) -> list[str]:
    first, *others = map(_as_text, header or [""])
    return [first.removeprefix(HEADER_MARK), *others]


def _without_units_and_footer(table: Table) -> Table:
    """Return the rows that are runs, and warn of each that is not."""
    first, end = int(_starts_with_units(table)), _footer_start(table)
    for row in [*range(first), *range(end, len(table))]:
        cells = listing([_as_text(cell) for cell in _row(table, row) if not is_blank(cell)], 4)
        what = "units" if row < first else "a footer"
        message = f"{table.locate(row)} is left out, as it looks like {what}: {cells}."
        warnings.warn(message, SurrogateWarning, stacklevel=2)
    return table if (first, end) == (0, len(table)) else table.take(slice(first, end))


def _row(table: Table, row: int) -> Row:
    return [column[row] for column in table.columns]


def _is_unique(table: Table, row: int, position: int) -> bool:
    """Whether no other row has this cell. A category's label is likely to come again."""
    column = table.columns[position]
    return np.count_nonzero(column == column[row]) == 1


def _starts_with_units(table: Table) -> bool:
    if len(table) < 2:
        return False
    pairs = list(zip(_row(table, 0), _row(table, 1), strict=True))
    units = [_as_text(cell) for cell, below in pairs if is_numeric(below) and not is_blank(cell)]
    return (
        any(is_word(read_cell(unit)) for unit in units)
        and all(len(unit) < 30 and _UNIT.fullmatch(unit) for unit in units)
        and not any(is_numeric(cell) and cell not in ("1", 1) for cell, _ in pairs)
        and (len(units) > 1 or units[0][0] in "[(")  # One bare word is as likely a slip.
    )


def _footer_start(table: Table) -> int:
    """Return the first of the last rows that are notes, or totals and other statistics."""
    start = end = len(table)
    has_total = False
    for row in range(end - 1, max(0, end - _FOOTER_ROWS), -1):
        filled = [(j, cell) for j, cell in enumerate(_row(table, row)) if not is_blank(cell)]
        if not filled or not isinstance(filled[0][1], str) or is_numeric(filled[0][1]):
            break
        label = filled[0][1].strip(" :").lower()
        is_note = len(filled) == 1 and len(table.names) > 1 and filled[0][0] == 0
        if not (is_note or _STATISTIC.fullmatch(label)) or not _is_unique(table, row, filled[0][0]):
            break
        # Rows called "min" and "max" may well be runs, unless they stand beside a total.
        has_total |= bool(_TOTAL.fullmatch(label))
        if has_total or (is_note and start == row + 1):
            start = row
    return start
