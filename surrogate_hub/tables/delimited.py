"""Reading CSV and TSV text."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import layout
from surrogate_hub.tables.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_size
from surrogate_hub.tables.notation import (
    is_written_number,
    parse_numbers,
    parse_plain,
    proven_marks,
)
from surrogate_hub.tables.table import Column, Table

_SEPARATORS = "\t;,"
_CHUNK_ROWS = 4096


class _Body(NamedTuple):
    """The rows below the header that are not blank.

    Attributes:
        numbers: Each row's number in the file.
        ragged: By row number, how many cells those rows have that do not match the header.
    """

    columns: list[Column]
    numbers: IntArray
    ragged: dict[int, int]


class TextFormat(NamedTuple):
    """How a delimited file is written, for adding rows to it.

    Attributes:
        encoding: A codec that writes no byte-order mark.
        separator: " " stands for any run of spaces.
        decimal: The mark that the numbers prove, or None.
        header: The header's cells as typed, unnamed ones included.
        names: What `read_table` calls each of those, or "" if it has no name.
    """

    encoding: str
    separator: str
    decimal: str | None
    newline: str
    header: tuple[str, ...]
    names: tuple[str, ...]


def describe_text(data: bytes, source: str, expected: Sequence[str]) -> TextFormat:
    data, encoding = _as_utf8(data, source)
    separator = _find_separator(data, source)
    rows = [row for _, row in _records(data, separator, source)]
    at = layout.find_header(rows[: layout.HEAD_ROWS], expected, source)
    marks, end = proven_marks(rows[at + 1 :]), re.search(rb"\r\n?|\n", data)
    decimal, newline = min(marks) if len(marks) == 1 else None, end[0].decode() if end else "\n"
    names = tuple(layout.as_names(rows[at]))
    return TextFormat(encoding, separator, decimal, newline, tuple(rows[at]), names)


def _as_utf8(data: bytes, source: str) -> tuple[bytes, str]:
    from charset_normalizer import from_bytes

    # Left to itself it takes ° and µ for Japanese, and a header of symbols for no text at all.
    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=np.inf)
    match = min(found, key=lambda each: each.encoding == "cp1252", default=None)  # Most bytes fit.
    if match is None:
        raise SurrogateError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text.")
    order = {b"\xff": "_le", b"\xfe": "_be"}.get(data[:1], "") if match.bom else ""
    return data if match.encoding == "utf_8" else str(match).encode(), match.encoding + order


def read_delimited(data: bytes, source: str, expected: Sequence[str], decimal: str | None) -> Table:
    data, _ = _as_utf8(data, source)
    lines = max(data.count(b"\n"), data.count(b"\r") if b"\r" in data else 0)
    check_size(source, lines, MAX_ROWS, "rows")
    separator = _find_separator(data, source)
    check_size(source, lines + data.count(separator.encode()), MAX_CELLS, "cells")
    head = [row for _, row in islice(_records(data, separator, source), layout.HEAD_ROWS)]
    at = layout.find_header(head, expected, source)
    check_size(source, lines * len(head[at]), MAX_CELLS, "cells")  # Short rows are filled out.

    def read_body(mark: str | None) -> _Body:
        rows = islice(_records(data, separator, source), at + 1, None)
        return _read_body(rows, head[at], mark)

    # Cells take far more memory as text, so they become numbers as they are read, under the
    # decimal mark of the first rows. If a later cell proves another, all must be weighed together.
    marks = {decimal} if decimal else proven_marks(head[at + 1 :])
    likely = marks or set(".," if separator == ";" else ".")
    mark = min(likely) if len(likely) == 1 else None
    body = read_body(mark)
    if mark and not decimal and proven_marks(body.columns) - likely:
        body = read_body(None)
    elif mark in marks:
        decimal = mark
    table = layout.build_table(head[at], body.columns, body.numbers, source)
    _refuse_ragged_rows(table, body.ragged, head[at], at + 1)
    return parse_numbers(table, decimal, commas_are_likely=separator == ";")


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")


def _records(data: bytes, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's number, as a spreadsheet would show it, and its cells."""
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, record in enumerate(reader, 1):
            yield number, record
    except csv.Error as error:
        raise SurrogateError(
            f"{source}, row {number + 1} is not valid CSV ({error}). Look for a stray quote."
        ) from None


def _find_separator(data: bytes, source: str) -> str:
    """Return the separator that splits most of the first lines' text into numbers."""
    text = _lines(data)
    lines = [text.readline(100 * MAX_COLUMNS) for _ in range(layout.HEAD_ROWS)]
    for line in lines:
        check_size(source, max(map(line.count, _SEPARATORS)), MAX_COLUMNS, "columns")
    lines = [re.sub('"[^"]*"', _without_separators, line) for line in lines if line.strip()]
    has_one_name = lines and not set(lines[0]) & set(_SEPARATORS)
    if has_one_name and all(map(is_written_number, lines[1:])):
        return ";"  # One column, in which a comma is a decimal mark.

    def score(separator: str) -> tuple[int, int]:
        rows = [line.split(separator) for line in lines if separator in line]
        return sum(len(cell.strip()) for cell in chain(*rows) if is_written_number(cell)), len(rows)

    return max(_SEPARATORS, key=score)


def _without_separators(quoted: re.Match[str]) -> str:
    return "0" if is_written_number(quoted[0][1:-1]) else "text"


def _read_body(rows: Iterator[tuple[int, list[str]]], header: list[str], mark: str | None) -> _Body:
    width, named = len(header), _named_width(header)
    pieces: list[list[Column]] = [[] for _ in header]
    numbers = array("q")
    ragged: dict[int, int] = {}
    cells: list[str] = []

    def finish_chunk() -> None:
        for position, column in enumerate(pieces):
            texts = cells[position::width]
            column.append(parse_plain(texts, mark) if mark else np.array(texts, dtype=object))
        cells.clear()

    for number, row in rows:
        if len(row) != width or not row[0].strip():
            if layout.is_blank_row(row):
                continue
            if len(row) < named or not layout.is_blank_row(row[width:]):
                ragged[number] = len(row)
            row = row[:width] + [""] * (width - len(row))
        cells += row
        numbers.append(number)
        if len(numbers) % _CHUNK_ROWS == 0:
            finish_chunk()
    if cells or not numbers:
        finish_chunk()
    columns = [np.concatenate(pieces.pop(0)) for _ in range(width)]  # Each is freed in its turn.
    return _Body(columns, np.array(numbers, dtype=np.intp), ragged)


def _named_width(header: list[str]) -> int:
    return max(position for position, name in enumerate(header) if name.strip()) + 1


def _refuse_ragged_rows(
    table: Table, ragged: dict[int, int], header: list[str], header_number: int
) -> None:
    """Refuse them among the runs. Units and footers have gone by now, and may be any length."""
    assert table.row_numbers is not None
    for row in np.flatnonzero(np.isin(table.row_numbers, list(ragged)))[:1].tolist():
        count = ragged[table.row_numbers[row]]
        raise SurrogateError(
            f"{table.locate(row)} has {count} cell{'s' * (count > 1)}, but the header "
            f"(row {header_number}) has {_named_width(header)}. "
            "Look for a missing or a stray separator."
        )
