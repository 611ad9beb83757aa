"""Reading CSV and TSV text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import layout
from surrogate_hub.tables.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_size
from surrogate_hub.tables.notation import OTHER_MARK, is_written_number, parse_numbers, proven_marks
from surrogate_hub.tables.table import Column, Table

_SEPARATORS = "\t;,"
_WORTH_IMPORTING_ARROW = 2_000_000  # Bytes.


def read_delimited(data: bytes, source: str, expected: Sequence[str], decimal: str | None) -> Table:
    check_size(source, max(data.count(b"\n"), data.count(b"\r")), MAX_ROWS, "rows")
    check_size(source, max(data.count(mark.encode()) for mark in _SEPARATORS), MAX_CELLS, "cells")
    try:
        return _read(data, source, expected, decimal)
    except UnicodeDecodeError:
        raise SurrogateError(
            f"{source} is not UTF-8 text. Save it as 'CSV UTF-8' or as an .xlsx workbook."
        ) from None


def _read(data: bytes, source: str, expected: Sequence[str], decimal: str | None) -> Table:
    separator = _find_separator(data, source)
    records = _records(data, separator, source)
    head = list(islice(records, layout.HEAD_ROWS))
    at = layout.find_header(head, expected, source)
    header, first_number = head[at], at + 2
    if len(data) > _WORTH_IMPORTING_ARROW:
        marks = [decimal] if decimal else proven_marks(chain(*head[at:]))
        if len(marks) == 1 or (not marks and separator != ";"):
            mark = marks[0] if marks else "."
            if body := _read_regular_body(data, separator, head[: at + 1], mark):
                table = layout.build_table(header, *body, source)
                return parse_numbers(table, marks[0] if marks else None)
    rows = [*head[at + 1 :], *records]
    body = layout.rows_to_columns(rows, len(header), first_number, source)
    table = layout.build_table(header, *body, source)
    _refuse_ragged_rows(table, header, rows, first_number)
    return parse_numbers(table, decimal, commas_are_likely=separator == ";")


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")


def _records(data: bytes, separator: str, source: str) -> Iterator[list[str]]:
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for record in reader:
            number += 1
            yield record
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


def _refuse_ragged_rows(
    table: Table, header: list[str], rows: Sequence[list[str]], first_number: int
) -> None:
    named = max(position for position, name in enumerate(header) if name.strip()) + 1
    assert table.row_numbers is not None
    for index, number in enumerate(table.row_numbers.tolist()):
        row = rows[number - first_number]
        if len(row) < named or not layout.is_blank_row(row[len(header) :]):
            raise SurrogateError(
                f"{table.locate(index)} has {len(row)} cell{'s' * (len(row) > 1)}, but the header "
                f"(row {first_number - 1}) has {named}. Look for a missing or a stray separator."
            )


def _read_regular_body(
    data: bytes, separator: str, above: Sequence[list[str]], decimal: str
) -> tuple[list[Column], IntArray] | None:
    """Read a large file's rows ten times as fast, or return None if any is irregular."""
    import pyarrow as pa
    from pyarrow import compute
    from pyarrow import csv as arrow_csv

    breaks_above = any(re.search("[\r\n]", cell) for cell in chain(*above))
    if breaks_above or data.count(b'"') % 2 or f'{separator} "'.encode() in data:
        return None  # Arrow would read these differently from the csv module.
    names = [str(position) for position in range(len(above[-1]))]
    try:
        body = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(skip_rows=len(above), column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns, is_filled = [], np.zeros(len(body), dtype=bool)
    for column in map(compute.ascii_trim_whitespace, body.columns):
        is_filled |= compute.not_equal(column, "").to_numpy()
        columns.append(_from_arrow_text(column, decimal))
    return [column[is_filled] for column in columns], np.flatnonzero(is_filled) + len(above) + 1


def _from_arrow_text(text: Any, decimal: str) -> Column:
    import pyarrow as pa
    from pyarrow import compute

    plain = compute.if_else(compute.equal(text, ""), "nan", text)
    if decimal == ",":  # Swapped, so that a point between thousands spoils the cast.
        plain = compute.replace_substring(plain, OTHER_MARK[decimal], "'")
        plain = compute.replace_substring(plain, decimal, ".")
    try:
        return plain.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return text.to_numpy()
