"""Reading .xlsx workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from functools import reduce
from typing import IO, Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import layout
from surrogate_hub.tables.limits import MAX_BYTES, MAX_SHEET_CELLS, check_size
from surrogate_hub.tables.names import listing, matching_columns, quote
from surrogate_hub.tables.notation import parse_numbers
from surrogate_hub.tables.table import Column, Table

# The letters and the row of a cell that has content, not just a style.
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})[^<>]*+(?<!/)>""")


def read_workbook(
    data: bytes, source: str, expected: Sequence[str], decimal: str | None, sheet: str | None
) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(data, source)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            chosen = _choose_sheet(workbook, sheet, expected, source)
            if len(workbook.sheet_names) > 1:
                source = f"{source} (sheet {quote(chosen.name)})"
            rows = _rows(chosen)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise SurrogateError(
            f"{source} is not an .xlsx workbook, or is damaged or has a password ({error})."
        ) from None
    at = layout.find_header(rows[: layout.HEAD_ROWS], expected, source)
    first_number = chosen.start[0] + at + 2
    columns, numbers = layout.rows_to_columns(rows[at + 1 :], len(rows[at]), first_number, source)
    table = layout.build_table(rows[at], list(map(_simplest, columns)), numbers, source)
    return parse_numbers(table, decimal)


def _rows(sheet: Any, count: int | None = None) -> list[list[Any]]:
    return sheet.to_python(nrows=count, preserve_errors=True)


def _simplest(column: Column) -> Column:
    """Return floats if every cell is a number; otherwise the cells, with errors as their text."""
    from python_calamine import CellError

    cells = column.tolist()
    if set(map(type, cells)) <= {float, int}:
        return np.array(cells, dtype=np.float64)
    return np.array([cell.value if type(cell) is CellError else cell for cell in cells], object)


def _choose_sheet(workbook: Any, name: str | None, expected: Sequence[str], source: str) -> Any:
    """Return the named sheet, or else the only one that has the expected columns."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if name is not None:
        found = matching_columns(name, names)
        if not found:
            raise SurrogateError(f"{source} has no sheet {quote(name)}, only {listing(names)}.")
        return workbook.get_sheet_by_name(names[found[0]], load_merged_cells=False)
    best: dict[str, Any] = {}
    most = -1
    for candidate in (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible):
        sheet = workbook.get_sheet_by_name(candidate, load_merged_cells=False)
        head = _rows(sheet, layout.HEAD_ROWS)
        count = max((layout.count_expected(row, expected) for row in head), default=-2)
        if count >= most:
            # Of rival sheets only the names are kept, since each may be large.
            best = {**dict.fromkeys(best if count == most else ()), candidate: sheet}
            most = count
    if not best:
        raise SurrogateError(f"{source} is empty.")
    if len(best) > 1:
        raise SurrogateError(
            f"{source} has several sheets ({listing(list(best))}). "
            "Choose one with --sheet or, for test runs, --test-sheet."
        )
    return best.popitem()[1]


def _check_size(data: bytes, source: str) -> None:
    """Refuse what the reader would need huge memory for: it fills in every empty cell."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        check_size(source, sum(part.file_size for part in parts), MAX_BYTES, "bytes unpacked")
        for part in parts:
            with archive.open(part) as xml:  # Reading a part also proves its stated size.
                letters, rows = _furthest_cell(xml)
            columns = reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters, 0)
            if rows * columns > MAX_SHEET_CELLS:
                raise SurrogateError(
                    f"{source} is too large: a sheet reaches to column {letters} and row {rows}, "
                    f"more than {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _furthest_cell(xml: IO[bytes]) -> tuple[str, int]:
    letters, last_row, overlap = {b""}, 0, b""
    while chunk := xml.read(1 << 22):
        if cells := _CELL.findall(overlap + chunk):
            chunk_letters, chunk_rows = zip(*cells, strict=True)
            letters.update(chunk_letters)
            last_row = max(last_row, *map(int, set(chunk_rows)))
        overlap = chunk[-1000:]
    return max(map(bytes.upper, letters), key=lambda name: (len(name), name)).decode(), last_row
