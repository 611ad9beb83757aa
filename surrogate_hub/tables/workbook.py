"""Reading .xlsx workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from surrogate_hub.errors import NoRows, SurrogateError
from surrogate_hub.tables import layout
from surrogate_hub.tables.cells import UNCALCULATED
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.tables.notation import Notation, pack
from surrogate_hub.tables.table import Column, Table, column_of
from surrogate_hub.tables.workbook_size import check_workbook_size
from surrogate_hub.text import listing, quote


def read_workbook(
    data: bytes, source: str, expected: Sequence[str], decimal: str | None, sheet: str | None
) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        check_workbook_size(data, source)
        with CalamineWorkbook.from_filelike(_marking_uncalculated(data)) as workbook:
            chosen = _choose_sheet(workbook, sheet, expected, source)
            if len(workbook.sheet_names) > 1:
                source = f"{source} (sheet {quote(chosen.name)})"
            rows = _rows(chosen)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise SurrogateError(
            f"{source} is not an .xlsx workbook, or is damaged or has a password ({error})."
        ) from None
    at = layout.find_header(rows[: layout.HEAD_ROWS], expected, source)
    kept = [index for index in range(at + 1, len(rows)) if not layout.is_blank_row(rows[index])]
    texts = {cell for index in kept for cell in rows[index] if type(cell) is str}
    notation = Notation(decimal) if decimal else Notation.of([pack(texts)])
    values = {text: notation.parse_cell(text) for text in texts}
    columns = [_column([rows[index][j] for index in kept], values) for j in range(len(rows[at]))]
    numbers = np.array(kept, dtype=np.intp) + chosen.start[0] + 1
    table = layout.build_table(rows[: at + 1], columns, numbers, source)
    notation.refuse_doubtful_cells(table)
    return table


def _marking_uncalculated(data: bytes) -> io.BytesIO:
    """Give a text to each formula with no result, which would read as a failed run or as 0."""
    with zipfile.ZipFile(io.BytesIO(data)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    # XlsxWriter stores 0 for every result, and asks the spreadsheet to calculate on opening.
    zero = b"0?" if b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"") else b""
    cell = rb'<c (r="\w+")(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>%b</v>)?</c>'
    marked = rb'<c \1 t="str"><v>%b</v></c>' % UNCALCULATED.encode()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name, xml in parts.items():
            target.writestr(name, re.sub(cell % zero, marked, xml) if b"</f>" in xml else xml)
    return io.BytesIO(file.getvalue())


def _rows(sheet: Any, count: int | None = None) -> list[list[Any]]:
    return sheet.to_python(nrows=count, preserve_errors=True)


def _column(cells: list[Any], values: dict[str, float | str]) -> Column:
    from python_calamine import CellError

    return column_of([c.value if type(c) is CellError else values.get(c, c) for c in cells])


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
        raise NoRows(f"{source} is empty.")
    if len(best) > 1:
        raise SurrogateError(
            f"{source} has several sheets ({listing(list(best))}). "
            "Choose one with --sheet, or --test-sheet or --pending-sheet for those runs."
        )
    return best.popitem()[1]
