"""Reading text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import math
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import layout, separators
from surrogate_hub.tables.cells import is_blank
from surrogate_hub.tables.dialects import as_plain_table
from surrogate_hub.tables.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_size
from surrogate_hub.tables.notation import Notation, pack
from surrogate_hub.tables.table import Table

_CHUNK_ROWS = 4096


class DelimitedText:
    """A file's text, with its separator and its header found. `head` ends with the header."""

    def __init__(self, data: bytes, source: str, expected: Sequence[str]) -> None:
        data, self.encoding = as_utf8(data, source)
        count = max(data.count(b"\n"), data.count(b"\r") if b"\r" in data else 0)
        check_size(source, count, MAX_ROWS, "rows")
        self.source, self.data = source, as_plain_table(data, source)
        text = self._text()
        lines = [text.readline(100 * MAX_COLUMNS) for _ in range(layout.HEAD_ROWS)]
        for line in lines:
            check_size(source, max(map(line.count, separators.ALL)), MAX_COLUMNS, "columns")
        self.separator, self.width = separators.find(lines), separators.count_columns(lines)
        if self.separator != " ":
            check_size(source, count + self.data.count(self.separator.encode()), MAX_CELLS, "cells")
        head = [row for _, row in islice(self._records(), layout.HEAD_ROWS)]
        self.head = head[: layout.find_header(head, expected, source) + 1]
        check_size(source, count * len(self.head[-1]), MAX_CELLS, "cells")  # Short rows are padded.

    def read(self, decimal: str | None) -> Table:
        named = max(j for j, name in enumerate(self.head[-1]) if name.strip()) + 1
        packs, numbers, ragged = self._packed_columns(named)
        notation = Notation.of([*chain(*packs)], decimal, self.separator == ";")
        # Each column's text is freed as soon as it is parsed.
        columns = [np.concatenate([[], *map(notation.parse, packs.pop(0))]) for _ in self.head[-1]]
        table = layout.build_table(self.head, columns, numbers, self.source)
        self._refuse_ragged_rows(table, ragged, named)
        notation.refuse_doubtful_cells(table)
        return table

    def _packed_columns(self, named: int) -> tuple[list[list[str]], IntArray, dict[int, int]]:
        """Return each column's cells in packs, the rows' numbers, and the ragged rows' lengths."""
        width = len(self.head[-1])
        packs: list[list[str]] = [[] for _ in range(width)]
        numbers, ragged, records = array("q"), {}, self._records(len(self.head))
        for first in records:
            cells: list[str] = []
            for number, row in chain([first], islice(records, _CHUNK_ROWS - 1)):
                if len(row) != width or not row[0].strip():
                    if all(map(is_blank, row)):
                        continue
                    if len(row) < named or not all(map(is_blank, row[width:])):
                        ragged[number] = len(row)
                    row = row[:width] + [""] * (width - len(row))
                cells += row
                numbers.append(number)
            for position, column in enumerate(packs if cells else ()):
                column.append(pack(cells[position::width]))
        return packs, np.array(numbers, np.intp), ragged

    def _refuse_ragged_rows(self, table: Table, ragged: dict[int, int], named: int) -> None:
        kept = np.asarray(table.row_numbers)  # Comments, units and footers may have any length.
        for number in kept[np.isin(kept, list(ragged))][:1]:
            raise SurrogateError(
                f"{self.source}, row {number} has {ragged[number]} "
                f"cell{'s' * (ragged[number] > 1)}, but the header (row {len(self.head)}) has "
                f"{named}. Look for a missing or a stray separator."
            )

    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", newline="")

    def _records(self, skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's number, as a spreadsheet would show it, and its cells."""
        text, number = self._text(), skipped
        rows = (
            (separators.split_at_spaces(line, self.width) for line in text)
            if self.separator == " "
            else csv.reader(text, delimiter=self.separator, skipinitialspace=True, strict=True)
        )
        try:
            for number, row in enumerate(islice(rows, skipped, None), skipped + 1):
                yield number, row
        except csv.Error as error:
            problem = f"is not valid CSV ({error}). Look for a stray quote."
            raise SurrogateError(f"{self.source}, row {number + 1} {problem}") from None


def as_utf8(data: bytes, source: str) -> tuple[bytes, str]:
    from charset_normalizer import from_bytes

    # Left to itself it takes ° and µ for Japanese, and a header of symbols for no text at all.
    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    match = min(found, key=lambda each: each.encoding == "cp1252", default=None)  # Most bytes fit.
    if match is None:
        raise SurrogateError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text.")
    order = {b"\xff": "_le", b"\xfe": "_be"}.get(data[:1], "") if match.bom else ""
    data = data if match.encoding == "utf_8" else str(match).encode()
    # Files that were joined have a byte-order mark in each header.
    return data.replace(b"\0", b"").replace("\ufeff".encode(), b""), match.encoding + order
