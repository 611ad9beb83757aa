"""Finding the header in a grid of cells, and making a table of what lies below it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.errors import NoRows, SurrogateError
from surrogate_hub.tables.annotations import Row, without_annotations
from surrogate_hub.tables.cells import as_text, is_blank
from surrogate_hub.tables.limits import MAX_COLUMNS, check_size
from surrogate_hub.tables.names import COMMENT_MARK, fold
from surrogate_hub.tables.notation import is_numeric
from surrogate_hub.tables.table import Column, Table, column_of

HEAD_ROWS = 200  # The header is looked for among this many rows.
_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_NO_NAME = re.compile(r"[#%]? ?([-=_*:]{2,}|[\[(].*[\])])?|nan", re.I)  # A rule, or a unit.


def count_expected(row: Row, expected: Sequence[str]) -> int:
    """Return how many of the expected column names a row holds."""
    return len({fold(as_text(cell)) for cell in row} & set(map(fold, expected)))


def find_header(head: Sequence[Row], expected: Sequence[str], source: str) -> int:
    """Return the index of the row that names the columns: the fullest one above the numbers."""
    if all(is_blank(cell) for row in head for cell in row):
        raise NoRows(f"{source} is empty.")
    check_size(source, max(map(len, head)), MAX_COLUMNS, "columns")
    is_comment = [bool(row and COMMENT_MARK.match(as_text(row[0]))) for row in head]
    numeric = [frozenset(j for j, cell in enumerate(row) if is_numeric(cell)) for row in head]
    plain = [frozenset() if is_comment[i] else found for i, found in enumerate(numeric)]
    counts = Counter(filter(None, plain := plain if any(plain) else numeric))
    usual = max(counts, key=lambda found: (counts[found], len(found)), default=frozenset[int]())
    start = next((i for i, j in enumerate(plain) if 2 * len(j & usual) > len(usual)), len(head))
    if start < len(head) and _is_header_of_numbers(head[start], expected):
        return start
    blanks_above = np.cumsum([all(map(is_blank, row)) for row in head])

    def rank(i: int) -> tuple[int, ...]:
        names = sum(not _NO_NAME.fullmatch(as_text(cell)) for cell in head[i])
        # Of comments the last is the header. Of other rows it is the first, with units below it.
        place = (0, -len(numeric[i]), i) if is_comment[i] else (1, blanks_above[i], -i)
        return count_expected(head[i], expected), names, *place

    if not (candidates := [i for i in range(start) if not all(map(is_blank, head[i]))]):
        raise SurrogateError(f"{source} has no header. Add a first row that names the columns.")
    return max(candidates, key=rank)


def _is_header_of_numbers(row: Row, expected: Sequence[str]) -> bool:
    """Whether a row is a header such as "load, 0.1, 0.2, 0.3", or pandas' "0, 1, 2"."""
    names = [name for name in as_names(row) if name]
    is_counted = names == [str(position) for position in range(len(names))]
    has_every_name = count_expected(row, expected) == len(set(expected))
    return bool(expected) and has_every_name and (is_counted or not all(map(is_numeric, names)))


def as_names(header: Row) -> list[str]:
    first, *others = map(as_text, header or [""])
    # A mark that is on other names too, or that is the % of "%C", is part of the name.
    mark = re.match(r"(#+ ?|[%!] |// )(?=.)", first)
    is_mark = mark and not any(name.startswith(first[0]) for name in others)
    return [first[mark.end() :] if mark and is_mark else first, *others]


def build_table(
    head: Sequence[Row], columns: Sequence[Column], numbers: IntArray, source: str
) -> Table:
    """Return the runs below the last row of `head`, without an index or empty unnamed columns."""
    names = as_names(head[-1])
    used = [j for j, name in enumerate(names) if name or not all(map(is_blank, columns[j]))]
    # An unnamed column is an index only if it comes first.
    used_names = tuple(names[j] or ("" if j == used[0] else f"column {j + 1}") for j in used)
    table = Table(used_names, tuple(columns[j] for j in used), source, numbers)
    if (runs := without_annotations(table, head)) is not table:  # Text may have gone with them.
        cleaned = (column_of(c.tolist()) if c.dtype == object else c for c in runs.columns)
        runs = replace(runs, columns=tuple(cleaned))
    return without_index(runs)


def without_index(table: Table) -> Table:
    """Return the columns that are not an unnamed index. There must be some, and some rows."""
    kept = [j for j, name in enumerate(table.names) if not _INDEX_NAME.fullmatch(name)]
    if not kept or not len(table):
        raise NoRows(f"{table.source} has no rows of data under named columns.")
    return table.select(kept)
